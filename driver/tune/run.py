"""The tuning job: profile, search, confirm, rank, store.

A budget has two ends. The search stops early enough to leave time for confirming what it found, and at the budget
itself everything stops. A signal stops everything at once. Either way the result is what had been confirmed.
"""

import json
import time
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial

from looppunch.driver.base.errors import Cancelled, UsageError
from looppunch.driver.base.files import CONFIG_NAME
from looppunch.driver.execute.cache import ResultCache, before_work
from looppunch.driver.execute.session import Session
from looppunch.driver.execute.trace import because
from looppunch.driver.model.config import merged
from looppunch.driver.model.result import Cost, Result, Search
from looppunch.driver.model.settings import SETTINGS
from looppunch.driver.search import method
from looppunch.driver.search.auto import FAILS_CHECKS, auto
from looppunch.driver.search.criticality import costliest, screened_pairs, timed_pairs
from looppunch.driver.search.dry_run import greedy_rival
from looppunch.driver.search.evaluator import Evaluator, OutOfTime, Variant
from looppunch.driver.search.pinned import Pinned
from looppunch.driver.search.space import Space, State, ladders_of
from looppunch.driver.storage.output_dir import remembered_flags
from looppunch.driver.tune.confirm import Confirmer, confirm
from looppunch.driver.tune.do_nothing import measure_do_nothing
from looppunch.driver.tune.evaluator import RecordingEvaluator
from looppunch.driver.tune.measurer import Measurer
from looppunch.driver.tune.original import Original
from looppunch.driver.tune.results import ResultBuilder, Stopped, empty_result, ended
from looppunch.driver.tune.scout import Scout
from looppunch.driver.tune.switchable import SwitchableBinary, build_switchable
from looppunch.driver.tune.verdict import Criteria


@dataclass(frozen=True)
class Plan:
    """`bounds` are in the metric's own unit; none means the config's. `budget` is in seconds.

    `steering` returns the pinned edits and the starting variant, once the project's loops have been read.
    """

    bounds: tuple[float, ...]
    search: Search
    paper: bool = False
    max_loops: int | None = None
    budget: float | None = None
    steering: Callable[[], tuple[Variant, Variant]] = lambda: (frozenset(), frozenset())


def run_tune(session: Session, plan: Plan, began: float) -> Result:
    """Tune for each bound, and store the result. One whose `stopped` is "interrupted" stands for a signal."""
    result, builders = find_result(session, plan, began)
    _store(session, result, builders)
    session.trace.write(session.workspace.out.trace, began)
    return result


def find_result(
    session: Session, plan: Plan, began: float, cache: ResultCache | None = None
) -> tuple[Result, list[ResultBuilder]]:
    """Return the result, and each bound's builder of it. With a `cache`, times are on the clock of its queue."""
    cpu, end = time.process_time(), began + plan.budget if plan.budget else None
    wanted = plan.bounds or (session.config.accuracy.bound,)
    bounds = {bound: Criteria.of(session.config, bound, prices_edits=plan.search == "auto") for bound in wanted}
    results = [empty_result(session, bound, plan.search, plan.paper) for bound in bounds]
    builders: list[ResultBuilder] = []
    confirmer, queue = None, session.queue
    stopped: Stopped = None
    try:
        with queue.alarm(end, session.cancel) if end else nullcontext():
            original = Original(session, cache)
            original.pins, start = plan.steering()
            original.clock  # noqa: B018 (an output that cannot be measured should fail before the slow profile)
            binary = switchable_for(original, start)
            measurer, omitted = Measurer(original, binary), measure_do_nothing(original, binary) if binary else None
            for number, criteria in enumerate(bounds.values()):
                deadline = end and queue.now() + (end - queue.now()) / (len(bounds) - number)
                evaluator = RecordingEvaluator(measurer, criteria.given(omitted), deadline)
                confirmer = Confirmer(evaluator)
                builders.append(ResultBuilder(evaluator, results[number].model_copy(update={"do_nothing": omitted})))
                stopped = "budget" if _search_in_time(evaluator, confirmer, plan, start) else stopped
                confirmer.finish(plan.search)
                builders[-1].explain_best()
    except (KeyboardInterrupt, Cancelled) as stop:
        stopped = "budget" if isinstance(stop, Cancelled) and end and queue.now() >= end else "interrupted"
    seconds = queue.now() - began
    session.close()
    if confirmer:
        confirmer.collect()
    results[: len(builders)] = [each.result() for each in builders]
    tally = {name: session.workspace.tally[name] for name in ("builds", "runs", "valgrind_runs")}
    cost = Cost(seconds=seconds, phases=session.phases, driver_seconds=time.process_time() - cpu, **tally)
    first, *others = (ended(each, stopped, cost) for each in results)
    return first.model_copy(update={"also": others}), builders


def switchable_for(original: Original, start: Variant) -> SwitchableBinary | None:
    """Return a binary that holds every loop that a search may edit."""
    steered = sorted(each.target for each in original.pins | start)
    if idle := [name for name in steered if name not in original.profile.loops]:
        raise UsageError(f"{idle[0]} is pinned or in the starting variant, but never runs on the training inputs")
    editable = [name for name in original.profile.watched if not original.refusal(name)]
    targets = list(dict.fromkeys([*original.searchable, *steered, *editable]))
    has_branch = any(name in original.profile.branches for name in editable)
    return build_switchable(original, targets) if original.searchable or steered or has_branch else None


def _store(session: Session, result: Result, builders: Sequence[ResultBuilder]) -> None:
    """A tune that was interrupted before it confirmed anything does not displace the last whole one."""
    documents = [document for builder in reversed(builders) for document in builder.documents()]
    if result.stopped != "interrupted" or result.front or not session.store.document("result"):
        documents.append(("result", f"{result.search} {result.paper} {result.bound}", result.to_json().encode()))
    if not (session.root / CONFIG_NAME).exists():
        overrides = session.options.overrides
        flags = merged({} if "run" in overrides else remembered_flags(session.root), overrides)
        documents.append(("flags", "tune", json.dumps(flags).encode()))
    session.store.put_documents(documents)


def _search_in_time(evaluator: RecordingEvaluator, confirmer: Confirmer, plan: Plan, start: Variant) -> bool:
    """Search until only the time for confirming is left, and return whether that cut the search short."""
    queue, deadline = evaluator.session.queue, evaluator.deadline
    runs = [each.wall for each in evaluator.original.baselines]
    checking = (SETTINGS.usual_valgrind_slowdown * max(runs) + 1) * len(runs) / evaluator.width
    began, guess = queue.now(), checking + SETTINGS.confirmation_runs * max(runs)

    def check_clock() -> None:
        reserve = max(guess, SETTINGS.reserved_confirmations * confirmer.slowest)
        if deadline and queue.now() > deadline - min(reserve, (deadline - began) / 2):
            raise OutOfTime

    before_work(check_clock)
    evaluator.on_milestone = confirmer.milestone
    scouts = _scouts(evaluator, plan, start) if queue.capacity >= SETTINGS.scouted_places else []
    untimed = None
    try:
        with because("searching"):
            _search(evaluator, plan, start)
    except OutOfTime as stop:
        untimed = [variant | evaluator.original.pins for variant in dict.fromkeys(stop.args) if variant]
    finally:
        evaluator.wrap_up()
    evaluator.before_checks = lambda _: None
    evaluator.guess([])
    for scout in scouts:
        scout.stop()
    confirmer.collect()
    if untimed is None:
        return False
    for variant in untimed or _least_work(evaluator, 1):
        if evaluator.time([variant])[0] and confirmer.is_promising(variant):
            break
    return True


def _scouts(evaluator: RecordingEvaluator, plan: Plan, start: Variant) -> list[Scout]:
    """Start a scout of the search, and beside `auto` one of the paper's, with which it is compared at the end."""
    scouts = [Scout(evaluator, partial(_search, plan=plan, start=start), confirm)]
    if plan.search == "auto" and not evaluator.original.pins:
        scouts.append(Scout(evaluator, lambda scout: _compare_with_greedy(scout, scout, frozenset()), confirm))
    for scout in scouts:
        scout.lead(frozenset())
    evaluator.before_checks = scouts[0].lead
    return scouts


def _search(recorder: RecordingEvaluator, plan: Plan, start: Variant = frozenset()) -> None:
    original, pins = recorder.original, recorder.original.pins
    evaluator: Evaluator = recorder
    if pins:
        if not (speed := recorder.time([pins])[0]) or not recorder.is_clean(pins):
            return  # the result's advice says why
        evaluator = Pinned(recorder, pins, speed)
    if plan.search != "auto":
        is_lazy = plan.search == "greedy" and not plan.max_loops
        pairs = (screened_pairs if is_lazy else timed_pairs)(evaluator, original.singles(paper=plan.paper))
        pairs = costliest(evaluator, pairs, plan.max_loops) if plan.max_loops else pairs
        if start and evaluator.time([start])[0] and evaluator.is_clean(start):
            method.greedy(evaluator, pairs, start)
            return
        if start:
            recorder.warn("The starting variant is past the bound or fails, so the search began from the original.")
        getattr(method, plan.search)(evaluator, pairs)
        return
    space = space_of(original, State(seen=evaluator.screen([frozenset()])[0]) if pins else State())
    found = auto(evaluator, space, start=start, max_loops=plan.max_loops, thorough=plan.budget is not None)
    if not found and not pins:  # where nothing leaves room under the bound, something just under it is better
        speeds = recorder.time(_least_work(recorder, SETTINGS.near_misses))
        if any(speed and speed.likely > 1 + evaluator.min_gain for speed in speeds):
            recorder.warn("What was found leaves no margin under the bound, so it may pass it on other inputs.")
    _compare_with_greedy(recorder, evaluator, found)


def _compare_with_greedy(recorder: RecordingEvaluator, evaluator: Evaluator, found: Variant) -> None:
    """Check the variant of the paper's search if it could win, as it may since it leaves no margin."""
    failures = (note.perforation for note in recorder.notes if note.reason == FAILS_CHECKS)
    blamed = {each.target for each in failures if not each.repairs}
    singles = [each for each in recorder.original.singles(paper=True) if each.target not in blamed]
    if not (rival := greedy_rival(evaluator, recorder.original.profile, singles, found)):
        return
    if not evaluator.time([rival])[0] or not evaluator.is_clean(rival):
        method.greedy(evaluator, screened_pairs(evaluator, singles))


def _least_work(evaluator: RecordingEvaluator, count: int) -> list[Variant]:
    waiting = [each for each in evaluator.having("unconfirmed") if not each.partial]
    waiting.sort(key=lambda each: evaluator.original.profile.work(each.kept))
    return [each.variant for each in waiting[:count]]


def space_of(original: Original, origin: State) -> Space:
    profile, settings = original.profile, original.config.loops
    names = [name for name in original.wanted(profile) if name in profile.watched and not original.refusal(name)]
    ladders = []
    for name in names:
        ladders += ladders_of(name, original.offers(name), trips := profile.loops[name].trips)
        for caller in original.callers.get(name, ()):
            ladders += ladders_of(name, original.caller_offers(name, caller), trips, caller)
    return Space(profile, tuple(ladders), settings.min_share, settings.max_candidates, origin)
