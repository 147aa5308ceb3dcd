"""`centred`, `trim` and `trim2`: samples around the middle iteration, which never miss a window's centre."""

import math
from collections.abc import Sequence
from fractions import Fraction

from looppunch.rewriter.analysis.shape import Count, Shape
from looppunch.rewriter.errors import SpecError
from looppunch.rewriter.transforms.strategies.stride import PERIODS
from looppunch.rewriter.transforms.strategy import Rate, RuntimeRule, Setting, ShareStrategy, Strategy

WIDEST = 33  # a window with no more taps has every radius on its ladder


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


class Trim(CentredSample, ShareStrategy):
    name = "trim"
    summary = "all but ⌊R·N/2⌋ at each end, in a counted loop"
    description = "skips {percent} of the iterations, half at each end"
    runtime_rule = RuntimeRule.TRIM
    template = "strategies/trim.c.j2"
    spacing = 1

    def fast_form(self, shape: Shape, count: Count, rate: Rate) -> str | None:
        form = super().fast_form(shape, count, rate)
        can_move = count.is_int_range and count.dead_after and not (shape.exits and shape.linear)
        return "ends" if form and can_move and self.spacing == 1 else form

    def kept_share(self, rate: Fraction, trips: float) -> float:
        if trips != round(trips):
            return max((1 - float(rate)) / self.spacing, 1 / trips)
        return self.samples(round(trips), math.floor(rate * round(trips) / 2), self.spacing) / trips

    def ladder(self, trips: float) -> Sequence[Rate]:
        if not 1 <= trips == round(trips) <= WIDEST:
            return super().ladder(trips)
        taps = round(trips)
        edges = (edge for edge in range(1, (taps + 1) // 2) if (taps // 2 - edge) % self.spacing == 0)
        return [Fraction(2 * edge, taps) for edge in edges if self.spacing == 1 or edge < taps // 2]


class TrimAndHalve(Trim):
    name = "trim2"
    summary = "those of `trim:R` that are an even distance from the middle one"
    description = "skips {percent} of the iterations, half at each end, and every 2nd of the rest from the middle"
    runtime_rule = RuntimeRule.TRIM2
    template = "strategies/trim2.c.j2"
    spacing = 2

    def with_macro_at(self, rate: Fraction, value: int) -> Setting | None:
        return super().with_macro_at(rate, value) or (Centred.name, Fraction(1, 2))
