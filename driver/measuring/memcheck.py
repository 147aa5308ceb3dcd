"""The job that looks for memory errors: Valgrind's Memcheck, or AddressSanitizer for a sanitized recipe."""

from dataclasses import dataclass, replace

from looppunch.driver.building.slot import Built
from looppunch.driver.measuring.desk import Desk, Ran
from looppunch.driver.measuring.findings import Finding, Tree, UnreadableReport, read_sanitizer, read_valgrind
from looppunch.driver.measuring.jobs import Failure, RunJob, run_failure
from looppunch.driver.measuring.valgrind import under_valgrind
from looppunch.driver.measuring.workshop import Workshop
from looppunch.driver.processes.runner import tail

MEMCHECK = [
    "--tool=memcheck",
    "--xml=yes",
    "--xml-file=SCRATCH/%p.xml",
    "--leak-check=full",
    "--show-leak-kinds=definite",
    "--errors-for-leak-kinds=definite",
    "--num-callers=12",
    "--error-limit=no",
]
STOP_AT_FIRST = ["--exit-on-first-error=yes", "--error-exitcode=97"]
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
class Memcheck(RunJob[Checked]):
    """If `hasty`, Valgrind stops at the first error. A run that outlasts `patience` is given up.

    A canary build is told to commit its planted errors.
    """

    hasty: bool = False
    patience: float = 0

    answer = Checked

    def timed_out(self, answer: Checked) -> bool:
        return not self.patience and super().timed_out(answer)

    def run(self, workshop: Workshop, desk: Desk, built: Built, *, is_alone: bool) -> Checked:
        tree = Tree(desk.tree, {*workshop.project.snapshot.entries, *built.files})
        env = {"LOOPPUNCH_PLANT_ERRORS": "1"} if self.recipe.canary else {}
        if self.recipe.flavour == "sanitized":
            ran = self._run_sanitized(workshop, desk, built, env)
            logs = (path.read_text(errors="replace") for path in sorted(desk.scratch.glob("asan.log*")))
            findings = [finding for log in logs for finding in read_sanitizer(log, tree)]
            return self._answer(workshop, desk, ran, findings, cut_short=False)
        options = MEMCHECK + STOP_AT_FIRST * self.hasty
        ran = under_valgrind(workshop, desk, built, self.given, options, seconds=self.patience, env=env)
        workshop.count("valgrind_runs")
        reports = [path.read_bytes() for path in sorted(desk.scratch.glob("*.xml"))]
        try:
            if not any(b"<state>FINISHED" in report or b"<error>" in report for report in reports):
                raise UnreadableReport("Valgrind wrote no whole report")
            findings = [finding for report in reports for finding in read_valgrind(report, tree)]
        except UnreadableReport as error:
            unread = Failure("memory-error", f"{error}{self.given.on}")
            return Checked(self._answer(workshop, desk, ran, [], cut_short=False).failure or unread)
        cut_short = self.hasty and any(b"<error>" in report for report in reports)
        return self._answer(workshop, desk, ran, findings, cut_short=cut_short)

    def _run_sanitized(self, workshop: Workshop, desk: Desk, built: Built, env: dict[str, str]) -> Ran:
        limits = workshop.limits(self.given, SANITIZER_SLOWDOWN, grace=10)
        options = "halt_on_error=0:exitcode=0:handle_segv=0:verify_asan_link_order=0:detect_leaks=1"
        env = env | {"ASAN_OPTIONS": f"{options}:log_path='{desk.scratch}/asan.log'", "LSAN_OPTIONS": "exitcode=0"}
        workshop.count("runs")
        return desk.run(built.files, self.given, replace(limits, memory=4 * limits.memory), env=env)

    def _answer(self, workshop: Workshop, desk: Desk, ran: Ran, findings: list[Finding], *, cut_short: bool) -> Checked:
        if failure := run_failure(workshop, ran, self.given):
            logs = [tail(path, 1000) for path in desk.scratch.glob("*.log*")]
            failure = replace(failure, detail="\n".join([failure.detail, *logs[:2]]).strip())
        return Checked(failure, tuple(findings[:MOST_FINDINGS]), cut_short, ran.finished.wall)
