"""`+scale`: extrapolate what a loop adds to its sums.

A sum is memory that nothing in the loop reads or writes, except to add to it. Either all of a loop's sums are scaled,
or it is refused. One that stays in one spot is noted before the loop and scaled after it, so the loop itself is not
touched. That needs all that was added, so where a sum may wrap round, what each iteration adds is also totalled in
64 bits; or if the sum has 64 bits, it gets a whole weight, which is right modulo that range. Cells that the data or an
inner loop choose, as in a histogram, get each addition weighted.
"""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace

from pycparser import c_ast

from looppunch.rewriter.analysis import callees, idioms
from looppunch.rewriter.analysis.effects import path, reads
from looppunch.rewriter.analysis.footprints import are_separate
from looppunch.rewriter.analysis.library import Does
from looppunch.rewriter.analysis.ranges import added_range
from looppunch.rewriter.analysis.site import Excerpt, Site
from looppunch.rewriter.analysis.terms import LONG, Term, arithmetic
from looppunch.rewriter.analysis.touches import Touch
from looppunch.rewriter.analysis.tracing import Trace
from looppunch.rewriter.emit.parts import Parts
from looppunch.rewriter.emit.splice import Splice
from looppunch.rewriter.frontend.symbols import Type
from looppunch.rewriter.frontend.tree import Node, is_binary, jumps_in
from looppunch.rewriter.transforms.repair import Frame, Misfit, Repair, require_effects, require_no_state, traced
from looppunch.rewriter.transforms.repairs.fill import Fill, FillNearest


@dataclass(frozen=True)
class Sum:
    """A sum that stays in one place."""

    place: str
    type: Type
    reach: str  # when its place is sure to exist: "always", once an iteration has "run", or where it is "added" to
    additions: tuple[Excerpt, ...] = ()  # for "added"
    tally: int | None = None  # the index of the sum that counts its terms
    may_fall: bool = False  # a term may be negative, so an unsigned sum's change is read as signed
    from_zero: bool = False  # it is 0 when the loop starts
    added_fits: bool | None = None  # what is added cannot wrap it round; by default, that holds unless it is unsigned

    @property
    def may_wrap(self) -> bool:
        return not (self.type.signed if self.added_fits is None else self.added_fits)

    @property
    def is_simple(self) -> bool:
        """Whether multiplying it by a ratio scales it, and a ratio of one leaves it as it is."""
        is_exact = self.type.kind == "float" or (self.type.signed and self.type.bits <= 32)
        return self.from_zero and self.tally is None and is_exact and not self.may_wrap


@dataclass(frozen=True)
class Weighted:
    """An addition to a cell. It has the amounts that are added, or none if it is an increment."""

    type: Type
    whole: Excerpt
    amounts: tuple[Excerpt, ...]


Sums = tuple[tuple[Sum, ...], tuple[Weighted, ...]]


class Scale(Repair):
    name = "scale"
    summary = "sums are scaled up"
    template = "repairs/scale.c.j2"
    extrapolates = True
    combines_with = (Fill.name, FillNearest.name)

    @staticmethod
    def find(site: Site, trace: Trace | None) -> Sums:
        trace = traced(site, trace)
        writes = (each for writes in site.effects.writes.values() for each in writes if each not in trace.control)
        if not any(idioms.addends(site.function, each) for each in writes):
            raise Misfit(site.node, "it has no place that it only adds to")
        if leaps := jumps_in(site.node.stmt, c_ast.Return, c_ast.Goto):
            raise Misfit(leaps[0], "it may be left by a jump that would pass the scaling")
        require_no_state(trace, [each for each in trace.work if each.is_own])
        alike = {each.key: trace.near(each) for each in trace.work if each.kind == "add"}
        alike = {key: near for key, near in alike.items() if all(each.kind == "add" for each in near)}
        shared = {key for key, near in alike.items() if not are_separate(trace, near)}
        added = [each for each in trace.work if each.key in alike]
        fixed, cells = _sort(trace, [each for each in added if each.key in shared])
        if not fixed and not cells:
            raise Misfit(site.node, "it has no place that it only adds to")
        if callees.has_hidden_code(site.function, site.node) or not all(each.is_private for each in added):
            require_effects(site, site.node, ~(Does.UNKNOWN | Does.THREADS | Does.FREES | Does.STOPS))
        sums = _sums(trace, fixed)
        if site.parallel and (cells or any(total.reach == "added" or total.may_wrap for total in sums)):
            raise Misfit(site.node, "a sum may wrap round, or needs other state that threads could not share")
        return sums, tuple(dict.fromkeys(_weighted(site, each) for each in cells))

    def words(self, found: Sums) -> str:
        return "scales the sum to all" if len(found[0]) == 1 and not found[1] else "scales the sums to all"

    def emit(self, found: Sums, frame: Frame, parts: Parts) -> None:
        sums, cells = found
        order = sorted(range(len(sums)), key=lambda n: sums[n].tally is None)
        means = [n if total.tally is None else total.tally for n, total in enumerate(sums)]  # each is scaled one way
        wrapping = {means[n] for n, total in enumerate(sums) if total.may_wrap and total.type.bits > 32}
        weighed, order = [n for n in order if means[n] in wrapping], [n for n in order if means[n] not in wrapping]
        rendered = self.render(frame, parts, sums=sums, cells=cells, order=order, weighed=weighed, long=LONG)
        parts.add(rendered)
        for n, total in enumerate(sums):
            parts.splices += _wrapped(total.additions, f"({rendered.note(n)} ")
        for cell in cells:
            parts.splices += _weighting(cell, rendered.weight(cell))


def _weighting(cell: Weighted, weight: str) -> list[Splice]:
    """Return splices that multiply an addition by a weight. Nested loops may each add theirs to the same one."""
    start, end, text = cell.whole.start, cell.whole.end, cell.whole.text
    if cell.amounts:
        return _wrapped(cell.amounts, f"{weight} * (")
    times = Splice(end, end, f" * {weight}", closes=True)
    if text.endswith(("++", "--")):
        return [Splice(end - 2, end, f" {text[-1]}= 1"), times]
    return [Splice(start, start + 2, ""), Splice(end - 1, end, f"{text[-1]} {text[0]}= 1"), times]


def _wrapped(excerpts: Iterable[Excerpt], opening: str) -> list[Splice]:
    pairs = ((Splice(at.start, at.start, opening), Splice(at.end, at.end, ")", closes=True)) for at in excerpts)
    return [splice for pair in pairs for splice in pair]


def _sort(trace: Trace, additions: list[Touch]) -> tuple[list[list[Touch]], list[Touch]]:
    """Return the additions to each sum that stays in one place, and those to cells."""
    fixed: dict[Hashable, list[Touch]] = {}
    function, cells = trace.site.function, []
    places = {key: _places(trace, one, additions) for key, one in {e.key: e for e in reversed(additions)}.items()}
    for touch in additions:
        terms = (term for _, term in idioms.addends(function, function.parents[touch.node]) or () if term)
        if touch.type.kind == "int" and any(function.type_of(term).kind == "float" for term in terms):
            raise Misfit(touch.at, "each addition is cut to an integer, so what it adds depends on the sum's sign")
        own = trace.accesses[touch.node][0].place
        if (near := places[touch.key]) and all(_is_same_or_apart(each, own) for each in near):
            fixed.setdefault(own.key, []).append(touch)
        else:
            cells.append(touch)
    if both := [each for group in fixed.values() for each in group if any(map(each.overlaps, cells))]:
        raise Misfit(both[0].at, "two of its sums may be one")
    return list(fixed.values()), cells


def _places(trace: Trace, touch: Touch, additions: list[Touch]) -> list[Term]:
    """Return the places that an addition may share memory with, or none if any of them moves."""
    near = trace.near(touch)
    if not all(each.is_own and each.node in trace.accesses for each in near) or set(near).difference(additions):
        raise Misfit(touch.at, "it adds to a sum in a call, or to one that may also be a position")
    if not touch.type.is_number or touch.type.volatile or touch.in_union:
        raise Misfit(touch.at, "it adds to something that is not a plain number")
    places = [access.place for each in near for access in trace.accesses[each.node]]
    if any(place.moves_with_k for place in places):
        raise Misfit(touch.at, "the iteration's number chooses the place that it adds to")
    is_fixed = all(not each.open and trace.is_reproducible(each, place=True) for each in places)
    return list({each.key: each for each in places}.values()) if is_fixed else []


def _is_same_or_apart(one: Term, other: Term) -> bool:
    """Whether two places are one, or are elements of one array at a known distance."""
    distance = arithmetic("-", one.address(), other.address())
    return one.key == other.key or (one.op == other.op == "[]" and bool(distance.constant))


def _sums(trace: Trace, groups: list[list[Touch]]) -> tuple[Sum, ...]:
    site, function, sums = trace.site, trace.site.function, []
    certain = {store.place.key for store in trace.stores if not store.controls} if not site.jumps else set()
    nodes = [[function.parents[each.node] for each in group] for group in groups]
    for group, additions in zip(groups, nodes, strict=True):
        place, variable = trace.accesses[group[0].node][0].place, group[0].variable
        if place.type.kind == "int" and place.type.bits < 32:
            raise Misfit(additions[0], "its sum is narrower than an int, and may be meant to wrap")
        reach = "always" if _is_declared(place) else "run" if place.key in certain else "added"
        excerpts = [idioms.wrappable(site, each) for each in additions] if reach == "added" else []
        if None in excerpts:
            raise Misfit(additions[0], "a macro or a loop's header holds an addition that is not always made")
        terms = (term for each in additions for _, term in idioms.addends(function, each) or () if term is not None)
        kind, (low, high) = place.type, added_range(trace, group)
        if kind.signed:  # it cannot overflow, but a conversion to its type may wrap
            common = (function.common_type(kind, function.type_of(term)) for term in terms)
            fits = kind.kind == "float" or all(each.signed and each.bits <= kind.bits for each in common)
        else:
            fits = max(-low, high) < 1 << (kind.bits - (low < 0))
        from_zero = bool(variable and place.op == "name" and idioms.starts_at_zero(site, variable))
        written_at = tuple(dict.fromkeys(filter(None, excerpts)))
        sums.append(Sum(trace.text(place), kind, reach, written_at, None, low < 0, from_zero, fits))

    def adds_one(node: Node) -> bool:
        return function.constant(node.rvalue) == 1 if node.op == "+=" else node.op in ("++", "p++")

    tallies = [n for n, total in enumerate(sums) if total.type.kind == "int" and all(map(adds_one, nodes[n]))]
    for n in set(range(len(sums))).difference(tallies):
        own = next((t for t in tallies if _is_divided_by(site, groups[n][0], groups[t][0])), None)
        sums[n] = replace(sums[n], tally=own)
    return tuple(sums)


def _is_declared(place: Term) -> bool:
    """Whether a place is a variable, or a part of one that needs no pointer or variable subscript to reach."""
    while place.op == "." or (place.op == "[]" and place.args[0].type.kind == "array" and place.args[1].op == "fixed"):
        place = place.args[0]
    return place.op == "name"


def _is_divided_by(site: Site, total: Touch, tally: Touch) -> bool:
    """Whether a sum is divided by a tally. If a caller can see the tally, it is enough that they grow together."""
    function, parents = site.function, site.function.parents
    if not tally.is_private:
        return parents[parents[total.node]] is parents[parents[tally.node]]
    above, below = path(function, total.node), path(function, tally.node)
    for node in function.parents:
        if is_binary(node, "/", "/="):
            left, right = (reads(function, side) for side in node)
            if below in right and (above in left or not left):
                return True
    return False


def _weighted(site: Site, touch: Touch) -> Weighted:
    function, node, kind = site.function, site.function.parents[touch.node], touch.type
    added = idioms.addends(function, node) or []
    whole, amounts = site.excerpt(node), [site.excerpt(amount) for _, amount in added if amount is not None]
    text = site.source.text[whole.start : whole.end] if whole else ""
    has_operator = amounts or text.startswith(("++", "--")) or text.endswith(("++", "--"))
    if not whole or None in amounts or not has_operator or idioms.is_in_header(site, node) or site.is_quoted(whole):
        raise Misfit(node, "a macro or a loop's header holds an addition that would need a weight")
    if kind.kind == "int" and any(term is not None and function.type_of(term).kind != "int" for _, term in added):
        raise Misfit(node, "each addition to its cells may be cut to an integer")
    return Weighted(kind, whole, tuple(filter(None, amounts)))
