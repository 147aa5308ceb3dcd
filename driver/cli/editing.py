"""The commands that read and edit source: loops, diff and generate.

They unwrap the API's functions, whose check of arguments would repeat typer's and import pydantic, which is slow.
"""

import json
import sys
from dataclasses import asdict
from inspect import unwrap
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import looppunch
from looppunch.driver.base.errors import UsageError
from looppunch.driver.cli.live import live_progress
from looppunch.driver.cli.options import Cflags, Chosen, Json, Specs
from looppunch.driver.report.text import printable

Plain = Annotated[bool, Option("--plain", help="Write the edits with their numbers in place, and no macro.")]


def loops(
    files: Annotated[list[str] | None, Argument(metavar="[FILE]...", show_default=False)] = None,
    cflags: Cflags = None,
    why: Annotated[bool, Option("--why", help="Say why each other strategy and repair does not fit.")] = False,
    as_json: Json = False,
) -> None:
    """List every loop, and what can be done to it."""
    with live_progress() as progress:
        listing = unwrap(looppunch.loops)(files or (), cflags=cflags, progress=progress)
    if as_json:
        print(listing.to_json())
    else:
        from looppunch.driver.cli.listings import print_loops

        print_loops(listing, why=why)


def diff(
    selection: Chosen = None,
    other: Annotated[str | None, Argument(metavar="[TO]", help="A second selection to compare the first with.")] = None,
    specs: Specs = None,
    stat: Annotated[bool, Option("--stat", help="Print a line for each edit, with its gain and its error.")] = False,
    side_by_side: Annotated[bool, Option("-y", "--side-by-side", help="Show the two versions in columns.")] = False,
    reverse: Annotated[bool, Option("--reverse", help="Print the patch that takes the edits out.")] = False,
    plain: Plain = False,
    message: Annotated[bool, Option("--message", help="Start with a commit message, for `git am`.")] = False,
    cflags: Cflags = None,
    as_json: Json = False,
) -> None:
    """Print a variant's unified diff."""
    if stat and (other or reverse or side_by_side or message):
        raise UsageError("--stat describes one selection, and takes none of --reverse, --message and -y")
    if stat:
        return _print_stat(selection, specs or [], cflags, as_json)
    with live_progress() as progress:
        patch = unwrap(looppunch.diff)(
            selection,
            to=other,
            loops=specs or (),
            reverse=reverse,
            plain=plain,
            message=message,
            cflags=cflags,
            progress=progress,
        )
    if as_json:
        print(json.dumps({"schema": 1, "diff": patch.decode(errors="surrogateescape")}))
    elif side_by_side or (sys.stdout.isatty() and not message):
        from looppunch.driver.report.diffs import print_diff

        print_diff(patch, side_by_side=side_by_side)
    else:
        sys.stdout.buffer.write(patch)


def _print_stat(selection: str | None, specs: list[str], cflags: str | None, as_json: bool) -> None:
    from looppunch.driver.cli.listings import print_stats

    with live_progress() as progress:
        stats = looppunch.diff_stat(selection, loops=specs, cflags=cflags, progress=progress)
    if as_json:
        print(json.dumps({"schema": 1, "edits": list(map(asdict, stats))}))
    else:
        print_stats(stats)


def generate(
    output: Annotated[Path, Option("-o", "--output", metavar="DIR", help="The folder to write.")],
    selection: Chosen = None,
    specs: Specs = None,
    front: Annotated[bool, Option("--front", help="Write each variant on the front as DIR/ID, with an index.")] = False,
    switchable: Annotated[
        bool, Option("--switchable", help="Hold the front's variants as levels, chosen at run time.")
    ] = False,
    plain: Plain = False,
    force: Annotated[bool, Option("--force", help="Replace the files that looppunch wrote in DIR.")] = False,
    cflags: Cflags = None,
    as_json: Json = False,
) -> None:
    """Write a perforated source tree."""
    with live_progress() as progress:
        made = unwrap(looppunch.generate)(
            selection,
            output=output,
            loops=specs or (),
            front=front,
            switchable=switchable,
            plain=plain,
            force=force,
            cflags=cflags,
            progress=progress,
        )
    if as_json:
        print(made.to_json())
        return
    lines = [f"Wrote {output}, with edits in {', '.join(made.files)}. Build it as you build the project."]
    if not made.files:
        lines = [f"Wrote {output}, with no edit."]
    if front:
        lines = [f"Wrote {len(made.trees)} trees in {output}: {', '.join(made.trees)}. Their figures are in index.csv."]
    if switchable:
        lines += ["Choose a level with LOOPPUNCH_LEVEL=N, or by calling looppunch_set_level(N):", "  0  exact"]
        lines += [f"  {number + 1}  {' '.join(specs)}" for number, specs in enumerate(made.levels)]
    print(printable("\n".join(lines)))
