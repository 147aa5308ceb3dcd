"""What the searches choose among.

A ladder is one target with one strategy and one set of repairs, perhaps under one caller. Its rungs are rates that keep
ever less of the loop, and no two of them run the same number of the loop's profiled trips.
"""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace

from looppunch.driver.model.settings import SETTINGS
from looppunch.driver.profile.model import Profile
from looppunch.driver.search.evaluator import Variant
from looppunch.driver.search.rule import Array
from looppunch.rewriter.transforms.registry import REPAIRS, STRATEGIES, Offer
from looppunch.rewriter.transforms.spec import Perforation


@dataclass(frozen=True)
class Ladder:
    target: str
    rungs: tuple[Perforation, ...] = field(hash=False)
    kept: tuple[float, ...]  # the share of the loop that each rung runs

    @property
    def middle(self) -> int:
        """The rung to try first."""
        return min(range(len(self.kept)), key=lambda rung: abs(self.kept[rung] - 0.5))

    def cut(self, rungs: int) -> "Ladder":
        """Return its lowest rungs."""
        return Ladder(self.target, self.rungs[:rungs], self.kept[:rungs])


@dataclass(frozen=True)
class Space:
    """A target is tried while it holds `min_share` of the work left, and is among the `most` hottest."""

    profile: Profile
    ladders: tuple[Ladder, ...]
    min_share: float
    most: int

    def with_edits(self, edits: Variant) -> "Space":
        """Return the space with a ladder of one rung for each of these edits that is on none."""
        others = sorted(edits - {rung for ladder in self.ladders for rung in ladder.rungs}, key=str)
        kept = [min(0.999, _kept(each, self.profile.loops[each.target].trips)) for each in others]
        added = (Ladder(each.target, (each,), (share,)) for each, share in zip(others, kept, strict=True))
        return replace(self, ladders=(*self.ladders, *added))

    def share_of(self, target: str, own: Array, whole: float) -> float:
        """Return a loop's share of the `whole` work, callees included, given each watched loop's `own` work."""
        loops = self.profile.loops
        parts = [1.0 if name == target else loops[name].inside.get(target, 0) for name in self.profile.watched]
        return min(float(own @ parts) / whole, 0.999)

    def is_doubted(self, edit: Perforation) -> bool:
        """Return whether an edit may cost much of what it saves."""
        heat = self.profile.loops[edit.target]
        is_short = heat.share * self.profile.instructions < SETTINGS.short_body * heat.iterations
        return is_short or edit.is_of_branch or any(REPAIRS[name].needs_neighbours for name in edit.repairs)


def family_of(edit: Perforation) -> Hashable:
    """Return what is equal for edits that leave out the same stores and frees, and so mostly fail the same gates."""
    return edit.target, edit.repairs


def form_of(edit: Perforation) -> Hashable:
    """Return what is equal for edits that cost about the same beside the iterations that they run."""
    return edit.target, edit.repairs, edit.caller, STRATEGIES[edit.strategy].shortens_range


def size_of(edits: Iterable[Perforation]) -> int:
    """Return how many prices these edits pay. One that also changes a caller, or needs a hash, pays two."""
    return sum(1 + bool(each.caller or each.strategy == "random") for each in edits)


def singles_of(target: str, offers: Sequence[Offer], trips: float, *, paper: bool) -> list[Perforation]:
    """Return the perforations of a target that the searches other than `auto` try."""
    singles: list[Perforation] = []
    for offer in filter(_is_worth_trying, offers):
        if paper and (offer.repairs or not STRATEGIES[offer.strategy].in_paper):
            continue
        rates = STRATEGIES[offer.strategy].single_rates(trips)
        singles += (Perforation(target, offer.strategy, rate, offer.repairs) for rate in rates)
    return singles


def ladders_of(target: str, offers: Sequence[Offer], trips: float, caller: str | None = None) -> list[Ladder]:
    ladders = []
    for offer in filter(_is_worth_trying, offers):
        strategy = STRATEGIES[offer.strategy]
        others = [STRATEGIES[each.strategy] for each in offers if each.repairs == offer.repairs and each != offer]
        if any(other.name == strategy.family for other in others):
            continue
        settings = [(strategy.name, rate) for rate in strategy.ladder(trips)]
        for other in others:
            settings = other.join_ladder(strategy, settings)
        rungs: dict[float, Perforation] = {}
        for rung in (Perforation(target, name, rate, offer.repairs, caller=caller) for name, rate in settings):
            rungs.setdefault(_kept(rung, trips), rung)
        if kept := sorted((share for share in rungs if share < 1), reverse=True):
            ladders.append(Ladder(target, tuple(rungs[share] for share in kept), tuple(kept)))
    return list(dict.fromkeys(ladders))


def _is_worth_trying(offer: Offer) -> bool:
    return STRATEGIES[offer.strategy].keeps_neighbours or not any(REPAIRS[n].needs_neighbours for n in offer.repairs)


def _kept(rung: Perforation, trips: float) -> float:
    """Return a rung's kept share. Where trips vary, rates past their mean still cut long entries, so stay apart."""
    varies = trips != round(trips) and STRATEGIES[rung.strategy].rate_is_share
    return rung.kept_share(trips) * (1 + (1 - float(rung.amount)) * varies * 1e-3)
