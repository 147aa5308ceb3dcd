"""What `auto` chooses among: for each loop its families, and for each family a ladder of rates.

A family is a loop with a strategy and repairs. Its rungs keep ever less of the loop, and no two of them run the same
number of the loop's profiled trips.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction

from looppunch.driver.profiling.profile import Profile, kept_share
from looppunch.rewriter.catalog import Offer
from looppunch.rewriter.spec import Perforation

PERIODS = (2, 3, 4, 5, 6, 8, 10, 12, 16, 24, 32, 48, 64, 96, 128, 192, 256, 512, 1024)
STRIDES = [Fraction(7, 8), Fraction(3, 4), *(Fraction(1, period) for period in PERIODS)]
EIGHTHS = [Fraction(n, 8) for n in (7, 6, 5, 4, 3, 2)]
SHARES = [Fraction(15, 16), *EIGHTHS, *(Fraction(n, 2**power) for power in range(4, 12) for n in (3, 2))]
FEW_TRIPS = 12
RANDOM_NEEDS_TRIPS = 64


@dataclass(frozen=True)
class Family:
    loop: str
    rungs: tuple[Perforation, ...]
    kept: tuple[float, ...]

    def __hash__(self) -> int:
        return hash((self.loop, self.rungs[0].strategy, self.rungs[0].repairs))

    @property
    def middle(self) -> int:
        """The rung to try first."""
        return min(range(len(self.kept)), key=lambda rung: abs(self.kept[rung] - 0.5))


@dataclass(frozen=True)
class Space:
    """A loop is tried while it holds `min_share` of what is left, and is among the `most` hottest with hope."""

    profile: Profile
    families: tuple[Family, ...]
    min_share: float
    most: int

    def shares(self, kept: Mapping[str, float]) -> dict[str, float]:
        """The profile of a variant that runs these parts of the loops."""
        loops, work = self.profile.loops, self.profile.work(kept)
        shares = dict.fromkeys(self.profile.watched, 0.0)
        for name in self.profile.watched:
            left = loops[name].own * kept.get(name, 1) / work
            for outer, part in {**loops[name].inside, name: 1.0}.items():
                shares[outer] += part * left
        return {name: min(share, 0.999) for name, share in shares.items()}


def is_sensible(offer: Offer) -> bool:
    """Filling and reusing need computed neighbours, which only a stride leaves everywhere."""
    return offer.strategy in ("stride", "once") or set(offer.repairs) <= {"scale"}


def families_of(loop: str, offers: Sequence[Offer], trips: float) -> list[Family]:
    families = []
    for offer in filter(is_sensible, offers):
        if offer.strategy == "random" and trips < RANDOM_NEEDS_TRIPS:
            continue
        rungs = [Perforation(loop, offer.strategy, rate, offer.repairs) for rate in _rates(offer.strategy, trips)]
        once = Offer("once", offer.repairs)
        if offer == once and Offer("stride", offer.repairs) in offers:
            continue
        if offer.strategy == "stride" and once in offers:
            rungs.append(Perforation(loop, "once", None, offer.repairs))
        elif offer.strategy == "cap" and once in offers:  # one name for one edit, so that it is not tried twice
            rungs = [Perforation(loop, "once", None, offer.repairs) if rung.rate == 1 else rung for rung in rungs]
        ladder: dict[float, Perforation] = {}
        for rung in rungs:
            ladder.setdefault(_kept(rung, trips), rung)
        ladder = {kept: rung for kept, rung in sorted(ladder.items(), reverse=True) if kept < 1}
        if ladder:
            families.append(Family(loop, tuple(ladder.values()), tuple(ladder)))
    return list(dict.fromkeys(families))


def _kept(rung: Perforation, trips: float) -> float:
    """Where trips vary, rates past the mean trip count still cut the long entries, so they stay apart."""
    varies = trips != round(trips) and rung.rate is not None and rung.strategy != "cap"
    return kept_share(rung, trips) * (1 + (1 - float(rung.rate or 0)) * varies * 1e-3)


def _rates(strategy: str, trips: float) -> list[Fraction | None]:
    whole = max(1, round(trips))
    if strategy == "once":
        return [None]
    if strategy == "cap":
        return [Fraction(math.ceil(trips * kept)) for kept in SHARES]
    if strategy.startswith("drop") and trips == whole <= FEW_TRIPS:
        return [Fraction(skipped, whole) for skipped in range(1, whole)]
    return [1 - kept for kept in (STRIDES if strategy == "stride" else SHARES) if kept * trips > 0.25]
