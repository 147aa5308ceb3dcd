"""Explain how runs of the original differ from each other, and find the config line that leaves that out.

A line is suggested only after it has been tried: reading the same outputs with it must drop exactly the numbers that
vary.
"""

import json
import re
from collections.abc import Callable, Sequence
from itertools import islice

import numpy as np

from looppunch.driver.model.accuracy import Measure
from looppunch.driver.quality.output import BadOutput
from looppunch.driver.quality.reading import Place, Reading, counted

ReadAll = Callable[[Measure], Sequence[Reading]]

MAKE_IT_REPEAT = "Make the program repeat: seed its random generator with a constant, and fix the order of its threads."

_SHOWN = 5
_LISTED = 12
_EXAMINED = 100_000
_STAMP = r"(?<![\d.])(20\d\d(?:\D{0,2}\d\d){5}(?:[.,]\d+)?|\d+(?::\d\d)+)(?!\d)"  # a date and time, or a time


def explain(name: str, measure: Measure, read_all: ReadAll) -> str:
    readings = read_all(measure)
    first = readings[0]
    for other in readings:
        if other.values.shape != first.values.shape or other.description != first.description:
            return (
                f"{name} holds {first.description} in one run of the original and {other.description} in another."
                f" {'Pick the result with `pattern`, or leave progress lines out with `ignore`. ' * bool(first.places)}"
                + MAKE_IT_REPEAT
            )
    varying = _varying(readings)
    if not varying.size:
        return f"{name} differs from run to run of the original. {MAKE_IT_REPEAT}"
    lines = [f"{name} differs between runs of the original, in {varying.size:,} of {counted(first.values.size)}:"]
    for index in map(int, varying[:_SHOWN]):
        place = first.place(index)
        seen = ", ".join(dict.fromkeys(f"{reading.values.flat[index]:.15g}" for reading in readings))
        lines.append(f"  {place.name}: {seen}" + (f'  in "{place.text}"' if place.text else ""))
    if varying.size > _SHOWN:
        lines.append(f"  and {varying.size - _SHOWN:,} more")
    fix = _config_line(measure, readings, varying, read_all) if varying.size < first.values.size else None
    advice = "If that is not part of the result (a time, say), put this with the measure in [accuracy]:"
    otherwise = f"Otherwise: {MAKE_IT_REPEAT[0].lower()}{MAKE_IT_REPEAT[1:]}"
    return "\n".join(lines + ([advice, f"  {fix}", otherwise] if fix else [MAKE_IT_REPEAT]))


def _varying(readings: Sequence[Reading]) -> np.typing.NDArray[np.intp]:
    first = readings[0].values
    return np.flatnonzero(np.any([~np.isclose(first, each.values, 0, 0, equal_nan=True) for each in readings], axis=0))


def _config_line(
    measure: Measure, readings: Sequence[Reading], varying: np.typing.NDArray[np.intp], read_all: ReadAll
) -> str | None:
    first = readings[0]
    if first.places is None:
        return None
    places = list(islice(first.places(), _EXAMINED))
    moving = [places[index] for index in varying if index < len(places)]
    steady = np.delete(first.values, varying)
    for key, values, exact in _proposals(measure, places, moving):
        try:
            tried = read_all(measure.model_copy(update={key: values}))
        except BadOutput:
            continue
        repeats = all(np.array_equal(tried[0].values, other.values, equal_nan=True) for other in tried)
        if repeats and (not exact or np.array_equal(tried[0].values.ravel(), steady, equal_nan=True)):
            return f"{key} = {toml_list(values)}"
    if varying.size > _LISTED:
        return None
    everything = read_all(measure.model_copy(update={"ignore_numbers": ()}))
    return f"ignore_numbers = {sorted({*measure.ignore_numbers, *(int(i) + 1 for i in _varying(everything))})}"


def _proposals(
    measure: Measure, places: list[Place], moving: list[Place]
) -> list[tuple[str, tuple[str | int, ...], bool]]:
    """Return config keys and values to try, each with whether it must keep every number that does not vary."""
    labels = list(dict.fromkeys(place.label for place in moving))
    if measure.read == "csv":
        rest = [label for label in dict.fromkeys(place.label for place in places) if label not in labels]
        return [("columns", tuple(int(label) if label.isdigit() else label for label in rest), False)] if rest else []
    if measure.read == "json":
        return [("ignore", (*measure.ignore, *(f"^{literal(label)}$" for label in labels)), False)]
    stamp = ("ignore", (*measure.ignore, _STAMP), False)
    if len(labels) > _LISTED or not all(re.search(r"[^\W\d]", label) for label in labels):
        return [stamp]
    lines = [rf"^\s*{literal(label.strip())}" for label in labels]
    last_words = (re.split(r"[,;|(]\s*(?=.*[^\W\d])", label.strip())[-1] for label in labels)
    after = dict.fromkeys(rf"{literal(words.strip())}\s*([-+.\w]+)" for words in last_words)
    return [stamp, ("ignore", (*measure.ignore, *lines), True), ("ignore", (*measure.ignore, *after), False)]


def literal(text: str) -> str:
    """Return an expression for the text, with any run of spaces, and any byte where that is no UTF-8."""
    spaced = re.sub(r"(?:\\\s){2,}|\\\t", r"\\s+", re.escape(text)).replace("\\ ", " ")
    return re.sub("[\udc80-\udcff]", ".", spaced)


def toml_list(values: Sequence[str | int]) -> str:
    def item(value: str | int) -> str:
        is_plain = isinstance(value, str) and "'" not in value and value.isprintable()
        return f"'{value}'" if is_plain else json.dumps(value, ensure_ascii=False)

    return f"[{', '.join(map(item, values))}]"
