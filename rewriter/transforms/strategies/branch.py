"""`else` and `then`: have an `if` that tests a setting always go one way, as a faster setting would make it."""

from collections.abc import Sequence
from fractions import Fraction

from looppunch.rewriter.analysis.shape import Shape
from looppunch.rewriter.errors import SpecError
from looppunch.rewriter.transforms.strategy import Rate, RuntimeRule, Setting, Strategy

OTHER_BRANCH = 1 / 16  # a guess at its cost beside the one that is left out; the search then counts it


class Else(Strategy):
    name = "else"
    summary = "of an `if`, only the `else` branch, or nothing where it has none"
    description = "takes the condition to be false"
    template = "strategies/else.c.j2"
    runtime_rule = RuntimeRule.ELSE
    condition_value = False
    rate_is_share = False

    def check_rate(self, rate: Rate) -> None:
        if rate is not None:
            raise SpecError(f"`{self.name}` takes no rate")

    def with_macro_at(self, rate: Fraction, value: int) -> Setting | None:
        if value > 1:
            raise SpecError("it is neither 0 nor 1")
        return (self.name, None) if value else None

    def refusal(self, shape: Shape, *, guard: bool = False) -> str:
        return "it is an edit of an `if`"

    def kept_share(self, rate: Fraction, trips: float) -> float:
        return OTHER_BRANCH

    def ladder(self, trips: float) -> Sequence[Rate]:
        return [None]


class Then(Else):
    name = "then"
    summary = "of an `if`, only the first branch"
    description = "takes the condition to be true"
    template = "strategies/then.c.j2"
    runtime_rule = RuntimeRule.THEN
    condition_value = True
