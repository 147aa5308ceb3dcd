"""Run the user's `compare`, `check` and `command`. Each is split into words first, so a file's name stays one word."""

import math
import re
import shlex
from collections.abc import Callable, Sequence

from looppunch.driver.model.accuracy import Measure
from looppunch.driver.quality.numerals import split
from looppunch.driver.quality.output import INPUT, BadOutput, Output
from looppunch.driver.quality.reading import excerpt

Run = Callable[[Sequence[str]], tuple[int, str, str]]

_PLACEHOLDER = re.compile(r"\{(?:(reference|output)(?::([^}]+))?|input)\}")


def named_outputs(measure: Measure) -> tuple[str, ...]:
    return tuple(re.findall(r"\{output:([^}]+)\}", measure.compare or measure.command or ""))


def run_command(run: Run, key: str, measure: Measure, name: str, reference: Output, output: Output) -> str:
    """Return what the measure's command printed. A bare {output} or {reference} is the file called `name`."""
    command = measure.compare or measure.command or ""

    def path(placeholder: re.Match[str]) -> str:
        if placeholder[1]:
            return str((reference if placeholder[1] == "reference" else output).file(placeholder[2] or name))
        return str(reference.input_path or reference.input or " ".join(reference.arguments) or reference.file(INPUT))

    words: list[str] = []
    for word in shlex.split(command):
        words += (word == "{input}" and reference.arguments) or [_PLACEHOLDER.sub(path, word)]
    try:
        status, stdout, stderr = run(words)
    except OSError as error:
        raise BadOutput(f"{key} ({command}) cannot start: {error.strerror}") from None
    if status:
        said = (stderr.strip() or stdout.strip()).rpartition("\n")[2]
        ending = f"was ended by signal {-status}" if status < 0 else f"failed with status {status}"
        raise BadOutput(f"{key} ({command}) {ending}" + (f": {excerpt(said, 200)}" if said else ""))
    return stdout


def printed_error(stdout: str) -> float:
    """Return the one number on the last line that `compare` printed. A negative one counts as 0."""
    line = stdout.strip().rpartition("\n")[2]
    numbers, _ = split(line)
    if numbers.size != 1 or not math.isfinite(numbers[0]):
        printed = f'"{excerpt(line)}"' if line else "nothing"
        raise BadOutput(f"`compare` printed {printed}; its last line must hold one number, the error, such as 0.021")
    return max(float(numbers[0]), 0.0)
