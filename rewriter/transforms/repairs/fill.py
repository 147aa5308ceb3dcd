"""`+fill`: after the loop, give the skipped iterations' places values from their computed neighbours.

It fits a loop whose iterations are separate, and leave nothing behind but sums, scratch values, and numbers at places
that can be worked out again from k alone. The loop itself is not touched, so it keeps its real stride.
"""

import re
from dataclasses import dataclass, replace
from functools import lru_cache

from looppunch.rewriter.analysis import idioms
from looppunch.rewriter.analysis.evaluation import Access, Control
from looppunch.rewriter.analysis.footprints import are_separate
from looppunch.rewriter.analysis.library import Does
from looppunch.rewriter.analysis.site import Site
from looppunch.rewriter.analysis.terms import ZERO, K, make, placeholder
from looppunch.rewriter.analysis.touches import Touch
from looppunch.rewriter.analysis.tracing import Start, Trace
from looppunch.rewriter.emit.parts import Parts
from looppunch.rewriter.frontend.symbols import INT
from looppunch.rewriter.transforms.repair import Frame, Misfit, Repair, require_effects, require_no_state, traced
from looppunch.rewriter.transforms.repairs.patches import Patch, patches_of

MAX_CELLS = 64
_own_name_in = lru_cache(maxsize=16)(re.compile(r"\blp_(?:at\d*|lo|hi|by|left|to|block|[abinuv])\b").search)


@dataclass(frozen=True)
class Filling:
    patches: tuple[Patch, ...]
    starts: tuple[Start, ...]


class Fill(Repair):
    name = "fill"
    summary = "skipped elements are interpolated"
    template = "repairs/fill.c.j2"
    needs_neighbours = extrapolates = True
    interpolates = True

    @staticmethod
    def find(site: Site, trace: Trace | None) -> Filling:
        trace = traced(site, trace)
        if site.exits:
            raise Misfit(
                next(iter(site.jumps), site.node), "it may end early, and a fill could then pass the end of the array"
            )
        require_effects(site, site.node, Does.STORES | Does.GLOBALS | Does.UPDATES)
        stores = [store for store in map(_without_repeats, trace.stores) if _is_fillable(trace, store)]
        if not stores:
            raise Misfit(site.node, "it has no store of numbers that every iteration makes, at a place that k decides")
        _require_whole_iterations(trace, stores)
        patches = patches_of(trace, stores)
        if sum(len(patch.cells) for patch in patches) > MAX_CELLS:
            raise Misfit(stores[-1].node, f"each iteration stores to more than {MAX_CELLS} places")
        texts = [t for p in patches for t in (p.length, *(c.place for c in p.cells), *(v.text for v in p.levels)) if t]
        if taken := _own_name_in(site.source.text) or _own_name_in(" ".join(texts)):
            raise Misfit(site.node, f"its file uses the name `{taken[0]}`, which a fill needs for itself")
        return Filling(patches, tuple(start for start in trace.starts if placeholder(start.word) in "".join(texts)))

    def words(self, found: object) -> str:
        return "interpolates the rest" if self.interpolates else "copies the nearest into the rest"

    def emit(self, found: Filling, frame: Frame, parts: Parts) -> None:
        def named(word: str, k: str) -> str:
            return k if word == "at" else f"lp_{word}" if re.fullmatch(r"at\d+", word) else frame.name(word)

        def at(text: str, k: str) -> str:
            return re.sub(placeholder(r"(\w+)"), lambda match: named(match[1], k), text)

        variables = {"linear": self.interpolates, "at": at, "placeholder": placeholder}
        rendered = self.render(frame, parts, patches=found.patches, starts=found.starts, **variables)
        # A switchable tree holds both fills, which share their variables.
        parts.add(rendered, ["after"] if self.replaces in frame.repairs else ["declarations", "before", "after"])


class FillNearest(Fill):
    name = "fill-nearest"
    summary = "skipped elements copy a neighbour"
    replaces = Fill.name
    interpolates = False


def _without_repeats(store: Access) -> Access:
    """Return a store with each inner loop that only repeats it turned into the condition that the loop runs at all."""
    controls: list[Control] = []
    for control in reversed(store.controls):
        if control.ordinal is None or control.ordinal in store.place.open.union(*(c.term.open for c in controls)):
            controls.insert(0, control)
        elif not control.term.number:
            controls.insert(0, Control(make(">", INT, control.term, ZERO)))
    return replace(store, controls=tuple(controls))


def _is_fillable(trace: Trace, store: Access) -> bool:
    if trace.site.function.parents[store.node] in trace.control:
        return False
    if not store.place.moves_with_k or not idioms.number_members(trace.site.function, store.place.type):
        return False
    is_certain = all(K not in each.term.open and trace.is_reproducible(each.term) for each in store.controls)
    return is_certain and trace.is_reproducible(store.place, place=True)


def _require_whole_iterations(trace: Trace, stores: list[Access]) -> None:
    """Require that the stores are all that an iteration leaves for later, and that no other iteration uses them."""
    keys, others = {store.place.key for store in stores}, list[Touch]()
    for write in trace.work:
        places = [access.place for access in trace.accesses.get(write.node, ())] if write.is_own else []
        if places and all(place.key in keys for place in places):
            if write.in_union or not are_separate(trace, trace.near(write)):
                raise Misfit(write.at, "the places that it stores to are not shown to be each iteration's own")
            continue
        is_one_place = write.variable or (places and all(place.known and K not in place.open for place in places))
        is_scratch = is_one_place and not any(not place.known or K in place.open for place in places)
        is_read_back = write.is_own or any(each.reads for each in trace.near(write))
        is_sum = all(each.kind == "add" for each in trace.near(write)) and not any(p.moves_with_k for p in places)
        if not (is_sum or (is_scratch and is_read_back)):
            raise Misfit(write.at, "it has another store, which cannot be filled")
        others.append(write)
    require_no_state(trace, others)
