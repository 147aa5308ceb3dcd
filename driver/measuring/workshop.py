"""What one host needs to perform jobs: build slots, desks, finished builds and the original's outputs.

Everything here is made when it is first wanted, so a tune that finds all its answers in the store builds and runs
nothing.
"""

import json
import re
import shutil
import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Generic, Literal, TypeVar

import psutil

from looppunch.driver.accuracy.judge import Judge
from looppunch.driver.accuracy.output import Output
from looppunch.driver.building import git
from looppunch.driver.building.blobs import Blobs, digest_of, write_whole
from looppunch.driver.building.interceptor import Interceptor
from looppunch.driver.building.slot import Built, Flavour, Request, Slot
from looppunch.driver.building.snapshot import BUILD_DIRS, RUN_DIRS, Entry
from looppunch.driver.errors import MissingToolError, OriginalError, UsageError
from looppunch.driver.home import Home
from looppunch.driver.measuring.desk import Desk, Ran, shell_line
from looppunch.driver.processes.runner import Finished, Limits, Runner
from looppunch.driver.processes.turns import Turns
from looppunch.driver.project import Input, Project

T = TypeVar("T")

SANITIZE = ("-fsanitize=address", "-fsanitize-recover=address", "-fno-omit-frame-pointer")
# An optimiser may delete an allocation that nothing reads, and with it a leak that the source has.
ALLOCATE = ("-fno-builtin-malloc", "-fno-builtin-calloc")
STATIC = ("-static", "--static", "-static-pie")  # no checker can replace the malloc of a static program
FLAVOURS = {
    "plain": Flavour(),
    "checkable": Flavour(ALLOCATE, (), STATIC),
    "sanitized": Flavour(SANITIZE + ALLOCATE, SANITIZE, STATIC),
}
FlavourName = Literal["plain", "checkable", "sanitized"]
ORIGINAL_SECONDS = 600
ORIGINAL_BYTES = 4 << 30
COMMAND_NOT_FOUND = 127


@dataclass(frozen=True)
class Recipe:
    """A build: the blob that replaces each edited file. With no edits it is the original."""

    edits: tuple[tuple[str, str], ...] = ()
    flavour: FlavourName = "plain"
    canary: bool = False

    @classmethod
    def of(cls, edited: dict[str, bytes], blobs: Blobs) -> "Recipe":
        return cls(tuple((name, blobs.put(text)) for name, text in sorted(edited.items())))


@dataclass(frozen=True)
class Reference:
    """One run of the original on this host."""

    output: Output
    finished: Finished
    written: int


class Pool(Generic[T]):
    """Lends out things by name. Names have one length, since a path's length moves a program's stack."""

    def __init__(self, make: Callable[[str], T]) -> None:
        self._make = make
        self._idle: list[T] = []
        self._made = 0
        self._lock = threading.Lock()

    @property
    def lent(self) -> int:
        return self._made - len(self._idle)

    @contextmanager
    def borrow(self) -> Iterator[T]:
        with self._lock:
            if not self._idle:
                self._idle.append(self._make("".join(chr(97 + self._made // 26**n % 26) for n in (2, 1, 0))))
                self._made += 1
            thing = self._idle.pop()
        try:
            yield thing
        finally:
            self._idle.append(thing)


class Workshop:
    """Thread-safe. `toolchain` names all that decides a build besides the snapshot; None keeps no builds on disk.

    The builds under way share `cores` among them.
    """

    def __init__(self, project: Project, home: Home, turns: Turns, *, fresh: bool = False, cores: int = 1) -> None:
        self.project = project
        self.home = home
        self.turns = turns
        self.toolchain: str | None = None
        self._fresh = fresh
        self._setting = home.folder, git.head(project.snapshot.root)  # a binary may hold either
        self._cores = cores
        self.blobs = blobs = Blobs(home.cache / "blobs")
        self.runner = runner = Runner(home.work)
        self.judge = Judge(project.config.accuracy, self._run_for_judge)
        self.interceptor = hook = Interceptor(home.folder, project.snapshot.root, blobs.folder, runner)
        objects = home.cache / "objects"
        self.slots = Pool(lambda name: Slot(home.work / BUILD_DIRS / name, project, blobs, objects, runner, hook))
        self.desks = Pool(lambda name: Desk(home.work / RUN_DIRS / name, project, blobs, runner, hook))
        self._judges_desks = Pool(lambda name: Desk(home.work / "judge" / name, project, blobs, runner, hook))
        self._lock = threading.Lock()
        self._making: defaultdict[object, threading.Lock] = defaultdict(threading.Lock)
        self._builds: dict[Recipe, Built] = {}
        self._references: dict[Input, Reference] = {}
        self._tally: Counter[str] = Counter()

    def count(self, what: str) -> None:
        with self._lock:
            self._tally[what] += 1

    def drain(self) -> Counter[str]:
        """The builds, runs and Valgrind runs since the last call."""
        with self._lock:
            tally, self._tally = self._tally, Counter()
        return tally

    def build(self, recipe: Recipe) -> Built:
        with self._making[recipe]:
            if recipe not in self._builds:
                built = (not self._fresh and self._stored(recipe)) or self._build(recipe)
                if built.problem and recipe == Recipe():
                    raise self.original_failed(built)
                self._builds[recipe] = built
            return self._builds[recipe]

    def adopt_original(self, built: Built) -> None:
        self._builds[Recipe()] = built
        self._keep(Recipe(), built)

    def original_failed(self, built: Built, command: str = "") -> OriginalError | MissingToolError:
        self.home.require_space()
        last = "\n".join("    " + line for line in built.log.splitlines()[-25:])
        shown = f"the original does not build: {built.problem}.\n  $ {command or self.project.config.build}\n{last}\n"
        if built.status == COMMAND_NOT_FOUND or f"Error {COMMAND_NOT_FOUND}" in last:
            return MissingToolError(shown + "Install the missing program, or correct `build`.")
        if re.search(r"\.\./.*(No such file|not found)|No rule to make target '\.\./", last):
            shown += (
                "The build runs in a copy of this folder, so it cannot reach ../; run looppunch from the top folder.\n"
            )
        if re.search(r"\b(git|hg|svn)\b", last):
            shown += "The build runs in a copy, which has git's history but no submodule's, no .hg and no .svn.\n"
        return OriginalError(shown + "Make that command work in the project's root, or correct `build`.")

    def run_original(self, desk: Desk, given: Input) -> Ran:
        config = self.project.config
        limits = Limits(
            max(ORIGINAL_SECONDS, config.limits.time or 0),
            config.limits.memory or psutil.virtual_memory().total * 3 // 4,
            config.limits.output or ORIGINAL_BYTES,
        )
        ran = desk.run(self.build(Recipe()).files, given, limits)
        self.count("runs")
        if not ran.finished.ok:
            self.home.require_space()
            said = "".join(f"    {line}\n" for line in ran.complaint().replace(f"{desk.tree}/", "").splitlines())
            fix = "Give it a smaller input, or raise [limits]" if ran.finished.stopped else "It must exit with status 0"
            raise OriginalError(
                f"the original {ran.finished.describe()}.\n  $ {shell_line(config, given)}\n{said}"
                f"{fix}; check `run` and the inputs."
            )
        return ran

    def reference(self, given: Input) -> Reference:
        with self._making[given]:
            if given not in self._references:
                with self.desks.borrow() as desk:
                    ran = self.run_original(desk, given)
                    if (limit := self.project.config.limits.time) and ran.finished.wall > limit:
                        ran = self.run_original(desk, given)
                        _require_room(limit, ran.finished.wall, given)
                    kept = keep_output(ran.output, self.home.work / "references" / digest_of(given))
                    self._references[given] = Reference(kept, ran.finished, desk.largest_written())
            return self._references[given]

    def time_original_again(self, given: Input) -> None:
        """Raise the time limits for an input if the machine has become slower since the original first ran."""
        reference = self.reference(given)
        with self.desks.borrow() as desk:
            wall = max(reference.finished.wall, self.run_original(desk, given).finished.wall)
        self._references[given] = replace(reference, finished=replace(reference.finished, wall=wall))

    def limits(self, given: Input, slowdown: float = 1, grace: float = 1) -> Limits:
        """For a variant: three times the original's time plus `grace`, and room to spare in memory and output."""
        reference, chosen = self.reference(given), self.project.config.limits
        return Limits(
            seconds=(chosen.time or 3 * reference.finished.wall) * slowdown
            + (0 if chosen.time and grace <= 1 else grace),
            memory=chosen.memory or max(1 << 30, 4 * reference.finished.memory),
            output=chosen.output or max(16 << 20, 10 * reference.written),
            processes=256,
        )

    def _build(self, recipe: Recipe) -> Built:
        request = Request(dict(recipe.edits), FLAVOURS[recipe.flavour], recipe.canary)
        with self.slots.borrow() as slot:
            built = slot.build(request, cores=self._cores // self.slots.lent)
        self.count("builds")
        if built.problem:
            self.home.require_space()
        self._keep(recipe, built)
        return replace(built, log=built.log[-20_000:])

    def _record(self, recipe: Recipe) -> Path:
        project = self.project
        name = digest_of(project.snapshot.digest, project.config.build, self.toolchain, self._setting, recipe)
        return self.home.cache / "builds" / name

    def _keep(self, recipe: Recipe, built: Built) -> None:
        if self.toolchain and not built.problem:
            write_whole(self._record(recipe), json.dumps(asdict(built)).encode())

    def _stored(self, recipe: Recipe) -> Built | None:
        try:
            data = json.loads(self._record(recipe).read_bytes())
            files = {name: Entry(**entry) for name, entry in data["files"].items()}
            built = Built(**data | {"files": files, "linked": tuple(data["linked"])})
        except (OSError, ValueError, KeyError, TypeError):
            return None
        is_whole = all(entry.content in self.blobs for entry in files.values() if entry.kind == "file")
        return replace(built, seconds=0, compiled=0, reused=built.compiled + built.reused) if is_whole else None

    def _run_for_judge(self, argv: Sequence[str]) -> tuple[int, str, str]:
        with self._judges_desks.borrow() as desk:
            desk.lay(self.build(Recipe()).files)
            return self.runner.capture(argv, desk.tree, desk.environment(), Limits(ORIGINAL_SECONDS, output=1 << 30))


def _require_room(limit: float, seconds: float, given: Input) -> None:
    if seconds > limit:
        raise UsageError(
            f"limits.time is {limit:g} s, but the original itself takes {seconds:.2f} s{given.on}, so variants would "
            "time out through no fault of theirs. Raise that limit, or leave it out"
        )


def keep_output(output: Output, folder: Path) -> Output:
    """A copy that outlasts the desk's next run."""

    def kept(path: Path, part: str) -> Path:
        target = folder / part / path.name
        target.parent.mkdir(parents=True, exist_ok=True)
        if path.is_symlink() and part == "input":
            target.symlink_to(path.resolve())
        elif path.is_dir():
            shutil.copytree(path, target)
        elif path.is_file():
            shutil.copyfile(path, target)
        return target

    files = tuple(kept(path, "o" * (n + 1)) for n, path in enumerate(output.files))
    return Output(files, output.names, kept(output.stdout, "stdout"), output.input and kept(output.input, "input"))
