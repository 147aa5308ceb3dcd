"""Running work on several threads or processes."""

import ctypes
import gc
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ALL_COMPLETED, FIRST_EXCEPTION, Future, ProcessPoolExecutor, ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import copy_context
from itertools import product
from pathlib import Path
from string import ascii_lowercase
from typing import Any, Generic, TypeVar

from looppunch.driver.base.errors import Cancelled
from looppunch.driver.base.machine import cores as cores

T = TypeVar("T")
U = TypeVar("U")
_PR_SET_PDEATHSIG = 1
_work: list[Callable[[Any], Any]] = []  # in a worker process, its one function


def in_parallel(work: Callable[[T], U], items: Sequence[T], width: int, abort: Callable[[], None]) -> list[U]:
    """Return `work` of each item, `width` at a time. A failure drops those not started; a signal calls `abort`."""
    if len(items) < 2 or width < 2:
        return [work(item) for item in items]
    with ThreadPoolExecutor(min(width, len(items))) as pool:
        try:
            futures = [pool.submit(copy_context().run, work, item) for item in items]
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


def in_processes(
    work: Callable[[T], U], items: Sequence[T], width: int, check: Callable[[], None] | None = None
) -> list[U]:
    """Return `work` of each item, from forked processes that die with this one. Only items and results are pickled.

    `check` is called often, and ends the work by raising. Without it, work that cannot be shared is done here.
    """
    with _collecting_seldom():
        if not items or (min(len(items), width) < 2 and not check):
            return [work(item) for item in items]
        context = multiprocessing.get_context("fork")
        with ProcessPoolExecutor(min(width, len(items)), context, _start_worker, (work, os.getpid())) as pool:
            try:
                futures = [pool.submit(_run_in_worker, item) for item in items]
                while wait(futures, timeout=0.2).not_done:
                    if check:
                        check()
            except BaseException:
                for process in list(pool._processes.values()):
                    process.kill()
                raise
        return [future.result() for future in futures]


@contextmanager
def _collecting_seldom() -> Iterator[None]:
    """Parsing makes millions of objects, so collecting at Python's usual rate only costs time."""
    threshold = gc.get_threshold()
    gc.set_threshold(500_000)
    try:
        yield
    finally:
        gc.set_threshold(*threshold)


def _start_worker(work: Callable[[Any], Any], parent: int) -> None:
    _work.append(work)
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    if os.getppid() != parent:
        os._exit(1)


def _run_in_worker(item: Any) -> Any:
    return _work[-1](item)


class FolderPool(Generic[T]):
    """Lends objects that each own a subfolder. Its name has a fixed length, since a path's length moves the stack."""

    def __init__(self, parent: Path, make: Callable[[Path], T]) -> None:
        names = ("".join(letters) for letters in product(ascii_lowercase, repeat=3))
        self._new = (make(parent / name) for name in names)
        self._idle: list[T] = []
        self._lock = threading.Lock()
        self.lent = 0

    @contextmanager
    def borrow(self, is_preferred: Callable[[T], bool] = lambda _: True) -> Iterator[T]:
        with self._lock:
            self._idle.sort(key=is_preferred)
            item = self._idle.pop() if self._idle else next(self._new)
            self.lent += 1
        try:
            yield item
        finally:
            with self._lock:
                self._idle.append(item)
                self.lent -= 1
