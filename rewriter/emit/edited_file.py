"""Makes a file's changes one nest of loops at a time, indents the added blocks, and records how to undo each nest."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from looppunch.rewriter.emit.indentation import indented
from looppunch.rewriter.emit.splice import Change, Splice, changed, changes
from looppunch.rewriter.emit.text import Text
from looppunch.rewriter.emit.undo import LINE_DIRECTIVE, Record, Recorder, undone
from looppunch.rewriter.emit.wrapping import COLUMNS, columns_of, wrapped
from looppunch.rewriter.errors import Refused
from looppunch.rewriter.frontend.source import Source

_REST_OF_LINE = re.compile(r"[^\r\n]*\s*\S?")


def formatted_text(source: Source, splices: Sequence[Splice]) -> str:
    """Return the edited file, with lines that are no longer than its own where they can be broken."""
    nests = [wrapped(source, nest, columns_of(source)) for nest in _nests(changes(source, splices))]
    return _joined(source.text, 0, [_with_blocks_indented(source.text, nest) for nest in nests])


def undoable_text(
    source: Source, start: int, splices: Sequence[Splice], directives: Sequence[Splice], tags: Mapping[int, str]
) -> tuple[str, list[Record]]:
    """Return the edited file from `start` on, and its undo records. `tags` are the loops', by their offsets.

    `#line` directives are in no record: each is known by its own comment.
    """
    directives = [replace(each, owner=each.owner + number) for number, each in enumerate(directives)]
    made = [_undoable(source, nest, tags) for nest in _nests(changes(source, [*splices, *directives]))]
    return _joined(source.text, start, [nest for nest, _ in made]), [record for _, record in made if record]


@dataclass(frozen=True)
class _Nest:
    """Changes, and the text that they make of the file from `first` to the last one's end."""

    changes: list[Change]
    first: int
    text: str


def _joined(text: str, start: int, nests: Sequence[_Nest]) -> str:
    pieces = []
    for nest in nests:
        pieces += [text[start : max(nest.first, start)], nest.text[max(start - nest.first, 0) :]]
        start = nest.changes[-1].end
    return "".join([*pieces, text[start:]])


def _with_blocks_indented(text: str, nest: Sequence[Change]) -> _Nest:
    """A change whose block cannot be indented loses its `indents`."""
    first = len(text[: nest[0].start].rstrip(" \t\r\n\\"))
    edited, done = changed(text, nest, first, nest[-1].end), list[Change]()
    for change in nest:
        moved = None
        if change.indents:
            before = len(Text(changed(text, done, first, change.start)).words)
            brace = Text(edited).open_brace(range(before, before + len(Text(change.text).words)))
            moved = None if brace is None else indented(edited, brace, change.indents)
        edited = moved or edited
        done.append(change if moved else replace(change, indents=""))
    return _Nest(done, first, edited)


def _undoable(source: Source, unbroken: list[Change], tags: Mapping[int, str]) -> tuple[_Nest, Record | None]:
    """Return the best layout of a nest whose record is seen to give the original back, byte for byte."""
    flat, newline = [replace(each, indents="") for each in unbroken], source.newline_at(unbroken[0].start)
    for layout in (wrapped(source, unbroken, max(columns_of(source), COLUMNS)), unbroken, flat):
        nest = _with_blocks_indented(source.text, layout)
        first, rest = nest.first, _REST_OF_LINE.match(source.text, layout[-1].end)
        assert rest is not None
        own = [replace(e, start=e.start - first, end=e.end - first) for e in nest.changes if e.owner in tags]
        if not own:
            return nest, None
        original, names = source.text[first : rest.end()], [tags[owner] for owner in sorted({e.owner for e in own})]
        record = Recorder(original, own, newline).record(names)
        if record and undone(LINE_DIRECTIVE.sub("", nest.text + rest[0]), record, newline) == original:
            return nest, record
    place = f"{source.path}:{source.line_of(unbroken[0].start)}"
    raise Refused(f"the edit at {place} could not be undone exactly; give each of its loops a line of its own")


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
