"""Chooses the cheapest form of edit that is right for a loop and a strategy, or says why none is.

| form    | edit                                                                      | for                       |
|---------|---------------------------------------------------------------------------|---------------------------|
| step    | the step becomes the stride                                               | the index alone advances  |
| leap    | the step also moves everything that advances over the skipped iterations  | other counted loops       |
| bounds  | the start or the bound moves                                              | the index alone advances  |
| counter | the kept iterations are counted, and a bare copy of the loop does the rest | other counted loops       |
| leave   | the loop is left after so many iterations                                 | no state is left to keep  |
| guard   | each iteration tests whether it is skipped                                | the rest                  |
"""

from fractions import Fraction

from looppunch.rewriter.shape import Shape
from looppunch.rewriter.spec import STRATEGIES, Refused

CAPS = ("once", "cap")
DROPS = ("drop-first", "drop-last")


def choose(shape: Shape, strategy: str, rate: Fraction | None, *, guard: bool = False) -> str:
    """With `guard`, only the forms that visit every iteration are considered."""
    count = shape.count
    if shape.empty and (count or strategy not in CAPS):
        raise Refused("its body is empty, so it has no work to skip")
    if shape.parallel and not (count and count.start):
        raise Refused("it is an OpenMP loop whose start, bound and step cannot all be read from its header")
    if strategy == "cap" and count and not shape.exits:
        raise Refused("it is counted and has no early exit, so drop-last does what a cap would")
    if strategy in CAPS and shape.endless:
        raise Refused("it has no condition and no break, so leaving it would reach code that cannot be reached now")
    if strategy in CAPS and not count:
        return _guarded(shape, "leave")
    if shape.unskippable:
        raise Refused(shape.unskippable)
    if strategy in DROPS and not count:
        raise Refused("its number of iterations is not known on entry; `cap` limits such a loop")
    form = None if guard or strategy == "random" else _counted_form(shape, strategy, rate)
    if form:
        return form
    if strategy in DROPS and not knows_total(shape):
        raise Refused("a macro hides where it starts or ends, so its iterations cannot be counted on entry")
    return _guarded(shape, "guard")


def strategies(shape: Shape) -> tuple[tuple[str, ...], str | None]:
    """The strategies that fit at every rate, and the reason if there is none."""
    fitting, reasons = [], []
    for strategy in STRATEGIES:
        try:
            choose(shape, strategy, Fraction(1, 4))
            fitting.append(strategy)
        except Refused as refusal:
            reasons.append(str(refusal))
    return tuple(fitting), None if fitting else "; ".join(dict.fromkeys(reasons[:2]))


def knows_total(shape: Shape) -> bool:
    """Whether there is a place where a counted loop's number of iterations can be worked out."""
    if shape.count is None:
        return False
    return bool(shape.count.start and (shape.count.proven or shape.parallel)) or can_set_up(shape)


def can_set_up(shape: Shape) -> bool:
    """Whether statements can be put between a `for`'s first clause and its first test, and after the loop."""
    movable = shape.kind != "for" or (shape.clauses is not None and not shape.parallel)
    return shape.enclosable and (movable or bool(shape.count and shape.count.start))


def keeps_one_in(rate: Fraction | None) -> bool:
    """Whether a stride runs one iteration in n, as opposed to skipping one in n."""
    return rate is not None and rate >= Fraction(1, 2)


def _counted_form(shape: Shape, strategy: str, rate: Fraction | None) -> str | None:
    count = shape.count
    if count is None or shape.clauses is None:
        return None
    has_block = shape.enclosable and not shape.parallel
    if strategy == "stride":
        whole = keeps_one_in(rate)
        if whole and count.alone and count.roomy and count.dead_after:
            return "step"
        if shape.parallel or shape.kind == "do" or shape.leaps is None:
            return None
        simple = count.proven and count.op == "<" and count.step == "1" and count.value == count.index
        if whole and count.alone and simple and not (count.pointer or count.cast):
            return "step"
        return "leap" if has_block or (whole and not shape.leaps) else None
    movable = count.start_at if strategy == "drop-first" else count.bound_at and count.dead_after
    steady = count.proven or (shape.parallel and not count.may_fill_range)
    if movable and count.alone and count.start and steady and (count.type or count.pointer):
        return "bounds"
    if has_block and strategy in CAPS and count.alone and count.dead_after and shape.body and shape.body.end:
        return "leave"
    return "counter" if has_block else None


def _guarded(shape: Shape, form: str) -> str:
    body = shape.body
    if body is None:
        raise Refused("a macro or an #if hides where its body starts")
    if body.inside is None and body.end is None and (shape.under_if or shape.kind == "do"):
        raise Refused("a macro or an #if hides where its body ends, and an `else` after its header would be ambiguous")
    if not shape.parallel and shape.opening is None:
        raise Refused("its pragma is written apart from it, which leaves no place to declare a counter")
    if not shape.parallel and shape.end is None and not shape.c99:
        raise Refused("a macro or an #if hides where it ends, and C89 has no place to declare a counter in a header")
    return form
