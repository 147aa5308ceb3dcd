"""Read columns of numbers from CSV and similar tables.

The header is the first row that holds the wanted names, and a data row is any row with a number in a wanted column, so
titles, units and footers are not measured. An empty or non-numeric cell in a data row is NaN, which keeps the columns
aligned and makes a newly missing value an error.
"""

import csv
import math
import re
from array import array
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import compress, islice, zip_longest

import numpy as np

from looppunch.driver.model.accuracy import Measure
from looppunch.driver.quality import numerals
from looppunch.driver.quality.output import BadOutput
from looppunch.driver.quality.reading import NUMBER, Floats, Place, Reading, check_count, counted, excerpt
from looppunch.driver.quality.text import Opener, blank_unread

Row = tuple[int, list[str]]  # the line number and the cells

_DELIMITERS = ",;\t|"
_FIGURE = re.compile(r"[\W_]*\d[\W\d_]*")  # such as (7.25) or 3±1
_UP_TO_UNIT = re.compile(r".*(\d\.?|nan|inf(inity)?)", re.IGNORECASE)
_HEAD = 100
_BATCH = 256  # rows, which are parsed a column at a time


def read_table(open_text: Opener, measure: Measure, *, strict: bool) -> Reading:
    delimiter = measure.delimiter or _delimiter(open_text, measure)
    head = list(islice(_rows(open_text, delimiter, measure), _HEAD))
    header_line, names = _header(head, measure)
    if strict and delimiter == "," and measure.decimal is None:
        _refuse_split_numbers(head, header_line, names)
    width = max((_filled_width(cells) for _, cells in head), default=0)
    chosen = [_column_index(column, names, width) for column in measure.columns]
    blocks, lines, rest = list[Floats](), array("q"), list[str]()
    forms: dict[tuple[str, ...], int] = {}  # rows with marks for numbers, each with its first line
    rows = _rows(open_text, delimiter, measure)
    while batch := list(islice(rows, _BATCH)):
        rest += [""] * (batch[-1][0] - len(rest))
        data = {line: cells for line, cells in batch if line > header_line and cells[0][:1] != "#"}
        for line, cells in () if chosen else (row for row in batch if row[0] not in data):
            rest[line - 1] = ",".join(cells)
        if not data:
            continue
        columns = dict(enumerate(zip_longest(*data.values(), fillvalue="")))
        wanted = (columns.get(index, ("",) * len(data)) for index in chosen or columns)
        values, marks = zip(*(_column(cells, measure) for cells in wanted), strict=True)
        for line, form in zip(data, zip(*marks, strict=True), strict=True):
            forms.setdefault(form, line)
            rest[line - 1] = ",".join(form).rstrip(",")
        is_measured = [NUMBER in rest[line - 1] for line in data]
        lines.extend(compress(data, is_measured))
        blocks.append(np.column_stack(values)[is_measured])
        check_count(len(lines) * len(values))
    numeric = {index for form in forms for index, cell in enumerate(form) if cell.startswith(NUMBER)}
    for form, line in forms.items() if strict else ():
        _refuse_unread_figures(form, numeric, line)
    for index, column in enumerate(measure.columns):
        if index not in numeric:
            raise BadOutput(f'has no numbers in the column "{column}"; check `columns` and `delimiter`')
    if not numeric:
        raise BadOutput(f"has no cell that is a number when split at {delimiter!r}; check `delimiter`")
    width = max(block.shape[1] for block in blocks)
    check_count(len(lines) * width)
    table = np.vstack([np.pad(each, ((0, 0), (0, width - each.shape[1])), constant_values=np.nan) for each in blocks])
    table, kept = np.ascontiguousarray(table[:, sorted(numeric)]), chosen or sorted(numeric)
    named = {index: name for index, name in enumerate(names) if name and name.isprintable()}
    labels = [named.get(index, str(index + 1)) for index in kept]

    def places() -> Iterator[Place]:
        for line in lines:
            yield from (Place(f"line {line}, column {excerpt(label)}", line, label=label) for label in labels)

    return Reading(table, f"{counted(len(table), 'row')} of {counted(table.shape[1])}", places, rest="\n".join(rest))


def _delimiter(open_text: Opener, measure: Measure) -> str:
    """Return the one delimiter that parts a number from its neighbours, or of several the one that fits a header."""
    fitting, headed, unnumbered = [], [], []
    for delimiter in _DELIMITERS:
        rows = [cells for _, cells in islice(_rows(open_text, delimiter, measure), _HEAD) if cells[0][:1] != "#"]
        data = [cells for cells in rows if len(cells) > 1 and any(NUMBER in _cell(each, measure)[1] for each in cells)]
        is_mark = delimiter in (measure.decimal, measure.thousands)  # then it also delimits only where cells are quoted
        unnumbered += [delimiter] * (not is_mark and all(len(cells) > 1 for cells in rows))
        if data and (not is_mark or any(delimiter in cell for cells in data for cell in cells)):
            fitting.append(delimiter)
            headed += [delimiter] * any(len(cells) == len(data[-1]) for cells in rows[: rows.index(data[0])])
    if len(fitting) > 1 and len(headed) != 1:
        keys = " or ".join(f'delimiter = "{each}"'.replace("\t", "\\t") for each in fitting)
        decimal = ', with decimal = "," if those are decimal commas' * ("," in fitting)
        raise BadOutput(f"is ambiguous: it splits into cells in more than one way. Set {keys}{decimal}")
    return (headed or fitting or unnumbered or " ")[0]


def _rows(open_text: Opener, delimiter: str, measure: Measure) -> Iterator[Row]:
    with open_text() as file:
        lines = (
            blank_unread(numerals.uncoloured(line), measure) if measure.ignore or "\x1b" in line else line
            for line in file
        )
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
            raise BadOutput(f'has no column "{column}"; line {best[0]} names {excerpt(", ".join(best[1]), 200)}')
    return best


def _refuse_split_numbers(head: list[Row], header_line: int, names: list[str]) -> None:
    """Refuse a row that is wider than the header, since one of its commas may be inside a number."""
    for line, cells in head:
        if names and line > header_line and _filled_width(cells) > len(names):
            text = ",".join(cells)
            if len(names) > 1 or all(run for _, _, run in numerals.comma_runs(text)):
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


def _column(cells: Sequence[str], measure: Measure) -> tuple[Sequence[float], Sequence[str]]:
    if measure.thousands is None and "_" not in "".join(cells):  # Python reads 1_2 as twelve
        with suppress(ValueError):
            return list(map(float, cells)), [NUMBER] * len(cells)
    parsed = {cell: _cell(cell, measure) for cell in set(cells)}
    return [parsed[cell][0] for cell in cells], [parsed[cell][1] for cell in cells]


def _cell(cell: str, measure: Measure) -> tuple[float, str]:
    """Return a number with its mark and unit, or NaN with the cell."""
    if (value := numerals.cell_value(numerals.normalise(cell, measure))) is None:
        return math.nan, cell
    return value, NUMBER + _UP_TO_UNIT.sub("", cell, 1).rstrip()


def _refuse_unread_figures(cells: tuple[str, ...], numeric: set[int], line: int) -> None:
    for index, cell in enumerate(cells):
        if _is_punctuated_number(cell):
            raise numerals.error_at(
                line,
                f'"{excerpt(cell)}" is ambiguous. Under [accuracy], name its marks, such as decimal = ","'
                ' or thousands = ",", or leave its column out of `columns`',
            )
        if index in numeric and _FIGURE.fullmatch(cell):
            raise numerals.error_at(
                line, f'"{excerpt(cell)}" is not one plain number. Blank the rest with `ignore`, or choose `columns`'
            )


def _is_punctuated_number(cell: str) -> bool:
    bare = cell.translate(str.maketrans("\N{MINUS SIGN}", "-", ",'’ \u00a0\u202f"))
    if cell.count(".") > 1 and all(len(group) == 3 for group in cell.split(",")[0].strip().split(".")[1:]):
        bare = bare.replace(".", "")
    return not any(map(str.isalpha, bare)) and numerals.cell_value(bare) is not None
