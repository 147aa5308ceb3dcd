"""+fill and +fill-nearest: after the loop, give the skipped iterations' places values from their computed neighbours.

A store can be filled if every iteration makes it, and if its place, the inner loops and the conditions around it can
all be worked out again from k alone. The loop itself is not touched, so it keeps its real stride.
"""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace

from looppunch.rewriter.hook import Study
from looppunch.rewriter.repairs.evaluation import Scope, Store
from looppunch.rewriter.repairs.rows import as_row
from looppunch.rewriter.repairs.terms import (
    ONE,
    ORDINALS,
    ZERO,
    K,
    Term,
    arithmetic,
    hole,
    loads,
    make,
    overlap,
    steps_with_k,
    substitute,
)
from looppunch.rewriter.repairs.tracing import Start, Trace
from looppunch.rewriter.semantics import INT, Function, Type

MAX_CELLS = 64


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
    """Cells under the same levels. `present` says whether iteration k has them, where that depends on k. If
    neither neighbour has them, as beside a short last block, they repeat their `previous` where `continues` holds."""

    levels: tuple[Level, ...]
    cells: tuple[Cell, ...]
    length: str | None  # of the row of bytes that starts at its one cell
    present: str | None = None
    continues: str | None = None


@dataclass(frozen=True)
class Fill:
    patches: tuple[Patch, ...]
    starts: tuple[Start, ...]


def find_fill(study: Study, trace: Trace) -> Fill | None:
    if study.shape.exits:
        return None  # the iterations that would have run are not known, so a fill could pass the end of an array
    stores = [tidy for store in trace.stores if (tidy := _tidied(store)) and _is_fillable(trace, tidy)]
    if not stores or any(_is_read_elsewhere(trace, store) for store in stores):
        return None
    everywhere = {store.place.key for store in stores if not store.scopes}
    packed = {store.place.key for store in stores if store.packed}
    groups: dict[tuple[Level, ...], tuple[tuple[Scope, ...], dict[object, Term]]] = {}
    for store in stores:
        if not store.scopes or store.place.key not in everywhere:
            _, places = groups.setdefault(_levels(trace, store.scopes), (store.scopes, {}))
            for place in _numbers_in(study.site.function, store.place):
                places.setdefault(place.key, place)
    patches = tuple(_patch(trace, scopes, list(places.values()), packed) for scopes, places in groups.values())
    if sum(len(patch.cells) for patch in patches) > MAX_CELLS:
        return None
    texts = "".join(
        text for p in patches for text in (p.length or "", *(c.place for c in p.cells), *(v.text for v in p.levels))
    )
    return Fill(patches, tuple(start for start in trace.starts if hole(start.word) in texts))


def _tidied(store: Store) -> Store | None:
    """A loop that only repeats the store becomes the condition that it runs at all. A sum of however many terms
    needs none, since its place has a value even if there are no terms."""
    scopes: list[Scope] = []
    for scope in reversed(store.scopes):
        needed = store.place.open.union(*(inner.term.open for inner in scopes))
        if scope.ordinal is None or scope.ordinal in needed:
            scopes.insert(0, scope)
        elif not scope.term.number and (store.plain or not _reads_data(scope.term)):
            scopes.insert(0, Scope(make(">", INT, scope.term, ZERO)))
    return replace(store, scopes=tuple(scopes)) if K in store.place.open else None


def _reads_data(term: Term) -> bool:
    return any(K in load.open for load in loads(term))


def _is_fillable(trace: Trace, store: Store) -> bool:
    place = store.place
    if place.type.volatile or place.type.kind == "pointer" or not trace.holds(place, place=True):
        return False
    for scope in store.scopes:
        if not trace.holds(scope.term) or _reads_data(scope.term):
            return False  # the data decide, so the neighbours may have stored nothing
        if K in scope.term.open and any(part.op in ("%", "and") and K in part.open for part in scope.term.parts()):
            return False
    return store.plain or steps_with_k(place)


def _is_read_elsewhere(trace: Trace, store: Store) -> bool:
    """Whether an iteration may read what another one stores, and so find a hole that is not yet filled."""
    near = [access for access in trace.accesses if overlap(access.place.region, store.place.region)]
    written = [access.place for access in near if access.kind in ("set", "add", "update")]
    written += [other.place for other in trace.stores]
    own = {_anonymous(holder) for place in written if K in place.open for holder in _holders(place)}
    for access in near:
        if access.kind == "read" and own.isdisjoint(map(_anonymous, _holders(access.place))):
            return True
        whole = len(access.place.region or ()) < len(store.place.region or ())
        if access.kind == "escape" and not whole and not steps_with_k(access.place):
            return True
    return False


def _holders(place: Term) -> Iterator[Term]:
    """A place, and the structs that it is a member of."""
    yield place
    if place.op == ".":
        yield from _holders(place.args[0])


def _anonymous(place: Term) -> object:
    """A key that does not tell inner loops apart."""
    return substitute(place, dict.fromkeys(ORDINALS[2:], ORDINALS[1])).key


def _one_back(scopes: tuple[Scope, ...]) -> dict[Term, Term]:
    """Steps back once in the inner loop whose length differs between iterations, if there is one."""
    uneven = {part for scope in scopes if K in scope.term.open for part in (scope.ordinal, *scope.term.open)}
    ordinal = next((scope.ordinal for scope in scopes if scope.ordinal and scope.ordinal in uneven), None)
    return {ordinal: arithmetic("-", ordinal, ONE)} if ordinal else {}


def _levels(trace: Trace, scopes: tuple[Scope, ...]) -> tuple[Level, ...]:
    return tuple(
        Level(trace.text(s.term), f"at{s.ordinal.root}") if s.ordinal else Level(trace.condition(s.term), None)
        for s in scopes
    )


def _patch(trace: Trace, scopes: tuple[Scope, ...], places: list[Term], packed: set[Hashable]) -> Patch:
    if row := as_row(places, scopes):
        first, length, around = row
        return Patch(_levels(trace, around), (Cell(trace.text(first), "byte", first.type.name),), trace.text(length))

    def all_of(tests: list[Term]) -> str | None:
        return " && ".join(f"({trace.condition(test)})" for test in tests) or None

    back, cells = _one_back(scopes), []
    for place in places:
        blend = "packed" if place.key in packed and place.type.kind == "int" else _blend(place.type)
        previous = trace.text(substitute(place, back)) if back else None
        cells.append(Cell(trace.text(place), blend, "" if blend == "copy" else place.type.name, previous))
    tests = [make("<", INT, scope.ordinal, scope.term) if scope.ordinal else scope.term for scope in scopes]
    earlier = [make(">", INT, ordinal, ZERO) for ordinal in back]
    earlier += [substitute(test, back) for test in tests if not test.open.isdisjoint(back)]
    present = all_of([test for test in tests if K in test.open])
    return Patch(_levels(trace, scopes), tuple(cells), None, present, all_of(earlier))


def _numbers_in(function: Function, place: Term) -> list[Term]:
    """A struct of numbers is blended member by member. Any other is copied whole."""
    tag = function.program.lookup(place.type.name) if place.type.kind == "struct" else None
    if tag is None or tag.overlapping or not tag.members:
        return [place]
    members = [make(".", kind, place, text=name) for name, kind in tag.members.items()]
    found = [number for member in members for number in _numbers_in(function, member)]
    plain = len(found) <= 16 and all(number.type.kind in ("int", "float") for number in found)
    return found if plain else [place]


def _blend(kind: Type) -> str:
    if kind.kind != "int":
        return "real" if kind.kind == "float" else "copy"
    return "byte" if kind.name == "unsigned char" else "narrow" if kind.bits <= 32 else "wide"
