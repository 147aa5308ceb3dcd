"""The job that looks for memory errors: Valgrind's Memcheck, or AddressSanitizer for a sanitized recipe."""

import os
import shutil
from dataclasses import dataclass, replace

from looppunch.driver.building.slot import Built
from looppunch.driver.measuring.desk import Desk, Ran
from looppunch.driver.measuring.findings import Finding, read_sanitizer, read_valgrind
from looppunch.driver.measuring.jobs import Failure, Job, build_failure, run_failure, under_valgrind
from looppunch.driver.measuring.workshop import Workshop
from looppunch.driver.processes.runner import tail
from looppunch.driver.project import Input

MEMCHECK = [
    "--tool=memcheck",
    "--xml=yes",
    "--xml-file=SCRATCH/%p.xml",
    "--leak-check=full",
    "--show-leak-kinds=definite",
    "--errors-for-leak-kinds=definite",
    "--num-callers=12",
]
HASTY = ["--exit-on-first-error=yes", "--error-exitcode=97"]
MOST_FINDINGS = 2000
SANITIZER_SLOWDOWN = 20


@dataclass(frozen=True)
class Checked:
    """`failure` says that the run did not reach its end under the checker; `cut_short`, that an error ended it."""

    failure: Failure | None
    findings: tuple[Finding, ...] = ()
    cut_short: bool = False
    seconds: float = 0


@dataclass(frozen=True)
class Memcheck(Job[Checked]):
    """If `hasty`, Valgrind stops at the first error. A run that outlasts `patience` is given up."""

    given: Input
    hasty: bool = False
    patience: float = 0

    answer = Checked

    def perform(self, workshop: Workshop) -> Checked:
        checked = self._attempt(workshop, alone=False)
        if checked.failure and checked.failure.verdict == "timeout" and not self.patience:
            return self._attempt(workshop, alone=True)
        return checked

    def _attempt(self, workshop: Workshop, alone: bool) -> Checked:
        with workshop.turns.take(alone=alone):
            built = workshop.build(self.recipe)
            if failure := build_failure(built):
                return Checked(failure)
            with workshop.desks.borrow() as desk:
                check = self._sanitize if self.recipe.flavour == "sanitized" else self._grind
                ran, findings, cut_short = check(workshop, desk, built)
                failure = run_failure(workshop, ran, self.given)
                if failure:
                    logs = [tail(path, 1000) for path in desk.scratch.glob("*.log*")]
                    failure = replace(failure, detail="\n".join([failure.detail, *logs[:2]]).strip())
                return Checked(failure, tuple(findings[:MOST_FINDINGS]), cut_short, ran.finished.wall)

    def _grind(self, workshop: Workshop, desk: Desk, built: Built) -> tuple[Ran, list[Finding], bool]:
        """Where `run` is a script, the shell and the tools that it calls are not ours to judge."""
        ran = under_valgrind(workshop, desk, built, self.given, MEMCHECK + HASTY * self.hasty, self.patience)
        workshop.count("valgrind_runs")
        ours = {os.path.basename(name) for name in built.linked}
        has_library = any(".so" in name for name in ours)
        findings, cut_short = [], False
        for path in sorted(desk.scratch.glob("*.xml")):
            program, found = read_valgrind(path.read_bytes())
            cut_short |= self.hasty and bool(found)
            is_ours = os.path.basename(program) in ours or not (
                has_library or shutil.which(os.path.basename(program)) or _is_script(desk, program)
            )
            findings += [each for each in found if is_ours or each.site.in_project]
        return ran, findings, cut_short

    def _sanitize(self, workshop: Workshop, desk: Desk, built: Built) -> tuple[Ran, list[Finding], bool]:
        limits = workshop.limits(self.given, SANITIZER_SLOWDOWN, grace=10)
        options = (
            f"halt_on_error=0:exitcode=0:handle_segv=0:verify_asan_link_order=0:log_path='{desk.scratch}/asan.log'"
        )
        env = {"ASAN_OPTIONS": options, "LSAN_OPTIONS": "exitcode=0"}
        ran = desk.run(built.files, self.given, replace(limits, memory=4 * limits.memory), env=env)
        workshop.count("runs")
        logs = (path.read_text(errors="replace") for path in sorted(desk.scratch.glob("asan.log*")))
        return ran, [finding for log in logs for finding in read_sanitizer(log)], False


def _is_script(desk: Desk, program: str) -> bool:
    try:
        with (desk.tree / program).open("rb") as file:
            return file.read(2) == b"#!"
    except OSError:
        return False
