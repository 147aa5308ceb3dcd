"""Shows that a buffer which a part of a loop's body fills still holds that result when the next iteration needs it."""

from collections.abc import Callable, Sequence

from pycparser import c_ast

from looppunch.rewriter.analysis import callees, idioms
from looppunch.rewriter.analysis.effects import Stability, effects_of, path
from looppunch.rewriter.analysis.library import Does
from looppunch.rewriter.analysis.site import Site
from looppunch.rewriter.analysis.touches import Touch, touches_of
from looppunch.rewriter.analysis.unset import unset_reads
from looppunch.rewriter.frontend.scopes import Function
from looppunch.rewriter.frontend.symbols import Symbol
from looppunch.rewriter.frontend.tree import LOOPS, Node, arguments, children, is_lvalue, walk


def why_not_left_as_it_is(site: Site, part: Node, writes: Sequence[Touch]) -> str | None:
    """Return why the memory that a part writes cannot serve a later iteration, to follow "it"; None if it can."""
    function, inside = site.function, set(walk(part))
    if any(each.kind != "set" or each.is_private or not idioms.number_members(function, each.type) for each in writes):
        return "adds to a sum, or changes state that outlives the iteration"
    if not all(each.objects.isdisjoint(site.effects.declared) and _is_at_same_places(site, each) for each in writes):
        return "stores to other places in each iteration"
    touches = touches_of(function, site.node.cond, site.node.stmt, site.step)
    near = [each for each in touches if any(map(each.overlaps, writes))]
    first_read = next((n for n, each in enumerate(near) if each.reads), len(near))
    if any(each.at in inside for each in near[first_read:] if each.writes or any(w.is_own for w in writes)):
        return "reads the buffer that it fills"
    uses = [n for n, each in enumerate(near) if each.reads and each.at not in inside]
    if not uses or not any(each.at in inside for each in near[: uses[0]]):
        return "leaves nothing that the rest of the iteration uses"
    others = {n: each for n, each in enumerate(near) if each.writes and each.at not in inside}
    is_known = Does.UNKNOWN not in callees.of_code(function, site.node).does
    if not is_known or not all(n < uses[0] and _does_it_again(site, part, writes, each) for n, each in others.items()):
        return "fills a buffer that other code may change"
    return None


def _does_it_again(site: Site, part: Node, writes: Sequence[Touch], other: Touch) -> bool:
    """Whether a write is the part's own call made with the part's results, as when the best of its trials is redone.

    The same results then lead to the same call. One in the other arm of a test that never changes is harmless too.
    """
    function, results = site.function, effects_of(site.function, part).writes

    def is_decided(node: Node) -> bool:
        keys = (path(function, each) for each in walk(node) if is_lvalue(each) and not site.effects.stability(each))
        return all(key in results for key in keys) and not effects_of(function, node).calls

    tests = [each for each in function.around(other.at, site.node) if not isinstance(each, c_ast.Compound)]
    for test in (each for each in tests if isinstance(each, c_ast.If) and part in walk(each)):
        is_opposite = (part in walk(test.iftrue)) != (other.at in walk(test.iftrue)) and part not in walk(test.cond)
        if is_opposite and site.effects.stability(test.cond) == Stability.PROVEN:
            return True
    call = next((each.at for each in writes if each.node is other.node and not each.is_own), None)
    nodes = walk(site.node.stmt)
    if call is None or path(function, call.name) != path(function, other.at.name):
        return False
    pairs = zip(arguments(call), arguments(other.at), strict=True)
    own_tests = [each for each in tests if part not in walk(each)]
    return (
        nodes.index(part) < nodes.index(other.at)
        and all(path(function, one) == path(function, two) or is_decided(two) for one, two in pairs)
        and all(isinstance(each, c_ast.If) and is_decided(each.cond) for each in own_tests)
    )


def _is_at_same_places(site: Site, write: Touch) -> bool:
    """Whether no iteration has a say in where a write goes, or in the loops and tests within them that repeat it."""

    def is_fixed_here(node: Node) -> bool:
        symbol = site.function.symbols.get(node)
        if site.effects.stability(node) or not symbol or not symbol.is_private:
            return bool(site.effects.stability(node))
        return symbol in site.effects.declared or not unset_reads(site.function, [(symbol, ())], site.node.stmt)

    def in_loop(node: Node) -> bool:
        return _is_steady(site.function, site.node, node, is_fixed_here, set())

    def is_fixed_there(node: Node) -> bool:
        symbol = write.function.symbols.get(node)
        return symbol is not None and (in_loop(given[symbol]) if symbol in given else symbol.storage != "global")

    given: dict[Symbol, Node] = {}
    if write.function is not site.function:
        if callees.definition_of(site.function, write.at) is not write.function:
            return False
        given = dict(zip(write.function.parameters, arguments(write.at), strict=False))
    around = list(write.function.around(write.node, site.node))
    outermost = max((n for n, each in enumerate(around) if isinstance(each, LOOPS)), default=-1)
    deciders = [each.cond for each in around[: outermost + 1] if isinstance(each, (*LOOPS, c_ast.If))]
    is_library = isinstance(around[0], c_ast.ExprList)  # its last argument is a size
    deciders += [write.node, around[0].exprs[-1]] if is_library else children(write.node)
    if write.function is site.function:
        return all(map(in_loop, deciders))
    return all(_is_steady(write.function, write.function.node.body, each, is_fixed_there, set()) for each in deciders)


def _is_steady(function: Function, code: Node, root: Node, is_fixed: Callable[[Node], bool], seen: set[Symbol]) -> bool:
    """Whether an expression uses only lvalues that `is_fixed` accepts, to which the code gives only such values."""
    effects = effects_of(function, code)
    if effects_of(function, root).calls:
        return False
    for node in filter(is_lvalue, walk(root)):
        symbol = function.symbols.get(node)
        if not is_fixed(node) or (symbol and symbol.address_taken and symbol.type.kind == "pointer"):
            return False
        if symbol and symbol not in seen:
            seen.add(symbol)
            values = [getattr(each, "rvalue", None) for each in effects.writes.get((symbol,), ())]
            values += [getattr(symbol.declaration, "init", None)] if symbol in effects.declared else []
            if not all(_is_steady(function, code, each, is_fixed, seen) for each in values if each is not None):
                return False
    return True
