"""`trim` and `trim2`: drop both ends of a counted loop equally, and run all or every other one of the rest."""

import math
from collections.abc import Sequence
from fractions import Fraction

from looppunch.rewriter.analysis.shape import Count, Shape
from looppunch.rewriter.transforms.strategies.centred import Centred, CentredSample
from looppunch.rewriter.transforms.strategy import Rate, RuntimeRule, Setting, ShareStrategy

WIDEST = 33  # a window with no more taps has every radius on its ladder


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
