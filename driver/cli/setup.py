"""The commands that set a project up and check it: init, doctor and check."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

import looppunch
from looppunch.driver.base.errors import UsageError
from looppunch.driver.cli.live import live_progress
from looppunch.driver.cli.options import Jobs, Json, Specs, parse_bound, print_outcome


def init(
    build: Annotated[str | None, Option(metavar="COMMAND", help="The build command, in place of a guess.")] = None,
    force: Annotated[bool, Option("--force", help="Replace looppunch.toml if it exists.")] = False,
    as_json: Json = False,
) -> None:
    """Write a commented looppunch.toml for this project."""
    from looppunch.driver.cli.printing import print_starter

    with live_progress() as progress:
        starter = looppunch.init(build=build, force=force, progress=progress)
    print_outcome(starter, as_json, print_starter)


def doctor(as_json: Json = False) -> None:
    """Check the tools, the build, the run and the output."""
    from looppunch.driver.cli.printing import print_diagnosis

    with live_progress() as progress:
        diagnosis = looppunch.doctor(progress=progress)
    print_outcome(diagnosis, as_json, print_diagnosis)
    raise Exit(diagnosis.status)


def check(
    words: Annotated[
        list[str] | None,
        Argument(metavar="[SELECTION]", help="`best` (the default), an id, or a saved file.", show_default=False),
    ] = None,
    specs: Specs = None,
    inputs: Annotated[
        list[str] | None, Option("--input", metavar="GLOB...", help="Inputs in place of the config's. Repeatable.")
    ] = None,
    bound: Annotated[str | None, Option(metavar="B", help="Default: the one that it was tuned for.")] = None,
    save: Annotated[Path | None, Option(metavar="FILE", help="Write the variant to a file, if it holds.")] = None,
    jobs: Jobs = None,
    as_json: Json = False,
) -> None:
    """Measure a variant again; fail if its bound no longer holds."""
    from looppunch.driver.cli.printing import print_check

    selection, more = _split(words or [], bool(inputs), bool(specs))
    with live_progress() as progress:
        checked = looppunch.check(
            selection,
            loops=specs or (),
            inputs=[*(inputs or ()), *more],
            bound=None if bound is None else parse_bound(bound),
            save=save,
            jobs=jobs,
            progress=progress,
        )
        if save and not checked.saved:
            progress.say(f"{save} is not written, since the check fails.")
    print_outcome(checked, as_json, print_check)
    raise Exit(0 if checked.holds else 1)


def _split(words: list[str], has_inputs: bool, has_specs: bool) -> tuple[str | None, list[str]]:
    """Tell the selection from inputs: of the words that `--input data/*` expands to, all but one arrive here."""
    from looppunch.driver.storage.variant_file import is_saved_variant

    more = [word for word in words if has_inputs and word != "best" and Path(word).exists()]
    more = [word for word in more if has_specs or not is_saved_variant(Path(word))]
    chosen = [word for word in words if word not in more]
    if len(chosen) > 1:
        raise UsageError(f"check takes one variant, not {' and '.join(chosen[:2])}; inputs go after --input")
    return next(iter(chosen), None), more
