"""Headings, paragraphs, code and tables, which the terminal, Markdown and the HTML page each render.

Blocks hold plain text with control characters escaped, so a format need only escape its own markup.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from textwrap import dedent
from typing import Literal

from looppunch.driver.report.text import one_line, printable

Tone = Literal["", "good", "warn", "bad", "faint", "strong"]


@dataclass(frozen=True)
class Prose:
    """`link` is the id of a variant that the words stand for. Only a cell or `code` has several lines."""

    kind: Literal["heading", "paragraph", "code", "cell"]
    text: str
    tone: Tone = ""
    link: str = ""


@dataclass(frozen=True)
class Table:
    """The last column may wrap. `right` says which columns are aligned right."""

    headings: list[str]
    right: list[bool]
    rows: list[list[Prose]]


Block = Prose | Table


def heading(text: str) -> Prose:
    return Prose("heading", one_line(text))


def paragraph(text: str, tone: Tone = "") -> Prose:
    return Prose("paragraph", one_line(text.replace("\n", " ")), tone)


def code(text: str) -> Prose:
    return Prose("code", printable(text).rstrip())


def warnings(messages: Iterable[str]) -> Iterator[Prose]:
    """Yield blocks for warnings. Indented lines are config to paste, and become code."""
    for message in messages:
        for is_code, lines in groupby(f"Warning: {message}".split("\n"), lambda line: line.startswith("  ")):
            text = "\n".join(lines)
            yield code(dedent(text)) if is_code else paragraph(text, "warn")


def cell(*lines: str, tone: Tone = "", link: str = "") -> Prose:
    return Prose("cell", "\n".join(map(one_line, lines)), tone, link)


def table(headings: Sequence[str], rows: Iterable[Sequence[str | Prose]]) -> Table:
    """Return a table without its empty columns. A heading that starts with > is aligned right."""
    cells = [[cell(each) if isinstance(each, str) else each for each in row] for row in rows]
    used = [n for n in range(len(headings)) if any(row[n].text not in ("", "-") for row in cells)]
    return Table(
        [headings[n].lstrip(">") for n in used],
        [headings[n].startswith(">") for n in used],
        [[row[n] for n in used] for row in cells],
    )
