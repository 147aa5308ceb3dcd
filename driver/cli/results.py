"""The commands that read stored results: show and report."""

import json
import sys
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

import looppunch
from looppunch.driver.base.errors import UsageError
from looppunch.driver.cli.options import Json
from looppunch.driver.report.text import one_line

Format = Literal["table", "json", "csv", "md", "html"]


def show(
    name: Annotated[str, Argument(metavar="[ID]", help="`best`, a variant's id, or a loop as FILE:LINE.")] = "best",
    as_json: Json = False,
) -> None:
    """Explain a variant or a loop."""
    from looppunch.driver.report.terminal import print_blocks

    explanation = looppunch.show(name)
    if as_json:
        print(explanation.to_json())
    else:
        print_blocks(explanation.blocks)


def report(
    form: Annotated[Format | None, Option("--format", help="Default: by FILE's suffix, or table.")] = None,
    output: Annotated[Path | None, Option("-o", "--output", metavar="FILE", help="Write here.")] = None,
    as_json: Json = False,
) -> None:
    """Render the last tune's result."""
    from looppunch.driver.commands.report import SUFFIXES, last_result
    from looppunch.driver.report.table import print_result
    from looppunch.driver.storage.output_dir import stored
    from looppunch.driver.storage.variants import latest_result
    from looppunch.driver.trees.freshness import changes_since

    if output and str(output) != "-":
        is_named = output.suffix.lower() in SUFFIXES
        looppunch.report(form or ("json" if as_json and not is_named else None), output=output)
        if as_json:
            print(json.dumps({"schema": 1, "output": str(output)}))
        else:
            print(f"Wrote {one_line(str(output))}.", file=sys.stderr)
    elif as_json and form not in (None, "json"):
        raise UsageError(f"--json and --format {form} both want stdout; drop one, or add -o FILE")
    elif form == "html" and sys.stdout.isatty():
        raise UsageError("the page is megabytes of HTML; write it to a file, with -o report.html")
    elif as_json or form not in (None, "table"):
        sys.stdout.buffer.write(looppunch.report(form or "json").encode())
        sys.stdout.buffer.flush()
    else:
        with stored(Path.cwd()) as store:
            print_result(last_result(Path.cwd(), store))
        return
    with stored(Path.cwd()) as store:
        for warning in changes_since(Path.cwd(), store, latest_result(store)) if store else ():
            print(f"Warning: {one_line(warning)}", file=sys.stderr)
