"""`+scale`: extrapolate what a loop adds to its sums.

A sum is a place that the loop only adds to. One that stays in one spot is noted before the loop and scaled after it,
so the loop itself is not touched. Cells that the data or an inner loop choose, as in a histogram, have no known
extent, so each addition to them is weighted instead.
"""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace

from pycparser import c_ast

from looppunch.rewriter.analysis import idioms
from looppunch.rewriter.analysis.bookkeeping import advances_in
from looppunch.rewriter.analysis.carried import find_carried
from looppunch.rewriter.analysis.effects import path, reads
from looppunch.rewriter.analysis.evaluation import Access
from looppunch.rewriter.analysis.site import Excerpt, Site
from looppunch.rewriter.analysis.terms import Term
from looppunch.rewriter.analysis.tracing import Trace
from looppunch.rewriter.emit.parts import Parts
from looppunch.rewriter.emit.splice import Splice
from looppunch.rewriter.frontend.symbols import Symbol, Type
from looppunch.rewriter.frontend.tree import Node, is_binary, jumps_in, walk, written
from looppunch.rewriter.transforms.repair import Frame, Repair
from looppunch.rewriter.transforms.repairs.fill import Fill
from looppunch.rewriter.transforms.repairs.fill_nearest import FillNearest


@dataclass(frozen=True)
class Sum:
    """A sum that stays in one place."""

    place: str
    type: Type
    reach: str  # when its place is sure to exist: "always", once an iteration has "run", or where it is "added" to
    additions: tuple[Excerpt, ...] = ()  # for "added"
    tally: int | None = None  # the index of the sum that counts its terms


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
    def find(site: Site, trace: Trace | None) -> Sums | None:
        sums, cells = _find_sums(site, trace) if trace else ((), ())
        needs_state = cells or any(total.reach == "added" for total in sums)  # which threads could not share
        return (sums, cells) if (sums or cells) and not (site.parallel and needs_state) else None

    def words(self, found: Sums) -> str:
        return "scales the sum to all" if len(found[0]) == 1 and not found[1] else "scales the sums to all"

    def needs_total(self, found: Sums) -> bool:
        return bool(found[0])

    def emit(self, found: Sums, frame: Frame, parts: Parts) -> None:
        sums, cells = found
        order = sorted(range(len(sums)), key=lambda n: sums[n].tally is None)
        rendered = self.render(frame, parts, sums=sums, cells=cells, order=order)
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


def _find_sums(site: Site, trace: Trace) -> Sums:
    control = set(walk(site.node.cond, site.step, *find_carried(site, trace.bookkeeping)))
    control |= {advance.node for advance in advances_in(trace.bookkeeping.steps)}
    regions: dict[Hashable, list[Access]] = {}
    for access in trace.accesses:
        kind = access.place.type
        if access.kind == "add" and kind.kind in ("int", "float", "struct") and not kind.volatile:
            regions.setdefault(access.place.region, []).append(access)
    fixed: dict[Hashable, list[Access]] = {}
    cells: dict[Node, Weighted | None] = {}
    for additions in regions.values():
        if any(access.node in control for access in additions):
            continue
        additions = [access for access in additions if not access.place.steps_with_k]
        if all(not access.place.open and trace.is_reproducible(access.place, place=True) for access in additions):
            for access in additions:
                fixed.setdefault(access.place.key, []).append(access)
        elif not _is_used(trace, additions[0].place, anywhere=True):
            weighted = {access.node: _weighted(site, access) for access in additions}
            cells.update(weighted if all(weighted.values()) else {})
    groups = [group for group in fixed.values() if not _is_used(trace, group[0].place, anywhere=False)]
    return _sums(trace, groups), tuple(filter(None, cells.values()))


def _is_used(trace: Trace, place: Term, *, anywhere: bool) -> bool:
    """Whether the loop does more with a place than add to it. With `anywhere`, all of its array counts."""
    if trace.is_changed_by_calls(place):
        return True
    for access in trace.accesses:
        if access.kind == "add" or not access.place.overlaps(place):
            continue
        if access.kind == "escape" and access.is_wider_than(place):
            continue  # a call that is given the whole struct shows what it changes
        same = access.place.key == place.key or access.place.region != place.region
        if (anywhere or same or access.kind == "escape") and not _decides_exit(trace.site, access):
            return True
    return False


def _decides_exit(site: Site, access: Access) -> bool:
    """Whether an access only compares a partial sum with a limit, to leave the loop early."""
    node, parents = access.node, site.function.parents
    if access.kind != "read" or access.inlined or written(node) is not None:
        return False
    while isinstance(parents[node], c_ast.BinaryOp | c_ast.Cast):
        node = parents[node]
    branch = parents[node]
    is_test = isinstance(branch, c_ast.If) and branch.cond is node
    return is_test and bool(jumps_in(branch, c_ast.Break, c_ast.Return, c_ast.Goto))


def _sums(trace: Trace, groups: list[list[Access]]) -> tuple[Sum, ...]:
    site, sums, sources = trace.site, [], []
    certain = {store.place.key for store in trace.stores if not store.controls} if not site.jumps else set()
    for group in groups:
        place = group[0].place
        reach = "always" if _is_declared(place) else "run" if place.key in certain else "added"
        additions = [None if a.inlined else idioms.wrappable(site, a.node) for a in group] if reach == "added" else []
        if None in additions:
            continue
        for number in place.members(site.function.members(place.type)) or [place]:
            if number.type.is_number:
                sums.append(Sum(trace.text(number), number.type, reach, tuple(dict.fromkeys(filter(None, additions)))))
                sources.append(group)

    def adds_one(access: Access) -> bool:
        is_addition = not access.inlined and access.node.op == "+="
        return site.function.constant(access.node.rvalue) == 1 if is_addition else access.node.op in ("++", "p++")

    tallies = [n for n, group in enumerate(sources) if sums[n].type.kind == "int" and all(map(adds_one, group))]
    for n, group in enumerate(sources):
        own = next((t for t in tallies if n not in tallies and _is_divided_by(site, group[0], sources[t][0])), None)
        sums[n] = replace(sums[n], tally=own)
    return tuple(sums)


def _is_declared(place: Term) -> bool:
    """Whether a place is a variable, or a part of one that needs no pointer or variable subscript to reach."""
    while place.op == "." or (place.op == "[]" and place.args[0].type.kind == "array" and place.args[1].op == "fixed"):
        place = place.args[0]
    return place.op == "name"


def _is_divided_by(site: Site, total: Access, tally: Access) -> bool:
    """Whether a sum is divided by a tally. If a caller can see the tally, it is enough that they grow together."""
    function = site.function
    if total.inlined or tally.inlined:
        return False
    if not (isinstance(tally.place.root, Symbol) and tally.place.root.is_private):
        return function.parents[total.node] is function.parents[tally.node]
    above, below = (path(function, written(access.node)) for access in (total, tally))
    for node in function.parents:
        if is_binary(node, "/", "/="):
            left, right = (reads(function, side) for side in node)
            if below in right and (above in left or not left):
                return True
    return False


def _weighted(site: Site, access: Access) -> Weighted | None:
    function, node, kind = site.function, access.node, access.place.type
    if access.inlined or kind.kind == "struct" or not idioms.stands_alone(function, node):
        return None
    added = idioms.addends(function, node) or []
    whole, amounts = site.excerpt(node), [site.excerpt(amount) for _, amount in added if amount is not None]
    if whole is None or None in amounts or idioms.is_in_header(site, node):
        return None
    text = site.source.text[whole.start : whole.end]
    if not amounts and not (text.startswith(("++", "--")) or text.endswith(("++", "--"))):
        return None  # a macro holds the operator
    return Weighted(kind, whole, tuple(filter(None, amounts)))
