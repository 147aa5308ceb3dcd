"""Puts the parts of one loop's edit in their places around and inside the written loop."""

from collections.abc import Sequence
from dataclasses import replace

from looppunch.rewriter.analysis.shape import Shape
from looppunch.rewriter.emit.parts import Parts
from looppunch.rewriter.emit.splice import Splice, apply
from looppunch.rewriter.emit.templates import render
from looppunch.rewriter.frontend.source import Source


def assemble(source: Source, shape: Shape, parts: Parts, *, inline: bool = False) -> list[Splice]:
    """Return the splices that make an edit. With `inline`, they add no line."""
    text, indent = render("block.c.j2"), source.indent_at(shape.keyword)
    gap = "\n" if source.leads_line(shape.keyword) and not inline else " "
    splices = _header(shape, parts, wrap=gap == "\n")
    body = _body(source, shape, parts, gap) if parts.guard or parts.top or parts.after else []
    splices += [*body[:1], *parts.splices, *body[1:]]
    if not (parts.counters or parts.declarations or parts.before or parts.after):
        first = Splice(shape.keyword, shape.keyword, parts.label + (gap if shape.opening == shape.keyword else " "))
    elif shape.end is None:
        first = _opening(source, shape, [parts.label, parts.scope or text.header_scope(parts.counters)], gap)
    else:
        lines = [f"{{ {parts.label}", *map(text.counter, parts.counters), *parts.declarations]
        needs_init = parts.takes_init or (parts.before and not (shape.count and shape.count.start))
        if needs_init and shape.clauses and (init := shape.clauses.init).text:
            lines.append(init.text + ";")
            splices.append(Splice(init.start, init.end, ""))
        first = _opening(source, shape, lines + parts.before, gap)
        splices.append(Splice(shape.end, shape.end, gap + gap.join([*parts.after, "}"]), True, indent))
    return [replace(splice, owner=shape.keyword) for splice in [first, *splices]]


def with_copies(
    source: Source, shape: Shape, head: list[str], copies: Sequence[tuple[str, Sequence[Splice]]], tail: str
) -> list[Splice]:
    """Return splices that put `head` before a loop and edited copies after it, each behind its own line of C."""
    assert shape.end is not None
    text, indent, end = render("runtime/copies.c.j2"), source.indent_at(shape.keyword), shape.end
    first, after = _opening(source, shape, head, "\n"), []
    for introduction, splices in copies:
        after += [
            Splice(end, end, "\n" + introduction + text.own_labels(shape.labels), True, indent),
            Splice(end, end, "\n", True, first.indent),
            Splice(end, end, apply(source, splices, first.start, end), True, verbatim=True),
            Splice(end, end, text.labels_end(shape.labels), True, indent),
        ]
    after.append(Splice(end, end, "\n" + tail, True, indent))
    return [replace(splice, owner=shape.keyword) for splice in [first, *after]]


def _opening(source: Source, shape: Shape, lines: list[str], gap: str) -> Splice:
    assert shape.opening is not None
    indent = source.indent_at(shape.keyword)
    if source.text[shape.opening] in "#%":  # a directive, which must keep a line to itself
        start = source.line_start(shape.opening)
        return Splice(start, start, "".join(f"{indent}{line}\n" for line in lines), indent="")
    return Splice(shape.opening, shape.opening, gap.join(lines) + gap, indent=indent)


def _header(shape: Shape, parts: Parts, wrap: bool) -> list[Splice]:
    count, clauses = shape.count, shape.clauses
    if count is None or clauses is None:
        return []
    step = parts.step.replace("\n", "\n" + " " * len("for (") if wrap else " ")
    if shape.kind == "while" and step:
        text = render("block.c.j2").for_clauses(parts.condition or clauses.condition.text, step)
        keyword = Splice(shape.keyword, shape.keyword + len(shape.kind), "for")
        return [keyword, Splice(clauses.condition.start, clauses.condition.end, text)]
    places = (count.start_at, count.bound_at, clauses.condition, clauses.step)
    changes = zip(places, (parts.start, parts.bound, parts.condition, step), strict=True)
    return [Splice(at.start, at.end, new if at.text else " " + new) for at, new in changes if at and new]


def _body(source: Source, shape: Shape, parts: Parts, gap: str) -> list[Splice]:
    """Return the splice that puts the guard and `top` first in the body, then any that closes it.

    A body without braces gets them, also so that statements after the loop cannot look like part of it.
    """
    body, indent = shape.body, source.indent_at(shape.keyword)
    assert body is not None
    first = source.starts[source.token_at(body.inside - 1) + 1] if body.inside is not None else body.start
    if first is None or not source.leads_line(first) or source.text[first] in "{}":
        gap, inner = " ", indent
    else:
        inner = indent + ("\t" if "\t" in indent else "    ") if source.text[first] == "#" else source.indent_at(first)
    text = "".join(gap + statement for statement in [parts.guard, *parts.top] if statement)
    at = body.inside or body.after_header
    if body.inside or (body.braced and not text):
        return [Splice(at, at, text, indent=inner)]
    if body.end is not None:
        return [Splice(at, at, " {" + text, indent=inner), Splice(body.end, body.end, gap + "}", True, indent)]
    return [Splice(at, at, f" {parts.guard} else")] if parts.guard else []
