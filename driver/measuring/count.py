"""The job that counts the instructions of a run, over all its processes."""

import re
from dataclasses import dataclass

from looppunch.driver.building.slot import Built
from looppunch.driver.measuring.desk import Desk
from looppunch.driver.measuring.jobs import Failure, RunJob, run_failure
from looppunch.driver.measuring.valgrind import under_valgrind
from looppunch.driver.measuring.workshop import Workshop

CACHEGRIND = ("--tool=cachegrind", "--cache-sim=no", "--cachegrind-out-file=SCRATCH/%p.count")
# A child inherits its parent's counts, and exec discards them, unless they are written out and zeroed first.
CALLGRIND = (
    "--tool=callgrind",
    *(f"--dump-before={function}" for function in ("fork", "fork@*", "__fork", "__libc_fork", "execve")),
    "--dump-line=no",
    "--compress-strings=no",
    "--compress-pos=no",
    "--callgrind-out-file=SCRATCH/%p.count",
)


@dataclass(frozen=True)
class Counted:
    failure: Failure | None
    instructions: int = 0


@dataclass(frozen=True)
class Count(RunJob[Counted]):
    """Counts with Cachegrind, or with the slower Callgrind if the program forks or replaces itself.

    Jobs that differ in `repeat` count separate runs.
    """

    repeat: int = 0

    answer = Counted

    def run(self, workshop: Workshop, desk: Desk, built: Built, *, is_alone: bool) -> Counted:
        binaries = (workshop.blobs.path(built.files[name].content).read_bytes() for name in built.linked)
        may_exec = any(re.search(rb"\0f?exec[lv]p?e?\0", binary) for binary in binaries)
        for options in [CALLGRIND] if may_exec else [CACHEGRIND, CALLGRIND]:
            ran = under_valgrind(workshop, desk, built, self.given, options)
            workshop.count("runs")
            if failure := run_failure(workshop, ran, self.given):
                return Counted(failure)
            text = "".join(reports(desk))
            commands = re.findall(r"^cmd: .*", text, re.MULTILINE)
            has_forked = len(set(commands)) < len(commands)
            total = sum(map(int, re.findall(r"^summary: (\d+)", text, re.MULTILINE)))
            if total and (not has_forked or "--dump-before" in text):
                return Counted(None, total)
        return Counted(Failure("crash", f"Valgrind gave no count that can be trusted{self.given.on}"))


def reports(desk: Desk) -> list[str]:
    """Return what the last run under CACHEGRIND or CALLGRIND wrote."""
    return [path.read_text(errors="replace") for path in desk.scratch.glob("*.count*")]
