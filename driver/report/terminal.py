"""Print blocks as text, never reading them as markup.

On a terminal, text is coloured and wrapped, and a table's last column moves under its row if it has too little room.
In a pipe, lines stay whole, for grep. Code is never wrapped, so that it can be copied.
"""

import sys
import textwrap
from collections.abc import Iterable, Iterator
from typing import TextIO

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from looppunch.driver.report.blocks import Block, Prose, Table
from looppunch.driver.report.text import printable

PIPE_WIDTH = 160
WIDEST_PROSE = 120
NARROWEST_COLUMN = 36
GAP = "  "
STYLES = {"": "", "good": "green", "warn": "yellow", "bad": "red", "faint": "dim", "strong": "bold"}


def console(file: TextIO | None = None) -> Console:
    file = file or sys.stdout
    return Console(file=file, markup=False, highlight=False, emoji=False, width=None if file.isatty() else PIPE_WIDTH)


def plain(text: str, style: str = "") -> Text:
    return Text(printable(text), style=style)


def print_blocks(blocks: Iterable[Block]) -> None:
    if sys.stdout.isatty():
        out = console()
        out.print(Text("\n").join(lay_out(blocks, out.width)), soft_wrap=True)
    else:
        sys.stdout.write(as_text(blocks))


def as_text(blocks: Iterable[Block], width: int | None = None) -> str:
    return "".join(line.plain + "\n" for line in lay_out(blocks, width))


def lay_out(blocks: Iterable[Block], width: int | None) -> Iterator[Text]:
    """Yield the lines, with a blank one before a heading and after a table."""
    previous: Block | None = None
    for block in blocks:
        if previous and (isinstance(previous, Table) or (isinstance(block, Prose) and block.kind == "heading")):
            yield Text()
        if isinstance(block, Table):
            yield from _table(block, width)
        elif block.kind == "code":
            yield from (Text((GAP + line).rstrip(), "cyan") for line in block.text.split("\n"))
        else:
            style = "bold" if block.kind == "heading" else STYLES[block.tone]
            yield from (Text(line, style) for line in _wrapped(block.text, width and min(width, WIDEST_PROSE)))
        previous = block


def _wrapped(text: str, width: int | None) -> list[str]:
    if not width:
        return [text.replace("\n", " ").rstrip()]
    lines = text.split("\n")
    return [part for line in lines for part in textwrap.wrap(line, width, break_on_hyphens=False) or [""]]


def _table(table: Table, width: int | None) -> Iterator[Text]:
    if not table.headings:
        return
    rows = [[Prose("cell", each, "strong") for each in table.headings], *table.rows]
    *widths, last = (
        max(cell_len(line) for each in column for line in each.text.split("\n")) for column in zip(*rows, strict=True)
    )
    indent = sum(widths) + len(GAP) * len(widths)
    wanted = last if any("\n" in row[-1].text for row in rows) else min(last, NARROWEST_COLUMN)
    goes_under = bool(width and width - indent < wanted and not table.right[-1])
    indent = 2 * len(GAP) if goes_under else indent
    for row in rows:
        line = Text()
        for each, size, right in zip(row, widths, table.right, strict=False):
            padding = " " * (size - cell_len(each.text))
            line.append((padding + each.text if right else each.text + padding) + GAP, STYLES[each.tone])
        style = STYLES[row[-1].tone]
        if table.right[-1]:
            parts = [row[-1].text.rjust(last)]
        else:
            parts = _wrapped(row[-1].text, width and max(10, width - indent))
        if not goes_under:
            line.append(parts.pop(0), style)
        line.rstrip()
        yield line
        if row is not rows[0]:
            yield from (Text(" " * indent + part, style) for part in parts if part)
