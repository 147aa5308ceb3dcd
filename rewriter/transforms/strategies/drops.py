"""`drop-last` and `drop-first`: skip a share of the iterations at one end of a counted loop."""

from collections.abc import Sequence
from fractions import Fraction

from looppunch.rewriter.analysis.shape import Count, Shape
from looppunch.rewriter.transforms.strategy import Rate, RuntimeRule, ShareStrategy

FEW_TRIPS = 12  # a loop with no more has every number of iterations on its ladder


class DropLast(ShareStrategy):
    name = "drop-last"
    summary = "the first ⌈(1 − R)·N⌉ of N, in a counted loop"
    description = "skips the last {percent} of the iterations"
    runtime_rule = RuntimeRule.DROP_LAST
    template = "strategies/drop_last.c.j2"
    needs_count = shortens_range = True

    def fast_form(self, shape: Shape, count: Count, rate: Rate) -> str | None:
        if is_steady_range(shape, count) and not shape.exits:
            return "bounds"
        form = dropping_form(shape, count, can_move=bool(count.bound_at and count.dead_after))
        is_plain = (count.start, count.op, count.step) == ("0", "<", "1") and count.plain_int and count.alone
        return "limit" if form == "counter" and is_plain and count.dead_after and not count.proven else form

    def ladder(self, trips: float) -> Sequence[Rate]:
        if 1 <= trips == round(trips) <= FEW_TRIPS:
            return [Fraction(skipped, round(trips)) for skipped in range(1, round(trips))]
        return super().ladder(trips)


class DropFirst(DropLast):
    name = "drop-first"
    summary = "the last ⌈(1 − R)·N⌉ of N, in a counted loop"
    description = "skips the first {percent} of the iterations"
    runtime_rule = RuntimeRule.DROP_FIRST
    template = "strategies/drop_first.c.j2"

    def fast_form(self, shape: Shape, count: Count, rate: Rate) -> str | None:
        # Nothing runs before the new start, so it does not matter whether the body could change the bound.
        can_start_late = count.alone and count.start and count.start_at and (count.type or count.pointer)
        if (can_start_late and not shape.parallel) or is_steady_range(shape, count):
            return "bounds"
        return dropping_form(shape, count, can_move=count.start_at is not None)


def is_steady_range(shape: Shape, count: Count) -> bool:
    """Whether it runs over a range of ints, and all else that advances can be moved over a part of that at once."""
    can_add = shape.linear is not None and shape.enclosable and not shape.parallel
    return can_add and count.is_int_range and count.dead_after


def dropping_form(shape: Shape, count: Count, *, can_move: bool) -> str | None:
    """Return the form that drops iterations at one end. `can_move` says that the header's value for it may change."""
    steady = count.proven or (shape.parallel and not count.may_fill_range)
    if can_move and count.alone and count.start and steady and (count.type or count.pointer):
        return "bounds"
    return "counter" if shape.enclosable and not shape.parallel else None
