"""Recognises stores that together cover one unbroken run of bytes, as a row of an image does.

Such a run is filled sixteen bytes at a time, which compilers vectorise even at -O2.
"""

from collections.abc import Sequence

from looppunch.rewriter.repairs.evaluation import Scope
from looppunch.rewriter.repairs.terms import ONE, ZERO, K, Term, address, arithmetic, at_least_zero, literal, substitute

SHORTEST = 16


def as_row(places: Sequence[Term], scopes: tuple[Scope, ...]) -> tuple[Term, Term, tuple[Scope, ...]] | None:
    """The run's first byte, its length, and the scopes that are left around it."""
    if any(place.op != "[]" or place.type.name != "unsigned char" for place in places):
        return None
    if any(K in scope.term.open for scope in scopes):
        return None
    offsets = {_distance(place, places[0]).key for place in places}
    if offsets != {literal(offset).key for offset in range(len(places))}:
        return None
    first, inner = places[0], len(scopes)
    length = step = ONE if len(places) == 1 else literal(len(places))
    while inner and (ordinal := scopes[inner - 1].ordinal) and ordinal not in step.open:
        start, trips = substitute(first, {ordinal: ZERO}), scopes[inner - 1].term
        if _distance(first, start).key != arithmetic("*", ordinal, step).key:
            break
        first, inner = start, inner - 1
        step, length = arithmetic("*", trips, step), arithmetic("*", at_least_zero(trips), length)
    short = step.polynomial.keys() <= {frozenset()} and sum(step.polynomial.values()) < SHORTEST
    return None if short or not length.known or not first.known else (first, length, scopes[:inner])


def _distance(place: Term, origin: Term) -> Term:
    return arithmetic("-", address(place), address(origin))
