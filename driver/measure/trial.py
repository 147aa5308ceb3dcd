"""The jobs that run a variant once and look at its output."""

import math
from dataclasses import dataclass, replace

from looppunch.driver.base.files import tail
from looppunch.driver.build.build_dir import Built
from looppunch.driver.build.project import Input
from looppunch.driver.measure.host import Host
from looppunch.driver.measure.job import Job, RunJob
from looppunch.driver.measure.run_dir import RunDir
from looppunch.driver.model.region import Region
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
    region: Region | None = None


@dataclass(frozen=True)
class TrialJob(RunJob[TrialResult]):
    """Measures one run's error. `switches` set a switchable binary, and `slowdown` widens its time limit."""

    switches: tuple[tuple[str, str], ...] | None = None
    slowdown: float = 1
    regions: bool = False  # find the worst region too

    result_type = TrialResult
    is_judged = True

    @property
    def is_long(self) -> bool:
        return self.switches is None  # it may need a build

    def run(self, host: Host, run_dir: RunDir, built: Built, *, is_alone: bool) -> TrialResult:
        limits = host.limits(self.given, self.slowdown, grace=1 if is_alone else SETTINGS.first_grace)
        counts = run_dir.scratch / "counts"
        env = {} if self.switches is None else dict(self.switches, LOOPPUNCH_COUNTS=str(counts))
        run = run_dir.run(built, self.given, limits, env=env)
        if run.failure:
            return TrialResult(run.failure)
        try:
            reference = host.reference(self.given).output
            error = host.judge.error(reference, run.output)
            region = host.judge.worst_region(reference, run.output) if self.regions else None
        except BadOutput as problem:
            host.workspace.out.require_space()
            return TrialResult(Failure("bad-output", f"{problem}{self.given.on}", tail(run.stderr, 1500)))
        counted = counts.read_text() if counts.is_file() else ""
        return TrialResult(None, error, run.finished.cpu, counted, region and replace(region, input=self.given.name))


@dataclass(frozen=True)
class PreviewJob(Job[dict[str, bytes]]):
    """Returns the pictures of quality.preview; nothing if the output is no image."""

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
                try:
                    region = None if run.failure else host.judge.worst_region(reference, run.output)
                except BadOutput:
                    return {}
                return (not run.failure and previews(accuracy, reference, run.output, region)) or {}
