"""The console and the tables that all terminal output shares. Nothing that passes through here is read as markup."""

import sys
from collections.abc import Iterable, Sequence
from typing import TextIO

from rich.console import Console
from rich.table import Table
from rich.text import Text

from looppunch.driver.reporting.text import printable

PIPE_WIDTH = 160


def console(file: TextIO | None = None) -> Console:
    file = file or sys.stdout
    return Console(file=file, markup=False, highlight=False, emoji=False, width=None if file.isatty() else PIPE_WIDTH)


def plain(text: str, style: str = "") -> Text:
    return Text(printable(text), style=style)


def table(headings: Sequence[str], rows: Iterable[Sequence[str | Text]]) -> Table:
    """A heading that starts with > is right-aligned, and one that ends in … may wrap."""
    made = Table(box=None, pad_edge=False, header_style="bold")
    for heading in headings:
        justify_right, wraps = heading.startswith(">"), heading.endswith("…")
        made.add_column(
            heading.strip(">…"), justify="right" if justify_right else "left", no_wrap=not wraps, overflow="fold"
        )
    for row in rows:
        made.add_row(*(plain(cell) if isinstance(cell, str) else cell for cell in row))
    return made
