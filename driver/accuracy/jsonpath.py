"""Paths into a JSON document: `$.runs[*].price`, `runs[0]["unit price"]`, `$..price`.

A path is a list of steps, and each step maps the places reached so far to the next ones. Filters and expressions are
left out, so a path can be checked with the config and cannot depend on the values that are being compared.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

_STEP = re.compile(
    r"""(?P<dots>\.{0,2}) (?: \[ \s* (?: (?P<index>-?\d+) | \* | "(?P<double>[^"]*)" | '(?P<single>[^']*)' ) \s* \]
                            | \* | (?P<name>[^.\[\]*]+) )""",
    re.VERBOSE,
)


@dataclass(frozen=True)
class Step:
    key: str | int | None  # None takes every member
    any_depth: bool


def parse_path(path: str) -> tuple[Step, ...]:
    text, steps = path.removeprefix("$"), []
    while text:
        step = _STEP.match(text)
        if not step:
            raise ValueError(f'the JSON path "{path}" goes wrong at "{text}"; a path looks like "$.runs[*].price"')
        name = next((step[group] for group in ("name", "double", "single") if step[group] is not None), None)
        steps.append(Step(int(step["index"]) if step["index"] else name, step["dots"] == ".."))
        text = text[step.end() :]
    return tuple(steps)


def members(place: str, node: object) -> Iterator[tuple[str, str | int, object]]:
    """Each member's path, key and value. An object's come in the order of their keys, which means nothing in JSON."""
    if isinstance(node, dict):
        for key in sorted(node):
            yield (f"{place}.{key}" if key.isidentifier() else f'{place}["{key}"]'), key, node[key]
    elif isinstance(node, list):
        for index, member in enumerate(node):
            yield f"{place}[{index}]", index, member


def select(document: object, path: str) -> list[tuple[str, object]]:
    """The values that `path` names, each with its own plain path."""
    reached: list[tuple[str, object]] = [("$", document)]
    for step in parse_path(path):
        reached = [found for place, node in reached for found in _take(place, node, step)]
    return reached


def _take(place: str, node: object, step: Step) -> Iterator[tuple[str, object]]:
    wanted = step.key
    if isinstance(wanted, int) and wanted < 0 and isinstance(node, list):
        wanted += len(node)
    for member_place, key, member in members(place, node):
        if wanted is None or key == wanted:
            yield member_place, member
        elif step.any_depth:
            yield from _take(member_place, member, step)
