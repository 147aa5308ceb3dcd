"""What runs inside a Dask worker: a Host for each driver that uses it, in the worker's own folder.

A host lasts as long as the result of the task that opened it. The scheduler drops that result when the driver
lets go of it or disconnects, however it died, and the host then ends its processes and deletes its copies of the
tree. The cache stays for the worker's life, so a later command sends only what has changed.
"""

import os
import shutil
import subprocess
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import TypeVar

from looppunch.driver.base.blobs import digest, digest_of
from looppunch.driver.base.errors import Cancelled
from looppunch.driver.base.host_lock import HostLock
from looppunch.driver.build.build_dir import ORIGINAL, BuildSpec
from looppunch.driver.build.project import Project
from looppunch.driver.build.workspace import Workspace
from looppunch.driver.execute.scheduler import machine_name, processor
from looppunch.driver.measure.host import Host
from looppunch.driver.measure.job import Job
from looppunch.driver.storage.output_dir import OutputDir

T = TypeVar("T")

POLL_EVERY = 0.1
HOST_LOCK = Path(f"/tmp/looppunch-lock-{os.getuid()}")  # not $TMPDIR, which batch systems set for each job
WORKING_CODE = ("base", "build", "execute", "measure", "quality")


@dataclass(frozen=True)
class Tools:
    """What a host has. `compilers` gives each one's version and target, or None if it is missing."""

    host: str
    processor: str
    release: str
    compilers: dict[str, str | None]
    has_valgrind: bool

    def shortfall(self, wanted: "Tools") -> str | None:
        """Return why this host's results could not stand for those of the `wanted` one, if they could not."""
        if self.release != wanted.release:
            return f"it has looppunch {self.release}, not {wanted.release}"
        for name, identity in wanted.compilers.items():
            if self.compilers[name] != identity:
                return f"its {name} is {self.compilers[name] or 'missing'}, not {identity}"
        return None if self.has_valgrind else "it has no Valgrind"


@dataclass(frozen=True)
class Piece:
    """Part of a blob. Pieces arrive in order, and the blob appears with the last."""

    name: str
    offset: int
    data: bytes
    is_last: bool


def tools(compilers: Sequence[str]) -> Tools:
    identities = {name: _identity(name) for name in compilers}
    return Tools(machine_name(), processor(), _release(), identities, shutil.which("valgrind") is not None)


def _release() -> str:
    """Return the version, with a digest of the code that performs jobs, since two commits may share a version."""
    driver = Path(__file__).parent.parent
    code = [digest(path.read_bytes()) for part in WORKING_CODE for path in sorted((driver / part).glob("*.py"))]
    return f"{version('looppunch')} ({digest_of(code)[:8]})"


def _identity(compiler: str) -> str | None:
    try:
        answers = [subprocess.check_output([compiler, flag], timeout=60) for flag in ("--version", "-dumpmachine")]
    except (OSError, subprocess.SubprocessError):
        return None
    return " for ".join(answer.decode(errors="replace").partition("\n")[0] for answer in answers)


class WorkerHost:
    def __init__(self, host: Host) -> None:
        self.host = host
        self._busy = 0
        self._closed = False
        self._changed = threading.Condition()

    @contextmanager
    def in_use(self) -> Iterator[None]:
        with self._changed:
            if self._closed:
                raise Cancelled
            self._busy += 1
        try:
            yield
        finally:
            with self._changed:
                self._busy -= 1
                self._changed.notify_all()

    def close(self) -> None:
        self.host.workspace.runner.cancel()
        with self._changed:
            self._closed = True
            self._changed.wait_for(lambda: not self._busy)


_hosts: dict[str, WorkerHost] = {}


def open_workspace(key: str, folder: str, project: Project) -> list[str]:
    """Open a host that lasts as long as the calling task, `key`. Return the blobs that this worker lacks."""
    from distributed import get_worker

    worker = get_worker()
    out = OutputDir(Path(worker.local_directory).resolve() / folder)
    opened: Future[WorkerHost] = Future()

    def is_wanted() -> bool:
        return key in worker.state.tasks and worker.status.name not in ("closing", "closed", "failed")

    threading.Thread(target=_hold, args=(key, out, project, is_wanted, opened), daemon=True).start()
    blobs = opened.result().host.workspace.blobs
    return sorted(name for name in project.snapshot.blobs if name not in blobs)


def _hold(
    key: str, out: OutputDir, project: Project, is_wanted: Callable[[], bool], opened: Future[WorkerHost]
) -> None:
    try:
        with out.locked(lambda _: None):
            opened_host = _hosts[key] = WorkerHost(Host(Workspace(project, out), HostLock(HOST_LOCK)))
            opened.set_result(opened_host)
            while is_wanted():
                time.sleep(POLL_EVERY)
            del _hosts[key]
            opened_host.close()
    except Exception as error:
        if opened.done():
            raise
        opened.set_exception(error)


def _find(key: str) -> WorkerHost:
    if opened_host := _hosts.get(key):
        return opened_host
    raise Cancelled


def receive(key: str, pieces: Sequence[Piece]) -> None:
    opened_host = _find(key)
    with opened_host.in_use():
        for piece in pieces:
            part = opened_host.host.workspace.out.work / f"incoming-{piece.name}"
            with part.open("r+b" if piece.offset else "wb") as file:
                file.seek(piece.offset)
                file.write(piece.data)
            if piece.is_last:
                part.replace(opened_host.host.workspace.blobs.path(piece.name))


def prepare(key: str, spec: BuildSpec) -> None:
    """Build the original and `spec`, ahead of the jobs that need them."""
    opened_host = _find(key)
    with opened_host.in_use(), opened_host.host.lock.take():
        opened_host.host.builder.build()
        opened_host.host.builder.build(spec)


def perform(key: str, job: Job[T]) -> tuple[T, Counter[str]]:
    """Return the job's result, and the work done since the last job ended.

    The original is built first, so that a library missing here is not taken for a fault of the variant.
    """
    opened_host = _find(key)
    host = opened_host.host
    with opened_host.in_use():
        if job.spec != ORIGINAL:
            with host.lock.take():
                host.builder.build()
        return job.perform(host), host.workspace.drain()
