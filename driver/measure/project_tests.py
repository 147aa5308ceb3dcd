"""The job that runs the project's own tests in a built tree."""

from dataclasses import dataclass, field

from looppunch.driver.base.runner import Limits
from looppunch.driver.measure.host import Host
from looppunch.driver.measure.job import Job
from looppunch.driver.model.verdict import Failure


@dataclass(frozen=True)
class ProjectTestsResult:
    failure: Failure | None
    seconds: float = 0


@dataclass(frozen=True)
class ProjectTestsJob(Job[ProjectTestsResult]):
    command: str
    seconds: float = field(default=3600, compare=False)

    result_type = ProjectTestsResult

    def perform(self, host: Host) -> ProjectTestsResult:
        with host.lock.take(), host.builder.dirs.borrow(lambda each: each.suits(self.spec)) as build_dir:
            if failure := build_dir.build(self.spec).failure:
                return ProjectTestsResult(failure)
            done, log, denied = build_dir.run_tests(self.command, self.spec, Limits(self.seconds))
        if done.ok:
            return ProjectTestsResult(None, done.wall)
        host.workspace.out.require_space()
        return ProjectTestsResult(
            Failure("failed-tests", f"`{self.command}` {done.describe()}", f"{log[-3000:]}\n{denied}".strip())
        )

    def timed_out(self, result: ProjectTestsResult) -> bool:
        """Tests may fail for something outside the tree, so no failure is reused by a later command."""
        return result.failure is not None
