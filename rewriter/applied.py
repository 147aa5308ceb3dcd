"""Reads the edits that a file already holds, and takes them out, from the file's text alone."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from looppunch.rewriter.catalog import branch_id
from looppunch.rewriter.emit.preamble import CLOSING, OPENING, default_values, preamble_checksum
from looppunch.rewriter.emit.templates import render
from looppunch.rewriter.emit.text import NEWLINE, Text, unwrapped
from looppunch.rewriter.emit.undo import (
    LINE_DIRECTIVE,
    TOP_LABELS,
    Record,
    find_runs,
    parse_records,
    setting_of,
    taken_out,
)
from looppunch.rewriter.errors import Refused, SpecError
from looppunch.rewriter.frontend.source import LOOP_WORDS, Source, read_source
from looppunch.rewriter.transforms.registry import STRATEGIES
from looppunch.rewriter.transforms.spec import Perforation, parse_spec

_LOOP_MACRO = re.compile(r"LOOPPUNCH_[A-Z]\w*_[0-9]+X*")
_BY_HAND = "put it back as looppunch wrote it, or revert the patch with your version control"


@dataclass(frozen=True)
class Applied:
    """A file without its edits, and what they were. The perforations name the loops of `original`."""

    original: bytes
    perforations: tuple[Perforation, ...]


def read_applied(path: str, content: bytes) -> Applied | None:
    """Return a file's edits, or None if it has none. Raise Refused if they cannot surely be taken out.

    An edit whose macro has been set so that it skips nothing is taken out, but is not among the perforations.
    """
    if b"looppunch" not in content or b"LOOPPUNCH_" not in content:
        return None
    file = _EditedFile(path, content.decode("latin-1"))
    return file.read() if file.has_edits() else None


def without_edits(path: str, content: bytes) -> bytes:
    """Return a file as it was before its edits. Raise Refused if they cannot surely be taken out."""
    applied = read_applied(path, content)
    return applied.original if applied else content


class _EditedFile:
    def __init__(self, path: str, text: str) -> None:
        self.path, self.directive_ends = path, list[int]()  # where a `#line` was taken out, in what is left
        removed = 0
        for directive in LINE_DIRECTIVE.finditer(text):
            removed += len(directive[0])
            self.directive_ends.append(directive.end() - removed)
        text = LINE_DIRECTIVE.sub("", text)
        self.source = read_source(path, text.encode("latin-1"))
        self.tokens = Text(text)
        comments = {t: unwrapped(word) for t, word in enumerate(self.tokens.words) if word.startswith("/*")}
        self.labels = {token: setting for token, word in comments.items() if (setting := setting_of(word))}
        self.closings = {token: match for token, word in comments.items() if (match := CLOSING.fullmatch(word))}
        self.openings = {
            token: match
            for token, word in comments.items()
            if (match := OPENING.match(word)) and "LOOPPUNCH_" in "".join(self.tokens.words[token + 1 :][:40]).upper()
        }

    def has_edits(self) -> bool:
        return bool(
            self.openings or ((self.labels or self.closings) and any(map(_LOOP_MACRO.fullmatch, self.tokens.words)))
        )

    def _refusal(self, token: int, problem: str) -> Refused:
        offset = self.tokens.starts[token]
        line = self.source.line_of(offset) + bisect_right(self.directive_ends, offset)
        return Refused(f"{self.path}:{line}: {problem}")

    def read(self) -> Applied:
        preamble, records = self._preamble()
        nests = self._nests(records)
        self._refuse_leftovers([preamble, *(place for _, places in nests for place in places)], preamble)
        text, from_end = self.tokens.text, list[int]()
        start, end = self._preamble_lines(preamble)
        for record, places in reversed(nests):
            text, distances = self._without(text, record, places)
            from_end = distances + from_end
        original = (text[:start] + text[end:]).encode("latin-1")
        offsets = [len(original) - distance for distance in from_end]
        source = read_source(self.path, original)
        labels = [token for _, places in nests for place in places for token in place if token in self.labels]
        tags = [tag for record, _ in nests for tag in record.tags]
        found = [
            self._in_force(label, _place(source, offset, self.labels[label]), tag, preamble)
            for label, offset, tag in zip(labels, offsets, tags, strict=True)
            if self.labels[label] not in TOP_LABELS
        ]
        return Applied(original, tuple(filter(None, found)))

    def _preamble(self) -> tuple[range, list[Record]]:
        """Return the preamble's tokens, and the records in its last one."""
        if not self.openings:
            first = min([*self.labels, *self.closings])
            raise self._refusal(first, f"an edit is here, but the comment that opens its macros is gone; {_BY_HAND}")
        first, *others = self.openings
        if self.openings[first][1] or "LOOPPUNCH_LEVELS" in self.tokens.words[first : min(self.closings, default=None)]:
            raise self._refusal(
                first,
                "this file is from a tree that `generate --switchable` wrote, whose edits cannot be taken out; "
                "run looppunch in the tree that it was generated from",
            )
        if others or not self.closings:
            raise self._refusal(
                others[-1] if others else first,
                "this file holds edits with no undo record, as looppunch's first release wrote them; revert that "
                "patch with `git apply --reverse` or your version control, then run looppunch again",
            )
        last, closing = next(iter(self.closings.items()))
        records = parse_records(closing[2])
        if not records:
            raise self._refusal(last, f"looppunch's undo record was changed by hand; {_BY_HAND}")
        before = self.tokens.words[max(first - 3, 0) : first][:2]
        if before in (["#", "ifndef"], ["#", "ifdef"]) and not self._ends_line(first - 1, ""):
            first -= 3  # the comment is on the first setting's line
        if preamble_checksum(self.tokens, range(first, last)) != closing[1]:
            problem = "more than a setting's number was changed in looppunch's block of macros"
            raise self._refusal(first, f"{problem}; {_BY_HAND}")
        if early := [label for label in self.labels if label < first and self._is_strategy(label)]:
            raise self._refusal(early[0], "this edit comes before the macros that it uses; move it below them")
        return range(first, last + 1), records

    def _is_strategy(self, label: int) -> bool:
        return re.split("[:+@]", self.labels[label])[0] in (*STRATEGIES, *TOP_LABELS)

    def _preamble_lines(self, preamble: range) -> tuple[int, int]:
        """Return the offsets of the preamble's lines. One that opens with a comment has a blank line after it."""
        text, start = self.tokens.text, self.tokens.starts[preamble.start]
        breaks = 2 if preamble.start in self.openings else 1
        after = re.compile(rf"(?:[ \t]*{NEWLINE}){{0,{breaks}}}").match(text, self.tokens.ends[preamble[-1]])
        assert after is not None
        return len(text[:start].rstrip(" \t")), after.end()

    def _nests(self, records: list[Record]) -> list[tuple[Record, list[range]]]:
        """Return each outermost edit's record and runs. A function may have been moved, copied or deleted."""
        nests: list[tuple[Record, list[range]]] = []
        done = 0
        for label, setting in self.labels.items():
            if label < done:
                continue
            turn = len(nests) % len(records)  # the likeliest first
            for record in records[turn:] + records[:turn]:
                if places := find_runs(self.tokens, label, record):
                    nests.append((record, places))
                    done = places[-1].stop
                    break
            else:
                if self._is_strategy(label):
                    problem = f"the edit that starts here ({setting}), or one inside it, was changed by hand"
                    raise self._refusal(label, f"{problem}; {_BY_HAND}")
        return nests

    def _refuse_leftovers(self, taken: list[range], preamble: range) -> None:
        """Refuse a file that would still use an edit's names once the edits are out."""
        words, inside = self.tokens.words, {token for place in taken for token in place}
        names = {words[token] for token in inside if words[token].lower().startswith("looppunch_")} - {"LOOPPUNCH_OFF"}
        for token, word in enumerate(words):
            if word in names and token not in inside and not (token < preamble.start and words[token - 1] == "define"):
                raise self._refusal(token, f"{word} is used here, outside any whole edit of looppunch's; {_BY_HAND}")

    def _without(self, text: str, record: Record, places: list[range]) -> tuple[str, list[int]]:
        """Take one nest out of a text whose later nests are out. Also return how far from the end its loops are."""
        first = places[0].start
        start = self.tokens.ends[first - 1]
        last = self.tokens.ends[places[-1].stop - 1]
        end = last + Text(text[last : last + 2000]).blanks_before(0).stop
        local = [range(place.start - first, place.stop - first) for place in places]
        stretch, offsets = taken_out(text[start:end], record, local, self.source.newline_at(self.tokens.starts[first]))
        return text[:start] + stretch + text[end:], [len(stretch) - offset + len(text) - end for offset in offsets]

    def _in_force(self, label: int, place: str, tag: str, preamble: range) -> Perforation | None:
        """Return an edit's perforation at the value that its macro now has, or None if it then skips nothing."""
        try:
            written = parse_spec(f"{place}={self.labels[label]}")
        except SpecError as error:
            raise self._refusal(label, f"this edit is of a kind that is not installed ({error})") from None
        if self._defined_above("LOOPPUNCH_OFF", preamble):
            return None
        strategy = STRATEGIES[written.strategy]
        macro = render(strategy.template, tag=tag, rate=written.amount, plain=False).setting
        with self._new_value(macro, preamble) as value:
            if value is None:
                return written
            setting = strategy.with_macro_at(written.amount, value)
            return setting and replace(written, strategy=setting[0], rate=setting[1])

    @contextmanager
    def _new_value(self, macro: Mapping[str, Any], preamble: range) -> Iterator[int | None]:
        """Yield the value that a user has given a setting, if any. A SpecError about it becomes a refusal."""
        words, name, default = self.tokens.words, macro["name"], str(macro["value"])
        own = (token for token in default_values(self.tokens, preamble) if words[token - 1] == name)
        values = (self._defined_above(name, preamble) or token for token in own)
        value = next((token for token in values if words[token] != default), None)
        if value is None:
            yield None
            return
        try:
            if not re.fullmatch("0|[1-9][0-9]{0,9}", words[value]) or not self._ends_line(value):
                raise SpecError("it is not a plain number")
            yield int(words[value])
        except SpecError as error:
            problem = f"the value of {name} cannot be read as a rate: {error}; set it to {default} again"
            raise self._refusal(value, problem) from None

    def _ends_line(self, token: int, or_comment: str = "|/[*/]") -> bool:
        return bool(re.compile(rf"[ \t]*(?:[\r\n]{or_comment})").match(self.tokens.text, self.tokens.ends[token]))

    def _defined_above(self, name: str, preamble: range) -> int | None:
        """Return the token after a macro's name, where the user defines it above the preamble."""
        source = self.source
        for directive in source.directives:
            if directive.macro == name and source.starts[directive.first] < self.tokens.starts[preamble.start]:
                token = bisect_right(self.tokens.starts, source.starts[directive.first + 2])
                if source.groups_of(directive.first) == source.groups_of(
                    source.token_at(self.tokens.starts[preamble.start] - 1)
                ):
                    return token
                raise self._refusal(token - 1, f"{name} is set under an #if, so the rate in force is not known; use -D")
        return None


def _place(source: Source, offset: int, setting: str) -> str:
    """Return the place of the first loop at or after an offset, or of the first `if`. A pragma's `for` is none."""
    if setting in STRATEGIES and STRATEGIES[setting].condition_value is not None:
        return branch_id(source, source.words.index("if", bisect_left(source.starts, offset)))
    loops = [token for token, word in enumerate(source.words) if word in LOOP_WORDS]
    loops = [token for token in loops if not (within := source.directive_of(token)) or within.macro]
    start = next(source.starts[token] for token in loops if source.starts[token] >= offset)
    line = source.line_of(start)
    on_line = [source.words[token] for token in loops if source.line_of(source.starts[token]) == line]
    is_alone = len(on_line) - min(on_line.count("do"), on_line.count("while")) == 1
    return f"{source.path}:{line}" + ("" if is_alone else f":{start - source.line_start(start) + 1}")
