"""What the searches choose among, and where `auto` stands in that space.

A ladder is one target with one strategy and one set of repairs, perhaps under one caller. Its rungs are rates that keep
ever less of the loop, and no two of them run the same number of the loop's profiled trips.
"""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from looppunch.driver.profile.model import Profile
from looppunch.driver.search.evaluator import Screened, Variant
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

    @property
    def form(self) -> Hashable:
        """Equal for ladders whose edits cost the same: those that only shorten one loop's range."""
        edit = self.rungs[0]
        return self.target, edit.repairs, edit.caller, STRATEGIES[edit.strategy].shortens_range or edit.strategy


class Step(NamedTuple):
    ladder: Ladder
    rung: int

    @property
    def perforation(self) -> Perforation:
        return self.ladder.rungs[self.rung]


@dataclass(frozen=True)
class State:
    """A variant that `auto` has screened."""

    chosen: Mapping[str, Step] = field(default_factory=dict)  # by target, in the order of entry
    seen: Screened = field(default_factory=lambda: Screened(True, 0, (), 1))
    added_errors: Mapping[str, float] = field(default_factory=dict)  # by each target
    history: tuple[tuple[Perforation, Variant], ...] = ()  # the steps so far, each with the variant that it made

    @property
    def variant(self) -> Variant:
        return variant_of(self.chosen.values())


@dataclass(frozen=True)
class Space:
    """A target is tried while it holds `min_share` of the work left, and is among the `most` hottest that may gain."""

    profile: Profile
    ladders: tuple[Ladder, ...]
    min_share: float
    most: int
    origin: State = field(default_factory=State)  # the variant with no edit but the pinned ones

    def step_to(self, perforation: Perforation) -> Step:
        """Return the step that makes an edit. One that is on no ladder gets a ladder of its own."""
        kept = _kept(perforation, self.profile.loops[perforation.target].trips)
        alone = Ladder(perforation.target, (perforation,), (kept,))
        ladder = next((each for each in self.ladders if perforation in each.rungs), alone)
        return Step(ladder, ladder.rungs.index(perforation))

    def shares(self, kept: Mapping[str, float]) -> dict[str, float]:
        """Return each loop's share of the work in a variant that runs these parts of the loops."""
        loops, work = self.profile.loops, self.profile.work(kept)
        shares = dict.fromkeys(self.profile.watched, 0.0)
        for name in self.profile.watched:
            left = loops[name].own * kept.get(name, 1) / work
            for outer, part in {**loops[name].inside, name: 1.0}.items():
                shares[outer] += part * left
        return {name: min(share, 0.999) for name, share in shares.items()}


def variant_of(steps: Iterable[Step]) -> Variant:
    return frozenset(step.perforation for step in steps)


def singles_of(target: str, offers: Sequence[Offer], trips: float, *, paper: bool) -> list[Perforation]:
    """Return the perforations of a target that the searches other than `auto` try."""
    singles: list[Perforation] = []
    for offer in filter(_is_worth_trying, offers):
        if paper and (offer.repairs or not STRATEGIES[offer.strategy].in_paper):
            continue
        rates = STRATEGIES[offer.strategy].single_rates(trips)
        plain = (Perforation(target, offer.strategy, rate, offer.repairs) for rate in rates)
        singles += _thresholds(target, offer, trips)[1::3] if _has_threshold(offer) else plain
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
        plain = (Perforation(target, name, rate, offer.repairs, caller=caller) for name, rate in settings)
        for rung in _thresholds(target, offer, trips) if _has_threshold(offer) else plain:
            rungs.setdefault(_kept(rung, trips), rung)
        if kept := sorted((share for share in rungs if share < 1), reverse=True):
            ladders.append(Ladder(target, tuple(rungs[share] for share in kept), tuple(kept)))
    return list(dict.fromkeys(ladders))


def _has_threshold(offer: Offer) -> bool:
    return any(REPAIRS[name].default_threshold for name in offer.repairs)


def _thresholds(target: str, offer: Offer, trips: float) -> list[Perforation]:
    """Return the settings of a repair that has a ladder of its own, on which its threshold rises."""
    rungs = (rung for name in offer.repairs for rung in REPAIRS[name].ladder(trips))
    return [Perforation(target, offer.strategy, rate, offer.repairs, threshold) for rate, threshold in rungs]


def _is_worth_trying(offer: Offer) -> bool:
    return STRATEGIES[offer.strategy].keeps_neighbours or not any(REPAIRS[n].needs_neighbours for n in offer.repairs)


def _kept(rung: Perforation, trips: float) -> float:
    """Return a rung's kept share. Where trips vary, rates past their mean still cut long entries, so stay apart."""
    varies = trips != round(trips) and STRATEGIES[rung.strategy].rate_is_share
    return rung.kept_share(trips) * (1 + (1 - float(rung.amount)) * varies * 1e-3)
