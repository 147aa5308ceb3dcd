"""+scale: extrapolate what a loop adds to its sums.

A sum is a place that the loop only adds to. One that stays in one spot is noted before the loop and scaled after it,
so the loop itself is not touched. Cells that the data or an inner loop choose, as in a histogram, have no known
extent, so each addition to them is weighted instead.
"""

from collections.abc import Hashable
from dataclasses import dataclass, replace

from pycparser import c_ast

from looppunch.rewriter.bookkeeping import reads
from looppunch.rewriter.effects import path, written
from looppunch.rewriter.hook import Study
from looppunch.rewriter.repairs import idioms
from looppunch.rewriter.repairs.evaluation import Access
from looppunch.rewriter.repairs.terms import Term, make, overlap, steps_with_k
from looppunch.rewriter.repairs.tracing import Trace
from looppunch.rewriter.semantics import Function, Symbol, Type
from looppunch.rewriter.site import Excerpt, Site, jumps_in
from looppunch.rewriter.syntax import Node, walk


@dataclass(frozen=True)
class Sum:
    """`reach` says when its place is sure to exist: "always", once an iteration has "run", or only where it is
    "added" to, which is at `additions`. `tally` is the sum that counts its terms."""

    place: str
    type: Type
    reach: str
    additions: tuple[Excerpt, ...] = ()
    tally: int | None = None


@dataclass(frozen=True)
class Weighted:
    """An addition to a cell. It has the amounts that are added, or none if it is an increment."""

    type: Type
    whole: Excerpt
    amounts: tuple[Excerpt, ...]


@dataclass(frozen=True)
class Scale:
    sums: tuple[Sum, ...]
    cells: tuple[Weighted, ...]


def find_scale(study: Study, trace: Trace, carried: list[Node]) -> Scale | None:
    site = study.site
    control = {node for root in (site.node.cond, site.step, *carried) for node in walk(root)}
    control |= {advance.node for advance in study.bookkeeping.advances}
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
        additions = [access for access in additions if not steps_with_k(access.place)]
        if all(not access.place.open and trace.holds(access.place, place=True) for access in additions):
            for access in additions:
                fixed.setdefault(access.place.key, []).append(access)
        elif not _is_used(trace, additions[0].place, anywhere=True):
            weighted = {access.node: _weighted(site, access) for access in additions}
            cells.update(weighted if all(weighted.values()) else {})
    groups = [group for group in fixed.values() if not _is_used(trace, group[0].place, anywhere=False)]
    sums = _sums(trace, groups)
    found = Scale(sums, tuple(filter(None, cells.values())))
    if study.shape.parallel:  # threads can share nothing that changes
        return found if sums and not cells and all(total.reach != "added" for total in sums) else None
    return found if sums or cells else None


def _is_used(trace: Trace, place: Term, *, anywhere: bool) -> bool:
    """Whether the loop does more with a place than add to it. With `anywhere`, all of its array counts."""
    if trace.is_changed_by_calls(place):
        return True
    for access in trace.accesses:
        if access.kind == "add" or not overlap(access.place.region, place.region):
            continue
        whole = len(access.place.region or ()) < len(place.region or ())
        if access.kind == "escape" and whole:
            continue  # a call that is given the whole struct shows what it changes
        same = access.place.key == place.key or access.place.region != place.region
        if (anywhere or same or access.kind == "escape") and not _decides_exit(trace.site, access):
            return True
    return False


def _decides_exit(site: Site, access: Access) -> bool:
    """A partial sum may be compared with a limit, to leave the loop early."""
    node, parents = access.node, site.function.parents
    if access.kind != "read" or access.inlined or written(node) is not None:
        return False
    while isinstance(parents[node], c_ast.BinaryOp | c_ast.Cast):
        node = parents[node]
    branch = parents[node]
    jumps = jumps_in(branch) if isinstance(branch, c_ast.If) and branch.cond is node else []
    return any(not isinstance(jump, c_ast.Continue) for jump in jumps)


def _sums(trace: Trace, groups: list[list[Access]]) -> tuple[Sum, ...]:
    site, sums, sources = trace.site, [], []
    certain = {store.place.key for store in trace.stores if not store.scopes} if not site.jumps else set()
    for group in groups:
        place = group[0].place
        reach = "always" if _is_declared(place) else "run" if place.key in certain else "added"
        additions = [None if a.inlined else idioms.wrappable(site, a.node) for a in group] if reach == "added" else []
        if None in additions:
            continue
        members = site.function.members(place.type)
        numbers = [make(".", kind, place, text=name) for name, kind in members.items()] if members else [place]
        for number in numbers:
            if number.type.kind in ("int", "float"):
                sums.append(Sum(trace.text(number), number.type, reach, tuple(dict.fromkeys(filter(None, additions)))))
                sources.append(group)
    tallies = [n for n, group in enumerate(sources) if sums[n].type.kind == "int" and _counts(site.function, group)]
    for n, group in enumerate(sources):
        own = next((t for t in tallies if n not in tallies and _is_divided_by(site, group[0], sources[t][0])), None)
        sums[n] = replace(sums[n], tally=own)
    return tuple(sums)


def _is_declared(place: Term) -> bool:
    """Whether a place is a variable, or a part of one that needs no pointer or variable subscript to reach."""
    while place.op == "." or (place.op == "[]" and place.args[0].type.kind == "array" and place.args[1].op == "fixed"):
        place = place.args[0]
    return place.op == "name"


def _counts(function: Function, group: list[Access]) -> bool:
    for access in group:
        node = access.node
        if node.op not in ("++", "p++") and (access.inlined or node.op != "+=" or function.constant(node.rvalue) != 1):
            return False
    return True


def _is_divided_by(site: Site, total: Access, tally: Access) -> bool:
    """Whether a mean is taken. Where the caller would take it, it is enough that the two are added to together."""
    function = site.function
    if total.inlined or tally.inlined:
        return False
    if not (isinstance(tally.place.root, Symbol) and tally.place.root.is_private):
        return function.parents[total.node] is function.parents[tally.node]
    above, below = (path(function, written(access.node)) for access in (total, tally))
    for node in function.parents:
        if isinstance(node, c_ast.BinaryOp | c_ast.Assignment) and node.op in ("/", "/="):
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
