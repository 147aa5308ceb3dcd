"""Queries on pycparser's syntax tree that need no names or types."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import compress
from typing import Any

from pycparser import c_ast

Node = Any  # a pycparser.c_ast.Node; the library does not declare the types of their fields

LOOPS = (c_ast.For, c_ast.While, c_ast.DoWhile)
INCREMENTS = {"++": 1, "p++": 1, "--": -1, "p--": -1}
_MOST_INDEXED = 1 << 18
_spans: dict[Node, tuple[list[Node], int, int]] = {}  # where each node and those under it lie in a walk of some tree


def walk(*roots: Node | None) -> Sequence[Node]:
    """Return the roots and every node under them, parents first, in source order."""
    found: list[Node] = []
    for root in roots:
        if root is not None:
            order, start, stop = _spans.get(root) or _index(root)
            found += order[start:stop]
    return found


def _index(root: Node) -> tuple[list[Node], int, int]:
    """Walk a tree once for all its parts, since a chain of `else if`s is read from each of its links."""
    if len(_spans) > _MOST_INDEXED:
        _spans.clear()
    order, stack = list[Node](), [(root, -1)]
    while stack:
        node, start = stack.pop()
        if start < 0:
            stack += [(node, len(order)), *((child, -1) for child in reversed(children(node)))]
            order.append(node)
        else:
            _spans[node] = order, start, len(order)
    return order, 0, len(order)


def find_all(root: Node | None, *kinds: type) -> list[Node]:
    nodes = walk(root)
    return list(compress(nodes, map(frozenset(kinds).__contains__, map(type, nodes))))


@lru_cache(maxsize=1 << 16)
def children(node: Node) -> Sequence[Node]:
    if isinstance(node, c_ast.StructRef):
        return [node.name]  # the field is an ID too, but names no variable
    if isinstance(node, c_ast.NamedInitializer):
        return [node.expr]
    return [node.stmt, node.cond] if isinstance(node, c_ast.DoWhile) else list(node)


def operands(node: Node | None) -> list[Node]:
    """Return the parts of a comma expression or of a `for`'s declaration, or else the node alone."""
    if isinstance(node, c_ast.ExprList | c_ast.DeclList):
        return [part for item in node for part in operands(item)]
    return [] if node is None else [node]


def arguments(call: Node) -> list[Node]:
    return list(call.args.exprs) if call.args else []


def calls(node: Node, name: str) -> bool:
    return isinstance(node, c_ast.FuncCall) and getattr(node.name, "name", None) == name


def is_unary(node: Node, *operators: str) -> bool:
    return isinstance(node, c_ast.UnaryOp) and node.op in operators


def is_binary(node: Node, *operators: str) -> bool:
    return isinstance(node, c_ast.BinaryOp | c_ast.Assignment) and node.op in operators


def is_lvalue(node: Node) -> bool:
    return isinstance(node, c_ast.ID | c_ast.StructRef | c_ast.ArrayRef) or is_unary(node, "*")


def written(node: Node) -> Node | None:
    """Return the lvalue that this node itself assigns, increments or decrements."""
    if isinstance(node, c_ast.Assignment):
        return node.lvalue
    return node.expr if is_unary(node, *INCREMENTS) else None


def uncast(node: Node) -> Node:
    while isinstance(node, c_ast.Cast):
        node = node.expr
    return node


def whole_struct(lvalue: Node) -> Node:
    """Return `a` for `a.b.c`, and any other lvalue as it is."""
    while isinstance(lvalue, c_ast.StructRef) and lvalue.type == ".":
        lvalue = lvalue.name
    return lvalue


def labels_in(node: Node) -> set[str]:
    return {label.name for label in find_all(node, c_ast.Label)}


def jumps_in(node: Node, *kinds: type) -> list[Node]:
    """Return the jumps that can leave a statement, and every `goto` in it; with `kinds`, only those of such kinds."""
    jumps = find_all(node, *(kinds or (c_ast.Return, c_ast.Goto, c_ast.Continue, c_ast.Break)))
    for inner in find_all(node, *LOOPS, c_ast.Switch) if jumps else ():
        caught = (c_ast.Break,) if isinstance(inner, c_ast.Switch) else (c_ast.Break, c_ast.Continue)
        own = set(find_all(inner, *caught))
        jumps = [jump for jump in jumps if jump not in own]
    return jumps
