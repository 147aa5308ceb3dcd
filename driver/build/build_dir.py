"""One copy of the tree in which the user's build command runs, again and again.

The first build starts from the snapshot. Later ones write the edited files, delete the objects that read them, touch
those objects' sources, backdate all that was linked, and run the same command less its configuring, so they do not rely
on the build's own dependency lists. Each rebuild is then checked. One that fails the check is done again in a fresh
copy, and if need be without cached objects. A directory that is new, or was last used in another mode, starts from an
image of the first build in that mode.

A build command is often serial, and may not be safe otherwise. So where cores are idle, the units that a rebuild will
want are compiled into the object cache first, side by side.
"""

import json
import os
import re
import shlex
import stat
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from looppunch.driver.base.blobs import Blobs
from looppunch.driver.base.files import head, remove, tail
from looppunch.driver.base.runner import Finished, Limits
from looppunch.driver.build.git import add_repository
from looppunch.driver.build.mirror import Mirror, Stamp, stamp
from looppunch.driver.build.snapshot import LONG_AGO, Entry, file_entry, is_binary_product, relocated
from looppunch.driver.build.workspace import Image, Workspace, driver_text
from looppunch.driver.build.wrapper.compiler import MARK, marks_in
from looppunch.driver.model.verdict import Failure

# Line tables give Valgrind its stacks and change no code. Valgrind before 3.20 cannot read clang's DWARF 5.
LINE_TABLES = ("-gdwarf-4", "-g1")
NOT_INHERITED = ("MAKEFLAGS", "MFLAGS", "MAKELEVEL", "MAKEOVERRIDES", "GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")
NOT_NEEDED_TO_RUN = (".o", ".a", ".d", ".gch", ".pch")
BOOKKEEPING = re.compile(r"(^|/)CMakeFiles(/|$)|\.Pl?o$")  # of CMake and automake; each run would have to scan it
BUILD_DATE = {"SOURCE_DATE_EPOCH": "1000000000"}  # so that __DATE__ and __TIME__ are the same in every variant
SANITIZE = {
    "sanitized": ("-fsanitize=address,undefined,float-cast-overflow", "-fsanitize-recover=address"),
    "threads": ("-fsanitize=thread",),
}
FOR_SANITIZERS = ("-O1", "-fno-omit-frame-pointer", "-w")  # quicker to compile, and fewer errors are optimised away
# An optimiser may delete an allocation that nothing reads, and with it a leak that the source has.
KEEP_ALLOCATIONS = ("-fno-builtin-malloc", "-fno-builtin-calloc")
MANIFESTS, LAYOUTS = "manifests", "layouts"  # in the work folder
WRAPPER = Path(__file__).with_name("wrapper") / "start.py"
STATIC = ("-static", "--static", "-static-pie")  # no checker can replace the malloc of a static program

# The steps of `A && B` that only set a build up, which a rebuild leaves out.
CONFIGURING = re.compile(
    r"""(?x) (?:^|(?<=&&)) \s* (?:\w+=(?:"[^"&]*"|[^\s&"])*\s+)*
    (?: (?:sh\s+)?\S*/configure | (?:sh\s+)?\S*autogen\.sh | autoreconf | meson\s+setup | mkdir
      | cmake(?![^&]*\s(?:--build|--install|--workflow|-E|-P)\b) ) (?:\s[^&]*)? &&"""
)
UNSPLITTABLE = re.compile(r"[;|`\n#]|\$\(|\b(rm|mv|cp|ln|clean|distclean)\b")

Mode = Literal["plain", "checkable", "sanitized", "threads"]
Step = dict[str, Any]  # one line of the compiler wrapper's log


@dataclass(frozen=True)
class BuildSpec:
    """What to build: the blob that replaces each edited file, and how."""

    edits: tuple[tuple[str, str], ...] = ()
    mode: Mode = "plain"
    canary: bool = False  # each edit reports that it was loaded; see templates/driver/canary.h
    objects: tuple[tuple[str, str], ...] = ()  # ready-made, by unit, to take the place of compiling
    link_flags: tuple[str, ...] = ()
    others: tuple[tuple[str, str], ...] = ()  # a patch's files that leave no mark in a binary, for `with_files`
    only: tuple[str, ...] = ()  # if any, the sources of all units whose code the edits change; the rest may go without

    @classmethod
    def of(cls, edited: Mapping[str, bytes], blobs: Blobs) -> "BuildSpec":
        return cls(tuple((name, blobs.put(text)) for name, text in sorted(edited.items())))

    def compiles_like(self, other: "BuildSpec") -> bool:
        """Return whether unedited units give the same objects in both."""
        return (self.mode, self.objects) == (other.mode, other.objects)

    def edits_like(self, other: "BuildSpec") -> bool:
        """Return whether the same edit gives the same objects in both."""
        return (self.canary, self.only) == (other.canary, other.only)


ORIGINAL = BuildSpec()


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
    cpu: float = 0
    denied: str = ""  # a sentence on the writes that it was not allowed

    @property
    def failure(self) -> Failure | None:
        """Its detail starts just before the first error, as a parallel build goes on for long after that."""
        if not self.problem:
            return None
        error = re.search(r"(?m)^(?:.*\n){0,3}.*\berror\b:", self.log)
        return Failure("build-failed", self.problem, self.log[error.start() :][:3000] if error else self.log[-3000:])

    def log_end(self, lines: int) -> str:
        return "".join(f"    {line}\n" for line in self.log.splitlines()[-lines:])


def _read_by(steps: Iterable[Step]) -> set[str]:
    return {path for step in steps for path in step.get("reads", ())}


class BuildDir:
    """`steps` holds what the compiler wrapper logged, by output file."""

    def __init__(self, workspace: Workspace, folder: Path) -> None:
        self.folder = folder
        self.mirror = Mirror(folder, workspace.project.snapshot.root, workspace.blobs)
        self.steps: dict[str, Step] = {}
        self._workspace = workspace
        self._project, self._snapshot = workspace.project, workspace.project.snapshot
        self._collected: dict[tuple[str, Stamp], Entry] = {}
        self._scratch = folder.with_name(folder.name + ".tmp")
        self._last: BuildSpec | None = None  # what the folder holds, if it can be built on
        self._may_rebuild = self._may_reuse = True

    def build(self, spec: BuildSpec, *, afresh: bool = False, cores: int = 1) -> Built:
        """Build in the cheapest way that works, and remember a way that does not."""
        last = self._starting_point(spec) if self._may_rebuild and not afresh else None
        built = self._attempt(spec, last, cores)
        if built.problem and last and not self._logged("rejected"):
            built = self._attempt(spec, None)
            self._may_rebuild = bool(built.problem) or not spec.compiles_like(last)
        if built.status and not self._logged("rejected") and any(step["reused"] for step in self._logged("compile")):
            self._may_reuse = False  # the build may need what the compiler writes beside an object, such as a listing
            built = self._attempt(spec, None)
            self._may_reuse = bool(built.problem)
        self._workspace.count("builds")
        if built.problem:
            self._workspace.out.require_space()
        return built

    def suits(self, spec: BuildSpec) -> bool:
        """Return whether building `spec` here would leave the objects of unedited units as they are."""
        return self._last is not None and spec.compiles_like(self._last)

    def run_tests(self, command: str, spec: BuildSpec, limits: Limits) -> tuple[Finished, str, str]:
        """Run the project's tests on the build just made. Nothing tracks what they make, so the next starts afresh."""
        self._last = None
        return self._shell(self._relocated(command), spec, limits)

    def _starting_point(self, spec: BuildSpec) -> BuildSpec | None:
        """Return the build to start from: the one that the folder holds, unless an image is nearer to `spec`."""
        images = {} if spec.others else self._workspace.images
        mode: Mode = spec.mode if spec.mode in images else "plain"
        held = self._last
        if (
            held
            and held.others == spec.others
            and (spec.compiles_like(held) or spec.objects or spec.mode not in images)
        ):
            return held
        if not (image := images.get(mode)):
            return None
        self.mirror.sync(image.entries)
        self.mirror.forget(name for name, entry in image.entries.items() if entry != self._snapshot.entries.get(name))
        add_repository(self._snapshot.root, self.folder)
        old, new = (json.dumps(str(folder))[1:-1] for folder in (image.folder, self.folder))
        self.steps = json.loads(image.steps.replace(old, new))
        return BuildSpec(image.edits, mode, image.canary)

    def _attempt(self, spec: BuildSpec, last: BuildSpec | None, cores: int = 1) -> Built:
        began = time.perf_counter()
        self._last = None
        if not last:
            self.mirror.sync(self._snapshot.with_files(spec.others).entries)
            add_repository(self._snapshot.root, self.folder)
            self.steps = {}
        stale, known = self._invalidate(spec, last or ORIGINAL), _read_by(self.steps.values())
        added = set(spec.edits) - set(last.edits if last and spec.edits_like(last) else ())
        edited = {str(self.folder / name) for name, _ in spec.edits}
        new = [s for s in stale if s["kind"] == "compile" and (spec.mode != "plain" or edited.intersection(s["reads"]))]
        only = self._only(spec)
        ahead = self._compile_ahead([step for step in new if not only or step["source"] in only], spec, cores)
        command = self._project.config.build
        command = CONFIGURING.sub("", command) if last and not UNSPLITTABLE.search(command) else command
        done, text, denied = self._shell(self._relocated(command), spec, Limits())
        steps = {step["output"]: step for step in self._logged("compile", "link", "header", "other")}
        self.steps |= steps
        self._last = spec if done.ok or (last and self._logged("rejected")) else None
        if not done.ok:
            return Built(f"the build {done.describe()}", text, time.perf_counter() - began, done.status, denied=denied)
        files = self._collect()
        linked = tuple(name for name, entry in files.items() if self._is_linked(name, entry))
        unread = known.intersection(str(self.folder / name) for name, _ in added) - _read_by(steps.values())
        if forgotten := [step["output"] for step in stale if step["output"] not in steps] + sorted(unread):
            problem: str | None = f"the build did not make or read {os.path.relpath(forgotten[0], self.folder)} again"
        else:
            problem = self._wrong_marks(spec, linked)
        images, is_fresh = self._workspace.images, spec == ORIGINAL and not last
        if is_fresh:
            images.clear()
        is_usual = not (spec.objects or spec.others or spec.only)
        if not problem and (is_fresh or (spec.mode not in {"plain", *images} and is_usual)):
            images[spec.mode] = Image(self.folder, spec.edits, spec.canary, self._image(), json.dumps(self.steps))
        reused = [step["reused"] and step["unit"] not in ahead for step in steps.values() if step["kind"] == "compile"]
        seconds = time.perf_counter() - began
        return Built(problem, text, seconds, 0, files, linked, reused.count(False), reused.count(True), denied=denied)

    def _only(self, spec: BuildSpec) -> list[str]:
        """Return the paths of the sources that must be compiled with the edits, or none if all must."""
        return [os.path.normpath(self.folder / name) for name in spec.only and (*spec.only, *dict(spec.edits))]

    def _shell(self, command: str, spec: BuildSpec, limits: Limits) -> tuple[Finished, str, str]:
        """Run a command in the folder, with compilers wrapped. Return how it ended, its log, and any denied writes."""
        env, log, out = self._prepare(spec), self._scratch / "log", self._workspace.out
        shared = out.cache / "objects", out.work / MANIFESTS, out.work / LAYOUTS  # a generator writes counts there
        limits = self._workspace.confined(limits, self.folder, self._scratch, *shared)
        argv = [sys.executable, "-IS", str(WRAPPER), str(self._scratch / "plan.json"), command]
        done = self._workspace.runner.run(argv, cwd=self.folder, env=env, stdout=log, stderr=log, limits=limits)
        text = tail(log, 200_000).replace(f"{self.folder}/", "")
        return done, text, self._workspace.denied(self.folder, self._scratch, "" if done.ok else text)

    def _relocated(self, command: str) -> str:
        return os.fsdecode(relocated(os.fsencode(command), self._snapshot.root, self.folder))

    def _invalidate(self, spec: BuildSpec, last: BuildSpec) -> list[Step]:
        """Write the edits, make what they outdate look old, and return the steps that the build must now repeat."""
        edits, names = dict(spec.edits), {name for name, _ in spec.edits + last.edits}
        changed = {name for name, _ in {*spec.edits} ^ {*last.edits}} if spec.edits_like(last) else {*names}
        paths, stale = {str(self.folder / name) for name in changed}, []
        for output, step in self.steps.items():
            is_stale = not spec.compiles_like(last) or not paths.isdisjoint(step.get("reads", ()))
            if step["kind"] == "compile" and is_stale:  # a stamp or a .lo file may stand between source and object
                changed.add(os.path.relpath(os.path.realpath(step["source"]), self.folder))
            if step["kind"] == "header" or not Path(output).is_relative_to(self.folder) or not os.path.isfile(output):
                continue
            if step["kind"] != "compile":
                os.utime(output, ns=(LONG_AGO, LONG_AGO))
            elif is_stale:
                os.unlink(output)
            stale += [step] if is_stale else []
        entries = self._snapshot.entries
        for name in changed:
            if name in names or self.mirror.holds(name):
                content = edits.get(name, entries[name].content)
                self.mirror.put(name, replace(entries[name], content=content, mtime=0))
            elif not name.startswith("../") and (self.folder / name).is_file():
                (self.folder / name).touch()
        return stale

    def _compile_ahead(self, steps: Sequence[Step], spec: BuildSpec, cores: int) -> set[str]:
        """Return the units that it compiled. A failure is left for the build itself to report."""
        if min(cores, len(steps)) < 2 or spec.objects or not self._may_reuse:
            return set()
        lines, listing = [], self.folder.with_suffix(".ahead")
        for number, step in enumerate(steps):
            subject = "-x", step["language"], step["spelled"], "-o", f"{self._scratch}/{number}.o"
            command = shlex.join([step["compiler"], *step["flags"], "-c", *subject])
            lines.append(f"cd {shlex.quote(step['directory'])} && {command}\0")
        listing.write_bytes(os.fsencode("".join(lines)))
        self._shell(f"xargs -0 -n 1 -P {cores} sh -c < {shlex.quote(str(listing))}", spec, Limits())
        return {step["unit"] for step in self._logged("compile") if not step["reused"]}

    def _logged(self, *kinds: str) -> list[Step]:
        steps = map(json.loads, (self._scratch / "steps").read_text().splitlines())
        return [step for step in steps if step["kind"] in kinds]

    def _prepare(self, spec: BuildSpec) -> dict[str, str]:
        """Write the wrapper's plan, and return the environment in which compilers are wrapped."""
        remove(self._scratch)
        self._scratch.mkdir()
        plan, steps = self._scratch / "plan.json", self._scratch / "steps"
        (manifests := self._workspace.out.work / MANIFESTS).mkdir(exist_ok=True)
        sanitize, is_checked = SANITIZE.get(spec.mode, ()), spec.mode != "plain"
        details = {
            "folder": str(self.folder),
            "scratch": str(self._scratch),
            "cache": str(self._workspace.out.cache / "objects"),
            "manifests": str(manifests),
            "may_reuse": self._may_reuse,
            "is_first": spec == ORIGINAL and not os.listdir(self._workspace.out.cache / "objects"),
            "log": str(steps),
            "edited": [str(self.folder / name) for name, _ in spec.edits],
            "only": self._only(spec),
            "canary": driver_text("canary.h") if spec.canary else "",
            "compile_flags": LINE_TABLES + sanitize + FOR_SANITIZERS * bool(sanitize) + KEEP_ALLOCATIONS * is_checked,
            "link_flags": sanitize + spec.link_flags,
            "dropped_link_flags": ("-s", *STATIC * is_checked),
            "objects": dict(spec.objects),
        }
        plan.write_text(json.dumps(details))
        steps.touch()
        inherited = self._workspace.environment(self.folder)
        return {
            **BUILD_DATE,
            **{name: value for name, value in inherited.items() if name not in NOT_INHERITED},
            **self._workspace.intercepting(self._scratch),
            "LOOPPUNCH_CLIENT": self._workspace.client(),
            "CCACHE_DISABLE": "1",
            "LSAN_OPTIONS": "detect_leaks=0",  # a generator that the build compiles and runs may leak
        }

    def _collect(self) -> dict[str, Entry]:
        """Return the files that differ from the snapshot and that a run may need."""
        known, self._collected = self._collected, {}

        def collected(name: str, status: os.stat_result) -> Entry | None:
            if name.endswith(NOT_NEEDED_TO_RUN) or BOOKKEEPING.search(name):
                return None
            if not (entry := known.get((name, stamp(status)))):
                data, root = (self.folder / name).read_bytes(), self._snapshot.root
                entry = replace(file_entry(data, name, status, self._workspace.blobs, self.folder, root), mtime=0)
            return self._collected.setdefault((name, stamp(status)), entry)

        entries = ((name, entry) for name, entry in self._entries(collected) if not BOOKKEEPING.search(name))
        return {name: entry for name, entry in entries if entry != self._snapshot.entries.get(name)}

    def _image(self) -> dict[str, Entry]:
        """Return all that the folder holds, with the times that tell a build what is up to date."""

        def as_it_is(name: str, status: os.stat_result) -> Entry:
            data = (self.folder / name).read_bytes()
            content, names_folder = self._workspace.blobs.put(data), os.fsencode(self.folder) in data
            return Entry("file", content, stat.S_IMODE(status.st_mode), status.st_mtime_ns, False, names_folder)

        entries = dict(self._entries(as_it_is))
        undated = (name for name, entry in entries.items() if entry.kind == "file" and not entry.mtime)
        return entries | {
            name: replace(entries[name], mtime=(self.folder / name).stat().st_mtime_ns) for name in undated
        }

    def _entries(self, of_written: Callable[[str, os.stat_result], Entry | None]) -> Iterator[tuple[str, Entry]]:
        """Yield what the folder holds. `of_written` gives the entry of a file that the build wrote."""
        for name, status in self.mirror.scan():
            if name.partition("/")[0] == ".git":
                continue
            if stat.S_ISDIR(status.st_mode):
                yield name, Entry("folder")
            elif ours := self.mirror.untouched(name, status):
                yield name, ours
            elif stat.S_ISLNK(status.st_mode):
                target = Path(os.path.realpath(path := self.folder / name))
                inside = target.is_relative_to(self.folder)
                yield name, Entry("link", os.path.relpath(target, path.parent) if inside else str(target))
            elif stat.S_ISREG(status.st_mode) and (entry := of_written(name, status)):
                yield name, entry

    def _is_linked(self, name: str, entry: Entry) -> bool:
        """Return whether a file is a program or shared library: one that was linked, or a copy of one."""
        names = {os.path.basename(output) for output, step in self.steps.items() if step["kind"] != "compile"}
        is_named = name == self._project.program or os.path.basename(name) in names
        return entry.kind == "file" and is_named and is_binary_product(head(self.folder / name, 8))

    def _wrong_marks(self, spec: BuildSpec, linked: tuple[str, ...]) -> str | None:
        """Say so if the binaries lack one of the edits, or still hold an earlier one."""
        program = self._project.program
        suspects = [name for name in linked if name == program or ".so" in name or program not in linked]
        held: set[str] = set()
        for name in suspects:
            at_link_time = self.steps.get(str(self.folder / name), {}).get("marks", ())  # strip may remove them
            held |= {*at_link_time, *marks_in((self.folder / name).read_bytes())}
        wanted, binaries = {MARK + content: name for name, content in spec.edits}, " and ".join(suspects)
        if not spec.canary and (missing := sorted(wanted.keys() - held)):
            return (
                f"the build succeeded, but {binaries or 'its result'} does not hold the edit to {wanted[missing[0]]}: "
                "the build overwrites that file, or does not compile and link it"
            )
        if held - wanted.keys():
            return f"the build succeeded, but {binaries} holds code from an earlier build"
        return None
