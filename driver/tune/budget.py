"""How much of a tune's time is left, and how much of it confirming a result will take."""

import math
from statistics import fmean

from looppunch.driver.model.settings import SETTINGS
from looppunch.driver.report.text import duration
from looppunch.driver.tune.gates.keeper import Gates
from looppunch.driver.tune.original import Original

# What confirming takes, roughly: runs of each input, to test the chain and to run the winner's own build twice; then
# the variants that pass the gates, a sanitized run's slowdown, and timed runs.
RUNS_AN_INPUT, FINALISTS, SANITIZED_SLOWDOWN, TIMED_RUNS = 4, 2, 3, 60
COUNTING_SLOWDOWN = 15  # of a run under Cachegrind
SEARCH_RUNS = 800  # what a search with no budget takes, roughly, with a run under Valgrind counted as 30
LONG = 600  # seconds of a tune


class Budget:
    """`deadline` is on the queue's clock; None stands for no budget."""

    def __init__(self, original: Original, gates: Gates, deadline: float | None) -> None:
        self.deadline = deadline
        self.was_spent = False  # a search has been told to stop
        self._original, self._gates, self._session = original, gates, original.session
        self._at_first = self.left()

    def left(self) -> float:
        return math.inf if self.deadline is None else self.deadline - self._session.queue.now()

    def spare(self) -> float:
        """Return the seconds that a search may still take. It always has a third of those that it began with."""
        if self.deadline is None:
            return math.inf
        return self.left() - min(SETTINGS.reserve_factor * self.confirming(), self._at_first * 2 / 3)

    def confirming(self) -> float:
        """Return the seconds that it should take to make a chain, judge it and confirm the winner."""
        inputs = len(self._original.training) + len(self._original.project.test)
        return RUNS_AN_INPUT * inputs * self.a_run() + FINALISTS * self.the_gates() + self.a_timing()

    def a_finalist(self) -> float:
        """Return the seconds that it should take to confirm one variant."""
        inputs = len(self._original.training) + len(self._original.project.test)
        return 2 * inputs * self.a_run() + self.the_gates() + self.a_timing()

    def a_set_up(self) -> float:
        """Return the spare seconds that a search needs to begin: two builds, and a run of each training input."""
        builds = 2 * self._session.phases.get("survey", 0)
        return min(builds + len(self._original.training) * self.a_run(), self.a_finalist())

    def a_run(self) -> float:
        """Return the seconds that a run adds, with its judging, while all the workers are busy."""
        return self._usual("trial", 2 * self.one_run)

    def the_gates(self) -> float:
        inputs = len(self._original.training) + len(self._original.project.test)
        on_all = inputs * self._usual("memcheck", SANITIZED_SLOWDOWN * self.one_run)
        return on_all + (self._gates.seconds or self._session.phases.get("survey", 0) / 2 + self._gates.tests_seconds)

    def _usual(self, job: str, guess: float) -> float:
        """Return the workers' mean time for the latest jobs of a kind. A wait for a build counts little."""
        entries = list(self._session.trace.entries.values())
        seconds = [min(e.seconds, 2 * max(e.cpu, guess)) for e in entries if e.job == job and e.cpu][-200:] or [guess]
        return fmean(seconds) / self._session.queue.capacity

    def a_timing(self) -> float:
        """Return the seconds for a winner's timings: on training and test inputs, and against options alone."""
        if self._original.config.measure.clock == "instructions":
            return 3 * 2 * SETTINGS.timed_inputs * self._usual("count", COUNTING_SLOWDOWN * self.one_run)
        return TIMED_RUNS * self.one_run

    def pairs_in_half(self, runs: float) -> int | None:
        """Return how many pairs fit half of what a budget has left, if each is as long as `runs` of the original."""
        return None if self.deadline is None else int(self.left() / 2 / (runs * self.one_run))

    @property
    def one_run(self) -> float:
        return fmean(each.wall for each in self._original.seen.values())


def forecast(original: Original, budget: float | None) -> str | None:
    """Run the original once. If the tune will be long, or cannot end within its budget, return a line that says so."""
    project, workers = original.project, original.session.queue.capacity
    one_run = original.session.host.reference(project.train[0]).finished.wall
    least = one_run * ((2 + RUNS_AN_INPUT) * len(project.inputs) / workers + TIMED_RUNS)
    whole = least + one_run * (SEARCH_RUNS / workers + TIMED_RUNS)
    said = f"One run takes {one_run:.2g} s, so"
    shorter = "Smaller inputs shorten it most, and more cores (-j, or --scheduler) help"
    if budget is None and whole > LONG:
        return f"{said} this tune may take about {duration(whole)}. {shorter}; --budget sets a limit."
    if budget is not None and least > max(budget, LONG / 10):
        return f"{said} confirming any variant may take about {duration(least)}, which is past the budget. {shorter}."
    return None
