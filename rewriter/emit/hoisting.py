"""Declares an edit's variables at the top of a block that is there already.

In C89 they would otherwise need a new block, which indents the loop and so puts all of it in the diff.
"""

import re

from looppunch.rewriter.analysis.shape import Shape
from looppunch.rewriter.emit.assembly import first_in_block, is_block_item
from looppunch.rewriter.emit.parts import Parts
from looppunch.rewriter.emit.splice import Splice
from looppunch.rewriter.emit.templates import render
from looppunch.rewriter.frontend.definitions import opening_brace
from looppunch.rewriter.frontend.source import Source

_BARE_DECLARATION = re.compile(r"(?:unsigned long|long|int) \w+(?:, \w+)*;")


def hoist(source: Source, function: str, shape: Shape, outermost: Shape, parts: Parts, label: str) -> Splice | None:
    """Take the variables out of `parts` if that spares a block. They go before the `outermost` edited loop."""
    if not (parts.counters or parts.declarations) or not all(map(_BARE_DECLARATION.fullmatch, parts.declarations)):
        return None
    in_block = is_block_item(source, shape.keyword) and source.leads_line(shape.keyword)
    moves_init = parts.takes_init or parts.before or parts.start or parts.init
    in_header = shape.clauses and shape.kind != "do" and not shape.init_declares and not moves_init
    if (shape.can_declare if in_block else not in_header) or shape.opening != shape.keyword or shape.end is None:
        return None
    keyword, top = source.token_at(shape.keyword), opening_brace(source, function, source.token_at(shape.keyword))
    if top is None or shape.after_openmp or "pragma" in source.words[top:keyword]:  # threads might share them
        return None
    brace = _brace_around(source, source.token_at(outermost.keyword)) or top
    if source.groups_of(brace) != source.groups_of(keyword):
        return None
    text = render("block.c.j2")
    is_first = brace + 1 == keyword and outermost == shape  # so the block is entered whenever the loop is
    declare, resets = (text.counter, []) if is_first else (text.declared, [*map(text.reset, parts.counters)])
    line = " ".join(filter(None, [label, *map(declare, parts.counters), *parts.declarations]))
    if shape.clauses and in_header and resets:
        parts.init = ", ".join(filter(None, [shape.clauses.init.text, *resets]))
    elif len(resets) == 1 and not parts.before:  # an undo record starts from an edit's comment
        parts.label = f"{parts.label} {resets[0]};" if label else f"{resets[0]}; {parts.label}"
    else:
        parts.before = [*(f"{reset};" for reset in resets), *parts.before]
    parts.counters, parts.declarations = [], []
    return first_in_block(source, source.ends[brace], [line], owner=-shape.keyword)


def _brace_around(source: Source, inside: int) -> int | None:
    """Return the brace of the innermost block around a token, unless a directive or a local label comes between."""
    depth = 0
    for token in range(inside - 1, -1, -1):
        if source.directive_of(token) or source.words[token] == "__label__":
            break
        depth += (source.words[token] == "}") - (source.words[token] == "{")
        if depth < 0:
            return token
    return None
