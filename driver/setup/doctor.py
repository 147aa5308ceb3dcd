"""Goes through what a tune needs, in the order that it needs it, and reports on each part.

Every check does the real thing, with nothing taken from the store. One that fails stops only those that depend on it.
"""

import filecmp
import json
import math
import re
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Literal

from looppunch.driver.accuracy.output import BadOutput
from looppunch.driver.building.interceptor import host_compiler
from looppunch.driver.errors import LooppunchError, MissingToolError, OriginalError, UsageError
from looppunch.driver.measuring.desk import shell_line
from looppunch.driver.measuring.jobs import Observe, run_failure
from looppunch.driver.measuring.memcheck import Memcheck
from looppunch.driver.measuring.valgrind import INSTALL_VALGRIND, under_valgrind
from looppunch.driver.measuring.workshop import Recipe
from looppunch.driver.profiling.gcov import find_gcov
from looppunch.driver.progress import Progress
from looppunch.driver.project import Input
from looppunch.driver.session import Options, Session, open_session
from looppunch.driver.setup.trial import UNOPTIMISED, is_optimised
from looppunch.driver.tuning.memory import MemoryChecker
from looppunch.driver.tuning.subject import FIRST_INPUT_RUNS, NOISY, ROUNDING, SHORT_RUN, Subject

State = Literal["ok", "warning", "failed", "skipped"]

CHECKS = (
    "compiler",
    "config",
    "build",
    "optimisation",
    "gcov",
    "run",
    "output",
    "repeats",
    "length",
    "valgrind",
    "loops",
    "edits",
    "memory",
)
USAGE = re.compile(rb"(?im)^\s*(\S+:\s*)?(usage|synopsis)\b(\s*:|\s+\S+\s+[\[<-])|\b(try|use|see) .{0,40}--help\b")
LONG_RUN = 5


@dataclass(frozen=True)
class Finding:
    """`status` is the exit status that a failure stands for."""

    check: str
    state: State
    message: str
    status: int = 0


@dataclass(frozen=True)
class Diagnosis:
    checks: list[Finding]

    @property
    def status(self) -> int:
        """That of the first failure, or 0."""
        return next((each.status for each in self.checks if each.status), 0)

    def to_json(self) -> str:
        return json.dumps({"schema": 1, "ok": not self.status, "status": self.status} | asdict(self))


@dataclass
class _Chart:
    findings: dict[str, Finding] = field(default_factory=dict)
    subject: Subject | None = None

    def note(self, check: str, message: str, warning: str | None = None) -> None:
        self.findings[check] = Finding(check, "warning" if warning else "ok", warning or message)

    def passed(self, *checks: str) -> bool:
        return all(check in self.findings and not self.findings[check].status for check in checks)

    @contextmanager
    def checking(self, check: str) -> Iterator[None]:
        try:
            yield
        except LooppunchError as error:
            self.findings[check] = Finding(check, "failed", str(error), error.status)


def diagnose(root: Path, progress: Progress) -> Diagnosis:
    chart = _Chart()
    with ExitStack() as stack:
        with chart.checking("compiler"):
            chart.note("compiler", host_compiler())
        if chart.passed("compiler"):
            with chart.checking("config"):
                session = stack.enter_context(open_session(root, Options(fresh=True, progress=progress)))
                project = session.project
                counts = f"inputs: {len(project.train)} for training, {len(project.test)} for testing"
                chart.note("config", counts if session.config.inputs.train else "the program takes no input")
        if chart.passed("config"):
            _examine(session, chart)
    skipped = "it needs a check that failed"
    return Diagnosis([chart.findings.get(name) or Finding(name, "skipped", skipped) for name in CHECKS])


def _examine(session: Session, chart: _Chart) -> None:
    for check, needs, perform in (
        ("build", (), _build),
        ("gcov", ("build",), _gcov),
        ("run", ("build",), _run),
        ("output", ("run",), _output),
        ("repeats", ("output",), _repeats),
        ("valgrind", ("run",), _valgrind),
        ("loops", ("run", "gcov"), _loops),
        ("edits", ("loops",), _edits),
        ("memory", ("edits", "valgrind"), _memory),
    ):
        if chart.passed(*needs):
            with chart.checking(check):
                perform(session, chart)


def _build(session: Session, chart: _Chart) -> None:
    survey, workshop = session.survey(for_profile=True), session.workshop
    built = workshop.build(Recipe())
    chart.note("build", f"{session.config.build} ({built.seconds:.1f} s)")
    versions = (workshop.runner.capture([each, "--version"], workshop.home.work)[1] for each in survey.compilers)
    chart.note("compiler", "; ".join(each.partition("\n")[0] for each in versions))
    units = [each.unit for each in session.layouts() if each.layout.loops]
    plain = sorted({unit.source.name for unit in units if not is_optimised(unit.flags)})
    more = f" (with {len(plain) - 1} more)" * (len(plain) > 1)
    fix = 'Make `build` pass -O2, as in make CC="cc -O2" or cmake -DCMAKE_BUILD_TYPE=Release.'
    chart.note(
        "optimisation",
        "every file with loops is optimised",
        f"{plain[0]}{more} {UNOPTIMISED}. {fix}" if plain else None,
    )


def _gcov(session: Session, chart: _Chart) -> None:
    workshop = session.workshop
    tools = [find_gcov(workshop.runner, [each], workshop.home.work) for each in session.survey().compilers]
    chart.note("gcov", ", ".join(dict.fromkeys(" ".join(tool.argv) for tool in tools)))


def _run(session: Session, chart: _Chart) -> None:
    project = session.project
    inputs = project.train + project.test
    session.progress.stage("Running the original", len(inputs))
    times = []
    for given in inputs:
        times.append(session.workshop.reference(given).finished.wall)
        session.progress.advance()
    chart.note("run", shell_line(session.config, inputs[0]) + f" (and {len(inputs) - 1} more)" * (len(inputs) > 1))
    shortest, longest, warning = min(times), max(times), None
    if longest > LONG_RUN:
        warning = (
            f"a run takes {longest:.0f} s{inputs[times.index(longest)].on}. A tune makes hundreds, and some under "
            "Valgrind, which is 20 to 80 times slower. Use inputs that take 0.1 to 2 s."
        )
    elif shortest < SHORT_RUN and session.config.measure.clock != "instructions":
        warning = (
            f"a run is short: {1000 * shortest:.1f} ms{inputs[times.index(shortest)].on}, so start-up and noise blur "
            'its time. Use inputs that take 0.1 s or more, or set clock = "instructions" under [measure].'
        )
    chart.note("length", " to ".join(dict.fromkeys(f"{each:.3f} s" for each in (shortest, longest))), warning)


def _output(session: Session, chart: _Chart) -> None:
    workshop, accuracy, reads = session.workshop, session.config.accuracy, []
    for given in session.project.train + session.project.test:
        _require_no_usage_message(session, given)
        try:
            reads.append(workshop.judge.validate(workshop.reference(given).output))
        except BadOutput as error:
            raise UsageError(f"it cannot be measured: {error}\n  $ {shell_line(session.config, given)}") from None
    metric = "" if accuracy.measure or accuracy.compare else f" {accuracy.metric},"
    outputs = [workshop.reference(given).output.files for given in session.project.train + session.project.test]
    is_constant = len(outputs) > 1 and all(
        first.is_file() and filecmp.cmp(first, other, shallow=False)
        for others in outputs[1:]
        for first, other in zip(outputs[0], others, strict=True)
    )
    chart.note(
        "output",
        f"{reads[0]};{metric} bound {accuracy.describe(accuracy.to_error(accuracy.bound))}",
        "it is the same for every input. Check that `run` hands the program its input." if is_constant else None,
    )


def _require_no_usage_message(session: Session, given: Input) -> None:
    """Many programs answer a wrong command line with status 0, and with text that has numbers in it."""
    for path in filter(Path.is_file, session.workshop.reference(given).output.files):
        with path.open("rb") as file:
            head = file.read(4096)
        if b"\0" not in head and (found := USAGE.search(head)):
            line = head[found.start() :].strip().splitlines()[0].decode(errors="replace")
            raise UsageError(
                f"it is a usage message, not a result:\n  $ {shell_line(session.config, given)}\n    {line}\n"
                "Give the program its arguments in `run`."
            )


def _repeats(session: Session, chart: _Chart) -> None:
    config, warning = session.config, None
    session.progress.stage("Running it again")
    for number, given in enumerate(session.project.train + session.project.test):
        seen = session.local.run(Observe(Recipe(), given, 2 if number else FIRST_INPUT_RUNS, not number))
        if seen.variation and seen.noise > ROUNDING:
            if not config.measure.allow_varying_output or math.isinf(seen.noise):
                raise UsageError(f"the output does not repeat.\n  $ {shell_line(config, given)}\n{seen.variation}")
            warning = f"two runs differ by {config.accuracy.describe(seen.noise)}; every error includes that chance."
        is_timed = config.measure.clock != "instructions" and chart.findings["length"].state == "ok"
        if is_timed and not number and seen.jitter > NOISY:
            fix = 'Stop other work, or set clock = "instructions" under [measure].'
            chart.note("length", "", f"a run takes {seen.wall:.2f} s, and varies by {seen.jitter:.0%}. {fix}")
    chart.note("repeats", "runs on the same input agree", warning)


def _valgrind(session: Session, chart: _Chart) -> None:
    """Valgrind with no tool is quick, and still meets any instruction that it cannot run."""
    workshop, measure, given = session.workshop, session.config.measure, session.project.train[0]
    is_needed = measure.checker == "valgrind" or measure.clock == "instructions"
    session.progress.stage("Trying the memory checker")
    problem = None
    if not shutil.which("valgrind"):
        problem = f"Valgrind is not on PATH. {INSTALL_VALGRIND}."
    elif is_needed or measure.checker == "auto":
        with workshop.desks.borrow() as desk:
            ran = under_valgrind(workshop, desk, workshop.build(Recipe()), given, ["--tool=none"])
            if failure := run_failure(workshop, ran, given):
                problem = (
                    f"under Valgrind, {failure.reason}.\n  $ valgrind {shell_line(session.config, given)}\n"
                    f"{failure.detail}\nValgrind cannot run AVX-512, so build without -march=native."
                )
    if problem and is_needed:
        raise MissingToolError(f"{problem} [measure] asks for Valgrind.")
    if not problem and measure.checker != "sanitizers":
        chart.note("valgrind", workshop.runner.capture(["valgrind", "--version"], workshop.home.work)[1].strip())
        return
    if failure := session.local.run(Memcheck(Recipe(flavour="sanitized"), given)).failure:
        raise MissingToolError(
            f"{problem or ''} With AddressSanitizer, {failure.reason}.\n{failure.detail[-1000:]}\n"
            "It needs the compiler's runtime: libasan, or libclang-rt-dev.".lstrip()
        )
    instead = "AddressSanitizer takes its place, and misses reads of uninitialised memory."
    chart.note("valgrind", instead, f"{problem} {instead}" if problem and measure.checker == "auto" else None)


def _loops(session: Session, chart: _Chart) -> None:
    subject = chart.subject = Subject(session)
    profile = subject.profile
    names = [name for name in subject.candidates(profile) if not subject.refusal(name)]
    if not names:
        subject.warn("No loop that can be perforated is hot on these inputs; see `looppunch profile` and `loops`.")
    first = f"; the hottest is {names[0]}, with {profile.loops[names[0]].share:.0%} of instructions" if names else ""
    chart.note("loops", f"{len(names)} candidate{'s' * (len(names) != 1)}{first}", "\n".join(subject.warnings))


def _edits(session: Session, chart: _Chart) -> None:
    subject = chart.subject
    assert subject
    recipe = subject.touching([name for name in subject.candidates(subject.profile) if not subject.refusal(name)])
    session.progress.stage("Trying an edit")
    if recipe.edits and (failure := subject.prove_edits_run(recipe)):
        raise OriginalError(f"a comment added to the sources breaks the build: {failure.reason}.\n{failure.detail}")
    names = ", ".join(name for name, _ in recipe.edits)
    chart.note("edits", f"the run executes edits to {names}" if names else "there is nothing to edit")


def _memory(session: Session, chart: _Chart) -> None:
    subject = chart.subject
    assert subject
    if not subject.canary:
        chart.note("memory", "there is nothing to check")
        return
    checker = MemoryChecker(subject)
    subject.warnings.clear()
    checker.prove(subject.canary)
    chart.note("memory", f"errors planted in the program are caught, with {checker.tool}", "\n".join(subject.warnings))
