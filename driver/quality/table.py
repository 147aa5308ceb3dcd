"""Read columns of numbers from CSV and similar tables.

A data row is any row below the header with a number in a wanted column, so titles, units and footers are not measured.
An empty or wordy cell in a data row is NaN, which keeps the columns aligned and makes a newly missing value an error.
"""

import csv
import re
from array import array
from collections.abc import Iterator
from itertools import compress, islice, takewhile

import numpy as np

from looppunch.driver.base.words import counted
from looppunch.driver.model.accuracy import Measure
from looppunch.driver.quality import numerals
from looppunch.driver.quality.output import BadOutput
from looppunch.driver.quality.reading import NUMBER, Reading, check_count, excerpt
from looppunch.driver.quality.text import picked

Row = tuple[int, list[str]]  # the line number and the cells

_HEAD = 100  # rows, in which the header and the delimiter are looked for
_FIGURE = re.compile(r"[\W_]*\d[\W\d_]*")  # such as (7.25) or 3±1
_PUNCTUATED = re.compile(r"\W*(\d+([,'’\s]\d+)+(\.\d+)?|\d{1,3}(\.\d{3})+(,\d+|\.\d{3}))([eE][-+]?\d+)?\W*")


def read_table(text: str, measure: Measure, strict: bool) -> Reading:
    lines = [line.rstrip(" ") + "\n" for line in picked(text, measure).rstrip("\n").split("\n")]
    delimiter = measure.delimiter or _delimiter(lines, measure)
    head = list(islice(_rows(lines, delimiter), _HEAD))
    header_line, names = _header(head, measure)
    width = max((len(cells) for _, cells in _rows(lines, delimiter)), default=0)
    numbered = (_width(cells) for _, cells in head if _has_number(cells, measure) and not _is_comment(cells))
    full = _width(names) if str in map(type, measure.columns) else max(numbered, default=0)
    wanted = [_column_index(column, names, full) for column in measure.columns] or range(width)
    fewest = full * (delimiter == " " or any(isinstance(column, int) and column < 0 for column in measure.columns))
    check_count(len(lines) * len(wanted))
    may_be_split = strict and delimiter == "," and not measure.decimal and names
    values, rest = array("d"), [""] * len(lines)
    forms: dict[tuple[str, ...], list[int]] = {}  # rows with NUMBER for each number, and the lines that have each
    for line, cells in _rows(lines, delimiter):
        if line <= header_line or _is_comment(cells):
            rest[line - 1] = "" if measure.columns else ",".join(cells)
            continue
        if strict and measure.columns and (len(cells) < fewest or any(cells[full:])) and _has_number(cells, measure):
            found = f"line {line} has {counted(_width(cells), 'cell')}, not {full}"
            raise BadOutput(f"{found}, so `columns` is ambiguous; check `delimiter` and `decimal`, or use `ignore`")
        cells += [""] * (width - len(cells))
        numbers, form = zip(*[numerals.split_cell(cells[index], measure) for index in wanted], strict=True)
        forms.setdefault(form, []).append(line)
        if NUMBER in "".join(form):
            values.extend(numbers)
            is_wider = may_be_split and any(map(str.strip, cells[len(names) :]))
            if is_wider and (names[1:] or numerals.COMMA_INSIDE.match(",".join(cells))):  # one name may be a title
                raise numerals.ambiguous(line, ",".join(cells))
    numeric = [any(form[index].startswith(NUMBER) for form in forms) for index in range(len(wanted))]
    for form, alike in forms.items():
        if strict:
            _refuse_figures(alike[0], form, numeric)
        marks = numeric if NUMBER in "".join(form) else [False] * len(form)
        marked = ",".join(NUMBER * mark + cell.removeprefix(NUMBER) for mark, cell in zip(marks, form, strict=True))
        for line in alike:
            rest[line - 1] = marked.replace("\n", " ")
    if not (all(numeric) if measure.columns else any(numeric)):
        where = f'the column "{measure.columns[numeric.index(False)]}"' if measure.columns else "any column"
        raise BadOutput(f"has no numbers in {where} when split at {delimiter!r}; check `columns` and `delimiter`")
    named = {index: name for index, name in enumerate(names) if name and name.isprintable()}
    columns = tuple(named.get(index, str(index + 1)) for index in compress(wanted, numeric))
    table = np.frombuffer(values).reshape(-1, len(wanted)).compress(numeric, axis=1)
    description = f"{counted(len(table), 'row')} of {counted(len(columns), 'number')}"
    return Reading(table, description, rest="\n".join(rest), has_lines=True, columns=columns)


def _rows(lines: list[str], delimiter: str) -> Iterator[Row]:
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    try:
        yield from ((reader.line_num, cells) for cells in reader if any(cells))
    except csv.Error as error:
        raise BadOutput(f"line {reader.line_num} is not CSV: {error}") from None


def _delimiter(lines: list[str], measure: Measure) -> str:
    """Return the one delimiter that parts a number from its neighbours, or of several the one that fits a header."""
    fitting, headed, unnumbered = [], [], []
    for delimiter in ",;\t|":
        rows = [cells for _, cells in islice(_rows(lines, delimiter), _HEAD) if not _is_comment(cells)]
        data = [cells for cells in rows if len(cells) > 1 and _has_number(cells, measure)]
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


def _header(head: list[Row], measure: Measure) -> Row:
    """Return the first row with the wanted names, or else the widest before the first number."""
    needed = {_folded(column) for column in measure.columns if isinstance(column, str)}
    rows = []
    for line, cells in head:
        names = [cell.strip() for cell in cells]
        names = names[1:] if names[0] == "#" and len(names) > len(head[-1][1]) else [names[0].lstrip("# "), *names[1:]]
        if needed and needed <= set(map(_folded, names)):
            return line, names
        rows.append((line, names))
    titles = takewhile(lambda row: not _has_number(row[1], measure), rows)
    return max(titles, key=lambda row: (_width(row[1]), row[0]), default=(0, []))


def _column_index(column: int | str, names: list[str], width: int) -> int:
    if isinstance(column, int):
        if abs(column) > width:
            raise BadOutput(f"has {counted(width, 'column')}, so there is no column {column}; check `delimiter`")
        return column - 1 if column > 0 else width + column
    matches = [index for index, name in enumerate(names) if name == column]
    matches = matches or [index for index, name in enumerate(names) if _folded(name) == _folded(column)]
    if len(matches) != 1:
        header = f"its header names {excerpt(', '.join(names), 200)}" if names else "it has no header"
        found = f'{len(matches) or "no"} columns named "{column}"'
        raise BadOutput(f"has {found}; {header}. A position also chooses one, as in columns = [2]")
    return matches[0]


def _width(cells: list[str]) -> int:
    return next((place for place in range(len(cells), 0, -1) if cells[place - 1].strip()), 0)


def _is_comment(cells: list[str]) -> bool:
    return bool(re.match(r"#(?!\w)" if cells[1:] else "#", cells[0]))  # #N/A and #1 are cells


def _folded(name: str) -> str:
    return " ".join(name.replace("_", " ").casefold().split())


def _has_number(cells: list[str], measure: Measure) -> bool:
    return any(NUMBER in numerals.split_cell(re.sub(r",|(?<=\d)['’\s]", "", cell), measure)[1] for cell in cells)


def _refuse_figures(line: int, form: tuple[str, ...], numeric: list[bool]) -> None:
    """Refuse a cell that may be a number and is not read as one."""
    for cell, is_numeric in zip(form, numeric, strict=True):
        if _PUNCTUATED.fullmatch(cell):
            raise numerals.ambiguous(line, cell)
        if is_numeric and _FIGURE.fullmatch(cell):
            raise BadOutput(f'line {line}: "{excerpt(cell)}" is not one plain number; use `ignore`, or `columns`')
