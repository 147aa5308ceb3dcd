"""Tries guessed build commands in a copy of the tree, and sees what they really make."""

import os
import re
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from looppunch.driver.base.errors import LooppunchError, OriginalError, UsageError
from looppunch.driver.base.progress import Progress
from looppunch.driver.build.build_dir import ORIGINAL, BuildDir, Built
from looppunch.driver.build.builder import original_failed
from looppunch.driver.build.snapshot import BUILD_DIRS
from looppunch.driver.build.workspace import Workspace
from looppunch.driver.build.wrapper.arguments import UNITS
from looppunch.driver.guess.systems import Guess, likeliest
from looppunch.driver.measure.host import Host

NOT_A_PROGRAM = re.compile(r"(^|/)(CMakeFiles|meson-private)/|\.so(\.|$)")
UNOPTIMISED = "is compiled without optimisation, so its speedups would not carry over to a release build"


@dataclass(frozen=True)
class TrialBuild:
    """`programs` has the likeliest first. `problem` is set where there is none. `passed_over` guesses failed."""

    guess: Guess
    workspace: Workspace
    built: Built
    programs: list[str]
    sources: list[str]
    unoptimised: list[str]
    compiler: str
    problem: LooppunchError | None
    passed_over: tuple[Guess, ...] = ()


def is_optimised(flags: Sequence[str]) -> bool:
    return [flag for flag in flags if flag.startswith("-O")][-1:] not in ([], ["-O0"], ["-Og"])


def find_build(host: Host, guesses: Iterable[Guess], progress: Progress, program: str | None) -> TrialBuild:
    """Return the first guess that makes a program, or one with `program`'s name; else the one that got furthest."""
    failed = []
    for guess in guesses:
        progress.stage(f"Trying {guess.command}")
        trial = _build(host, guess, program)
        if trial.problem:
            failed.append(trial)
            continue
        if trial.unoptimised and guess.system in ("Make", "configure"):
            # CC rather than CFLAGS, which often holds the -I and -D that the build needs.
            command = f"{guess.command} CC={shlex.quote(f'{trial.compiler} -O2')}"
            better = _build(host, replace(guess, command=command), program)
            if not better.problem and len(better.unoptimised) < len(trial.unoptimised):
                trial = better
        return replace(trial, passed_over=tuple(each.guess for each in failed))
    if not failed:
        raise UsageError(
            f"found no Makefile, CMakeLists.txt, meson.build, configure or C file with a main in "
            f"{host.project.snapshot.root}.\nRun looppunch in the project's top folder, or give the command, as "
            'in --build "sh build.sh"'
        )
    return max(failed, key=lambda trial: len(trial.sources))


def _build(host: Host, guess: Guess, program: str | None) -> TrialBuild:
    project, folder = host.project, host.workspace.out.work / BUILD_DIRS / "try"
    workspace = host.workspace.with_config(project.config.model_copy(update={"build": guess.command}))
    build_dir = BuildDir(workspace, folder)
    built = build_dir.build(ORIGINAL)
    steps = {
        os.path.relpath(Path(step["directory"], step["source"]), folder): step
        for step in build_dir.steps.values()
        if step["kind"] == "compile" and step["language"] in UNITS.values()
    }
    sources = [name for name in steps if name in project.snapshot.entries]
    made = [re.sub(r"(^|/)\.libs/(lt-)?", r"\1", name) for name in built.linked if not NOT_A_PROGRAM.search(name)]
    programs = likeliest(project.snapshot.root, [name for name in made if name in built.files], program)
    problem: LooppunchError | None = None
    if built.problem:
        problem = original_failed(built, guess.command)
    elif not programs or (program and program not in built.files and Path(program).name != Path(programs[0]).name):
        lack = f"{', '.join(programs[:5])}, not {program}" if programs else "no executable"
        problem = OriginalError(
            f"the build makes {lack}.\n  $ {guess.command}\n"
            "`build` must compile the program that `run` starts; a library needs a small program that calls it."
        )
    unoptimised = [name for name in sources if not is_optimised(steps[name]["flags"])]
    compiler = Path(steps[sources[0]]["compiler"]).name if sources else "cc"
    return TrialBuild(guess, workspace, built, programs, sources, unoptimised, compiler, problem)
