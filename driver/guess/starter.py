"""A config for a project that has none: as a commented file for `init`, and as bare settings for `tune`."""

import json
import os
import shlex
import shutil
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from looppunch.driver.base.errors import UsageError
from looppunch.driver.base.files import CONFIG_NAME, project_path
from looppunch.driver.base.progress import Progress
from looppunch.driver.execute.session import Options, Session, open_session
from looppunch.driver.guess.builds import UNOPTIMISED, TrialBuild, find_build
from looppunch.driver.guess.project_tests import find_tests
from looppunch.driver.guess.runs import Settings, as_patterns, find_run, input_groups
from looppunch.driver.guess.systems import TEST_PATH, Guess, compile_files, guess_builds, has_main
from looppunch.driver.model.accuracy import Accuracy
from looppunch.driver.model.config import merged, validate
from looppunch.driver.storage.output_dir import remembered_flags

PLACEHOLDER_PROGRAM = "./program"
MOST_PROGRAMS = 3


@dataclass(frozen=True)
class Draft:
    """`left` is what the user must still fill in; `notes` are worth knowing. `failing_tests` is a command."""

    system: str
    programs: list[str]
    settings: Settings
    left: list[str]
    notes: list[str]
    failing_tests: str | None = None


def draft(root: Path, build: str | None, progress: Progress) -> Draft:
    with _open(root, {}, progress) as session:
        guesses = [Guess("given", build)] if build else guess_builds(root)
        trial = find_build(session.host, guesses, progress, None)
        settings: Settings = {"build": trial.guess.command, "run": PLACEHOLDER_PROGRAM}
        if trial.problem:
            return Draft(trial.guess.system, [], settings, [f"build: {trial.problem}", "run: name the program."], [])
        runs = []
        # A test runs without arguments, and would be taken in place of a program that only lacks its inputs.
        fallbacks = [name for name in trial.programs[1:] if not TEST_PATH.search(name)]
        for program in [trial.programs[0], *fallbacks][:MOST_PROGRAMS]:
            progress.stage(f"Running {program}")
            runs.append(find_run(session.host, trial, program, {}))
            if runs[-1].works:
                break
        progress.stage("Trying the project's tests")
        tests = find_tests(session.host, trial)
    run = runs[-1] if runs[-1].works else runs[0]
    settings |= run.settings
    settings |= (
        {"inputs": {k: as_patterns(root, v) for k, v in settings["inputs"].items()}} if "inputs" in settings else {}
    )
    notes, failing = _doubts(trial), None
    if tests and tests[1]:
        settings["tests"] = tests[0]
    elif tests:
        notes.append(
            f"`{(failing := tests[0])}` does not pass on the original within a minute, so `tests` is left out."
        )
    if run.rejected:
        notes.append(f"These are left out of the inputs, since the run fails on them: {', '.join(run.rejected)}.")
    if others := [name for name in trial.programs if f"./{name}" != shlex.split(settings["run"])[0]]:
        notes.append(f"The build also makes {', '.join(others[:8])}. To tune one of those, change `run`.")
    if not run.works and "inputs" not in settings and (data := next(input_groups(session.project.snapshot), None)):
        notes.append(f"These look like inputs: {', '.join(name for names in data.values() for name in names)}.")
    if run.works and sum(map(len, run.settings.get("inputs", {}).values())) < 2:
        notes.append("There are no test inputs, so nothing will show that the bound holds on others.")
    return Draft(trial.guess.system, trial.programs, settings, run.left, notes, failing)


def render(found: Draft) -> str:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("looppunch.templates", "config"),
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["toml"] = lambda value: json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
    accuracy = Accuracy.model_validate(found.settings.get("accuracy", {}))
    left = ["".join(filter(str.isprintable, line.expandtabs())) for each in found.left for line in each.splitlines()]
    return environment.get_template("looppunch.toml.j2").render(
        found.settings, accuracy=accuracy, left=left, failing_tests=found.failing_tests
    )


def complete(root: Path, files: Sequence[str], given: Mapping[str, Any], progress: Progress, fresh: bool) -> Settings:
    """`given`, with what a tune without a config needs beside it: `build`, and for `files` also `run`."""
    if (root / CONFIG_NAME).exists():
        if files:
            raise UsageError(
                f"{CONFIG_NAME} says what to build, so name no file. To tune only the loops of {files[0]}, "
                f'set include = ["{files[0]}"] under [loops]'
            )
        return dict(given)
    if not files and ("build" in given or "run" not in given):
        return dict(given)
    known = {} if files or fresh else remembered_flags(root)
    if "build" in known and known.get("run") == given.get("run"):
        return {"build": known["build"], **given}
    with _open(root, given, progress) as session:
        program = _program(root, session.config.words[0]) if "run" in given else None
        trial = find_build(session.host, _guesses(root, files, given, program), progress, program)
        if trial.problem:
            raise type(trial.problem)(f"{trial.problem}\nThat command was a guess; give the right one with --build.")
        settings = dict(given) if "run" in given else _run_of(session, trial, given)
    progress.say(f"Building with: {trial.guess.command}")
    for note in _doubts(trial):
        progress.say(f"Note: {note}")
    return settings | {"build": trial.guess.command}


def _doubts(trial: TrialBuild) -> list[str]:
    notes = [f"{name} {UNOPTIMISED}. Make the build pass -O2." for name in trial.unoptimised[:1]]
    if own := [each.command for each in trial.passed_over if each.system != trial.guess.system]:
        notes.append(f"`{own[0]}` failed or did not make the program, so the build may lack flags that it sets.")
    return notes


def _open(root: Path, given: Mapping[str, Any], progress: Progress) -> AbstractContextManager[Session]:
    """A session on a stand-in config, in which `given` is checked before anything is built."""
    run = PLACEHOLDER_PROGRAM + " {input}" * ("inputs" in given)
    config = validate(merged({"build": "true", "run": run}, given), "the options")
    return open_session(root, Options(progress=progress), config)


def _program(root: Path, word: str) -> str | None:
    """The file that the build must make; none where `run` starts a script or an installed tool."""
    path = root / word
    if path.is_file():
        with path.open("rb") as file:
            if file.read(2) == b"#!":
                return None
    if "/" not in word and shutil.which(word) and not (root / f"{word}.c").exists():
        return None
    name = os.path.relpath(path, root)
    return None if name.startswith("../") else name


def _guesses(root: Path, files: Sequence[str], given: Mapping[str, Any], program: str | None) -> Iterable[Guess]:
    names = [project_path(root, name) for name in files]
    if wrong := [name for name in names if not name.endswith(".c") or not (root / name).is_file()]:
        raise UsageError(f"{wrong[0]} is no C file. For a project, run `looppunch init` in its folder")
    if names and not any(has_main(root / name) for name in names):
        raise UsageError(f"{names[0]} has no main. Name the program's other C files too, or run `looppunch init`")
    if "build" in given:
        return [Guess("given", given["build"])]
    return [compile_files(root, names, program)] if names else guess_builds(root, program)


def _run_of(session: Session, trial: TrialBuild, given: Mapping[str, Any]) -> Settings:
    """A run that was only too slow to try is left for the tune itself to judge."""
    run = find_run(session.host, trial, trial.programs[0], given)
    if run.left and not run.is_slow:
        flags = 'The flags are --run "./prog ARGUMENTS", --train, --stdin, --output and --read; or run `looppunch init`'
        raise UsageError(f"{run.left[0]}\n{flags}")
    read = run.settings.get("accuracy", {}).get("read", "numbers")
    session.progress.say(f"Running as: {run.settings['run']}; reading {run.settings.get('output', 'stdout')} as {read}")
    return run.settings
