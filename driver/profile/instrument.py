"""Builds the program from its layouts, in which every statement, also of a macro, has a line of its own."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from looppunch.driver.base.errors import MissingToolError
from looppunch.driver.base.parallel import in_parallel
from looppunch.driver.build.build_dir import LAYOUTS, LINE_TABLES, BuildSpec, Built
from looppunch.driver.build.survey import UnitLayout
from looppunch.driver.build.workspace import Workspace
from looppunch.driver.measure.host import Host
from looppunch.driver.profile.assembly import FUNCTION
from looppunch.driver.profile.gcov import is_clang
from looppunch.driver.profile.trace import base_name

NOT_FOR_LAYOUTS = re.compile(r"-flto|-fprofile|--coverage|-ftest-coverage|-Werror|-pedantic-errors|-g|-save-temps")
PREPROCESSING = ("-include", "-imacros", "-include-pch")


@dataclass(frozen=True)
class ProfiledUnit:
    """A unit that is compiled for a profile. Its files are named `stem`, with any suffix."""

    source: UnitLayout
    stem: Path
    workspace: Workspace
    is_llvm: bool

    def file(self, suffix: str) -> Path:
        return self.stem.with_suffix(suffix)

    @cached_property
    def command(self) -> list[str]:
        """The project's own compiler and flags, less those that preprocess or that disturb a profile."""
        words, flags = iter(self.source.unit.flags), []
        for word in words:
            if word in PREPROCESSING:
                next(words, None)
            elif not NOT_FOR_LAYOUTS.match(word):
                flags.append(word)
        return [*self.source.unit.compiler, *flags, "-w", *LINE_TABLES]

    def compile(self, flags: Sequence[str], source: str, target: str) -> str | None:
        """Compile the file with one suffix into that with another, and return the compiler's complaint if it fails."""
        argv = [*self.command, *flags, str(self.file(source)), "-o", str(self.file(target))]
        status, _, complaint = self.workspace.tool(argv, self.stem.parent)
        return complaint if status else None


def compile_all(
    host: Host, units: Sequence[UnitLayout], to_assembly: Callable[[ProfiledUnit], str | None], jobs: int
) -> tuple[list[ProfiledUnit], list[str]]:
    """Return the units that compile, and a note on each that does not. `to_assembly` writes .s, or complains."""
    workspace, runner = host.workspace, host.workspace.runner
    (folder := workspace.out.work / LAYOUTS).mkdir(exist_ok=True)
    is_llvm = {compiler: is_clang(workspace, compiler) for compiler in {each.unit.compiler for each in units}}
    planned = [ProfiledUnit(u, folder / f"u{n}", workspace, is_llvm[u.unit.compiler]) for n, u in enumerate(units)]
    planned.sort(key=lambda each: -len(each.source.layout.text))
    complaints = in_parallel(lambda u: to_assembly(u) or u.compile(["-c"], ".s", ".o"), planned, jobs, runner.cancel)
    notes = [
        f"{each.source.unit.source.name} is missing from the profile: {complaint.strip()[-300:]}"
        for each, complaint in zip(planned, complaints, strict=True)
        if complaint
    ]
    return [each for each, complaint in zip(planned, complaints, strict=True) if not complaint], notes


def defined_functions(units: Sequence[ProfiledUnit]) -> set[str]:
    texts = (each.file(".s").read_text(errors="replace") for each in units)
    return {base_name(name) for text in texts for name in FUNCTION.findall(text)}


def link(host: Host, units: Sequence[ProfiledUnit], link_flags: tuple[str, ...] = ()) -> Built:
    """Run the project's build with these units' objects in place of its own."""
    objects = tuple((each.source.key, str(each.file(".o"))) for each in units)
    built = host.builder.build_anew(BuildSpec(objects=objects, link_flags=link_flags))
    if built.problem:
        raise MissingToolError(
            f"the original builds, but not for profiling: {built.problem}.\n{built.log_end(12)}"
            "With clang, install its profiling runtime: apt-get install libclang-rt-dev"
        )
    return built
