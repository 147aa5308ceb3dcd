"""`centred`: a stride that is counted from the middle iteration, so that it never misses a window's centre."""

from collections.abc import Sequence
from fractions import Fraction

from looppunch.rewriter.analysis.shape import Count, Shape
from looppunch.rewriter.errors import SpecError
from looppunch.rewriter.transforms.strategies.stride import PERIODS
from looppunch.rewriter.transforms.strategy import Rate, RuntimeRule, Setting, Strategy


class CentredSample(Strategy):
    """A strategy that runs evenly spaced iterations around the middle one. `auto` tries it on windows."""

    needs_count = True

    def is_promising(self, shape: Shape) -> bool:
        return shape.window

    def fast_form(self, shape: Shape, count: Count, rate: Rate) -> str | None:
        if shape.linear is None or shape.kind == "do" or shape.parallel or not shape.enclosable:
            return None
        return "samples" if count.is_int_range else "leaps"

    def single_rates(self, trips: float) -> Sequence[Rate]:
        return []

    @staticmethod
    def samples(trips: int, edge: int, spacing: int) -> int:
        """Return how many iterations run, if `edge` are dropped at each end."""
        return len(range(edge + (trips // 2 - edge) % spacing, trips - edge, spacing))


class Centred(CentredSample):
    name = "centred"
    summary = "with R = 1 − 1/n, those a multiple of n from the middle one, k = ⌊N/2⌋, in a counted loop"
    runtime_rule = RuntimeRule.CENTRED
    template = "strategies/centred.c.j2"
    rounded_places = 2

    def describe(self, rate: Fraction) -> str:
        return f"runs 1 iteration in {rate.denominator}, counted from the middle one"

    def check_rate(self, rate: Rate) -> None:
        super().check_rate(rate)
        if rate and rate.numerator != rate.denominator - 1:
            raise SpecError(f"the rate of `{self.name}` is 1 - 1/n, such as 0.5, 2/3 or 0.75")

    def with_macro_at(self, rate: Fraction, value: int) -> Setting | None:
        if value < 1:
            raise SpecError("it is out of range")
        return (self.name, 1 - Fraction(1, value)) if value > 1 else None

    def kept_share(self, rate: Fraction, trips: float) -> float:
        if trips != round(trips):
            return super().kept_share(rate, trips)
        return self.samples(round(trips), 0, rate.denominator) / trips

    def ladder(self, trips: float) -> Sequence[Rate]:
        return [1 - Fraction(1, period) for period in PERIODS if 2 * period < trips]
