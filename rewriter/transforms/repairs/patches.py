"""Groups the stores that a fill can make into patches: C text for their places, and for what is around them."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace

from looppunch.rewriter.analysis.evaluation import Control, Store
from looppunch.rewriter.analysis.shape import agreed
from looppunch.rewriter.analysis.terms import ONE, ZERO, K, Term, arithmetic, literal, make
from looppunch.rewriter.analysis.tracing import Trace
from looppunch.rewriter.frontend.scopes import Function
from looppunch.rewriter.frontend.symbols import INT, Type

SHORTEST_ROW = 16  # bytes; a row is filled so many at a time, which compilers vectorise even at -O2


@dataclass(frozen=True)
class Level:
    """An inner loop whose counter is `word` and that runs `text` times, or with no word a condition."""

    text: str
    word: str | None


@dataclass(frozen=True)
class Cell:
    """`blend` is byte, small, narrow, wide, real, packed, or copy for what has no values between two others.

    It has no `type` if it is copied, or if its type differs between the loop's uses.
    """

    place: str
    blend: str
    type: str
    previous: str | None = None  # the same cell one step back in an uneven inner loop


@dataclass(frozen=True)
class Patch:
    """The cells that are stored under the same levels."""

    levels: tuple[Level, ...]
    cells: tuple[Cell, ...]
    length: str | None  # of the row that starts at its one cell
    present: str | None = None  # whether iteration k has the cells, where that depends on k
    continues: str | None = None  # whether a cell that neither neighbour has can repeat its `previous`


def fillable_stores(trace: Trace) -> list[Store]:
    """Return the stores that every iteration makes, at places that can be worked out again from its number."""
    return [simple for store in trace.stores if (simple := _simplified(store)) and _is_fillable(trace, simple)]


def for_all_types(uses: Sequence[tuple[Patch, ...]]) -> tuple[Patch, ...] | None:
    """Return patches that name no type, if those of a loop's uses differ in nothing but their cells' types."""

    def untyped(patch: Patch) -> Patch:
        return replace(patch, cells=tuple(replace(cell, blend="", type="") for cell in patch.cells))

    if not agreed(tuple(map(untyped, patches)) for patches in uses):
        return None
    return tuple(
        replace(alike[0], cells=tuple(map(_common_cell, zip(*(patch.cells for patch in alike), strict=True))))
        for alike in zip(*uses, strict=True)
    )


def _common_cell(cells: Sequence[Cell]) -> Cell:
    if agreed(cells):
        return cells[0]
    blends = {cell.blend for cell in cells}
    is_small = {cell.type for cell in cells} <= {"unsigned char", "unsigned short"}
    blend = "narrow" if blends <= {"byte", "narrow"} else "real" if blends == {"real"} else "copy"
    return replace(cells[0], blend="small" if is_small else blend, type="")


def patches_of(trace: Trace, stores: list[Store], forms_rows: Callable[[Type], bool]) -> tuple[Patch, ...]:
    everywhere = {store.place.key for store in stores if not store.controls}
    packed = {store.place.key for store in stores if store.packed}
    groups: dict[tuple[Level, ...], tuple[tuple[Control, ...], dict[object, Term]]] = {}
    for store in stores:
        if not store.controls or store.place.key not in everywhere:
            _, places = groups.setdefault(_levels(trace, store.controls), (store.controls, {}))
            for place in _numbers_in(trace.site.function, store.place):
                places.setdefault(place.key, place)
    cells = ((controls, list(places.values())) for controls, places in groups.values())
    return tuple(
        (forms_rows(places[0].type) and _row(trace, controls, places)) or _patch(trace, controls, places, packed)
        for controls, places in cells
    )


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


def _row(trace: Trace, controls: tuple[Control, ...], places: list[Term]) -> Patch | None:
    if not (row := _as_row(places, controls)):
        return None
    first, length, around = row
    if length.op == "?:" and length.args[2] is ZERO and length.args[0].args == (length.args[1], ZERO):
        length = length.args[1]  # the template tests that it is positive
    cell = Cell(trace.text(first), _blend(first.type), first.type.name)
    return Patch(_levels(trace, around), (cell,), trace.text(length))


def _patch(trace: Trace, controls: tuple[Control, ...], places: list[Term], packed: set[Hashable]) -> Patch:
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
    """Return the first place, the length and the outer controls of places that form one unbroken run."""
    if any(place.op != "[]" or place.type != places[0].type for place in places):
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
