"""A record of every job that a command asked for: what it was, why it was wanted, and what it cost."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from looppunch.driver.base.files import write_whole
from looppunch.driver.execute.queue import is_needed
from looppunch.driver.measure.job import Job

_WHY: ContextVar[tuple[str, ...]] = ContextVar("why", default=())


@dataclass(frozen=True)
class Entry:
    """`start` is on the queue's clock. `seconds` includes any build, and `cpu` does not."""

    start: float
    seconds: float
    cpu: float
    job: str
    why: str
    guess: bool  # it ran on a place that would have been idle, before it was known to be needed
    variant: list[str]
    input: str | None
    stored: bool  # it was answered from the store
    outcome: str


@contextmanager
def because(why: str) -> Iterator[None]:
    """Trace the jobs of this task, and of those that it starts, under one more reason."""
    token = _WHY.set((*_WHY.get(), why))
    try:
        yield
    finally:
        _WHY.reset(token)


class Trace:
    """`variants` names the edits behind a job's build. Each job has one entry."""

    def __init__(self) -> None:
        self.variants: dict[object, list[str]] = {}
        self.entries: dict[Job[Any], Entry] = {}

    def add(self, job: Job[Any], result: object, start: float, seconds: float | None = None, cpu: float = 0) -> None:
        """Record a job; one without `seconds` was answered from the store."""
        if seconds is None and job in self.entries:
            return
        failure, given = getattr(result, "failure", None), getattr(job, "given", None)
        self.entries[job] = Entry(
            start=start,
            seconds=round(seconds or 0, 3),
            cpu=round(cpu, 3),
            job=type(job).__name__.removesuffix("Job").lower(),
            why=" > ".join(_WHY.get()),
            guess=not is_needed(),
            variant=self.variants.get(job.spec.edits, list(getattr(job, "imitates", ()))),
            input=given and given.name,
            stored=seconds is None,
            outcome=failure.verdict if failure else "done",
        )

    def write(self, path: Path, began: float) -> None:
        """Write one JSON object a line, in the order in which the jobs began, with `start` counted from `began`."""
        entries = sorted(self.entries.values(), key=lambda entry: entry.start)
        lines = (json.dumps(asdict(replace(each, start=round(each.start - began, 3)))) + "\n" for each in entries)
        write_whole(path, "".join(lines).encode())
