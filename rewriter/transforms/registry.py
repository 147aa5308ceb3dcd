"""The strategies and repairs that exist. Everything else learns of them here."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from looppunch.rewriter.analysis.shape import Shape
from looppunch.rewriter.analysis.site import Site
from looppunch.rewriter.analysis.tracing import Trace
from looppunch.rewriter.emit.parts import Parts
from looppunch.rewriter.emit.templates import render
from looppunch.rewriter.frontend.pragmas import is_openmp
from looppunch.rewriter.frontend.source import word_set
from looppunch.rewriter.transforms import repairs, strategies
from looppunch.rewriter.transforms.repair import Frame, Misfit, Repair
from looppunch.rewriter.transforms.strategy import Strategy

STRATEGIES: dict[str, Strategy] = {}
REPAIRS: dict[str, Repair] = {}
_PLAIN_CLAUSES = word_set(
    "pragma omp parallel for simd schedule private shared num_threads proc_bind if collapse reduction simdlen"
)


@dataclass(frozen=True)
class Offer:
    """A strategy and a set of repairs that fit a target."""

    strategy: str
    repairs: tuple[str, ...]


def register(*transformations: Strategy | Repair) -> None:
    """Add transformations. They are listed and searched in the order of registration."""
    for each in transformations:
        if each.name in STRATEGIES | REPAIRS or not re.fullmatch("[a-z][a-z0-9-]*", each.name):
            raise ValueError(f"the name {each.name!r} is taken, or is not lower-case letters, digits and hyphens")
        if isinstance(each, Strategy):
            STRATEGIES[each.name] = each
        else:
            REPAIRS[each.name] = each


def find_repairs(site: Site, trace: Trace | None) -> dict[str, Any]:
    """Return each repair's findings at one site, or why it does not fit. Those that share a `find` share its result."""
    if not all(map(_has_plain_clauses, site.pragmas)) or any(map(is_openmp, site.inner_pragmas)):
        reason = "it has an OpenMP clause or an inner construct that gives its variables another meaning"
        return dict.fromkeys(REPAIRS, site.with_line(site.node, reason))
    found = {}
    for find in dict.fromkeys(repair.find for repair in REPAIRS.values()):
        try:
            found[find] = find(site, trace)
        except Misfit as misfit:
            found[find] = site.with_line(misfit.node, misfit.reason)
    return {name: found[repair.find] for name, repair in REPAIRS.items()}


def _has_plain_clauses(pragma: str) -> bool:
    """Whether a loop's pragma leaves it, as seen from outside, as it is: no clause sets a variable or moves memory."""
    words = re.findall(r"\w+", re.sub(r"default\s*\(\s*shared\s*\)|\(.*?\)", " ", pragma))
    return not is_openmp(pragma) or _PLAIN_CLAUSES.issuperset(words)


def offers_for(shape: Shape, fitting: Collection[str]) -> Iterator[Offer]:
    """Yield each strategy that fits a loop, alone and with each set of the `fitting` repairs."""
    repair_sets = []
    for name in fitting if shape.can_set_up and shape.body and shape.body.end is not None else ():
        partners = (other for other in REPAIRS[name].combines_with if other in fitting)
        repair_sets += [(name,), *(tuple(sorted((name, other))) for other in partners)]
    for strategy in (strategy for strategy in STRATEGIES.values() if not strategy.refusal(shape)):
        yield Offer(strategy.name, ())
        if not strategy.leaves_loop(shape):
            yield from (Offer(strategy.name, names) for names in repair_sets)


def emit_repairs(frame: Frame, findings: Mapping[str, Any]) -> Parts:
    """Return what the frame's repairs add to its edit."""
    parts, shape, count = Parts(), frame.shape, frame.shape.count
    chosen = sorted((REPAIRS[name] for name in frame.repairs), key=lambda repair: not repair.combines_with)
    extrapolates = any(repair.extrapolates for repair in chosen)
    parts.counts_visits = extrapolates and not (count and not shape.exits and (count.start or count.proven))
    for repair in chosen:
        repair.emit(findings[repair.name], frame, parts)
    if extrapolates:
        counts = any(frame.name("count") in line for line in [*parts.before, *parts.top, *parts.after])
        enabled = [frame.enabled(repair.name) for repair in REPAIRS.values() if repair.extrapolates]
        trips = render("repairs/trips.c.j2", frame=frame, visits=parts.counts_visits, counts=counts, enabled=enabled)
        parts.add(trips, first=True)
    return parts


register(*strategies.BUILT_IN, *repairs.BUILT_IN)
