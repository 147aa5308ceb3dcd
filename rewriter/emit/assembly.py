"""Puts the parts of one loop's edit in their places around and inside the written loop."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace

from looppunch.rewriter.analysis.shape import Shape
from looppunch.rewriter.analysis.site import Excerpt
from looppunch.rewriter.emit.indentation import unit_at
from looppunch.rewriter.emit.parts import Parts
from looppunch.rewriter.emit.splice import Splice, apply, in_define
from looppunch.rewriter.emit.templates import render
from looppunch.rewriter.emit.text import Text
from looppunch.rewriter.emit.wrapping import statement_lines
from looppunch.rewriter.frontend.source import Source

_LONG_BODY = 12  # lines; a block around it would indent them all, and so put them all in the diff


def assemble(
    source: Source, shape: Shape, parts: Parts, *, inline: bool = False, braced: Collection[int] | None = None
) -> list[Splice]:
    """Return the splices that make an edit. With `inline`, they add no line.

    `braced` has the statements that the file's edits put in braces. With it, the loop gets no block that it can spare.
    """
    gap = "\n" if source.leads_line(shape.keyword) and not inline else " "
    body = _body(source, shape, parts, gap) if _changes_body(source, shape, parts, inline) else []
    splices = [*_header(shape, parts), *body[:1], *parts.splices, *body[1:]]
    if not (parts.counters or parts.declarations or parts.before or parts.after):
        around = [Splice(shape.keyword, shape.keyword, parts.label + gap * bool(parts.label))]
    elif shape.end is None:
        scope = parts.scope or render("block.c.j2").header_scope(parts.counters)
        around = [_opening(source, shape, [parts.label, scope], gap)]
    else:
        around = _around(source, shape, parts, gap, braced)
    # After a broken header, a statement that follows the loop on its line would look like a part of it.
    following = source.starts[min(source.token_at((shape.end or 1) - 1) + 1, len(source.starts) - 1)]
    is_followed = source.line_of(following) == source.line_of(shape.keyword) and source.text[following] != "}"
    wraps = not (inline or (shape.end and is_followed and not body))
    return [replace(s, owner=shape.keyword, wraps=wraps) for s in [around[0], *splices, *around[1:]]]


def statements_braced(source: Source, shape: Shape, parts: Parts, *, inline: bool) -> set[int]:
    """Return the offsets of the statements that an edit puts in braces."""
    starts = {splice.start for splice in parts.splices if splice.indents}
    body = shape.body
    if body and body.start is not None and body.end is not None and _changes_body(source, shape, parts, inline):
        starts.add(body.start)
    return starts


def enclosing(source: Source, start: int, end: int, opening: list[str], closing: list[str]) -> tuple[Splice, Splice]:
    """Return the splices that put a statement in the block that some lines leave open and others close."""
    indent, is_own_line = source.indent_at(start), source.leads_line(start) and not in_define(source, start)
    gap, unit = ("\n", unit_at(source, start)) if is_own_line else (" ", "")
    before, after = gap.join([*statement_lines(opening, unit), ""]), gap.join(["", *closing])
    if not is_block_item(source, start):
        before, after = "{ " + before, after + " }"
    return Splice(start, start, before, indents=unit), Splice(end, end, after, True, indent)


def first_in_block(source: Source, start: int, lines: list[str], owner: int) -> Splice:
    """Return the splice that puts declarations at `start`, which is just inside a brace."""
    first = source.starts[source.token_at(start - 1) + 1]
    gap, indent = "\n" if source.leads_line(first) else " ", source.indent_at(first) or unit_at(source, first)
    return Splice(start, start, gap + gap.join(lines), indent=indent, owner=owner)


def is_block_item(source: Source, offset: int) -> bool:
    """Whether a statement stands directly in a block, in every build and every use."""
    token = source.token_at(offset)
    return token > 0 and source.words[token - 1] in (";", "{", "}") and not in_define(source, offset)


def _changes_body(source: Source, shape: Shape, parts: Parts, inline: bool) -> bool:
    """Whether the body gets statements, or braces so that those after the loop cannot look like part of it."""
    shares_line = inline or not source.leads_line(shape.keyword) or in_define(source, shape.keyword)
    lines = source.text[shape.keyword : shape.end or 0].splitlines()[1:] if parts.after else []
    is_ragged = any(line.strip() and not line.startswith((source.indent_at(shape.keyword), "#")) for line in lines)
    return bool(parts.guard or parts.top or (parts.after and (shares_line or is_ragged)))


def _around(source: Source, shape: Shape, parts: Parts, gap: str, braced: Collection[int] | None) -> list[Splice]:
    """Return the splices that put statements before and after the loop, with any braces that they need."""
    assert shape.end is not None
    end, indent, unit = shape.end, source.indent_at(shape.keyword), unit_at(source, shape.keyword)
    declarations = [*map(render("block.c.j2").counter, parts.counters), *parts.declarations]
    needs_init = parts.takes_init or (parts.before and not (shape.count and shape.count.start))
    if needs_init and shape.clauses and (init := shape.clauses.init).text:
        head, splices = [*declarations, init.text + ";", *parts.before], [Splice(init.start, init.end, "")]
    else:
        head, splices = _initialised(declarations, parts.before), []
    level = unit if gap == "\n" else ""
    lines, after = statement_lines([parts.label, *head], level), statement_lines(parts.after, level)
    tail = "".join(gap + line for line in after)
    if braced is not None and gap == "\n" and shape.opening == shape.keyword:
        can_declare = (shape.can_declare or not declarations) and not (splices and shape.init_declares)
        if can_declare and (shape.keyword in braced or is_block_item(source, shape.keyword)):
            return [_opening(source, shape, lines, gap), *splices, Splice(end, end, tail, True, indent)]
        if shape.keyword not in braced and (header := _header_before(source, shape.keyword)):
            start, outer = header
            opening = Splice(start, shape.keyword, " {\n" + "\n".join(lines) + "\n", indent=indent)
            closing = tail.replace("\n", "\n" + indent[len(outer) :]) + "\n}"
            return [opening, *splices, Splice(end, end, closing, True, outer)]
    opening = replace(_opening(source, shape, ["{", *lines], gap), indents=level)
    return [opening, *splices, Splice(end, end, tail + gap + "}", True, indent)]


def _initialised(declarations: list[str], statements: list[str]) -> list[str]:
    """Return declarations and then statements, with the leading assignments turned into initialisers."""
    declarations, statements = list(declarations), list(statements)
    while statements and (assignment := re.fullmatch(r"(\w+) = [^;]*;", statements[0])):
        pattern = re.compile(rf"([\w *]+[ *]){assignment[1]}(?: = 0)?;")
        declaration = next(filter(None, map(pattern.fullmatch, declarations)), None)
        if declaration is None or Text(statements[0]).words.count(assignment[1]) > 1:
            break
        declarations.remove(declaration[0])
        declarations.append(declaration[1] + statements.pop(0))
    return declarations + statements


def _header_before(source: Source, offset: int) -> tuple[int, str] | None:
    """Return the end and the indentation of the `for`, `while`, `if` or `else` whose whole body is this statement."""
    last = source.token_at(offset) - 1
    first = source.partner.get(last, last + 1) - 1
    is_header = source.words[first] in (("for", "while", "if") if first < last else ("else",))
    if not is_header or source.text[source.ends[last] : offset].strip() or in_define(source, offset):
        return None
    outer = source.indent_at(source.starts[first])
    return (source.ends[last], outer) if source.indent_at(offset).startswith(outer) else None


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


def _header(shape: Shape, parts: Parts) -> list[Splice]:
    count, clauses = shape.count, shape.clauses
    if clauses is None:
        return []
    if shape.kind == "while" and (parts.init or parts.step):
        text = render("block.c.j2").for_clauses(parts.init, parts.condition or clauses.condition.text, parts.step)
        keyword = Splice(shape.keyword, shape.keyword + len(shape.kind), "for")
        return [keyword, Splice(clauses.condition.start, clauses.condition.end, text)]
    places = (*((count.start_at, count.bound_at) if count else (None, None)), clauses.condition, clauses.step)
    changes = zip(places, (parts.start, parts.bound, parts.condition, parts.step), strict=True)
    return [_replaced(at, new, " ") for at, new in changes if at and new] + (
        [_replaced(clauses.init, parts.init, "")] if parts.init else []
    )


def _replaced(clause: Excerpt, new: str, gap: str) -> Splice:
    """Return the splice that gives a clause its new text. What is only added to stays as it is written."""
    if clause.text and new.startswith((clause.text + ",", clause.text + " ")):
        return Splice(clause.end, clause.end, new.removeprefix(clause.text), closes=True)
    return Splice(clause.start, clause.end, new if clause.text else gap + new)


def _body(source: Source, shape: Shape, parts: Parts, gap: str) -> list[Splice]:
    """Return the splice that puts the guard and `top` first in the body, then any that closes it."""
    body, indent, unit = shape.body, source.indent_at(shape.keyword), unit_at(source, shape.keyword)
    assert body is not None
    lines = statement_lines(filter(None, [parts.guard, *parts.top]), unit)
    at = body.inside or body.after_header
    if body.braced and not lines:
        return []
    if body.end is None and not body.inside:
        return [Splice(at, at, f" {parts.guard} else")] if parts.guard else []
    first = source.starts[source.token_at(at - 1) + 1]
    is_long = source.line_of(body.end or 0) - source.line_of(at) > _LONG_BODY and gap == "\n"
    if is_long and body.braced and not (body.inside or parts.top or shape.under_if or shape.kind == "do"):
        return [Splice(at, at, " " + "\n".join(lines) + " else", indent=indent)]
    if body.braced and not body.inside and gap == "\n" and body.end and source.leads_line(body.end - 1):
        is_joined = not source.text[at:first].strip(" \t")  # its own brace moves to a line of its own
        head = "\n".join([" {", *lines, *[""] * is_joined])
        splice = Splice(at, first if is_joined else at, head, indent=indent, indents=unit)
        return [splice, Splice(body.end, body.end, "\n}", True, indent)]
    if not body.braced and body.end and gap == "\n" and not source.text[at:first].strip(" \t"):
        opening = Splice(at, first, "\n".join([" {", *lines, ""]), indent=indent + unit)
        return [opening, Splice(body.end, body.end, "\n}", True, indent)]
    if not source.leads_line(first) or source.text[first] in "{}":
        gap, inner = " ", indent
    else:
        inner = indent + unit if source.text[first] == "#" else source.indent_at(first)
    text = "".join(gap + (line if gap == "\n" else line.strip()) for line in lines)
    if body.inside or body.end is None:
        return [Splice(at, at, text, indent=inner)]
    return [Splice(at, at, " {" + text, indent=inner), Splice(body.end, body.end, gap + "}", True, indent)]
