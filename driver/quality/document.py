"""Read the numbers under chosen paths of a JSON document, or of several documents in a row (JSON Lines).

printf writes `nan` and `inf` where JSON has no spelling for them, and libraries write `null`; all three are read as
values that are not finite, so a variant that newly produces one is refused for that reason.
"""

import json
import math
import re
from collections.abc import Iterable, Iterator

import numpy as np
from jsonpath.exceptions import JSONPathRecursionError

from looppunch.driver.model.accuracy import Measure
from looppunch.driver.model.jsonpaths import MAX_DEPTH, Location, select
from looppunch.driver.quality import numerals
from looppunch.driver.quality.output import BadOutput
from looppunch.driver.quality.reading import NUMBER, Place, Reading, check_count, counted, excerpt
from looppunch.driver.quality.text import Opener

_TOO_DEEP = f"nests more than {MAX_DEPTH} levels deep, the limit"
_STRING_OR_SPECIAL = re.compile(r'"(?:[^"\\]|\\.)*+"|(-?nan|-?inf(?:inity)?)\b', re.IGNORECASE)
_SPACE = re.compile(r"\s*")


def read_document(open_text: Opener, measure: Measure) -> Reading:
    values: list[float] = []
    rest: list[str] = []
    try:
        for location, node in _chosen(open_text, measure):
            _collect(node, _name(tuple(key for key in location if isinstance(key, str))), measure, values, rest, 0)
    except (RecursionError, JSONPathRecursionError):
        raise BadOutput(_TOO_DEEP) from None
    check_count(len(values))
    if not values:
        raise BadOutput(f"holds no numbers{' under `path`' if measure.path else ''}")

    def places() -> Iterator[Place]:
        for location, node in _chosen(open_text, measure):
            yield from _places(location, node, measure)

    return Reading(np.array(values, dtype=np.float64), counted(len(values)), places, rest="\n".join(rest))


def _chosen(open_text: Opener, measure: Measure) -> list[tuple[Location, object]]:
    with open_text() as file:
        documents = _parse(file.read())
    chosen = []
    for path in measure.path or ("$",):
        found = [item for document in documents for item in select(document, path)]
        found = found or select(documents, path) if len(documents) > 1 else found
        if not found:
            top = ", ".join(_name((key,)) for key, _ in _members(documents[0]))
            raise BadOutput(f'has nothing at the path "{path}"; its top level holds {excerpt(top, 200) or "nothing"}')
        chosen += found
    return chosen


def _parse(text: str) -> list[object]:
    if re.search("nan|inf", text, re.IGNORECASE):
        text = _STRING_OR_SPECIAL.sub(lambda found: json.dumps(float(found[1])) if found[1] else found[0], text)
    decoder, documents, position = json.JSONDecoder(parse_int=float), [], 0
    while (space := _SPACE.match(text, position)) and space.end() < len(text):
        try:
            document, position = decoder.raw_decode(text, space.end())
        except json.JSONDecodeError as error:
            near = excerpt(text[error.pos : error.pos + 30].partition("\n")[0])
            raise BadOutput(
                f"is not JSON: {error.msg.removesuffix(' at').lower()} at line {error.lineno}, column {error.colno}"
                + (f' ("{near}")' if near else ", where it ends")
                + '; read = "numbers" takes any text'
            ) from None
        documents.append(document)
    if not documents:
        raise BadOutput("is empty")
    return documents


def _leaf(node: object) -> float | None:
    if isinstance(node, str):
        return numerals.cell_value(node)
    if node is None:
        return math.nan
    return node if isinstance(node, float) else None


def _ignored(key: str | int, measure: Measure) -> bool:
    return isinstance(key, str) and any(re.search(expression, key) for expression in measure.ignore)


def _collect(node: object, name: str, measure: Measure, values: list[float], rest: list[str], depth: int) -> None:
    """Add the numbers under `node` to `values`, and a line for each leaf to `rest`."""
    if depth > MAX_DEPTH:
        raise BadOutput(_TOO_DEEP)
    if isinstance(node, list) and set(map(type, node)) == {float}:
        values += node
        rest.append(f"{name}: {NUMBER * len(node)}")
    elif node and isinstance(node, dict | list):
        for key, member in _members(node):
            if not _ignored(key, measure):
                _collect(member, f"{name}.{key}" if isinstance(key, str) else name, measure, values, rest, depth + 1)
    elif (value := _leaf(node)) is not None:
        values.append(value)
        rest.append(f"{name}: {numerals.split(node)[1] if isinstance(node, str) else NUMBER}")
    else:
        rest.append(f"{name}: {json.dumps(node, ensure_ascii=False)}")


def _members(node: object) -> Iterable[tuple[str | int, object]]:
    return sorted(node.items()) if isinstance(node, dict) else enumerate(node) if isinstance(node, list) else ()


def _name(location: Location) -> str:
    return "$" + "".join(
        f".{key}" if str(key).isidentifier() else json.dumps([key], ensure_ascii=False) for key in location
    )


def _places(location: Location, node: object, measure: Measure) -> Iterator[Place]:
    if _leaf(node) is not None:
        name, label = _name(location), next((key for key in reversed(location) if isinstance(key, str)), "$")
        yield Place(excerpt(name), name.rpartition("[")[0], label=label)
    for key, member in _members(node):
        if not _ignored(key, measure):
            yield from _places((*location, key), member, measure)
