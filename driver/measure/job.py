"""The unit of work that a scheduler hands to a host.

A job and its result are plain data, so both can be sent over a network and the result can be stored. A job takes the
host's lock itself: alone for timing, shared for everything else.
"""

from dataclasses import dataclass
from typing import ClassVar, Generic, TypeVar, cast

from looppunch.driver.build.build_dir import BuildSpec, Built
from looppunch.driver.build.inputs import Input
from looppunch.driver.measure.host import Host
from looppunch.driver.measure.run_dir import RunDir
from looppunch.driver.model.verdict import Failure

T = TypeVar("T")


@dataclass(frozen=True)
class Job(Generic[T]):
    spec: BuildSpec

    result_type: ClassVar[type]
    is_judged: ClassVar[bool] = False  # so its result depends on [accuracy]

    @property
    def is_timed(self) -> bool:
        """Whether its result holds only for one machine."""
        return False

    @property
    def takes_host(self) -> bool:
        """Whether no other job may run beside it."""
        return self.is_timed

    @property
    def is_screening(self) -> bool:
        """Whether it runs the switchable binary, which every host will want."""
        return False

    def perform(self, host: Host) -> T:
        raise NotImplementedError

    def timed_out(self, result: T) -> bool:
        """Return whether the result is a time-out, which may be the machine's fault and so is never reused."""
        failure: Failure | None = getattr(result, "failure", None)
        return failure is not None and failure.verdict == "timeout"


@dataclass(frozen=True)
class RunJob(Job[T]):
    """A job that runs the program once. After a time-out it runs again, alone, with limits from a fresh baseline."""

    given: Input

    def perform(self, host: Host) -> T:
        with host.lock.take():
            built = host.builder.build(self.spec)
            if built.failure:
                return cast(T, self.result_type(built.failure))
            with host.run_dirs.borrow() as run_dir:
                result = self.run(host, run_dir, built, is_alone=False)
        if not self.timed_out(result) or self.is_settled(result):
            return result
        with host.lock.take(alone=True), host.run_dirs.borrow() as run_dir:
            host.time_original_again(self.given)
            return self.run(host, run_dir, built, is_alone=True)

    def is_settled(self, result: T) -> bool:
        """Return whether a time-out is surely the program's own."""
        return False

    def run(self, host: Host, run_dir: RunDir, built: Built, *, is_alone: bool) -> T:
        raise NotImplementedError
