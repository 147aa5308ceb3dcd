"""A record of every job that a command asked for: what it was, why it was wanted, and what it cost."""

import json
import time
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from looppunch.driver.base.files import write_whole
from looppunch.driver.measure.job import Job


@dataclass(frozen=True)
class Entry:
    """`start` is in seconds since the trace began. `seconds` includes any build and any wait for a core."""

    start: float
    seconds: float
    job: str
    why: str
    variant: list[str]
    input: str | None
    stored: bool  # it was answered from the store
    outcome: str


class Trace:
    """`why` is the purpose of the jobs that follow. `variants` names the edits behind a job's build or switches."""

    def __init__(self) -> None:
        self.why = ""
        self.variants: dict[object, list[str]] = {}
        self.entries: list[Entry] = []
        self._began = time.monotonic()

    def add(self, job: Job[Any], result: object, began: float, *, stored: bool) -> None:
        failure, given = getattr(result, "failure", None), getattr(job, "given", None)
        entry = Entry(
            start=round(began - self._began, 3),
            seconds=round(time.monotonic() - began, 3),
            job=type(job).__name__.removesuffix("Job").lower(),
            why=self.why,
            variant=self.variants.get(getattr(job, "switches", None) or job.spec.edits, []),
            input=given and given.name,
            stored=stored,
            outcome=failure.verdict if failure else "done",
        )
        self.entries.append(entry)

    def write(self, path: Path) -> None:
        """Write one JSON object a line, in the order in which the jobs began."""
        lines = (json.dumps(asdict(entry)) + "\n" for entry in sorted(self.entries, key=lambda entry: entry.start))
        write_whole(path, "".join(lines).encode())
