"""An edit whose strategy and rate are chosen at run time. It skips exactly what the static edit would."""

from dataclasses import dataclass
from typing import Any

from looppunch.rewriter import forms, hook
from looppunch.rewriter.assembly import Parts
from looppunch.rewriter.catalog import Catalog
from looppunch.rewriter.emitting import fill_parts, kind_of, namer
from looppunch.rewriter.rendering import exports
from looppunch.rewriter.spec import REPAIRS, Perforation, Refused

KINDS = ("exact", "stride", "skip-every", "cap", "drop-first", "drop-last", "random")
REPAIR_BITS = {repair: 1 << position for position, repair in enumerate(REPAIRS)}


@dataclass(frozen=True)
class Rule:
    """A setting as the C code reads it: an index into KINDS, and a rate's numerator and denominator."""

    kind: int
    part: int
    whole: int


def rule_of(perforation: Perforation) -> Rule:
    rate = perforation.rate or 1
    return Rule(KINDS.index(kind_of(perforation)), rate.numerator, rate.denominator)


def switchable_strategies(catalog: Catalog, loop_id: str) -> tuple[str, ...]:
    entry = catalog.entries[loop_id]
    if entry.shape is None or entry.loop.file in catalog.fragments:
        return ()  # a file that is included inside a function has no place for the run-time code
    fitting = []
    for strategy in entry.loop.strategies:
        try:
            forms.choose(entry.shape, strategy, None, guard=True)
        except Refused:
            continue
        fitting.append(strategy)
    return tuple(fitting)


def dynamic_parts(
    catalog: Catalog, loop_id: str, label: str, tally: str | None = None, additions: hook.Additions | None = None
) -> Parts:
    """`tally` names the variable that counts for the loop, where that is declared further out."""
    context = _context(catalog, loop_id)
    context["drops"] = "drop-last" in switchable_strategies(catalog, loop_id)
    return fill_parts("forms/dynamic.c.j2", label, additions or hook.Additions(), tally=tally, **context)


def switched_repairs(catalog: Catalog, loop_id: str) -> hook.Additions:
    """All the repairs that a loop takes, each under a test of its bit in the loop's setting."""
    entry, repairs = catalog.entries[loop_id], hook.repairs()
    if not entry.loop.repairs:
        return hook.Additions()
    context, shape = _context(catalog, loop_id), catalog.shape(loop_id)
    text = exports("runtime/repairs.c.j2", **context)
    total = context["counts"].total() if shape.count else None
    source = catalog.source(entry.loop.file)
    frame = hook.Frame(entry.loop.repairs, shape, source, namer(entry), text.begun, total, text.skips, switch=text.on)
    return repairs.emit(entry.findings, frame)


def _context(catalog: Catalog, loop_id: str) -> dict[str, Any]:
    entry, shape = catalog.entries[loop_id], catalog.shape(loop_id)
    context = {"shape": shape, "count": shape.count, "name": namer(entry), "tag": entry.tag.lower()}
    return {**context, "counts": exports("counts.c.j2", **context), "bits": REPAIR_BITS}
