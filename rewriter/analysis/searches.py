"""Recognises a search: a loop that keeps the least or the greatest value so far in a local variable.

An edit reads that variable between iterations, so it must surely have a value when the loop starts.
"""

from collections.abc import Sequence

from pycparser import c_ast

from looppunch.rewriter.analysis.advances import always_evaluated
from looppunch.rewriter.analysis.effects import Path, path
from looppunch.rewriter.analysis.shape import Best
from looppunch.rewriter.analysis.site import Site
from looppunch.rewriter.frontend.scopes import Function
from looppunch.rewriter.frontend.source import readable
from looppunch.rewriter.frontend.symbols import Symbol
from looppunch.rewriter.frontend.tree import (
    LOOPS,
    Node,
    arguments,
    calls,
    find_all,
    is_binary,
    operands,
    uncast,
    walk,
    written,
)

_EXTREMES = [name + suffix for name in ("fmin", "fmax") for suffix in ("", "f", "l")]


def find_best(site: Site) -> Best | str:
    """Return the variable that holds a search's best value, or why the loop has none that an edit can watch."""
    function, body = site.function, set(walk(site.node.stmt))
    compared = {frozenset(_key(function, side) for side in node) for node in body if _is_ordering(node)}
    places = [
        written(writes[0])
        for key, writes in site.effects.writes.items()
        if all(write in body and _keeps_better(function, key, write, compared) for write in writes)
    ]
    places = [p for p in places if function.type_of(p).is_number and site.effects.is_fixed_place(p)]
    places = [place for place in places if function.variable(place) not in site.effects.declared]
    if len(places) != 1:
        return f"it keeps {'more than one' if places else 'no'} running minimum or maximum"
    place, name = places[0], readable(site.text(places[0]))
    symbol, kind = function.symbols.get(place) if isinstance(place, c_ast.ID) else None, function.type_of(place)
    if not symbol or symbol.storage not in ("local", "parameter") or symbol.is_reference or kind.volatile:
        return f"its best value `{name}` is not a plain local variable, so it may not be readable between iterations"
    if not _is_set_before(site, symbol):
        return f"its best value `{name}` may not be set when the loop starts"
    return Best(site.text(place), kind.name)


def _key(function: Function, node: Node) -> Path:
    return path(function, uncast(node))


def _is_ordering(node: Node) -> bool:
    return is_binary(node, "<", "<=", ">", ">=")


def _keeps_better(function: Function, key: Path, write: Node, compared: set[frozenset[Path]]) -> bool:
    """Whether a write is `best = v` under a test of the two, or chooses between them by `?:`, `fmin` or `fmax`."""
    if not is_binary(write, "="):
        return False
    value = uncast(write.rvalue)
    if isinstance(value, c_ast.TernaryOp):
        arms = frozenset(_key(function, arm) for arm in (value.iftrue, value.iffalse) if arm is not None)
        return key in arms and arms in compared
    if any(calls(value, name) for name in _EXTREMES):
        return key in (_key(function, each) for each in arguments(value))
    is_fixed = isinstance(value, c_ast.Constant) or function.constant(value) is not None  # a clamp
    return not is_fixed and frozenset((key, _key(function, value))) in compared


def _is_set_before(site: Site, symbol: Symbol) -> bool:
    """Whether every way to the loop passes a statement that gives a variable a value."""
    node, first_clause = site.node, operands(getattr(site.node, "init", None))
    if symbol.storage == "parameter" or any(_sets(site, part, symbol) for part in first_clause):
        return True
    is_past_case = False  # so that what stands before it, in the same `switch`, need not have run
    while (parent := site.function.parents.get(node)) is not None:
        if isinstance(parent, c_ast.Label) or (isinstance(parent, LOOPS) and _has_entry(parent)):
            return False
        for statement in reversed(_before(parent, node)):
            if _sets(site, statement, symbol) and not is_past_case:
                return True
            if find_all(statement, c_ast.Label) or (_has_entry(statement) and not is_past_case):
                return False
        is_past_case = isinstance(parent, c_ast.Case | c_ast.Default) or (
            is_past_case and type(parent) is not c_ast.Switch
        )
        node = parent
    return False


def _before(parent: Node, node: Node) -> Sequence[Node]:
    statements = getattr(parent, "block_items", None) or getattr(parent, "stmts", None) or []
    return statements[: statements.index(node)] if node in statements else []


def _sets(site: Site, statement: Node, symbol: Symbol) -> bool:
    symbols = site.function.symbols
    if isinstance(statement, c_ast.Decl):
        return symbols.get(statement) is symbol and statement.init is not None and site.is_in_every_build(statement)
    if not isinstance(statement, c_ast.Assignment | c_ast.ExprList) or not site.is_in_every_build(statement):
        return False
    return any(is_binary(part, "=") and symbols.get(part.lvalue) is symbol for part in always_evaluated(statement))


def _has_entry(statement: Node) -> bool:
    """Whether a `goto`, or a `switch` further out, can jump into a statement."""
    cases = set(find_all(statement, c_ast.Case, c_ast.Default))
    return bool(find_all(statement, c_ast.Label) or cases.difference(walk(*find_all(statement, c_ast.Switch))))
