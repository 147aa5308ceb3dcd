"""The entry point: the list of commands, signals, and errors turned into messages and exit statuses.

Commands import what they need when they run, so that `--help` answers at once.
"""

import contextlib
import errno
import json
import os
import signal
import sys
from typing import Annotated

import typer

from looppunch.driver.base.errors import LooppunchError
from looppunch.driver.cli import editing, measuring, results, setup
from looppunch.driver.cli.options import INTERRUPTED
from looppunch.driver.commands.arguments import explained_failures
from looppunch.driver.report.text import printable

app = typer.Typer(
    help="Trade a measured error for speed, by skipping iterations of a C project's hot loops.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

for command in (
    setup.init,
    setup.doctor,
    editing.loops,
    measuring.profile,
    measuring.tune,
    editing.diff,
    editing.generate,
    measuring.build,
    results.show,
    results.report,
    measuring.check,
):
    app.command()(command)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"looppunch {version('looppunch')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Holds the options that come before a command."""


def main() -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, signal.default_int_handler)
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(AttributeError):
            stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        with explained_failures():
            app(prog_name="looppunch")
    except LooppunchError as error:
        _fail(str(error), error.status)
    except KeyboardInterrupt:
        _fail("interrupted", INTERRUPTED)
    except OSError as error:
        if error.errno == errno.EPIPE:
            os._exit(1)
        _fail(str(error), LooppunchError.status)


def _fail(message: str, status: int) -> None:
    print(f"looppunch: {printable(message)}", file=sys.stderr)
    if "--json" in sys.argv:
        print(json.dumps({"schema": 1, "error": message, "status": status}))
    sys.exit(status)
