"""The job that shows whether the run loads a build's edits, and not the same code from somewhere else."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass

from looppunch.driver.building.slot import Built
from looppunch.driver.building.wrapper import MARK
from looppunch.driver.errors import UsageError
from looppunch.driver.measuring.desk import Desk
from looppunch.driver.measuring.jobs import Failure, RunJob, run_failure
from looppunch.driver.measuring.workshop import Workshop

SLOWDOWN = 30


@dataclass(frozen=True)
class Loaded:
    """`unseen` are the edited files whose code was not loaded. `stand_ins` were loaded in place of the build's own."""

    failure: Failure | None
    unseen: tuple[str, ...] = ()
    stand_ins: tuple[str, ...] = ()


@dataclass(frozen=True)
class Canary(RunJob[Loaded]):
    """Runs a canary build (see templates/driver/canary.h) with the command that is timed."""

    answer = Loaded

    def run(self, workshop: Workshop, desk: Desk, built: Built, *, is_alone: bool) -> Loaded:
        env = {"LD_DEBUG": "files", "LD_DEBUG_OUTPUT": str(desk.scratch / "loader")}
        ran = desk.run(built.files, self.given, workshop.limits(self.given, SLOWDOWN), env=env)
        workshop.count("runs")
        unseen = tuple(name for name, blob in self.recipe.edits if not (desk.tree / (MARK + blob)).exists())
        log = "".join(path.read_text(errors="replace") for path in desk.scratch.glob("loader.*"))
        loaded = {os.path.realpath(desk.tree / path) for path in re.findall(r"calling init: (.+)", log)}
        ours = {library_name(name) for name in built.linked}
        others = [path for path in loaded if library_name(path) in ours and not path.startswith(f"{desk.tree}/")]
        return Loaded(run_failure(workshop, ran, self.given), unseen, tuple(sorted(others)))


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
