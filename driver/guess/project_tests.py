"""Guesses the command that runs a project's own tests, from what its build has made, and tries it."""

import os
import re
import shlex

from looppunch.driver.base.runner import Limits
from looppunch.driver.build.build_dir import ORIGINAL, BuildDir
from looppunch.driver.build.snapshot import BUILD_DIRS
from looppunch.driver.guess.builds import TrialBuild
from looppunch.driver.guess.systems import MAKEFILES

SECONDS = 60


def find_tests(trial: TrialBuild) -> tuple[str, bool] | None:
    """Return the command, if the project seems to have one, and whether the original passes it in time."""
    workspace = trial.workspace
    entries = {**workspace.project.snapshot.entries, **trial.built.files}
    files = {name: entry.content for name, entry in entries.items() if entry.kind == "file"}

    def folders_with(*names: str, holding: bytes = b"") -> list[str]:
        """Return the folders that have such a file, the topmost first."""
        paths = sorted((each for each in files if any(f"/{each}".endswith(f"/{n}") for n in names)), key=len)
        found = (each for each in paths if re.search(holding, workspace.blobs.read(files[each]), re.MULTILINE))
        return [shlex.quote(os.path.dirname(each) or ".") for each in found]

    commands = []
    if folders_with("CTestTestfile.cmake", holding=rb"^add_test"):
        top = folders_with("CTestTestfile.cmake")[0]
        commands.append(f"cmake --build {top} && ctest --test-dir {top} --output-on-failure")
    commands += [
        f"meson test -C {os.path.dirname(each)}" for each in folders_with("intro-tests.json", holding=rb"name")
    ]
    for target in ("check", "test", "tests"):
        commands += [f"make {target}"] * ("." in folders_with(*MAKEFILES, holding=rb"^%s\s*:" % target.encode()))
    if not commands:
        return None
    build_dir = BuildDir(workspace, workspace.out.work / BUILD_DIRS / "try")
    is_built = not build_dir.build(ORIGINAL).problem
    return commands[0], is_built and build_dir.run_tests(commands[0], ORIGINAL, Limits(SECONDS))[0].ok
