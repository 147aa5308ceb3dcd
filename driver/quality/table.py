"""Read columns of numbers from CSV and similar tables.

The header is the first row that holds the wanted names, and a data row is any row with a number in a wanted column, so
titles, blank rows, units and footers are skipped. An empty or non-numeric cell in a data row is NaN, which keeps the
columns aligned and makes a newly missing value an error.
"""

import csv
import difflib
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice, zip_longest

import numpy as np
from numpy.typing import NDArray

from looppunch.driver.model.accuracy import Measure
from looppunch.driver.quality import numerals
from looppunch.driver.quality.output import BadOutput
from looppunch.driver.quality.reading import Floats, Place, Reading, check_count, counted, excerpt
from looppunch.driver.quality.text import Opener, blank_unread

Row = tuple[int, list[str]]  # the line number and the cells

_DELIMITERS = "\t;|,"  # The comma comes last, because it also stands inside numbers.
_QUOTED = re.compile(r""""[^"]*"|['"]""")
_HEAD = 100
_BATCH = 500  # rows converted at once; larger batches are slower


def read_table(open_text: Opener, measure: Measure, *, strict: bool) -> Reading:
    delimiter = measure.delimiter or _delimiter(open_text, measure)
    head = list(islice(_rows(open_text, delimiter, measure), _HEAD))
    header_line, names = _header(head, measure)
    width = max((_filled_width(cells) for _, cells in head), default=0)
    if strict and delimiter == "," and measure.decimal is None:
        _refuse_split_numbers(head, header_line, names)
    chosen = [_column_index(column, names, width) for column in measure.columns]
    rows = (row for row in _rows(open_text, delimiter, measure) if row[0] > header_line and row[1][0][:1] != "#")
    batches, lines, numeric, count = [], [], set(), 0
    unread: dict[int, BadOutput] = {}
    while batch := list(islice(rows, _BATCH)):
        cells = list(zip_longest(*(cells for _, cells in batch), fillvalue=""))
        at = [line for line, _ in batch]
        columns, is_number, is_data = {}, {}, np.zeros(len(batch), dtype=bool)
        for index in chosen or range(len(cells)):
            if index < len(cells):
                columns[index], is_number[index] = _column(cells[index], at, measure, strict)
                is_data |= is_number[index]
                numeric |= {index} if is_number[index].any() else set()
        for index in is_number.keys() - unread.keys() if strict else ():
            if problem := _unread_number(cells[index], at, is_number[index], is_data):
                unread[index] = problem
        batches.append({index: values[is_data] for index, values in columns.items()})
        lines.append(np.array(at)[is_data])
        count += lines[-1].size * len(numeric)
        check_count(count)
    for index in sorted(unread.keys() & (chosen or numeric)):
        raise unread[index]
    for column, index in zip(measure.columns, chosen, strict=True):
        if index not in numeric:
            raise BadOutput(f'has no numbers in the column "{column}"; check `columns` and `delimiter`')
    if not numeric:
        raise BadOutput(f"has no cell that is a number when split at {delimiter!r}; check `delimiter`")
    kept = chosen or sorted(numeric)
    table = np.concatenate(
        [
            np.column_stack([batch.get(index, np.full(at.size, np.nan)) for index in kept])
            for batch, at in zip(batches, lines, strict=True)
        ]
    )
    labels = [names[index] if index < len(names) and names[index] else str(index + 1) for index in kept]

    def places() -> Iterator[Place]:
        for line in map(int, np.concatenate(lines)):
            yield from (Place(f"line {line}, column {excerpt(label)}", line, label=label) for label in labels)

    return Reading(table, f"{counted(table.shape[0], 'row')} of {counted(table.shape[1])}", places)


def _delimiter(open_text: Opener, measure: Measure) -> str:
    """Return the delimiter of most rows. Each is sniffed alone and unquoted, as titles and quotes mislead Sniffer."""
    sniffer, votes = csv.Sniffer(), Counter[str]()
    sniffer.preferred = list(_DELIMITERS)
    with open_text() as file:
        lines = list(islice(filter(str.strip, (blank_unread(line, measure) for line in file)), _HEAD))
    lines = [line for line in lines if not line.lstrip().startswith("#") and any(map(str.isdigit, line))] or lines
    for line in lines:
        with suppress(csv.Error):
            votes[sniffer.sniff(_QUOTED.sub("_", line), _DELIMITERS).delimiter] += 1
    delimiter = next((each for each in _DELIMITERS if votes[each] >= len(lines) / 2), " ")
    if delimiter == measure.decimal:  # Commas can be both marks and delimiters only where numbers are quoted.
        rows = islice(_rows(open_text, ",", measure), _HEAD)
        return "," if any("," in cell for _, cells in rows for cell in cells if cells[0][:1] != "#") else " "
    return delimiter


def _rows(open_text: Opener, delimiter: str, measure: Measure) -> Iterator[Row]:
    with open_text() as file:
        lines = (blank_unread(line, measure) for line in file) if measure.ignore else file
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        try:
            yield from ((reader.line_num, cells) for cells in reader if any(cells))
        except csv.Error as error:
            raise BadOutput(f"line {reader.line_num} is not CSV: {error}") from None


def _filled_width(cells: list[str]) -> int:
    return max((index + 1 for index, cell in enumerate(cells) if cell.strip()), default=0)


def _folded(name: str) -> str:
    return " ".join(name.replace("_", " ").casefold().split())


def _header(head: list[Row], measure: Measure) -> tuple[int, list[str]]:
    """Return the line and names of the row with the wanted names, or else of the widest before the first number."""
    needed = {_folded(column) for column in measure.columns if isinstance(column, str)}
    best: Row = (0, [])
    before_data = True
    for line, cells in head:
        names = [cell.strip() for cell in cells]
        names = names[1:] if names[0] == "#" and len(names) > len(head[-1][1]) else [names[0].lstrip("# "), *names[1:]]
        if needed and needed <= set(map(_folded, names)):
            return line, names
        before_data &= all(numerals.cell_value(name.replace(",", "")) is None for name in names)
        if before_data and _filled_width(names) >= _filled_width(best[1]):
            best = (line, names)
    for column in measure.columns:
        if isinstance(column, str) and _folded(column) not in map(_folded, best[1]):
            if not best[1]:
                raise BadOutput(f'has no header that names "{column}"; choose columns by position, as in columns = [2]')
            likely = difflib.get_close_matches(column, best[1], n=1)
            hint = f'did you mean "{excerpt(likely[0])}"? ' if likely else ""
            raise BadOutput(f'has no column "{column}"; {hint}line {best[0]} names {excerpt(", ".join(best[1]), 200)}')
    return best


def _refuse_split_numbers(head: list[Row], header_line: int, names: list[str]) -> None:
    """Refuse a row that is wider than the header, since one of its commas may be inside a number."""
    for line, cells in head:
        if names and line > header_line and _filled_width(cells) > len(names):
            text = ",".join(cells)
            if not numerals.commas_separate(text) or len(names) > 1:
                raise numerals.error_at(
                    line,
                    f'"{excerpt(text)}" has more cells than the header on line {header_line}, so its commas are'
                    ' ambiguous. Set decimal = "," for one column with decimal commas, or decimal = "." if every'
                    " comma separates cells",
                )


def _column_index(column: int | str, names: list[str], width: int) -> int:
    if isinstance(column, int):
        if abs(column) > width:
            raise BadOutput(f"has {counted(width, 'column')}, so there is no column {column}; check `delimiter`")
        return column - 1 if column > 0 else width + column
    matches = [index for index, name in enumerate(names) if name == column]
    matches = matches or [index for index, name in enumerate(names) if _folded(name) == _folded(column)]
    if len(matches) > 1:
        raise BadOutput(
            f'has {len(matches)} columns named "{column}"; choose by position: columns = [{matches[0] + 1}]'
        )
    return matches[0]


def _column(
    cells: tuple[str, ...], lines: list[int], measure: Measure, strict: bool
) -> tuple[Floats, NDArray[np.bool_]]:
    """Return the cells' values, and which of them were numbers."""
    if measure.thousands is None and "_" not in "".join(cells):  # Python reads 1_2 as twelve
        try:
            return np.fromiter(map(float, cells), np.float64), np.ones(len(cells), dtype=bool)
        except ValueError:
            pass  # Some cell is not a plain number.
    known = {cell: numerals.cell_value(numerals.normalise(cell, measure)) for cell in dict.fromkeys(cells)}
    for cell, value in known.items():
        if strict and value is None and _is_punctuated_number(cell):
            raise numerals.error_at(
                lines[cells.index(cell)],
                f'"{excerpt(cell)}" is ambiguous. Under [accuracy], name its marks, such as decimal = ","'
                ' or thousands = ",", or leave its column out of `columns`',
            )
    values = [known[cell] for cell in cells]
    return np.array(values, dtype=np.float64), np.array([value is not None for value in values])


def _unread_number(
    cells: tuple[str, ...], lines: list[int], is_number: NDArray[np.bool_], is_data: NDArray[np.bool_]
) -> BadOutput | None:
    """Return the error for a figure that would go unmeasured, such as (7.25) or 3±1. Prose in a footer is allowed."""
    for row in np.flatnonzero(~is_number).tolist():
        cell = cells[row]
        if not any(map(str.isdigit, cell)):
            continue
        if not any(map(str.isalpha, cell)) or (is_data[row] and next(numerals.spans(cell), None)):
            return numerals.error_at(
                lines[row],
                f'"{excerpt(cell)}" is not one plain number. Blank the rest of it with `ignore`, or leave its column'
                " out of `columns`",
            )
    return None


def _is_punctuated_number(cell: str) -> bool:
    bare = cell.translate(str.maketrans("\N{MINUS SIGN}", "-", ",'’ \u00a0\u202f"))
    if cell.count(".") > 1 and all(len(group) == 3 for group in cell.split(",")[0].strip().split(".")[1:]):
        bare = bare.replace(".", "")
    return numerals.cell_value(bare) is not None
