"""What no measure reads must not change: a reading's `rest`, and other files. A log must not gain a message.

What differs between runs of the original is excused. Each function takes several such runs, the reference first, and
yields the differences that they do not excuse.
"""

import re
import zlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import zip_longest
from pathlib import Path

from looppunch.driver.base.files import head
from looppunch.driver.model.accuracy import Measure
from looppunch.driver.quality.output import Output
from looppunch.driver.quality.reading import NUMBER, excerpt
from looppunch.driver.quality.text import COLOUR
from looppunch.driver.quality.variation import key_of, literal, toml_list

Change = tuple[str, str, str | None]  # the file, what differs, and an `ignore` that would excuse it
Fields = tuple[str, ...]

LOGS = ("stdout", "stderr")
LARGEST_TEXT = 64 << 20
LEAST_ROWS = 3  # in which a field varies, for its whole column to be excused
_ENDS = ",;|<>="  # of a field, which takes one along
_FIELD = re.compile(rf"(?:{NUMBER}|[^\s{_ENDS}{NUMBER}]+)[{_ENDS}]?|[{_ENDS}]")
_NUMERIC = re.compile(r"(?i)\b(\d\w*|\w*\d[a-z]\w*|nan|inf|[a-f\d]{6,}|[nuµm]?s(ecs?)?|min|[kmgt]i?b?)\b")  # and units


def in_files(runs: Sequence[Output], unread: Callable[[Output], dict[str, Path]]) -> Iterator[Change]:
    """The last of the runs is the variant's."""
    *kept, files = map(unread, runs)
    names_repeat = all(each.keys() == kept[0].keys() for each in kept)
    for name in sorted(set.intersection(*map(set, kept)) | (files.keys() if names_repeat else set())):
        if name not in files or name not in kept[0]:
            yield name, "is new" if name in files else "was not written", None
        elif runs[-1].digest(files[name]) != runs[0].digest(kept[0][name]):
            *texts, text = (run.unplaced(_text(run.written()[name])) for run in runs)
            is_log = name in LOGS and name not in runs[0].names and _is_text(kept[0][name])
            yield from (_in_log if is_log else in_text)(name, texts, text)
            if not is_log and len({*texts}) == 1 and text not in texts:
                yield name, "differs from the original's in its blanks or line ends", None


def _is_text(path: Path) -> bool:
    return path.stat().st_size <= LARGEST_TEXT and b"\0" not in head(path)


def _text(path: Path) -> str:
    """Return a file's text, or for other bytes a line for each block, so that a time stamp excuses only its own."""
    if _is_text(path):
        return path.read_bytes().decode("utf-8", "backslashreplace")
    size = path.stat().st_size
    block = 1 << max(4, size.bit_length() - 12)
    with path.open("rb") as file:
        sums = [f"CRC {zlib.crc32(file.read(block)):08x} at byte {start}" for start in range(0, size, block)]
    return "\n".join([f"{size} bytes", *sums])


def _in_log(name: str, originals: Sequence[str], log: str) -> Iterator[Change]:
    """Yield each line whose words no run of the original printed. A word that varies between runs is free."""
    known = [set(map(_words, text.splitlines())) for text in originals]
    usual, always = set.union(*known), set.intersection(*known)
    steady = {word for words in always for word in words}
    for line in log.splitlines():
        if (words := _words(line)) and words not in usual:
            alike = [each for each in usual - always if len(each) == len(words)]
            columns = zip(words, *alike, strict=True)
            if len(alike) < 2 or any(new != old and ({*more} == {old} or old in steady) for new, old, *more in columns):
                yield name, f'gains the message "{excerpt(COLOUR.sub("", line), 160)}"', None


def _words(line: str) -> Fields:
    return tuple(word.rstrip("es") for word in re.findall(r"[^\W\d_]+|[☀-➿]", _NUMERIC.sub(" ", COLOUR.sub("", line))))


def in_text(name: str, originals: Sequence[str], text: str, measure: Measure | None = None) -> Iterator[Change]:
    """Yield the first difference in words. Where lines come in no fixed order or number, none is lost or new."""
    (wanted, *repeats), found = map(_lines, originals), _lines(text)
    bags = [sorted(fields for _, fields in each) for each in (wanted, *repeats)]
    if any(len(x) != len(wanted) or (x != wanted and bag == bags[0]) for x, bag in zip(repeats, bags[1:], strict=True)):
        if lost := set.intersection(*map(set, bags)) - {fields for _, fields in found}:
            yield name, f"lacks the line {_quoted(min(lost))}", None
        yield from _in_log(name, originals, text)
        return
    varying = {(n, key) for each in repeats for (n, a), (_, b) in zip(wanted, each, strict=True) for key in _keys(a, b)}
    columns = {key for key, rows in Counter(key for _, key in varying).items() if rows >= LEAST_ROWS}
    for (number, before), (line, after) in zip_longest(wanted, found, fillvalue=(0, ())):
        if any(key not in columns and (number, key) not in varying for key in _keys(before, after)):
            place = next(n for n, (a, b) in enumerate(zip_longest(before, after)) if a != b)
            has_lines = line and (measure.read in ("numbers", "csv") if measure else after[0] != "CRC")
            said = f"has {_quoted(after, place)}{f' on line {line}' if has_lines else ''}"
            fix = _ignore(measure, before, after) if measure and len(wanted) == len(found) else None
            yield name, f"{said}, where the original has {_quoted(before, place)}", fix
            return


def _lines(text: str) -> list[tuple[int, Fields]]:
    return [(n, fields) for n, line in enumerate(text.split("\n"), 1) if (fields := tuple(_FIELD.findall(line)))]


def _keys(before: Fields, after: Fields) -> list[tuple[str, int, int]]:
    """Name each field that differs by its line's start, length and place, so that a table's rows share the name."""
    start = re.sub(r"\d+", "", before[0]) if before and before != after else ""
    if len(before) != len(after):
        return [(start, len(before), -1)]
    return [(start * bool(n), len(before), n) for n, (a, b) in enumerate(zip(before, after, strict=True)) if a != b]


def _quoted(fields: Fields, place: int = 0) -> str:
    shown = ("…", *fields[place - 4 :]) if place > 12 else fields
    return f'"{excerpt(" ".join(shown))}"' if fields else "nothing"


def _ignore(measure: Measure, before: Fields, after: Fields) -> str | None:
    words = sorted({word.rstrip(_ENDS) for word in {*before} ^ {*after}}, key=lambda word: (-len(word), word))
    if measure.read == "json" and before[0] == after[0] and "." in before[0] and NUMBER not in "".join(before):
        return f"ignore = {toml_list([*measure.ignore, key_of(' '.join(before))])}"
    if measure.read in ("numbers", "csv") and words and all(re.search(r"[^\W\d]\w", word) for word in words):
        forms = dict.fromkeys(re.sub(r"\d+", r"\\d+", literal(word)) for word in words)
        return f"ignore = {toml_list([*measure.ignore, '(' + '|'.join(forms) + ')'])}"
    return None
