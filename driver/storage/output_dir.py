"""The folder looppunch.out, and the lock that lets one command at a time work there.

store.sqlite   results; the only part that cannot be made again
trace.jsonl    the jobs of the last tune
cache/         file contents, objects and finished builds, pruned to CACHE_BYTES
work/          copies of the tree, gone when the command ends
"""

import contextlib
import errno
import json
import os
import shutil
import stat
import tempfile
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from looppunch.driver.base.blobs import prune
from looppunch.driver.base.errors import StoreError, disk_full
from looppunch.driver.base.files import CONFIG_NAME, OUT_NAME, remove
from looppunch.driver.storage.store import Store, no_locks

CACHE_BYTES = 1 << 30
NEARLY_FULL = 1 << 20

_temporary_folder = ContextVar[Path | None]("temporary_folder", default=None)


@dataclass(frozen=True)
class OutputDir:
    folder: Path

    @classmethod
    def of(cls, root: Path) -> "OutputDir":
        return cls(_temporary_folder.get() or root / OUT_NAME)

    @property
    def store(self) -> Path:
        return self.folder / "store.sqlite"

    @property
    def trace(self) -> Path:
        return self.folder / "trace.jsonl"

    @property
    def cache(self) -> Path:
        return self.folder / "cache"

    @property
    def work(self) -> Path:
        return self.folder / "work"

    def create(self) -> None:
        try:
            self.folder.mkdir(exist_ok=True)
            if not (self.folder / ".gitignore").exists():
                (self.folder / ".gitignore").write_text("*\n")
        except OSError as error:
            raise StoreError(f"{self.folder} cannot be written: {error.strerror}") from None

    @contextlib.contextmanager
    def locked(self, say: Callable[[str], None]) -> Iterator[None]:
        """Lock the folder, waiting for any other command in it. The lock dies with its holder, so it is never stale."""
        self.create()
        lock = FileLock(self.folder / "lock")
        try:
            lock.acquire(timeout=0)
        except Timeout:
            say("Another looppunch is working in this folder; waiting for it to end.")
            lock.acquire()
        except (OSError, NotImplementedError) as error:
            if isinstance(error, OSError) and error.errno not in (errno.ENOLCK, errno.EOPNOTSUPP):
                raise
            raise no_locks(self.folder) from None
        try:
            remove(self.work)
            for folder in (self.work, self.cache / "objects", self.cache / "builds"):
                folder.mkdir(parents=True, exist_ok=True)
            yield
        finally:
            with contextlib.suppress(OSError):
                remove(self.work)
                prune(self.cache, CACHE_BYTES)
            lock.release()

    def require_space(self) -> None:
        """Raise if the disk is full, so that a failure is not blamed on a program."""
        if shutil.disk_usage(self.folder).free < NEARLY_FULL:
            raise disk_full(self.folder)


@contextlib.contextmanager
def writable_output(root: Path) -> Iterator[None]:
    """Where looppunch.out cannot be written, make `OutputDir.of` give a temporary folder with a copy of the store."""
    out = OutputDir.of(root)
    needed = [path for path in (out.folder, out.store) if path.exists()] or [root]
    if all(os.access(path, os.W_OK) for path in needed):
        yield
        return
    with tempfile.TemporaryDirectory(prefix="looppunch-") as folder:
        with stored(root) as store:
            if store:
                store.copy_to(OutputDir(Path(folder)).store)
        token = _temporary_folder.set(Path(folder).resolve())
        try:
            yield
        finally:
            _temporary_folder.reset(token)


def redirected_streams(root: Path) -> set[str]:
    """Return the project's files that our stdout and stderr go to, as in `looppunch tune --json > result.json`."""
    names = set()
    for number in (1, 2):
        with contextlib.suppress(OSError):
            path = Path(os.readlink(f"/proc/self/fd/{number}"))
            if stat.S_ISREG(os.fstat(number).st_mode) and path.is_relative_to(root):
                names.add(str(path.relative_to(root)))
    return names


@contextlib.contextmanager
def stored(root: Path) -> Iterator[Store | None]:
    """Open the store for reading, if there is one. This needs no write access, and does not wait for a tune."""
    path = OutputDir.of(root).store
    if not path.exists():
        yield None
        return
    with contextlib.closing(Store(path, reading=True)) as store:
        our_files(root.resolve(), store)
        yield store


def remembered_flags(root: Path) -> dict[str, Any]:
    """Return the settings that the last tune was given in place of a config file."""
    if (root / CONFIG_NAME).exists():
        return {}
    with stored(root) as store:
        return dict(json.loads((store and store.document("flags")) or "{}"))


def our_files(root: Path, store: Store | None) -> set[str]:
    """Return the paths in the project that hold our own output, and update the store's list if it can be written."""
    listed = store.written() if store else set()
    names = {name for name in listed | redirected_streams(root) if (root / name).exists()}
    if store:
        with contextlib.suppress(StoreError):
            for name in names - listed:
                store.note_written(name)
            for name in listed - names:
                store.forget_written(name)
    return names


def note_output(root: Path, path: Path) -> None:
    """Record a new file or folder as our output. Call it just before writing, since absent paths are forgotten."""
    path = path.resolve()
    is_new = not path.exists() or (path.is_dir() and not any(path.iterdir()))
    if is_new and path != root and path.is_relative_to(root):
        while not path.parent.exists():
            path = path.parent
        with writable_output(root):
            OutputDir.of(root).create()
            with contextlib.closing(Store(OutputDir.of(root).store)) as store:
                store.note_written(str(path.relative_to(root)))
