"""The commands that set a project up and check it: init and doctor."""

import os
from typing import Annotated

from typer import Argument, Exit, Option

import looppunch
from looppunch.driver.cli.live import live_progress
from looppunch.driver.cli.options import Json, print_outcome


def init(
    words: Annotated[
        list[str] | None,
        Argument(metavar="[-- COMMAND...]", help="One run of the program, as you would type it.", show_default=False),
    ] = None,
    build: Annotated[str | None, Option(metavar="COMMAND", help="The build command, in place of a guess.")] = None,
    force: Annotated[bool, Option("--force", help="Replace looppunch.toml if it exists.")] = False,
    as_json: Json = False,
) -> None:
    """Write a commented looppunch.toml for this project."""
    from looppunch.driver.cli.printing import print_starter

    for number, operator in enumerate("<>"):  # the shell has taken those parts of the command
        if words and os.path.isfile(path := os.path.realpath(f"/proc/self/fd/{number}")):
            words = [*words, operator, path]
    with live_progress() as progress:
        starter = looppunch.init(words or (), build=build, force=force, progress=progress)
    print_outcome(starter, as_json, print_starter)


def doctor(as_json: Json = False) -> None:
    """Check the tools, the build, the run and the output."""
    from looppunch.driver.cli.printing import print_diagnosis

    with live_progress() as progress:
        diagnosis = looppunch.doctor(progress=progress)
    print_outcome(diagnosis, as_json, print_diagnosis)
    raise Exit(diagnosis.status)
