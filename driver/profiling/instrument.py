"""Builds the program from its layouts, in which every statement, also of a macro, has a line of its own."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from looppunch.driver.building.slot import LINE_TABLES, Built, Flavour, Request
from looppunch.driver.building.survey import LaidOut
from looppunch.driver.errors import MissingToolError
from looppunch.driver.execution.executor import in_parallel
from looppunch.driver.measuring.workshop import Workshop

NOT_FOR_LAYOUTS = re.compile(r"-flto|-fprofile|--coverage|-ftest-coverage|-Werror|-pedantic-errors|-g|-save-temps")
PREPROCESSING = ("-include", "-imacros", "-include-pch")


@dataclass(frozen=True)
class Compiled:
    """Files with this `stem` belong to the unit: .i, .s, .o, and what coverage adds."""

    laid_out: LaidOut
    stem: Path

    def file(self, suffix: str) -> Path:
        return self.stem.with_suffix(suffix)


def compiler_line(laid_out: LaidOut) -> list[str]:
    words, flags = iter(laid_out.unit.flags), []
    for word in words:
        if word in PREPROCESSING:
            next(words, None)
        elif not NOT_FOR_LAYOUTS.match(word):
            flags.append(word)
    return [*laid_out.unit.compiler, *flags, "-w", *LINE_TABLES]


def is_clang(workshop: Workshop, compiler: Sequence[str]) -> bool:
    return "clang" in workshop.runner.capture([*compiler, "--version"], workshop.home.work)[1]


def assemble(workshop: Workshop, each: Compiled, suffix: str) -> str | None:
    """Returns any complaint."""
    argv = [*compiler_line(each.laid_out), "-c", str(each.file(suffix)), "-o", str(each.file(".o"))]
    status, _, complaint = workshop.runner.capture(argv, each.stem.parent)
    return complaint if status else None


def compile_all(
    workshop: Workshop, units: Sequence[LaidOut], compile_one: Callable[[Compiled], str | None], jobs: int
) -> tuple[list[Compiled], list[str]]:
    """`compile_one` returns the compiler's complaint, if any. Such a unit is left out of the profile, with a note."""
    folder = workshop.home.work / "layouts"
    folder.mkdir(exist_ok=True)
    planned = [Compiled(unit, folder / f"u{number}") for number, unit in enumerate(units)]
    planned.sort(key=lambda each: -len(each.laid_out.layout.text))
    complaints = dict(
        zip(range(len(planned)), in_parallel(compile_one, planned, jobs, workshop.runner.cancel), strict=True)
    )
    notes = [
        f"{planned[index].laid_out.unit.source.name} is missing from the profile: {complaint.strip()[-300:]}"
        for index, complaint in complaints.items()
        if complaint is not None
    ]
    return [each for index, each in enumerate(planned) if complaints[index] is None], notes


def link(workshop: Workshop, compiled: Sequence[Compiled], link_flags: tuple[str, ...]) -> Built:
    objects = {each.laid_out.key: str(each.file(".o")) for each in compiled}
    with workshop.slots.borrow() as slot:
        built = slot.build(Request(flavour=Flavour(link_flags=link_flags, objects=objects)))
    workshop.count("builds")
    if built.problem:
        workshop.home.require_space()
        hint = "With clang, install its profiling runtime: apt-get install libclang-rt-dev"
        last = "\n".join("    " + line for line in built.log.splitlines()[-12:])
        raise MissingToolError(f"the original builds, but not for profiling: {built.problem}.\n{last}\n{hint}")
    return built
