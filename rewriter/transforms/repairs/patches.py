"""Groups the stores that a fill makes into patches: C text for their places, and for what is around them."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from looppunch.rewriter.analysis import idioms
from looppunch.rewriter.analysis.evaluation import Access, Control
from looppunch.rewriter.analysis.terms import ONE, ZERO, Term, arithmetic, literal, make
from looppunch.rewriter.analysis.tracing import Trace
from looppunch.rewriter.frontend.symbols import Type

SHORTEST_ROW = 16  # bytes; a row is filled so many at a time, which compilers vectorise even at -O2


@dataclass(frozen=True)
class Level:
    """An inner loop whose counter is `word` and that runs `text` times, or with no word a condition."""

    text: str
    word: str | None


@dataclass(frozen=True)
class Cell:
    """`blend` is byte, narrow, wide, real or packed."""

    place: str
    blend: str
    type: str


@dataclass(frozen=True)
class Patch:
    """The cells that are stored under the same levels."""

    levels: tuple[Level, ...]
    cells: tuple[Cell, ...]
    length: str | None = None  # of the row of bytes that starts at its one cell


def patches_of(trace: Trace, stores: Sequence[Access]) -> tuple[Patch, ...]:
    function = trace.site.function
    everywhere = {store.place.key for store in stores if not store.controls}
    values = ((store, getattr(function.parents[store.node], "rvalue", None)) for store in stores)
    packed = {store.place.key for store, value in values if value and idioms.packs_bytes(function, value)}
    groups: dict[tuple[Level, ...], tuple[tuple[Control, ...], dict[Hashable, Term]]] = {}
    for store in (store for store in stores if not store.controls or store.place.key not in everywhere):
        _, places = groups.setdefault(_levels(trace, store.controls), (store.controls, {}))
        for members in idioms.number_members(function, store.place.type) or ():
            place = store.place
            for name in members:
                place = make(".", function.members(place.type)[name], place, text=name)
            places.setdefault(place.key, place)

    def cell(place: Term) -> Cell:
        return Cell(trace.text(place), _blend(place.type, place.key in packed), place.type.name)

    return tuple(
        _row(trace, controls, list(places.values())) or Patch(levels, tuple(map(cell, places.values())))
        for levels, (controls, places) in groups.items()
    )


def _levels(trace: Trace, controls: Sequence[Control]) -> tuple[Level, ...]:
    return tuple(
        Level(trace.text(s.term), f"at{s.ordinal.root}") if s.ordinal else Level(trace.condition(s.term), None)
        for s in controls
    )


def _row(trace: Trace, controls: Sequence[Control], places: Sequence[Term]) -> Patch | None:
    """Return the patch for places that form one unbroken run of bytes."""
    if any(place.op != "[]" or place.type.name != "unsigned char" for place in places):
        return None
    if {_distance(place, places[0]).key for place in places} != {literal(n).key for n in range(len(places))}:
        return None
    first, inner = places[0], len(controls)
    length = step = ONE if len(places) == 1 else literal(len(places))
    while inner and (ordinal := controls[inner - 1].ordinal):
        start, trips = first.substitute({ordinal: ZERO}), controls[inner - 1].term
        if _distance(first, start).key != arithmetic("*", ordinal, step).key:
            break
        first, inner = start, inner - 1
        step, length = arithmetic("*", trips, step), arithmetic("*", trips.at_least_zero(), length)
    is_short = step.constant is not None and step.constant < SHORTEST_ROW
    if is_short or not length.known or not first.known:
        return None
    length = length.args[1] if length.is_clamp else length  # the template tests that it is positive
    cell = Cell(trace.text(first), "byte", first.type.name)
    return Patch(_levels(trace, controls[:inner]), (cell,), trace.text(length))


def _distance(place: Term, origin: Term) -> Term:
    return arithmetic("-", place.address(), origin.address())


def _blend(kind: Type, is_packed: bool) -> str:
    if kind.kind == "float" or (is_packed and kind.bits == 32):
        return "real" if kind.kind == "float" else "packed"
    return "byte" if kind.name == "unsigned char" else "narrow" if kind.bits <= 32 else "wide"
