"""Estimates what code costs, as a rough count of operations. It serves only to tell heavy parts from light ones."""

from functools import lru_cache

from pycparser import c_ast

from looppunch.rewriter.analysis import callees
from looppunch.rewriter.analysis.effects import is_pure_call
from looppunch.rewriter.frontend.scopes import Function
from looppunch.rewriter.frontend.tree import Node, children, written

TRIPS = 16  # assumed for every loop
LEAST_COSTLY, MATH_COST, UNSEEN_COST = 25, 60, 400
MAX_DEPTH = 4
_CHEAP_MATH = ("fabs", "floor", "ceil", "round", "trunc", "rint", "lrint", "lround", "fmin", "fmax", "fma", "copysign")


def of_call(function: Function, call: Node, depth: int = 0) -> int:
    """Return the cost of a call, leaving out the evaluation of its arguments."""
    name = callees.name_of(function, call) or ""
    if is_pure_call(function, call):
        return 1 if name.startswith(_CHEAP_MATH) or name.endswith(("abs", "expect")) else MATH_COST
    if behaviour := callees.library_behaviour(function, call):
        return MATH_COST if behaviour.costly else 1
    callee = callees.definition_of(function, call) if depth < MAX_DEPTH else None
    return of_code(callee, callee.node.body, depth + 1) if callee else UNSEEN_COST


@lru_cache(maxsize=4096)
def of_code(function: Function, root: Node, depth: int = 0) -> int:
    cost, stack = 0, [(root, 1)]
    while stack:
        node, times = stack.pop()
        if isinstance(node, c_ast.FuncCall):
            cost += times * of_call(function, node, depth)
        elif isinstance(node, c_ast.BinaryOp | c_ast.ArrayRef) or written(node) is not None:
            cost += times
        times *= TRIPS if function.is_loop(node) else 1
        stack += [(child, times) for child in children(node)]
    return cost
