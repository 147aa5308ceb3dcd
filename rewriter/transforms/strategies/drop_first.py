"""`drop-first`: skip a share of the iterations at the start of a counted loop."""

from looppunch.rewriter.analysis.shape import Count, Shape
from looppunch.rewriter.transforms.strategies.drop_last import DropLast, dropping_form, is_steady_range
from looppunch.rewriter.transforms.strategy import Rate, RuntimeRule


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
