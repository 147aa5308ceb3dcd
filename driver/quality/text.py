"""Read the numbers in text, a block of lines at a time.

`pattern` and `ignore` blank the parts of a line that are not wanted and keep the rest where it stood, so a number's
line and column are the same before and after.
"""

import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import TextIO

import numpy as np

from looppunch.driver.model.accuracy import Measure
from looppunch.driver.quality import numerals
from looppunch.driver.quality.output import BadOutput
from looppunch.driver.quality.reading import NUMBER, Place, Reading, check_count, counted, excerpt

Opener = Callable[[], TextIO]

_BLOCK = 1 << 20


def read_text(open_text: Opener, measure: Measure, *, strict: bool) -> Reading:
    """Read the numbers. `strict` refuses ambiguous numerals; it is set for the original, and not for variants."""
    parts, rest, line = [np.empty(0)], [], 1
    lists: set[str] = set()  # the forms of lines in which commas surely separate numbers
    doubts: dict[str, tuple[int, str]] = {}
    for block in _blocks(open_text):
        if measure.pattern or measure.ignore:
            block = "\n".join(blank_unread(printed, measure) for printed in block.split("\n"))
        if strict:
            numerals.refuse_grouped_digits(block, measure, line)
            for index, form, run in () if measure.decimal or measure.thousands else numerals.comma_runs(block):
                doubts.setdefault(form, (line + index, run)) if run else lists.add(form)
            line += block.count("\n")
        numbers, words = numerals.split(numerals.normalise(block, measure))
        parts.append(numbers)
        rest.append(words)
        check_count(sum(map(len, parts)))
    for form, doubt in doubts.items():
        if form not in lists:
            raise numerals.ambiguous_comma(*doubt)
    values, marked = np.concatenate(parts), "".join(rest)
    if not values.size:
        raise BadOutput(_why_no_numbers(excerpt(next(_blocks(open_text), "")), measure))
    return Reading(values, counted(values.size), partial(_places, marked), rest=marked)


def _blocks(open_text: Opener) -> Iterator[str]:
    with open_text() as file:
        while block := file.read(_BLOCK):
            yield numerals.uncoloured(block + file.readline())


def blank_unread(line: str, measure: Measure) -> str:
    """Return the line with spaces in place of whatever the measure does not read."""
    hidden = _marked(line, measure.ignore)
    if not hidden and not measure.pattern:
        return line
    kept = [" "] * len(line)
    for start, end in _marked(line, measure.pattern) if measure.pattern else [(0, len(line))]:
        kept[start:end] = line[start:end]
    for start, end in hidden:
        kept[start:end] = " " * (end - start)
    return "".join(kept)


def _marked(line: str, expressions: tuple[str, ...]) -> list[tuple[int, int]]:
    """Return the spans of each expression's groups, or else of its match, or the whole line if that has no number."""
    marks: list[tuple[int, int]] = []
    for expression in expressions:
        for match in re.finditer(expression, line):
            if match.re.groups:
                marks += [match.span(group) for group in range(1, match.re.groups + 1) if match[group]]
            elif numerals.split(match[0])[0].size:
                marks.append(match.span())
            elif match[0]:
                return [(0, len(line))]
    return marks


def _places(marked: str) -> Iterator[Place]:
    for number, line in enumerate(marked.split("\n"), 1):
        quoted = excerpt(line.replace(NUMBER, "#"))
        yield from (Place(f"line {number}", number, quoted, label) for label in line.split(NUMBER)[:-1])


def _why_no_numbers(start: str, measure: Measure) -> str:
    if not start:
        return "is empty"
    if measure.pattern:
        return f"has no number that `pattern` picks; it is tried on each line, and the text starts: {start}"
    if measure.ignore:
        return f"has no number left after `ignore`; the text starts: {start}"
    return f"holds no numbers; print the result as numbers, or use `compare`. The text starts: {start}"
