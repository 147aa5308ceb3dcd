"""The course of a variable that each iteration moves by the same amounts, and how often a test of it passes."""

from collections.abc import Hashable
from functools import reduce

from looppunch.rewriter.repairs.terms import (
    LONG,
    ONE,
    ZERO,
    Term,
    arithmetic,
    literal,
    make,
    substitute,
    unknown,
)
from looppunch.rewriter.semantics import INT

_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "!=": "!="}
Amounts = list[tuple[str, Term]]


def count_trips(condition: Term, courses: dict[Term, tuple[Term, Amounts]], entries: set[Term]) -> Term:
    """How often a condition holds; not more than zero if never."""
    if condition.op == "&&":
        one, other = (count_trips(side, courses, entries) for side in condition.args)
        return make("?:", LONG, make("<", INT, one, other), one, other)
    op, (left, right) = (condition.op, condition.args) if condition.op in _MIRRORED else ("!=", (condition, ZERO))
    if left.open.isdisjoint(entries):
        op, left, right = _MIRRORED[op], right, left
    moving = list(left.open & entries)
    whole = all(side.type.kind == "int" or side.type.is_pointer for side in (left, right))
    if len(moving) != 1 or moving[0] not in courses or not right.open.isdisjoint(entries) or not whole:
        return unknown(LONG)
    start, amounts = courses[moving[0]]
    if not _is_offset(left, moving[0]) or len({sign for sign, _ in amounts}) != 1:
        return unknown(LONG)
    upward, first = amounts[0][0] == "+", substitute(left, {moving[0]: start})
    step = reduce(lambda a, b: arithmetic("+", a, b), (_plain(amount) for _, amount in amounts))
    if op not in (("<", "<=", "!=") if upward else (">", ">=", "!=")):
        return unknown(LONG)
    low, high = (first, right) if upward else (right, first)
    span = arithmetic("-", high, _plain(low))
    if op in ("<=", ">="):
        span = arithmetic("+", span, step)
    elif step is not ONE:
        span = arithmetic("-", arithmetic("+", span, step), ONE)
    trips = arithmetic("/", span, step)
    if trips.type.bits > 16 and not trips.type.signed:
        trips = make("cast", LONG, trips, text=LONG.name)
    return trips if step.number else make("?:", LONG, make(">", INT, step, ZERO), trips, ZERO)


def _is_offset(term: Term, entry: Term) -> bool:
    """Whether a term is the entry plus something else."""
    if term.op in ("+", "-"):
        left, right = term.args
        return (
            _is_offset(left, entry)
            if entry not in right.open
            else term.op == "+" and entry not in left.open and _is_offset(right, entry)
        )
    return term is entry or (term.op in ("wrap", "cast") and term.type.bits >= 32 and _is_offset(term.args[0], entry))


def _plain(term: Term) -> Term:
    """A zero or a one as the term that `arithmetic` leaves out."""
    number = (term.args[0] if term.op == "cast" else term).number
    return ZERO if number == 0 else ONE if number == 1 else term


def moved(start: Term, times: Term, amounts: Amounts) -> Term:
    alike: dict[Hashable, list[tuple[str, Term]]] = {}
    for sign, amount in amounts:
        alike.setdefault((sign, amount.key), []).append((sign, amount))
    value = ZERO if _plain(start) is ZERO else start
    direction, step = amounts[0][0] if amounts else "+", ZERO
    for group in alike.values():
        sign, amount = group[0]
        amount = amount if len(group) == 1 else arithmetic("*", amount, literal(len(group)))
        step = arithmetic("+" if sign == direction else "-", step, amount)
    value = arithmetic(direction, value, arithmetic("*", times, step))
    return value if value.type.is_pointer else make("wrap", start.type, value, text=start.type.name)
