"""Adds up the CPU time of the commands that one job runs."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass


@dataclass
class Cost:
    seconds: float = 0


_COST: ContextVar[Cost | None] = ContextVar("cost", default=None)


def charge(seconds: float) -> None:
    if cost := _COST.get():
        cost.seconds += seconds


@contextmanager
def metered() -> Iterator[Cost]:
    """Measure the CPU time of this thread and of its commands. An outer measurement leaves that time out."""
    cost, began = Cost(), time.thread_time()
    token = _COST.set(cost)
    try:
        yield cost
    finally:
        _COST.reset(token)
        own = time.thread_time() - began
        cost.seconds += own
        charge(-own)
