"""The HTML report: one file that needs no network.

Its data is gzipped JSON, which keeps thousands of similar diffs small, and keeps names from being read as markup.
"""

import base64
import gzip
import json
from collections.abc import Callable, Iterable
from importlib.resources import files
from typing import Any

import jinja2

from looppunch.driver.model.accuracy import Accuracy
from looppunch.driver.model.result import Result, Variant
from looppunch.driver.report import explain, wording
from looppunch.driver.report.blocks import Block, Table, paragraph, warnings
from looppunch.driver.report.table import about_best, cost, headline, hints, search_summary
from looppunch.driver.report.text import one_line, place_of, printable
from looppunch.driver.report.trials import trials_by_loop
from looppunch.rewriter.transforms.registry import STRATEGIES

Documents = Callable[[str, str], bytes | None]

TICKS = 5
MEDIA_TYPES = {b"\x89PNG": "image/png", b"fLaC": "audio/flac", b"RIFF": "audio/wav"}


def as_html(result: Result, document: Documents) -> str:
    """Return the page. `document(kind, id)` returns a variant's stored diff or picture."""
    results = (result, *result.also)
    names = dict.fromkeys(variant.id for each in results for variant in each.variants)
    shown = dict.fromkeys(name for each in results for name in (*each.front, each.best) if name)
    media: dict[bytes, int] = {}
    previews = {
        name: {
            "caption": (document("picture/caption", name) or b"").decode(),
            "files": [media.setdefault(each, len(media)) for each in found if each],
        }
        for name in shown
        if all((found := [document(f"picture/{title}", name) for title in wording.PICTURES])[:3])
    }

    def texts(kind: str) -> dict[str, str]:
        return {n: printable(d.decode(errors="backslashreplace")) for n in names if (d := document(kind, n))}

    data = {
        "results": [_result(each) for each in results],
        "verdicts": {name: words for name, (_, words) in wording.VERDICTS.items()},
        "diffs": texts("diff"),
        "plainDiffs": texts("plain diff"),
        "previews": previews,
        "media": [f"data:{MEDIA_TYPES[each[:4]]};base64,{base64.b64encode(each).decode()}" for each in media],
    }
    packed = gzip.compress(json.dumps(data, separators=(",", ":")).encode(), 6, mtime=0)
    folder = files("looppunch.templates") / "report"
    page: jinja2.Template = jinja2.Template(
        (folder / "page.html.j2").read_text("utf-8"), autoescape=True, undefined=jinja2.StrictUndefined
    )
    return page.render(
        project=one_line(result.project),
        finished=one_line(result.finished.replace("T", " ").replace("+00:00", " UTC")),
        cpu=one_line(result.host.partition(" (")[2].removesuffix(")")),
        cost=cost(result),
        data=base64.b64encode(packed).decode(),
        style=(folder / "page.css").read_text("utf-8"),
        scripts=[
            (files("plotly") / "package_data/plotly.min.js").read_text("utf-8"),
            *((folder / f"{name}.js").read_text("utf-8") for name in ("blocks", "plot", "tables", "page")),
        ],
    )


def _result(result: Result) -> dict[str, Any]:
    ticks = [result.error_bound * step / TICKS for step in range(2 * TICKS + 1)]
    unit = Accuracy.model_validate(result.accuracy).unit
    best = result.variant(result.best) if result.best else None
    candidates = {each.loop: each for each in result.candidates}
    notes = about_best(result, best) if best else map(paragraph, result.advice)
    loops = []
    for loop, trials in trials_by_loop(result).items():
        candidate = candidates.get(loop)
        loops.append(
            {
                "name": one_line(loop),
                "place": one_line(place_of(candidate.function, candidate.macro)) if candidate else "",
                "share": f"{candidate.share:.0%}" if candidate else "",
                "outcome": one_line(candidate.outcome) if candidate else "",
                "cells": [
                    _cell(loop, each, trials[each][0], best) for each in sorted(trials, key=explain.setting_order)
                ],
                "blocks": _blocks(explain.explain_loop(result, loop, candidate, trials)),
            }
        )
    return {
        "bound": result.error_bound,
        "boundText": result.describe(result.error_bound),
        "word": wording.error_word(result),
        "unit": unit,
        "ticks": [ticks, list(map(result.describe, ticks))],
        "headline": headline(result),
        "notes": _blocks([*notes, *warnings(result.warnings)]),
        "effort": search_summary(result),
        "best": result.best,
        "front": result.front,
        "pictured": one_line(result.pictured or next(iter(result.train_inputs), "")),
        "variants": [_variant(result, each) for each in result.variants],
        "loops": loops,
        "search": _blocks([*explain.chain(result), *hints(result), *explain.search_order(result, result.steps)]),
    }


def _cell(loop: str, setting: str, variant: Variant, best: Variant | None) -> dict[str, Any]:
    """Return one cell of the grid of loops. A cap is a number of iterations, so it has no rate."""
    strategy, repairs, rate = explain.setting_order(setting)
    return {
        "setting": setting,
        "family": "+".join([strategy, *repairs]),
        "rate": float(rate) if STRATEGIES[strategy].rate_is_share else None,
        "variant": variant.id,
        "chosen": bool(best and f"{loop}={setting}" in best.perforations),
    }


def _variant(result: Result, variant: Variant) -> dict[str, Any]:
    figures = ("id", "verdict", "score", "error", "speedup", "speedup_low", "speedup_high", "worst_error", "work")
    return {name: getattr(variant, name) for name in figures} | {
        "perforations": list(map(one_line, wording.settings(variant))),
        "inputs": _inputs(result, variant) if variant.speedup or variant.test else [],
        "edits": len(variant.perforations),
        "test_error": variant.test and variant.test.error,
        "test_speedup": variant.test and variant.test.speedup,
        "fails": wording.failed_test(variant),
        "text": {
            "speedup": wording.speedup(variant),
            "error": result.describe(variant.error),
            "worst": result.describe(variant.worst_error),
            "test": wording.cell_for_test(result, variant).text,
        },
        "findings": _blocks(explain.verdict_and_figures(result, variant)),
        "particulars": _blocks(explain.details(result, variant)),
        "commands": printable("\n".join(explain.commands(result, variant))),
    }


def _inputs(result: Result, variant: Variant) -> list[dict[str, Any]]:
    """Return each input's error, for the plot of them against the bound."""
    sets = {
        "training": variant.errors,
        "derived": variant.derived_errors,
        "test": variant.test.errors if variant.test else {},
    }
    return [
        {"set": title, "name": one_line(name), "error": error, "text": result.describe(error)}
        for title, errors in sets.items()
        for name, error in sorted(errors.items(), key=lambda item: item[1])
    ]


def _blocks(blocks: Iterable[Block]) -> list[dict[str, Any]]:
    return [
        vars(block) | {"kind": "table", "rows": [[(c.text, c.tone, c.link) for c in row] for row in block.rows]}
        if isinstance(block, Table)
        else vars(block)
        for block in blocks
    ]
