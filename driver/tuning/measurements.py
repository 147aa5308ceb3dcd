"""Jobs, answered from the store where it has the answer, and stored the moment that they are done."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict
from functools import cache
from typing import Any, TypeVar

from pydantic import TypeAdapter

from looppunch.driver.measuring.jobs import Job
from looppunch.driver.profiling.profile import Profile
from looppunch.driver.session import Session
from looppunch.driver.tuning.keys import Keys

T = TypeVar("T")


@cache
def _adapter(kind: type) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


class Measurements:
    def __init__(self, session: Session) -> None:
        self.before_work: Callable[[], None] = lambda: None
        self._session = session
        self._keys = Keys(session.project, session.survey(for_profile=True))
        self._new: set[str] = set()
        self._timeouts: dict[str, Any] = {}  # good for this command only

    def ask(self, job: Job[T]) -> T:
        executor = self._session.executor
        key = self._keys.of_job(job, executor.host)
        answer: T | None = self._timeouts.get(key) or self._stored(key, job.answer)
        if answer is None:
            answer = self._stored(self._keys.of_version_1(job), job.answer)
        if answer is None or (job.timed_out(answer) and key not in self._timeouts):
            self.before_work()
            answer = executor.run(job)
            if job.timed_out(answer):
                self._timeouts[key] = answer
            else:
                self._store(key, answer)
        return answer

    def in_waves(self, jobs: Sequence[Job[T]], at_once: int) -> Iterator[T]:
        """The answers in order. A wave starts only when the last one's answers have been taken."""
        for start in range(0, len(jobs), at_once):
            yield from self._session.each(self.ask, jobs[start : start + at_once])

    def profile(self, profiler: str, loops: Sequence[str], take: Callable[[], Profile]) -> Profile:
        key = self._keys.of_profile(profiler, loops)
        profile: Profile | None = self._stored(key, Profile)
        if not profile:
            self._store(key, profile := take())
        return profile

    def _stored(self, key: str | None, kind: type) -> Any:
        is_usable = key in self._new or not self._session.options.fresh
        stored = self._session.store.measurement(key) if key and is_usable else None
        return stored and _adapter(kind).validate_python(json.loads(stored))

    def _store(self, key: str, answer: Any) -> None:
        self._session.store.put_measurement(key, json.dumps(asdict(answer)).encode())
        self._new.add(key)
