"""The conditions under which stores may be made after their loop, from their neighbours' values."""

from collections.abc import Hashable
from itertools import product

from pycparser import c_ast

from looppunch.rewriter.analysis import callees, idioms
from looppunch.rewriter.analysis.effects import path, reads
from looppunch.rewriter.analysis.evaluation import Access, Store
from looppunch.rewriter.analysis.library import Does
from looppunch.rewriter.analysis.lines import at_line
from looppunch.rewriter.analysis.site import Site
from looppunch.rewriter.analysis.terms import ONE, ORDINALS, ZERO, K, Polynomial, Term, arithmetic
from looppunch.rewriter.analysis.tracing import Trace
from looppunch.rewriter.frontend.tree import Node, children, find_all, is_lvalue, walk, written


def why_unfillable(trace: Trace, stores: list[Store]) -> str | None:
    site = trace.site
    if not stores:
        missed = (each.at for each in trace.accesses if each.kind != "read" and each.place.op != "name")
        reason = "it has no store that every iteration makes, at a place that its number decides"
        return at_line(site, next(missed, site.node), reason)
    if (node := exit_of(site) or _stopping_call(site)) is not None:
        return at_line(site, node, "it may end early, and a fill could then pass the end of the array")
    if does := callees.of_code(site.function, site.node.stmt).does & (Does.FREES | Does.THREADS):
        node = callees.culprit(site.function, site.node.stmt, does)
        return at_line(site, node, f"it {does.words}, so its stores cannot be made afterwards")
    for read in filter(None, (_read_elsewhere(trace, store) for store in stores)):
        return at_line(site, read.at, "an iteration may read what another stores")
    if access := _given_to_unknown_code(trace, stores):
        return at_line(site, access.at, "it passes what it stores to code that is not in this unit, which may free it")
    for one, other in product(stores, repeat=2):
        if _may_overlap(trace, one, other):
            return at_line(site, other.at, "the places that different iterations store to may overlap")
    return None


def exit_of(site: Site) -> Node | None:
    """Return a jump by which the body may leave the loop."""
    jumps = (jump for jump in site.jumps if not isinstance(jump, c_ast.Continue))
    return next(jumps, site.node) if site.exits else None


def _stopping_call(site: Site) -> Node | None:
    """Return a call that may not return.

    One into another unit counts if a test of a store's place decides on it, unless threads may run on past that test.
    """
    function, body, effects = site.function, site.node.stmt, site.effects
    targets = [written(writes[0]) for writes in effects.writes.values()]
    choosers = [site.node.cond, site.step, *(child for target in targets for child in children(target))]
    choosers += [call.args for call in effects.calls if callees.definition_of(function, call)]
    moving = {path(function, n) for n in walk(*choosers) if is_lvalue(n) and not effects.stability(n)}
    guards = (each for each in find_all(body, c_ast.If, c_ast.Switch) if moving & reads(function, each.cond))
    in_branches = set(walk(*guards))
    for call in site.effects.calls:
        is_unseen = not callees.definition_of(function, call) and Does.UNKNOWN in callees.of_call(function, call).does
        if is_unseen and call in in_branches and idioms.stands_alone(function, call) and not site.parallel:
            return call
    return callees.culprit(function, body, Does.STOPS) if Does.STOPS in callees.of_code(function, body).does else None


def _given_to_unknown_code(trace: Trace, stores: list[Store]) -> Access | None:
    function = trace.site.function
    for access in trace.accesses:
        is_near = access.kind == "escape" and any(store.place.region == access.place.region for store in stores)
        if is_near and any(K in load.open for load in access.place.loads(place=True)):  # a block of its own
            return access if Does.UNKNOWN in callees.of_code(function, trace.site.node.stmt).does else None
    return None


def _may_overlap(trace: Trace, one: Store, other: Store) -> bool:
    """Whether one iteration's store may be at the place of another iteration's.

    Sums must be shown to lie apart. Rows that are assigned are taken to, unless their subscripts show otherwise.
    """
    first, second = _moving_address(one.place), _moving_address(other.place)
    if one.place.region != other.place.region or first is None or second is None:
        return False
    step = arithmetic("-", _at(first, {K: ONE}), _at(first, {}))
    gaps = [arithmetic("-", a, b) for a in _ends(one, first) for b in _ends(other, second)]
    if not (one.plain and other.plain) and not _is_assigned(trace, one, other):
        return not all(_is_shorter(gap, step) for gap in gaps)
    inner_steps = [arithmetic("-", _at(first, {each: ONE}), _at(first, {})) for each in first.open - {K}]
    if any(inner.key == step.key for inner in inner_steps):
        return True
    stride, distances = _constant(step), [abs(_constant(gap) or 0) for gap in gaps]
    reach = abs(stride or 0) * (trace.trips or 1 << 64)
    return any(stride and 0 < distance < reach and distance % stride == 0 for distance in distances)


def _is_assigned(trace: Trace, *stores: Store) -> bool:
    """Whether the iteration itself assigns the places that it adds to."""
    assigned = {_keys(store.place)[0] for store in trace.stores if store.plain}
    return all(store.plain or _keys(store.place)[0] in assigned for store in stores)


def _moving_address(place: Term) -> Term | None:
    """Return the address of the outermost element that k chooses: that of `a[k]` for `a[k][j].x`."""
    found = None
    while K in place.open and place.op in ("[]", ".", "+", "-", "cast", "&"):
        found = place.address() if place.op == "[]" else found
        place = next((arg for arg in place.args if arg.type.kind != "int"), ZERO)
    return found


def _at(term: Term, values: dict[Term, Term]) -> Term:
    return term.substitute(dict.fromkeys(ORDINALS, ZERO) | values)


def _ends(store: Store, address: Term) -> list[Term]:
    """Return where a store is at the first and last iterations of its inner loops, when k is 0."""
    lasts = {each.ordinal: arithmetic("-", _at(each.term, {}), ONE) for each in store.controls if each.ordinal}
    corners = product(*((ZERO, last) for last in lasts.values()))
    return [_at(address, dict(zip(lasts, corner, strict=True))) for corner in corners]


def _constant(term: Term) -> int | None:
    return sum(term.polynomial.values()) if term.polynomial.keys() <= {frozenset()} else None


def _is_shorter(gap: Term, step: Term) -> bool:
    """Whether a distance is surely less than a step, whatever their signs. Sizes are taken to be positive."""
    distance, stride = _constant(gap), _constant(step)
    if distance == 0 or (distance is not None and stride is not None):
        return distance == 0 or abs(distance or 0) < abs(stride or 0)
    sign = -1 if min(step.polynomial.values(), default=0) < 0 else 1
    rooms = (arithmetic(op, step, gap).polynomial for op in "+-")
    return all(room and _is_positive({factors: sign * times for factors, times in room.items()}) for room in rooms)


def _is_positive(polynomial: Polynomial) -> bool:
    """Whether a polynomial is at least 1 whenever its variables are. Each product is then at least its own factors."""
    left = dict(polynomial)
    for factors in sorted((f for f in left if left[f] < 0), key=len, reverse=True):
        for larger in (f for f in left if left[f] > 0 and f >= factors):
            moved = min(left[larger], -left[factors])
            left[larger] -= moved
            left[factors] += moved
    return min(left.values()) >= 0 and sum(left.values()) > 0


def _read_elsewhere(trace: Trace, store: Store) -> Access | None:
    """Return where an iteration may read what another one stores, which the fill would write too late."""
    near = [access for access in trace.accesses if access.place.overlaps(store.place)]
    changed = [access.place for access in near if access.kind in ("set", "add", "update")]
    changed += [other.place for other in trace.stores]
    own = {key for place in changed if K in place.open for key in _keys(place)}
    for access in near:
        if access.kind == "read" and own.isdisjoint(_keys(access.place)):
            return access
        if access.kind == "escape" and not access.is_wider_than(store.place) and not access.place.steps_with_k:
            return access
    return None


def _keys(place: Term) -> list[Hashable]:
    """Return the keys of a place and of the structs that hold it, without telling inner loops apart."""
    key = place.substitute(dict.fromkeys(ORDINALS[2:], ORDINALS[1])).key
    return [key, *(_keys(place.args[0]) if place.op == "." else ())]
