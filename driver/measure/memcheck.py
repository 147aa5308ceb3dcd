"""The job that looks for memory errors: Valgrind's Memcheck, or AddressSanitizer for a sanitized build."""

from dataclasses import dataclass, replace

from looppunch.driver.base.files import tail
from looppunch.driver.build.build_dir import Built
from looppunch.driver.measure.findings import Finding, Tree, UnreadableReport, read_sanitizer, read_valgrind
from looppunch.driver.measure.host import Host
from looppunch.driver.measure.job import RunJob
from looppunch.driver.measure.run_dir import Run, RunDir
from looppunch.driver.measure.valgrind import under_valgrind
from looppunch.driver.model.settings import SETTINGS
from looppunch.driver.model.verdict import Failure

MEMCHECK = [
    "--tool=memcheck",
    "--xml=yes",
    "--xml-file=SCRATCH/%p.xml",
    "--leak-check=full",
    "--errors-for-leak-kinds=definite",
    "--num-callers=12",
    "--error-limit=no",
]
STOP_AT_FIRST = ["--exit-on-first-error=yes", "--error-exitcode=97"]
MOST_FINDINGS = 2000


@dataclass(frozen=True)
class MemcheckResult:
    """`failure` says that the run did not reach its end under the checker; `cut_short`, that an error ended it."""

    failure: Failure | None
    findings: tuple[Finding, ...] = ()
    cut_short: bool = False
    seconds: float = 0


@dataclass(frozen=True)
class MemcheckJob(RunJob[MemcheckResult]):
    """Checks one run. With `stop_at_first`, the first error ends it; with `patience`, so many seconds do.

    With `lists_unfreed`, every block that is left at the end is a finding, and not only the lost ones.
    A canary build is told to commit its planted errors.
    """

    stop_at_first: bool = False
    patience: float = 0
    lists_unfreed: bool = False

    result_type = MemcheckResult

    def timed_out(self, result: MemcheckResult) -> bool:
        return not self.patience and super().timed_out(result)

    def run(self, host: Host, run_dir: RunDir, built: Built, *, is_alone: bool) -> MemcheckResult:
        tree = Tree(run_dir.tree, {*host.project.snapshot.entries, *built.files})
        env = {"LOOPPUNCH_PLANT_ERRORS": "1"} if self.spec.canary else {}
        if self.spec.mode == "sanitized":
            run = self._run_sanitized(host, run_dir, built, env)
            logs = (path.read_text(errors="replace") for path in sorted(run_dir.scratch.glob("asan.log*")))
            findings = [finding for log in logs for finding in read_sanitizer(log, tree)]
            return self._result(run_dir, run, findings, cut_short=False)
        kinds = f"--show-leak-kinds={'all' if self.lists_unfreed else 'definite'}"
        options = [*MEMCHECK, kinds, *STOP_AT_FIRST * self.stop_at_first]
        run = under_valgrind(host, run_dir, built, self.given, options, seconds=self.patience, env=env)
        reports = [path.read_bytes() for path in sorted(run_dir.scratch.glob("*.xml"))]
        try:
            if not any(b"<state>FINISHED" in report or b"<error>" in report for report in reports):
                raise UnreadableReport("Valgrind wrote no whole report")
            findings = [finding for report in reports for finding in read_valgrind(report, tree)]
        except UnreadableReport as error:
            unread = Failure("memory-error", f"{error}{self.given.on}")
            return MemcheckResult(self._result(run_dir, run, [], cut_short=False).failure or unread)
        cut_short = self.stop_at_first and any(b"<error>" in report for report in reports)
        return self._result(run_dir, run, findings, cut_short=cut_short)

    def _run_sanitized(self, host: Host, run_dir: RunDir, built: Built, env: dict[str, str]) -> Run:
        limits = host.limits(self.given, SETTINGS.instrumented_slowdown, grace=10)
        options = "halt_on_error=0:exitcode=0:handle_segv=0:verify_asan_link_order=0:detect_leaks=1"
        leaks = "exitcode=0" + ":use_stacks=0:use_registers=0" * self.lists_unfreed
        env = env | {"ASAN_OPTIONS": f"{options}:log_path='{run_dir.scratch}/asan.log'", "LSAN_OPTIONS": leaks}
        return run_dir.run(built, self.given, replace(limits, memory=4 * limits.memory), env=env)

    def _result(self, run_dir: RunDir, run: Run, findings: list[Finding], *, cut_short: bool) -> MemcheckResult:
        if failure := run.failure:
            logs = [tail(path, 1000) for path in run_dir.scratch.glob("*.log*")]
            failure = replace(failure, detail="\n".join([failure.detail, *logs[:2]]).strip())
        findings = sorted(findings, key=lambda finding: not finding.is_error)
        return MemcheckResult(failure, tuple(findings[:MOST_FINDINGS]), cut_short, run.finished.wall)
