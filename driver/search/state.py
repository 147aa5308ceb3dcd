"""Where a climb stands: the rung that each chosen loop is on, and how that variant fared."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from looppunch.driver.search.evaluator import Screened, Variant
from looppunch.driver.search.space import Family
from looppunch.rewriter.spec import Perforation

Step = tuple[Family, int]


@dataclass(frozen=True)
class State:
    """A variant on the way. `chosen` is in order of entry. `burdens` is the error that each loop brought.

    `trail` is the steps that led here, each with the variant that it made.
    """

    chosen: Mapping[str, Step] = field(default_factory=dict)
    seen: Screened = field(default_factory=lambda: Screened(True, 0, (), 1))
    burdens: Mapping[str, float] = field(default_factory=dict)
    trail: tuple[tuple[Perforation, Variant], ...] = ()

    @property
    def variant(self) -> Variant:
        return variant_of(self.chosen)


def variant_of(chosen: Mapping[str, Step]) -> Variant:
    return frozenset(family.rungs[rung] for family, rung in chosen.values())
