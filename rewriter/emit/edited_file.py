"""Makes a file's changes one nest of loops at a time, indents the added blocks, and records how to undo each nest."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from looppunch.rewriter.emit.indentation import indented
from looppunch.rewriter.emit.splice import Change, Splice, apply, changed, changes
from looppunch.rewriter.emit.text import Text
from looppunch.rewriter.emit.undo import Record, Recorder
from looppunch.rewriter.emit.wrapping import wrapped
from looppunch.rewriter.frontend.source import Source

_REST_OF_LINE = re.compile(r"[^\r\n]*\s*\S?")


def edited_text(
    source: Source, start: int, splices: Sequence[Splice], directives: Sequence[Splice], tags: Mapping[int, str] | None
) -> tuple[str, list[Record]]:
    """Return the edited file from `start` on, and its undo records. Without `tags` there are none.

    `#line` directives are in no record: each is known by its own comment.
    """
    if not tags:
        return apply(source, [*splices, *directives], start), []
    directives = [replace(each, owner=each.owner + number) for number, each in enumerate(directives)]
    text, pieces, records = source.text, [], []
    for unbroken in _nests(changes(source, [*splices, *directives])):
        nest = wrapped(source, unbroken)
        first = len(text[: nest[0].start].rstrip(" \t\r\n\\"))
        edited, was_indented = changed(text, nest, first, nest[-1].end), []
        for number, change in enumerate(nest):
            if change.indents:
                before = len(Text(changed(text, nest[:number], first, change.start)).words)
                brace = Text(edited).open_brace(range(before, before + len(Text(change.text).words)))
                if brace is not None and (moved := indented(edited, brace, change.indents)):
                    edited = moved
                    was_indented.append(change)
        pieces += [text[start : max(first, start)], edited[max(start - first, 0) :]]
        start = nest[-1].end
        if own := [each if each in was_indented else replace(each, indents="") for each in nest if each.owner in tags]:
            rest = _REST_OF_LINE.match(text, start)
            assert rest is not None
            own = [replace(change, start=change.start - first, end=change.end - first) for change in own]
            recorder = Recorder(text[first : rest.end()], own, source.newline_at(nest[0].start))
            records.append(recorder.record([tags[owner] for owner in sorted({change.owner for change in own})]))
    return "".join([*pieces, text[start:]]), records


def _nests(ordered: Sequence[Change]) -> list[list[Change]]:
    """Split changes wherever no loop has changes on both sides."""
    last = {change.owner: number for number, change in enumerate(ordered)}
    nests, reach = list[list[Change]](), -1
    for number, change in enumerate(ordered):
        if number > reach:
            nests.append([])
        nests[-1].append(change)
        reach = max(reach, last[change.owner])
    return nests
