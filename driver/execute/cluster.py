"""The scheduler for an existing Dask cluster.

We place each job ourselves, since what makes a worker the right one (it has built the variant; nothing is being timed
on its host) is unknown to Dask. A watcher thread follows the scheduler's list of workers. A new one is checked, opens
a workspace and gets the tree before it takes jobs. When one is lost or proves unfit, its jobs are placed again, so
only a finished job's answer ever reaches the search.
"""

import os
import shutil
import threading
import time
import uuid
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from looppunch.driver.base.blobs import Blobs, digest_of
from looppunch.driver.base.cost import charge
from looppunch.driver.base.errors import (
    Cancelled,
    ClusterError,
    LooppunchError,
    MissingToolError,
    OriginalError,
    StoreError,
)
from looppunch.driver.base.progress import Progress
from looppunch.driver.build.build_dir import BuildSpec
from looppunch.driver.build.survey import Survey
from looppunch.driver.build.workspace import Workspace
from looppunch.driver.execute import worker as remote
from looppunch.driver.execute.dask_client import DaskClient, Lost
from looppunch.driver.execute.keys import heeded_variables
from looppunch.driver.execute.scheduler import Scheduler
from looppunch.driver.measure.job import Job

T = TypeVar("T")

WATCH_EVERY = 0.5
MOST_WAIT = 120  # seconds without any worker
STRAGGLERS = 5  # seconds that the start waits for the other workers, once one is ready
MOST_LOSSES = 5
MESSAGE_BYTES = 4 << 20
RESUME = "What was measured is kept, and the same command resumes"


@dataclass
class Worker:
    """`key` names its workspace. `unfit` is why it takes no jobs; `lost` says that it may be checked afresh."""

    address: str
    threads: int
    key: str = field(default_factory=lambda: f"looppunch-{uuid.uuid4().hex}")
    tools: remote.Tools | None = None
    ready: bool = False
    lost: bool = False
    unfit: LooppunchError | None = None
    jobs: int = 0
    sent: set[str] = field(default_factory=set)
    built: set[BuildSpec] = field(default_factory=set)
    sending: threading.Lock = field(default_factory=threading.Lock)

    @property
    def host(self) -> str:
        return self.tools.host if self.tools else ""


class DaskScheduler:
    """Connects at once, so that a wrong address costs no build. It takes jobs once it is open."""

    has_valgrind = True
    timing_cores = 0

    def __init__(self, address: str, progress: Progress) -> None:
        self.capacity = self.hosts = 1
        self.machine = ""
        self._dask = DaskClient(address)
        self._progress = progress
        self._workers: dict[str, Worker] = {}
        self._timings: Counter[str] = Counter()  # under way, by host
        self._changed = threading.Condition()
        self._cancelled = threading.Event()
        self._disconnected = False
        self._has_looked = False

    def open(self, workspace: Workspace, survey: Survey) -> Scheduler:
        self._workspace = workspace
        names = [name if shutil.which(name := os.path.basename(path)) == path else path for path in survey.compilers]
        heeded = {k: v for k, v in heeded_variables(workspace.project, survey).items() if not k.startswith("LD_")}
        self._project = replace(workspace.project, variables={**workspace.project.variables, **heeded})
        self._wanted = remote.tools(names)
        self._progress.stage("Sending the project to the workers")
        threading.Thread(target=self._watch, daemon=True).start()
        with self._changed:
            self._wait_for(self._ready)
            self._changed.wait_for(lambda: all(w.ready or w.unfit for w in self._workers.values()), STRAGGLERS)
            ready = self._wait_for(self._ready)
        self.machine = f"a cluster ({', '.join(sorted({w.tools.processor for w in ready if w.tools}))})"
        self._progress.say(f"Using {len(ready)} worker{'s' * (len(ready) > 1)} at {self._dask.address}.")
        return self

    def run(self, job: Job[T]) -> T:
        is_timing = job.is_timed
        for _ in range(MOST_LOSSES):
            while True:
                worker = self._take(job.spec, is_timing)
                try:
                    self._send(worker, (blob for _, blob in job.spec.edits))
                    answer: T
                    began = time.monotonic()
                    answer, tally = self._call(worker, remote.perform, worker.key, job)
                    charge(time.monotonic() - began)
                except (Lost, Cancelled):
                    self._lose(worker)
                    break
                except (OriginalError, MissingToolError, StoreError, OSError) as error:
                    self._leave_out(worker, error)
                else:
                    with self._changed:
                        self._workspace.tally.update(tally)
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

    def spread(self, spec: BuildSpec) -> None:
        def build_on(worker: Worker) -> None:
            with suppress(Lost, Cancelled, LooppunchError, OSError):  # a job that needs the build will report it
                self._send(worker, (blob for _, blob in spec.edits))
                self._call(worker, remote.prepare, worker.key, spec)

        with self._changed:
            for worker in self._ready():
                threading.Thread(target=build_on, args=(worker,), daemon=True).start()

    def cancel(self) -> None:
        self._cancelled.set()
        with self._changed:
            for worker in self._workers.values():
                self._dask.release(worker.key)
            self._changed.notify_all()

    def close(self) -> None:
        self.cancel()
        self._dask.close()

    def _ready(self) -> list[Worker]:
        return [worker for worker in self._workers.values() if worker.ready]

    def _take(self, spec: BuildSpec, is_timing: bool) -> Worker:
        """Wait for a free worker. Prefer a host that is not timing, for a timing an idle one, and then the build."""

        def place(worker: Worker) -> tuple[int, bool, bool, float]:
            is_held_up = is_timing and any(other.jobs for other in self._ready() if other.host == worker.host)
            return self._timings[worker.host], is_held_up, spec not in worker.built, worker.jobs / worker.threads

        with self._changed:
            free = self._wait_for(lambda: [worker for worker in self._ready() if worker.jobs < worker.threads])
            worker = min(free, key=place)
            worker.jobs += 1
            worker.built.add(spec)
            self._timings[worker.host] += is_timing
            return worker

    def _wait_for(self, find: Callable[[], list[Worker]]) -> list[Worker]:
        """Wait until `find` returns workers, or raise if it never will. Call with the lock held."""
        empty_since = None
        while True:
            self._check()
            if found := find():
                return found
            reasons = [worker.unfit for worker in self._workers.values() if worker.unfit]
            if reasons and len(reasons) == len(self._workers):
                raise type(reasons[0])(f"no worker at {self._dask.address} can be used. {reasons[0]}")
            if self._workers or not self._has_looked:
                empty_since = None
            elif empty_since is None:
                empty_since = time.monotonic()
            elif time.monotonic() - empty_since > MOST_WAIT:
                raise ClusterError(
                    f"the scheduler at {self._dask.address} has had no worker for {MOST_WAIT} s. "
                    f"Start some with `dask worker {self._dask.address}`. {RESUME}"
                )
            self._changed.wait(WATCH_EVERY)

    def _check(self) -> None:
        if self._cancelled.is_set():
            raise Cancelled
        if self._disconnected:
            raise ClusterError(f"the scheduler at {self._dask.address} has gone away. {RESUME}")

    def _watch(self) -> None:
        was_empty, paused = False, set[str]()
        while not self._cancelled.is_set() and not self._disconnected:
            listed = self._dask.workers()
            present = listed and {address: threads for address, threads in listed.items() if threads}
            for address in {*(listed or ())} - {*(present or ())} - paused:
                self._progress.say(f"Dask has paused worker {address}, which is near its --memory-limit.")
                paused.add(address)
            with self._changed:
                self._disconnected, self._has_looked = present is None, True
                for worker in [w for w in self._workers.values() if w.address not in (present or ())]:
                    self._lose(worker)
                for address, threads in (present or {}).items():
                    if address not in self._workers:
                        worker = self._workers[address] = Worker(address, threads)
                        threading.Thread(target=self._prepare, args=(worker,), daemon=True).start()
                self._changed.notify_all()
            if present == {} and not was_empty:
                self._progress.say(f"The scheduler has no workers that take jobs; waiting up to {MOST_WAIT} s for one.")
            was_empty = not present
            self._cancelled.wait(WATCH_EVERY)

    def _prepare(self, worker: Worker) -> None:
        project = self._project
        folder = f"looppunch-{digest_of(self._wanted.host, project.snapshot.root)[:12]}"
        try:
            worker.tools = found = self._call(worker, remote.tools, list(self._wanted.compilers))
            if shortfall := found.shortfall(self._wanted):
                raise MissingToolError(shortfall)
            missing = self._call(worker, remote.open_workspace, worker.key, folder, project, keep_as=worker.key)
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
            self._dask.release(worker.key)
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

        return self._dask.call(worker.address, function, *arguments, give_up=give_up, **options)

    def _send(self, worker: Worker, names: Iterable[str]) -> None:
        with worker.sending:
            missing = sorted(set(names) - worker.sent)
            for message in messages(self._workspace.blobs, missing):
                self._call(worker, remote.receive, worker.key, message)
            worker.sent.update(missing)


def messages(blobs: Blobs, names: Iterable[str]) -> Iterator[list[remote.Piece]]:
    """Yield messages of bounded size, in which small files go together and large ones in pieces."""
    message, room = [], MESSAGE_BYTES
    for name in names:
        with blobs.path(name).open("rb") as file:
            is_last = False
            while not is_last:
                offset, data = file.tell(), file.read(room)
                is_last = len(data) < room
                message.append(remote.Piece(name, offset, data, is_last))
                room -= len(data)
                if not room:
                    yield message
                    message, room = [], MESSAGE_BYTES
    if message:
        yield message
