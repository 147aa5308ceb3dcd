"""Answers jobs from the store where it can, and stores each new result the moment that it is known."""

import json
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict
from functools import cache
from typing import Any, TypeVar

from pydantic import TypeAdapter

from looppunch.driver.execute.keys import Keys
from looppunch.driver.execute.session import Session
from looppunch.driver.measure.job import Job

T = TypeVar("T")


@cache
def _adapter(kind: type) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


class ResultCache:
    """`before_work` is called before any job that must really run, and may raise to prevent it."""

    def __init__(self, session: Session) -> None:
        self.before_work: Callable[[], None] = lambda: None
        self._session = session
        self._keys = Keys(session.project, session.survey(for_profile=True))
        self._new: set[str] = set()
        self._timeouts: dict[str, Any] = {}  # good for this command only

    def get(self, job: Job[T]) -> T:
        scheduler, began = self._session.scheduler, time.monotonic()
        key = self._keys.of_job(job, scheduler.machine)
        result: T | None = self._stored(key, job.result_type)
        if result is None or job.timed_out(result):
            result = self._timeouts.get(key)
        if result is not None:
            self._session.trace.add(job, result, began, stored=True)
            return result
        self.before_work()
        result = scheduler.run(job)
        self._session.trace.add(job, result, began, stored=False)
        if job.timed_out(result):
            self._timeouts[key] = result
        else:
            self._store(key, result)
        return result

    def get_all(self, jobs: Sequence[Job[T]]) -> list[T]:
        return self._session.each(self.get, jobs)

    def in_batches(self, jobs: Sequence[Job[T]], at_once: int) -> Iterator[T]:
        """Yield the results in order. A batch starts only when the last one's results have been taken."""
        for start in range(0, len(jobs), at_once):
            yield from self.get_all(jobs[start : start + at_once])

    def profile(self, profiler: str, loops: Sequence[str], kind: type[T], take: Callable[[], T]) -> T:
        """Return the stored profile, or else take one and store it."""
        key = self._keys.of_profile(profiler, loops)
        profile: T | None = self._stored(key, kind)
        if profile is None:
            self._store(key, profile := take())
        return profile

    def _stored(self, key: str, kind: type) -> Any:
        is_usable = key in self._new or not self._session.options.fresh
        stored = self._session.store.measurement(key) if is_usable else None
        return stored and _adapter(kind).validate_python(json.loads(stored))

    def _store(self, key: str, result: Any) -> None:
        self._session.store.put_measurement(key, json.dumps(asdict(result)).encode())
        self._new.add(key)
