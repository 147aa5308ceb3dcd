"""Sets cores of a large machine aside for timings, so that the others can go on working meanwhile."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

Cores = frozenset[int]

CORES_A_TIMING = 8  # physical cores, of which one is set aside; on fewer, a timing has the whole machine


def physical_cores() -> list[Cores]:
    """Return the hardware threads that we may use, grouped by the core that they share."""
    groups: dict[str, set[int]] = {}
    for number in sorted(os.sched_getaffinity(0)):
        siblings = str(number)
        with suppress(OSError):
            siblings = Path(f"/sys/devices/system/cpu/cpu{number}/topology/thread_siblings").read_text()
        groups.setdefault(siblings, set()).add(number)
    return list(map(frozenset, groups.values()))


def divide(cores: list[Cores]) -> tuple[Cores, list[Cores]]:
    """Return the hardware threads for all other work, and the cores for timings."""
    working = len(cores) - len(cores) // CORES_A_TIMING
    return Cores().union(*cores[:working]), cores[working:]


@contextmanager
def pinned(cores: Cores) -> Iterator[None]:
    """Keep the calling thread, and the commands that it runs, on these cores."""
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, cores)
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)
