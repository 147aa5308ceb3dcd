"""Bounds the values of integer expressions, and so what a loop can add to a sum."""

from itertools import product
from math import prod

from pycparser import c_ast

from looppunch.rewriter.analysis import callees
from looppunch.rewriter.analysis.effects import is_pure, path, values_of
from looppunch.rewriter.analysis.idioms import addends
from looppunch.rewriter.analysis.touches import Touch
from looppunch.rewriter.analysis.tracing import Trace
from looppunch.rewriter.frontend.scopes import COMPARISONS, Function
from looppunch.rewriter.frontend.tree import Node, arguments, is_binary, is_unary

MOST_ADDITIONS = 1 << 46  # of one loop; they would take hours
_ANY = -(1 << 128), 1 << 128
Range = tuple[int, int]


def added_range(trace: Trace, additions: list[Touch]) -> Range:
    """Return the least and the most that a whole loop adds by these additions."""
    function, low, high = trace.site.function, 0, 0
    for touch in additions:
        inner = ([c.term.constant or MOST_ADDITIONS for c in each.controls] for each in trace.accesses[touch.node])
        times = min(trace.most_trips * sum(abs(prod(trips)) for trips in inner), MOST_ADDITIONS)
        for sign, term in addends(function, function.parents[touch.node]) or ():
            ends = [sign * times * end for end in ((1, 1) if term is None else _range(function, term))]
            low, high = low + min(0, *ends), high + max(0, *ends)
    return low, high


def _range(function: Function, node: Node, depth: int = 0) -> Range:
    kind, found = function.type_of(node), _ANY
    if (value := function.constant(node)) is not None:
        return value, value
    if is_binary(node, *COMPARISONS) or is_unary(node, "!"):
        return 0, 1
    parts = [_range(function, each, depth + 1) for each in _sources(function, node)] if depth < 8 else []
    if parts and isinstance(node, c_ast.FuncCall):
        found = 0, max(map(abs, parts[0]))
    elif parts and isinstance(node, c_ast.BinaryOp):
        ends = [a + b if node.op == "+" else a - b if node.op == "-" else a * b for a, b in product(*parts)]
        is_square = (
            node.op == "*" and is_pure(function, node) and path(function, node.left) == path(function, node.right)
        )
        found = 0 if is_square else min(ends), max(ends)
    elif parts:
        found = min(low for low, _ in parts), max(high for _, high in parts)
    low, high = kind.limits if kind.kind == "int" else _ANY
    return found if low <= found[0] and found[1] <= high else (low, high)


def _sources(function: Function, node: Node) -> list[Node]:
    """Return the operands of a sum, a product or an `abs`, or else all the values that an expression may take."""
    symbol = function.symbols.get(node)
    if symbol and symbol.is_private and symbol.storage == "local":
        return values_of(function, symbol)
    if isinstance(node, c_ast.FuncCall):
        is_abs = callees.name_of(function, node) == "abs" and not callees.definition_of(function, node)
        return arguments(node) if is_abs else []
    if isinstance(node, c_ast.Cast | c_ast.TernaryOp):
        return list(node)[1:]
    return list(node) if is_binary(node, "+", "-", "*") else []
