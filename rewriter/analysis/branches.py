"""Finds whether an `if` tests a setting, and which of its branches the program could do without.

One branch can stand for the other if both only compute, if it needs nothing that the condition might guard, and if
whatever the other one writes has a value without it.
"""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass

from pycparser import c_ast

from looppunch.rewriter.analysis import callees, idioms
from looppunch.rewriter.analysis.effects import effects_of, path, root_of
from looppunch.rewriter.analysis.influence import Influence
from looppunch.rewriter.analysis.library import Does
from looppunch.rewriter.analysis.liveness import is_dead_after
from looppunch.rewriter.analysis.site import Excerpt, Site
from looppunch.rewriter.analysis.touches import Touch, touches_of
from looppunch.rewriter.analysis.unset import Part, part_of, unset_reads
from looppunch.rewriter.frontend.scopes import COMPARISONS, Function
from looppunch.rewriter.frontend.source import readable
from looppunch.rewriter.frontend.symbols import Symbol
from looppunch.rewriter.frontend.tree import (
    LOOPS,
    Node,
    arguments,
    children,
    find_all,
    is_binary,
    is_lvalue,
    is_unary,
    jumps_in,
    labels_in,
    walk,
    written,
)

_COMPUTES = Does.STORES | Does.GLOBALS | Does.UPDATES


@dataclass(frozen=True)
class Branch:
    """An `if` that tests a setting. `refusals` says why its condition cannot be taken to be false, and to be true."""

    keyword: int
    condition: Excerpt
    operator: str  # the condition's outermost one, if it has two operands
    refusals: tuple[str | None, str | None]


def find_branch(site: Site) -> Branch | str:
    """Return what an edit of an `if` needs, or the reason why it takes none."""
    node, function, source = site.node, site.function, site.source
    if all(function.constant(name) is not None for name in find_all(node.cond, c_ast.ID)):
        return "its condition is settled when it is compiled"
    if not _tests_settings(function, node.cond):
        return "its condition does more than compare integer settings with constants, so it may guard the data"
    first, last = site.keyword + 2, source.partner[site.keyword + 1] - 1
    close = site.stream.partner[site.positions.start + 1]
    if close not in site.alignment.literal or site.alignment.lasts[close] != last + 1:
        return "a macro hides where its condition ends"
    condition = Excerpt(source.starts[first], source.ends[last], source.one_line(first, last))
    refusals = _why_needed(site, node.iftrue, node.iffalse), _why_needed(site, node.iffalse, node.iftrue)
    operator = node.cond.op if isinstance(node.cond, c_ast.BinaryOp) else ""
    return Branch(source.starts[site.keyword], condition, operator, refusals)


def _tests_settings(function: Function, node: Node) -> bool:
    if function.constant(node) is not None:
        return True
    if is_unary(node, "!"):
        return _tests_settings(function, node.expr)
    if is_binary(node, "&&", "||", "&", *COMPARISONS):
        sides = node.left, node.right
        is_plain = node.op in ("&&", "||") or any(function.constant(side) is not None for side in sides)
        return is_plain and all(_tests_settings(function, side) for side in sides)
    return function.type_of(node).kind == "int" and _is_setting(function, node)


def _is_setting(function: Function, node: Node) -> bool:
    """Whether an lvalue is a variable or a member that the function never changes, or a first copy of one."""
    if function.type_of(node).volatile or path(function, node) in effects_of(function, function.node.body).writes:
        return False
    if isinstance(node, c_ast.StructRef) or is_unary(node, "&"):
        return _is_setting(function, children(node)[0])
    symbol = function.symbols.get(node)
    if not symbol or symbol.storage != "local" or symbol.declaration is None:
        return symbol is not None
    value = symbol.declaration.init
    is_copy = value is not None and symbol.is_private and function.symbols.get(value) is not symbol
    return is_copy and (_tests_settings(function, value) if symbol.type.kind == "int" else _is_setting(function, value))


def _why_needed(site: Site, branch: Node | None, other: Node | None) -> str | None:
    """Return why the `other` branch cannot always run in place of this one; None if it can."""
    if branch is None or not find_all(branch, c_ast.FuncCall, *LOOPS):
        return "that would leave out no call and no loop"
    return next((site.with_line(node, reason) for node, reason in _obstacles(site, branch, other)), None)


def _obstacles(site: Site, branch: Node, other: Node | None) -> Iterator[tuple[Node, str]]:
    function, left, forced = site.function, "the branch that would be left out", "the branch that would always run"
    for arm, name, allowed in ((branch, left, _COMPUTES), (other, forced, _COMPUTES | Does.UNKNOWN)):
        if arm is not None and (does := callees.of_code(function, arm).does & ~allowed):
            yield callees.culprit(function, arm, does), f"{name} {does.words}"
        if (jumps_in(arm) or labels_in(arm)) and not (_returns(branch) and _returns(other)):
            yield site.node, f"{name} has a jump, so the condition may guard what follows"
    settings = {path(function, each) for each in walk(site.node.cond) if function.type_of(each).kind == "int"}
    for node in set(walk(function.node.body)).difference(walk(site.node.cond, branch)):
        if is_lvalue(node) and function.constant(node) is None and path(function, node) in settings:
            yield site.node, "other code of the function reads the setting, and may rely on the branch that it chose"
    tested, own, others = (touches_of(function, each) for each in (site.node.cond, branch, other))
    if other is not None and function in callees.of_code(function, other).reached:
        yield site.node, f"{forced} calls its own function, and the condition may be what ends that"
    for number, touch in enumerate(others):
        is_set_here = _is_set_by(touch, others[: number + 1])
        is_free = touch.variable and (is_set_here or touch.variable.storage not in ("local", "parameter"))
        is_shared = is_free or any(not touch.objects.isdisjoint(each.objects) for each in own)
        if not is_shared or (touch.reads and touch.type.kind == "int" and any(map(touch.overlaps, tested))):
            yield touch.at, f"{forced} uses what the condition may guard"
    known = {risk for _, risk in _risks(site, branch, own)}
    for node, risk in _risks(site, other, others):
        if risk not in known:
            yield node, f"{forced} has an access, a divisor, a call or a loop that the condition may guard"
    yield from _unset_variables(site, branch, other)
    lost = (each for each in own if each.writes and not any(one.writes and one.overlaps(each) for one in others))
    sources = {root for each in lost for root in (*each.objects, root_of(function, each.node))}
    for node in Influence(function, function.node.body, sources).steered():
        if node not in walk(branch):
            yield node, f"{left} changes what is then an offset, a divisor or the end of a loop"
    for number, write in enumerate(own):
        is_plain = idioms.number_members(function, write.type) or (write.is_private and _is_set_by(write, others))
        if write.writes and (any(map(write.overlaps, tested)) or not is_plain):
            yield write.at, f"{left} sets more than numbers, or what the condition tests, so it may set something up"
        if write.kind == "set" and not _has_value(site, write, own[:number], others):
            yield write.at, f"{left} may be all that gives something its value"


def _risks(site: Site, arm: Node | None, touches: list[Touch]) -> Iterator[tuple[Node, Hashable]]:
    """Yield what may fail in a branch and its callees, with a key that is equal for code that is alike."""
    function = site.function
    for touch in touches:
        if not touch.is_argument and not touch.function.variable(touch.node):
            yield touch.at, (touch.type, *_spelling(touch.function, touch.node, site.node))
    reached = callees.of_code(function, arm).reached if arm else ()
    for inside, code in [(function, arm), *((each, each.node.body) for each in reached)]:
        for node in walk(code):
            at = node if inside is function else site.node
            if is_binary(node, "/", "%", "/=", "%=") and inside.type_of(node).kind == "int":
                yield from [] if inside.constant(divisor := children(node)[1]) else [(at, inside.words(divisor))]
            elif isinstance(node, LOOPS) and (node.cond is None or inside.constant(node.cond)):
                yield at, node
            elif isinstance(node, c_ast.FuncCall):
                given = [each for each in arguments(node) if inside.type_of(each).kind != "float"]
                if any(inside.type_of(each).is_pointer for each in given):
                    yield from ((at, ("given", inside.words(each))) for each in given)
                elif callees.name_of(inside, node) in (None, "unreachable"):
                    yield at, inside.words(node)


def _is_set_by(write: Touch, others: list[Touch]) -> bool:
    return any(each.kind == "set" and each.overlaps(write) for each in others)


def _returns(arm: Node | None) -> bool:
    last = children(arm)[-1] if isinstance(arm, c_ast.Compound) and children(arm) else arm
    return isinstance(last, c_ast.Return) and not labels_in(arm) and jumps_in(arm) == [last]


def _unset_variables(site: Site, branch: Node, other: Node | None) -> Iterator[tuple[Node, str]]:
    """Yield the reads of local variables that may have no value once the other branch always runs."""
    function, body = site.function, site.function.node.body
    parts = {part for part in _changed_in(function, body) if _starts_unset(part[0])}
    found = walk(body) if labels_in(body) else unset_reads(function, parts, body, without=branch)
    inside, changed = set(walk(branch)), {symbol for symbol, _ in _changed_in(function, branch)}
    for node in found:
        symbol = function.variable(node)
        if symbol and _starts_unset(symbol) and node not in inside and (symbol in changed or node in walk(other)):
            yield site.node, f"`{readable(symbol.name)}` may then be read before it is set"


def _changed_in(function: Function, code: Node) -> Iterator[Part]:
    places = (node.expr if is_unary(node, "&") else written(node) for node in walk(code))
    return filter(None, (part_of(function, place) for place in places if place is not None))


def _starts_unset(symbol: Symbol) -> bool:
    return symbol.storage == "local" and getattr(symbol.declaration, "init", None) is None


def _has_value(site: Site, write: Touch, earlier: list[Touch], others: list[Touch]) -> bool:
    """Whether what a branch assigns has a true value without it. An integer's initialiser may be a placeholder."""
    variable = write.variable if write.is_own and part_of(write.function, write.node) else None
    if variable and (write.type.kind == "float" or _is_set_by(write, others) or is_dead_after(site, variable)):
        return True  # `_unset_variables` sees to the rest
    first = next((each for each in earlier if each.overlaps(write)), write)
    if first.reads and _place(first, site.node)[0] == _place(write, site.node)[0]:
        return True
    for each in (each for each in others if each.writes and each.overlaps(write)):
        is_unknown = each.is_argument and Does.UNKNOWN in callees.of_call(site.function, each.at).does
        if is_unknown or _place(each, site.node) == _place(write, site.node):
            return True
    return False


def _place(touch: Touch, statement: Node) -> list[Hashable]:
    function = touch.function  # a call's other arguments count too
    return _spelling(function, function.parents[touch.node] if touch.is_argument else touch.node, statement)


def _spelling(function: Function, node: Node, statement: Node) -> list[Hashable]:
    """Return the words of a node, and of the loops' and branches' headers around it within a statement."""
    outer = function.around(node, statement)
    parts = [node, *(getattr(each, name, None) for each in outer for name in ("init", "cond", "next"))]
    return [function.words(each) for each in parts if each]
