"""Read the numbers under chosen paths of a JSON document, or of several documents in a row (JSON Lines).

printf writes `nan` and `inf` where JSON has no spelling for them, and libraries write `null`; all three are read as
values that are not finite, so a variant that newly produces one is refused for that reason.
"""

import json
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import lru_cache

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
    for location, numbers, text in _leaves(open_text, measure):
        values += numbers
        rest.append(f"{_name(tuple(key for key in location if isinstance(key, str)))}: {text}")
    check_count(len(values))
    if not values:
        raise BadOutput(f"holds no numbers{' under `path`' if measure.path else ''}")

    def places() -> Iterator[Place]:
        for location, numbers, text in _leaves(open_text, measure):
            label = next((key for key in reversed(location) if isinstance(key, str)), "$")
            for index in range(len(numbers)):
                name = _name(location) + f"[{index}]" * text.startswith("[")
                yield Place(excerpt(name), name.rpartition("[")[0], label=label)

    return Reading(np.array(values, dtype=np.float64), counted(len(values)), places, rest="\n".join(rest))


def _leaves(open_text: Opener, measure: Measure) -> Iterator[tuple[Location, list[float], str]]:
    """Yield each chosen value's location, its numbers, and its text with marks for them. A list of numbers is one."""
    try:
        waiting = _chosen(open_text, measure)[::-1]
    except (RecursionError, JSONPathRecursionError):
        raise BadOutput(_TOO_DEEP) from None
    while waiting:
        location, node = waiting.pop()
        if len(location) > MAX_DEPTH:
            raise BadOutput(_TOO_DEEP)
        if isinstance(node, list) and set(map(type, node)) == {float}:
            yield location, node, f"[{NUMBER * len(node)}]"
        elif node and isinstance(node, dict | list):
            waiting += [((*location, key), each) for key, each in _members(node) if not _ignored(key, measure)][::-1]
        elif node is None or isinstance(node, float):
            yield location, [math.nan if node is None else node], NUMBER
        elif isinstance(node, str) and (value := numerals.cell_value(node)) is not None:
            yield location, [value], numerals.split(node)[1]
        else:
            yield location, [], json.dumps(node, ensure_ascii=False)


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
    decoder, documents, position = json.JSONDecoder(parse_int=float, object_pairs_hook=_object), [], 0
    while (space := _SPACE.match(text, position)) and space.end() < len(text):
        try:
            document, position = decoder.raw_decode(text, space.end())
        except json.JSONDecodeError as error:
            near = excerpt(text[error.pos :].partition("\n")[0], 30)
            where = f"line {error.lineno}, column {error.colno}" + (f' ("{near}")' if near else ", where it ends")
            said = error.msg.removesuffix(" at").lower()
            raise BadOutput(f'is not JSON: {said} at {where}; read = "numbers" takes any text') from None
        documents.append(document)
    if not documents:
        raise BadOutput("is empty")
    return documents


def _object(pairs: list[tuple[str, object]]) -> dict[str, object]:
    if len(members := dict(pairs)) < len(pairs):
        key = excerpt(Counter(key for key, _ in pairs).most_common(1)[0][0])
        raise BadOutput(f'has the key "{key}" twice in one object; read = "numbers" takes every number')
    return members


def _ignored(key: str | int, measure: Measure) -> bool:
    return isinstance(key, str) and any(re.search(expression, key) for expression in measure.ignore)


def _members(node: object) -> Iterable[tuple[str | int, object]]:
    return sorted(node.items()) if isinstance(node, dict) else enumerate(node) if isinstance(node, list) else ()


@lru_cache(1024)
def _name(location: Location) -> str:
    return "$" + "".join(
        f".{key}" if str(key).isidentifier() else json.dumps([key], ensure_ascii=False) for key in location
    )
