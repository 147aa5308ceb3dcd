"""Read the numbers in text.

`pattern` and `ignore` blank the parts of a line that are not wanted, so a number keeps its line and its column.
"""

import re
from collections.abc import Iterator

import numpy as np

from looppunch.driver.base.words import counted
from looppunch.driver.model.accuracy import Measure
from looppunch.driver.quality import numerals
from looppunch.driver.quality.output import BadOutput
from looppunch.driver.quality.reading import Reading, check_count, excerpt

COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_BLOCK = re.compile(r"(?s:.{,1000000}).*")  # whole lines, few enough to hold a string for each number


def read_text(text: str, measure: Measure, strict: bool) -> Reading:
    """`strict` refuses ambiguous numerals; it is set for the original, and not for variants."""
    kept = picked(text, measure)
    if strict:
        numerals.refuse_ambiguous(kept, measure)
    blocks = [numerals.split(numerals.normalise(block[0], measure)) for block in _BLOCK.finditer(kept)]
    values, rest = np.concatenate([numbers for numbers, _ in blocks]), "".join(words for _, words in blocks)
    check_count(values.size)
    if not values.size:
        cause = "; print the result as numbers, or use `compare`"
        if measure.pattern or measure.ignore:
            cause = " that `pattern` picks and `ignore` leaves; each is tried on each line"
        raise BadOutput(f'holds no numbers{cause}. The text starts "{excerpt(text)}"')
    return Reading(values, counted(values.size, "number"), rest=rest, has_lines=True)


def picked(text: str, measure: Measure) -> str:
    """Return the text without colour codes, and with spaces in place of whatever the measure leaves out."""

    def blanked(line: str) -> str:
        kept = list(" " * len(line) if measure.pattern else line)
        for start, end in _spans(line, measure.pattern):
            kept[start:end] = line[start:end]
        for start, end in _spans(line, measure.ignore):
            kept[start:end] = " " * (end - start)
        return "".join(kept)

    text = COLOUR.sub("", text)
    return "\n".join(map(blanked, text.split("\n"))) if measure.pattern or measure.ignore else text


def _spans(line: str, expressions: tuple[str, ...]) -> Iterator[tuple[int, int]]:
    """Yield the spans of each expression's groups, or else of its match, or the whole line if that has no number."""
    for match in (match for expression in expressions for match in re.finditer(expression, line)):
        if match.re.groups:
            yield from (match.span(group) for group in range(1, match.re.groups + 1) if match[group])
        elif numerals.split(match[0])[0].size:
            yield match.span()
        elif match[0]:
            yield 0, len(line)
            return
