"""The undo record: what it takes to get a loop back from its edit.

An edit is a few runs of tokens, with the user's code between them. The record says how to find each run from a
landmark: a name of looppunch's, or a bracket that closes one in an earlier run. So it holds no line number and none
of the code between the runs, which is free to change. A checksum shows whether the runs found are the ones written.

The record is the comment `/* looppunch undo #SUM ... */`, after a file's macros. SUM is a checksum of those, less the
settings' numbers. Then come, for each nest of edited loops, their tags, their runs, and `#` with a checksum of those.
Lines at the top of a block, which serve an edit elsewhere, have the tag TOP.

A run is written `}SKIP~LEAD.LENGTH MARK{"OLD"`, with no space, and only LENGTH is required:

    }              the landmark is a closing bracket
    SKIP~          how many such landmarks to pass over
    LEAD. LENGTH   the run's tokens before the landmark, and in all
    MARK           the blanks that go with it: none for `=`, one side for `<` or `>`, all for `!`; else whole lines
    {              the block that it opens was indented
    "OLD"          the text that it replaced
"""

import hashlib
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice, pairwise

from looppunch.rewriter.emit.indentation import dedented
from looppunch.rewriter.emit.splice import Change
from looppunch.rewriter.emit.text import NEWLINE, Text, unwrapped

_LABEL = re.compile(
    r"/\*\s+looppunch ([a-z][a-z0-9-]*(?::[0-9./]+)?(?:\+[a-z0-9-]+(?::[0-9.]+)?)*(?:@\w+)?)(?=:\s|\s+\*/)"
)
LINE_DIRECTIVE = re.compile(rf"[ \t]*#[ \t]*line [0-9]+\s*/\* as before looppunch added lines \*/[ \t]*{NEWLINE}")
# The labels of lines at the top of a function, which serve a perforation elsewhere.
TOP_LABELS = CALLER_LABEL, COUNTER_LABEL = "caller", "counter"
_OWN_NAME = re.compile(r"(?:looppunch|LOOPPUNCH)_(?!OFF$)\w+")
_RUN = re.compile(r'(\})?(?:(\d+)~)?(?:(\d+)\.)?(\d+)([=<>!]?)(\{)?(?:"((?:[^"\\]|\\.)*)")?(?= |$)')
_BREAK = rf"(?:[ \t]*\\[ \t]*)?{NEWLINE}"
_MARKS = ("", "=", "<", ">", "!")


@dataclass(frozen=True)
class Run:
    """Some tokens that an edit wrote, and the text that they replaced."""

    by_closer: bool  # its landmark is a closing bracket, and not a name
    skip: int  # such landmarks between the run before and this one
    lead: int  # its tokens before the landmark
    length: int
    blanks: str  # which of the blanks around it go with it; see `_kept_blanks`
    indents: bool  # the block that it leaves open was indented
    old: str  # with the file's line end as "\n"; other line-end characters are moved up by 256

    def __str__(self) -> str:
        place = "}" * self.by_closer + f"{self.skip}~" * bool(self.skip) + f"{self.lead}." * bool(self.lead)
        old = re.sub(r'["\\]|(?<=\*)/|(?<=/)\*|(?<=\?)\?|(?<= ) |[^ -~]', _escaped, self.old)
        return f"{place}{self.length}{self.blanks}" + "{" * self.indents + (f'"{old}"' if old else "")


@dataclass(frozen=True)
class Record:
    """The runs of one loop's edit and of the edits inside it."""

    tags: tuple[str, ...]  # that end the names of the loops' macros, in the order of their comments
    runs: tuple[Run, ...]
    checksum: str

    def words(self) -> list[str]:
        return [",".join(self.tags), *map(str, self.runs), f"#{self.checksum}"]


def parse_records(text: str) -> list[Record] | None:
    """Return the records in a text of their `words`, or None if it is anything else."""
    records = []
    while text := text.lstrip(" "):
        tags, _, text = text.partition(" ")
        runs = []
        while run := _RUN.match(text):
            old = re.sub(r"\\([0-7]{3}|.)", _unescaped, run[7] or "")
            runs.append(Run(bool(run[1]), int(run[2] or 0), int(run[3] or 0), int(run[4]), run[5], bool(run[6]), old))
            text = text[run.end() :].lstrip(" ")
        checksum, _, text = text.partition(" ")
        if not runs or not checksum.startswith("#"):
            return None
        records.append(Record(tuple(tags.split(",")), tuple(runs), checksum[1:]))
    return records


def _escaped(match: re.Match[str]) -> str:
    return "\\n" if match[0] == "\n" else "\\" + match[0] if match[0] in '"\\' else f"\\{ord(match[0]):03o}"


def _unescaped(match: re.Match[str]) -> str:
    return "\n" if match[1] == "n" else chr(int(match[1], 8)) if len(match[1]) == 3 else match[1]


def checksum(words: Sequence[str]) -> str:
    return hashlib.sha256("\0".join(words).encode()).hexdigest()[:5]


def _checksum_of(tokens: Text, runs: Sequence[Run], places: Sequence[range]) -> str:
    return checksum([*(word for place in places for word in tokens.spelling(place)), *map(str, runs)])


def setting_of(word: str) -> str | None:
    """Return the setting that a token names, if it is an edit's comment, however that is wrapped."""
    label = _LABEL.match(unwrapped(word)) if word.startswith("/*") else None
    return label[1] if label else None


def is_landmark(word: str) -> bool:
    return bool(_OWN_NAME.fullmatch(word) or setting_of(word))


def _landmarks(tokens: Text, earlier: Sequence[range], start: int, *, closers: bool) -> Iterator[int]:
    for token in range(start, len(tokens.words)):
        if (not closers and is_landmark(tokens.words[token])) or (
            closers and token in tokens.openers and any(tokens.openers[token] in place for place in earlier)
        ):
            yield token


def _kept_blanks(mark: str, left: str, right: str) -> tuple[str, str]:
    """Return what stays of the blanks on each side of a run that is taken out.

    With no mark it fills whole lines. `=` leaves all, `<` and `>` take one line break or the spaces on that side,
    and `!` takes all.
    """
    line_end = re.match(rf"[ \t]*(?:\\[ \t]*)?{NEWLINE}", right)
    if mark == "" and line_end and re.search("[\r\n]", left):
        return left.rstrip(" \t"), right[line_end.end() :]
    if mark in ("", "<"):
        return re.sub(rf"(?:{_BREAK})?[ \t]*\Z", "", left, count=1), right
    if mark == ">":
        return left, right[line_end.end() if line_end else 0 :].lstrip(" \t")
    return (left, right) if mark == "=" else ("", "")


@dataclass(frozen=True)
class _Span:
    """Offsets `start` to `end` of an edited text, which stand for `old_start` to `old_end` of the original."""

    start: int
    end: int
    old_start: int
    old_end: int
    indents: bool

    def tokens(self, text: Text) -> range:
        return range(bisect_right(text.ends, self.start), bisect_left(text.starts, self.end))

    def joined(self, later: "_Span") -> "_Span":
        return _Span(self.start, later.end, self.old_start, later.old_end, self.indents or later.indents)


class Recorder:
    """Makes the record for changes to a stretch of text, which starts and ends between two tokens."""

    def __init__(self, original: str, changes: Sequence[Change], newline: str) -> None:
        self.original, self.newline, self.spans = original, newline, list[_Span]()
        edited, done = "", 0
        for change in changes:
            edited += original[done : change.start]
            end = len(edited) + len(change.text)
            self.spans.append(_Span(len(edited), end, change.start, change.end, bool(change.indents)))
            edited, done = edited + change.text, change.end
        self.edited = Text(edited + original[done:])
        while (first := self._first_of_pair_to_join()) is not None:
            self.spans[first : first + 2] = [self.spans[first].joined(self.spans[first + 1])]

    def _first_of_pair_to_join(self) -> int | None:
        """Find two spans that share a token, or else one that has no landmark and its nearer neighbour."""
        places = [span.tokens(self.edited) for span in self.spans]
        gaps = [after.start - before.stop for before, after in pairwise(places)]
        for number, gap in enumerate(gaps):
            if gap < 0:
                return number
        for number in range(1, len(places)):
            if self._placed(places, number) is None:
                goes_right = number < len(gaps) and (gaps[number] < gaps[number - 1] or self.spans[number - 1].indents)
                return number if goes_right and not self.spans[number + 1].indents else number - 1
        return None

    def _placed(self, places: Sequence[range], number: int) -> Run | None:
        """Return a run that tells only where a place is, or None if the place has no landmark."""
        place, start = places[number], places[number - 1].stop if number else places[0].start
        for closers in (False, True):
            for skip, token in enumerate(_landmarks(self.edited, places[:number], start, closers=closers)):
                if token in place:
                    return Run(closers, skip, token - place.start, len(place), "", False, "")
                if token >= place.stop:
                    break
        return None

    def record(self, tags: Sequence[str]) -> Record | None:
        """Return None if the first run has no landmark."""
        edited, places, runs = self.edited, [span.tokens(self.edited) for span in self.spans], []
        for number, (span, place) in enumerate(zip(self.spans, places, strict=True)):
            # Runs are taken out from the last to the first, so the original text follows each.
            first, last, rest = edited.starts[place.start], edited.ends[place.stop - 1], self.original[span.old_end :]
            after = edited.text[last : span.end] + rest[max(last - span.end, 0) :]
            right = after[: Text(after[:2000]).blanks_before(0).stop]
            left = edited.text[edited.blanks_before(place.start).start : first]
            wanted = edited.text[: span.start] + self.original[span.old_start :]
            wanted = wanted[first - len(left) : len(wanted) - len(after) + len(right)]
            mark, old = min(_ways_back(wanted, left, right), key=lambda way: len(way[1]))
            old = re.sub(NEWLINE, lambda end: "\n" if end[0] == self.newline else _moved(end[0], 256), old)
            run = self._placed(places, number)
            if run is None:
                return None
            runs.append(replace(run, blanks=mark, indents=span.indents, old=old))
        return Record(tuple(tags), tuple(runs), _checksum_of(edited, runs, places))


def _moved(text: str, by: int) -> str:
    return "".join(chr(ord(character) + by) for character in text)


def _ways_back(wanted: str, left: str, right: str) -> Iterator[tuple[str, str]]:
    """Yield each mark that can turn a run and its blanks into `wanted`, with the old text that it needs."""
    for mark in _MARKS:
        before, after = _kept_blanks(mark, left, right)
        if len(before + after) <= len(wanted) and wanted.startswith(before) and wanted.endswith(after):
            old = wanted[len(before) : len(wanted) - len(after)]
            if mark or not old:
                yield mark, old


def find_runs(tokens: Text, label: int, record: Record) -> list[range] | None:
    """Return the tokens of each run, if the edit whose first comment is the token `label` is this record's."""
    places: list[range] = []
    for run in record.runs:
        start = places[-1].stop if places else label
        landmark = next(islice(_landmarks(tokens, places, start, closers=run.by_closer), run.skip, None), None)
        if landmark is None or landmark - run.lead < (start if places else 0):
            return None
        places.append(range(landmark - run.lead, landmark - run.lead + run.length))
    return places if _checksum_of(tokens, record.runs, places) == record.checksum else None


def undone(text: str, record: Record, newline: str) -> str | None:
    """Return a stretch of text without the one nest that it holds, or None if that is not this record's."""
    tokens = Text(text)
    label = next((token for token, word in enumerate(tokens.words) if setting_of(word)), None)
    places = None if label is None else find_runs(tokens, label, record)
    return taken_out(text, record, places, newline)[0] if places else None


def taken_out(text: str, record: Record, places: Sequence[range], newline: str) -> tuple[str, list[int]]:
    """Return a stretch of text without the runs at these places, and for each comment of theirs where it stood."""
    for run, place in reversed(list(zip(record.runs, places, strict=True))):
        if run.indents and (brace := Text(text).open_brace(place)) is not None:
            text = dedented(text, brace)
    tokens, from_end = Text(text), list[int]()
    for run, place in reversed(list(zip(record.runs, places, strict=True))):
        start, first, last = tokens.blanks_before(place.start).start, tokens.starts[place.start], tokens.ends[place[-1]]
        end = last + Text(text[last : last + 2000]).blanks_before(0).stop
        left, right = _kept_blanks(run.blanks, text[start:first], text[last:end])
        old = re.sub("[\u010a\u010d]", lambda moved: _moved(moved[0], -256), run.old.replace("\n", newline))
        if place.start and tokens.words[place.start - 1][:2] == "//" and not re.search("[\r\n]", left + old + right):
            left = text[start:first]  # a comment that was added since must not swallow the code after the run
        text = text[:start] + left + old + right + text[end:]
        from_end += [len(text) - start for token in place if setting_of(tokens.words[token])]
    return text, [len(text) - distance for distance in reversed(from_end)]
