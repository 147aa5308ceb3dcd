"""The options, and the handling of them, that several commands share."""

from collections.abc import Callable
from typing import Annotated, Any

from typer import Argument, Option

from looppunch.driver.base.errors import UsageError

INTERRUPTED = 130

Json = Annotated[bool, Option("--json", help="Print one JSON object.")]
Jobs = Annotated[int | None, Option("-j", "--jobs", min=1, metavar="N", help="Jobs at once. Default: every core.")]
Fresh = Annotated[bool, Option("--fresh", help="Measure again, whatever is stored.")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Dask cluster.")]
Cflags = Annotated[
    str | None, Option(metavar="FLAGS", help="Preprocess with cc and these flags, and do not run the project's build.")
]
Chosen = Annotated[
    str | None, Argument(metavar="[SELECTION]", help="`best`, `applied`, or a variant's id.", show_default=False)
]
Specs = Annotated[
    list[str] | None,
    Option("--loop", metavar="SPEC", help="A perforation, as in blur.c:42=stride:0.75+fill. Repeatable."),
]


def parse_bound(text: str) -> float:
    number = text.strip().lower().removesuffix("db")
    try:
        return float(number[:-1]) / 100 if number.endswith("%") else float(number)
    except ValueError:
        raise UsageError(f"--bound: {text!r} is not a number; write it like 0.05 or 5%") from None


def print_outcome(outcome: Any, as_json: bool, print_text: Callable[[Any], None]) -> None:
    if as_json:
        print(outcome.to_json())
    else:
        print_text(outcome)
