"""One machine as jobs see it: its builds, its run directories and its runs of the original.

Each is made when it is first wanted, so a tune that finds all its answers in the store builds and runs nothing.
"""

import math
import textwrap
import threading
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING

from looppunch.driver.base.blobs import digest_of
from looppunch.driver.base.errors import OriginalError, UsageError
from looppunch.driver.base.host_lock import HostLock
from looppunch.driver.base.parallel import FolderPool
from looppunch.driver.base.runner import Finished, Limits
from looppunch.driver.build.builder import Builder
from looppunch.driver.build.inputs import Input
from looppunch.driver.build.snapshot import JUDGE_DIRS, RUN_DIRS
from looppunch.driver.build.workspace import Workspace
from looppunch.driver.measure.run_dir import Run, RunDir, most_memory, shell_line
from looppunch.driver.model.settings import SETTINGS
from looppunch.driver.quality.output import Output

if TYPE_CHECKING:
    from looppunch.driver.quality.judge import Judge


@dataclass(frozen=True)
class Reference:
    """One run of the original on this host. `written` is the size of its largest file."""

    output: Output
    finished: Finished
    written: int
    denied: str


class Host:
    """Thread-safe."""

    def __init__(self, workspace: Workspace, lock: HostLock, *, cores: int = 1) -> None:
        self.workspace = workspace
        self.project = workspace.project
        self.lock = lock
        self.builder = Builder(workspace, cores=cores)
        self.run_dirs = FolderPool(
            workspace.out.work / RUN_DIRS, partial(RunDir, workspace, file_limit=self._file_limit)
        )
        self._judge_dirs = FolderPool(workspace.out.work / JUDGE_DIRS, partial(RunDir, workspace))
        self._locks: defaultdict[Input, threading.Lock] = defaultdict(threading.Lock)
        self._references: dict[Input, Reference] = {}
        self._file_limits: dict[Input, int] = {}  # those that the original is known to keep to
        self._trying_limits = threading.RLock()
        self._least_memory = min(1 << 30, most_memory() // cores)

    @cached_property
    def judge(self) -> "Judge":
        from looppunch.driver.quality.judge import Judge  # NumPy is slow to load, and `diff` does without it

        return Judge(self.project.config.accuracy, self._run_for_judge)

    def run_original(self, run_dir: RunDir, given: Input) -> Run:
        """Run the original with generous limits, and raise OriginalError if it fails."""
        config, seconds = self.project.config, SETTINGS.original_seconds
        if given.is_derived:  # the original may hang on it
            seconds = self.limits(self.project.train[0], SETTINGS.instrumented_slowdown).seconds
        limits = Limits(
            max(seconds, config.limits.time or 0),
            config.limits.memory or most_memory(),
            config.limits.output or SETTINGS.original_output,
        )
        run = run_dir.run(self.builder.build(), given, limits)
        if run.failure:
            said = textwrap.indent(run.failure.detail.replace(f"{run_dir.tree}/", "") + "\n", "    ").lstrip("\n")
            fix = "Give it a smaller input, or raise [limits]" if run.finished.stopped else "It must exit with status 0"
            fix = "It must work within its own folder" if run.denied else fix
            is_folder = given.path and (run_dir.tree / given.path).is_dir()
            files = f'\nA folder is one input. For each of its files, write "{given.name}/*".' if is_folder else ""
            raise OriginalError(
                f"the original {run.finished.describe()}.\n  $ {shell_line(config, given)}\n{said}"
                f"{fix}; check `run` and the inputs.{files}"
            )
        return run

    def reference(self, given: Input) -> Reference:
        """Return the original's run on an input, against which variants are judged. It has its first options."""
        given = given.under(())
        with self._locks[given]:
            if given not in self._references:
                with self.run_dirs.borrow() as run_dir:
                    run, limit = self.run_original(run_dir, given), self.project.config.limits.time or math.inf
                    if run.finished.wall > limit and (run := self.run_original(run_dir, given)).finished.wall > limit:
                        raise UsageError(
                            f"limits.time is {limit:g} s, but the original itself takes {run.finished.wall:.2f} s"
                            f"{given.on}, so every variant would time out. Raise that limit, or leave it out"
                        )
                    output = run.output.with_others(run_dir.written(), run_dir.tree)
                    kept = output.keep(self.workspace.out.work / "references" / digest_of(given))
                    kept = replace(kept, input_path=self._among_neighbours(given))
                    self._references[given] = Reference(kept, run.finished, run_dir.largest_written(), run.denied)
            return self._references[given]

    def time_original_again(self, given: Input) -> None:
        """Raise the time limits for an input if the machine has become slower since the original first ran."""
        reference, given = self.reference(given), given.under(())
        with self.run_dirs.borrow() as run_dir:
            wall = max(reference.finished.wall, self.run_original(run_dir, given).finished.wall)
        self._references[given] = replace(reference, finished=replace(reference.finished, wall=wall))

    def limits(self, given: Input, slowdown: float = 1, grace: float = 1) -> Limits:
        """Return a variant's limits: a multiple of the original's needs, or the config's. `grace` is in seconds."""
        reference, chosen = self.reference(given), self.project.config.limits
        seconds = (chosen.time or SETTINGS.time_allowance * reference.finished.wall) * slowdown
        return Limits(
            seconds=seconds if chosen.time and grace <= 1 else seconds + grace,
            memory=chosen.memory or max(self._least_memory, 4 * reference.finished.memory),
            output=chosen.output or self._file_limits.get(given.under(())) or max(16 << 20, 10 * reference.written),
            processes=max(256, 4 * reference.finished.processes),
        )

    def _file_limit(self, given: Input) -> int:
        """Return a limit on files that the original keeps to. It may need more than it leaves behind, for scratch."""
        if (given := given.under(())) not in self._references or self.project.config.limits.output:
            return 0
        with self._trying_limits:
            if given not in self._file_limits:
                limits, self._file_limits[given] = self.limits(given, SETTINGS.instrumented_slowdown), 0
                with self.run_dirs.borrow() as run_dir:
                    while (
                        limits.output < SETTINGS.original_output
                        and run_dir.run(self.builder.build(), given, limits).failure
                    ):
                        limits = replace(limits, output=10 * limits.output)
                self._file_limits[given] = limits.output
            return self._file_limits[given]

    def _among_neighbours(self, given: Input) -> str:
        """Return where a command that runs in a copy's root finds an input, with the files that lie beside it."""
        own = self.project.snapshot.root / given.name
        return "" if not given.path else given.path if given.path == given.name else str(own) * own.exists()

    def _run_for_judge(self, argv: Sequence[str]) -> tuple[int, str, str]:
        with self._judge_dirs.borrow() as run_dir:
            return run_dir.capture(argv, self.builder.build(), Limits(SETTINGS.original_seconds, output=1 << 30))
