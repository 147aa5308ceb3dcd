"""Finds and studies every loop of the project that one preprocessed unit holds."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from pycparser import c_ast

from looppunch.rewriter import hook
from looppunch.rewriter.alignment import align
from looppunch.rewriter.bookkeeping import find_bookkeeping
from looppunch.rewriter.c23 import refuse_openmp_attributes
from looppunch.rewriter.counting import find_counted
from looppunch.rewriter.forms import can_set_up
from looppunch.rewriter.marking import Mark, MarkedFile
from looppunch.rewriter.pragmas import parallel_depth, written_pragmas
from looppunch.rewriter.semantics import Function, Program
from looppunch.rewriter.shape import Shape
from looppunch.rewriter.shaping import Setting, entered_from_outside, make_shape, mixes_declarations, perfect_inner
from looppunch.rewriter.site import Site
from looppunch.rewriter.source import readable
from looppunch.rewriter.stream import Unparsable, find_loops, statement_end
from looppunch.rewriter.syntax import LOOPS, Node, deep_recursion
from looppunch.rewriter.toplevel import Definition

MAX_LOOP_NESTING = 64


@dataclass(frozen=True)
class Failure:
    """A function that could not be parsed."""

    file: str
    line: int
    function: str
    reason: str


@dataclass
class Sighting:
    """One site of a loop, without its tree. `last` is the last written token that is known to be part of it."""

    mark: Mark
    function: str
    parent: Mark | None
    last: int
    refused: str | None = None
    shape: Shape | None = None
    findings: Any = None


@dataclass
class Survey:
    sightings: list[Sighting] = field(default_factory=list)
    failures: list[Failure] = field(default_factory=list)
    marks: dict[int, Mark] = field(default_factory=dict)  # of the loop at each position
    functions: int = 0  # how many of the project's functions the unit holds


class Surveyor:
    """`strict_declarations` says that the build warns of a declaration after a statement."""

    def __init__(self, program: Program, files: Sequence[MarkedFile], strict_declarations: bool = False) -> None:
        self.program, self.stream, self.files = program, program.stream, files
        self.c99 = self.stream.number("__STDC_VERSION__", 0) >= 199901
        self.may_mix = self.c99 and not strict_declarations
        self.result = Survey()
        self.keywords: dict[int, Mark] = {}
        self.heads: list[int] = []
        self.code: list[tuple[int, Mark]] = []  # the marks that are not in a #define
        for position, mark in self.stream.trail:
            file, token = files[mark[0]], mark[1]
            word = file.source.words[token]
            if word in ("for", "while", "do") and self.stream.words[position : position + 1] == [word]:
                self.keywords[position] = mark
            if token in file.protection.heads:
                self.heads.append(position)
            if not file.source.directive_of(token):
                self.code.append((position, mark))
        self.mark_positions = [position for position, _ in self.stream.trail]

    def survey(self, *, every_function: bool = False, part: int = 0, parts: int = 1) -> Survey:
        """Functions without loops are parsed only if `every_function` asks for it.

        The surveys of all `parts`, which have about as many loops each, add up in order to the whole unit's.
        """
        keywords = sorted(self.keywords)
        with deep_recursion():
            for definition in self.program.outline.functions:
                if bisect_right(keywords, definition.brace) * parts // (len(keywords) + 1) != part:
                    continue
                index = bisect_right(self.mark_positions, definition.brace - 1)
                if index < len(self.mark_positions) and self.mark_positions[index] < definition.tokens.stop:
                    self.result.functions += 1
                    self._survey_function(definition, every_function)
        if part == parts - 1:
            self._report_strays()
        return self.result

    def _report_strays(self) -> None:
        """Lists the loops of functions whose heads were not recognised, so that none goes missing in silence."""
        functions = self.program.outline.functions
        for position, mark in self.keywords.items():
            index = bisect_right(functions, position, key=lambda definition: definition.brace) - 1
            if index < 0 or position not in functions[index].tokens:
                reason = "it is not inside anything that reads as a function"
                self.result.sightings.append(Sighting(mark, "?", None, mark[1], reason))

    def _survey_function(self, definition: Definition, always: bool) -> None:
        body, name = range(definition.brace, definition.tokens.stop), readable(definition.name)
        positions = [position for position in body if position in self.keywords]
        if not positions and not always:
            return
        loops, sightings = dict.fromkeys(positions, 0), {}
        try:
            refuse_openmp_attributes(self.stream, definition.tokens)
            found = find_loops(self.program.respelled, body)
            loops = {first: last for first, last in found.items() if first in self.keywords}
            sightings = self._sightings(loops, name)
            if loops or always:
                self._study_function(self.program.parsed(definition), loops, sightings)
        except (Unparsable, RecursionError) as error:
            reason = str(error) if isinstance(error, Unparsable) else "its statements or expressions nest too deeply"
            file, token = self._written_at(definition.brace)
            line = file.source.line_of(file.source.starts[token])
            self.result.failures.append(Failure(file.source.path, line, name, reason))
            sightings = sightings or {p: Sighting(self.keywords[p], name, None, self.keywords[p][1]) for p in loops}
            for sighting in sightings.values():
                sighting.refused, sighting.shape = f"{name}() cannot be parsed: {reason}", None
        self.result.sightings += sightings.values()
        self.result.marks.update((position, sighting.mark) for position, sighting in sightings.items())

    def _sightings(self, loops: dict[int, int], function: str) -> dict[int, Sighting]:
        sightings, around = {}, []  # type: dict[int, Sighting], list[int]
        for first in loops:
            while around and loops[around[-1]] < first:
                around.pop()
            if len(around) == MAX_LOOP_NESTING:
                raise Unparsable(f"its loops nest more than {MAX_LOOP_NESTING} deep")
            mark = self.keywords[first]
            sightings[first] = Sighting(mark, function, self.keywords[around[-1]] if around else None, mark[1])
            around.append(first)
        return sightings

    def _study_function(self, function: Function, loops: dict[int, int], sightings: dict[int, Sighting]) -> None:
        nodes = {function.syntax.position(node): node for node in function.parents if isinstance(node, LOOPS)}
        sites: dict[Node, Site] = {}
        for first, last in loops.items():
            file, token = self.files[sightings[first].mark[0]], sightings[first].mark[1]
            alignment = align(self.stream, file, token, range(first, last + 1), function.definition.tokens.stop - 1)
            sightings[first].last = max((t for p, t in alignment.lasts.items() if p <= last), default=token)
            if first in nodes:
                sites[nodes[first]] = Site(nodes[first], function, file.source, token, alignment)
        settings = self._settings(function, nodes, sites)
        protected = self._protected(function.definition)
        for first, sighting in sightings.items():
            site = sites.get(nodes.get(first))
            if site is None:
                sighting.refused = "it stands in a type or an attribute, where it is not analysed"
            elif any(first in extent for extent in protected) or self._in_region(first, sighting.mark):
                sighting.refused = "a looppunch comment protects it"
            elif not (reason := entered_from_outside(site)):
                self._study(site, settings[site.node], sighting)
            else:
                sighting.refused = reason

    def _study(self, site: Site, setting: Setting, sighting: Sighting) -> None:
        books = find_bookkeeping(site)
        counted = find_counted(site, books, setting.parallel)
        sighting.shape = make_shape(site, books, counted, setting)
        if can_set_up(sighting.shape):
            sighting.findings = hook.repairs().analyse(hook.Study(site, books, counted, sighting.shape))

    def _settings(self, function: Function, nodes: dict[int, Node], sites: dict[Node, Site]) -> dict[Node, Setting]:
        mixed = self.may_mix and mixes_declarations(function)
        settings = {node: Setting(self.c99, mixed, False, False, site) for node, site in sites.items()}
        for position, node in nodes.items():
            written = written_pragmas(sites[node].source, sites[node].keyword)[1] if node in sites else []
            depth = parallel_depth([*self.stream.pragmas.get(position, ())]) or parallel_depth(written)
            nest = [node] if depth and isinstance(node, c_ast.For) else []
            while nest and len(nest) < depth and (inner := perfect_inner(nest[-1])):
                nest.append(inner)
            innermost = sites.get(nest[-1]) if nest else None
            for loop in (loop for loop in nest if loop in sites):
                near = innermost is not None and _same_text(innermost, sites[loop])
                settings[loop] = Setting(self.c99, mixed, True, loop is not node, innermost if near else None)
        return settings

    def _protected(self, definition: Definition) -> list[range]:
        extents = []
        for head in (head for head in self.heads if head in definition.tokens):
            if head <= definition.brace:
                return [definition.tokens]
            extents.append(range(head, statement_end(self.stream.words, self.stream.partner, head) + 1))
        return extents

    def _in_region(self, position: int, mark: Mark) -> bool:
        """Whether the loop is written in a protected region, or comes from a macro that is used in one."""
        file, token = self._written_at(position)
        return self.files[mark[0]].protection.in_region(mark[1]) or file.protection.in_region(token)

    def _written_at(self, position: int) -> tuple[MarkedFile, int]:
        """The last marked token outside any macro that is not after a position."""
        marks = self.code or self.stream.trail
        _, (number, token) = marks[max(bisect_right(marks, position, key=lambda item: item[0]) - 1, 0)]
        return self.files[number], token


def _same_text(one: Site, other: Site) -> bool:
    """Whether two loops are written in the same file and the same macro, if any."""
    return one.source is other.source and one.source.directive_of(one.keyword) == one.source.directive_of(other.keyword)
