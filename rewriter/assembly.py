"""Puts the parts of one loop's edit in their places around and inside the written loop."""

from dataclasses import dataclass, field, replace

from looppunch.rewriter.rendering import exports
from looppunch.rewriter.shape import Body, Shape
from looppunch.rewriter.site import Excerpt
from looppunch.rewriter.source import Source
from looppunch.rewriter.splice import Splice


@dataclass
class Parts:
    """The C text of an edit. Lists hold statements; a clause is None where the written one stays."""

    label: str  # the comment that tells a reader what was done
    counters: list[str] = field(default_factory=list)  # the names of `unsigned long`s that start at zero
    declarations: list[str] = field(default_factory=list)
    scope: str | None = None  # declares them in a header, where the loop's end is not at hand to close a block
    before: list[str] = field(default_factory=list)
    takes_init: bool = False  # `before` and `after` use the index, so the `for`'s first clause must precede them
    start: str | None = None
    bound: str | None = None
    condition: str | None = None
    step: str | None = None  # a newline shows where it may be broken
    guard: str | None = None  # an `if` statement
    top: list[str] = field(default_factory=list)
    after: list[str] = field(default_factory=list)
    splices: list[Splice] = field(default_factory=list)


def assemble(source: Source, shape: Shape, parts: Parts, *, inline: bool = False) -> list[Splice]:
    """With `inline`, the edit adds no line."""
    text = exports("block.c.j2")
    indent = source.indent_at(shape.keyword)
    gap = "\n" if source.leads_line(shape.keyword) and not inline else " "
    openers = _header(source, shape, parts, wrap=gap == "\n")
    closers: list[Splice] = []
    if parts.guard or parts.top or parts.after:
        assert shape.body is not None
        _fill_body(source, shape.body, parts, gap, indent, openers, closers)
    has_block = bool(parts.counters or parts.declarations or parts.before or parts.after)
    if not has_block:
        openers.insert(
            0, Splice(shape.keyword, shape.keyword, parts.label + (gap if shape.opening == shape.keyword else " "))
        )
    else:
        assert shape.opening is not None
        if shape.end is None:
            lines = [parts.label, parts.scope or text.header_scope(parts.counters)]
        else:
            lines = [f"{{ {parts.label}", *map(text.counter, parts.counters), *parts.declarations]
            init = shape.clauses.init if shape.clauses else None
            needs_init = parts.takes_init or (parts.before and not (shape.count and shape.count.start))
            if needs_init and init and init.text:
                lines.append(init.text + ";")
                openers.append(Splice(init.start, init.end, ""))
            lines += parts.before
            closers.append(Splice(shape.end, shape.end, gap + gap.join([*parts.after, "}"]), True, indent))
        openers.insert(0, opening(source, shape, lines, gap))
    own = [*openers, *parts.splices, *closers]
    return [replace(splice, owner=shape.keyword) for splice in own]


def opening(source: Source, shape: Shape, lines: list[str], gap: str) -> Splice:
    assert shape.opening is not None
    indent = source.indent_at(shape.keyword)
    if source.text[shape.opening] in "#%":  # a directive, which must keep a line to itself
        start = source.line_start(shape.opening)
        return Splice(start, start, "".join(f"{indent}{line}\n" for line in lines), indent="")
    return Splice(shape.opening, shape.opening, gap.join(lines) + gap, indent=indent)


def _header(source: Source, shape: Shape, parts: Parts, wrap: bool) -> list[Splice]:
    count, clauses = shape.count, shape.clauses
    if count is None or clauses is None:
        return []
    step = parts.step and parts.step.replace("\n", "\n" + " " * len("for (") if wrap else " ")
    if shape.kind == "while" and step:
        text = exports("block.c.j2").for_clauses(parts.condition or clauses.condition.text, step)
        keyword = Splice(shape.keyword, shape.keyword + len(shape.kind), "for")
        return [keyword, Splice(clauses.condition.start, clauses.condition.end, text)]
    changes: list[tuple[Excerpt | None, str | None]] = [
        (count.start_at, parts.start),
        (count.bound_at, parts.bound),
        (clauses.condition, parts.condition),
        (clauses.step, step),
    ]
    return [Splice(at.start, at.end, new if at.text else " " + new) for at, new in changes if at and new]


def _fill_body(
    source: Source, body: Body, parts: Parts, gap: str, indent: str, openers: list[Splice], closers: list[Splice]
) -> None:
    """Puts the guard and the `top` statements first in the body. A body without braces gets them, also so that
    statements after the loop cannot look like part of it."""
    statements = [*filter(None, [parts.guard]), *parts.top]
    first = source.starts[source.token_at(body.inside - 1) + 1] if body.inside is not None else body.start
    if first is None or not source.leads_line(first) or source.text[first] in "{}":
        gap, inner = " ", indent
    else:
        inner = indent + ("\t" if "\t" in indent else "    ") if source.text[first] == "#" else source.indent_at(first)
    text = "".join(gap + statement for statement in statements)
    if body.inside is not None or (body.braced and not statements):
        at = body.after_header if body.inside is None else body.inside
        openers.append(Splice(at, at, text, indent=inner))
    elif body.end is not None:
        openers.append(Splice(body.after_header, body.after_header, " {" + text, indent=inner))
        closers.append(Splice(body.end, body.end, gap + "}", True, indent))
    elif parts.guard:
        openers.append(Splice(body.after_header, body.after_header, f" {parts.guard} else"))
