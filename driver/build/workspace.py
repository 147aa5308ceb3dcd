"""What building and running share on one host: the project, its files, a runner and the preloaded library."""

import copy
import os
import shutil
import tempfile
import threading
import weakref
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

from looppunch.driver.base.blobs import Blobs, digest
from looppunch.driver.base.errors import MissingToolError
from looppunch.driver.base.runner import Limits, Runner
from looppunch.driver.build.confinement import denied_writes, writable_paths
from looppunch.driver.build.project import Project
from looppunch.driver.build.snapshot import Entry, into_copy, names_project
from looppunch.driver.model.config import Config
from looppunch.driver.storage.output_dir import OutputDir

DENIED = ".denied"
NOT_PASSED_ON = ("LOOPPUNCH_", "GCOV_")  # they would send a profile's counts elsewhere


class Image(NamedTuple):
    """A build directory after a build: what it holds, and the compiler wrapper's log as JSON."""

    folder: Path
    edits: tuple[tuple[str, str], ...]
    canary: bool
    entries: dict[str, Entry]
    steps: str


def host_compiler() -> str:
    for name in ("cc", "gcc", "clang"):
        if path := shutil.which(name):
            return path
    raise MissingToolError("no C compiler is on PATH. Install one: apt-get install gcc (or dnf install gcc)")


def driver_text(name: str) -> str:
    """Return a file of templates/driver."""
    return files("looppunch.templates").joinpath("driver", name).read_text()


class Workspace:
    """Thread-safe. `tally` counts the builds, runs and Valgrind runs."""

    def __init__(self, project: Project, out: OutputDir) -> None:
        self.project = project
        self.out = out
        self.blobs = Blobs(out.cache / "blobs")
        self.runner = Runner(out.work)
        self.tally: Counter[str] = Counter()
        self.images: dict[str, Image] = {}  # of the first build in each mode, from which others start
        self._lock = threading.Lock()
        self._root, inherited = project.snapshot.root, {**os.environ, **project.variables}
        self._variables = {n: v for n, v in inherited.items() if v is not None and not n.startswith(NOT_PASSED_ON)}
        self._naming_project = [name for name, value in self._variables.items() if names_project(value, self._root)]

    def with_config(self, config: Config) -> "Workspace":
        other = copy.copy(self)
        other.project, other.images = replace(self.project, config=config), {}
        return other

    def count(self, what: str) -> None:
        with self._lock:
            self.tally[what] += 1

    def drain(self) -> Counter[str]:
        """Return the tally, and start it afresh."""
        with self._lock:
            tally, self.tally = self.tally, Counter()
        return tally

    def environment(self, folder: Path) -> dict[str, str]:
        """Return the user's variables, for a command in the copy at `folder`."""
        moved = {name: into_copy(self._variables[name], self._root, folder) for name in self._naming_project}
        return self._variables | moved | {"PWD": str(folder)}

    def intercepting(self, scratch: Path) -> dict[str, str]:
        """Return the variables that preload templates/driver/intercept.c, for a command with this scratch folder."""
        with self._lock:
            library = self._interceptor
        return {
            "TMPDIR": str(scratch),
            "LOOPPUNCH_DENIED": str(scratch / DENIED),
            "LD_PRELOAD": f"{library} {os.environ.get('LD_PRELOAD', '')}".strip(),
            "ASAN_OPTIONS": f"verify_asan_link_order=0:{os.environ.get('ASAN_OPTIONS', '')}",
        }

    def confined(self, limits: Limits, *own: Path) -> Limits:
        """Return limits under which a command writes only in these folders, and where the config allows."""
        return replace(limits, writable=writable_paths(self.project.config, self._root, own))

    def tool(self, argv: Sequence[str], cwd: Path | None = None) -> tuple[int, str, str]:
        """Return the status, stdout and stderr of a compiler or the like, which may write only in the work folder."""
        env = os.environ | {"CCACHE_DISABLE": "1", "LC_ALL": "C"}
        return self.runner.capture(argv, cwd, env, self.confined(Limits(), self.out.work))

    def denied(self, copy: Path, scratch: Path, said: str) -> str:
        """Return a sentence on the writes that a command in that copy was denied, or nothing."""
        return denied_writes(scratch / DENIED, said, self._root, copy)

    @cached_property
    def _interceptor(self) -> str:
        library = self._compiled("intercept", "-shared", "-fPIC", "-ldl")
        if " " not in library and ":" not in library:  # LD_PRELOAD has no way to quote these
            return library
        folder = tempfile.mkdtemp(prefix="looppunch-", dir="/tmp")
        weakref.finalize(self.runner, shutil.rmtree, folder, ignore_errors=True)
        os.symlink(library, f"{folder}/intercept.so")
        return f"{folder}/intercept.so"

    def client(self) -> str:
        """Return the program that takes the compiler's place in a build."""
        with self._lock:
            return self._compiled("client")

    def _compiled(self, name: str, *flags: str) -> str:
        """Return the path of what a C file of templates/driver compiles to."""
        text = driver_text(f"{name}.c")
        binary = self.out.cache / f"{name}-{digest(text.encode())[:12]}-{os.uname().machine}.bin"
        if not binary.exists():
            source = self.out.work / f"{name}.c"
            source.write_text(text)
            argv = [host_compiler(), "-w", str(source), "-o", f"{source}.bin", *flags]
            status, _, complaint = self.tool(argv)
            if status:
                raise MissingToolError(
                    f"{argv[0]} cannot build a small program. Install the C library's headers: "
                    f"apt-get install libc6-dev\n{complaint}"
                )
            os.replace(f"{source}.bin", binary)
        return str(binary)
