"""`doctor`: goes through what a tune needs, in the order that it needs it, and reports on each part.

Every check does the real thing, with nothing taken from the store. Cheap ones come first, and a failure stops the slow.
"""

import filecmp
import json
import re
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from typing import Literal

from looppunch.driver.base.errors import LooppunchError, UsageError
from looppunch.driver.base.files import PathLike, head
from looppunch.driver.base.parallel import in_parallel
from looppunch.driver.base.progress import Progress
from looppunch.driver.base.words import counted
from looppunch.driver.build.inputs import Input
from looppunch.driver.build.workspace import host_compiler
from looppunch.driver.commands.arguments import command
from looppunch.driver.execute.session import Options, Session, open_session
from looppunch.driver.guess.accuracy import describe
from looppunch.driver.guess.builds import UNOPTIMISED, is_optimised
from looppunch.driver.measure.baseline import describe_output
from looppunch.driver.measure.run_dir import shell_line
from looppunch.driver.measure.valgrind import under_valgrind
from looppunch.driver.profile.gcov import find_gcov
from looppunch.driver.profile.refused import refused_note
from looppunch.driver.tune.budget import forecast
from looppunch.driver.tune.gates.comparison import Unusable
from looppunch.driver.tune.gates.keeper import Gates
from looppunch.driver.tune.original import Original
from looppunch.driver.tune.targets import Targets

State = Literal["ok", "warning", "failed", "skipped"]

CHECKS = {  # each with those that it needs
    "compiler": (),
    "config": ("compiler",),
    "build": ("config",),
    "optimisation": ("build",),
    "gcov": ("build",),
    "run": ("build",),
    "output": ("run",),
    "inputs": ("output",),
    "repeats": ("inputs",),
    "length": ("repeats",),
    "valgrind": ("inputs",),
    "loops": ("inputs", "gcov"),
    "edits": ("loops",),
    "memory": ("edits", "valgrind"),
    "tests": ("valgrind",),
}
USAGE_MESSAGE = re.compile(
    rb"(?im)^\s*(\S+:\s*)?(usage|synopsis)\b(\s*:|\s+\S+\s+[\[<-])|\b(try|use|see) .{0,40}--help\b"
)


@dataclass(frozen=True)
class Outcome:
    """`status` is the exit status that a failure stands for."""

    check: str
    state: State
    message: str
    status: int = 0


@dataclass(frozen=True)
class Diagnosis:
    checks: list[Outcome]

    @property
    def status(self) -> int:
        """That of the first failure, or 0."""
        return next((each.status for each in self.checks if each.status), 0)

    def to_json(self) -> str:
        return json.dumps({"schema": 1, "ok": not self.status, "status": self.status} | asdict(self))


@command
def doctor(*, root: PathLike = ".", progress: Progress | None = None) -> Diagnosis:
    """Check the tools, the config, the build, the run and the output. Failures are returned, not raised."""
    outcomes: dict[str, Outcome] = {}
    with ExitStack() as stack:
        checks = _Checks(lambda: stack.enter_context(open_session(root, Options(fresh=True, progress=progress))))
        for name, needs in CHECKS.items():
            is_ready = all(outcomes[each].state in ("ok", "warning") for each in needs)
            outcome = checks.perform(name) if is_ready else Outcome(name, "skipped", "it needs a check that failed")
            outcomes[name] = outcome
            if progress and is_ready:
                gist = "" if outcome.state == "ok" else ": " + outcome.message.partition("\n")[0]
                progress.say(f"{name}: {outcome.state}{gist}")
    first = outcomes["loops"] if checks.is_mostly_refused else None
    return Diagnosis(sorted(outcomes.values(), key=lambda each: each is not first))


class _Checks:
    """Each check is a method that returns what it saw, and that may add warnings or raise a LooppunchError."""

    def __init__(self, open_session: Callable[[], Session]) -> None:
        self._open_session = open_session
        self._warnings: list[str] = []
        self.is_mostly_refused = False

    def perform(self, name: str) -> Outcome:
        known = len(self._warnings)
        try:
            seen = getattr(self, name)()
        except LooppunchError as error:
            return Outcome(name, "failed", str(error), error.status)
        warnings = "\n".join(self._warnings[known:])
        return Outcome(name, "warning" if warnings else "ok", warnings or seen)

    def compiler(self) -> str:
        return host_compiler()

    def config(self) -> str:
        self._session = self._open_session()
        self._host, self._project = self._session.host, self._session.project
        counts = f"inputs: {len(self._project.train)} for training, {len(self._project.test)} for testing"
        return counts if self._project.config.inputs.has_training else "the program takes no input"

    def build(self) -> str:
        self._session.survey(for_profile=True)
        self._original = Original(self._session)
        self._targets, self._warnings = Targets(self._original), self._original.warnings
        versions = dict.fromkeys(map(self._version, self._session.survey().compilers))
        return f"{self._project.config.build} ({self._host.builder.build().seconds:.1f} s), with {'; '.join(versions)}"

    def optimisation(self) -> str:
        units = [each.unit for each in self._session.layouts() if each.layout.loops]
        if plain := sorted({unit.source.name for unit in units if not is_optimised(unit.flags)}):
            more = f" (with {len(plain) - 1} more)" * (len(plain) > 1)
            fix = 'Make `build` pass -O2, as in make CC="cc -O2" or cmake -DCMAKE_BUILD_TYPE=Release.'
            self._warnings.append(f"{plain[0]}{more} {UNOPTIMISED}. {fix}")
        return "every file with loops is optimised"

    def gcov(self) -> str:
        tools = [find_gcov(self._session.workspace, [each]) for each in self._session.survey().compilers]
        return ", ".join(dict.fromkeys(" ".join(tool.argv) for tool in tools))

    def run(self) -> str:
        self._session.progress.stage("Running the original")
        self._host.reference(self._project.train[0])
        return shell_line(self._project.config, self._project.train[0])

    def output(self) -> str:
        self._read(given := self._project.train[0])
        described, warnings = describe(self._host.judge, self._host.reference(given).output)
        self._warnings += warnings
        return described

    def inputs(self) -> str:
        inputs = self._project.inputs
        in_parallel(self._read, inputs[1:], self._session.jobs, self._session.cancel)
        first, *others = (self._host.reference(given).output.files for given in inputs)
        if others and all(filecmp.cmp(*pair, False) for paths in others for pair in zip(first, paths, strict=True)):
            self._warnings.append(
                "the output is the same for every input. Check that `run` hands the program its input."
            )
        return f"the original runs, and its output can be measured, on {counted(len(inputs), 'input')}"

    def _read(self, given: Input) -> None:
        """Raise unless the original's output on an input is a result that can be measured."""
        for text in map(head, self._host.reference(given).output.files):
            if b"\0" not in text and (found := USAGE_MESSAGE.search(text)):  # many programs exit with 0 after one
                line = text[found.start() :].strip().splitlines()[0].decode(errors="replace")
                raise UsageError(
                    f"it is a usage message, not a result:\n  $ {shell_line(self._project.config, given)}\n    {line}\n"
                    "Give the program its arguments in `run`."
                )
        describe_output(self._host, given)

    def repeats(self) -> str:
        return f"runs on the same input agree, on {counted(len(self._original.baselines), 'input')}"

    def length(self) -> str:
        if estimate := forecast(self._original, None):
            self._warnings.append(estimate)
        seconds = [self._host.reference(given).finished.wall for given in self._project.inputs]
        span = dict.fromkeys(f"{each:.3f} s" for each in (min(seconds), max(seconds)))
        return f"{' to '.join(span)}; the clock is {self._original.clock}"

    def valgrind(self) -> str:
        """Valgrind with no tool is quick, and still meets any instruction that it cannot run."""
        self._gates, given = Gates(self._original, None), self._project.train[0]
        if "valgrind" not in self._gates.unusable:
            with self._host.run_dirs.borrow() as run_dir, self._gates.leaving_out("valgrind"):
                run = under_valgrind(self._host, run_dir, self._host.builder.build(), given, ["--tool=none"])
                if run.failure:
                    raise Unusable(
                        f"under Valgrind, {run.failure.reason}.\n"
                        f"  $ valgrind {shell_line(self._project.config, given)}\n"
                        f"{run.failure.detail}\nValgrind cannot run AVX-512, so build without -march=native"
                    )
        if "valgrind" in self._gates.unusable:
            self._warnings += self._gates.caveats()
            return ""
        return self._version("valgrind")

    def loops(self) -> str:
        if note := refused_note(self._targets.profile, self._original.catalog):
            self.is_mostly_refused = True
            if not self._targets.searchable:
                raise UsageError(note)
            self._warnings.append(note)
            return ""
        if not (names := self._targets.searchable):
            self._warnings.append(
                "No loop that can be perforated is hot on these inputs; see `looppunch profile` and `loops`."
            )
            return ""
        share = self._targets.profile.loops[names[0]].share
        return f"{counted(len(names), 'candidate')}; the hottest is {names[0]}, with {share:.0%} of instructions"

    def edits(self) -> str:
        self._session.progress.stage("Trying an edit")
        names = self._original.prove_files_run(self._targets.searchable)
        return f"the run executes edits to {', '.join(names)}" if names else "there is nothing to edit"

    def memory(self) -> str:
        if not self._original.canary:
            return "there is nothing to check"
        gates, known = self._gates, self._gates.caveats()
        with gates.leaving_out("sanitizers"):
            gates.sanitizers.prove(self._original.canary[0])
        if "valgrind" not in gates.unusable:
            with gates.leaving_out("valgrind"):
                gates.valgrind.prove()
        self._warnings += [each for each in gates.caveats() if each not in known]
        checkers = [name for name in ("sanitizers", "valgrind") if name not in gates.unusable]
        return f"errors planted in the program are caught, with {' and '.join(checkers)}"

    def tests(self) -> str:
        if not (command := self._project.config.tests):
            return "none are set; with `tests`, a winner must pass the project's own"
        self._session.progress.stage("Running the tests")
        return f"the original passes {command} ({self._gates.tests_seconds:.1f} s)"

    def _version(self, program: str) -> str:
        return self._session.workspace.tool([program, "--version"])[1].partition("\n")[0]
