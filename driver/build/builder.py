"""Builds each spec once in a command, in whichever build directory is free.

A finished build is not kept for later commands, since it may depend on anything: a variable, a library, the date. Only
its objects are, each under its preprocessed text.
"""

import re
import threading
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from looppunch.driver.base.cost import metered
from looppunch.driver.base.errors import MissingToolError, OriginalError
from looppunch.driver.base.parallel import FolderPool
from looppunch.driver.build.build_dir import ORIGINAL, BuildDir, BuildSpec, Built
from looppunch.driver.build.snapshot import BUILD_DIRS
from looppunch.driver.build.workspace import Workspace

COMMAND_NOT_FOUND = 127


class Builder:
    """Thread-safe. The builds under way share `cores`."""

    def __init__(self, workspace: Workspace, *, cores: int = 1) -> None:
        self.workspace = workspace
        self.dirs = FolderPool(workspace.out.work / BUILD_DIRS, partial(BuildDir, workspace))
        self._cores = cores
        self._locks: defaultdict[BuildSpec, threading.Lock] = defaultdict(threading.Lock)
        self._builds: dict[BuildSpec, Built] = {}

    def build(self, spec: BuildSpec = ORIGINAL) -> Built:
        """Return the build. Only the original's failure is raised."""
        with self._locks[spec]:
            if spec not in self._builds:
                self.remember(spec, self.build_anew(spec))
            return self._builds[spec]

    def build_anew(self, spec: BuildSpec) -> Built:
        with metered() as cost, self.dirs.borrow(lambda each: each.suits(spec)) as build_dir:
            built = build_dir.build(spec, cores=self._cores // self.dirs.lent)
        return replace(built, cpu=cost.seconds)

    def cost_of(self, spec: BuildSpec) -> float:
        """Return the CPU seconds that a build took; 0 if this host has not needed it."""
        return self._builds[spec].cpu if spec in self._builds else 0

    def remember(self, spec: BuildSpec, built: Built) -> None:
        if built.problem and spec == ORIGINAL:
            raise original_failed(built, self.workspace.project.config.build)
        self._builds[spec] = replace(built, log=built.log[-20_000:])

    def binaries(self, built: Built) -> Iterator[bytes]:
        """Yield the content of a build's executables and shared libraries."""
        return (self.workspace.blobs.read(built.files[name].content) for name in built.linked)


def original_failed(built: Built, command: str) -> OriginalError | MissingToolError:
    """Return the error for an original that does not build, with its log and the likely remedy."""
    last = built.log_end(25)
    shown = f"the original does not build: {built.problem}.\n  $ {command}\n{last}"
    if built.denied:
        return OriginalError(shown + built.denied)
    if built.status == COMMAND_NOT_FOUND or f"Error {COMMAND_NOT_FOUND}" in last:
        return MissingToolError(shown + "Install the missing program, or correct `build`.")
    if re.search(r"\.\./.*(No such file|not found)|No rule to make target '\.\./", last):
        shown += "The build runs in a copy of this folder, so it cannot reach ../; run looppunch from the top folder.\n"
    if re.search(r"\b(git|hg|svn)\b", last):
        shown += "The build runs in a copy, which has git's history but no submodule's, no .hg and no .svn.\n"
    return OriginalError(shown + "Make that command work in the project's root, or correct `build`.")
