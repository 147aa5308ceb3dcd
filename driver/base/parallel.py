"""Running work on several threads."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ALL_COMPLETED, FIRST_EXCEPTION, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from itertools import product
from pathlib import Path
from string import ascii_lowercase
from typing import Generic, TypeVar

from looppunch.driver.base.errors import Cancelled

T = TypeVar("T")
U = TypeVar("U")


def cores() -> int:
    return len(os.sched_getaffinity(0))


def in_parallel(work: Callable[[T], U], items: Sequence[T], width: int, abort: Callable[[], None]) -> list[U]:
    """Return `work` of each item, `width` at a time. A failure drops those not started; a signal calls `abort`."""
    if len(items) < 2 or width < 2:
        return [work(item) for item in items]
    with ThreadPoolExecutor(min(width, len(items))) as pool:
        try:
            futures = [pool.submit(work, item) for item in items]
            _wait_for_signals_too(futures, FIRST_EXCEPTION)
            _wait_for_signals_too([future for future in futures if not future.cancel()], ALL_COMPLETED)
        except BaseException:
            pool.shutdown(wait=False, cancel_futures=True)
            abort()
            raise
    errors = [error for future in futures if not future.cancelled() and (error := future.exception())]
    if errors:
        raise min(errors, key=lambda error: isinstance(error, Cancelled))
    return [future.result() for future in futures]


def _wait_for_signals_too(futures: Sequence[Future[U]], until: str) -> None:
    """Wait in short spells, since a signal that lands on another thread is handled only when this one runs."""
    while True:
        done, waiting = wait(futures, timeout=0.5, return_when=until)
        if not waiting or (until == FIRST_EXCEPTION and any(future.exception() for future in done)):
            return


class FolderPool(Generic[T]):
    """Lends objects that each own a subfolder. Its name has a fixed length, since a path's length moves the stack."""

    def __init__(self, parent: Path, make: Callable[[Path], T]) -> None:
        names = ("".join(letters) for letters in product(ascii_lowercase, repeat=3))
        self._new = (make(parent / name) for name in names)
        self._idle: list[T] = []
        self._lock = threading.Lock()
        self.lent = 0

    @contextmanager
    def borrow(self) -> Iterator[T]:
        with self._lock:
            item = self._idle.pop() if self._idle else next(self._new)
            self.lent += 1
        try:
            yield item
        finally:
            with self._lock:
                self._idle.append(item)
                self.lent -= 1
