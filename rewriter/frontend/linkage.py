"""The functions and tables that a unit defines, and the names that each of them uses. This needs no parser."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from looppunch.rewriter.frontend.stream import Stream
from looppunch.rewriter.frontend.toplevel import Outline

_NO_RETURN = frozenset(("noreturn", "__noreturn__", "_Noreturn"))


@dataclass(frozen=True)
class Linked:
    """A function, or a variable or a member (".name") that holds the addresses of the things that it `mentions`."""

    name: str
    is_static: bool
    mentions: frozenset[str]
    id: str | None = None  # only a C function has one


def function_ids(stream: Stream, outline: Outline) -> dict[str, str]:
    """Return an id for each of the project's functions. One in a header has the same id in every unit."""
    files = {each.name: stream.file_at(each.brace) for each in outline.functions if not stream.is_system(each.brace)}
    unit = hashlib.sha256(repr((files, stream.marks[-1:])).encode()).hexdigest()[:8]
    return {name: f"{name}@{file if file.endswith('.h') else unit}" for name, file in files.items()}


def never_returning(stream: Stream, outline: Outline) -> frozenset[str]:
    """Return the functions that are declared not to return."""
    heads = [*outline.declarations.items(), *((f.name, range(f.tokens.start, f.brace)) for f in outline.functions)]
    return frozenset(name for name, head in heads if not _NO_RETURN.isdisjoint(stream.words[head.start : head.stop]))


def linked_names(stream: Stream, outline: Outline) -> list[Linked]:
    words, ids = stream.words, {} if stream.is_cpp else function_ids(stream, outline)
    declared = (outline.declarations.keys() | {each.name for each in outline.functions}) - outline.typedefs
    heads = {name: words[tokens.start : tokens.stop] for name, tokens in outline.declarations.items()}
    statics = {name for name, head in heads.items() if "static" in head}
    statics |= {each.name for each in outline.functions if "static" in words[each.tokens.start : each.brace]}
    bodies = [(each.name, range(each.brace, each.tokens.stop)) for each in outline.functions]
    bodies += [(name, outline.declarations[name]) for name, head in heads.items() if "=" in head]
    found, held = [], defaultdict[str, set[str]](set)
    for name, body in bodies:
        if not stream.is_system(body.start):
            found.append(Linked(name, name in statics, frozenset(_mentions(words, body, declared)), ids.get(name)))
            for holder, value in _stores(stream, body, declared):
                held[holder].add(value)
    return found + [Linked(name, name in statics, frozenset(values)) for name, values in held.items()]


def _mentions(words: list[str], body: range, declared: set[str]) -> Iterator[str]:
    """Yield the unit's top-level names that the tokens use, and the members that they call."""
    for at in body[:-1]:
        if words[at - 1] in (".", "->"):
            if words[at + 1] == "(":
                yield "." + words[at]
        elif words[at] in declared or (words[at + 1] == "(" and words[at].isidentifier()):
            yield words[at]


def _stores(stream: Stream, body: range, declared: set[str]) -> Iterator[tuple[str, str]]:
    """Yield the two names of each `holder = name` in which the holder is a top-level variable or a member."""
    words = stream.words
    for at in (at for at in body[:-2] if words[at] == "="):
        holder, value = at - 1, at + 1 + (words[at + 1] == "&")
        while words[holder] == "]" and holder in stream.partner:
            holder = stream.partner[holder] - 1
        if words[value] in declared and words[value + 1] in (";", ",", "}"):
            if words[holder - 1] in (".", "->"):
                yield "." + words[holder], words[value]
            elif words[holder] in declared:
                yield words[holder], words[value]
