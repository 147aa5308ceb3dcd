"""Answers jobs from the store where it can, and stores each new result, with its cost, the moment that it is known."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from contextvars import ContextVar
from dataclasses import asdict, dataclass
from functools import cache
from typing import Any, Generic, TypeVar

from pydantic import TypeAdapter

from looppunch.driver.base.cost import metered
from looppunch.driver.build.build_dir import BuildSpec
from looppunch.driver.execute.keys import Keys
from looppunch.driver.execute.session import Session
from looppunch.driver.measure.job import Job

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


def before_work(check: Callable[[], None]) -> None:
    """Have this task, and those that it starts, call `check` before any job that must really run. It may raise."""
    _BEFORE_WORK.set(check)


class ResultCache:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._keys = Keys(session.project, session.survey(for_profile=True))
        self._new: set[str] = set()
        self._spread: set[BuildSpec] = set()

    def get(self, job: Job[T]) -> T:
        session, asked = self._session, self._session.queue.now()
        key = self._keys.of_job(job, session.scheduler.machine)
        if answer := self._known(job, key):
            session.trace.add(job, answer.result, asked)
            return answer.result
        _BEFORE_WORK.get()()
        if not job.is_long and job.spec not in self._spread:  # it is on the switchable binary
            self._spread.add(job.spec)
            session.scheduler.spread(job.spec)

        def perform() -> T:
            began = session.queue.now()
            answer = self._known(job, key) or self._perform(job, key)
            session.trace.add(job, answer.result, began, session.queue.now() - began, answer.seconds)
            return answer.result

        return session.queue.run(key, perform, is_timed=job.is_timed, is_long=job.is_long)

    def get_all(self, jobs: Sequence[Job[T]]) -> list[T]:
        return self._session.each(self.get, jobs)

    @contextmanager
    def in_turn(self, jobs: Sequence[Job[T]]) -> Iterator[Iterator[T]]:
        """Give the results in order. Later jobs begin early only on places that would be idle."""
        with closing(self._session.queue.in_turn(self.get, jobs)) as results:
            yield results

    def profile(self, profiler: str, loops: Sequence[str], kind: type[T], take: Callable[[], T]) -> T:
        """Return the stored profile, or else take one and store it."""
        key = self._keys.of_profile(profiler, loops)
        answer: Answer[T] | None = self._stored(key, kind)
        if not answer:
            self._store(key, answer := Answer(take()))
        return answer.result

    def _known(self, job: Job[T], key: str) -> Answer[T] | None:
        """Return the stored answer. A time-out may be the machine's fault, so it holds only for this command."""
        answer = self._stored(key, job.result_type)
        return answer if answer and (key in self._new or not job.timed_out(answer.result)) else None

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
