"""The cores and the memory that we may use: the machine's, or less in a container or another control group."""

import math
import os
from collections.abc import Iterator
from functools import cache
from pathlib import Path

GROUPS, MEMBERSHIP = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


@cache
def memory() -> int:
    limits = (
        int(words[0]) for words in _settings("memory", "memory.max", "memory.limit_in_bytes") if words[0] != "max"
    )
    return min([os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), *limits])


def cores() -> int:
    quotas = (words for words in _settings("cpu", "cpu.max") if words[0] != "max")
    return min([len(os.sched_getaffinity(0)), *(math.ceil(int(quota) / int(period)) for quota, period in quotas)])


def _settings(controller: str, *names: str) -> Iterator[list[str]]:
    """Yield the words of these files, in our control group and those above it, for both versions of the interface."""
    for line in MEMBERSHIP.read_text().splitlines() if MEMBERSHIP.exists() else ():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            own = Path(path.lstrip("/"))
            files = (GROUPS / controllers / group / name for group in (own, *own.parents) for name in names)
            yield from (file.read_text().split() for file in files if os.access(file, os.R_OK))
