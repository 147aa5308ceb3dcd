"""What a search may ask about a variant, from the cheapest question to the dearest."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Literal, Protocol

from looppunch.driver.measure.timing import Speed
from looppunch.driver.search.rule import Rule
from looppunch.rewriter.transforms.spec import Perforation

Variant = frozenset[Perforation]
Action = Literal["kept", "dropped"]


class OutOfTime(Exception):
    """The search's part of the budget is spent."""


@dataclass(frozen=True)
class Screened:
    """A variant's error, and a repeatable count of its work."""

    within: bool
    error: float
    work: float | None = None  # the share of the original's that is left, if it was counted
    slower: bool = False  # the run took longer than the count explains


class Oracle(Protocol):
    """Measures variants for the paper's searches. Answers are remembered, so asking again costs nothing."""

    bound: float
    min_gain: float
    width: int  # how many questions it can answer at once

    def screen(self, variants: Sequence[Variant]) -> list[Screened]: ...

    def build(self, variants: Sequence[Variant]) -> None:
        """Announce that their own builds will be wanted, so that they can be made side by side."""
        return

    def time(self, variants: Sequence[Variant]) -> list[Speed | None]:
        """Return their speeds; None for one whose own build fails or is not within the bound."""

    def is_clean(self, variant: Variant) -> bool:
        """Whether it has no memory error that the original lacks."""

    def are_clean(self, variants: Sequence[Variant]) -> list[bool]:
        """Check several, side by side where it can."""
        return [self.is_clean(variant) for variant in variants]

    def milestone(self, variant: Variant) -> None:
        """Announce the search's best clean variant so far, to be confirmed while the search goes on."""
        return

    def note(self, action: Action, perforation: Perforation, variant: Variant, reason: str = "") -> None:
        """Record a step of the search, for `show`."""
        return


class Evaluator(Oracle, Protocol):
    """Adds the questions that only some searches ask."""

    def affordable(self) -> int:
        """Return how many combinations may be tried exhaustively as part of a larger search."""

    def announce(self, combinations: int, loops: int) -> None:
        """Tell the user what an exhaustive search will cost. Raise UsageError if it could never end."""


@dataclass(frozen=True)
class Outcome:
    """One run. Its error is infinite if it failed. `kept` is the share of each hot loop's iterations that ran."""

    error: float
    kept: Mapping[str, float]


class Racer(Protocol):
    """Measures variants for `auto`, on training inputs that are known by their numbers. Answers are remembered."""

    rule: Rule
    inputs: int
    width: int  # how many runs it can make at once
    price: float  # the gain, as the logarithm of a speedup, that an edit must bring
    fixed: float  # the share of the original's time that no edit saves, and that `costs` do not show

    def run(self, runs: Sequence[tuple[Variant, int]]) -> list[Outcome]: ...

    def race(self, variants: Sequence[Variant], order: Sequence[int]) -> list[tuple[dict[int, float], bool]]:
        """Run each on the inputs in turn, until one settles its verdict. Return its errors, and whether it holds."""

    def costs(self, variants: Sequence[Variant]) -> list[float | None]:
        """Return the share of the original's work that each one's own build does; None if it fails."""

    def over_all_inputs(self, variant: Variant, cost: float) -> float:
        """Return the cost of a raced variant on all the inputs, given that on the few which `costs` uses."""

    def gating(self, variant: Variant) -> AbstractContextManager[None]:
        """Return a context in which idle workers begin on a variant's gates."""

    def culprit(self, variant: Variant, trusted: Collection[Perforation]) -> Perforation | None:
        """Return an edit with which the variant fails a gate, if it does. The `trusted` ones are suspected last."""

    def has_crashed(self, variant: Variant) -> bool:
        """Return whether that is how a variant's race ended."""

    def runs_target(self, target: str, given: int) -> bool: ...

    def is_typical(self, target: str, given: int) -> bool:
        """Return whether an input runs a target enough to show what an edit to it saves."""

    def runs_for(self, edit: Perforation) -> float:
        """Return what it costs to try an edit, in runs: more than one where it needs a build of its own."""

    def spare_runs(self) -> float:
        """Return how many more runs the budget has room for, before the result must be confirmed."""

    def milestone(self, variant: Variant, cost: float) -> None:
        """Announce the leader after a round."""

    def note(self, action: Action, perforation: Perforation, variant: Variant, reason: str = "") -> None: ...
