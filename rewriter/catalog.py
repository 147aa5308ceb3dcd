"""The project's loops: where each is written, and what can be done to it.

A catalog is built once from the surveys of all units. It holds the original bytes and each loop's shape, so edits
need neither the compiler nor the project's files again.
"""

import hashlib
import posixpath
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

from looppunch.rewriter import forms, hook
from looppunch.rewriter.marking import Mark, MarkedFile, is_loop_keyword
from looppunch.rewriter.shape import Shape, merge
from looppunch.rewriter.source import Source, read_source, readable
from looppunch.rewriter.spec import Perforation, Refused, SpecError, parse_place
from looppunch.rewriter.survey import Failure, Sighting

__all__ = ["Catalog", "Entry", "Failure", "Loop", "Offer", "build_catalog"]


@dataclass(frozen=True)
class Loop:
    """`function` is the first function that holds the loop; one in a macro or a template has more in `functions`."""

    id: str
    file: str
    line: int
    column: int
    end_line: int
    function: str
    kind: str
    macro: str | None
    parent: str | None
    counted: bool
    strategies: tuple[str, ...]
    repairs: tuple[str, ...]
    refused: str | None
    anchor: str
    functions: tuple[str, ...] = ()


@dataclass(frozen=True)
class Offer:
    strategy: str
    repairs: tuple[str, ...]


@dataclass(frozen=True)
class Entry:
    """A loop, with what its edits need. `tag` ends the names of its macros, and `suffix` those of its variables."""

    loop: Loop
    shape: Shape | None
    findings: tuple[Any, ...]
    offers: tuple[Offer, ...]
    tag: str
    suffix: str


@dataclass(frozen=True)
class Catalog:
    entries: dict[str, Entry] = field(default_factory=dict)
    failures: tuple[Failure, ...] = ()
    sources: dict[str, bytes] = field(default_factory=dict)
    uncompiled: tuple[str, ...] = ()  # places of loops under an inactive #if or in a macro that is never used
    line_macros: frozenset[str] = frozenset()  # those that lead to __LINE__
    fragments: frozenset[str] = frozenset()  # files that are included inside a function

    @property
    def loops(self) -> tuple[Loop, ...]:
        return tuple(entry.loop for entry in self.entries.values())

    def source(self, path: str) -> Source:
        return _lexed(path, self.sources[path])

    def shape(self, loop_id: str) -> Shape:
        entry = self.entries[loop_id]
        if entry.shape is None or entry.loop.refused:
            raise Refused(f"{loop_id} cannot be perforated: {entry.loop.refused}")
        return entry.shape

    def find(self, place: str) -> Loop:
        if place in self.entries:
            return self.entries[place].loop
        file, line, column = parse_place(place)
        file = posixpath.normpath(file)
        in_file = [loop for loop in self.loops if loop.file == file]
        on_line = [loop for loop in in_file if loop.line == line]
        matches = [loop for loop in on_line if column in (None, loop.column)]
        matches = matches or [loop for loop in on_line if column == self._column_in_characters(loop)]
        if len(matches) == 1:
            return matches[0]
        if matches:
            raise SpecError(f"{place} holds several loops: choose from {_listed(matches)}")
        if f"{file}:{line}" in self.uncompiled and not on_line:
            raise SpecError(f"the loop at {place} is not compiled: it is under an inactive #if, or its macro is unused")
        if in_file:
            nearest = sorted(in_file, key=lambda loop: (abs(loop.line - line), loop.line))[:3]
            raise SpecError(f"no loop starts at {place}; the nearest are {_listed(nearest)}")
        alike = [path for path in self.sources if posixpath.basename(path) == posixpath.basename(file)]
        hint = f"; did you mean {alike[0]}?" if alike else "; paths are relative to the project's root"
        raise SpecError(f"{file} is not a compiled file with loops{hint}")

    def check(self, perforation: Perforation) -> Perforation:
        loop = self.find(perforation.loop)
        shape, strategy = self.shape(loop.id), perforation.strategy
        if strategy not in loop.strategies:
            try:
                forms.choose(shape, strategy, None)
            except Refused as refusal:
                others = ", ".join(loop.strategies)
                raise Refused(f"{loop.id} cannot take {strategy}: {refusal}. It can take: {others}") from None
        if Offer(strategy, perforation.repairs) not in self.offers(loop.id):
            fitting = ["+" + "+".join(o.repairs) for o in self.offers(loop.id) if o.strategy == strategy and o.repairs]
            wanted = "+" + "+".join(perforation.repairs)
            raise Refused(
                f"{wanted} does not fit {loop.id} with {strategy}; repairs that do: {', '.join(fitting) or 'none'}"
            )
        return replace(perforation, loop=loop.id)

    def offers(self, loop_id: str) -> tuple[Offer, ...]:
        return self.entries[self.find(loop_id).id].offers

    def _column_in_characters(self, loop: Loop) -> int:
        source = self.source(loop.file)
        start = source.line_starts[loop.line - 1]
        return len(self.sources[loop.file][start : start + loop.column - 1].decode(errors="replace")) + 1


_lexed = lru_cache(maxsize=32)(read_source)


def _listed(loops: Iterable[Loop]) -> str:
    return ", ".join(loop.id for loop in loops)


def loop_ids(files: Sequence[MarkedFile], marks: Iterable[Mark]) -> dict[Mark, str]:
    """The id of each loop, in the order of files and lines."""
    places = {mark: _place(files[mark[0]].source, mark[1]) for mark in marks}
    on_line = Counter(place[:2] for place in places.values())
    return {
        mark: f"{path}:{line}" + (f":{column}" if on_line[path, line] > 1 else "")
        for mark, (path, line, column) in sorted(places.items(), key=lambda item: item[1])
    }


def build_catalog(files: Sequence[MarkedFile], sightings: Iterable[Sighting], failures: Iterable[Failure]) -> Catalog:
    sites: dict[Mark, list[Sighting]] = {}
    for sighting in sightings:
        sites.setdefault(sighting.mark, []).append(sighting)
    ids = loop_ids(files, sites)
    sources = {files[number].source.path: files[number].source for number, _ in ids}
    stems = _stems(sources)
    taken = {word for file in files if "looppunch_" in file.source.text.lower() for word in file.source.words}
    taken = {word.upper() for word in taken if word.lower().startswith("looppunch_")}
    entries, equals = {}, Counter[str]()
    for mark, loop_id in ids.items():
        source = files[mark[0]].source
        entry = _entry(source, mark[1], sites[mark], ids)
        suffix = loop_id[len(source.path) + 1 :].replace(":", "_")
        if entry.loop.macro:  # it may be expanded inside a loop on the same line of another file
            suffix = f"{stems[source.path].lower()}_{suffix}"
        while any(word.endswith("_" + suffix.upper()) for word in taken):
            suffix += "x"
        tag = suffix.upper() if entry.loop.macro else f"{stems[source.path]}_{suffix.upper()}"
        equals[entry.loop.anchor] += 1
        anchor = f"{entry.loop.anchor}.{equals[entry.loop.anchor]}"
        entries[loop_id] = replace(entry, loop=replace(entry.loop, anchor=anchor), tag=tag, suffix=suffix)
    return Catalog(
        entries=entries,
        failures=tuple(sorted(set(failures), key=lambda f: (f.file, f.line, f.function))),
        sources={path: source.text.encode("latin-1") for path, source in sources.items()},
        uncompiled=tuple(place for file in files for place in _uncompiled(file, sites)),
    )


def _place(source: Source, token: int) -> tuple[str, int, int]:
    offset = source.starts[token]
    return source.path, source.line_of(offset), offset - source.line_start(offset) + 1


def _stems(paths: Iterable[str]) -> dict[str, str]:
    """A short name in capitals for each file: its stem, or its whole path if two stems are alike."""

    def spelled(text: str) -> str:
        return re.sub(r"[^A-Z0-9]+", "_", text.encode("ascii", "replace").decode().upper()).strip("_") or "FILE"

    stems = {path: spelled(posixpath.splitext(posixpath.basename(path))[0]) for path in paths}
    for longer in (spelled, lambda path: f"{spelled(path)}_{_digest(path)[:6].upper()}"):
        counts = Counter(stems.values())
        stems = {path: stem if counts[stem] == 1 else longer(path) for path, stem in stems.items()}
    return stems


def _digest(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode(errors="backslashreplace")).hexdigest()[:12]


def _entry(source: Source, token: int, sites: list[Sighting], ids: Mapping[Mark, str]) -> Entry:
    path, line, column = _place(source, token)
    refused = next((site.refused for site in sites if site.refused), None)
    shape = None if refused else merge([site.shape for site in sites if site.shape])
    strategies: tuple[str, ...] = ()
    if shape:
        strategies, refused = forms.strategies(shape)
    findings: list[Any] = []
    for site in sites:
        findings += [] if site.findings in findings else [site.findings]
    offers = tuple(_offers(shape, strategies, findings)) if shape else ()
    directive, last = source.directive_of(token), max(site.last for site in sites)
    macro = readable(directive.macro) if directive and directive.macro else None
    parents, function = {site.parent for site in sites}, sites[0].function
    parent = parents.pop() if len(parents) == 1 else None
    loop = Loop(
        id=ids[sites[0].mark],
        file=path,
        line=line,
        column=column,
        end_line=source.line_of(source.starts[last]),
        function=function,
        kind=source.words[token],
        macro=macro,
        parent=ids[parent] if parent else None,
        counted=bool(shape and shape.count),
        strategies=strategies,
        repairs=tuple(sorted({repair for offer in offers for repair in offer.repairs})),
        refused=refused,
        anchor=_digest(path, macro or function, *source.words[token : last + 1]),
        functions=tuple(dict.fromkeys(site.function for site in sites)),
    )
    return Entry(loop, shape, tuple(findings), offers, "", "")


def _offers(shape: Shape, strategies: Sequence[str], findings: Sequence[Any]) -> Iterable[Offer]:
    repairs = hook.repairs() if forms.can_set_up(shape) and None not in findings else None
    for strategy in strategies:
        yield Offer(strategy, ())
        if repairs and shape.body and shape.body.end is not None:
            yield from (Offer(strategy, tuple(sorted(names))) for names in repairs.offers(findings, shape, strategy))


def _uncompiled(file: MarkedFile, seen: Mapping[Mark, object]) -> Iterable[str]:
    source = file.source
    for token in sorted(file.marked):
        if is_loop_keyword(source, token) and (file.number, token) not in seen and _starts_real_loop(source, token):
            yield f"{source.path}:{source.line_of(source.starts[token])}"


def _starts_real_loop(source: Source, token: int) -> bool:
    """Judges text that was never parsed, so it leaves out `do`, and a `while` that may be the end of one."""
    words = source.words
    if words[token] != "while":
        return words[token : token + 2] == ["for", "("]
    return words[token - 1] != "}" and words[token + 1 : token + 4] != ["(", "0", ")"]
