"""What a strategy is: a rule for which iterations of a loop are skipped."""

import math
from collections.abc import Sequence
from enum import IntEnum
from fractions import Fraction

from looppunch.rewriter.analysis.shape import MAX_DENOMINATOR, Count, Shape
from looppunch.rewriter.errors import SpecError

PAPER_RATES = (Fraction(1, 4), Fraction(1, 2), Fraction(3, 4))
# The shares of a loop that a ladder keeps: in eighths at first, then in steps of about √2.
KEPT_SHARES = [
    Fraction(15, 16),
    *(Fraction(n, 8) for n in range(7, 1, -1)),
    *(Fraction(n, 2**power) for power in range(4, 12) for n in (3, 2)),
]
Rate = Fraction | None
Setting = tuple[str, Rate]  # a strategy's name, and its rate
# The rules that `templates/c/runtime/rules.c.j2` can follow at run time.
RuntimeRule = IntEnum(
    "RuntimeRule",
    "EXACT STRIDE SKIP_EVERY CAP DROP_FIRST DROP_LAST RANDOM TRIM TRIM2 CENTRED ELSE THEN",
    start=0,
)


class Strategy:
    """The defaults suit a strategy whose rate is the share of iterations skipped, and whose edit is a guard.

    `templates/c/strategy.c.j2` says what its template gets and sets.
    """

    name: str
    summary: str  # which iterations run, for the manual's table
    description: str  # of one setting, for `show`; `{percent}` is the rate
    template: str
    runtime_rule: RuntimeRule | None = None  # skips the same iterations; with none, each variant gets its own build
    needs_count = False  # it must know the number of iterations on entry
    rate_is_share = True  # otherwise the rate is a number of iterations
    keeps_neighbours = False  # searches try it with repairs that need a computed iteration near each skipped one
    shortens_range = False  # it runs one unbroken part of a counted loop, and tests nothing in an iteration
    under_callers = False  # `auto` also tries it under one caller of a loop alone
    in_paper = False  # --paper tries it
    condition_value: bool | None = None  # it edits an `if` and no loop, and gives the condition this value
    rounded_places = 3  # a decimal rate with so many places may stand for 1/n or 1 - 1/n

    def describe(self, rate: Fraction) -> str:
        return self.description.format(percent=f"{float(rate) * 100:.4g}%")

    def check_rate(self, rate: Rate) -> None:
        """Raise SpecError for a rate that it does not take."""
        if rate is None:
            raise SpecError(f"`{self.name}` needs a rate, as in {self.name}:0.5")
        if not 0 < rate < 1:
            raise SpecError("a rate is the share of iterations skipped, so it lies between 0 and 1, as in 0.5")
        if rate.denominator > MAX_DENOMINATOR:
            raise SpecError(f"the rate is too fine: use a fraction whose denominator is at most {MAX_DENOMINATOR}")

    def with_macro_at(self, rate: Fraction, value: int) -> Setting | None:
        """Return what an edit of this rate does once its macro is given another value; None if it then skips nothing.

        Raise SpecError for a value that no SPEC stands for.
        """
        raise SpecError(f"`{self.name}` does not say which rate that value stands for")

    def refusal(self, shape: Shape, *, guard: bool = False) -> str | None:
        """Return why it does not fit a loop, or None if it does. With `guard`, every iteration must be visited."""
        count, leaves = shape.count, self.leaves_loop(shape)
        if shape.empty and not leaves:
            return "its body is empty, so it has no work to skip"
        if shape.parallel and not (count and count.start):
            return "it is an OpenMP loop whose start, bound and step cannot all be read from its header"
        if reason := self.own_refusal(shape) or (not leaves and shape.unskippable):
            return reason
        if self.needs_count and not count:
            return "its number of iterations is not known on entry; `cap` limits such a loop"
        if self.form(shape, None, guard=guard) != "guard" and not leaves:
            return None
        if self.needs_count and count and not (shape.can_set_up or (count.start and (count.proven or shape.parallel))):
            return "a macro hides where it starts or ends, so its iterations cannot be counted on entry"
        return _guard_refusal(shape)

    def own_refusal(self, shape: Shape) -> str | None:
        """Return a reason for not fitting a loop that applies to this strategy alone."""
        return None

    def is_promising(self, shape: Shape) -> bool:
        """Whether the searches try it on a loop that takes it. Each ladder costs them a trial for every hot loop."""
        return True

    def leaves_loop(self, shape: Shape) -> bool:
        """Whether it breaks out of a loop, so that skipped iterations get no bookkeeping and no repair."""
        return False

    def form(self, shape: Shape, rate: Rate, *, guard: bool) -> str:
        """Return the name of the edit's template in `templates/c/forms`."""
        if self.leaves_loop(shape):
            return "leave"
        if guard or shape.guard_only or not shape.count or not shape.clauses:
            return "guard"
        return self.fast_form(shape, shape.count, rate) or "guard"

    def fast_form(self, shape: Shape, count: Count, rate: Rate) -> str | None:
        """Return a form that changes a counted loop's header, if one is right. A rate of None stands for any."""
        return None

    def vector_form(self, shape: Shape, rate: Rate) -> str | None:
        """Return a form that is better than that of `form` for a loop that compilers may vectorise, if any is."""
        return None

    def runtime_rule_at(self, rate: Rate) -> RuntimeRule | None:
        return self.runtime_rule

    def kept_share(self, rate: Fraction, trips: float) -> float:
        """Return the share of iterations that run, in a loop that has on average `trips` of them, at least one."""
        if trips != round(trips):
            return max(1 - float(rate), 1 / trips)
        return math.ceil((1 - rate) * round(trips)) / trips

    def ladder(self, trips: float) -> Sequence[Rate]:
        """Return the rates that `auto` may try."""
        return [1 - kept for kept in KEPT_SHARES if kept * trips > 0.25]

    def single_rates(self, trips: float) -> Sequence[Rate]:
        """Return the few rates that the other searches try."""
        return PAPER_RATES

    @property
    def family(self) -> str:
        """The strategy on whose ladder it stands, where a loop takes both."""
        return self.name

    def join_ladder(self, other: "Strategy", rungs: list[Setting]) -> list[Setting]:
        """Return another strategy's ladder as it should be for a loop that takes this strategy too."""
        return rungs


class ShareStrategy(Strategy):
    """A strategy whose macro is the numerator of its rate."""

    def with_macro_at(self, rate: Fraction, value: int) -> Setting | None:
        return (self.name, Fraction(value, rate.denominator)) if value else None


def _guard_refusal(shape: Shape) -> str | None:
    body = shape.body
    if body is None:
        return "a macro or an #if hides where its body starts"
    if body.inside is None and body.end is None and (shape.under_if or shape.kind == "do"):
        return "a macro or an #if hides where its body ends, and an `else` after its header would be ambiguous"
    if not shape.parallel and shape.opening is None:
        return "its pragma is written apart from it, which leaves no place to declare a counter"
    if not shape.parallel and shape.end is None and not shape.c99:
        return "a macro or an #if hides where it ends, and C89 has no place to declare a counter in a header"
    return None
