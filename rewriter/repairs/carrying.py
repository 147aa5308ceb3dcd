"""Finds the statements that carry a position from one iteration to the next, such as `x += dx` or a phase that wraps.

A stride counts them as work. A fill or a scale needs the computed iterations to be at their true positions, so under
those repairs a skipped iteration runs them too.
"""

from pycparser import c_ast

from looppunch.rewriter.effects import Path, is_lvalue, is_pure, is_pure_call, path, variable, written
from looppunch.rewriter.hook import Study
from looppunch.rewriter.site import Site, jumps_in
from looppunch.rewriter.syntax import LOOPS, Node, children, walk


def find_carried(study: Study) -> list[Node]:
    """The body's own statements that move one variable by itself, where the rest of the body reads that variable."""
    site, function = study.site, study.site.function
    body = site.node.stmt
    if study.shape.parallel or not isinstance(body, c_ast.Compound):
        return []
    bookkeeping = {advance.node for advance in study.bookkeeping.advances}
    moves: dict[Path, list[Node]] = {}
    for statement in body.block_items or ():
        if any(isinstance(jump, c_ast.Continue | c_ast.Goto) for jump in jumps_in(statement)):
            break
        if bookkeeping.isdisjoint(walk(statement)) and (key := _moved(site, statement)):
            moves.setdefault(key, []).append(statement)
    carried: set[Node] = set()
    for key, statements in moves.items():
        own = {node for statement in statements for node in walk(statement)}
        others = (node for node in walk(body) if node not in own and is_lvalue(node))
        if own.issuperset(site.effects.writes[key]) and any(path(function, node) == key for node in others):
            carried.update(statements)
    return [statement for statement in body.block_items or () if statement in carried]


def _moved(site: Site, statement: Node) -> Path | None:
    function = site.function
    if not isinstance(statement, c_ast.If | c_ast.Assignment | c_ast.UnaryOp) or jumps_in(statement):
        return None
    writes = [node for node in walk(statement) if written(node) is not None]
    if not writes or any(isinstance(node, (*LOOPS, c_ast.Decl, c_ast.Label)) for node in walk(statement)):
        return None
    target = written(writes[0])
    key, effects = path(function, target), site.effects
    if function.type_of(target).kind not in ("int", "float") or variable(function, target) in effects.declared:
        return None
    if not is_pure(function, target) or not all(map(effects.stability, children(target))):
        return None

    def is_own(node: Node) -> bool:
        if is_lvalue(node):
            return path(function, node) == key or bool(effects.stability(node))
        if isinstance(node, c_ast.FuncCall):
            return is_pure_call(function, node) and (node.args is None or is_own(node.args))
        return all(map(is_own, children(node)))

    return key if is_own(statement) and site.excerpt(statement, statement=True) else None
