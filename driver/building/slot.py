"""One copy of the tree in which the user's build command runs, again and again.

The first build starts from the snapshot. Later ones write the edited files, delete every output that read them
and everything linked, and run the same command, so they do not rely on the build's own dependency lists. A
command that cannot run twice in one folder gets a fresh copy each time; the object cache keeps that cheap.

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

from looppunch.driver.building.blobs import Blobs
from looppunch.driver.building.interceptor import Interceptor, driver_text
from looppunch.driver.building.mirror import Mirror, remove
from looppunch.driver.building.snapshot import Entry, file_entry, is_binary_product, relocated
from looppunch.driver.building.wrapper import MARK
from looppunch.driver.processes.runner import Limits, Runner, tail
from looppunch.driver.project import Project

# Line tables give Valgrind its stacks and change no code. Valgrind before 3.20 cannot read clang's DWARF 5.
LINE_TABLES = ("-gdwarf-4", "-g1")
OUTER_MAKE = ("MAKEFLAGS", "MFLAGS", "MAKELEVEL", "MAKEOVERRIDES")
NOT_NEEDED_TO_RUN = (".o", ".a", ".d", ".gch")

Step = dict[str, Any]  # one line of wrapper.py's log


@dataclass(frozen=True)
class Flavour:
    """Flags added to the build. `objects` are ready-made, by unit, and take the place of compiling."""

    compile_flags: tuple[str, ...] = ()
    link_flags: tuple[str, ...] = ()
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
        self._holds: tuple[Mapping[str, str], Flavour] | None = None
        self._can_rebuild = True

    def build(self, edits: Mapping[str, str], flavour: Flavour, *, afresh: bool = False, cores: int = 1) -> Built:
        """`edits` gives the blob that replaces each edited file."""
        rebuilding = self._holds is not None and self._can_rebuild and not afresh
        built = self._attempt(edits, flavour, rebuilding, cores)
        if built.problem and rebuilding:
            built = self._attempt(edits, flavour, rebuilding=False)
            self._can_rebuild = built.problem is not None
        return built

    def _attempt(self, edits: Mapping[str, str], flavour: Flavour, rebuilding: bool, cores: int = 1) -> Built:
        began = time.perf_counter()
        entries = self._project.snapshot.entries
        held, self._holds = self._holds, None
        if not (rebuilding and held):
            self.mirror.sync(entries)
            self.steps, held = {}, ({}, flavour)
        changed = {name for name in {*edits, *held[0]} if edits.get(name) != held[0].get(name)}
        for name in changed:
            self.mirror.put(name, replace(entries[name], content=edits.get(name, entries[name].content), mtime=0))
        paths = {str(self.folder / name) for name in changed}
        wanted = []
        for output, step in list(self.steps.items()):
            stale = step["kind"] != "compile" or flavour != held[1] or not paths.isdisjoint(step["reads"])
            if stale and Path(output).is_relative_to(self.folder):
                Path(output).unlink(missing_ok=True)
                del self.steps[output]
                wanted += [step] if step["kind"] == "compile" else []
        ahead = self._compile_ahead(wanted, edits, flavour, cores)
        status, problem, log, steps = self._run_command(edits, flavour)
        self.steps |= {step["output"]: step for step in steps}
        if problem:
            return Built(problem, log, time.perf_counter() - began, status)
        self._holds = dict(edits), flavour
        files = self._collect()
        outputs = (os.path.relpath(step["output"], self.folder) for step in steps if step["kind"] == "link")
        program = os.path.normpath(self._project.config.words[0])
        linked = tuple(name for name in dict.fromkeys([program, *outputs]) if self._is_binary(files.get(name)))
        compiles = [step["reused"] and step["unit"] not in ahead for step in steps if step["kind"] == "compile"]
        problem = self._missing_edit(edits, linked, program)
        seconds = time.perf_counter() - began
        return Built(problem, log, seconds, 0, files, linked, compiles.count(False), compiles.count(True))

    def _compile_ahead(self, steps: Sequence[Step], edits: Mapping[str, str], flavour: Flavour, cores: int) -> set[str]:
        """The units that it compiled. A failure is left for the build itself to report."""
        if min(cores, len(steps)) < 2 or flavour.objects:
            return set()
        env = self._prepare(edits, flavour)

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
        return {step["unit"] for step in self._logged() if not step["reused"]}

    def _run_command(self, edits: Mapping[str, str], flavour: Flavour) -> tuple[int, str | None, str, list[Step]]:
        env, log = self._prepare(edits, flavour), self._scratch / "log"
        config, root = self._project.config, self._project.snapshot.root
        command = os.fsdecode(relocated(os.fsencode(config.build), root, self.folder))
        done = self._runner.run(
            ["/bin/sh", "-c", command], cwd=self.folder, env=env, stdout=log, stderr=log, limits=Limits()
        )
        problem = None if done.ok else f"the build {done.describe()}"
        text = tail(log, 200_000).replace(f"{self.folder}/", "")
        return done.status, problem, text, self._logged() if done.ok else []

    def _logged(self) -> list[Step]:
        return [json.loads(line) for line in (self._scratch / "steps").read_text().splitlines()]

    def _prepare(self, edits: Mapping[str, str], flavour: Flavour) -> dict[str, str]:
        """Writes the wrapper's plan, and returns the environment in which compilers are wrapped."""
        remove(self._scratch)
        self._scratch.mkdir()
        plan, steps = self._scratch / "plan.json", self._scratch / "steps"
        mark = driver_text("mark.h")
        details = {
            "slot": str(self.folder),
            "scratch": str(self._scratch),
            "cache": str(self._objects),
            "log": str(steps),
            "edited": [str(self.folder / name) for name in edits],
            "mark": {"c": mark, "c++": mark, "assembler-with-cpp": ""},
            "compile_flags": [*LINE_TABLES, *flavour.compile_flags],
            "link_flags": flavour.link_flags,
            "objects": dict(flavour.objects),
        }
        plan.write_text(json.dumps(details))
        steps.touch()
        env = {name: value for name, value in self._project.environment().items() if name not in OUTER_MAKE}
        return env | self._interceptor.wrapping(plan) | {"PWD": str(self.folder)}

    def _collect(self) -> dict[str, Entry]:
        snapshot, files = self._project.snapshot, {}
        for name, status in self.mirror.scan():
            path = self.folder / name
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

    def _is_binary(self, entry: Entry | None) -> bool:
        if not entry or entry.kind != "file":
            return False
        with self._blobs.path(entry.content).open("rb") as file:
            return is_binary_product(file.read(8))

    def _missing_edit(self, edits: Mapping[str, str], linked: tuple[str, ...], program: str) -> str | None:
        """Looks for each edit's mark in the program, or in a shared library built with it."""
        suspects = [name for name in linked if name == program or ".so" in name or program not in linked]
        for name, content in edits.items():
            mark = MARK + content
            if not any(
                mark in self.steps.get(str(self.folder / each), {}).get("marks", ())
                or mark.encode() in (self.folder / each).read_bytes()
                for each in suspects
            ):
                return (
                    f"the build succeeded, but {' and '.join(suspects) or 'its result'} does not hold the edit to "
                    f"{name}: the build overwrites that file, or does not compile and link it"
                )
        return None
