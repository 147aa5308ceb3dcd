"""The jobs that run a program under a checker: Valgrind's Memcheck, or the sanitizers that its build holds."""

from dataclasses import dataclass, replace

from looppunch.driver.base.files import tail
from looppunch.driver.build.build_dir import SANITIZE, Built
from looppunch.driver.build.wrapper.compiler import MARK
from looppunch.driver.measure.findings import Finding, Tree, UnreadableReport, read_sanitizers, read_valgrind
from looppunch.driver.measure.host import Host
from looppunch.driver.measure.job import RunJob
from looppunch.driver.measure.run_dir import Run, RunDir
from looppunch.driver.measure.trial import TrialResult, counts_in, switching
from looppunch.driver.measure.valgrind import NO_SPINNING, under_valgrind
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
GO_ON = "halt_on_error=0:exitcode=0:handle_segv=0"


@dataclass(frozen=True)
class MemcheckResult:
    """`failure` says that the run did not reach its end under the checker; `cut_short`, that an error ended it."""

    failure: Failure | None
    findings: tuple[Finding, ...] = ()
    cut_short: bool = False
    has_threads: bool = False  # as a canary build reports
    switches_stacks: bool = False  # Valgrind lost track of the stack
    watches_threads: bool = False  # ThreadSanitizer said that it was running


@dataclass(frozen=True)
class MemcheckJob(RunJob[MemcheckResult]):
    """Checks one run. With `stop_at_first`, the first error ends it; with `seconds`, so many do.

    With `lists_unfreed`, every block that is left at the end is a finding, and not only the lost ones. The
    sanitizers then leave out those from no line of the project, since the C library keeps blocks of its own.
    With `plants`, a canary build commits its planted errors.
    """

    stop_at_first: bool = False
    seconds: float = 0
    lists_unfreed: bool = False
    plants: bool = False

    result_type = MemcheckResult

    def timed_out(self, result: MemcheckResult) -> bool:
        return not self.seconds and super().timed_out(result)

    def run(self, host: Host, run_dir: RunDir, built: Built, *, is_alone: bool) -> MemcheckResult:
        tree = Tree(run_dir.tree, {*host.project.snapshot.entries, *built.files})
        env = {"LOOPPUNCH_PLANT_ERRORS": "1"} if self.plants else {}
        check = self._sanitize if self.spec.mode in SANITIZE else self._valgrind
        return check(host, run_dir, built, tree, env)

    def _valgrind(self, host: Host, run_dir: RunDir, built: Built, tree: Tree, env: dict[str, str]) -> MemcheckResult:
        kinds = f"--show-leak-kinds={'all' if self.lists_unfreed else 'definite'}"
        options = [*MEMCHECK, kinds, *STOP_AT_FIRST * self.stop_at_first]
        env = env | {"LOOPPUNCH_REPORTS": str(run_dir.scratch)}
        run = under_valgrind(host, run_dir, built, self.given, options, seconds=self.seconds, env=env)
        reports = [path.read_bytes() for path in sorted(run_dir.scratch.glob("*.xml"))]
        try:
            if not any(b"<state>FINISHED" in report or b"<error>" in report for report in reports):
                raise UnreadableReport("Valgrind wrote no whole report")
            findings = [finding for report in reports for finding in read_valgrind(report, tree)]
        except UnreadableReport as error:
            unread = Failure("memory-error", f"{error}{self.given.on}")
            return MemcheckResult(_result(run_dir, run, []).failure or unread)
        return replace(
            _result(run_dir, run, findings),
            cut_short=self.stop_at_first and any(b"<error>" in report for report in reports),
            switches_stacks=any("client switching stacks" in tail(path) for path in run_dir.scratch.glob("*.log")),
        )

    def _sanitize(self, host: Host, run_dir: RunDir, built: Built, tree: Tree, env: dict[str, str]) -> MemcheckResult:
        limits, log = host.limits(self.given, SETTINGS.instrumented_slowdown, grace=10), run_dir.scratch / "checker.log"
        options = f"{GO_ON}:log_path='{log}'"
        settings = {
            "ASAN_OPTIONS": f"{options}:verify_asan_link_order=0:detect_leaks=1:quarantine_size_mb=32",
            "LSAN_OPTIONS": "exitcode=0" + ":use_stacks=0:use_registers=0:use_globals=0" * self.lists_unfreed,
            "UBSAN_OPTIONS": options,
            "TSAN_OPTIONS": f"{options}:verbosity=1:report_thread_leaks=0:atexit_sleep_ms=0",
            "LOOPPUNCH_SANITIZER_LOG": f"{log}-undefined",
        }
        limits = replace(limits, memory=4 * limits.memory, output=max(limits.output, 1 << 30), fixed_addresses=True)
        run = run_dir.run(built, self.given, limits, env=NO_SPINNING | settings | env)
        logs = [*sorted(run_dir.scratch.glob("checker.log*")), run.stderr]
        text = "\n".join(path.read_text(errors="replace") for path in logs)
        findings = [each for each in read_sanitizers(text, tree) if not (self.lists_unfreed and each.is_untraced_leak)]
        return replace(
            _result(run_dir, run, findings),
            has_threads=any(run_dir.tree.glob(f"{MARK}*/threads")),
            watches_threads="Running under ThreadSanitizer" in text,
        )


def _result(run_dir: RunDir, run: Run, findings: list[Finding]) -> MemcheckResult:
    if failure := run.failure:
        logs = [tail(path, 1000) for path in run_dir.scratch.glob("*.log*")]
        failure = replace(failure, detail="\n".join([failure.detail, *logs[:2]]).strip())
    findings = sorted(findings, key=lambda finding: not finding.is_error)
    return MemcheckResult(failure, tuple(findings[:MOST_FINDINGS]))


@dataclass(frozen=True)
class CountsUnderValgrindJob(RunJob[TrialResult]):
    """Runs the switchable binary on Valgrind's processor, where a program may choose other code than usual."""

    seconds: float = 0

    result_type = TrialResult

    def timed_out(self, result: TrialResult) -> bool:
        return not self.seconds and super().timed_out(result)

    def run(self, host: Host, run_dir: RunDir, built: Built, *, is_alone: bool) -> TrialResult:
        env = switching((), run_dir)
        run = under_valgrind(host, run_dir, built, self.given, ["--tool=none"], seconds=self.seconds, env=env)
        return TrialResult(run.failure, counts=counts_in(run_dir))
