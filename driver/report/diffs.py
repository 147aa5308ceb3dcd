"""A diff for a person to read: coloured, with the changed words marked, in one column or in two.

The patch is read into rows that pair each removed line with the added line most like it. Hunk headers say how many
lines follow, so source that starts with `--` is never taken for a file's name.
"""

import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import groupby, product, zip_longest

from rich.cells import chop_cells
from rich.text import Text

from looppunch.driver.report.terminal import console
from looppunch.driver.report.text import printable

HUNK = re.compile(r"@@ -(\d+),(\d+) \+(\d+),(\d+) @@")
WORD = re.compile(r"\w+|\s+|.")
STYLES = {"-": "red", "+": "green", " ": "", "@": "cyan", "file": "bold", "\\": "dim"}
ALIKE = 0.5
MOST_COMPARISONS = 2500
TAB = 4


@dataclass(frozen=True)
class Line:
    """`mark` is a key of STYLES. `old` and `new` number a line of source."""

    mark: str
    text: Text
    old: int = 0
    new: int = 0


Row = tuple[Line | None, Line | None]


def print_diff(patch: bytes, *, side_by_side: bool) -> None:
    out = console()
    lines = in_columns(patch, out.width) if side_by_side else in_one_column(patch)
    out.print(Text("\n").join(lines), soft_wrap=True)


def in_one_column(patch: bytes) -> Iterator[Text]:
    lines = list(_read(patch))
    for old, new in _rows(lines):
        _mark_changes(old, new)
    for line in lines:
        yield Text(line.mark, STYLES[line.mark]) + line.text if line.mark in "+- " else line.text


def in_columns(patch: bytes, width: int) -> Iterator[Text]:
    """Yield the diff side by side. Long lines wrap, and marks show the changes where there is no colour."""
    lines = list(_read(patch))
    digits = len(str(max((max(line.old, line.new) for line in lines), default=0)))
    room = max(8, (width - 1) // 2 - digits - 2)
    for old, new in _rows(lines):
        if old and old.mark not in "- ":
            if old.mark == "@":
                yield Text("─" * width, "dim")
            elif old.text.plain.startswith("+++"):
                yield Text(old.text.plain[4:].strip().replace("b/", "", 1), "bold")
            continue
        _mark_changes(old, new)
        halves = _half(old, old.old if old else 0, digits, room), _half(new, new.new if new else 0, digits, room)
        for left, right in zip_longest(*halves, fillvalue=Text()):
            row = Text.assemble(left, " " * (digits + 2 + room - left.cell_len), ("│", "dim"), right)
            row.rstrip()
            yield row


def _half(line: Line | None, number: int, digits: int, room: int) -> Iterator[Text]:
    if not line:
        return
    start, phrases = 0, textwrap.wrap(line.text.plain, room, drop_whitespace=False, break_on_hyphens=False)
    for part in [part for phrase in phrases for part in chop_cells(phrase, room)] or [""]:
        margin = " " * (digits + 2) if start else f"{number:>{digits}}{line.mark} "
        yield Text.assemble((margin, STYLES[line.mark] or "dim"), line.text[start : start + len(part)])
        start += len(part)


def _read(patch: bytes) -> Iterator[Line]:
    old = new = left = 0
    for raw in printable(patch.decode(errors="backslashreplace")).removesuffix("\n").split("\n") if patch else ():
        if raw.startswith("\\"):
            yield Line("\\", Text(raw, "dim"))
        elif left:
            mark = raw[:1] or " "
            text = Text(raw[1:].expandtabs(TAB))
            text.stylize(STYLES[mark])
            yield Line(mark, text, old, new)
            old, new, left = old + (mark != "+"), new + (mark != "-"), left - 1 - (mark == " ")
        elif hunk := HUNK.match(raw):
            old, new, left = int(hunk[1]), int(hunk[3]), int(hunk[2]) + int(hunk[4])
            yield Line("@", Text(raw, STYLES["@"]))
        else:
            yield Line("file", Text(raw.rstrip("\t"), STYLES["file"]))


def _rows(lines: list[Line]) -> Iterator[Row]:
    for is_change, group in groupby((line for line in lines if line.mark != "\\"), lambda line: line.mark in "+-"):
        run = list(group)
        if is_change:
            yield from _paired([line for line in run if line.mark == "-"], [line for line in run if line.mark == "+"])
        else:
            yield from ((line, line) for line in run)


def _paired(old: list[Line], new: list[Line]) -> Iterator[Row]:
    """Pair the two lines that are most alike, then do the same above and below them."""
    pairs = product(range(len(old)), range(len(new))) if len(old) * len(new) <= MOST_COMPARISONS else ()
    likeness, i, j = max(((_matcher(old[i], new[j]).ratio(), i, j) for i, j in pairs), default=(0, 0, 0))
    if likeness < ALIKE:
        yield from zip_longest(old, new)
        return
    yield from _paired(old[:i], new[:j])
    yield old[i], new[j]
    yield from _paired(old[i + 1 :], new[j + 1 :])


def _matcher(old: Line, new: Line) -> "SequenceMatcher[str]":
    return SequenceMatcher(None, WORD.findall(old.text.plain), WORD.findall(new.text.plain), autojunk=False)


def _mark_changes(old: Line | None, new: Line | None) -> None:
    if not old or not new or old is new or (matcher := _matcher(old, new)).ratio() < ALIKE:
        return
    for tag, *ends in matcher.get_opcodes():
        for line, (first, last) in ((old, ends[:2]), (new, ends[2:])) if tag != "equal" else ():
            words = WORD.findall(line.text.plain)
            line.text.stylize("reverse", len("".join(words[:first])), len("".join(words[:last])))
