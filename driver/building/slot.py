"""One copy of the tree in which the user's build command runs, again and again.

The first build starts from the snapshot. Later ones write the edited files, delete the objects that read them, touch
those objects' sources, backdate all that was linked, and run the same command, so they do not rely on the build's own
dependency lists. Each rebuild is then checked. One that fails the check is done again in a fresh copy, and if need be
without cached objects.

A build command is often serial, and may not be safe otherwise. So where cores are idle, the units that a rebuild will
want are compiled into the object cache first, side by side.
"""

import json
import os
import shlex
import stat
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from looppunch.driver.building import git
from looppunch.driver.building.blobs import Blobs
from looppunch.driver.building.interceptor import Interceptor, driver_text
from looppunch.driver.building.mirror import Mirror, remove
from looppunch.driver.building.snapshot import LONG_AGO, Entry, file_entry, into_copy, is_binary_product, relocated
from looppunch.driver.building.wrapper import MARK, marks_in
from looppunch.driver.processes.runner import Limits, Runner, tail
from looppunch.driver.project import Project

# Line tables give Valgrind its stacks and change no code. Valgrind before 3.20 cannot read clang's DWARF 5.
LINE_TABLES = ("-gdwarf-4", "-g1")
NOT_INHERITED = ("MAKEFLAGS", "MFLAGS", "MAKELEVEL", "MAKEOVERRIDES", "GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")
NOT_NEEDED_TO_RUN = (".o", ".a", ".d", ".gch", ".pch")
BUILD_DATE = {"SOURCE_DATE_EPOCH": "1000000000"}  # so that __DATE__ and __TIME__ are the same in every variant

Step = dict[str, Any]  # one line of wrapper.py's log


@dataclass(frozen=True)
class Flavour:
    """Changes to the build's flags. `objects` are ready-made, by unit, and take the place of compiling."""

    compile_flags: tuple[str, ...] = ()
    link_flags: tuple[str, ...] = ()
    dropped_link_flags: tuple[str, ...] = ()
    objects: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Built:
    """`files` is what the build adds to the snapshot; `linked` names its executables and shared libraries."""

    problem: str | None
    log: str
    seconds: float
    status: int = 0
    files: dict[str, Entry] = field(default_factory=dict)
    linked: tuple[str, ...] = ()
    compiled: int = 0
    reused: int = 0


@dataclass(frozen=True)
class Request:
    """`edits` gives the blob that replaces each edited file. With `canary`, each edit reports that it is loaded."""

    edits: Mapping[str, str] = field(default_factory=dict)
    flavour: Flavour = Flavour()
    canary: bool = False


class Slot:
    def __init__(
        self, folder: Path, project: Project, blobs: Blobs, objects: Path, runner: Runner, interceptor: Interceptor
    ) -> None:
        self.folder = folder
        self.mirror = Mirror(folder, project.snapshot.root, blobs)
        self.steps: dict[str, Step] = {}
        self._project = project
        self._blobs = blobs
        self._objects = objects
        self._runner = runner
        self._interceptor = interceptor
        self._scratch = folder.with_name(folder.name + ".tmp")
        self._last: Request | None = None  # what the folder holds, if it can be built on
        self._may_rebuild = self._may_reuse = True

    def build(self, request: Request, *, afresh: bool = False, cores: int = 1) -> Built:
        """Build in the cheapest way that works, and remember a way that does not."""
        last = self._last if self._may_rebuild and not afresh else None
        built = self._attempt(request, last, cores)
        if built.problem and last and not self._logged("rejected"):
            built = self._attempt(request, None)
            self._may_rebuild = bool(built.problem) or request.flavour != last.flavour
        if built.status and not self._logged("rejected") and any(step["reused"] for step in self._logged("compile")):
            self._may_reuse = False  # the build may need what the compiler writes beside an object, such as a listing
            built = self._attempt(request, None)
            self._may_reuse = bool(built.problem)
        return built

    def _attempt(self, request: Request, last: Request | None, cores: int = 1) -> Built:
        began = time.perf_counter()
        self._last = None
        if not last:
            self.mirror.sync(self._project.snapshot.entries)
            git.add_repository(self._project.snapshot.root, self.folder)
            self.steps = {}
        stale = self._invalidate(request, last or Request())
        ahead = self._compile_ahead([step for step in stale if step["kind"] == "compile"], request, cores)
        command = os.fsdecode(
            relocated(os.fsencode(self._project.config.build), self._project.snapshot.root, self.folder)
        )
        env, log = self._prepare(request), self._scratch / "log"
        done = self._runner.run(
            ["/bin/sh", "-c", command], cwd=self.folder, env=env, stdout=log, stderr=log, limits=Limits()
        )
        text = tail(log, 200_000).replace(f"{self.folder}/", "")
        steps = {step["output"]: step for step in self._logged("compile", "link", "header", "other")}
        self.steps |= steps
        self._last = request if done.ok or (last and self._logged("rejected")) else None
        if not done.ok:
            return Built(f"the build {done.describe()}", text, time.perf_counter() - began, done.status)
        files = self._collect()
        linked = tuple(name for name, entry in files.items() if self._is_linked(name, entry))
        if forgotten := [step["output"] for step in stale if step["output"] not in steps]:
            problem: str | None = f"the build did not make {os.path.relpath(forgotten[0], self.folder)} again"
        else:
            problem = self._wrong_marks(request, linked)
        reused = [step["reused"] and step["unit"] not in ahead for step in steps.values() if step["kind"] == "compile"]
        seconds = time.perf_counter() - began
        return Built(problem, text, seconds, 0, files, linked, reused.count(False), reused.count(True))

    def _invalidate(self, request: Request, last: Request) -> list[Step]:
        """Write the edits, make what they outdate look old, and return the steps that the build must now repeat."""
        names = {*request.edits, *last.edits}
        changed = {n for n in names if request.edits.get(n) != last.edits.get(n) or request.canary != last.canary}
        paths, stale = {str(self.folder / name) for name in changed}, []
        for output, step in self.steps.items():
            is_stale = request.flavour != last.flavour or not paths.isdisjoint(step.get("reads", ()))
            if step["kind"] == "compile" and is_stale:  # a stamp or a .lo file may stand between source and object
                changed.add(os.path.relpath(os.path.realpath(step["source"]), self.folder))
            if step["kind"] == "header" or not Path(output).is_relative_to(self.folder) or not os.path.isfile(output):
                continue
            if step["kind"] != "compile":
                os.utime(output, ns=(LONG_AGO, LONG_AGO))
            elif is_stale:
                os.unlink(output)
            stale += [step] if is_stale else []
        entries = self._project.snapshot.entries
        for name in changed:
            if name in names or self.mirror.holds(name):
                content = request.edits.get(name, entries[name].content)
                self.mirror.put(name, replace(entries[name], content=content, mtime=0))
            elif not name.startswith("../") and (self.folder / name).is_file():
                (self.folder / name).touch()
        return stale

    def _compile_ahead(self, steps: Sequence[Step], request: Request, cores: int) -> set[str]:
        """Return the units that it compiled. A failure is left for the build itself to report."""
        if min(cores, len(steps)) < 2 or request.flavour.objects or not self._may_reuse:
            return set()
        env = self._prepare(request)

        def compile_one(number: int) -> None:
            step, target = steps[number], self._scratch / f"{number}.o"
            words = [step["compiler"], *step["flags"], "-c", "-x", step["language"], step["spelled"], "-o", str(target)]
            if os.path.isdir(folder := step["directory"]):
                self._runner.capture(["/bin/sh", "-c", shlex.join(words)], Path(folder), env | {"PWD": folder})

        with ThreadPoolExecutor(cores) as pool:
            try:
                list(pool.map(compile_one, range(len(steps))))
            except KeyboardInterrupt:
                self._runner.cancel()
                raise
        return {step["unit"] for step in self._logged("compile") if not step["reused"]}

    def _logged(self, *kinds: str) -> list[Step]:
        steps = map(json.loads, (self._scratch / "steps").read_text().splitlines())
        return [step for step in steps if step["kind"] in kinds]

    def _prepare(self, request: Request) -> dict[str, str]:
        """Write the wrapper's plan, and return the environment in which compilers are wrapped."""
        remove(self._scratch)
        self._scratch.mkdir()
        plan, steps, flavour = self._scratch / "plan.json", self._scratch / "steps", request.flavour
        details = {
            "folder": str(self.folder),
            "scratch": str(self._scratch),
            "cache": str(self._objects),
            "may_reuse": self._may_reuse,
            "log": str(steps),
            "edited": [str(self.folder / name) for name in request.edits],
            "canary": driver_text("canary.h") if request.canary else "",
            "compile_flags": [*LINE_TABLES, *flavour.compile_flags],
            "link_flags": flavour.link_flags,
            "dropped_link_flags": ["-s", *flavour.dropped_link_flags],
            "objects": dict(flavour.objects),
        }
        plan.write_text(json.dumps(details))
        steps.touch()
        root, inherited = self._project.snapshot.root, self._project.environment()
        env = {name: into_copy(value, root, self.folder) for name, value in inherited.items()}
        env = BUILD_DATE | {name: value for name, value in env.items() if name not in NOT_INHERITED}
        return env | self._interceptor.wrapping(plan) | {"PWD": str(self.folder), "TMPDIR": str(self._scratch)}

    def _collect(self) -> dict[str, Entry]:
        snapshot, files = self._project.snapshot, {}
        for name, status in self.mirror.scan():
            path = self.folder / name
            if name.partition("/")[0] == ".git":
                continue
            if stat.S_ISDIR(status.st_mode):
                entry = Entry("folder")
            elif ours := self.mirror.untouched(name, status):
                entry = ours
            elif stat.S_ISLNK(status.st_mode):
                target = Path(os.path.realpath(path))
                inside = target.is_relative_to(self.folder)
                entry = Entry("link", os.path.relpath(target, path.parent) if inside else str(target))
            elif stat.S_ISREG(status.st_mode) and not name.endswith(NOT_NEEDED_TO_RUN):
                entry = replace(
                    file_entry(path.read_bytes(), name, status, self._blobs, self.folder, snapshot.root), mtime=0
                )
            else:
                continue
            if entry != snapshot.entries.get(name):
                files[name] = entry
        return files

    def _is_linked(self, name: str, entry: Entry) -> bool:
        """Return whether a file is a program or shared library: one that was linked, or a copy of one."""
        names = {os.path.basename(output) for output, step in self.steps.items() if step["kind"] != "compile"}
        is_program = name == os.path.normpath(self._project.config.words[0])
        if entry.kind != "file" or not (is_program or os.path.basename(name) in names):
            return False
        with self._blobs.path(entry.content).open("rb") as file:
            return is_binary_product(file.read(8))

    def _wrong_marks(self, request: Request, linked: tuple[str, ...]) -> str | None:
        """Say so if the binaries lack one of the edits, or still hold an earlier one."""
        program = os.path.normpath(self._project.config.words[0])
        suspects = [name for name in linked if name == program or ".so" in name or program not in linked]
        held: set[str] = set()
        for name in suspects:
            at_link_time = self.steps.get(str(self.folder / name), {}).get("marks", ())  # strip may remove them
            held |= {*at_link_time, *marks_in((self.folder / name).read_bytes())}
        wanted, binaries = {MARK + content: name for name, content in request.edits.items()}, " and ".join(suspects)
        if held - wanted.keys():
            return f"the build succeeded, but {binaries} holds code from an earlier build"
        if not request.canary and (missing := sorted(wanted.keys() - held)):
            return (
                f"the build succeeded, but {binaries or 'its result'} does not hold the edit to {wanted[missing[0]]}: "
                "the build overwrites that file, or does not compile and link it"
            )
        return None
