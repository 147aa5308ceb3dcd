"""The job that runs the original several times, to learn its time and whether its output repeats."""

import math
import time
from dataclasses import dataclass
from statistics import fmean, median, stdev

from looppunch.driver.base.blobs import digest_of
from looppunch.driver.base.errors import OriginalError, UsageError
from looppunch.driver.base.files import remove
from looppunch.driver.build.inputs import Input
from looppunch.driver.measure.host import Host
from looppunch.driver.measure.job import Job
from looppunch.driver.measure.run_dir import shell_line
from looppunch.driver.measure.timing import SHORTEST
from looppunch.driver.model.settings import SETTINGS
from looppunch.driver.quality.output import BadOutput

SHORTEST_WAIT = 0.003  # seconds, which starting and ending a process may take
WAITING, WAITING_AMONG_OTHERS = 0.03, 0.3  # shares of a run, alone on the host or not, that CPU time must not leave out


@dataclass(frozen=True)
class Baseline:
    """How the original behaves on one input."""

    wall: float
    cpu: float
    threaded: bool
    jitter: float  # the standard deviation of its time, as a share of the mean
    reads: str  # what is measured of its output, in words
    variation: str | None  # what differs between its runs, in words
    noise: float  # the largest error between two of its runs
    denied: str = ""  # a sentence on the writes that it was not allowed
    misses_time: bool = False  # its CPU time leaves out waiting, or children that it does not wait for


@dataclass(frozen=True)
class BaselineJob(Job[Baseline]):
    """With `wait`, it has the host to itself, and its last run starts in another second, to expose a use of time()."""

    given: Input
    runs: int
    wait: bool

    result_type = Baseline
    is_judged = True

    @property
    def is_timed(self) -> bool:
        return self.wait

    def perform(self, host: Host) -> Baseline:
        """A derived input that the original does not take counts as one on which it varies without limit."""
        with host.lock.take():
            host.builder.build()
        try:
            return self._measure(host)
        except (OriginalError, UsageError) as error:
            if not self.given.is_derived:
                raise
            return Baseline(0, 0, False, 0, "", str(error), math.inf)

    def _measure(self, host: Host) -> Baseline:
        folder = host.workspace.out.work / "baseline" / digest_of(self.given)
        with host.lock.take(alone=self.wait), host.run_dirs.borrow() as run_dir:
            reference, second = host.reference(self.given), int(time.time())
            reads = describe_output(host, self.given)
            runs, outputs = ([], []) if self.given.choices else ([reference.finished], [reference.output])
            for number in range(len(runs), self.runs):
                if self.wait and number == self.runs - 1:
                    time.sleep(max(0, second + 1.02 - time.time()))
                run = host.run_original(run_dir, self.given)
                runs.append(run.finished)
                outputs.append(run.output.with_others(run_dir.written(), run_dir.tree).keep(folder / str(number)))
            variation = host.judge.variation(outputs) if len(outputs) > 1 else None
            try:
                noise = max(host.judge.error(outputs[0], other) for other in outputs[1:]) if variation else 0.0
            except BadOutput:
                noise = math.inf
            remove(folder)
        wall, cpu = median(run.wall for run in runs), median(run.cpu for run in runs)
        threaded = any(run.threads > 1 for run in runs) or cpu > SETTINGS.parallel_cpu * wall
        waited = min(run.waited for run in runs) - SHORTEST_WAIT
        misses_time = waited > (WAITING if self.wait else WAITING_AMONG_OTHERS) * wall or any(r.loses_cpu for r in runs)
        times = [run.wall if threaded or misses_time else run.cpu for run in runs]
        jitter = stdev(times) / max(fmean(times), SHORTEST)
        return Baseline(wall, cpu, threaded, jitter, reads, variation, noise, reference.denied, misses_time)


def describe_output(host: Host, given: Input) -> str:
    """Return what is measured of the original's output, or raise UsageError if it cannot be measured."""
    try:
        return host.judge.validate(host.reference(given).output)
    except BadOutput as error:
        line = shell_line(host.project.config, given)
        said = f"the original's output cannot be measured: {error}\n  $ {line}\n{host.reference(given).denied}"
        raise UsageError(said.strip()) from None
