"""One priority queue between everything that wants jobs and the places where they run.

A *task* is a thread that asks for jobs and waits to be told their answers. Needed jobs run first. Places that would be
idle go to jobs that may yet prove needless, such as the later inputs of a race. Such an *early* job only fills the
store, and gets a place only while every task is waiting. Tasks must wait for each other here alone, never on a lock.
"""

import itertools
import threading
import time
from collections.abc import Callable, Generator, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar, copy_context
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Protocol, TypeVar

from looppunch.driver.base.errors import Cancelled

T = TypeVar("T")
U = TypeVar("U")

# What a task adds to the rank of the task that started it. The lowest rank goes first.
NEEDED, EARLY = 0, 1


class Places(Protocol):
    @property
    def capacity(self) -> int:
        """How many jobs can run at once."""

    @property
    def hosts(self) -> int:
        """How many of those can be timings."""


@dataclass(eq=False)
class Task:
    rank: int = NEEDED
    number: int = 0
    parent: "Task | None" = None
    withdrawn: bool = False
    ended: bool = False
    error: BaseException | None = None
    joiners: list["Wait"] = field(default_factory=list)

    @property
    def is_wanted(self) -> bool:
        return not self.withdrawn and (self.parent is None or self.parent.is_wanted)


_MAIN = Task()
_TASK = ContextVar("task", default=_MAIN)


@dataclass(eq=False)
class Wait:
    task: Task = field(default_factory=_TASK.get)
    over: threading.Event = field(default_factory=threading.Event)


@dataclass(eq=False)
class _Entry:
    """A job, and all who wait for it. `runner` is the one of them that performs it."""

    places: int
    waits: list[Wait] = field(default_factory=list)
    runner: Wait | None = None
    result: Any = None
    error: BaseException | None = field(default_factory=Cancelled)

    @property
    def priority(self) -> tuple[int, int]:
        return min((wait.task.rank, wait.task.number) for wait in self.waits)


def is_needed() -> bool:
    """Return whether the calling task does no early work."""
    return _TASK.get().rank == NEEDED


def is_main() -> bool:
    return _TASK.get() is _MAIN


class JobQueue:
    def __init__(self, places: Places) -> None:
        self._places = places
        self._lock = threading.RLock()
        self._numbers = itertools.count(1)
        self._entries: dict[Hashable, _Entry] = {}
        self._unstarted: dict[Task, threading.Thread] = {}
        self._threads: set[threading.Thread] = set()
        self._busy = 1  # tasks that are not waiting
        self._cancelled = False

    @property
    def capacity(self) -> int:
        return self._places.capacity

    @property
    def hosts(self) -> int:
        return self._places.hosts

    def now(self) -> float:
        return time.monotonic()

    @contextmanager
    def alarm(self, when: float, action: Callable[[], None]) -> Iterator[None]:
        """Call `action` at that time, unless the context has ended."""
        timer = threading.Timer(min(when - self.now(), threading.TIMEOUT_MAX), action)
        try:
            timer.start()
            yield
        finally:
            timer.cancel()

    def run(self, key: Hashable, perform: Callable[[], T], *, is_timed: bool = False) -> T:
        """Wait for a place and call `perform`. Tasks that ask under one key share one call. A timing takes a host."""
        wait, places = Wait(), self.capacity // self.hosts if is_timed else 1
        with self._lock:
            if self._cancelled or not wait.task.is_wanted:
                raise Cancelled
            entry = self._entries.setdefault(key, _Entry(places))
            entry.waits.append(wait)
            self._leave()
        self._wait(wait)
        if entry.runner is wait:
            try:
                entry.result, entry.error = self._perform(perform), None
            except Exception as error:
                entry.error = error
            finally:
                with self._lock:
                    del self._entries[key]
                    for other in entry.waits:
                        self._wake(other)
                    self._dispatch()
        if entry.error:
            raise entry.error
        result: T = entry.result
        return result

    def start(self, work: Callable[[], object], rank: int = NEEDED) -> Task:
        """Call `work` in a new task. An early one begins only when there is a place for it."""
        parent = _TASK.get()
        task = Task(parent.rank + rank, next(self._numbers), parent)
        with self._lock:
            self._unstarted[task] = threading.Thread(target=copy_context().run, args=(self._work, task, work))
            if rank == NEEDED:
                self._begin(task)
        return task

    def join(self, task: Task) -> None:
        """Wait for a task that has begun."""
        wait = Wait()
        with self._lock:
            if task.ended:
                return
            task.joiners.append(wait)
            self._leave()
        self._wait(wait)

    def withdraw(self, tasks: Sequence[Task]) -> None:
        """End tasks, and those that they started, at their next job. Jobs under way go on, and are stored."""
        with self._lock:
            for task in tasks:
                task.withdrawn = True
            self._drop_unwanted()

    def each(self, work: Callable[[T], U], items: Sequence[T]) -> list[U]:
        """Return `work` of each item, side by side. After a failure no further item is begun."""
        if len(items) < 2:
            return list(map(work, items))
        waiting, results = list(enumerate(items))[::-1], dict[int, U]()

        def take_items() -> None:
            try:
                while item := _pop(waiting):
                    results[item[0]] = work(item[1])
            finally:
                waiting.clear()

        tasks = [self.start(take_items) for _ in range(min(len(items), self.capacity))]
        for task in tasks:
            self.join(task)
        if errors := [task.error for task in tasks if task.error]:
            raise min(errors, key=lambda error: isinstance(error, Cancelled))
        return [results[number] for number in range(len(items))]

    def in_turn(self, work: Callable[[T], U], items: Sequence[T]) -> Generator[U, None, None]:
        """Yield `work` of each item, while idle places work on the later ones. Close it to give those up."""
        with self.early(partial(work, item) for item in items[1:]):
            yield from map(work, items)

    @contextmanager
    def early(self, works: Iterable[Callable[[], object]], rank: int = EARLY) -> Iterator[None]:
        """While the context lasts, fill the store with what these calls ask for: on idle places, unless NEEDED."""
        tasks = [self.start(work, rank) for work in works]
        try:
            yield
        finally:
            self.withdraw(tasks)

    def cancel(self) -> None:
        """Make the jobs that wait, and all later ones, raise Cancelled."""
        with self._lock:
            self._cancelled = True
            self._drop_unwanted()

    def close(self) -> None:
        """Cancel, and wait for every task to end."""
        self.cancel()
        while threads := list(self._threads):
            for thread in threads:
                thread.join()

    def _work(self, task: Task, work: Callable[[], object]) -> None:
        _TASK.set(task)
        try:
            work()
        except BaseException as error:  # for whoever joins it; an early job's fault comes again if its answer is needed
            task.error = error
        with self._lock:
            task.ended = True
            for wait in task.joiners:
                self._wake(wait)
            self._threads.discard(threading.current_thread())
            self._leave()

    def _perform(self, perform: Callable[[], T]) -> T:
        with self._lock:
            self._leave()
        try:
            return perform()
        finally:
            with self._lock:
                self._busy += 1

    def _wait(self, wait: Wait) -> None:
        """Wait in short spells: a signal may have landed on another thread, and a cluster may have grown."""
        while not wait.over.wait(0.5 if wait.task is _MAIN else None):
            with self._lock:
                self._dispatch()

    # The methods below are called with the lock held.

    def _leave(self) -> None:
        self._busy -= 1
        self._dispatch()

    def _wake(self, wait: Wait) -> None:
        if not wait.over.is_set():
            self._busy += 1
            wait.over.set()

    def _begin(self, task: Task) -> None:
        thread = self._unstarted.pop(task)
        self._busy += 1
        thread.start()
        self._threads.add(thread)

    def _drop_unwanted(self) -> None:
        self._unstarted = {task: each for task, each in self._unstarted.items() if task.is_wanted}
        for key, entry in list(self._entries.items()):
            for wait in [each for each in entry.waits if each is not entry.runner]:
                if self._cancelled or not wait.task.is_wanted:  # a signal may have taken its runner away
                    entry.waits.remove(wait)
                    self._wake(wait)
            if not entry.waits:
                del self._entries[key]

    def _dispatch(self) -> None:
        """Give the free places to the first jobs, and stop at a needed one that does not fit."""
        capacity, running = self.capacity, [entry for entry in self._entries.values() if entry.runner]
        free = capacity - sum(entry.places for entry in running)
        waiting: list[tuple[tuple[int, int], _Entry | Task]] = [((t.rank, t.number), t) for t in self._unstarted]
        waiting += [(entry.priority, entry) for entry in self._entries.values() if not entry.runner]
        for (rank, _), first in sorted(waiting, key=lambda pair: pair[0]) if free > 0 and not self._cancelled else ():
            if rank != NEEDED and self._busy > 0:
                return
            if isinstance(first, Task):
                return self._begin(first)
            if first.places > free and free < capacity:
                if rank == NEEDED:
                    return
                continue
            first.runner = first.waits[0]
            self._wake(first.runner)
            if (free := free - first.places) <= 0:
                return


def _pop(items: list[T]) -> T | None:
    with suppress(IndexError):
        return items.pop()
    return None
