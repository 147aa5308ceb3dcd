"""Keeps our own work off the machine while something is being timed.

A readers-writer lock made of two `flock`s, so that it holds between threads and between worker processes alike,
and dies with its holder. Everyone passes the gate first; a timing keeps the gate shut while it waits.
"""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class Turns:
    def __init__(self, stem: Path) -> None:
        self._stem = stem

    @contextmanager
    def take(self, *, alone: bool = False) -> Iterator[None]:
        """Not reentrant."""
        gate, room = (os.open(f"{self._stem}.{name}", os.O_RDONLY | os.O_CREAT, 0o644) for name in ("gate", "room"))
        try:
            fcntl.flock(gate, fcntl.LOCK_EX)
            fcntl.flock(room, fcntl.LOCK_EX if alone else fcntl.LOCK_SH)
            fcntl.flock(gate, fcntl.LOCK_UN)
            yield
        finally:
            os.close(room)
            os.close(gate)
