"""Writes a loop out several times, each copy with edits of its own, for a choice among them at run time."""

from collections.abc import Sequence
from dataclasses import replace

from looppunch.rewriter.assembly import opening
from looppunch.rewriter.rendering import exports
from looppunch.rewriter.shape import Shape
from looppunch.rewriter.source import Source
from looppunch.rewriter.splice import Splice, apply


def can_copy(shape: Shape | None) -> bool:
    return shape is not None and shape.enclosable and shape.labels is not None


def holds(outer: Shape, inner: Shape) -> bool:
    """Whether one loop's text is within another's, in the same file. A loop holds itself."""
    return outer.end is not None and outer.keyword <= inner.keyword < outer.end


def with_copies(
    source: Source,
    shape: Shape,
    head: list[str],
    original: Sequence[Splice],
    copies: Sequence[tuple[str, Sequence[Splice]]],
    tail: str,
) -> list[Splice]:
    """The written loop comes first, after the lines of `head`. Each copy follows the line that introduces it."""
    assert shape.opening is not None and shape.end is not None
    text, indent, end = exports("runtime/copies.c.j2"), source.indent_at(shape.keyword), shape.end
    first = replace(opening(source, shape, head, "\n"), owner=shape.keyword)
    after = []
    for introduction, splices in copies:
        after += [
            Splice(end, end, "\n" + introduction + text.own_labels(shape.labels), True, indent),
            Splice(end, end, "\n", True, first.indent),
            Splice(end, end, apply(source, splices, first.start, end), True, verbatim=True),
            Splice(end, end, text.labels_end(shape.labels), True, indent),
        ]
    after.append(Splice(end, end, "\n" + tail, True, indent))
    return [first, *original, *(replace(splice, owner=shape.keyword) for splice in after)]
