"""Queries on pycparser's syntax tree that need no names or types."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from pycparser import c_ast

Node = Any  # a pycparser.c_ast.Node; the library does not declare the types of their fields

LOOPS = (c_ast.For, c_ast.While, c_ast.DoWhile)
INCREMENTS = {"++": 1, "p++": 1, "--": -1, "p--": -1}


@lru_cache(maxsize=2048)
def walk(*roots: Node | None) -> Sequence[Node]:
    """Return the roots and every node under them, parents first, in source order."""
    found, stack = [], [root for root in reversed(roots) if root is not None]
    while stack:
        found.append(stack.pop())
        stack += reversed(children(found[-1]))
    return found


def find_all(root: Node | None, *kinds: type) -> list[Node]:
    return [node for node in walk(root) if type(node) in kinds]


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
