"""Induction variables, which each iteration moves by the same amounts: their values, and the trip counts they give."""

from collections.abc import Hashable
from functools import reduce

from looppunch.rewriter.analysis.counting import MIRRORED
from looppunch.rewriter.analysis.terms import LONG, ONE, ZERO, Term, arithmetic, literal, make, unknown
from looppunch.rewriter.frontend.symbols import INT, Type

Amounts = list[tuple[str, Term]]
_WIDEST = Type("int", "unsigned long long", 64, signed=False)


def count_trips(condition: Term, inductions: dict[Term, tuple[Term, Amounts]], entries: set[Term]) -> Term:
    """Return how often a condition holds (zero or less if never), given each induction variable's start and amounts."""
    op, (left, right) = (condition.op, condition.args) if condition.op in MIRRORED else ("!=", (condition, ZERO))
    if left.open.isdisjoint(entries):
        op, left, right = MIRRORED[op], right, left
    moving = list(left.open & entries)
    whole = all(side.type.kind == "int" or side.type.is_pointer for side in (left, right))
    if len(moving) != 1 or moving[0] not in inductions or not right.open.isdisjoint(entries) or not whole:
        return unknown(LONG)
    start, amounts = inductions[moving[0]]
    if not _is_offset(left, moving[0]) or len({sign for sign, _ in amounts}) != 1:
        return unknown(LONG)
    upward, first = amounts[0][0] == "+", left.substitute({moving[0]: start})
    step = reduce(lambda a, b: arithmetic("+", a, b), (_plain(amount) for _, amount in amounts))
    if op not in (("<", "<=", "!=") if upward else (">", ">=", "!=")):
        return unknown(LONG)
    low, high = (first, right) if upward else (right, first)
    span = arithmetic("-", high, _plain(low))
    if left.type.kind == "int" and (wrapping := _wrapping_type(moving[0].type, left.type, right.type)):
        if op == "!=":
            return unknown(LONG)
        if any(side.type.signed and _plain_number(side) is None for side in (low, high)):
            span = arithmetic("-", high.cast(wrapping), _plain(low.cast(wrapping)))
    if op in ("<=", ">="):
        span = arithmetic("+", span, step)
    elif step is not ONE:
        span = arithmetic("-", arithmetic("+", span, step), ONE)
    trips = arithmetic("/", span, step)
    if trips.type.bits > 16 and not trips.type.signed:
        trips = trips.cast(LONG)
    return trips if step.number else make("?:", LONG, make(">", INT, step, ZERO), trips, ZERO)


def _wrapping_type(counter: Type, *sides: Type) -> Type | None:
    """Return the unsigned type in which a counter is compared, if it is one."""
    widest = max(counter, *sides, key=lambda kind: (kind.bits, not kind.signed))
    return widest if not widest.signed and (widest.bits >= 32 or widest == counter) else None


def _plain_number(term: Term) -> int | None:
    return (term.args[0] if term.op == "cast" else term).number


def _is_offset(term: Term, entry: Term) -> bool:
    """Whether a term is the entry plus something else."""
    if term.op in ("+", "-"):
        left, right = term.args
        if entry not in right.open:
            return _is_offset(left, entry)
        return term.op == "+" and entry not in left.open and _is_offset(right, entry)
    return term is entry or (term.op in ("wrap", "cast") and term.type.bits >= 32 and _is_offset(term.args[0], entry))


def _plain(term: Term) -> Term:
    """Return ZERO or ONE for a term with that value, so that `arithmetic` can leave it out."""
    number = _plain_number(term)
    return ZERO if number == 0 else ONE if number == 1 else term


def value_after(start: Term, amounts: Amounts, times: Term) -> Term:
    """Return an induction variable's value after so many iterations."""
    alike: dict[Hashable, list[tuple[str, Term]]] = {}
    for sign, amount in amounts:
        alike.setdefault((sign, amount.key), []).append((sign, amount))
    value = ZERO if _plain(start) is ZERO else start
    direction, step = amounts[0][0] if amounts else "+", ZERO
    for group in alike.values():
        sign, amount = group[0]
        amount = amount if len(group) == 1 else arithmetic("*", amount, literal(len(group)))
        step = arithmetic("+" if sign == direction else "-", step, amount)
    if start.type.bits == 64 and any(part.type.bits == 64 and _plain_number(part) is None for part in (start, step)):
        moved = make("*", _WIDEST, times.cast(_WIDEST), step)  # a `long` could overflow where the variable does not
        return make("wrap", start.type, make(direction, _WIDEST, start.cast(_WIDEST), moved), text=start.type.name)
    value = arithmetic(direction, value, arithmetic("*", times, step))
    return value if value.type.is_pointer else make("wrap", start.type, value, text=start.type.name)
