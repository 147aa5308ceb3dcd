"""Adds up what one iteration moves each position by, so that many iterations can be passed in one addition."""

from collections import Counter
from collections.abc import Iterator, Sequence

from pycparser import c_ast

from looppunch.rewriter.analysis.advances import Advance, InnerLoop, as_advance, first_values
from looppunch.rewriter.analysis.bookkeeping import Bookkeeping
from looppunch.rewriter.analysis.counting import Counted
from looppunch.rewriter.analysis.effects import Stability, path
from looppunch.rewriter.analysis.shape import LinearAdvance
from looppunch.rewriter.analysis.site import Site
from looppunch.rewriter.frontend.symbols import INT
from looppunch.rewriter.frontend.tree import Node, is_binary, is_unary, operands

# An advance, with the C for the trips of each inner loop around it.
_Move = tuple[Advance, tuple[str, ...]]


def linear_advances(site: Site, bookkeeping: Bookkeeping, counted: Counted) -> tuple[LinearAdvance, ...] | None:
    """Return all that advances besides the index, or None if several iterations' worth cannot be added at once."""
    steps = [*bookkeeping.steps, *(as_advance(site.function, part) for part in operands(site.step))]
    by_target: dict[str, list[_Move]] = {}
    for move in _moves(site, steps, ()):
        if move and move[0].node is counted.advance.node:
            continue
        if not move or not _is_linear(site, *move):
            return None
        by_target.setdefault(site.operand(move[0].target), []).append(move)
    found = [_total(site, name, moves) for name, moves in by_target.items()]
    return tuple(filter(None, found)) if all(found) else None


def _moves(site: Site, steps: Sequence[Advance | InnerLoop | None], trips: tuple[str, ...]) -> Iterator[_Move | None]:
    """Yield the advances among some steps, and None for each step that is neither one nor a plain inner loop."""
    for step in steps:
        if isinstance(step, InnerLoop) and (own := _inner_trips(site, step.node)):
            yield from _moves(site, step.steps, (*trips, own))
        else:
            yield (step, trips) if isinstance(step, Advance) else None


def _inner_trips(site: Site, loop: Node) -> str | None:
    """Return C for the trips of `for (x = a; x < b; x++)` over ints, if they are the same all through the site."""
    function, [(counter, start), *others] = site.function, first_values(site.function, loop).items()
    if others or not is_binary(loop.cond, "<", "<=") or not is_unary(loop.next, "++", "p++"):
        return None
    bound, key = loop.cond.right, (counter,)
    if not path(function, loop.cond.left) == path(function, loop.next.expr) == key:
        return None
    if any(function.type_of(node) != INT for node in (loop.cond.left, start, bound)):
        return None
    if any(site.effects.stability(node) < Stability.PROVEN or len(operands(node)) > 1 for node in (start, bound)):
        return None
    low, high, op = site.operand(start), site.operand(bound), loop.cond.op
    if low.isdigit() and high.isdigit():
        return str(max(0, (function.constant(bound) or 0) - (function.constant(start) or 0) + (op == "<=")))
    return f"LOOPPUNCH_{'THROUGH' if op == '<=' else 'UNTIL'}({site.text(start)}, {site.text(bound)})"


def _is_linear(site: Site, advance: Advance, trips: tuple[str, ...]) -> bool:
    function, amount = site.function, advance.amount
    if not advance.is_fixed(site.effects) or not site.effects.is_fixed_place(advance.target):
        return False
    if trips and not all(isinstance(node, c_ast.ID | c_ast.Constant | None) for node in (amount, advance.target)):
        return False  # the inner loop may not run, and then nothing shows that they can be evaluated
    target, size = function.type_of(advance.target), function.type_of(amount) if amount else INT
    may_overflow = target.kind == "int" and size.bits > 32 and size.signed  # though no single advance does
    return target.kind in ("int", "pointer") and size.kind == "int" and not may_overflow


def _total(site: Site, name: str, moves: list[_Move]) -> LinearAdvance | None:
    """Return one position's advances as one. Added apart, they could take a pointer out of its array."""
    function = site.function
    kind = function.type_of(moves[0][0].target)
    integer = kind.name if kind.kind == "int" else None
    alike = Counter((each.sign, each.amount and site.operand(each.amount), trips) for each, trips in moves)
    (sign, amount, trips), times = next(iter(alike.items()))
    is_size = any(each.amount and function.type_of(each.amount).name.startswith("unsigned long") for each, _ in moves)
    if len(alike) == 1 and not trips and (integer or not is_size):  # a size_t is cast, as it is multiplied by a long
        total = amount if times == 1 else f"{times} * {amount}" if amount else str(times)
        return LinearAdvance(name, "+" if sign > 0 else "-", total, integer)
    if any(each.amount and function.type_of(each.amount).bits > 32 for each, _ in moves) and integer:
        return None
    terms = []
    for (own, amount, trips), times in alike.items():
        factors = [*[str(times)] * (times > 1), *trips, *filter(None, [amount])] or ["1"]
        product = " * ".join(text if text.isdigit() or text in trips else f"(long){text}" for text in factors)
        terms.append(f"{'+' if own == sign else '-'} {product}")
    total = " ".join(terms).removeprefix("+ ")
    is_operand, is_long = total.isdigit() or total in trips, "(long)" in total or "LOOPPUNCH_" in total
    return LinearAdvance(name, "+" if sign > 0 else "-", total if is_operand else f"({total})", integer, is_long)
