"""`patience:N`: end a search for a minimum or a maximum after N tries in a row that find nothing better."""

from collections.abc import Sequence
from fractions import Fraction

from looppunch.rewriter.analysis.shape import Shape
from looppunch.rewriter.transforms.strategies.cap import Cap
from looppunch.rewriter.transforms.strategy import Rate, RuntimeRule, Setting


class Patience(Cap):
    name = "patience"
    summary = "all until R in a row have not changed a running minimum or maximum"
    runtime_rule = RuntimeRule.PATIENCE
    template = "strategies/patience.c.j2"
    under_callers = False

    def describe(self, rate: Fraction) -> str:
        tries = "the first iteration that finds" if rate == 1 else f"{int(rate):,} iterations in a row that find"
        return f"stops after {tries} nothing better"

    def with_macro_at(self, rate: Fraction, value: int) -> Setting | None:
        return self.name, Fraction(value)

    def own_refusal(self, shape: Shape) -> str | None:
        if isinstance(shape.best, str):
            return shape.best
        if shape.endless:
            return super().own_refusal(shape)
        if shape.parallel:
            return "it is an OpenMP loop, which cannot be left early"
        if not shape.can_set_up:
            return "a macro or a pragma leaves no place for code around it"
        if shape.count and shape.bookkeeping and shape.linear != ():
            return "it advances a position, which would be left short of its end"
        if shape.count and not (shape.count.dead_after and shape.linear == ()):
            return "its index, or something else in its header, may be read afterwards, and would be left short"
        return None

    def leaves_loop(self, shape: Shape) -> bool:
        return True

    def form(self, shape: Shape, rate: Rate, *, guard: bool) -> str:
        return "watch"

    def kept_share(self, rate: Fraction, trips: float) -> float:
        """Guess that the gains take half as many tries as the patience does. Screening then counts them."""
        return min(1, 1.5 * float(rate) / trips)

    def single_rates(self, trips: float) -> Sequence[Rate]:
        return []
