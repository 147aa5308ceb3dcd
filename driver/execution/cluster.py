"""The executor for an existing Dask cluster.

We place each job ourselves, since what makes a worker the right one (it has built the recipe; nothing is being timed
on its host) is unknown to Dask. A watcher thread follows the scheduler's list of workers. A new one is checked, opens
an outpost and gets the tree before it takes jobs. When one is lost or proves unfit, its jobs are placed again, so
only a finished job's answer ever reaches the search.
"""

import os
import shutil
import threading
import time
import uuid
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from looppunch.driver.building.blobs import Blobs, digest_of
from looppunch.driver.errors import ClusterError, LooppunchError, MissingToolError, OriginalError, StoreError
from looppunch.driver.execution import outpost
from looppunch.driver.execution.executor import Executor
from looppunch.driver.execution.link import Link, Lost
from looppunch.driver.measuring.jobs import Job, Observe, Time
from looppunch.driver.measuring.workshop import Recipe, Workshop
from looppunch.driver.processes.runner import Cancelled
from looppunch.driver.progress import Progress

T = TypeVar("T")

WATCH_EVERY = 0.5
PATIENCE = 120  # seconds without any worker
STRAGGLERS = 5  # seconds that the start waits for the other workers, once one is ready
MOST_LOSSES = 5
PARCEL_BYTES = 4 << 20
RESUME = "What was measured is kept, and the same command resumes"


@dataclass
class Worker:
    """`key` names its outpost. `unfit` is why it takes no jobs; `lost` says that it may be checked afresh."""

    address: str
    threads: int
    key: str = field(default_factory=lambda: f"looppunch-{uuid.uuid4().hex}")
    equipment: outpost.Equipment | None = None
    ready: bool = False
    lost: bool = False
    unfit: LooppunchError | None = None
    jobs: int = 0
    sent: set[str] = field(default_factory=set)
    built: set[Recipe] = field(default_factory=set)
    sending: threading.Lock = field(default_factory=threading.Lock)

    @property
    def host(self) -> str:
        return self.equipment.host if self.equipment else ""


class Cluster:
    """Connects at once, so that a wrong address costs no build. It is an Executor once it is open."""

    has_valgrind = True

    def __init__(self, address: str, progress: Progress) -> None:
        self.capacity = self.hosts = 1
        self.host = ""
        self._link = Link(address)
        self._progress = progress
        self._workers: dict[str, Worker] = {}
        self._timings: Counter[str] = Counter()  # under way, by host
        self._tally: Counter[str] = Counter()
        self._changed = threading.Condition()
        self._cancelled = threading.Event()
        self._disconnected = False
        self._has_looked = False

    def open(self, workshop: Workshop, compilers: Sequence[str]) -> Executor:
        self._workshop = workshop
        names = [name if shutil.which(name := os.path.basename(path)) == path else path for path in compilers]
        self._wanted = outpost.equipment(names)
        self._progress.stage("Sending the project to the workers")
        threading.Thread(target=self._watch, daemon=True).start()
        with self._changed:
            self._wait_for(self._ready)
            self._changed.wait_for(lambda: all(w.ready or w.unfit for w in self._workers.values()), STRAGGLERS)
            ready = self._wait_for(self._ready)
        self.host = f"a cluster ({', '.join(sorted({w.equipment.processor for w in ready if w.equipment}))})"
        self._progress.say(f"Using {len(ready)} worker{'s' * (len(ready) > 1)} at {self._link.address}.")
        return self

    def run(self, job: Job[T]) -> T:
        is_timing = isinstance(job, Time | Observe)
        for _ in range(MOST_LOSSES):
            while True:
                worker = self._take(job.recipe, is_timing)
                try:
                    self._send(worker, (blob for _, blob in job.recipe.edits))
                    answer: T
                    answer, tally = self._call(worker, outpost.perform, worker.key, job)
                except (Lost, Cancelled):
                    self._lose(worker)
                    break
                except (OriginalError, MissingToolError, StoreError, OSError) as error:
                    self._leave_out(worker, error)
                else:
                    with self._changed:
                        self._tally += tally
                    return answer
                finally:
                    with self._changed:
                        worker.jobs -= 1
                        self._timings[worker.host] -= is_timing
                        self._changed.notify_all()
        self._check()
        raise ClusterError(
            f"{MOST_LOSSES} workers in turn were lost during one job. If they run out of memory, "
            f"lower `memory` under [limits]. {RESUME}"
        )

    def tally(self) -> Counter[str]:
        with self._changed:
            return self._tally.copy()

    def cancel(self) -> None:
        self._cancelled.set()
        with self._changed:
            for worker in self._workers.values():
                self._link.release(worker.key)
            self._changed.notify_all()

    def close(self) -> None:
        self.cancel()
        self._link.close()

    def _ready(self) -> list[Worker]:
        return [worker for worker in self._workers.values() if worker.ready]

    def _take(self, recipe: Recipe, is_timing: bool) -> Worker:
        """A host that is timing makes every other job wait, so it is the last choice."""
        with self._changed:
            free = self._wait_for(lambda: [worker for worker in self._ready() if worker.jobs < worker.threads])
            worker = min(free, key=lambda w: (self._timings[w.host], recipe not in w.built, w.jobs / w.threads))
            worker.jobs += 1
            worker.built.add(recipe)
            self._timings[worker.host] += is_timing
            return worker

    def _wait_for(self, find: Callable[[], list[Worker]]) -> list[Worker]:
        """Call with the lock held."""
        empty_since = None
        while True:
            self._check()
            if found := find():
                return found
            reasons = [worker.unfit for worker in self._workers.values() if worker.unfit]
            if reasons and len(reasons) == len(self._workers):
                raise type(reasons[0])(f"no worker at {self._link.address} can be used. {reasons[0]}")
            if self._workers or not self._has_looked:
                empty_since = None
            elif empty_since is None:
                empty_since = time.monotonic()
            elif time.monotonic() - empty_since > PATIENCE:
                raise ClusterError(
                    f"the scheduler at {self._link.address} has had no worker for {PATIENCE} s. "
                    f"Start some with `dask worker {self._link.address}`. {RESUME}"
                )
            self._changed.wait(WATCH_EVERY)

    def _check(self) -> None:
        if self._cancelled.is_set():
            raise Cancelled
        if self._disconnected:
            raise ClusterError(f"the scheduler at {self._link.address} has gone away. {RESUME}")

    def _watch(self) -> None:
        was_empty = False
        while not self._cancelled.is_set() and not self._disconnected:
            present = self._link.workers()
            with self._changed:
                self._disconnected, self._has_looked = present is None, True
                for worker in [w for w in self._workers.values() if w.address not in (present or ())]:
                    self._lose(worker)
                for address, threads in (present or {}).items():
                    if address not in self._workers:
                        worker = self._workers[address] = Worker(address, threads)
                        threading.Thread(target=self._enlist, args=(worker,), daemon=True).start()
                self._changed.notify_all()
            if present == {} and not was_empty:
                self._progress.say(f"The scheduler has no workers; waiting up to {PATIENCE} s for one.")
            was_empty = not present
            self._cancelled.wait(WATCH_EVERY)

    def _enlist(self, worker: Worker) -> None:
        project = self._workshop.project
        folder = f"looppunch-{digest_of(self._wanted.host, project.snapshot.root)[:12]}"
        try:
            worker.equipment = found = self._call(worker, outpost.equipment, list(self._wanted.compilers))
            if shortfall := found.shortfall(self._wanted):
                raise MissingToolError(shortfall)
            missing = self._call(worker, outpost.open_outpost, worker.key, folder, project, keep_as=worker.key)
            worker.sent = set(project.snapshot.blobs) - set(missing)
            self._send(worker, missing)
        except (Lost, Cancelled):
            self._lose(worker)
        except (ImportError, AttributeError) as error:
            self._leave_out(worker, MissingToolError(f"it lacks this version of looppunch ({error})"))
        except Exception as error:  # no thread is above this one to report it
            self._leave_out(worker, error)
        else:
            with self._changed:
                worker.ready = not worker.lost
                self.capacity = max(1, sum(each.threads for each in self._ready()))
                self.hosts = max(1, len({each.host for each in self._ready()}))
                self._changed.notify_all()

    def _lose(self, worker: Worker) -> None:
        with self._changed:
            if worker.ready and not self._cancelled.is_set() and not self._disconnected:
                self._progress.say(f"Worker {worker.address} was lost; its jobs run again on another.")
            worker.ready, worker.lost = False, True
            if self._workers.get(worker.address) is worker:
                del self._workers[worker.address]
            self._link.release(worker.key)
            self._changed.notify_all()

    def _leave_out(self, worker: Worker, error: Exception) -> None:
        kind = type(error) if isinstance(error, LooppunchError) else ClusterError
        name = worker.address + (f" on {worker.host}" if worker.host else "")
        with self._changed:
            if not worker.unfit and not self._cancelled.is_set():
                worker.ready, worker.unfit = False, kind(f"Worker {name} is left out: {error}")
                self._progress.say(str(worker.unfit))
            self._changed.notify_all()

    def _call(self, worker: Worker, function: Callable[..., object], *arguments: object, **options: str) -> Any:
        def give_up() -> bool:
            return worker.lost or self._cancelled.is_set()

        return self._link.call(worker.address, function, *arguments, give_up=give_up, **options)

    def _send(self, worker: Worker, names: Iterable[str]) -> None:
        with worker.sending:
            missing = sorted(set(names) - worker.sent)
            for parcel in parcels(self._workshop.blobs, missing):
                self._call(worker, outpost.receive, worker.key, parcel)
            worker.sent.update(missing)


def parcels(blobs: Blobs, names: Iterable[str]) -> Iterator[list[outpost.Piece]]:
    """Small files travel together, and large ones in pieces, so that neither costs many messages or much memory."""
    parcel, room = [], PARCEL_BYTES
    for name in names:
        with blobs.path(name).open("rb") as file:
            is_last = False
            while not is_last:
                offset, data = file.tell(), file.read(room)
                is_last = len(data) < room
                parcel.append(outpost.Piece(name, offset, data, is_last))
                room -= len(data)
                if not room:
                    yield parcel
                    parcel, room = [], PARCEL_BYTES
    if parcel:
        yield parcel
