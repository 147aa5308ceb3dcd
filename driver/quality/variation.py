"""Explain how runs of the original differ from each other, and find the config line that leaves that out.

A line is suggested only after it has been tried: the same outputs, read with it, must agree.
"""

import json
import re
from collections.abc import Callable, Sequence
from contextlib import suppress

import numpy as np

from looppunch.driver.base.words import counted
from looppunch.driver.model.accuracy import Measure
from looppunch.driver.quality.output import BadOutput
from looppunch.driver.quality.reading import Reading

ReadAll = Callable[[Measure], Sequence[Reading]]

MAKE_IT_REPEAT = "Make the program repeat: seed its random generator with a constant, and fix the order of its threads."

_SHOWN = 5
_LISTED = 12
_STAMP = r"(?<![\d.])(20\d\d(?:\D{0,2}\d\d){5}(?:[.,]\d+)?|\d+(?::\d\d)+)(?!\d)"  # a date and time, or a time


def explain(name: str, measure: Measure, read_all: ReadAll) -> str:
    first, *_ = readings = read_all(measure)
    if len(kinds := dict.fromkeys(each.description for each in readings)) > 1:
        fix = "Pick the result with `pattern`, or leave progress lines out with `ignore`. " * first.has_lines
        return f"{name} holds {' in one run of the original and '.join([*kinds][:2])} in another. {fix}{MAKE_IT_REPEAT}"
    varying, size = _varying(readings), first.values.size
    lines = [f"{name} differs between runs of the original, in {len(varying):,} of {counted(size, 'number')}:"]
    for index in varying[:_SHOWN]:
        seen = dict.fromkeys(f"{reading.values.flat[index]:.15g}" for reading in readings)
        lines.append(f"  {first.place(index)}: {', '.join(seen)}")
    if 0 < len(varying) < size and any(first.marks()) and (key := _config_line(measure, first, varying, read_all)):
        advice = "If that is not part of the result (a time, say), put this with the measure in [accuracy]:"
        return "\n".join([*lines, advice, f"  {key}", f"Otherwise: m{MAKE_IT_REPEAT[1:]}"])
    return "\n".join([*lines, MAKE_IT_REPEAT])


def _varying(readings: Sequence[Reading]) -> list[int]:
    agree = [np.isclose(readings[0].values, each.values, 0, 0, equal_nan=True) for each in readings]
    return np.flatnonzero(~np.all(agree, axis=0)).tolist()


def _config_line(measure: Measure, first: Reading, varying: list[int], read_all: ReadAll) -> str | None:
    for key, values in _proposals(measure, first, set(varying)):
        with suppress(BadOutput, ValueError):  # nothing is left, or the counts now differ
            if not _varying(read_all(measure.model_copy(update={key: values}))):
                return f"{key} = {toml_list(values)}"
    positions = {index + 1 for index in _varying(read_all(measure.model_copy(update={"ignore_numbers": ()})))}
    return f"ignore_numbers = {sorted({*measure.ignore_numbers, *positions})}" if len(varying) <= _LISTED else None


def _proposals(measure: Measure, first: Reading, varying: set[int]) -> list[tuple[str, Sequence[str | int]]]:
    """Return keys and values to try: the steady columns, or the varying keys, or a time stamp and then the labels."""
    if first.columns:
        moving = {index % len(first.columns) for index in varying}
        steady = [name for index, name in enumerate(first.columns) if index not in moving]
        return [("columns", [int(name) if name.isdigit() else name for name in steady])]
    marks = [mark for index, mark in enumerate(first.marks()) if index in varying]
    if measure.read == "json":
        return [("ignore", [*measure.ignore, *dict.fromkeys(key_of(line) for _, line, _ in marks)])]
    labels = dict.fromkeys(re.split(r"[,;|(]\s*(?=.*[^\W\d])", label)[-1].strip() for _, _, label in marks)
    is_labelled = len(labels) <= _LISTED and all(re.search(r"[^\W\d]", label) for label in labels)
    after = [rf"{literal(label)}\s*([-+.\w]+)" for label in labels if is_labelled]
    return [("ignore", [*measure.ignore, _STAMP]), ("ignore", [*measure.ignore, *after])]


def key_of(line: str) -> str:
    """Return an expression for the last key of the path that starts a line of a JSON reading."""
    return f"^{literal(line.partition(': ')[0].rpartition('.')[2].partition('[')[0])}$"


def literal(text: str) -> str:
    """Return an expression for the text, with any run of spaces, and any byte where that is no UTF-8."""
    spaced = re.sub(r"(?:\\\s){2,}|\\\t", r"\\s+", re.escape(text)).replace("\\ ", " ")
    return re.sub("[\udc80-\udcff]", ".", spaced)


def toml_list(values: Sequence[str | int]) -> str:
    def item(value: str | int) -> str:
        is_plain = isinstance(value, str) and "'" not in value and value.isprintable()
        return f"'{value}'" if is_plain else json.dumps(value, ensure_ascii=False)

    return f"[{', '.join(map(item, values))}]"
