"""`stride`: run one iteration in n, or skip one in n."""

from collections.abc import Sequence
from fractions import Fraction

from looppunch.rewriter.analysis.shape import Count, Shape
from looppunch.rewriter.errors import SpecError
from looppunch.rewriter.transforms.strategy import Rate, RuntimeRule, Setting, Strategy

PERIODS = (2, 3, 4, 5, 6, 8, 10, 12, 16, 24, 32, 48, 64, 96, 128, 192, 256, 512, 1024)


class Stride(Strategy):
    name = "stride"
    summary = "with R = 1 − 1/n, those with k mod n = 0; with R = 1/n, all but those with k mod n = n − 1"
    template = "strategies/stride.c.j2"
    runtime_rule = RuntimeRule.STRIDE
    keeps_neighbours = in_paper = True
    rounded_places = 2  # it has few rates, so 0.33 can only mean 1/3

    def describe(self, rate: Fraction) -> str:
        return f"{'runs' if _runs_one(rate) else 'skips'} 1 iteration in {rate.denominator}"

    def check_rate(self, rate: Rate) -> None:
        super().check_rate(rate)
        if rate and rate.numerator not in (1, rate.denominator - 1):
            raise SpecError("a stride's rate is 1 - 1/n or 1/n, such as 0.25, 1/3, 0.5, 2/3, 0.75 or 63/64")

    def with_macro_at(self, rate: Fraction, value: int) -> Setting | None:
        if value < (1 if _runs_one(rate) else 2):
            raise SpecError("it is out of range")
        return (self.name, 1 - Fraction(1, value) if _runs_one(rate) else Fraction(1, value)) if value > 1 else None

    def fast_form(self, shape: Shape, count: Count, rate: Rate) -> str | None:
        only_index = _runs_one(rate) and count.alone
        if only_index and count.has_headroom and count.dead_after:
            return "step"
        if shape.parallel or shape.kind == "do" or shape.linear is None:
            return None
        simple = count.proven and count.op == "<" and count.step == "1" and count.value == count.index
        if only_index and simple and not (count.pointer or count.cast):
            return "step"
        return "advance" if shape.enclosable or (_runs_one(rate) and not shape.linear) else None

    def runtime_rule_at(self, rate: Rate) -> RuntimeRule:
        return RuntimeRule.STRIDE if _runs_one(rate) else RuntimeRule.SKIP_EVERY

    def ladder(self, trips: float) -> Sequence[Rate]:
        shares = [Fraction(7, 8), Fraction(3, 4), *(Fraction(1, period) for period in PERIODS)]
        return [1 - kept for kept in shares if kept * trips > 0.25]


def _runs_one(rate: Rate) -> bool:
    return rate is not None and rate >= Fraction(1, 2)
