"""Jobs, answered from the store where it has the answer, and stored the moment that they are done.

A key covers the job and all that decides its answer: the tree with its inputs, the commands, the toolchain, for
errors the way of measuring them, and for times the host. The bound and the search are in no key.
"""

import json
import os
import shlex
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict
from functools import cache
from typing import Any, TypeVar

from pydantic import TypeAdapter

from looppunch.driver.building.blobs import digest_of
from looppunch.driver.measuring.jobs import Job, Observe, Time, Trial
from looppunch.driver.session import Session

T = TypeVar("T")

METHOD = 1  # raise when a stored answer would no longer be what the same job gives now


@cache
def _adapter(kind: type) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


class Measurements:
    def __init__(self, session: Session) -> None:
        self.before_work: Callable[[], None] = lambda: None
        self._session = session
        self._new: set[str] = set()
        config = session.config
        how = config.model_dump(include={"build", "run", "output", "stdin", "env", "limits"})
        accuracy = config.accuracy.model_dump(exclude={"bound", "worst"})
        toolchain = session.survey(for_profile=True).toolchain
        self._program = digest_of(
            METHOD, session.project.snapshot.digest, toolchain, how, _outside(config.run, config.stdin)
        )
        commands = [command for each in config.accuracy.measures for command in (each.compare, each.command)]
        self._judging = digest_of(accuracy, _outside(config.accuracy.check, *commands))

    def ask(self, job: Job[T]) -> T:
        executor = self._session.executor
        judging = self._judging if isinstance(job, Trial | Observe) else ""
        host = executor.host if isinstance(job, Time | Observe) else ""
        answer: T = self.remember((repr(job), judging, host), job.answer, lambda: executor.run(job))
        return answer

    def in_waves(self, jobs: Sequence[Job[T]], at_once: int) -> Iterator[T]:
        """The answers in order. A wave starts only when the last one's answers have been taken."""
        for start in range(0, len(jobs), at_once):
            yield from self._session.each(self.ask, jobs[start : start + at_once])

    def remember(self, about: object, kind: type[T], work: Callable[[], T]) -> T:
        """`kind` is a dataclass."""
        key, store = digest_of(self._program, about), self._session.store
        stored = store.measurement(key) if key in self._new or not self._session.options.fresh else None
        if stored is not None:
            known: T = _adapter(kind).validate_python(json.loads(stored))  # type: ignore[arg-type]
            return known
        self.before_work()
        answer = work()
        store.put_measurement(key, json.dumps(asdict(answer)).encode())  # type: ignore[call-overload]
        self._new.add(key)
        return answer


def _outside(*commands: str | None) -> list[tuple[str, int, int]]:
    """Stamps of the files that commands name by an absolute path, which the snapshot does not cover."""
    paths = [word for command in commands for word in shlex.split(command or "") if os.path.isabs(word)]
    return [(path, os.stat(path).st_size, os.stat(path).st_mtime_ns) for path in paths if os.path.isfile(path)]
