"""The tuning job: for each bound a `Tuning`, and then the result, which is stored.

A budget has two ends. The search stops early enough to leave time for confirming what it found, and at the budget
itself everything stops. A signal stops everything at once. Either way the result is what had been confirmed.
"""

import json
import math
import time
from contextlib import nullcontext

from looppunch.driver.base.errors import Cancelled
from looppunch.driver.base.files import CONFIG_NAME
from looppunch.driver.build.changes import record_sources
from looppunch.driver.execute.cache import ResultCache, Stale
from looppunch.driver.execute.session import Session
from looppunch.driver.model.config import merged
from looppunch.driver.model.result import Cost, Result
from looppunch.driver.model.settings import SETTINGS
from looppunch.driver.storage.output_dir import remembered_flags
from looppunch.driver.storage.variants import result_name, stored_results
from looppunch.driver.tune.budget import forecast
from looppunch.driver.tune.gates.keeper import Gates
from looppunch.driver.tune.original import Original
from looppunch.driver.tune.results import ResultBuilder, Stopped, empty_result, ended
from looppunch.driver.tune.tuning import Plan, Shared, Tuning
from looppunch.driver.tune.verdict import Criteria

GRACE = 1  # seconds past a budget, for the diffs of the report


def run_tune(session: Session, plan: Plan, began: float) -> Result:
    """Tune for each bound, and store the result. One whose `stopped` is "interrupted" stands for a signal."""
    result, builders = find_result(session, plan, began)
    until = began + (plan.budget or math.inf) + GRACE
    documents = [document for builder in reversed(builders) for document in builder.documents(until)]
    cost = result.cost.model_copy(update={"seconds": session.queue.now() - began})
    first, *others = (each.model_copy(update={"cost": cost}) for each in (result, *result.also))
    _store(session, result := first.model_copy(update={"also": others}), documents)
    session.trace.write(session.workspace.out.trace, began)
    return result


def find_result(
    session: Session, plan: Plan, began: float, cache: ResultCache | None = None
) -> tuple[Result, list[ResultBuilder]]:
    """Return the result, and each bound's builder of it. With a `cache`, times are on the clock of its queue."""
    cpu, end, queue = time.process_time(), began + plan.budget if plan.budget else None, session.queue
    wanted = plan.bounds or (session.config.accuracy.bound,)
    bounds = {bound: Criteria.of(session.config, bound, "mean" if plan.paper else None) for bound in wanted}
    results = [empty_result(session, bound, criteria, plan) for bound, criteria in bounds.items()]
    builders: list[ResultBuilder] = []
    stopped: Stopped = None

    def tune_each_bound(*warnings: str) -> None:
        original = Original(session, cache, plan.budget)
        original.warnings += warnings
        steering = plan.steering()
        if not cache and not warnings and (line := forecast(original, plan.budget)):
            session.progress.say(line)
        original.training  # noqa: B018 (an output that cannot be measured should fail before the slow profile)
        gates = Gates(original, None if plan.paper else SETTINGS.valgrind_inputs)
        with session.phase("baseline", "running the original's tests"):
            gates.tests_seconds  # noqa: B018 (and so should tests that the original does not pass)
        shared = Shared(original, gates, plan, steering)
        for number, criteria in enumerate(bounds.values()):
            tuning = Tuning(shared, criteria, end and queue.now() + (end - queue.now()) / (len(bounds) - number))
            builders.append(ResultBuilder(original, tuning, results[number]))
            tuning.run()
            builders[-1].explain_best()
            builders[-1].take_pictures()
            tuning.confirm_others()
            builders[-1].take_pictures()

    try:
        with queue.alarm(end, session.cancel) if end else nullcontext():
            try:
                tune_each_bound()
            except Stale as stale:
                builders.clear()
                tune_each_bound(_set_store_aside(session, stale))
    except (KeyboardInterrupt, Cancelled) as stop:
        stopped = "budget" if isinstance(stop, Cancelled) and end and queue.now() >= end else "interrupted"
    stopped = stopped or ("budget" if any(each.tuning.budget.was_spent for each in builders) else None)
    session.close()
    results[: len(builders)] = [each.result() for each in builders]
    seconds = queue.now() - began
    tally = {name: session.workspace.tally[name] for name in ("builds", "runs", "valgrind_runs")}
    cost = Cost(seconds=seconds, phases=session.phases, driver_seconds=time.process_time() - cpu, **tally)
    first, *others = (ended(each, stopped, cost) for each in results)
    return first.model_copy(update={"also": others}), builders


def _set_store_aside(session: Session, stale: Stale) -> str:
    """Have everything measured again, and return the warning that says so."""
    message = (
        f"The stored measurements were stale: {stale}. Something that no key covers has changed, such as a library, a "
        "data file, a variable or the comparer. So everything was measured again, as with --fresh."
    )
    session.progress.say(message)
    ResultCache(session).set_aside()
    session.survey_again()
    return message


def _store(session: Session, result: Result, documents: list[tuple[str, str, bytes]]) -> None:
    """A tune that was stopped before it confirmed anything is stored only where it displaces no other."""
    has_best = any(each.best for each in (result, *result.also))
    is_displacing = any(each.best for each, _ in stored_results(session.store))
    if has_best or not result.stopped or not is_displacing:
        documents.append(("result", result_name(result), result.to_json().encode()))
    if has_best:
        documents.append(("sources", result_name(result), record_sources(session.project, session.survey().read)))
    if not (session.root / CONFIG_NAME).exists():
        overrides = session.options.overrides
        flags = merged({} if "run" in overrides else remembered_flags(session.root), overrides)
        documents.append(("flags", "tune", json.dumps(flags).encode()))
    session.store.put_documents(documents)
