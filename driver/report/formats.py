"""A result as CSV and as Markdown, in which names and program output stay text."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

from looppunch.driver.model.result import Result, Variant
from looppunch.driver.report import explain, wording
from looppunch.driver.report.blocks import Block, Table, heading
from looppunch.driver.report.table import overview
from looppunch.driver.report.text import one_line

MOST_MARKDOWN_ROWS = 50
COLUMNS = (
    *("bound", "rank", "id", "perforations", "verdict", "best", "front", "score", "speedup", "speedup_low"),
    *("speedup_high", "error", "quality", "worst_error", "worst_input", "test_error", "test_speedup", "test_holds"),
    *("reason", "options"),
)
FORMULA = re.compile(r"\s*[-=+@＝＋－＠]")
# Inline markup, table bars and maths; then what GitHub turns into links; then what opens a list or a rule.
MARKUP = re.compile(r"[\\`*\[\]<>&|~$#@]|(?<![^\W_])_|_(?![^\W_])|:(?=//|\w+:)|(?<=www)\.|^[-+=]")
NUMBERED = re.compile(r"^(\d+)([.)])(?=\s|$)")


def as_csv(result: Result) -> str:
    """Return one row for each variant and bound. Text that looks like a formula gets a leading apostrophe."""
    ranked = (
        (each, place, variant) for each in (result, *result.also) for place, variant in enumerate(each.variants, 1)
    )
    return csv_text(COLUMNS, (_fields(each, variant) | {"rank": place} for each, place, variant in ranked))


def csv_text(columns: Sequence[str], rows: Iterable[Mapping[str, object]]) -> str:
    out = io.StringIO()
    writer = csv.writer(out, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(map(_csv_value, columns))
    writer.writerows([_csv_value(row[name]) for name in columns] for row in rows)
    return out.getvalue()


def _fields(result: Result, variant: Variant) -> dict[str, object]:
    return {
        **vars(variant),
        **{f"test_{name}": variant.test and getattr(variant.test, name) for name in ("error", "speedup", "holds")},
        "bound": result.bound,
        "perforations": " ".join(variant.perforations),
        "options": wording.options(variant.options),
        "best": variant.id == result.best,
        "front": variant.id in result.front,
        "worst_input": wording.worst_input(variant),
    }


def _csv_value(value: object) -> object:
    if isinstance(value, str):
        return "'" * bool(FORMULA.match(value)) + one_line(value)
    return int(value) if isinstance(value, bool) else value


def as_markdown(result: Result) -> str:
    blocks = list(overview(result, MOST_MARKDOWN_ROWS))
    if result.best:
        best = result.variant(result.best)
        blocks[-2:-2] = [
            *explain.details(result, best),
            *explain.chain(result),
            *explain.search_order(result, result.steps),
        ]
    title = heading(f"Loop perforation of {result.project}")
    return "\n\n".join([f"# {_escaped(title.text)}", *_markdown(blocks)]) + "\n"


def _markdown(blocks: Iterable[Block]) -> Iterator[str]:
    for block in blocks:
        if isinstance(block, Table):
            rows = [block.headings, *([each.text.replace("\n", " ") for each in row] for row in block.rows)]
            lines = [" | ".join(map(_escaped, row)) for row in rows]
            lines.insert(1, " | ".join("--:" if right else "---" for right in block.right))
            yield "\n".join(f"| {line} |" for line in lines)
        elif block.kind == "code":
            fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", block.text))])
            yield f"{fence}\n{block.text}\n{fence}"
        else:
            yield "## " * (block.kind == "heading") + _escaped(block.text)


def _escaped(text: str) -> str:
    return NUMBERED.sub(r"\1\\\2", MARKUP.sub(r"\\\g<0>", text.strip()))
