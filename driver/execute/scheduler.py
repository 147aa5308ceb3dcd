"""The interface through which all jobs run, and its implementation on this machine."""

import platform
import shutil
import threading
from pathlib import Path
from typing import Protocol, TypeVar

from looppunch.driver.build.build_dir import BuildSpec
from looppunch.driver.measure.host import Host
from looppunch.driver.measure.job import Job

T = TypeVar("T")


class Scheduler(Protocol):
    capacity: int  # how many jobs can run at once
    hosts: int  # how many of those can be timings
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
    hosts = 1

    def __init__(self, host: Host, capacity: int) -> None:
        self.capacity = capacity
        self.machine = machine_name()
        self.has_valgrind = shutil.which("valgrind") is not None
        self.cancel = host.workspace.runner.cancel
        self._host = host
        self._places = threading.Semaphore(capacity)

    def run(self, job: Job[T]) -> T:
        with self._places:
            return job.perform(self._host)

    def spread(self, spec: BuildSpec) -> None:
        """The one host builds it for the first job."""
