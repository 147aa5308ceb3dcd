"""Runs the program under one of Valgrind's tools, with no options but ours."""

import shutil
from collections.abc import Mapping, Sequence
from dataclasses import replace

from looppunch.driver.building.slot import Built
from looppunch.driver.errors import MissingToolError
from looppunch.driver.measuring.desk import Desk, Ran
from looppunch.driver.measuring.workshop import Workshop
from looppunch.driver.project import Input

SLOWDOWN = 150
START_SECONDS = 30
INSTALL_VALGRIND = "Install it: apt-get install valgrind (or dnf install valgrind)"
OPTIONS = (
    "--command-line-only=yes",  # not VALGRIND_OPTS or a .valgrindrc
    "--trace-children=yes",
    "--read-inline-info=no",
    "--vgdb=no",
    "--log-file=SCRATCH/%p.log",
)
# Valgrind runs threads in turn, so one that spins while it waits burns its whole turn.
NO_SPINNING = {"OMP_WAIT_POLICY": "passive", "GOMP_SPINCOUNT": "0", "KMP_BLOCKTIME": "0"}


def under_valgrind(
    workshop: Workshop,
    desk: Desk,
    built: Built,
    given: Input,
    options: Sequence[str],
    *,
    seconds: float = 0,
    env: Mapping[str, str] | None = None,
) -> Ran:
    """`options` may name files in the scratch folder as SCRATCH/…. `seconds` replaces the usual time limit."""
    if not shutil.which("valgrind"):
        raise MissingToolError(f"Valgrind is not on PATH. {INSTALL_VALGRIND}")
    scratch = str(desk.scratch).replace("%", "%%")
    prefix = ["valgrind", *(option.replace("SCRATCH", scratch) for option in [*OPTIONS, *options])]
    finished = workshop.reference(given).finished
    limits = workshop.limits(given, SLOWDOWN * max(1, finished.cpu / finished.wall), START_SECONDS)
    roomy = replace(
        limits, seconds=seconds or limits.seconds, memory=4 * limits.memory, output=max(limits.output, 1 << 30)
    )
    return desk.run(built.files, given, roomy, prefix=prefix, env=NO_SPINNING | dict(env or {}))
