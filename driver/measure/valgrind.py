"""Runs the program under one of Valgrind's tools, with no options but ours."""

import resource
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import replace

from looppunch.driver.base.errors import MissingToolError
from looppunch.driver.build.build_dir import Built
from looppunch.driver.build.inputs import Input
from looppunch.driver.measure.host import Host
from looppunch.driver.measure.run_dir import Run, RunDir
from looppunch.driver.model.settings import SETTINGS

INSTALL_VALGRIND = "Install it: apt-get install valgrind (or dnf install valgrind)"
OPTIONS = (
    "--command-line-only=yes",  # not VALGRIND_OPTS or a .valgrindrc
    "--trace-children=yes",
    "--read-inline-info=no",
    "--vgdb=no",
    "--log-file=SCRATCH/%p.log",
)
LARGEST_STACK = 1 << 30
# Valgrind runs threads in turn, so one that spins while it waits burns its whole turn.
NO_SPINNING = {"OMP_WAIT_POLICY": "passive", "GOMP_SPINCOUNT": "0", "KMP_BLOCKTIME": "0"}


def under_valgrind(
    host: Host,
    run_dir: RunDir,
    built: Built,
    given: Input,
    options: Sequence[str],
    *,
    seconds: float = 0,
    env: Mapping[str, str] | None = None,
    counts_as: str = "valgrind_runs",
) -> Run:
    """Run once. `options` may name files in the scratch folder as SCRATCH/…, and `seconds` sets the time limit."""
    if not shutil.which("valgrind"):
        raise MissingToolError(f"Valgrind is not on PATH. {INSTALL_VALGRIND}")
    scratch = str(run_dir.scratch).replace("%", "%%")
    stack = min(resource.getrlimit(resource.RLIMIT_STACK)[0] % (1 << 63), LARGEST_STACK)
    stacks = f"--main-stacksize={stack}", f"--max-stackframe={stack}"  # or a large frame is taken for another stack
    prefix = ["valgrind", *(option.replace("SCRATCH", scratch) for option in [*OPTIONS, *stacks, *options])]
    finished = host.reference(given).finished
    limits = host.limits(given, SETTINGS.valgrind_slowdown * max(1, finished.cpu / finished.wall), grace=30)
    roomy = replace(
        limits, seconds=seconds or limits.seconds, memory=4 * limits.memory, output=max(limits.output, 1 << 30)
    )
    return run_dir.run(built, given, roomy, prefix=prefix, env=NO_SPINNING | dict(env or {}), counts_as=counts_as)
