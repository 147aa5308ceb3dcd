"""Replays a tune on its stored answers, with a simulated clock and any number of simulated workers.

Each job holds a worker for its recorded CPU time, and each host pays for a build when it first needs it, and for the
switchable binary at the start. A build is shared evenly among its host's idle cores, at most one for each unit that it
compiles. A needed job that is not in the store is measured for real, while the simulated clock stands still. An early
job that is not in the store holds its worker for the usual time of its kind, and then ends without an answer.
If it is needed later, it is measured then, and takes no more simulated time.
"""

import heapq
import itertools
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any, TypeVar

from looppunch.driver.base.errors import Cancelled
from looppunch.driver.build.build_dir import ORIGINAL, BuildSpec
from looppunch.driver.build.wrapper.arguments import UNITS
from looppunch.driver.execute.cache import Answer, ResultCache
from looppunch.driver.execute.cores import CORES_A_TIMING
from looppunch.driver.execute.queue import NEEDED, JobQueue, Places, Wait
from looppunch.driver.execute.session import Session
from looppunch.driver.measure.job import Job
from looppunch.driver.measure.pairs import TimeJob

T = TypeVar("T")

CORES_A_HOST = 2  # of a simulated cluster


@dataclass(frozen=True)
class Workers:
    capacity: int
    hosts: int


class SimulatedQueue(JobQueue):
    """Its clock moves on only when every task waits, and then straight to the next event."""

    def __init__(self, places: Places) -> None:
        super().__init__(places)
        self._now = 0.0
        self._events: list[tuple[float, int, Callable[[], None]]] = []
        self._sleepers: set[Wait] = set()
        self._order = itertools.count()

    def now(self) -> float:
        return self._now

    @contextmanager
    def alarm(self, when: float, action: Callable[[], None]) -> Iterator[None]:
        with self._lock:
            heapq.heappush(self._events, (when, next(self._order), action))
        yield

    def sleep(self, seconds: float) -> None:
        wait = Wait()
        with self._lock:
            self._sleepers.add(wait)
            heapq.heappush(self._events, (self._now + seconds, next(self._order), lambda: self._wake(wait)))
            self._leave()
        self._wait(wait)
        if self._cancelled:
            raise Cancelled

    def is_awaited(self, key: str) -> bool:
        """Return whether a needed task waits for this job."""
        with self._lock:
            return self._entries[key].priority[0] == NEEDED

    def cancel(self) -> None:
        with self._lock:
            super().cancel()
            self._events.clear()
            for wait in self._sleepers:
                self._wake(wait)

    def _perform(self, perform: Callable[[], T]) -> T:
        return perform()

    def _dispatch(self) -> None:
        if not self._busy:
            super()._dispatch()
        while not self._busy and self._events:
            self._now, _, action = heapq.heappop(self._events)
            action()


class ReplayCache(ResultCache):
    """`tally` counts the jobs that were replayed, those that were measured, and the early jobs that had no answer."""

    def __init__(self, session: Session, queue: SimulatedQueue, timing_cores: int) -> None:
        super().__init__(session)
        self._timings = [0.0] * timing_cores  # when each is free
        self.tally: Counter[str] = Counter()
        self._queue = queue
        self._answered: set[str] = set()
        self._paid: set[str] = set()  # the jobs that have held a worker
        self._costs: defaultdict[object, list[float]] = defaultdict(list)  # by the kind of job
        self._free = [queue.capacity // queue.hosts] * queue.hosts  # cores, by host
        self._units = sum(name.endswith(tuple(UNITS)) for name in session.survey().read)
        self._built: dict[tuple[int, BuildSpec], float] = {}  # when each host has each build

    def _known(self, job: Job[T], key: str) -> Answer[T] | None:
        return self._stored(key, job.result_type) if key in self._answered else None

    def _must_repeat(self, key: str, result: object, anew: bool) -> bool:
        return False

    def _perform(self, job: Job[T], key: str) -> Answer[T]:
        stored = self._stored(key, job.result_type)
        answer = stored or self._measured(job, key)
        seconds, build_seconds = self._costs_of(job, answer)
        if key not in self._paid:
            self._hold_a_worker(job, seconds, build_seconds)
            self._paid.add(key)
        answer = answer or self._measured(job, key)
        self.tally["replayed" if stored else "measured" if answer else "unanswered"] += 1
        if not answer:
            raise Cancelled
        self._answered.add(key)
        return answer

    def _hold_a_worker(self, job: Job[Any], seconds: float, build_seconds: float) -> None:
        with self._on_a_host(job) as host:
            if job.spec != ORIGINAL:
                sharing = min(self._free[host] + 1, len(job.spec.edits) or self._units)
                for each in range(len(self._free)) if job.is_screening else [host]:
                    self._built.setdefault((each, job.spec), self._queue.now() + build_seconds / sharing)
                seconds += max(0, self._built[host, job.spec] - self._queue.now())
            if job.is_timed and not job.takes_host:
                end = max(self._timings[0], self._queue.now()) + seconds
                heapq.heapreplace(self._timings, end)
                seconds = end - self._queue.now()
            self._queue.sleep(seconds)

    def _measured(self, job: Job[T], key: str) -> Answer[T] | None:
        job = replace(job, has_own_core=False) if isinstance(job, TimeJob) else job
        return super()._perform(job, key) if self._queue.is_awaited(key) else None

    def _costs_of(self, job: Job[Any], answer: Answer[Any] | None) -> tuple[float, float]:
        """Return the seconds of a job and of its build; with no answer, the means of those seen so far."""
        runs, builds = self._costs[type(job), job.is_screening], self._costs["build", job.spec.canary]
        if not answer:
            return fmean(runs or [0]), fmean(builds or self._costs["build", True] or [0])
        runs.append(answer.seconds)
        builds += [answer.build_seconds] * (job.spec != ORIGINAL)
        return answer.seconds, answer.build_seconds

    @contextmanager
    def _on_a_host(self, job: Job[Any]) -> Iterator[int]:
        """Choose a host with a free core, and first one that has the build, as the Dask scheduler does."""
        hosts = range(len(self._free))
        host = max(hosts, key=lambda each: (self._free[each] > 0, (each, job.spec) in self._built, self._free[each]))
        self._free[host] -= 1
        try:
            yield host
        finally:
            self._free[host] += 1


def simulate(session: Session, workers: int, *, cluster: bool = False) -> ReplayCache:
    """Make a session replay on one machine of so many cores, or on a cluster. Return the cache for its tune."""
    timing_cores, hosts = (0, max(1, workers // CORES_A_HOST)) if cluster else (workers // CORES_A_TIMING, 1)
    session.scheduler.timing_cores = timing_cores
    session.queue = queue = SimulatedQueue(Workers(workers - timing_cores, hosts))
    return ReplayCache(session, queue, timing_cores)
