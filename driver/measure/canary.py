"""The job that shows whether the run loads a build's edits, and not the same code from somewhere else."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass

from looppunch.driver.base.errors import UsageError
from looppunch.driver.build.build_dir import Built
from looppunch.driver.build.wrapper.compiler import MARK
from looppunch.driver.measure.host import Host
from looppunch.driver.measure.job import RunJob
from looppunch.driver.measure.run_dir import RunDir
from looppunch.driver.model.settings import SETTINGS
from looppunch.driver.model.verdict import Failure


@dataclass(frozen=True)
class CanaryResult:
    """`unseen` are the edited files whose code was not loaded. `stand_ins` were loaded in place of the build's own."""

    failure: Failure | None
    unseen: tuple[str, ...] = ()
    stand_ins: tuple[str, ...] = ()


@dataclass(frozen=True)
class CanaryJob(RunJob[CanaryResult]):
    """Runs a canary build (see templates/driver/canary.h) with the command that is timed."""

    result_type = CanaryResult

    def run(self, host: Host, run_dir: RunDir, built: Built, *, is_alone: bool) -> CanaryResult:
        env = {"LD_DEBUG": "files", "LD_DEBUG_OUTPUT": str(run_dir.scratch / "loader")}
        run = run_dir.run(built, self.given, host.limits(self.given, SETTINGS.instrumented_slowdown), env=env)
        unseen = tuple(name for name, blob in self.spec.edits if not (run_dir.tree / (MARK + blob)).exists())
        log = "".join(path.read_text(errors="replace") for path in run_dir.scratch.glob("loader.*"))
        loaded = {os.path.realpath(run_dir.workdir / path) for path in re.findall(r"calling init: (.+)", log)}
        ours = {library_name(name) for name in built.linked}
        others = [path for path in loaded if library_name(path) in ours and not path.startswith(f"{run_dir.tree}/")]
        return CanaryResult(run.failure, unseen, tuple(sorted(others)))


def not_our_copy(what: str, stand_ins: Sequence[str]) -> UsageError:
    """Return the error for a run that does not execute what was built for it."""
    if stand_ins:
        cause = (
            f"it loads {' and '.join(stand_ins)} in place of what the build makes. Have it load the build's own: "
            'name that by a relative path, or set LD_LIBRARY_PATH = "." (its folder) under [env]'
        )
    else:
        cause = (
            "it never loads a binary that holds it. `run` must start what `build` makes, by a relative path, "
            "and not an installed copy; and the program must use that code on the training inputs"
        )
    return UsageError(f"the run does not execute {what}, so nothing about a variant could be measured: {cause}")


def library_name(path: str) -> str:
    """Return a file's name without a shared library's version."""
    return os.path.basename(path).partition(".so")[0]
