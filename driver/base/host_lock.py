"""A readers-writer lock that keeps our own work off the machine while something is being timed.

It is made of two `flock`s, so it holds between threads and processes alike, and dies with its holder. Everyone locks
the first file briefly. A timing keeps it locked while it waits for the second, so that no new work can start.
"""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class HostLock:
    def __init__(self, stem: Path) -> None:
        self._stem = stem

    @contextmanager
    def take(self, *, alone: bool = False) -> Iterator[None]:
        """Hold the lock, shared or `alone`. Not reentrant. NFS needs the files open for writing."""
        queue, lock = (os.open(f"{self._stem}.{name}", os.O_RDWR | os.O_CREAT, 0o644) for name in ("queue", "lock"))
        try:
            fcntl.flock(queue, fcntl.LOCK_EX)
            fcntl.flock(lock, fcntl.LOCK_EX if alone else fcntl.LOCK_SH)
            fcntl.flock(queue, fcntl.LOCK_UN)
            yield
        finally:
            os.close(lock)
            os.close(queue)
