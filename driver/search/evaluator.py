"""What a search may ask about a variant, from the cheapest question to the dearest."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, Protocol

from looppunch.driver.measuring.timing import Speed
from looppunch.rewriter.spec import Perforation

Variant = frozenset[Perforation]
Action = Literal["kept", "dropped"]


class OutOfTime(Exception):
    """The search's part of the budget is spent. Its arguments are variants that the search had not yet timed."""


@dataclass(frozen=True)
class Screened:
    """A variant's error, and a repeatable count of its work.

    `errors` stops at the input that settled the matter. `work` is the share of the original's that is left, and `kept`
    the part of each hot loop's iterations; `work` is None where nothing was counted. `slower` says that the run
    took longer than the count explains.
    """

    within: bool
    error: float
    errors: tuple[float, ...] = ()
    work: float | None = None
    kept: Mapping[str, float] = field(default_factory=dict)
    slower: bool = False


class Oracle(Protocol):
    """Answers are remembered, so asking again costs nothing. `width` questions can be answered at once.

    Only `hosts` of them can be timings.
    """

    bound: float
    worst: float | None
    min_gain: float
    width: int
    hosts: int

    def screen(self, variants: Sequence[Variant]) -> list[Screened]: ...

    def build(self, variants: Sequence[Variant]) -> None:
        """Says that their own builds will be wanted, so that they can be made side by side."""

    def time(self, variants: Sequence[Variant]) -> list[Speed | None]:
        """None for a variant whose own build fails, or is not within the bound."""

    def is_clean(self, variant: Variant) -> bool:
        """Whether it has no memory error that the original lacks, on any training input."""

    def are_clean(self, variants: Sequence[Variant]) -> list[bool]:
        """The same for several, side by side."""

    def milestone(self, variant: Variant) -> None:
        """Says that a clean variant is the search's best so far, and worth having if the search is cut short."""

    def note(self, action: Action, perforation: Perforation, variant: Variant, reason: str = "") -> None:
        """Records a step of the search, for `show`."""


class Evaluator(Oracle, Protocol):
    """With what only some searches ask."""

    def instructions(self, variants: Sequence[Variant]) -> list[float | None]:
        """The part of the original's instructions that each one's own build executes; None if it was not counted."""

    def fails_like(self, variant: Variant, dirty: Variant) -> bool:
        """A quick look for the memory error that `dirty` has. Only a yes is certain."""

    def affordable(self) -> int:
        """How many combinations may be tried exhaustively as part of a larger search."""

    def announce(self, combinations: int, loops: int) -> None:
        """Tells the user what an exhaustive search will cost. Raises UsageError if it could never end."""
