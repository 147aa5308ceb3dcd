"""`once`: run only the first iteration. It is a cap of one, and also the widest stride."""

from collections.abc import Sequence
from fractions import Fraction

from looppunch.rewriter.analysis.shape import Shape
from looppunch.rewriter.errors import SpecError
from looppunch.rewriter.transforms.strategies.cap import Cap
from looppunch.rewriter.transforms.strategies.stride import Stride
from looppunch.rewriter.transforms.strategy import Rate, Setting, Strategy


class Once(Cap):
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
