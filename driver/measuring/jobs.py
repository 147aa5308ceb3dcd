"""The units of work that an executor hands to a workshop, here or on another machine.

A job and its answer are plain data, so both can be sent over a network, and the answer can be stored under the
job's own description. A job takes its turn on the host itself: timings alone, everything else together.
"""

import math
import re
import shutil
import statistics
import time
from dataclasses import dataclass, field
from typing import ClassVar, Generic, Literal, TypeVar, cast

from looppunch.driver.accuracy.output import BadOutput
from looppunch.driver.building.portable import portable
from looppunch.driver.building.slot import Built
from looppunch.driver.building.snapshot import links_to
from looppunch.driver.errors import UsageError
from looppunch.driver.measuring import timing
from looppunch.driver.measuring.desk import Desk, Ran, shell_line
from looppunch.driver.measuring.workshop import Recipe, Workshop, keep_output
from looppunch.driver.project import Input

T = TypeVar("T")

FailureKind = Literal["crash", "timeout", "memory-error", "bad-output", "build-failed"]


@dataclass(frozen=True)
class Failure:
    verdict: FailureKind
    reason: str
    detail: str = ""


class Failed(Exception):
    """Carries a variant's failure out of a job's inner loop."""

    def __init__(self, failure: Failure) -> None:
        self.failure = failure


@dataclass(frozen=True)
class Job(Generic[T]):
    recipe: Recipe

    answer: ClassVar[type]

    def perform(self, workshop: Workshop) -> T:
        raise NotImplementedError

    def timed_out(self, answer: T) -> bool:
        """Return whether the answer is a time-out, which may be the machine's fault and so is never stored."""
        failure: Failure | None = getattr(answer, "failure", None)
        return failure is not None and failure.verdict == "timeout"


@dataclass(frozen=True)
class RunJob(Job[T]):
    """A job that runs the program once. After a time-out it runs again, alone, with limits from a fresh baseline."""

    given: Input

    def perform(self, workshop: Workshop) -> T:
        with workshop.turns.take():
            built = workshop.build(self.recipe)
            if failure := build_failure(built):
                return cast(T, self.answer(failure))
            with workshop.desks.borrow() as desk:
                answer = self.run(workshop, desk, built, is_alone=False)
        if not self.timed_out(answer):
            return answer
        with workshop.turns.take(alone=True), workshop.desks.borrow() as desk:
            workshop.time_original_again(self.given)
            return self.run(workshop, desk, built, is_alone=True)

    def run(self, workshop: Workshop, desk: Desk, built: Built, *, is_alone: bool) -> T:
        raise NotImplementedError


def build_failure(built: Built) -> Failure | None:
    """The detail starts a little before the first error, as a parallel build goes on for long after it."""
    error = re.search(r"(?m)^(?:.*\n){0,3}.*\berror\b:", built.log) if built.problem else None
    detail = built.log[error.start() :][:3000] if error else built.log[-3000:]
    return Failure("build-failed", built.problem, detail) if built.problem else None


def run_failure(workshop: Workshop, ran: Ran, given: Input) -> Failure | None:
    if ran.finished.ok:
        return None
    workshop.home.require_space()
    kinds: dict[str | None, FailureKind] = {"time": "timeout", "output": "bad-output"}
    return Failure(kinds.get(ran.finished.stopped, "crash"), f"it {ran.finished.describe()}{given.on}", ran.complaint())


@dataclass(frozen=True)
class Compiled:
    failure: Failure | None
    log: str
    seconds: float
    compiled: int
    reused: int
    binaries: dict[str, bytes] = field(default_factory=dict)
    links: dict[str, str] = field(default_factory=dict)  # the binaries' other names, such as a library's soname


@dataclass(frozen=True)
class Build(Job[Compiled]):
    fetch: bool = False

    answer = Compiled

    def perform(self, workshop: Workshop) -> Compiled:
        with workshop.turns.take():
            built = workshop.build(self.recipe)
        names = built.linked if self.fetch and not built.problem else ()
        binaries = {name: portable(name, built.files[name], workshop.blobs, workshop.home.work) for name in names}
        links = links_to(names, {**workshop.project.snapshot.entries, **built.files})
        return Compiled(build_failure(built), built.log, built.seconds, built.compiled, built.reused, binaries, links)


@dataclass(frozen=True)
class Habits:
    """How the original behaves on one input. `noise` is the largest error between two of its own runs."""

    wall: float
    cpu: float
    threaded: bool
    jitter: float
    reads: str
    variation: str | None
    noise: float


@dataclass(frozen=True)
class Observe(Job[Habits]):
    """Runs the original several times. With `wait`, the last run starts in another second of the calendar."""

    given: Input
    runs: int
    wait: bool

    answer = Habits

    def perform(self, workshop: Workshop) -> Habits:
        judge, folder = workshop.judge, workshop.home.work / "observed"
        with workshop.turns.take(alone=True), workshop.desks.borrow() as desk:
            reference = workshop.reference(self.given)
            second = int(time.time())
            try:
                reads = judge.validate(reference.output)
            except BadOutput as error:
                run = shell_line(workshop.project.config, self.given)
                raise UsageError(f"the original's output cannot be measured: {error}\n  $ {run}") from None
            shutil.rmtree(folder, ignore_errors=True)
            runs, outputs = [reference.finished], [reference.output]
            for number in range(1, self.runs):
                if (
                    self.wait and number == self.runs - 1
                ):  # a program that prints or seeds from time() repeats till then
                    time.sleep(max(0, second + 1.02 - time.time()))
                ran = workshop.run_original(desk, self.given)
                runs.append(ran.finished)
                outputs.append(keep_output(ran.output, folder / str(number)))
            variation = judge.variation(outputs)
            try:
                noise = max(judge.error(outputs[0], other) for other in outputs[1:]) if variation else 0.0
            except BadOutput:
                noise = math.inf
        wall, cpu = statistics.median(run.wall for run in runs), statistics.median(run.cpu for run in runs)
        threaded = any(run.threads > 1 for run in runs) or cpu > 1.2 * wall
        times = [run.wall if threaded else run.cpu for run in runs]
        jitter = statistics.stdev(times) / max(statistics.mean(times), timing.SHORTEST)
        return Habits(wall, cpu, threaded, jitter, reads, variation, noise)


@dataclass(frozen=True)
class Tried:
    """`counts` is what a switchable binary wrote about its loops."""

    failure: Failure | None
    error: float = math.inf
    cpu: float = 0
    counts: str = ""


@dataclass(frozen=True)
class Trial(RunJob[Tried]):
    """One run, judged. `switches` are a switchable binary's settings, and `slowdown` is what being one costs."""

    switches: tuple[tuple[str, str], ...] | None = None
    slowdown: float = 1

    answer = Tried

    def run(self, workshop: Workshop, desk: Desk, built: Built, *, is_alone: bool) -> Tried:
        limits = workshop.limits(self.given, self.slowdown, grace=1 if is_alone else 0.2)
        counts = desk.scratch / "counts"
        env = {} if self.switches is None else dict(self.switches, LOOPPUNCH_COUNTS=str(counts))
        ran = desk.run(built.files, self.given, limits, env=env)
        workshop.count("runs")
        if failure := run_failure(workshop, ran, self.given):
            return Tried(failure)
        try:
            error = workshop.judge.error(workshop.reference(self.given).output, ran.output)
        except BadOutput as problem:
            workshop.home.require_space()
            return Tried(Failure("bad-output", f"{problem}{self.given.on}", ran.complaint()))
        return Tried(None, error, ran.finished.cpu, counts.read_text() if counts.is_file() else "")


@dataclass(frozen=True)
class Timed:
    failure: Failure | None
    samples: timing.Samples = field(default_factory=list)


@dataclass(frozen=True)
class Time(Job[Timed]):
    """Pairs of the original and the variant on this host. Jobs that differ in `purpose` share no samples."""

    inputs: tuple[Input, ...]
    clock: str
    goal: timing.Goal
    purpose: str

    answer = Timed

    def perform(self, workshop: Workshop) -> Timed:
        timed = self._attempt(workshop)
        if not self.timed_out(timed):
            return timed
        with workshop.turns.take(alone=True):
            for given in self.inputs:
                workshop.time_original_again(given)
        return self._attempt(workshop)

    def _attempt(self, workshop: Workshop) -> Timed:
        with workshop.turns.take():
            built = workshop.build(self.recipe)
            limits = [workshop.limits(given, slowdown=2) for given in self.inputs]
        if failure := build_failure(built):
            return Timed(failure)

        def time_one(index: int, is_variant: bool) -> float:
            given = self.inputs[index]
            ran = theirs.run(built.files, given, limits[index]) if is_variant else workshop.run_original(ours, given)
            if is_variant:
                workshop.count("runs")
                if failure := run_failure(workshop, ran, given):
                    raise Failed(failure)
            return ran.finished.wall if self.clock == "wall" else ran.finished.cpu

        with workshop.turns.take(alone=True), workshop.desks.borrow() as ours, workshop.desks.borrow() as theirs:
            try:
                return Timed(None, timing.sample(time_one, len(self.inputs), self.goal))
            except Failed as failed:
                return Timed(failed.failure)


@dataclass(frozen=True)
class Picture(Job[dict[str, bytes]]):
    """The original's and the variant's image, and their difference; nothing if the output is no image."""

    given: Input

    def perform(self, workshop: Workshop) -> dict[str, bytes]:
        from looppunch.driver.accuracy.preview import previews

        with workshop.turns.take():
            built, reference = workshop.build(self.recipe), workshop.reference(self.given).output
            accuracy = workshop.project.config.accuracy
            if built.problem or not previews(accuracy, reference, reference):
                return {}
            with workshop.desks.borrow() as desk:
                ran = desk.run(built.files, self.given, workshop.limits(self.given, slowdown=3))
                workshop.count("runs")
                return (ran.finished.ok and previews(accuracy, reference, ran.output)) or {}
