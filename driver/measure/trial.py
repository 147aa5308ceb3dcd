"""The jobs that run a variant once and look at its output."""

import math
import tempfile
from dataclasses import dataclass, field, replace
from pathlib import Path

from looppunch.driver.base.files import head, remove, tail
from looppunch.driver.build.build_dir import Built
from looppunch.driver.build.inputs import Input
from looppunch.driver.measure.host import Host
from looppunch.driver.measure.job import Job, RunJob
from looppunch.driver.measure.run_dir import RunDir
from looppunch.driver.model.accuracy import Figure
from looppunch.driver.model.region import Region
from looppunch.driver.model.settings import SETTINGS
from looppunch.driver.model.verdict import Failure
from looppunch.driver.quality.output import BadOutput, Output

BUSY = 0.9  # CPU time over elapsed time
FILLED_HEAP = {"GLIBC_TUNABLES": "glibc.malloc.perturb=165:glibc.malloc.tcache_count=0"}  # the cache is never filled


@dataclass(frozen=True)
class TrialResult:
    """`counts` is what a switchable binary wrote about its loops."""

    failure: Failure | None
    error: float = math.inf
    cpu: float = 0
    counts: str = ""
    region: Region | None = None
    was_busy: bool = False
    figures: tuple[Figure, ...] = ()


@dataclass(frozen=True)
class TrialJob(RunJob[TrialResult]):
    """Measures one run's error. `switches` set a switchable binary, and `slowdown` widens its time limit.

    `imitates` are the SPECs that the switches stand for, and `tags` name the loops that the binary counts.
    """

    switches: tuple[tuple[str, str], ...] | None = None
    slowdown: float = field(default=1, compare=False)
    regions: bool = False  # find the worst region too
    imitates: tuple[str, ...] = ()
    tags: tuple[str, ...] = field(default=(), compare=False)
    fills_heap: bool = False  # malloc returns a pattern, and not the zeros or old values that happen to be there

    result_type = TrialResult
    is_judged = True

    @property
    def is_screening(self) -> bool:
        return self.switches is not None

    def is_settled(self, result: TrialResult) -> bool:
        """A screening that had a core for all its time would do no better alone."""
        return self.is_screening and result.was_busy

    def run(self, host: Host, run_dir: RunDir, built: Built, *, is_alone: bool) -> TrialResult:
        limits = host.limits(self.given, self.slowdown, grace=1 if is_alone else SETTINGS.first_grace)
        env = FILLED_HEAP if self.fills_heap else switching(self.switches, run_dir)
        run = run_dir.run(built, self.given, limits, env=env)
        if run.failure:
            return TrialResult(run.failure, was_busy=run.finished.cpu > BUSY * run.finished.wall)
        judge, reference = host.judge, host.reference(self.given).output
        output = run.output.with_others(run_dir.written(), run_dir.tree)
        try:
            error = judge.error(reference, output)
            _refuse_unmeasured_change(host, self.given, output)
            region = judge.worst_region(reference, output) if self.regions else None
            figures = tuple(replace(each, input=self.given.name) for each in judge.figures(reference, output))
        except BadOutput as problem:
            host.workspace.out.require_space()
            detail = f"{tail(run.stderr, 1500)}\n{run.denied}".strip()
            return TrialResult(Failure("bad-output", f"{problem}{self.given.on}", detail))
        counted = "".join(f"{tag} 0 0\n" for tag in self.tags) + counts_in(run_dir)
        region = region and replace(region, input=self.given.name)
        return TrialResult(None, error, run.finished.cpu, counted, region, figures=figures)


def _refuse_unmeasured_change(host: Host, given: Input, output: Output) -> None:
    """Before a change is refused, the original runs again, and so shows a date or a time as it is now.

    Under other options, what the unedited program logs with those counts as the original's log too.
    """
    repeats = host.judge.repeats[given]
    originals = [host.reference(given).output, *repeats]
    if not host.judge.unmeasured_change(originals, output):
        return
    folder, fresh = Path(tempfile.mkdtemp(dir=host.workspace.out.work / "references")), list[Output]()
    with host.run_dirs.borrow() as run_dir:
        for chosen in dict.fromkeys([given.under(()), given]):
            again = host.run_original(run_dir, chosen).output.with_others(run_dir.written(), run_dir.tree)
            again = again.keep(folder / str(len(fresh)))
            fresh.append(replace(fresh[0], stdout=again.stdout, stderr=again.stderr) if fresh else again)
    if reason := host.judge.unmeasured_change([*originals, *fresh], output):
        remove(folder)
        raise BadOutput(reason)
    repeats += fresh


def switching(switches: tuple[tuple[str, str], ...] | None, run_dir: RunDir) -> dict[str, str]:
    """Return the variables that set a switchable binary, and have it write its counts."""
    return {} if switches is None else dict(switches, LOOPPUNCH_COUNTS=str(run_dir.scratch / "counts"))


def counts_in(run_dir: RunDir) -> str:
    return head(run_dir.scratch / "counts", 16 << 20).decode(errors="replace")


@dataclass(frozen=True)
class PreviewJob(Job[dict[str, bytes]]):
    """Returns the files of quality.preview; nothing if the output cannot be seen or heard."""

    given: Input

    def perform(self, host: Host) -> dict[str, bytes]:
        from looppunch.driver.quality.preview import previews, shown_output

        with host.lock.take():
            accuracy, reference = host.project.config.accuracy, host.reference(self.given).output
            if not shown_output(accuracy, reference) or (built := host.builder.build(self.spec)).problem:
                return {}
            with host.run_dirs.borrow() as run_dir:
                run = run_dir.run(built, self.given, host.limits(self.given, slowdown=3))
                try:
                    region = None if run.failure else host.judge.worst_region(reference, run.output)
                except BadOutput:
                    return {}
                return {} if run.failure else {"caption": b""} | previews(accuracy, reference, run.output, region)
