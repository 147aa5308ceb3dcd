"""Finds the exits that a loop needs in order to stay within its data, so that skipped iterations must test them too.

Other exits, such as a search's `break` on a match or one at some value of the index, are work: the header
still bounds the loop.
"""

from pycparser import c_ast

from looppunch.rewriter.analysis.cursors import Cursors, is_load
from looppunch.rewriter.analysis.effects import reads
from looppunch.rewriter.frontend.tree import Node, children, find_all, is_binary, is_unary, walk


def passable_exits(body: Cursors) -> list[Node]:
    """Return the branches that leave the loop and that a skipped iteration could pass for good."""
    own = {jump for jump in body.site.jumps if body.site.exits and not isinstance(jump, c_ast.Continue)}
    found = []
    for branch in find_all(body.node, c_ast.If):
        arms = (children(arm) if isinstance(arm, c_ast.Compound) else [arm] for arm in children(branch)[1:])
        if all(map(own.isdisjoint, arms)):  # a jump under a further branch belongs to that
            continue
        tested = reads(body.function, branch.cond)
        if branch in body.branches:
            is_exact = not all(is_binary(each, "<", "<=", ">", ">=") for each in _clauses(branch.cond))
            if (is_exact and _is_endless(body)) or not tested.isdisjoint(body.kept.keys() - body.tested):
                found.append(branch)
        elif (body.kept or body.stepped) and (_is_tally(body, branch.cond) or _is_sentinel(body, branch.cond)):
            found.append(branch)
    return found


def bare_breaks(branch: Node) -> list[Node]:
    """Return the `break` that is the whole arm of a branch, if there is one."""
    arms = [[node for node in walk(arm) if not isinstance(node, c_ast.Compound)] for arm in children(branch)[1:]]
    return [arm[0] for arm in arms if len(arm) == 1 and isinstance(arm[0], c_ast.Break)]


def _is_endless(body: Cursors) -> bool:
    return body.site.node.cond is None or bool(body.function.constant(body.site.node.cond))


def _is_tally(body: Cursors, test: Node) -> bool:
    """Whether a condition compares a count of the iterations, such as `++n`, with a limit."""
    for key in reads(body.function, test) - body.kept.keys():
        writes = body.effects.writes.get(key, [])
        if len(writes) == 1 and is_unary(writes[0], "++", "p++", "--", "p--") and writes[0] not in body.header:
            is_direct = body.around(writes[0], c_ast.For, c_ast.While, c_ast.DoWhile) is None
            if is_direct and not body.is_conditional(writes[0]) and body.effects.is_fixed_place(writes[0].expr):
                return True
    return False


def _is_sentinel(body: Cursors, test: Node) -> bool:
    """Whether a condition looks for the element that ends the data, in a loop that nothing else bounds."""
    moving = body.kept.keys() | body.stepped
    function, tested = body.function, reads(body.function, test)
    values = [node for node in find_all(body.node, c_ast.Decl) if (function.symbols.get(node),) in tested]
    values += [node for key in tested for node in body.effects.writes.get(key, ()) if is_binary(node, "=")]
    loads = filter(is_load, walk(test, *values))
    return _is_endless(body) and any(not moving.isdisjoint(reads(function, load)) for load in loads)


def _clauses(test: Node) -> list[Node]:
    return [part for side in children(test) for part in _clauses(side)] if is_binary(test, "&&", "||") else [test]
