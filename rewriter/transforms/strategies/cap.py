"""`cap:N` and `once`: run at most N iterations, or one."""

import math
from collections.abc import Sequence
from fractions import Fraction

from looppunch.rewriter.analysis.shape import Count, Shape
from looppunch.rewriter.errors import SpecError
from looppunch.rewriter.transforms.strategies.drops import dropping_form
from looppunch.rewriter.transforms.strategies.stride import Stride
from looppunch.rewriter.transforms.strategy import KEPT_SHARES, PAPER_RATES, Rate, RuntimeRule, Setting, Strategy

MAX_CAP = 2**31 - 1
# Where trips vary, a few long entries may hold most iterations. So the ladder starts at this many times their mean.
LONG_ENTRIES = 8


class Cap(Strategy):
    name = "cap"
    summary = "the first R, in a loop with no count or with an early exit"
    runtime_rule = RuntimeRule.CAP
    template = "strategies/cap.c.j2"
    rate_is_share = False
    under_callers = True

    def describe(self, rate: Fraction) -> str:
        return f"stops after {int(rate):,} iteration{'s' * (rate != 1)}"

    def check_rate(self, rate: Rate) -> None:
        if rate is None or rate.denominator != 1 or not 1 <= rate <= MAX_CAP:
            raise SpecError(f"`cap` needs a whole number of iterations from 1 to {MAX_CAP}, as in cap:100")

    def with_macro_at(self, rate: Fraction, value: int) -> Setting | None:
        return Cap.name, Fraction(value)

    def own_refusal(self, shape: Shape) -> str | None:
        if shape.endless:
            return "it has no condition and no break, so leaving it would reach code that cannot be reached now"
        if shape.count and not shape.exits:
            return "it is counted and has no early exit, so drop-last does what a cap would"
        return None

    def leaves_loop(self, shape: Shape) -> bool:
        return shape.count is None or shape.count.may_stall

    def fast_form(self, shape: Shape, count: Count, rate: Rate) -> str | None:
        form = dropping_form(shape, count, can_move=bool(count.bound_at and count.dead_after))
        can_leave = count.alone and count.dead_after and shape.body and shape.body.end
        is_shorter = form == "counter" or (shape.opening == shape.keyword and shape.enclosable and not count.trips)
        return "leave" if form and can_leave and is_shorter and not shape.parallel else form

    def kept_share(self, rate: Fraction, trips: float) -> float:
        """Past the mean of trips that vary, guess that a little is cut. Screening then counts it."""
        if rate > trips != round(trips):
            return 1 - float(1 - KEPT_SHARES[0]) * trips / float(rate)
        return min(1, float(rate) / trips)

    def ladder(self, trips: float) -> Sequence[Rate]:
        round_numbers = (factor << power for power in reversed(range(30)) for factor in (3, 2))
        above = [cap for cap in round_numbers if trips < cap <= LONG_ENTRIES * trips and trips != round(trips)]
        return [Fraction(cap) for cap in (*above, *(max(1, math.ceil(trips * kept)) for kept in KEPT_SHARES))]

    def single_rates(self, trips: float) -> Sequence[Rate]:
        return sorted({Fraction(max(1, round(trips * (1 - rate)))) for rate in PAPER_RATES}, reverse=True)


class Once(Cap):
    """A cap of one, which is also the widest stride."""

    name = "once"
    summary = "k = 0"
    keeps_neighbours = in_paper = True
    under_callers = False
    family = Stride.name

    def describe(self, rate: Fraction) -> str:
        return "runs only the first iteration"

    def check_rate(self, rate: Rate) -> None:
        if rate is not None:
            raise SpecError("`once` takes no rate")

    def own_refusal(self, shape: Shape) -> str | None:
        return None if shape.count else super().own_refusal(shape)

    def ladder(self, trips: float) -> Sequence[Rate]:
        return [None]

    single_rates = ladder

    def join_ladder(self, other: Strategy, rungs: list[Setting]) -> list[Setting]:
        """End the stride's ladder, and replace `cap:1` so that one edit is not tried under two names."""
        if other.name == Stride.name:
            return [*rungs, (self.name, None)]
        return [(self.name, None) if rung == (Cap.name, Fraction(1)) else rung for rung in rungs]
