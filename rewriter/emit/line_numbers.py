"""Keeps `__LINE__` at its value although an edit adds lines: a `#line` goes before the first use after each shift.

A use in the standard `assert` does not count. Its message should name the line that a reader will find, and such
directives would be scattered all over a diff.
"""

import re
from bisect import bisect_left
from collections.abc import Mapping, Sequence
from functools import cached_property

from looppunch.rewriter.analysis.shape import Shape
from looppunch.rewriter.emit.splice import Splice
from looppunch.rewriter.emit.templates import render
from looppunch.rewriter.frontend.source import END, Source

_LINE_BUILTINS = frozenset(("__LINE__", "__builtin_LINE"))
_ASSERTS = frozenset(("assert", "assert_perror"))


def line_macros(macros: Mapping[str, str]) -> frozenset[str]:
    """Return the macros whose expansion may hold the line's number."""
    found, new = set(_LINE_BUILTINS), set(_LINE_BUILTINS)
    while new:
        pattern = re.compile(r"\b(?:" + "|".join(map(re.escape, sorted(new))) + r")\b")
        new = {name for name, text in macros.items() if name not in found and pattern.search(text)} - _ASSERTS
        found |= new
    return frozenset(found)


class LineUses:
    """The uses, in one file, of the macros that expand to `__LINE__`."""

    def __init__(self, source: Source, macros: frozenset[str]) -> None:
        self.source = source
        words = source.words
        self.tokens = [t for t, word in enumerate(words) if word in macros and not source.directive_of(t)]
        self.lines = {source.line_of(source.starts[token]) for token in self.tokens}

    def share_a_line(self, shape: Shape) -> bool:
        """Whether a use shares a line with a place where the loop's edit would add one."""
        offsets = [shape.keyword, shape.end, *((shape.body.after_header, shape.body.inside) if shape.body else ())]
        return any(offset is not None and self.source.line_of(offset) in self.lines for offset in offsets)

    def are_inside(self, shape: Shape) -> bool:
        """Whether the loop holds a use, which would have another value in a copy of it."""
        return any(shape.keyword <= self.source.starts[token] < (shape.end or 0) for token in self.tokens)

    def directives(self, splices: Sequence[Splice]) -> list[Splice]:
        """Return the `#line` directives that undo the shifts made by these splices."""
        if not self.tokens:
            return []
        source, directives = self.source, []
        shifts = sorted(
            s.start for s in splices if s.wraps or "\n" in s.text or source.line_of(s.start) != source.line_of(s.end)
        )
        starts = self._statement_starts
        last, groups = -1, ()  # type: int, tuple[int, ...]
        for use in self.tokens:
            index = bisect_left(starts, use + 1) - 1
            if index < 0:
                continue
            token = starts[index]
            offset = source.line_start(source.starts[token])
            shifted = bisect_left(shifts, offset + 1) > bisect_left(shifts, last + 1)
            inherited = source.groups_of(token)[: len(groups)] == groups
            if shifted or not inherited:
                last, groups = offset, source.groups_of(token)
                text = render("block.c.j2").line(self._presumed_line(token))
                directives.append(Splice(offset, offset, text + "\n", indent="", owner=len(source.text)))
        return directives

    @cached_property
    def _statement_starts(self) -> list[int]:
        """The tokens before whose line a directive can stand: not inside a macro's arguments."""
        source, starts, depth, previous = self.source, [], 0, END
        for token, word in enumerate(source.words):
            if source.directive_of(token):
                continue
            fresh = previous in (";", "{", "}", ")", ":", ",", "else", "do", END) or source.words[token - 1] == END
            if depth == 0 and fresh and word != "(" and source.leads_line(source.starts[token]):
                starts.append(token)
            depth, previous = max(depth + (word == "(") - (word == ")"), 0), word
        return starts

    def _presumed_line(self, token: int) -> int:
        source, line = self.source, self.source.line_of(self.source.starts[token])
        for directive in reversed(source.directives_between(-1, token)):
            number = source.words[directive.first + 1 + (directive.name == "line")]
            if number.isdigit() and (directive.name == "line" or directive.name.isdigit()):
                return int(number) + line - source.line_of(source.ends[directive.last]) - 1
        return line
