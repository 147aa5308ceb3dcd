"""The job that counts the instructions of a run, over all its processes."""

import re
from dataclasses import dataclass

from looppunch.driver.build.build_dir import Built
from looppunch.driver.measure.host import Host
from looppunch.driver.measure.job import RunJob
from looppunch.driver.measure.run_dir import RunDir
from looppunch.driver.measure.valgrind import under_valgrind
from looppunch.driver.model.verdict import Failure

CACHEGRIND = ("--tool=cachegrind", "--cache-sim=no", "--cachegrind-out-file=SCRATCH/%p.count")
# A child inherits its parent's counts, and exec discards them, unless they are written out and zeroed first.
CALLGRIND = (
    "--tool=callgrind",
    *(f"--dump-before={function}" for function in ("fork", "fork@*", "__fork", "__libc_fork", "execve")),
    "--dump-line=no",
    "--demangle=no",
    "--compress-strings=no",
    "--compress-pos=no",
    "--callgrind-out-file=SCRATCH/%p.count",
)


@dataclass(frozen=True)
class CountResult:
    failure: Failure | None
    instructions: int = 0


@dataclass(frozen=True)
class CountJob(RunJob[CountResult]):
    """Counts with Cachegrind, or with the slower Callgrind if the program forks or replaces itself.

    Jobs that differ in `repeat` count separate runs.
    """

    repeat: int = 0

    result_type = CountResult

    def run(self, host: Host, run_dir: RunDir, built: Built, *, is_alone: bool) -> CountResult:
        may_exec = any(re.search(rb"\0f?exec[lv]p?e?\0", binary) for binary in host.builder.binaries(built))
        for options in [CALLGRIND] if may_exec else [CACHEGRIND, CALLGRIND]:
            run = under_valgrind(host, run_dir, built, self.given, options, counts_as="runs")
            if run.failure:
                return CountResult(run.failure)
            text = "".join(reports(run_dir))
            commands = re.findall(r"^cmd: .*", text, re.MULTILINE)
            has_forked = len(set(commands)) < len(commands)
            total = sum(map(int, re.findall(r"^summary: (\d+)", text, re.MULTILINE)))
            if total and (not has_forked or "--dump-before" in text):
                return CountResult(None, total)
        return CountResult(Failure("crash", f"Valgrind gave no count that can be trusted{self.given.on}"))


def reports(run_dir: RunDir) -> list[str]:
    """Return what the last run under CACHEGRIND or CALLGRIND wrote."""
    return [path.read_text(errors="replace") for path in run_dir.scratch.glob("*.count*")]
