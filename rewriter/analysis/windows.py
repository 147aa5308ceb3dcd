"""Recognises loops that run across a window around a centre, as a filter's taps or a search's offsets do.

This only steers the searches. No edit's correctness depends on it.
"""

from collections.abc import Sequence

from pycparser import c_ast

from looppunch.rewriter.analysis.advances import first_values
from looppunch.rewriter.analysis.counting import Counted
from looppunch.rewriter.analysis.effects import Path, path, values_of
from looppunch.rewriter.analysis.site import Site
from looppunch.rewriter.frontend.scopes import Function
from looppunch.rewriter.frontend.tree import Node, is_binary, is_unary, uncast, walk

MOST_TAPS = 65  # of a window whose only sign is its odd, constant width


def is_window(site: Site, counted: Counted) -> bool:
    """Whether the index runs over `-r…r` or `c - r…c + r`, perhaps clamped, or weighs an odd number of terms."""
    function, start = site.function, first_values(site.function, site.node).get(site.function.symbols[counted.index])
    if start is None or counted.bound is None:
        return False
    low, high = (start, counted.bound) if counted.upward else (counted.bound, start)
    first, last = function.constant(low), function.constant(high)
    if first is not None and last is not None:
        is_odd = counted.trips is not None and counted.trips % 2 == 1 and 5 <= counted.trips <= MOST_TAPS
        return (first < 0 and abs(first + last) <= 1) or (is_odd and _adds_products(site))
    lows, highs = _sources(function, low), _sources(function, high)
    if first == 0:
        return any(_is_doubled(function, node, counted.op) for node in highs) and _adds_products(site)
    return not _below(function, lows).isdisjoint(_above(function, highs))


def _sources(function: Function, node: Node) -> Sequence[Node]:
    """Return the parts of an expression, and if it is a local variable, of the values that it is given."""
    symbol = function.symbols.get(uncast(node))
    return walk(node, *(values_of(function, symbol) if symbol and symbol.is_private else ()))


def _below(function: Function, nodes: Sequence[Node]) -> set[tuple[Path, Path]]:
    """Return each centre and radius in `c - r` or `-r`. The centre of the second is empty."""
    negated = {((), path(function, node.expr)) for node in nodes if is_unary(node, "-")}
    return negated | {(path(function, n.left), path(function, n.right)) for n in nodes if is_binary(n, "-")}


def _above(function: Function, nodes: Sequence[Node]) -> set[tuple[Path, Path]]:
    sums = [(path(function, node.left), path(function, node.right)) for node in nodes if is_binary(node, "+")]
    radii = [((), path(function, node)) for node in nodes if not isinstance(node, c_ast.Constant)]
    return {*sums, *((right, left) for left, right in sums), *radii}


def _is_doubled(function: Function, node: Node, op: str) -> bool:
    """Whether a bound is that of `k <= 2 * r` or `k < 2 * r + 1`."""
    if op == "<":
        has_one = is_binary(node, "+") and 1 in map(function.constant, node)
        return has_one and any(_is_doubled(function, side, "<=") for side in node)
    return is_binary(node, "*") and 2 in map(function.constant, node)


def _adds_products(site: Site) -> bool:
    return any(
        is_binary(node, "+=")
        and site.effects.is_fixed_place(node.lvalue)
        and any(is_binary(part, "*") for part in walk(node.rvalue))
        for node in walk(site.node.stmt)
    )
