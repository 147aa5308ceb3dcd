"""Shows that a loop's iterations may run in any order: each reads nothing that another writes, and only stores.

The loop's *cursors* are left out: what its header, its bookkeeping and its carried positions move. A pass over the
loop that runs only those brings them to any iteration.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from itertools import combinations

from pycparser import c_ast

from looppunch.rewriter.analysis import callees, idioms, ownership
from looppunch.rewriter.analysis.carried import find_carried
from looppunch.rewriter.analysis.effects import effects_of, path, reads
from looppunch.rewriter.analysis.evaluation import Store
from looppunch.rewriter.analysis.library import Does
from looppunch.rewriter.analysis.liveness import is_dead_after
from looppunch.rewriter.analysis.site import Site
from looppunch.rewriter.analysis.terms import Term, arithmetic
from looppunch.rewriter.analysis.tracing import Trace
from looppunch.rewriter.analysis.unset import Part, first_unset_read, part_of
from looppunch.rewriter.frontend.pragmas import written_pragmas
from looppunch.rewriter.frontend.scopes import Function
from looppunch.rewriter.frontend.source import readable
from looppunch.rewriter.frontend.symbols import Symbol
from looppunch.rewriter.frontend.tree import Node, children, find_all, walk, written

Obstacle = tuple[Node, str]
_SHARES_OUT = re.compile(r"#\s*pragma\s+omp\s+(?:parallel\s+)?for\b(?!.*\b(?:ordered|collapse|reduction)\b)")


def cursor_writes(trace: Trace) -> list[Node]:
    """Return the assignments and increments that move the cursors, in the order of the text."""
    site = trace.site
    moves = {*walk(site.node.cond, site.step, *find_carried(site, trace.bookkeeping)), *trace.bookkeeping.writes}
    writes = (node for node in walk(site.node) if node in moves and written(node) is not None)
    return [node for node in writes if not _is_temporary(site, written(node))]


def _is_temporary(site: Site, target: Node) -> bool:
    """Whether each iteration has a variable to itself, as it has an inner loop's counter."""
    function = site.function
    if function.variable(target) in site.effects.declared:
        return True
    is_steering = path(function, target) in reads(function, site.node.cond) | reads(function, site.step)
    part = None if is_steering else part_of(function, target)
    return part is not None and part[0].is_private and first_unset_read(function, site.node.stmt, [part]) is None


def obstacle(trace: Trace, stores: Sequence[Store]) -> Obstacle | None:
    """Return what may tie the iterations to their order, given the stores that are their results."""
    checks = (_effects, _cursors, _memory, _variables, _early_reads)
    return next((found for check in checks for found in check(trace, stores)), None)


def _effects(trace: Trace, stores: Sequence[Store]) -> Iterator[Obstacle]:
    function, body = trace.site.function, trace.site.node.stmt
    if does := callees.of_code(function, body).does & Does.IO:
        yield callees.culprit(function, body, does), f"it {does.words}"
    for call in trace.unfollowed:
        if does := callees.of_call(call.function, call.node).does & Does.GLOBALS:
            yield call.at, f"it {does.words}"
    if Does.UNKNOWN in callees.of_code(function, body).does:
        vouched = _vouched_calls(trace.site)
        others = [call for call in trace.site.effects.calls if call not in vouched]
        for call in (call for call in others if Does.UNKNOWN in callees.of_call(function, call).does):
            yield call, f"it {Does.UNKNOWN.words}"
        if callees.has_assembly(function, body):
            yield body, "it has assembly"


def _vouched_calls(site: Site) -> list[Node]:
    """Return the calls of unseen code that are made for their values, if the program says that it may be run afresh.

    It does if the loop is the work of an OpenMP `for`, whether or not the build enables that. Those iterations run in
    any order and on any thread, so no run of this loop relies on what an earlier one left. A pass is such a run.
    If the loop is that `for` itself, the same word covers calls that are made for their effects.
    """
    function, marks = site.function, dict(site.stream.marks)
    unseen = [call for call in site.effects.calls if Does.UNKNOWN in callees.of_call(function, call).does]
    if any(map(_SHARES_OUT.match, site.pragmas)):
        return unseen
    outer = block = function.parents[site.node]
    if isinstance(block, c_ast.Compound):
        outer = function.parents.get(block)
        setup = effects_of(function, *children(block)[: children(block).index(site.node)])
        if setup.calls or setup.stored or setup.shared:
            return []
    mark = marks.get(function.syntax.position(outer)) if isinstance(outer, c_ast.For) else None
    if mark is None or mark[0] != marks[site.positions.start][0]:
        return []
    if not any(map(_SHARES_OUT.match, written_pragmas(site.source, mark[1])[1])):
        return []
    return [call for call in unseen if not idioms.stands_alone(function, call)]


def _cursors(trace: Trace, stores: Sequence[Store]) -> Iterator[Obstacle]:
    site, function, moves = trace.site, trace.site.function, cursor_writes(trace)
    header = [site.node.cond, site.step]
    for call in effects_of(function, *header).calls:
        yield call, "its header makes a call"
    cursors = {path(function, written(move)) for move in moves}
    needed = cursors.union(*(reads(function, node) for node in (*header, *moves)))
    for key, writes in site.effects.writes.items():
        is_steering = key in needed and function.variable(written(writes[0])) not in site.effects.declared
        for write in (write for write in writes if is_steering and write not in moves):
            yield write, f"its work sets `{readable(site.text(written(write)))}`, which steers the loop"
    steering = set(walk(*header, *moves))
    for access in trace.accesses:
        if access.at in steering and any(access.place.overlaps(store.place) for store in stores):
            yield access.at, "what it stores steers the loop"


def _memory(trace: Trace, stores: Sequence[Store]) -> Iterator[Obstacle]:
    """Yield each write that is not to a result, a cursor, the iteration's own memory, or a variable by its name."""
    site, reason = trace.site, "it writes something that other iterations may use"
    results, vouched = {store.place.key for store in stores}, _vouched_calls(site)
    for store in stores:
        if not store.place.steps_with_k:
            yield store.at, "its place does not move in even steps, so two iterations may store to one"
    for one, other in combinations(stores, 2):
        if one.place.region == other.place.region and not _is_near(one.place, other.place):
            yield other.at, "the distance between its stores is not known, so two iterations may store to one place"
    for node in ownership.writes_in(site.function, site.node.stmt):
        if node in vouched or (written(node) is not None and part_of(site.function, written(node))):
            continue
        made = [access for access in trace.accesses if access.at is node and access.kind not in ("read", "escape")]
        if node not in cursor_writes(trace) and not (made and all(each.place.key in results for each in made)):
            yield node, reason
        for call in (call for call in trace.unfollowed if call.at is node):
            owners = ownership.writes_in(call.function, call.node).get(call.node, ())
            if any(depth or not symbol or symbol.storage != "local" or call.node is node for symbol, depth in owners):
                yield node, reason


def _is_near(one: Term, other: Term) -> bool:
    """Whether two places are a constant apart, as the channels of a pixel are."""
    while one.op == other.op == ".":
        one, other = one.args[0], other.args[0]
    return arithmetic("-", one.address(), other.address()).polynomial.keys() <= {frozenset()}


def _variables(trace: Trace, stores: Sequence[Store]) -> Iterator[Obstacle]:
    """Yield each use of a variable whose value may come from another iteration."""
    site, function, moves = trace.site, trace.site.function, cursor_writes(trace)
    parts: dict[Part, Node] = {}
    for write in (write for writes in site.effects.writes.values() for write in writes if write not in moves):
        part = part_of(function, written(write))
        if part and (part[0] not in site.effects.declared or part[0].storage != "local"):
            parts.setdefault(part, write)
    if (read := first_unset_read(function, site.node.stmt, parts)) is not None:
        yield read, f"it may read the `{readable(site.text(read))}` of an earlier iteration"
    inside = set(walk(site.node))
    for (symbol, _), write in parts.items():
        is_local = symbol.storage in ("local", "parameter")
        is_unused = is_local and (inside.issuperset(function.uses[symbol]) and not symbol.address_taken)
        if not (is_unused or is_dead_after(site, symbol) or (is_local and _vouched_calls(site))):
            yield write, f"the last value of `{symbol.name}` may be used elsewhere"


def _early_reads(trace: Trace, stores: Sequence[Store]) -> Iterator[Obstacle]:
    """Yield each call that is not followed and may look at the results."""
    reason = "a call may read what other iterations store"
    for access in (access for access in trace.accesses if access.kind == "escape"):
        near = (store.place for store in stores if access.place.overlaps(store.place))
        if any(not access.is_wider_than(place) for place in near):
            yield access.at, reason
    names = {_name(store.place.region or ()) for store in stores} - {None}
    for call in trace.unfollowed if names else ():
        if any(_mentions(callee, names) for callee in ownership.reached_from(call.function, call.node)):
            yield call.at, reason


def _name(region: Sequence[object]) -> str | None:
    """Return the member or global by which other functions would reach an array."""
    while region and region[-1] not in ("*", "[]"):
        region = region[:-1]
    last = next((step for step in reversed(region) if step not in ("*", "[]", "&")), None)
    return (last.name if last.storage == "global" else None) if isinstance(last, Symbol) else str(last)


def _mentions(callee: Function, names: Collection[str | None]) -> bool:
    members = (node.field.name for node in find_all(callee.node.body, c_ast.StructRef))
    return any(name in names for name in (*members, *(each.name for each in callee.uses if each.storage == "global")))
