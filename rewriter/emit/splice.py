"""Applies edits to a file's bytes, leaving everything else as it is.

A newline in an edit's text becomes the file's own line end, continued if it falls in a `#define`, and is followed
by the indentation of the line that the edit is on.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import groupby

from looppunch.rewriter.errors import Refused
from looppunch.rewriter.frontend.source import Source

_TRAILING_COMMENTS = re.compile(r"(?:[ \t]*/\*(?:(?!\*/)[^\r\n])*\*/)*(?:[ \t]*//[^\r\n\\]*)?(?=[ \t]*[\r\n])")


@dataclass(frozen=True)
class Splice:
    """Replaces bytes `start` to `end` with `text`."""

    start: int
    end: int
    text: str
    closes: bool = False  # it goes before the insertions at the same offset that open something
    indent: str | None = None  # of its new lines; by default that of the line it is on
    owner: int = 0  # the offset of its loop, which orders outer loops' insertions outside inner ones'
    verbatim: bool = False  # the text has the file's line ends already
    indents: str = ""  # the text leaves a block open, and each line of that gets this much more indentation
    wraps: bool = False  # it may be broken over more lines


def _order(splice: Splice) -> tuple[int, int, bool, int]:
    return splice.start, splice.end, not splice.closes, -splice.owner if splice.closes else splice.owner


@dataclass(frozen=True)
class Change:
    """A splice in its final place, with the file's own line ends and indentation."""

    start: int
    end: int
    text: str
    owner: int = 0
    indents: str = ""
    wraps: bool = False


def apply(source: Source, splices: Iterable[Splice], start: int = 0, end: int | None = None) -> str:
    """Return the edited text of the file, or of the part of it that holds the splices."""
    return changed(source.text, changes(source, splices, end), start, end)


def changed(text: str, ordered: Iterable[Change], start: int = 0, end: int | None = None) -> str:
    parts = []
    for change in ordered:
        parts += [text[start : change.start], change.text]
        start = change.end
    return "".join([*parts, text[start:end]])


def changes(source: Source, splices: Iterable[Splice], end: int | None = None) -> list[Change]:
    """Return the changes that splices make, in order. None goes beyond `end`."""
    text, found, done = source.text, [], 0
    end = len(text) if end is None else end
    for (first, last), group in groupby(sorted(splices, key=_order), key=lambda splice: (splice.start, splice.end)):
        together = list(group)
        if first < last:  # nested loops' repairs may ask for the same replacement
            together = list({splice.text: splice for splice in together}.values())
        if first < done or (first < last and len(together) > 1):
            raise Refused(f"two edits overlap at {source.path}:{source.line_of(first)}")
        stays = first == last and first > source.line_start(first) and not in_define(source, first)
        comments = _TRAILING_COMMENTS.match(text, last, end + 1) if stays else None
        done = last
        for splice in together:
            new = _laid_out(source, splice)
            head, newline, rest = new.partition(source.newline_at(first))
            if comments and comments[0] and newline:  # a comment stays on the line that it is about
                found.append(Change(first, first, head, splice.owner, splice.indents))
                first = done = comments.end()
                new, comments, splice = newline + rest, None, replace(splice, indents="")
            found.append(Change(first, done, new, splice.owner, splice.indents, splice.wraps))
    return [change for change in found if change.text or change.start < change.end]


def in_define(source: Source, offset: int) -> bool:
    define = source.directive_of(source.token_at(offset))
    return bool(define and define.macro and source.starts[define.first] < offset <= source.ends[define.last])


def _laid_out(source: Source, splice: Splice) -> str:
    if splice.verbatim or "\n" not in splice.text:
        return splice.text
    indent = source.indent_at(splice.start) if splice.indent is None else splice.indent
    continuation = " \\" if in_define(source, splice.start) else ""
    return splice.text.replace("\n", continuation + source.newline_at(splice.start) + indent)
