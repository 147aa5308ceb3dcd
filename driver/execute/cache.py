"""Answers jobs from the store where it can, and stores each new result, with its cost, the moment that it is known.

No key can cover everything that a program reads. So the first stored errors that a command uses are measured again,
and so is whatever is asked for `anew`. A contradiction raises `Stale`.
"""

import json
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from contextvars import ContextVar
from dataclasses import asdict, dataclass
from functools import cache, partial
from typing import Any, Generic, TypeVar

from pydantic import TypeAdapter

from looppunch.driver.base.cost import metered
from looppunch.driver.build.build_dir import BuildSpec
from looppunch.driver.build.inputs import Input
from looppunch.driver.execute.keys import Keys
from looppunch.driver.execute.session import Session
from looppunch.driver.measure.job import Job
from looppunch.driver.measure.trial import TrialJob, TrialResult
from looppunch.driver.model.settings import SETTINGS

T = TypeVar("T")

_BEFORE_WORK: ContextVar[Callable[[], None]] = ContextVar("before work", default=lambda: None)


@cache
def _adapter(kind: type) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


@dataclass(frozen=True)
class Answer(Generic[T]):
    """A job's result, and the CPU seconds of the job and of its build. Older stores have no costs."""

    result: T
    seconds: float = 0
    build_seconds: float = 0


class Stale(Exception):
    """A run contradicts the store. The message says how."""


def before_work(check: Callable[[], None]) -> None:
    """Have this task, and those that it starts, call `check` before any job that must really run. It may raise."""
    _BEFORE_WORK.set(check)


class ResultCache:
    """`noise` is how far two errors of one job may differ by chance."""

    def __init__(self, session: Session) -> None:
        self.noise = 0.0
        self._session = session
        self._epoch = int(session.store.document("epoch") or 0)
        self._keys = Keys(session.project, session.survey(for_profile=True), self._epoch)
        self._new: set[str] = set()
        self._spread: set[BuildSpec] = set()
        self._audits_left = SETTINGS.audited_errors
        self._stale: Stale | None = None  # kept, since a job that ran early tells nobody of its failure

    def get(self, job: Job[T], *, anew: bool = False) -> T:
        """Return a job's result; with `anew`, one that this command has measured."""
        if self._stale:
            raise self._stale
        session, asked = self._session, self._session.queue.now()
        key = self._keys.of_job(job, session.scheduler.machine)
        earlier = self._known(job, key)
        if earlier and not self._must_repeat(key, earlier.result, anew):
            session.trace.add(job, earlier.result, asked)
            return earlier.result
        _BEFORE_WORK.get()()
        if job.is_screening and job.spec not in self._spread:
            self._spread.add(job.spec)
            session.scheduler.spread(job.spec)

        def perform() -> T:
            began = session.queue.now()
            answer = ((key in self._new or not earlier) and self._known(job, key)) or self._perform(job, key)
            if earlier and isinstance(job, TrialJob):
                self._compare(job, key, earlier.result, answer.result)
            session.trace.add(job, answer.result, began, session.queue.now() - began, answer.seconds)
            return answer.result

        return session.queue.run(key, perform, is_timed=job.takes_host)

    def set_aside(self) -> None:
        """Give later caches other keys, so that nothing stored so far is used again."""
        self._session.store.put_documents([("epoch", "", b"%d" % (self._epoch + 1))])

    def get_all(self, jobs: Sequence[Job[T]], *, anew: bool = False) -> list[T]:
        return self._session.each(partial(self.get, anew=anew), jobs)

    @contextmanager
    def in_turn(self, jobs: Sequence[Job[T]], *, anew: bool = False) -> Iterator[Iterator[T]]:
        """Give the results in order. Later jobs begin early only on places that would be idle."""
        with closing(self._session.queue.in_turn(partial(self.get, anew=anew), jobs)) as results:
            yield results

    def profile(self, inputs: Sequence[Input], details: object, kind: type[T], take: Callable[[], T]) -> T:
        """Return the stored profile, or else take one and store it."""
        key = self._keys.of_profile(inputs, details)
        answer: Answer[T] | None = self._stored(key, kind)
        if not answer:
            self._store(key, answer := Answer(take()))
        return answer.result

    def _known(self, job: Job[T], key: str) -> Answer[T] | None:
        """Return the stored answer. A time-out may be the machine's fault, so it holds only for this command."""
        answer = self._stored(key, job.result_type)
        if not answer and (older := self._keys.of_job_in_version_2(job, self._session.scheduler.machine)):
            answer = self._stored(older, job.result_type)
        return answer if answer and (key in self._new or not job.timed_out(answer.result)) else None

    def _must_repeat(self, key: str, result: object, anew: bool) -> bool:
        if key in self._new:
            return False
        if self._audits_left > 0 and isinstance(result, TrialResult) and 0 < result.error < 1:
            self._audits_left -= 1
            return True
        return anew

    def _compare(self, job: TrialJob, key: str, stored: Any, fresh: Any) -> None:
        """A variant that reads unset memory may differ from itself, so only an answer that repeats contradicts."""

        def agree(one: TrialResult, other: TrialResult) -> bool:
            return math.isclose(one.error, other.error, rel_tol=SETTINGS.rounding_noise, abs_tol=3 * self.noise + 1e-12)

        if not agree(stored, fresh) and not job.timed_out(fresh) and agree(fresh, self._perform(job, key).result):
            describe = self._session.config.accuracy.describe
            was, now = (f"“{e.failure.reason}”" if e.failure else describe(e.error) for e in (stored, fresh))
            self._stale = Stale(f"a variant that gave {was}{job.given.on} now gives {now}")
            raise self._stale

    def _perform(self, job: Job[T], key: str) -> Answer[T]:
        with metered() as cost:
            result = self._session.scheduler.run(job)
        self._store(key, answer := Answer(result, cost.seconds, self._session.host.builder.cost_of(job.spec)))
        return answer

    def _stored(self, key: str, kind: type) -> Answer[Any] | None:
        is_usable = key in self._new or not self._session.options.fresh
        if not (stored := is_usable and self._session.store.measurement(key)):
            return None
        fields = json.loads(stored)
        cost = fields.pop("cost", ())
        return Answer(_adapter(kind).validate_python(fields), *cost)

    def _store(self, key: str, answer: Answer[Any]) -> None:
        fields = asdict(answer.result) | {"cost": [answer.seconds, answer.build_seconds]}
        self._session.store.put_measurement(key, json.dumps(fields).encode())
        self._new.add(key)
