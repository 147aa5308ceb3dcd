"""Select parts of a JSON document by JSONPath (RFC 9535), with keys written more freely than that allows."""

import json
import re
from typing import Any

from jsonpath import JSONPath, JSONPathEnvironment, JSONPathError

MAX_DEPTH = 200

Location = tuple[str | int, ...]

_STEP = re.compile(r"""(\.{0,2}) (?: \[\s*(["'])(.*?)\2\s*\] | (\[[^?\]]*\]) | (\*) | ([^.\[\]*]+) )""", re.VERBOSE)


class _Environment(JSONPathEnvironment):
    max_recursion_depth = MAX_DEPTH + 1


_STRICT = _Environment(strict=True)


def compile_path(path: str) -> JSONPath:
    """Return a query for a list that holds the document. Filters are refused, as they depend on the values compared."""

    def bracketed(step: re.Match[str]) -> str:
        dots, _, quoted, indices, star, bare = step.groups()
        selector = indices or ("[*]" if star else json.dumps([bare or quoted]))
        return ".." * (dots == "..") + selector

    steps = path.removeprefix("$")
    try:
        query = None if _STEP.sub("", steps) else _STRICT.compile("$[0]" + _STEP.sub(bracketed, steps))
    except JSONPathError:
        query = None
    if not isinstance(query, JSONPath):
        raise ValueError(f'"{path}" is not a JSON path without filters; a path looks like "$.runs[*].price"')
    return query


def select(document: Any, path: str) -> list[tuple[Location, object]]:
    """Return the matches in order of location, without those that lie inside another."""
    found: list[tuple[Location, object]] = []
    for match in sorted(compile_path(path).finditer([document]), key=lambda match: match.parts):
        location = match.parts[1:]
        if not found or location[: len(found[-1][0])] != found[-1][0]:
            found.append((location, match.obj))
    return found
