"""What no measure reads must not change: a reading's `rest`, and other files. A log must not gain a message.

What differs between runs of the original is excused. Each function takes the text of several such runs, the reference
first, and returns the difference that they do not excuse.
"""

import re
import zlib
from collections import Counter
from collections.abc import Sequence
from itertools import zip_longest
from pathlib import Path

from looppunch.driver.base.files import head
from looppunch.driver.model.accuracy import Measure
from looppunch.driver.quality.numerals import uncoloured
from looppunch.driver.quality.output import Output
from looppunch.driver.quality.reading import NUMBER, counted, excerpt
from looppunch.driver.quality.variation import literal, toml_list

LARGEST_TEXT = 64 << 20
LEAST_ROWS = 3  # in which a field varies, for its whole column to be excused
_FIELD = re.compile(rf"{NUMBER}|[^\s,;{NUMBER}]+")
_WORD = re.compile(r"[^\W\d]\w")
_NUMERIC = re.compile(r"(?i)\b(\w*\d\w*|nan|inf|[a-f]{6,}|[nuµm]?s(ecs?)?|min|[kmgt]i?b?)\b")  # with units, which scale


def is_text(path: Path) -> bool:
    return path.stat().st_size <= LARGEST_TEXT and b"\0" not in head(path)


def text_of(path: Path, output: Output) -> str:
    """Return a file's text, or for other bytes a line for each block, so that a time stamp excuses only its own."""
    if not is_text(path):
        size = path.stat().st_size
        block = 1 << max(4, size.bit_length() - 12)
        with path.open("rb") as file:
            sums = [f"CRC {zlib.crc32(file.read(block)):08x} at byte {start}" for start in range(0, size, block)]
        return "\n".join([counted(size, "byte"), *sums])
    return output.unplaced(path.read_text("utf-8", "backslashreplace"))


def new_message(originals: Sequence[str], log: str) -> str | None:
    """Return the first line whose words no run of the original printed. A word that varies between runs is free."""
    known = [{_words(line) for line in uncoloured(text).splitlines()} for text in originals]
    usual, varying = set.union(*known), set.union(*known) - set.intersection(*known)
    steady = {word for words in set.intersection(*known) for word in words}
    for line in uncoloured(log).splitlines():
        if (words := _words(line)) and words not in usual:
            alike = [each for each in varying if len(each) == len(words)]
            fixed = [
                n for n, column in enumerate(zip(*alike, strict=True)) if len({*column}) == 1 or column[0] in steady
            ]
            if len(alike) < 2 or any(words[n] != alike[0][n] for n in fixed):
                return f'gains the message "{excerpt(line, 160)}"'
    return None


def _words(line: str) -> tuple[str, ...]:
    return tuple(word.rstrip("es") for word in re.findall(r"[^\W\d_]+", _NUMERIC.sub(" ", line)))


def change(originals: Sequence[str], text: str, measure: Measure | None = None) -> tuple[str, str | None] | None:
    """Return the first difference in words, with an `ignore` that would excuse it if there is one."""
    if text in originals:
        return None
    (wanted, *repeats), found = map(_lines, originals), _lines(text)
    if any(len(each) != len(wanted) or (each != wanted and _bag(each) == _bag(wanted)) for each in repeats):
        lost = set.intersection(*(set(_bag(each)) for each in (wanted, *repeats))) - set(_bag(found))
        return (f"lacks the line {_quoted(min(lost), 0)}", None) if lost else None
    varying = {(n, key) for each in repeats for (n, a), (_, b) in zip(wanted, each, strict=True) for key in _keys(a, b)}
    columns = {key for key, rows in Counter(key for _, key in varying).items() if rows >= LEAST_ROWS}
    for (number, before), (line, after) in zip_longest(wanted, found, fillvalue=(0, ())):
        if any(key not in columns and (number, key) not in varying for key in _keys(before, after)):
            place = next(n for n, (a, b) in enumerate(zip_longest(before, after)) if a != b)
            start = place - 4 if place > 12 else 0
            has_lines = line and (measure.read in ("numbers", "csv") if measure else after[0] != "CRC")
            said = f"has {_quoted(after, start)}{f' on line {line}' if has_lines else ''}"
            fix = _ignore(measure, before, after) if measure and len(wanted) == len(found) else None
            return f"{said}, where the original has {_quoted(before, start)}", fix
    return None


def _lines(text: str) -> list[tuple[int, tuple[str, ...]]]:
    return [(n, fields) for n, line in enumerate(text.split("\n"), 1) if (fields := tuple(_FIELD.findall(line)))]


def _bag(lines: list[tuple[int, tuple[str, ...]]]) -> list[tuple[str, ...]]:
    return sorted(fields for _, fields in lines)


def _keys(before: tuple[str, ...], after: tuple[str, ...]) -> list[tuple[str, int, int]]:
    """Name each field that differs by its line's start, length and place, so that a table's rows share the name."""
    if before == after:
        return []
    start = re.sub(r"\d+", "", before[0]) if before else ""
    if len(before) != len(after):
        return [(start, len(before), -1)]
    return [(start * bool(n), len(before), n) for n, (a, b) in enumerate(zip(before, after, strict=True)) if a != b]


def _quoted(fields: tuple[str, ...], start: int) -> str:
    return f'"{"… " * bool(start)}{excerpt(" ".join(fields[start:]).replace(NUMBER, "#"))}"' if fields else "nothing"


def _ignore(measure: Measure, before: tuple[str, ...], after: tuple[str, ...]) -> str | None:
    words = sorted({*before} ^ {*after}, key=lambda word: (-len(word), word))
    if measure.read == "json" and before[0] == after[0] and "." in before[0] and NUMBER not in before:
        return f"ignore = {toml_list([*measure.ignore, '^' + literal(before[0].rpartition('.')[2].rstrip(':')) + '$'])}"
    if measure.read not in ("numbers", "csv") or not words or not all(map(_WORD.search, words)):
        return None
    forms = dict.fromkeys(re.sub(r"\d+", r"\\d+", literal(word)) for word in words)
    return f"ignore = {toml_list([*measure.ignore, '(' + '|'.join(forms) + ')'])}"
