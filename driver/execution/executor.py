"""The interface through which all measuring goes, and its implementation on this machine."""

import os
import platform
import shutil
import threading
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ALL_COMPLETED, FIRST_EXCEPTION, Future, ThreadPoolExecutor, wait
from pathlib import Path
from typing import Protocol, TypeVar

from looppunch.driver.measuring.jobs import Job
from looppunch.driver.measuring.workshop import Workshop
from looppunch.driver.processes.runner import Cancelled

T = TypeVar("T")
U = TypeVar("U")


class Executor(Protocol):
    """`capacity` jobs can run at once, and `hosts` timings. Times under one `host` are not reused under another."""

    capacity: int
    hosts: int
    host: str
    has_valgrind: bool

    def run(self, job: Job[T]) -> T:
        """Blocks until the job is done. May be called from many threads."""

    def tally(self) -> Counter[str]:
        """The builds, runs and Valgrind runs so far."""

    def cancel(self) -> None:
        """Ends the jobs under way. They, and all later ones, raise Cancelled."""


def cores() -> int:
    return len(os.sched_getaffinity(0))


def processor() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    return next((line.partition(":")[2].strip() for line in lines if line.startswith("model name")), platform.machine())


def host_name() -> str:
    return f"{platform.node()} ({processor()})"


class LocalExecutor:
    def __init__(self, workshop: Workshop, capacity: int) -> None:
        self.capacity = capacity
        self.hosts = 1
        self.host = host_name()
        self.has_valgrind = shutil.which("valgrind") is not None
        self._workshop = workshop
        self._places = threading.Semaphore(capacity)
        self._tally: Counter[str] = Counter()

    def run(self, job: Job[T]) -> T:
        with self._places:
            return job.perform(self._workshop)

    def tally(self) -> Counter[str]:
        self._tally += self._workshop.drain()
        return self._tally

    def cancel(self) -> None:
        self._workshop.runner.cancel()


def in_parallel(work: Callable[[T], U], items: Sequence[T], width: int, abort: Callable[[], None]) -> list[U]:
    """Starts the items in order. On a failure the rest are dropped; a signal also aborts those under way."""
    if len(items) < 2 or width < 2:
        return [work(item) for item in items]
    with ThreadPoolExecutor(min(width, len(items))) as pool:
        try:
            futures = [pool.submit(work, item) for item in items]
            _wait_awake(futures, FIRST_EXCEPTION)
            _wait_awake([future for future in futures if not future.cancel()], ALL_COMPLETED)
        except BaseException:
            pool.shutdown(wait=False, cancel_futures=True)
            abort()
            raise
    errors = [error for future in futures if not future.cancelled() and (error := future.exception())]
    if errors:
        raise min(errors, key=lambda error: isinstance(error, Cancelled))
    return [future.result() for future in futures]


def _wait_awake(futures: Sequence[Future[U]], until: str) -> None:
    """Wakes now and then: a signal that lands on another thread is handled only when this one runs."""
    while True:
        done, waiting = wait(futures, timeout=0.5, return_when=until)
        if not waiting or (until == FIRST_EXCEPTION and any(future.exception() for future in done)):
            return
