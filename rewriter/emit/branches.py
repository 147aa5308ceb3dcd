"""Puts an edit in the condition of an `if`, whose written text stays."""

from collections.abc import Mapping

from looppunch.rewriter.analysis.branches import Branch
from looppunch.rewriter.analysis.shape import Shape
from looppunch.rewriter.emit.splice import Splice
from looppunch.rewriter.emit.templates import render
from looppunch.rewriter.frontend.source import Source


def is_inside(shape: Shape, splice: Splice) -> bool:
    """Whether a splice of an `if` lies in a loop, so that each copy of the loop needs it too."""
    return shape.keyword < splice.owner < (shape.end or 0)


def around_condition(branch: Branch, before: str, after: str, *, wraps: bool = False) -> list[Splice]:
    start, end = branch.condition.start, branch.condition.end
    return [
        Splice(start, start, before, owner=branch.keyword),
        Splice(end, end, after, owner=branch.keyword, wraps=wraps),
    ]


def overridden(source: Source, branch: Branch, tests: Mapping[bool, str], label: str, *, inline: bool) -> list[Splice]:
    """Return the splices that give the condition each value while its C test holds. With `inline`, they add no line."""
    text = render("forms/branch.c.j2", operator=branch.operator, tests=tests)
    gap = "\n" if source.leads_line(branch.keyword) and not inline else " "
    comment = Splice(branch.keyword, branch.keyword, label + gap, owner=branch.keyword, wraps=not inline)
    return [comment, *around_condition(branch, text.before, text.after, wraps=not inline)]
