"""After a search: confirm the variants worth reporting, and find the best.

Confirming costs a Valgrind run of every input and a fresh timing, so it goes to the fastest variant and to a few
that are spread along the front. One that fails, or turns out slower, makes way for the next.
"""

import math

from looppunch.driver.search.criticality import TIMEABLE
from looppunch.driver.search.ranking import pareto
from looppunch.driver.tuning.ledger import Ledger
from looppunch.driver.tuning.record import Record

TIE = 1.03
APART = 1.08
FEW_ON_THE_FRONT, MOST_ON_THE_FRONT = 3, 5
STEPS_BACK = 8


def front_of(records: list[Record]) -> list[Record]:
    return pareto(records, lambda record: (record.speedup, record.train.error))


def best_of(ledger: Ledger) -> Record | None:
    holding = [record for record in ledger.having("ok") if not record.test or record.test.within]
    return max(holding, key=lambda record: (record.speedup, -record.train.error), default=None)


def confirm_best(ledger: Ledger) -> None:
    """A variant that fails on the test inputs is confirmed only if it is the fastest, to say that it failed."""
    passed_over: set[int] = set()
    while True:
        best = best_of(ledger)
        tie = TIE if best and best.train.speed and best.train.speed.pairs else 1
        faster = [
            r for r in _waiting(ledger) if r.speedup > (best.speedup * tie if best else 1) and id(r) not in passed_over
        ]
        if not faster:
            return
        fastest = max(faster, key=lambda record: record.speedup)
        is_beaten = any(record.speedup > fastest.speedup for record in ledger.having("ok"))
        if ledger.test(fastest.variant) or not is_beaten:
            ledger.confirm(fastest.variant, closely=not is_beaten)
        passed_over.add(id(fastest))


def fall_back(ledger: Ledger) -> None:
    """Where the search went too far for the test inputs, looks back along its steps for the last that holds there."""
    best = best_of(ledger)
    if not any(each.speedup > (best.speedup if best else 1) for each in ledger.having("ok")):
        return
    steps = [note.variant for note in ledger.notes if note.action == "kept"]
    for variant in list(reversed(steps))[:STEPS_BACK]:
        if ledger.records[variant].train.within and ledger.test(variant):
            ledger.time([variant])
            return confirm_best(ledger)


def time_best_closely(ledger: Ledger) -> None:
    """Whichever looks fastest was lucky, so it is timed again, until the fastest is one that has been."""
    while (best := best_of(ledger)) and not best.closely_timed:
        ledger.time_closely(best)


def confirm_front(ledger: Ledger, *, whole: bool, thrifty: bool) -> None:
    """A sparse front may take variants that were never timed. If `thrifty`, only a sparse one costs memory checks."""
    untimed_tries = FEW_ON_THE_FRONT
    while True:
        confirmed = ledger.having("ok")
        known = [1.0, *(record.speedup for record in front_of(confirmed))]
        is_sparse = len(known) <= FEW_ON_THE_FRONT
        speedups = [(each, each.speedup) for each in confirmed]
        speedups += [(each, each.speedup) for each in _waiting(ledger) if each.checker or is_sparse or not thrifty]
        speedups += _expected_speedups(ledger) if is_sparse and untimed_tries else []
        gaps = [
            (min(abs(math.log(speedup / other)) for other in known), record)
            for record, speedup in pareto(speedups, lambda pair: (pair[1], pair[0].train.error))
            if not record.retimed
        ]
        if not whole:
            gaps = [gap for gap in gaps if gap[0] >= math.log(APART) and len(known) <= MOST_ON_THE_FRONT]
        if not gaps:
            return
        _, record = max(gaps, key=lambda gap: (gap[1].checker is not None, gap[1].train.speed is not None, gap[0]))
        untimed_tries -= not record.train.speed
        ledger.confirm(record.variant)


def _expected_speedups(ledger: Ledger) -> list[tuple[Record, float]]:
    """Of the untimed variants that do more work than the best, if their counts are borne out as well as its is."""
    best = best_of(ledger)
    if not best or not best.work or best.work >= 1:
        return []
    power = math.log(best.speedup) / math.log(best.work)
    untimed = (each for each in ledger.having("unconfirmed") if not each.train.speed)
    expected = ((each, each.work**power) for each in untimed if each.work and each.work > best.work)
    return [(each, speedup) for each, speedup in expected if speedup > 1 + TIMEABLE * ledger.min_gain]


def confirm_all(ledger: Ledger) -> None:
    for record in _waiting(ledger):
        ledger.confirm(record.variant)


def _waiting(ledger: Ledger) -> list[Record]:
    return [record for record in ledger.having("unconfirmed") if record.train.speed]
