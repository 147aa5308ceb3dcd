"""The result store: one SQLite file, written as each answer arrives.

Format 1, in `PRAGMA user_version`, has three tables:

    measurements(key, value)       a job's answer as JSON, under a digest of all that decides it; never wrong to drop
    documents(kind, name, value)   "result": what a tune reported; "variant": a saved variant; "diff" and "picture/…":
                                   what the report shows of one. `rowid` orders them by age
    written(path)                  files and folders in the project that our commands wrote, which are not source

It uses a rollback journal, because a write-ahead log (WAL) works neither on NFS nor without write access. Version 0.1.0
wrote stores in WAL mode; they are converted when first opened for writing.
"""

import errno
import fcntl
import os
import shutil
import sqlite3
import tempfile
import threading
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from looppunch.driver.base.errors import StoreError, disk_full

FORMAT = 1
SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS measurements (key TEXT PRIMARY KEY, value BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS documents (kind TEXT, name TEXT, value BLOB NOT NULL, UNIQUE (kind, name));
CREATE TABLE IF NOT EXISTS written (path TEXT PRIMARY KEY);
PRAGMA user_version = {FORMAT};
COMMIT;
"""


def no_locks(folder: Path) -> StoreError:
    return StoreError(
        f"the file system that holds {folder} gives no file locks. Mount it with locking (for NFS, start the lock "
        "daemon or add local_lock=all), or copy the project to a local disk"
    )


def _require_locks(folder: Path) -> None:
    """SQLite takes a missing lock for a busy one, and waits. Closing the store itself would drop our locks on it."""
    try:
        with (folder / ".gitignore").open("rb") as file:
            fcntl.lockf(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        if error.errno in (errno.ENOLCK, errno.EOPNOTSUPP, errno.ENOSYS):
            raise no_locks(folder) from None


class Store:
    """Thread-safe. A file that is damaged, foreign or too new is refused before anything is written to it."""

    def __init__(self, path: Path, *, reading: bool = False) -> None:
        """A store opened for `reading` needs no write access, and keeps its journal mode."""
        self._path = path
        self._lock = threading.Lock()
        _require_locks(path.parent)
        with self._explained():
            try:
                self._open(path, reading)
            except sqlite3.OperationalError as error:
                if not reading or error.sqlite_errorname.startswith("SQLITE_BUSY"):
                    raise
                self._open_copy()

    def _open(self, path: Path, reading: bool) -> None:
        self._db = sqlite3.connect(path, timeout=60, isolation_level=None, check_same_thread=False)
        try:
            if not reading:
                self._db.execute("PRAGMA locking_mode = EXCLUSIVE")  # opens a WAL without shared memory
            version = self._checked_version()
            if not reading:
                self._db.executescript("PRAGMA journal_mode = DELETE; PRAGMA locking_mode = NORMAL")
                self._db.execute("PRAGMA user_version").fetchall()  # the lock goes at the next read
            if not version:
                self._db.executescript(SCHEMA)
            self._db.execute("PRAGMA synchronous = NORMAL")
        except BaseException:
            self._db.close()
            raise

    def _open_copy(self) -> None:
        """Load the store into memory through a copy, in which SQLite can replay a WAL or a journal."""
        with tempfile.TemporaryDirectory(prefix="looppunch-") as folder:
            for suffix in ("", "-wal", "-journal"):
                with suppress(FileNotFoundError):
                    shutil.copyfile(f"{self._path}{suffix}", f"{folder}/store{suffix}")
            self._open(Path(folder, "store"), reading=False)
            with closing(self._db) as copy:
                self._db = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
                copy.backup(self._db)

    def _checked_version(self) -> int:
        version = self._db.execute("PRAGMA user_version").fetchone()[0]
        if version > FORMAT:
            raise StoreError(
                f"{self._path} is in format {version}, from a newer looppunch; this one reads format {FORMAT}. "
                "Upgrade looppunch, or move the file away to start again. It has not been changed"
            )
        verdict = self._db.execute("PRAGMA quick_check(1)").fetchone()[0]
        if verdict != "ok" or (not version and self._db.execute("SELECT 1 FROM sqlite_master").fetchone()):
            raise sqlite3.DatabaseError(verdict if verdict != "ok" else "its tables are not ours")
        return int(version)

    def copy_to(self, path: Path) -> None:
        with self._lock, self._explained(), closing(sqlite3.connect(path)) as copy:
            self._db.backup(copy)

    def close(self) -> None:
        with self._lock:
            self._db.close()

    def measurement(self, key: str) -> bytes | None:
        rows = self._query("SELECT value FROM measurements WHERE key = ?", key)
        return bytes(rows[0][0]) if rows else None

    def put_measurement(self, key: str, value: bytes) -> None:
        self._query("INSERT OR REPLACE INTO measurements VALUES (?, ?)", key, value)

    def document(self, kind: str, name: str | None = None) -> bytes | None:
        """Return the named document, or else the newest of its kind."""
        named = "" if name is None else "AND name = ?"
        sql = f"SELECT value FROM documents WHERE kind = ? {named} ORDER BY rowid DESC LIMIT 1"
        rows = self._query(sql, kind, *([] if name is None else [name]))
        return bytes(rows[0][0]) if rows else None

    def names(self, kind: str, prefix: str = "") -> list[str]:
        """Return the names of a kind that start with `prefix`, the newest first."""
        sql = "SELECT name FROM documents WHERE kind = ? AND substr(name, 1, ?) = ? ORDER BY rowid DESC"
        return [row[0] for row in self._query(sql, kind, len(prefix), prefix)]

    def put_documents(self, documents: Iterable[tuple[str, str, bytes]]) -> None:
        """Store (kind, name, value) triples in one transaction."""
        with self._lock, self._explained(), self._db:
            self._db.execute("BEGIN IMMEDIATE")
            self._db.executemany("INSERT OR REPLACE INTO documents VALUES (?, ?, ?)", documents)

    def written(self) -> set[str]:
        return {os.fsdecode(row[0]) for row in self._query("SELECT CAST(path AS BLOB) FROM written")}

    def note_written(self, path: str) -> None:
        self._query("INSERT OR IGNORE INTO written VALUES (CAST(? AS TEXT))", os.fsencode(path))  # may not be UTF-8

    def forget_written(self, path: str) -> None:
        self._query("DELETE FROM written WHERE path = CAST(? AS TEXT)", os.fsencode(path))

    def _query(self, sql: str, *values: object) -> list[sqlite3.Row]:
        with self._lock, self._explained(), closing(self._db.execute(sql, values)) as cursor:
            return cursor.fetchall()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.OperationalError as error:
            if error.sqlite_errorname.startswith(("SQLITE_FULL", "SQLITE_IOERR_WRITE", "SQLITE_IOERR_SHMSIZE")):
                raise disk_full(self._path.parent) from None
            if error.sqlite_errorname.startswith("SQLITE_IOERR") and "LOCK" in error.sqlite_errorname:
                raise no_locks(self._path.parent) from None
            raise StoreError(f"{self._path} cannot be used: {error}. What it holds is kept") from None
        except sqlite3.DatabaseError as error:
            raise StoreError(
                f"{self._path} is damaged ({error}). It has not been changed: restore it from a copy, "
                "or move it away to start again"
            ) from None
