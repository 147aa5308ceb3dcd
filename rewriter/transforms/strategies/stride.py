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
        if only_index and _may_pass_bound(count):
            return "step"
        has_body = shape.enclosable and shape.body and shape.body.end
        if rate and not _runs_one(rate) and count.alone and shape.calls_out and shape.ordinal and has_body:
            return None  # beside a call, a guard such as `i % 4 == 3` costs nothing
        if shape.parallel or shape.kind == "do" or shape.linear is None:
            return None
        simple = count.proven and count.op == "<" and count.step == "1" and count.value == count.index
        if only_index and simple and not (count.pointer or count.cast):
            return "clamped"
        return "advance" if shape.enclosable or (_runs_one(rate) and not shape.linear) else None

    def vector_form(self, shape: Shape, rate: Rate) -> str | None:
        count = shape.count
        if (
            not (count and _runs_one(rate) and shape.enclosable)
            or shape.parallel
            or shape.guard_only
            or not shape.clauses
        ):
            return None
        if not (count.alone and count.dead_after and count.start and count.proven) or count.has_headroom:
            return None
        if count.index_type == "unsigned long":  # which may wrap round, for all that a compiler knows
            return "wide" if _may_pass_bound(count) and count.type == count.index_type else None
        compares_alike = count.from_zero_up or count.type == count.index_type or "unsigned" not in (count.type or "")
        is_narrow = count.index_type in ("int", "unsigned", "unsigned int")
        return "wide" if is_narrow and compares_alike and count.fixed_step and count.op != "!=" else None

    def runtime_rule_at(self, rate: Rate) -> RuntimeRule:
        return RuntimeRule.STRIDE if _runs_one(rate) else RuntimeRule.SKIP_EVERY

    def ladder(self, trips: float) -> Sequence[Rate]:
        shares = [Fraction(7, 8), Fraction(3, 4), *(Fraction(1, period) for period in PERIODS)]
        return [1 - kept for kept in shares if kept * trips > 0.25]


def _may_pass_bound(count: Count) -> bool:
    """A 64-bit index that starts low would take years to reach the end of its range."""
    starts_low = all(text.isdigit() and len(text) < 4 for text in (count.start or "", count.step))
    is_long = "long" in (count.index_type or "") and count.op in ("<", "<=") and count.value == count.index
    return count.dead_after and (count.has_headroom or (is_long and starts_low))


def _runs_one(rate: Rate) -> bool:
    return rate is not None and rate >= Fraction(1, 2)
