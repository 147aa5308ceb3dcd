"""Measures how much of the machine other work takes while something is timed."""

import os
import time

import psutil

LEAST_SECONDS = 0.5  # the kernel counts in ticks of 10 ms, so a shorter span says little


class LoadMeter:
    """Starts when it is made. The caller adds the CPU seconds of its own runs to `ours`."""

    def __init__(self) -> None:
        self.ours = 0.0
        self._cores = os.sched_getaffinity(0)
        self._began, self._driver, self._busy = time.monotonic(), time.process_time(), self._busy_seconds()

    def foreign_share(self) -> float:
        """Return the share of our cores' time since the start that went to other processes, or to the hypervisor."""
        elapsed = time.monotonic() - self._began
        foreign = self._busy_seconds() - self._busy - self.ours - (time.process_time() - self._driver)
        return max(0.0, foreign / elapsed / len(self._cores)) if elapsed >= LEAST_SECONDS else 0

    def _busy_seconds(self) -> float:
        ours = (times for core, times in enumerate(psutil.cpu_times(percpu=True)) if core in self._cores)
        return sum(times.user + times.nice + times.system + times.irq + times.softirq + times.steal for times in ours)
