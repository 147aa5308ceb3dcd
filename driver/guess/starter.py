"""A config for a project that has none: as a commented file for `init`, and as bare settings for `tune`."""

import json
import os
import shlex
import shutil
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from looppunch.driver.base.errors import UsageError
from looppunch.driver.base.files import CONFIG_NAME, project_path
from looppunch.driver.base.progress import Progress
from looppunch.driver.build.inputs import find_inputs
from looppunch.driver.execute.session import Options, Session, open_session
from looppunch.driver.guess import accuracy
from looppunch.driver.guess.builds import UNOPTIMISED, TrialBuild, find_build
from looppunch.driver.guess.project_tests import find_tests
from looppunch.driver.guess.runs import guess_run
from looppunch.driver.guess.systems import Guess, compile_files, guess_builds, has_main
from looppunch.driver.guess.trials import Settings
from looppunch.driver.guess.typed import Typed, read_command, settings_of
from looppunch.driver.model.config import Inputs, merged, validate
from looppunch.driver.storage.output_dir import remembered_flags

PLACEHOLDER_PROGRAM = "./program"
SAY_IT = "looppunch init --force -- ./program ARGUMENTS"


@dataclass(frozen=True)
class Draft:
    """`left` is what the user must still fill in; `notes` are worth knowing. `failing_tests` is a command."""

    system: str
    programs: list[str]
    settings: Settings
    left: list[str]
    notes: list[str]
    guesses: list[str]  # the keys that the user did not give
    failing_tests: str | None = None
    on_accuracy: Sequence[str] = ()


def draft(root: Path, build: str | None, command: Sequence[str], progress: Progress) -> Draft:
    typed = read_command(command) if command else None
    with _open(root, {}, progress) as session:
        program = _program(root, typed.words[0]) if typed else None
        trial = find_build(
            session.host, [Guess("given", build)] if build else guess_builds(root, program), progress, program
        )
        if trial.problem:
            run = shlex.join(typed.words) if typed else PLACEHOLDER_PROGRAM
            left = [f"build: {trial.problem}", f"Then write the rest: {SAY_IT}"]
            return Draft(
                trial.guess.system, [], {"build": trial.guess.command, "run": run}, left, [], ["build"] * (not build)
            )
        progress.stage("Running the program")
        found = settings_of(trial, _starting_ours(trial, typed)) if typed else guess_run(trial, {})
        progress.stage("Trying the project's tests")
        tests, passes = find_tests(trial) or (None, False)
    settings = {"build": trial.guess.command, **found.settings, **({"tests": tests} if passes else {})}
    notes, left = [*_doubts(trial), *found.notes, *found.on_accuracy], list(found.left)
    if tests and not passes:
        notes.append(f"`{tests}` does not pass on the original within a minute, so `tests` is left out.")
    if found.works and not find_inputs(root, Inputs.model_validate(settings.get("inputs", {})))[1]:
        notes.append("There are no test inputs, so nothing will show that the bound holds on others.")
    if not typed:
        others = f" The build also makes {', '.join(trial.programs[1:9])}." * (len(trial.programs) > 1)
        left.append(f"run: this is a guess.{others} If it is wrong, say it as you would type it: {SAY_IT}")
    given = {
        "env",
        *["build"] * bool(build),
        *["run", "stdin"] * bool(typed),
        *["output"] * ("{output" in settings["run"] and bool(typed)),
    }
    guesses = [key for key in settings if key not in given]
    return Draft(trial.guess.system, trial.programs, settings, left, notes, guesses, tests, found.on_accuracy)


def _starting_ours(trial: TrialBuild, typed: Typed) -> Typed:
    """Return the command with the program that the build makes, in place of an installed or older one of that name."""
    start, entries = os.path.normpath(typed.words[0]), trial.workspace.project.snapshot.entries
    is_ours = start in trial.built.files or (
        "/" in typed.words[0] and start in entries and not _program(trial.workspace.project.snapshot.root, start)
    )
    namesakes = [start] if is_ours else [name for name in trial.programs if Path(name).name == Path(start).name]
    return replace(typed, words=[f"./{namesakes[0]}", *typed.words[1:]]) if namesakes else typed


def render(found: Draft) -> str:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("looppunch.templates", "config"),
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["toml"] = lambda value: json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
    left = ["".join(filter(str.isprintable, line.expandtabs())) for each in found.left for line in each.splitlines()]
    return environment.get_template("looppunch.toml.j2").render(
        found.settings,
        accuracy=accuracy.render(found.settings.get("accuracy", {}), list(found.on_accuracy)),
        left=left,
        guesses=found.guesses,
        failing_tests=found.failing_tests,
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
    run = guess_run(trial, given)
    if run.left and not run.is_slow:
        flags = 'The flags are --run "./prog ARGUMENTS", --train, --stdin, --output and --read; or run `looppunch init`'
        raise UsageError(f"{run.left[0]}\n{flags}")
    read = run.settings.get("accuracy", {}).get("read", "numbers")
    session.progress.say(f"Running as: {run.settings['run']}; reading {run.settings.get('output', 'stdout')} as {read}")
    return run.settings
