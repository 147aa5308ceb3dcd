"""Finds whether anything may read the value that a loop leaves in a variable.

The statements that can run after the loop are scanned in order, outwards through the blocks and loops around it,
until one is sure to set the variable. In doubt, the value counts as read.
"""

from pycparser import c_ast

from looppunch.rewriter.analysis.site import Site
from looppunch.rewriter.analysis.unset import Scan
from looppunch.rewriter.frontend.symbols import Symbol
from looppunch.rewriter.frontend.tree import LOOPS, Node, children, find_all, jumps_in, operands

_MAX_USES = 2000
_STATEMENTS = (*LOOPS, c_ast.If, c_ast.Switch, c_ast.Label)


def is_dead_after(site: Site, symbol: Symbol) -> bool:
    function = site.function
    if not symbol.is_private or len(function.uses[symbol]) > _MAX_USES:
        return False
    if symbol.declaration in operands(getattr(site.node, "init", None)):
        return True
    holders = set(function.uses[symbol]).union(*map(function.around, function.uses[symbol]))
    direct = {each for switch in find_all(function.node.body, c_ast.Switch) for each in children(switch.stmt)}
    labels = set(find_all(function.node.body, c_ast.Case, c_ast.Default)) - direct  # those inside other statements
    labels.update(find_all(function.node.body, c_ast.Label))
    starts = [(site.node, []), *((label, [label]) for label in labels)]
    return not any(_is_read(Scan(function, [(symbol, ())], within=holders), symbol, *start) for start in starts)


def _is_read(scan: Scan, symbol: Symbol, node: Node, rest: list[Node]) -> bool:
    """Whether the value may be read in `rest`, or after the statement `node`."""
    may_skip = False  # a break or a continue may pass over what seems sure to set it
    while (parent := scan.function.parents.get(node)) is not None:
        siblings = getattr(parent, "block_items", None) or getattr(parent, "stmts", None) or []
        for each in rest + (siblings[siblings.index(node) + 1 :] if node in siblings else []):
            is_set = (symbol, ()) in scan.run(each, frozenset())
            may_skip = may_skip or bool(jumps_in(each, c_ast.Break, c_ast.Continue))
            if scan.found or (is_set and not may_skip):
                return bool(scan.found)
            if is_set and not isinstance(each, c_ast.Case | c_ast.Default):
                break
        if symbol.declaration in siblings:
            return False
        for again in (parent.cond, getattr(parent, "next", None), parent.stmt) if isinstance(parent, LOOPS) else ():
            scan.run(again, frozenset())
        is_statement = siblings or (isinstance(parent, _STATEMENTS) and node is not getattr(parent, "cond", None))
        if scan.found or not is_statement:
            return True
        node, rest = parent, []
    return False
