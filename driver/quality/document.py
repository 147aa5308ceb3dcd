"""Read the numbers under chosen paths of a JSON document, or of several documents in a row (JSON Lines).

printf writes `nan` and `inf` where JSON has no spelling for them, and libraries write `null`; all three are read as
values that are not finite, so a variant that newly produces one is refused for that reason.
"""

import json
import math
import re
from collections import Counter
from collections.abc import Iterator

import numpy as np
from jsonpath.exceptions import JSONPathRecursionError

from looppunch.driver.base.words import counted
from looppunch.driver.model.accuracy import Measure
from looppunch.driver.model.jsonpaths import MAX_DEPTH, select
from looppunch.driver.quality import numerals
from looppunch.driver.quality.output import BadOutput
from looppunch.driver.quality.reading import NUMBER, Reading, check_count, excerpt

_STRING_OR_SPECIAL = re.compile(r'"(?:[^"\\]|\\.)*+"|(-?nan|-?inf(?:inity)?)\b', re.IGNORECASE)
_START = re.compile(r"\S")


def read_document(text: str, measure: Measure) -> Reading:
    """The reading's `rest` has a line for each value, which starts with its path. A list of numbers is one value."""
    values, rest = list[float](), list[str]()

    def add(name: str, node: object) -> None:
        items = node if isinstance(node, list) else [node]
        if node and isinstance(node, dict):
            for key in sorted(node):
                if not any(re.search(expression, key) for expression in measure.ignore):
                    add(f"{name}.{key}", node[key])
        elif any(isinstance(each, dict | list) for each in items) and isinstance(node, list):
            for index, each in enumerate(node):
                add(f"{name}[{index}]", each)
        else:
            leaves = [_leaf(each, measure) for each in items]
            values.extend(value for value, form in leaves if form.startswith(NUMBER))
            rest.append(f"{name}{'[]' * (node is items)}: {' '.join(form for _, form in leaves)}")

    try:
        documents = list(_parse(text))
        for path in measure.path or ("$",):
            found = [item for document in documents for item in select(document, path)]
            if not (found := found or (select(documents, path) if len(documents) > 1 else [])):
                raise BadOutput(f'has nothing at the path "{path}"; it starts {excerpt(" ".join(text[:999].split()))}')
            for location, node in found:
                add("$" + "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in location), node)
    except (RecursionError, JSONPathRecursionError):
        raise BadOutput(f"nests more than {MAX_DEPTH} levels deep, the limit") from None
    except json.JSONDecodeError as error:
        raise BadOutput(f'is not JSON: {error}; read = "numbers" takes any text') from None
    check_count(len(values))
    if not values:
        raise BadOutput(f"holds no numbers{' under `path`' if measure.path else ''}")
    return Reading(np.array(values), counted(len(values), "number"), rest="\n".join(rest))


def _leaf(node: object, measure: Measure) -> tuple[float, str]:
    if node is None or isinstance(node, float):
        return math.nan if node is None else node, NUMBER
    value, form = numerals.split_cell(node, measure) if isinstance(node, str) else (math.nan, "")
    return value, form if form.startswith(NUMBER) else json.dumps(node, ensure_ascii=False)


def _parse(text: str) -> Iterator[object]:
    if re.search("nan|inf", text, re.IGNORECASE):
        text = _STRING_OR_SPECIAL.sub(lambda found: json.dumps(float(found[1])) if found[1] else found[0], text)
    decoder, position = json.JSONDecoder(parse_int=float, object_pairs_hook=_object), 0
    while start := _START.search(text, position):
        document, position = decoder.raw_decode(text, start.start())
        yield document


def _object(pairs: list[tuple[str, object]]) -> dict[str, object]:
    if len(members := dict(pairs)) < len(pairs):
        key = excerpt(Counter(key for key, _ in pairs).most_common(1)[0][0])
        raise BadOutput(f'has the key "{key}" twice in one object; read = "numbers" takes every number')
    return members
