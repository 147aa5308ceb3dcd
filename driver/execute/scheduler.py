"""The interface through which all jobs run, and its implementation on this machine."""

import platform
import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Protocol, TypeVar

from looppunch.driver.build.build_dir import BuildSpec
from looppunch.driver.execute.cores import Cores, divide, physical_cores, pinned
from looppunch.driver.measure.host import Host
from looppunch.driver.measure.job import Job

T = TypeVar("T")


class Scheduler(Protocol):
    capacity: int  # how many jobs can run at once
    hosts: int  # how many of those can be timings
    timing_cores: int  # set aside for the timings of programs that run on one thread
    machine: str  # times from one machine are not reused on another
    has_valgrind: bool

    def run(self, job: Job[T]) -> T:
        """Block until the job is done. May be called from many threads."""

    def spread(self, spec: BuildSpec) -> None:
        """Have every host begin a build that most jobs will want. It does not wait."""

    def cancel(self) -> None:
        """End the jobs under way. They, and all later ones, raise Cancelled."""


def processor() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    return next((line.partition(":")[2].strip() for line in lines if line.startswith("model name")), platform.machine())


def machine_name() -> str:
    return f"{platform.node()} ({processor()})"


class LocalScheduler:
    """Only a large machine has `timing_cores`."""

    hosts = 1

    def __init__(self, host: Host, capacity: int) -> None:
        self._working, self._idle = divide(physical_cores())
        self.timing_cores = len(self._idle)
        self.capacity = min(capacity, len(self._working)) if self._idle else capacity
        self.machine = machine_name()
        self.has_valgrind = shutil.which("valgrind") is not None
        self.cancel = host.workspace.runner.cancel
        self._host = host
        self._places, self._timings = threading.Semaphore(self.capacity), threading.Semaphore(self.timing_cores)

    def run(self, job: Job[T]) -> T:
        if job.is_timed and not job.takes_host:
            with pinned(self._working):
                self._host.builder.build(job.spec)
            with self._timing_core() as core, pinned(core):
                return job.perform(self._host)
        with self._places, nullcontext() if job.is_timed else pinned(self._working):
            return job.perform(self._host)

    @contextmanager
    def _timing_core(self) -> Iterator[Cores]:
        with self._timings:
            core = self._idle.pop()
            try:
                yield core
            finally:
                self._idle.append(core)

    def spread(self, spec: BuildSpec) -> None:
        """The one host builds it for the first job."""
