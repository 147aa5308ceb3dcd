"""What runs inside a Dask worker: a workshop for each driver that uses it, in the worker's own folder.

An outpost lasts as long as the result of the task that opened it. The scheduler drops that result when the driver
lets go of it or disconnects, however it died, and the outpost then ends its processes and deletes its copies of the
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

from looppunch.driver.building.blobs import digest, digest_of
from looppunch.driver.execution.executor import host_name, processor
from looppunch.driver.home import Home
from looppunch.driver.measuring.jobs import Job
from looppunch.driver.measuring.workshop import Recipe, Workshop
from looppunch.driver.processes.runner import Cancelled
from looppunch.driver.processes.turns import Turns
from looppunch.driver.project import Project

T = TypeVar("T")

LOOK_EVERY = 0.1
HOST_TURNS = Path(f"/tmp/looppunch-turns-{os.getuid()}")  # not $TMPDIR, which batch systems set for each job
WORKING_CODE = ("accuracy", "building", "execution", "measuring", "processes")


@dataclass(frozen=True)
class Equipment:
    """What a host has. `compilers` gives each one's version and target, or None if it is missing."""

    host: str
    processor: str
    release: str
    compilers: dict[str, str | None]
    has_valgrind: bool

    def shortfall(self, wanted: "Equipment") -> str | None:
        """Why this host's answers could not stand for those of the `wanted` one."""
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


def equipment(compilers: Sequence[str]) -> Equipment:
    identities = {name: _identity(name) for name in compilers}
    return Equipment(host_name(), processor(), _release(), identities, shutil.which("valgrind") is not None)


def _release() -> str:
    """Installs from two commits may share a version number, so the code that performs jobs counts too."""
    driver = Path(__file__).parent.parent
    code = [digest(path.read_bytes()) for part in WORKING_CODE for path in sorted((driver / part).glob("*.py"))]
    return f"{version('looppunch')} ({digest_of(code)[:8]})"


def _identity(compiler: str) -> str | None:
    try:
        answers = [subprocess.check_output([compiler, flag], timeout=60) for flag in ("--version", "-dumpmachine")]
    except (OSError, subprocess.SubprocessError):
        return None
    return " for ".join(answer.decode(errors="replace").partition("\n")[0] for answer in answers)


class Outpost:
    def __init__(self, workshop: Workshop) -> None:
        self.workshop = workshop
        self.has_original = False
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
        self.workshop.runner.cancel()
        with self._changed:
            self._closed = True
            self._changed.wait_for(lambda: not self._busy)


_outposts: dict[str, Outpost] = {}


def open_outpost(key: str, folder: str, project: Project) -> list[str]:
    """Must run as the task `key`. Returns the snapshot's blobs that this worker lacks."""
    from distributed import get_worker

    worker = get_worker()
    home = Home(Path(worker.local_directory).resolve() / folder)
    opened: Future[Outpost] = Future()

    def is_wanted() -> bool:
        return key in worker.state.tasks and worker.status.name not in ("closing", "closed", "failed")

    threading.Thread(target=_hold, args=(key, home, project, is_wanted, opened), daemon=True).start()
    blobs = opened.result().workshop.blobs
    return sorted(name for name in project.snapshot.blobs if name not in blobs)


def _hold(key: str, home: Home, project: Project, is_wanted: Callable[[], bool], opened: Future[Outpost]) -> None:
    try:
        with home.occupied(lambda _: None):
            outpost = _outposts[key] = Outpost(Workshop(project, home, Turns(HOST_TURNS)))
            opened.set_result(outpost)
            while is_wanted():
                time.sleep(LOOK_EVERY)
            del _outposts[key]
            outpost.close()
    except Exception as error:
        if opened.done():
            raise
        opened.set_exception(error)


def _find(key: str) -> Outpost:
    if outpost := _outposts.get(key):
        return outpost
    raise Cancelled


def receive(key: str, pieces: Sequence[Piece]) -> None:
    outpost = _find(key)
    with outpost.in_use():
        for piece in pieces:
            part = outpost.workshop.home.work / f"incoming-{piece.name}"
            with part.open("r+b" if piece.offset else "wb") as file:
                file.seek(piece.offset)
                file.write(piece.data)
            if piece.is_last:
                part.replace(outpost.workshop.blobs.path(piece.name))


def perform(key: str, job: Job[T]) -> tuple[T, Counter[str]]:
    """The original is built first, so that a library missing here is not taken for a fault of the variant."""
    outpost = _find(key)
    workshop = outpost.workshop
    with outpost.in_use():
        if not outpost.has_original:
            with workshop.turns.take():
                workshop.build(Recipe())
            outpost.has_original = True
        return job.perform(workshop), workshop.drain()
