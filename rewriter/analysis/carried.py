"""Finds the statements that carry a position from one iteration to the next, such as `x += dx` or a phase that wraps.

A strategy counts them as work. A fill or a scale needs the computed iterations to be at their true positions, so
under those repairs a skipped iteration runs them too.
"""

from pycparser import c_ast

from looppunch.rewriter.analysis.bookkeeping import Bookkeeping
from looppunch.rewriter.analysis.effects import Path, is_pure_call, path
from looppunch.rewriter.analysis.site import Site
from looppunch.rewriter.frontend.tree import LOOPS, Node, children, find_all, is_lvalue, jumps_in, walk, written


def find_carried(site: Site, bookkeeping: Bookkeeping) -> list[Node]:
    """Return the body's top-level statements that update one variable from itself, if the rest of the body reads it."""
    body = site.node.stmt
    if site.parallel or not isinstance(body, c_ast.Compound):
        return []
    updates: dict[Node, Path] = {}
    passing = (c_ast.Continue, c_ast.Goto) if find_all(body, c_ast.Label) else (c_ast.Continue,)  # else a goto leaves
    for statement in children(body):
        if jumps_in(statement, *passing):
            break
        if bookkeeping.writes.isdisjoint(walk(statement)) and (key := _updated(site, statement)):
            updates[statement] = key

    def is_carried(key: Path) -> bool:
        own = set(walk(*(statement for statement in updates if updates[statement] == key)))
        others = (node for node in walk(body) if node not in own and is_lvalue(node))
        return own.issuperset(site.effects.writes[key]) and any(path(site.function, node) == key for node in others)

    return [statement for statement, key in updates.items() if is_carried(key)]


def _updated(site: Site, statement: Node) -> Path | None:
    """Return the number that a statement updates, if it uses nothing else that the loop changes."""
    function, effects = site.function, site.effects
    if not isinstance(statement, c_ast.If | c_ast.Assignment | c_ast.UnaryOp) or jumps_in(statement):
        return None
    target = next(filter(None, map(written, walk(statement))), None)
    if target is None or find_all(statement, *LOOPS, c_ast.Decl, c_ast.Label) or not effects.is_fixed_place(target):
        return None
    if not function.type_of(target).is_number or function.variable(target) in effects.declared:
        return None
    key = path(function, target)

    def is_own(node: Node) -> bool:
        if is_lvalue(node):
            return path(function, node) == key or bool(effects.stability(node))
        if isinstance(node, c_ast.FuncCall):
            return is_pure_call(function, node) and all(map(is_own, children(node)[1:]))
        return all(map(is_own, children(node)))

    return key if is_own(statement) and site.excerpt(statement, statement=True) else None
