"""The job that times the original and a variant in turn."""

from dataclasses import dataclass, field

from looppunch.driver.build.build_dir import Built
from looppunch.driver.build.inputs import Input
from looppunch.driver.measure.host import Host
from looppunch.driver.measure.job import Job
from looppunch.driver.measure.load import LoadMeter
from looppunch.driver.measure.timing import Goal, Samples, sample
from looppunch.driver.model.config import Choices
from looppunch.driver.model.settings import SETTINGS
from looppunch.driver.model.verdict import Failed, Failure


@dataclass(frozen=True)
class TimeResult:
    failure: Failure | None
    samples: Samples = field(default_factory=list)
    load: float = 0  # the share of the machine's cores that other work took meanwhile


@dataclass(frozen=True)
class TimeJob(Job[TimeResult]):
    """Times pairs until `goal` is met. Jobs that differ in `purpose` share no samples.

    The variant runs with the options that `inputs` carry, and the original with those in `against`. Other work goes
    on beside one that `has_own_core`.
    """

    inputs: tuple[Input, ...]
    clock: str
    goal: Goal
    purpose: str
    against: Choices = ()
    has_own_core: bool = field(default=False, compare=False)

    result_type = TimeResult

    @property
    def is_timed(self) -> bool:
        return True

    @property
    def takes_host(self) -> bool:
        return not self.has_own_core

    def perform(self, host: Host) -> TimeResult:
        with host.lock.take():
            built = host.builder.build(self.spec)
        if built.failure:
            return TimeResult(built.failure)
        with host.lock.take(alone=self.takes_host):
            if self.timed_out(result := self._sample(host, built)):
                for given in self.inputs:
                    host.time_original_again(given)
                result = self._sample(host, built)
        return result

    def _sample(self, host: Host, built: Built) -> TimeResult:
        limits = [host.limits(given, slowdown=2) for given in self.inputs]
        meter, is_auto = LoadMeter(), host.project.config.measure.clock == "auto"

        def time_one(index: int, is_variant: bool) -> float:
            given = self.inputs[index]
            if is_variant:
                run = for_variant.run(built, given, limits[index])
            else:
                run = host.run_original(for_original, given.under(self.against))
            if run.failure:
                raise Failed(run.failure)
            meter.ours += run.finished.cpu
            began_to_wait = is_variant and is_auto and run.finished.waited > SETTINGS.noise * run.finished.wall
            return run.finished.wall if self.clock == "wall" or began_to_wait else run.finished.cpu

        with host.run_dirs.borrow() as for_original, host.run_dirs.borrow() as for_variant:
            try:
                return TimeResult(None, sample(time_one, len(self.inputs), self.goal), meter.foreign_share())
            except Failed as failed:
                return TimeResult(failed.failure)
