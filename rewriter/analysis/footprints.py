"""Proves that the iterations of a loop use separate memory, or else finds what one of them hands on to the next.

An address must be affine: a base, plus k times a step, plus multiples of the inner loops' iteration numbers. Different
iterations then use different cells if all that one of them uses lies within less than one step.
"""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from itertools import product
from math import prod

from pycparser import c_ast

from looppunch.rewriter.analysis.effects import effects_of, path
from looppunch.rewriter.analysis.evaluation import Access
from looppunch.rewriter.analysis.terms import ONE, ORDINALS, ZERO, K, Term, arithmetic
from looppunch.rewriter.analysis.touches import Touch
from looppunch.rewriter.analysis.tracing import Trace
from looppunch.rewriter.analysis.unset import part_of, unset_reads
from looppunch.rewriter.frontend.tree import LOOPS, Node, find_all, jumps_in, walk

MOST_PLACES = 64  # in one array


@dataclass(frozen=True)
class _Footprint:
    """The cells from `low` to `high` when k is 0. `floors` are the least values of terms whenever it is used."""

    base: Hashable
    step: Term
    low: Term
    high: Term
    floors: dict[Hashable, int]


def are_separate(trace: Trace, touches: Sequence[Touch]) -> bool:
    """Whether no cell that one iteration uses through these touches is one that another iteration does."""
    if not all(each.is_own and each.node in trace.accesses for each in touches):
        return False
    accesses = list({access.key: access for each in touches for access in trace.accesses[each.node]}.values())
    is_stored_only = all(each.kind == "set" for each in touches)
    for clamped in (False, True) if len(accesses) <= MOST_PLACES else ():
        found = [each for access in accesses if (each := _footprint(trace, access, clamped))]
        if len(found) < len(accesses) or len({(each.base, each.step.key) for each in found}) > 1:
            continue
        gaps = [(arithmetic("-", a.high, b.low), a.floors | b.floors) for a, b in product(found, repeat=2)]
        step = found[0].step
        if is_stored_only and step.polynomial and not any(gap.polynomial for gap, _ in gaps):
            return True  # one cell: if the step turns out to be zero, a fill stores what is there already
        for length in (step, arithmetic("-", ZERO, step)):
            if all((_least(arithmetic("-", length, gap), floors) or 0) > 0 for gap, floors in gaps):
                return True
    return False


def _footprint(trace: Trace, access: Access, clamped: bool) -> _Footprint | None:
    """With `clamped`, an inner loop's trips are written as they are in the distance that it moves a pointer."""
    split = _split(access.place)
    if not split or not _is_affine(split[1]) or not trace.is_reproducible(access.place, place=True):
        return None
    base, offset = split
    origin = dict.fromkeys(ORDINALS, ZERO)
    low = high = first = offset.substitute(origin)
    steps = {each: arithmetic("-", offset.substitute(origin | {each: ONE}), first) for each in offset.open}
    loops = {loop.ordinal: loop.term for loop in access.controls if loop.ordinal in steps}
    if K not in steps or len(loops) < len(steps) - 1:
        return None
    floors = {part.key: 0 for part in offset.parts() if part.is_clamp}
    floors |= {each.key: 1 for trips in loops.values() for each in (trips, trips.at_least_zero())}
    for ordinal, trips in loops.items():
        span = arithmetic("*", steps[ordinal], arithmetic("-", trips.at_least_zero() if clamped else trips, ONE))
        if trips.open or not trace.is_reproducible(trips):
            return None
        if _is_positive(steps[ordinal], floors):
            high = arithmetic("+", high, span)
        elif _is_positive(arithmetic("-", ZERO, steps[ordinal]), floors):
            low = arithmetic("+", low, span)
        else:
            return None
    may_wrap = any(abs(times) >= 1 << 31 for step in steps.values() for times in step.polynomial.values())
    return None if may_wrap else _Footprint(base, steps[K], low, high, floors)


def _split(place: Term) -> tuple[Hashable, Term] | None:
    """Return the array and the subscript of the outermost element that k chooses: `a` and `k` for `a[k][j].x`."""
    while place.op in ("[]", "."):
        base, offset = place.args[0], place.args[-1]
        while place.op == "[]" and base.op in ("+", "-"):
            pointer, amount = base.args if base.args[0].type.is_pointer else base.args[::-1]
            base, offset = pointer, arithmetic(base.op, offset, amount)
        if place.op == "." or (base.type.kind == "array" and K in base.open):
            place = base
        elif base.type.kind == "array":  # two arrays of one kind are the same or lie apart, whatever chooses them
            return base.route, offset
        else:
            return None if base.open else (base.key, offset)
    return None


def _is_affine(term: Term) -> bool:
    if term.op == "*" and all(arg.open for arg in term.args):
        return False
    return not term.open or term.op == "ordinal" or (term.is_arithmetic and all(map(_is_affine, term.args)))


def _least(term: Term, floors: dict[Hashable, int]) -> int | None:
    """Return a value that a term cannot be below, if it only rises with parts that have floors."""
    least = 0
    for factors, times in term.polynomial.items():
        values = [floors.get(frozenset([(frozenset([(atom, 1)]), 1)])) for atom, _ in factors]
        if None in values or (factors and times < 0):
            return None
        least += times * prod(value or 0 for value in values)
    return least


def _is_positive(term: Term, floors: dict[Hashable, int]) -> bool:
    return (least := _least(term, floors)) is not None and least >= 0


def handed_on(trace: Trace, writes: Iterable[Touch]) -> Node | None:
    """Return where an iteration may read what one of these writes left in an earlier one, but for sums and records."""
    site = trace.site
    for write in {each.key: each for each in writes}.values():
        near = trace.near(write)
        reads = [each for each in near if each.reads]
        if all(each.kind == "add" for each in near) or all(_keeps_record(trace, each) for each in reads):
            continue
        if write.is_private:
            parts = filter(None, (part_of(site.function, each.node) for each in near if each.writes))
            read = next(iter(unset_reads(site.function, list(parts), site.node.cond, site.node.stmt, site.step)), None)
        else:
            unset = (each.at for n, each in enumerate(near) if each.reads and not _is_set(trace, each, near[:n]))
            read = None if are_separate(trace, near) else next(unset, None)
        if read is not None:
            return read
    return None


def _keeps_record(trace: Trace, read: Touch) -> bool:
    """Whether a read decides nothing but the next value of its own place, as in `if (x > most) most = x;`."""
    if read.writes or not read.is_own:
        return False
    function, nodes = trace.site.function, (read.node, *trace.site.function.around(read.node))
    statement = next(each for each in nodes if isinstance(function.parents[each], (c_ast.Compound, *LOOPS)))
    effects = effects_of(function, statement)
    is_alone = list(effects.writes) == [path(function, read.node)] and not (effects.calls or jumps_in(statement))
    is_record = find_all(statement, c_ast.If, c_ast.TernaryOp) and not isinstance(statement, c_ast.Decl)
    return bool(is_alone and is_record and trace.site.effects.is_fixed_place(read.node))


def _is_set(trace: Trace, read: Touch, earlier: Sequence[Touch]) -> bool:
    """Whether the iteration itself has filled the scratch memory that it reads."""

    def keys(touch: Touch) -> set[Hashable]:
        return {access.place.key for access in trace.accesses.get(touch.node, ())}

    branches = [set(walk(each)) for each in find_all(trace.site.node.stmt, c_ast.If, c_ast.Switch, c_ast.TernaryOp)]
    for write in (each for each in earlier if not each.reads):
        is_certain = all(read.at in branch for branch in branches if write.at in branch)
        is_fixed = not any(K in access.place.open for access in trace.accesses.get(write.node, ()))
        if is_certain and (keys(write) == keys(read) or (is_fixed and not (write.is_own and read.is_own))):
            return True
    return False
