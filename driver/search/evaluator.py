"""What a search may ask about a variant, from the cheapest question to the dearest."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, Protocol

from looppunch.driver.measure.timing import Speed
from looppunch.rewriter.transforms.spec import Perforation

Variant = frozenset[Perforation]
Action = Literal["kept", "dropped"]


class OutOfTime(Exception):
    """The search's part of the budget is spent. Its arguments are variants to confirm, the likeliest first."""


@dataclass(frozen=True)
class Screened:
    """A variant's error, and a repeatable count of its work."""

    within: bool
    error: float
    errors: tuple[float, ...] = ()  # by input, up to the one that decided `within`
    work: float | None = None  # the share of the original's that is left, if it was counted
    kept: Mapping[str, float] = field(default_factory=dict)  # the share of each hot loop's iterations that ran
    slower: bool = False  # the run took longer than the count explains
    partial: bool = False  # only the first of several inputs has run


class Oracle(Protocol):
    """Measures variants for a search. Answers are remembered, so asking again costs nothing."""

    bound: float
    worst: float | None
    min_gain: float
    width: int  # how many questions it can answer at once

    def screen(self, variants: Sequence[Variant]) -> list[Screened]: ...

    def build(self, variants: Sequence[Variant]) -> None:
        """Announce that their own builds will be wanted, so that they can be made side by side."""
        return

    def time(self, variants: Sequence[Variant]) -> list[Speed | None]:
        """Return their speeds; None for one whose own build fails or is not within the bound."""

    def is_clean(self, variant: Variant) -> bool:
        """Whether it has no memory error that the original lacks, on any training input."""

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

    edit_price: float  # the gain that an edit must bring to stay in the result

    def probe(self, variant: Variant) -> Screened:
        """Screen on the first input alone, unless that leaves it open whether the variant is within the bound."""
        return self.screen([variant])[0]

    def guess(self, questions: Sequence[Callable[["Evaluator"], object]]) -> None:
        """Ask what may be wanted next, the likeliest first, in place of the last guesses. It does not wait.

        Idle workers answer these, so that asking again is quick. Each gets an evaluator that keeps nothing.
        """

    def instructions(self, variants: Sequence[Variant]) -> list[float | None]:
        """Return the share of the original's instructions that each one's own build executes, where counted."""

    def can_afford_count(self, gain: float) -> bool:
        """Whether the budget has room for counting the instructions of a step that promises this gain."""
        return True

    def fails_like(self, variant: Variant, dirty: Variant) -> bool:
        """Whether a quick check finds the memory error that `dirty` has. Only a yes is certain."""

    def affordable(self) -> int:
        """Return how many combinations may be tried exhaustively as part of a larger search."""

    def announce(self, combinations: int, loops: int) -> None:
        """Tell the user what an exhaustive search will cost. Raise UsageError if it could never end."""

    def wrap_up(self) -> None:
        """Stop raising OutOfTime, so that a search can ask its last few questions."""
