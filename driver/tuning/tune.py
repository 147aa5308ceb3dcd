"""The tuning job: profile, search, confirm, rank, store.

A budget has two ends. The search stops early enough to leave time for confirming what it found, and at the budget
itself everything stops. A signal stops everything at once. Either way the result is what had been confirmed.
"""

import json
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Literal

from looppunch.driver.config import merged
from looppunch.driver.errors import UsageError
from looppunch.driver.home import CONFIG_NAME, remembered_flags
from looppunch.driver.processes.runner import Cancelled
from looppunch.driver.result import Cost, Result, Search
from looppunch.driver.search import method
from looppunch.driver.search.auto import auto
from looppunch.driver.search.criticality import costliest, hopeful_pairs, promising_pairs
from looppunch.driver.search.evaluator import OutOfTime
from looppunch.driver.search.rival import could_win
from looppunch.driver.search.space import Space, families_of, is_sensible
from looppunch.driver.session import Session
from looppunch.driver.tuning import finish
from looppunch.driver.tuning.examiner import Examiner
from looppunch.driver.tuning.ledger import Ledger
from looppunch.driver.tuning.record import Standard
from looppunch.driver.tuning.subject import Subject
from looppunch.driver.tuning.switchboard import open_switchboard
from looppunch.driver.tuning.writeup import Writeup, empty_result
from looppunch.rewriter.spec import Perforation

PAPER_RATES = (Fraction(1, 4), Fraction(1, 2), Fraction(3, 4))
VALGRIND_GUESS = 40
NEAR_MISSES = 3


@dataclass(frozen=True)
class Plan:
    """`bounds` are in the metric's own unit; none means the config's. `budget` is in seconds."""

    bounds: tuple[float, ...] = ()
    search: Search | None = None
    paper: bool = False
    max_loops: int | None = None
    budget: float | None = None

    def __post_init__(self) -> None:
        if self.paper and self.search == "auto":
            raise UsageError("--paper is the paper's method, and `auto` is not; drop one, or choose another --search")

    @property
    def method(self) -> Search:
        return self.search or ("greedy" if self.paper else "auto")


def run_tune(session: Session, plan: Plan, began: float | None = None) -> Result:
    """A result whose `stopped` is "interrupted" stands for a KeyboardInterrupt."""
    began, cpu = began or time.monotonic(), time.process_time()
    accuracy = session.config.accuracy
    bounds = list(dict.fromkeys(plan.bounds or (accuracy.bound,)))
    try:
        worst = None if accuracy.worst is None else accuracy.to_error(accuracy.worst)
        standards = [Standard(accuracy.to_error(bound), worst, session.config.measure.min_gain) for bound in bounds]
    except ValueError as error:
        raise UsageError(f"--bound: {error}") from None
    end = began + plan.budget if plan.budget else None
    writeups: list[Writeup] = []
    stopped: Literal["budget", "interrupted"] | None = None
    try:
        with _cancelling_at(session, end):
            subject = Subject(session)
            examiner = Examiner(subject)
            editable = [name for name in subject.profile.watched if name in subject.loops and not subject.refusal(name)]
            loops = list(dict.fromkeys([*_searchable(subject), *editable]))
            board = open_switchboard(subject, loops) if _searchable(subject) else None
            for number, (bound, standard) in enumerate(zip(bounds, standards, strict=True)):
                now = time.monotonic()
                deadline = end and now + (end - now) / (len(bounds) - number)
                ledger = Ledger(subject, examiner, board, standard, deadline)
                writeups.append(Writeup(ledger, bound, plan.method, plan.paper))
                stopped = "budget" if _search_until(ledger, plan, deadline) else stopped
                _confirm(ledger, plan)
                writeups[-1].explain_best()
    except (KeyboardInterrupt, Cancelled) as stop:
        session.cancel()
        stopped = "budget" if isinstance(stop, Cancelled) and end and time.monotonic() >= end else "interrupted"
    tally = session.tally()
    results = [writeup.result(stopped) for writeup in writeups]
    results += [empty_result(session, bound, plan.method, plan.paper, stopped) for bound in bounds[len(results) :]]
    cost = Cost(
        seconds=time.monotonic() - began,
        builds=tally["builds"],
        runs=tally["runs"],
        valgrind_runs=tally["valgrind_runs"],
        phases=session.phases,
        driver_seconds=time.process_time() - cpu,
    )
    results = [each.model_copy(update={"cost": cost}) for each in results]
    result = results[0].model_copy(update={"also": results[1:]})
    _keep(session, result, writeups)
    return result


def _keep(session: Session, result: Result, writeups: Sequence[Writeup]) -> None:
    """A tune that was interrupted before it confirmed anything does not displace the last whole one."""
    documents = [document for writeup in reversed(writeups) for document in writeup.documents()]
    if result.stopped != "interrupted" or result.front or not session.store.document("result"):
        documents.append(("result", f"{result.search} {result.paper} {result.bound}", result.to_json().encode()))
    if not (session.root / CONFIG_NAME).exists():
        overrides = session.options.overrides
        flags = merged({} if "run" in overrides else remembered_flags(session.root), overrides)
        documents.append(("flags", "tune", json.dumps(flags).encode()))
    session.store.put_documents(documents)


@contextmanager
def _cancelling_at(session: Session, end: float | None) -> Iterator[None]:
    timer = threading.Timer(min(end - time.monotonic(), threading.TIMEOUT_MAX), session.cancel) if end else None
    if timer:
        timer.start()
    try:
        yield
    finally:
        if timer:
            timer.cancel()


def _searchable(subject: Subject) -> list[str]:
    return [name for name in subject.candidates(subject.profile) if not subject.refusal(name)]


def _search_until(ledger: Ledger, plan: Plan, deadline: float | None) -> bool:
    """Whether the search was cut short."""
    measurements, began = ledger.subject.measurements, time.monotonic()
    runs = [each.wall for each in ledger.subject.habits]
    guess = (VALGRIND_GUESS * max(runs) + 1) * len(runs) / ledger.width + 60 * max(runs)

    def check_clock() -> None:
        if deadline:
            reserve = min(0.5 * (deadline - began), max(guess, 1.5 * ledger.slowest_confirmation))
            if time.monotonic() > deadline - reserve:
                raise OutOfTime

    measurements.before_work = check_clock
    try:
        _search(ledger, plan)
    except OutOfTime as stop:
        measurements.before_work = lambda: None
        waiting = sorted(ledger.having("unconfirmed"), key=lambda r: ledger.subject.profile.work(r.kept))
        ledger.time([variant for variant in stop.args if variant] or [r.variant for r in waiting[:1]])
        return True
    finally:
        measurements.before_work = lambda: None
    return False


def _search(ledger: Ledger, plan: Plan) -> None:
    subject = ledger.subject
    if plan.method == "auto":
        found = auto(ledger, _space(subject), max_loops=plan.max_loops, thorough=plan.budget is not None)
        if not found:
            _try_without_a_margin(ledger)
        blamed = {n.perforation.loop for n in ledger.notes if n.action == "dropped" and not n.perforation.repairs}
        singles = [each for each in _singles(subject, paper=True) if each.loop not in blamed]
        if could_win(ledger, subject.profile, singles, found):  # it leaves no margin, so it can
            _search(ledger, replace(plan, search="greedy", paper=True))
        return
    is_lazy = plan.method == "greedy" and not plan.max_loops
    pairs = (hopeful_pairs if is_lazy else promising_pairs)(ledger, _singles(subject, paper=plan.paper))
    if plan.max_loops:
        pairs = costliest(ledger, pairs, plan.max_loops)
    getattr(method, plan.method)(ledger, pairs)


def _try_without_a_margin(ledger: Ledger) -> None:
    """Where nothing leaves room under the bound, something just under it is better than nothing."""
    waiting = sorted(ledger.having("unconfirmed"), key=lambda each: ledger.subject.profile.work(each.kept))
    speeds = ledger.time([each.variant for each in waiting[:NEAR_MISSES]])
    if any(speed and speed.likely > 1 + ledger.min_gain for speed in speeds):
        ledger.subject.warn("What was found leaves no margin under the bound, so it may pass it on other inputs.")


def _singles(subject: Subject, *, paper: bool) -> list[Perforation]:
    return [each for name in _searchable(subject) for each in singles_of(subject, name, paper=paper)]


def singles_of(subject: Subject, loop: str, *, paper: bool) -> list[Perforation]:
    """Each strategy and repair that the loop takes, at the paper's rates. The paper itself has only strides."""
    trips, singles = subject.profile.loops[loop].trips, []
    for offer in filter(is_sensible, subject.catalog.offers(loop)):
        if offer.strategy != "random" and not (paper and (offer.repairs or offer.strategy not in ("stride", "once"))):
            caps = sorted({Fraction(max(1, round(trips * (1 - rate)))) for rate in PAPER_RATES}, reverse=True)
            special: dict[str, Sequence[Fraction | None]] = {"once": [None], "cap": caps}
            rates = special.get(offer.strategy, PAPER_RATES)
            singles += [Perforation(loop, offer.strategy, rate, offer.repairs) for rate in rates]
    return singles


def _space(subject: Subject) -> Space:
    profile, settings = subject.profile, subject.config.loops
    loops = [name for name in subject.wanted(profile) if name in profile.watched and not subject.refusal(name)]
    families = (
        each for name in loops for each in families_of(name, subject.catalog.offers(name), profile.loops[name].trips)
    )
    return Space(profile, tuple(families), settings.min_share, settings.max_candidates)


def _confirm(ledger: Ledger, plan: Plan) -> None:
    finish.confirm_best(ledger)
    finish.fall_back(ledger)
    finish.time_best_closely(ledger)
    if ledger.subject.config.measure.memcheck == "all":
        finish.confirm_all(ledger)
    finish.confirm_front(ledger, whole=plan.method == "exhaustive", thrifty=plan.method == "greedy")
    finish.confirm_best(ledger)
    finish.time_best_closely(ledger)
