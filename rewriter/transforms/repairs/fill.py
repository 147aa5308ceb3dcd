"""`+fill`: after the loop, give the skipped iterations' places values from their computed neighbours.

A store can be filled if every iteration makes it, and if its place, the inner loops and the conditions around it can
all be worked out again from k alone. The loop itself is not touched, so it keeps its real stride.
"""

import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace

from looppunch.rewriter.analysis.evaluation import Control, Store
from looppunch.rewriter.analysis.site import Site
from looppunch.rewriter.analysis.terms import ONE, ZERO, K, Term, arithmetic, literal, make, placeholder
from looppunch.rewriter.analysis.tracing import Start, Trace
from looppunch.rewriter.emit.parts import Parts
from looppunch.rewriter.frontend.scopes import Function
from looppunch.rewriter.frontend.symbols import INT, Type
from looppunch.rewriter.transforms.repair import UNTRACED, Frame, Repair
from looppunch.rewriter.transforms.repairs.fill_hazards import why_unfillable

MAX_CELLS = 64
SHORTEST_ROW = 16  # bytes; a row is filled so many at a time, which compilers vectorise even at -O2


@dataclass(frozen=True)
class Level:
    """An inner loop whose counter is `word` and that runs `text` times, or with no word a condition."""

    text: str
    word: str | None


@dataclass(frozen=True)
class Cell:
    """`blend` is byte, narrow, wide, real, packed, or copy for what has no values between two others."""

    place: str
    blend: str
    type: str
    previous: str | None = None  # the same cell one step back in an uneven inner loop


@dataclass(frozen=True)
class Patch:
    """The cells that are stored under the same levels."""

    levels: tuple[Level, ...]
    cells: tuple[Cell, ...]
    length: str | None  # of the row of bytes that starts at its one cell
    present: str | None = None  # whether iteration k has the cells, where that depends on k
    continues: str | None = None  # whether a cell that neither neighbour has can repeat its `previous`


class Fill(Repair):
    name = "fill"
    summary = "skipped elements are interpolated"
    template = "repairs/fill.c.j2"
    needs_neighbours = extrapolates = True
    interpolates = True

    @staticmethod
    def find(site: Site, trace: Trace | None) -> tuple[tuple[Patch, ...], tuple[Start, ...]] | str:
        if trace is None:
            return UNTRACED
        stores = [simple for store in trace.stores if (simple := _simplified(store)) and _is_fillable(trace, simple)]
        if reason := why_unfillable(trace, stores):
            return reason
        patches = _patches(trace, stores)
        if sum(len(patch.cells) for patch in patches) > MAX_CELLS:
            return f"each iteration stores to more than {MAX_CELLS} places"
        texts = [t for p in patches for t in (p.length, *(c.place for c in p.cells), *(v.text for v in p.levels)) if t]
        if taken := re.search(r"\blp_(?:at\d*|lo|hi|by|left|to|block|[abinuv])\b", site.source.text + "".join(texts)):
            return f"the code uses the name `{taken[0]}`, which a fill needs for itself"
        return patches, tuple(start for start in trace.starts if placeholder(start.word) in "".join(texts))

    def words(self, found: object) -> str:
        return "interpolates the rest" if self.interpolates else "copies the nearest into the rest"

    def emit(self, found: tuple[tuple[Patch, ...], tuple[Start, ...]], frame: Frame, parts: Parts) -> None:
        def named(word: str, k: str) -> str:
            return k if word == "at" else f"lp_{word}" if re.fullmatch(r"at\d+", word) else frame.name(word)

        def at(text: str, k: str) -> str:
            return re.sub(placeholder(r"(\w+)"), lambda match: named(match[1], k), text)

        variables = {"linear": self.interpolates, "at": at, "placeholder": placeholder}
        rendered = self.render(frame, parts, patches=found[0], starts=found[1], **variables)
        # A switchable tree holds both fills, which share their variables.
        parts.add(rendered, ["after"] if self.replaces in frame.repairs else ["declarations", "before", "after"])


def _patches(trace: Trace, stores: list[Store]) -> tuple[Patch, ...]:
    everywhere = {store.place.key for store in stores if not store.controls}
    packed = {store.place.key for store in stores if store.packed}
    groups: dict[tuple[Level, ...], tuple[tuple[Control, ...], dict[object, Term]]] = {}
    for store in stores:
        if not store.controls or store.place.key not in everywhere:
            _, places = groups.setdefault(_levels(trace, store.controls), (store.controls, {}))
            for place in _numbers_in(trace.site.function, store.place):
                places.setdefault(place.key, place)
    return tuple(_patch(trace, controls, list(places.values()), packed) for controls, places in groups.values())


def _simplified(store: Store) -> Store | None:
    """Return the store without the inner loops that only repeat it, or None if its place does not depend on k.

    Such a loop becomes the condition that it runs at all. A sum over data needs none: it has a value even if empty.
    """
    controls: list[Control] = []
    for control in reversed(store.controls):
        needed = store.place.open.union(*(inner.term.open for inner in controls))
        if control.ordinal is None or control.ordinal in needed:
            controls.insert(0, control)
        elif not control.term.number and (store.plain or not _reads_data(control.term)):
            controls.insert(0, Control(make(">", INT, control.term, ZERO)))
    return replace(store, controls=tuple(controls)) if K in store.place.open else None


def _reads_data(term: Term) -> bool:
    return any(K in load.open for load in term.loads())


def _is_fillable(trace: Trace, store: Store) -> bool:
    place = store.place
    if place.type.volatile or place.type.kind == "pointer" or not trace.is_reproducible(place, place=True):
        return False
    for control in store.controls:
        if not trace.is_reproducible(control.term) or _reads_data(control.term):
            return False  # the data decide, so the neighbours may have stored nothing
        if K in control.term.open and any(part.op in ("%", "and") and K in part.open for part in control.term.parts()):
            return False
    return store.plain or place.steps_with_k


def _one_back(controls: tuple[Control, ...]) -> dict[Term, Term]:
    """Return the substitution that goes one iteration back in the inner loop whose length varies with k, if any."""
    uneven = {part for control in controls if K in control.term.open for part in (control.ordinal, *control.term.open)}
    ordinal = next((control.ordinal for control in controls if control.ordinal and control.ordinal in uneven), None)
    return {ordinal: arithmetic("-", ordinal, ONE)} if ordinal else {}


def _levels(trace: Trace, controls: tuple[Control, ...]) -> tuple[Level, ...]:
    return tuple(
        Level(trace.text(s.term), f"at{s.ordinal.root}") if s.ordinal else Level(trace.condition(s.term), None)
        for s in controls
    )


def _patch(trace: Trace, controls: tuple[Control, ...], places: list[Term], packed: set[Hashable]) -> Patch:
    if row := _as_row(places, controls):
        first, length, around = row
        return Patch(_levels(trace, around), (Cell(trace.text(first), "byte", first.type.name),), trace.text(length))

    def all_of(tests: list[Term]) -> str | None:
        return " && ".join(f"({trace.condition(test)})" for test in tests) or None

    back, cells = _one_back(controls), []
    for place in places:
        blend = "packed" if place.key in packed and place.type.kind == "int" else _blend(place.type)
        previous = trace.text(place.substitute(back)) if back else None
        cells.append(Cell(trace.text(place), blend, "" if blend == "copy" else place.type.name, previous))
    tests = [make("<", INT, control.ordinal, control.term) if control.ordinal else control.term for control in controls]
    earlier = [make(">", INT, ordinal, ZERO) for ordinal in back]
    earlier += [test.substitute(back) for test in tests if not test.open.isdisjoint(back)]
    present = all_of([test for test in tests if K in test.open])
    return Patch(_levels(trace, controls), tuple(cells), None, present, all_of(earlier))


def _as_row(places: Sequence[Term], controls: tuple[Control, ...]) -> tuple[Term, Term, tuple[Control, ...]] | None:
    """Return the first byte, the length and the outer controls of places that form one unbroken run of bytes."""
    if any(place.op != "[]" or place.type.name != "unsigned char" for place in places):
        return None
    if any(K in control.term.open for control in controls):
        return None
    offsets = {_distance(place, places[0]).key for place in places}
    if offsets != {literal(offset).key for offset in range(len(places))}:
        return None
    first, inner = places[0], len(controls)
    length = step = ONE if len(places) == 1 else literal(len(places))
    while inner and (ordinal := controls[inner - 1].ordinal) and ordinal not in step.open:
        start, trips = first.substitute({ordinal: ZERO}), controls[inner - 1].term
        if _distance(first, start).key != arithmetic("*", ordinal, step).key:
            break
        first, inner = start, inner - 1
        step, length = arithmetic("*", trips, step), arithmetic("*", trips.at_least_zero(), length)
    short = step.polynomial.keys() <= {frozenset()} and sum(step.polynomial.values()) < SHORTEST_ROW
    return None if short or not length.known or not first.known else (first, length, controls[:inner])


def _distance(place: Term, origin: Term) -> Term:
    return arithmetic("-", place.address(), origin.address())


def _numbers_in(function: Function, place: Term) -> list[Term]:
    """Return the members of a small struct of numbers, which are blended one by one, or else the place itself."""
    tag = function.program.lookup(place.type.name) if place.type.kind == "struct" else None
    if tag is None or tag.overlapping or not tag.members:
        return [place]
    found = [number for member in place.members(tag.members) for number in _numbers_in(function, member)]
    plain = len(found) <= 16 and all(number.type.is_number for number in found)
    return found if plain else [place]


def _blend(kind: Type) -> str:
    if kind.kind != "int":
        return "real" if kind.kind == "float" else "copy"
    return "byte" if kind.name == "unsigned char" else "narrow" if kind.bits <= 32 else "wide"
