"""`+scale`: extrapolate what a loop adds to its sums.

A sum is a place that the loop only adds to. One that stays in one spot is noted before the loop and scaled after it,
so the loop itself is not touched. Cells that the data or an inner loop choose, as in a histogram, have no known
extent, so each addition to them is weighted instead.
"""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace

from pycparser import c_ast

from looppunch.rewriter.analysis import callees, idioms
from looppunch.rewriter.analysis.carried import find_carried
from looppunch.rewriter.analysis.effects import path, reads
from looppunch.rewriter.analysis.evaluation import Access
from looppunch.rewriter.analysis.library import Does
from looppunch.rewriter.analysis.lines import at_line
from looppunch.rewriter.analysis.site import Excerpt, Site
from looppunch.rewriter.analysis.terms import LONG, Term
from looppunch.rewriter.analysis.tracing import Trace
from looppunch.rewriter.emit.parts import Parts
from looppunch.rewriter.emit.splice import Splice
from looppunch.rewriter.frontend.pragmas import is_openmp
from looppunch.rewriter.frontend.symbols import Symbol, Type
from looppunch.rewriter.frontend.tree import Node, is_binary, is_unary, jumps_in, walk, written
from looppunch.rewriter.transforms.repair import Frame, Repair, untraced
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
    may_fall: bool = False  # a term may be negative, so an unsigned sum's change is read as signed
    from_zero: bool = False  # it is 0 when the loop starts
    is_private: bool = False

    @property
    def is_simple(self) -> bool:
        """Whether multiplying it by a ratio scales it, and a ratio of one leaves it as it is."""
        is_exact = self.type.kind == "float" or (self.type.signed and self.type.bits <= 32)
        return self.from_zero and self.tally is None and is_exact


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
    def find(site: Site, trace: Trace | None) -> Sums | str:
        if trace is None:
            return untraced(site)
        sums, cells = _find_sums(site, trace)
        if not sums and not cells:
            return _why_no_sum(site, trace)
        if site.parallel and (cells or any(total.reach == "added" for total in sums)):
            return at_line(site, site.node, "its sums need state that threads could not share")
        if (shared := _may_share(site, sums)) is not None:
            return at_line(site, shared, "other threads may add to its sum, and their part would be scaled too")
        if narrow := {total.type for total in sums if total.type.kind == "int" and total.type.bits < 32}:
            added = (each.at for each in trace.accesses if each.kind == "add" and each.place.type in narrow)
            return at_line(site, next(added, site.node), "its sum is narrower than an int, and may be meant to wrap")
        return sums, cells

    def words(self, found: Sums) -> str:
        return "scales the sum to all" if len(found[0]) == 1 and not found[1] else "scales the sums to all"

    def emit(self, found: Sums, frame: Frame, parts: Parts) -> None:
        sums, cells = found
        order = sorted(range(len(sums)), key=lambda n: sums[n].tally is None)
        rendered = self.render(frame, parts, sums=sums, cells=cells, order=order, long=LONG)
        parts.add(rendered)
        for n, total in enumerate(sums):
            parts.splices += _wrapped(total.additions, f"({rendered.note(n)} ")
        for cell in cells:
            parts.splices += _weighting(cell, rendered.weight(cell))


def _why_no_sum(site: Site, trace: Trace) -> str:
    """Return a reason that names the first other use of something that the body adds to."""
    control = {*walk(site.node.cond, site.step), *trace.bookkeeping.writes}
    for added in (each for each in trace.accesses if each.kind == "add" and each.node not in control):
        uses = (each.at for each in trace.accesses if each.kind != "add" and each.place.overlaps(added.place))
        return at_line(site, next(uses, added.at), "it has no place that it only adds to")
    return at_line(site, site.node, "it has no place that it only adds to")


def _may_share(site: Site, sums: tuple[Sum, ...]) -> Node | None:
    """Return where the body locks, or might in another unit, around a sum that is not this thread's alone."""
    function = site.function
    if any(map(is_openmp, site.inner_pragmas)) and Does.THREADS in callees.of_code(function, site.node.stmt).does:
        return site.node
    for call in site.effects.calls if not all(total.is_private for total in sums) else ():
        does = callees.of_call(function, call).does
        if Does.THREADS in does or (Does.UNKNOWN in does and idioms.stands_alone(function, call)):
            return call
    return None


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
    control |= trace.bookkeeping.writes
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
        root = place.region[0] if place.region and reach == "always" else None
        is_private = isinstance(root, Symbol) and root.is_private
        from_zero = isinstance(root, Symbol) and place.op == "name" and idioms.starts_at_zero(site, root)
        may_fall = any(_may_fall(site, access) for access in group)
        for number in place.members(site.function.members(place.type)) or [place]:
            if number.type.is_number:
                total = Sum(trace.text(number), number.type, reach, tuple(dict.fromkeys(filter(None, additions))))
                sums.append(replace(total, may_fall=may_fall, from_zero=from_zero, is_private=is_private))
                sources.append(group)

    def adds_one(access: Access) -> bool:
        is_addition = not access.inlined and access.node.op == "+="
        return site.function.constant(access.node.rvalue) == 1 if is_addition else access.node.op in ("++", "p++")

    tallies = [n for n, group in enumerate(sources) if sums[n].type.kind == "int" and all(map(adds_one, group))]
    for n, group in enumerate(sources):
        own = next((t for t in tallies if n not in tallies and _is_divided_by(site, group[0], sources[t][0])), None)
        sums[n] = replace(sums[n], tally=own)
    return tuple(sums)


def _may_fall(site: Site, access: Access) -> bool:
    """Whether an addition subtracts, or adds something that may be negative."""
    function = site.function
    added = None if access.inlined else idioms.addends(function, access.node)
    return added is None or any(sign < 0 or (term is not None and _may_be_negative(site, term)) for sign, term in added)


def _may_be_negative(site: Site, term: Node) -> bool:
    function = site.function
    if is_binary(term, "+", "*", "/", ">>"):
        is_square = term.op == "*" and path(function, term.left) == path(function, term.right)
        return not is_square and any(_may_be_negative(site, side) for side in term)
    if isinstance(term, c_ast.FuncCall) and callees.name_of(function, term) in ("abs", "labs", "llabs"):
        return False
    is_difference = is_binary(term, "-") or is_unary(term, "-", "~")
    return is_difference or (function.type_of(term).signed and not isinstance(term, c_ast.Constant))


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
    if whole is None or None in amounts or idioms.is_in_header(site, node) or site.is_quoted(whole):
        return None
    if kind.kind == "int" and any(term is not None and function.type_of(term).kind != "int" for _, term in added):
        return None  # each addition is cut to an integer, and a whole weight is unsigned
    text = site.source.text[whole.start : whole.end]
    if not amounts and not (text.startswith(("++", "--")) or text.endswith(("++", "--"))):
        return None  # a macro holds the operator
    return Weighted(kind, whole, tuple(filter(None, amounts)))
