"""The jobs that run a variant once and look at its output."""

import math
from dataclasses import dataclass

from looppunch.driver.base.files import tail
from looppunch.driver.build.build_dir import Built
from looppunch.driver.build.project import Input
from looppunch.driver.measure.host import Host
from looppunch.driver.measure.job import Job, RunJob
from looppunch.driver.measure.run_dir import RunDir
from looppunch.driver.model.settings import SETTINGS
from looppunch.driver.model.verdict import Failure
from looppunch.driver.quality.output import BadOutput


@dataclass(frozen=True)
class TrialResult:
    """`counts` is what a switchable binary wrote about its loops."""

    failure: Failure | None
    error: float = math.inf
    cpu: float = 0
    counts: str = ""


@dataclass(frozen=True)
class TrialJob(RunJob[TrialResult]):
    """Measures one run's error. `switches` set a switchable binary, and `slowdown` widens its time limit."""

    switches: tuple[tuple[str, str], ...] | None = None
    slowdown: float = 1

    result_type = TrialResult
    is_judged = True

    def run(self, host: Host, run_dir: RunDir, built: Built, *, is_alone: bool) -> TrialResult:
        limits = host.limits(self.given, self.slowdown, grace=1 if is_alone else SETTINGS.first_grace)
        counts = run_dir.scratch / "counts"
        env = {} if self.switches is None else dict(self.switches, LOOPPUNCH_COUNTS=str(counts))
        run = run_dir.run(built, self.given, limits, env=env)
        if run.failure:
            return TrialResult(run.failure)
        try:
            error = host.judge.error(host.reference(self.given).output, run.output)
        except BadOutput as problem:
            host.workspace.out.require_space()
            return TrialResult(Failure("bad-output", f"{problem}{self.given.on}", tail(run.stderr, 1500)))
        return TrialResult(None, error, run.finished.cpu, counts.read_text() if counts.is_file() else "")


@dataclass(frozen=True)
class PreviewJob(Job[dict[str, bytes]]):
    """Returns the original's and the variant's image, and their difference; nothing if the output is no image."""

    given: Input

    def perform(self, host: Host) -> dict[str, bytes]:
        from looppunch.driver.quality.preview import previews

        with host.lock.take():
            built, reference = host.builder.build(self.spec), host.reference(self.given).output
            accuracy = host.project.config.accuracy
            if built.problem or not previews(accuracy, reference, reference):
                return {}
            with host.run_dirs.borrow() as run_dir:
                run = run_dir.run(built, self.given, host.limits(self.given, slowdown=3))
                return (not run.failure and previews(accuracy, reference, run.output)) or {}
