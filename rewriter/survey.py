"""Finds the loops and branches in one preprocessed unit, and analyses those of the functions that are asked for."""

from bisect import bisect_left, bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from pycparser import c_ast

from looppunch.rewriter.analysis.bookkeeping import find_bookkeeping
from looppunch.rewriter.analysis.branches import Branch, find_branch
from looppunch.rewriter.analysis.counting import find_counted
from looppunch.rewriter.analysis.effects import effects_of, reads
from looppunch.rewriter.analysis.extraction import entered_from_outside, extract_body, extract_shape, mixes_declarations
from looppunch.rewriter.analysis.shape import Body, Shape
from looppunch.rewriter.analysis.site import Site
from looppunch.rewriter.analysis.tracing import trace_loop
from looppunch.rewriter.errors import Unparsable
from looppunch.rewriter.frontend.alignment import Alignment, align
from looppunch.rewriter.frontend.c23 import refuse_openmp_attributes
from looppunch.rewriter.frontend.linkage import Linked, linked_names
from looppunch.rewriter.frontend.marking import Mark, MarkedFile, may_test_setting
from looppunch.rewriter.frontend.pragmas import ends_on_one_thread, loop_pragmas, parallel_depth, ties_iterations
from looppunch.rewriter.frontend.semantics import Program
from looppunch.rewriter.frontend.source import LOOP_WORDS, readable
from looppunch.rewriter.frontend.stream import find_branches, find_loops, statement_end
from looppunch.rewriter.frontend.syntax import TOO_DEEP, deep_recursion
from looppunch.rewriter.frontend.toplevel import Definition
from looppunch.rewriter.frontend.tree import LOOPS, Node, children, find_all
from looppunch.rewriter.transforms.registry import REPAIRS, find_repairs

MAX_LOOP_NESTING = 64
_IN_A_TYPE = "it stands in a type or an attribute, where it is not analysed"


@dataclass(frozen=True)
class Failure:
    """A function that could not be parsed."""

    file: str
    line: int
    function: str
    reason: str


@dataclass
class Occurrence:
    """What is kept of one site of a loop or an `if` once its tree is dropped."""

    mark: Mark
    function: str
    last: int  # the last written token that is known to be part of it
    position: int
    brace: int = -1  # the position of its function's
    is_branch: bool = False
    parent: Mark | None = None
    refused: str | None = None
    shape: Shape | None = None
    branch: Branch | None = None  # an `if` has this in place of a shape
    findings: dict[str, Any] = field(default_factory=dict)  # by repair; a string says why it does not fit

    @property
    def analysed_at(self) -> int:
        """A function's loops are analysed together, and each `if` alone, since few are ever asked about."""
        return self.position if self.is_branch else self.brace


@dataclass
class Survey:
    occurrences: list[Occurrence] = field(default_factory=list)
    failures: list[Failure] = field(default_factory=list)
    braces: list[int] = field(default_factory=list)  # of all the project's functions that the unit holds
    linked: list[Linked] = field(default_factory=list)


class Surveyor:
    """`strict_declarations` says that the build warns of a declaration after a statement."""

    def __init__(self, program: Program, files: Mapping[int, MarkedFile], strict_declarations: bool = False) -> None:
        self.program, self.stream, self.files = program, program.stream, files
        self.may_mix = program.c99 and not strict_declarations
        self.keywords: dict[int, Mark] = {}  # of the project's loops and branches, by position
        self.protected_heads: list[int] = []
        self.code_marks: list[tuple[int, Mark]] = []  # those that are not in a #define
        for position, mark in self.stream.marks:
            file, token = files[mark[0]], mark[1]
            word = file.source.words[token]
            is_keyword = word in LOOP_WORDS or may_test_setting(file.source, token)
            if is_keyword and self.stream.words[position : position + 1] == [word]:
                self.keywords[position] = mark
            if token in file.protected_heads:
                self.protected_heads.append(position)
            if not file.source.directive_of(token):
                self.code_marks.append((position, mark))
        self.positions = list(self.keywords)

    def outline(self) -> Survey:
        """Return where the loops are, without parsing any function."""
        marked, result = (
            [position for position, _ in self.stream.marks],
            Survey(linked=linked_names(self.stream, self.program.outline)),
        )
        strays = {position: mark for position, mark in self.keywords.items() if self.stream.words[position] != "if"}
        with deep_recursion():
            for definition in self.program.outline.functions:
                if bisect_left(marked, definition.brace) < bisect_left(marked, definition.tokens.stop):
                    result.braces.append(definition.brace)
                    if own := self._keywords_in(definition):
                        self._survey_function(definition, result, analyse=False)
                        for position in own:
                            strays.pop(position, None)
        reason = "it is not inside anything that reads as a function"  # listed, so that none goes missing in silence
        result.occurrences += [Occurrence(mark, "?", mark[1], at, refused=reason) for at, mark in strays.items()]
        return result

    def analyse(self, braces: Sequence[int]) -> list[Survey]:
        """Return a survey of the loops of each function that starts at one of these positions, or of the `if` there."""
        functions, results = sorted(self.program.outline.functions, key=lambda each: each.brace), []
        with deep_recursion():
            for brace in braces:
                results.append(Survey())
                definition = functions[bisect_right(functions, brace, key=lambda each: each.brace) - 1]
                if brace == definition.brace:
                    self._survey_function(definition, results[-1], analyse=True)
                else:
                    results[-1].occurrences.append(self._analysed_branch(definition, brace))
        return results

    def _analysed_branch(self, definition: Definition, position: int) -> Occurrence:
        mark, function = self.keywords[position], self.program.parsed(definition)
        found = Occurrence(mark, readable(definition.name), mark[1], position, definition.brace, is_branch=True)
        if isinstance(function, Unparsable):
            return replace(found, refused=f"{found.function}() cannot be parsed: {function}")
        node = next(
            (n for n in find_all(function.node.body, c_ast.If) if function.syntax.position(n) == position), None
        )
        if node is None or self._forbidden(definition, found):
            return replace(found, refused=self._forbidden(definition, found) or _IN_A_TYPE)
        extent, source = function.syntax.extent(node), self.files[mark[0]].source
        alignment = self._align(found, extent[-1], definition)
        try:
            branch = find_branch(Site(self.stream, extent, source, mark[1], alignment, False, node, function))
        except RecursionError:
            branch = TOO_DEEP
        return replace(found, refused=branch) if isinstance(branch, str) else replace(found, branch=branch)

    def _keywords_in(self, definition: Definition) -> dict[int, Mark]:
        first, stop = (bisect_left(self.positions, end) for end in (definition.brace, definition.tokens.stop))
        return {position: self.keywords[position] for position in self.positions[first:stop]}

    def _survey_function(self, definition: Definition, result: Survey, *, analyse: bool) -> None:
        name, brace = readable(definition.name), definition.brace
        found = {at: Occurrence(mark, name, mark[1], at, brace) for at, mark in self._keywords_in(definition).items()}
        try:
            refuse_openmp_attributes(self.stream, definition.tokens)
            extents = find_loops(self.program.respelled, range(brace, definition.tokens.stop))
            loops = {first: last for first, last in extents.items() if first in found}
            branches = {} if analyse else find_branches(self.program.respelled, found)
            found = {first: found[first] for first in loops | branches}
            _set_parents(loops, found)
            alignments = {first: self._align(found[first], last, definition) for first, last in loops.items()}
            ends: dict[tuple[int, int], int] = {}  # all the `if`s of a chain end together
            for first, last in branches.items():
                branch, end = found[first], (found[first].mark[0], last)
                if end in ends or last in self._align(branch, last, definition).lasts:
                    branch.last = ends.setdefault(end, branch.last)
                branch.is_branch = True
            if analyse:
                self._analyse_function(definition, alignments, found)
        except (Unparsable, RecursionError) as error:
            reason = str(error) if isinstance(error, Unparsable) else TOO_DEEP
            file, token = self._written_at(brace)
            line = file.source.line_of(file.source.starts[token])
            result.failures.append(Failure(file.source.path, line, name, reason))
            for occurrence in found.values():
                occurrence.refused = f"{name}() cannot be parsed: {reason}"
        result.occurrences += found.values()

    def _align(self, loop: Occurrence, last: int, definition: Definition) -> Alignment:
        """Return how a loop's tokens are written, and note the last of them."""
        file, token = self.files[loop.mark[0]], loop.mark[1]
        alignment = align(self.stream, file, token, range(loop.position, last + 1), definition.tokens.stop - 1)
        loop.last = max((t for p, t in alignment.lasts.items() if p <= last), default=token)
        return alignment

    def _analyse_function(
        self, definition: Definition, alignments: dict[int, Alignment], found: dict[int, Occurrence]
    ) -> None:
        function = self.program.parsed(definition)
        if isinstance(function, Unparsable):
            raise function
        nodes = {function.syntax.position(node): node for node in function.parents if isinstance(node, LOOPS)}
        nests = {loop: nest for at, node in nodes.items() if (nest := self._parallel_nest(at, node)) for loop in nest}
        clauses = {node: ties_iterations(self._pragmas(at)) for at, node in nodes.items()}
        tied = {loop: clauses[nest[0]] for loop, nest in nests.items()}
        sites: dict[Node, Site] = {}
        for first, alignment in alignments.items():
            file, token = self.files[found[first].mark[0]], found[first].mark[1]
            if node := nodes.get(first):
                extent = function.syntax.extent(node)
                sites[node] = Site(self.stream, extent, file.source, token, alignment, node in nests, node, function)
        mixed = self.may_mix and mixes_declarations(function)
        for first, occurrence in found.items():
            if (site := sites.get(nodes.get(first))) is None:
                occurrence.refused = _IN_A_TYPE
            elif reason := self._forbidden(definition, occurrence):
                occurrence.refused = reason
            elif clause := tied.get(site.node):
                occurrence.refused = f"OpenMP's `{clause}` makes its iterations wait for one another"
            elif reason := entered_from_outside(site):
                occurrence.refused = reason
            else:
                nest = nests.get(site.node, [site.node])
                innermost = sites.get(nest[-1])  # of an OpenMP `collapse`; its body takes the guard
                body = extract_body(innermost, mixed) if innermost and _same_text(innermost, site) else None
                _analyse(site, body, occurrence, nest, mixed)

    def _forbidden(self, definition: Definition, occurrence: Occurrence) -> str | None:
        """Return why the text around a loop or an `if` rules out any edit, if it does."""
        if self._is_protected(definition, occurrence.position):
            return "a looppunch comment protects it"
        is_quoted = occurrence.mark in self.stream.quoted
        return "a macro makes a string of it, so an edit would change the program's text" if is_quoted else None

    def _pragmas(self, position: int) -> list[str]:
        """Return a loop's OpenMP pragmas, whether or not the build enables them."""
        mark, seen = self.keywords.get(position), self.stream.pragmas.get(position, [])
        return loop_pragmas(seen, self.files[mark[0]].source, mark[1]) if mark else seen

    def _parallel_nest(self, position: int, node: Node) -> list[Node]:
        """Return the loops that this loop's OpenMP pragma shares out."""
        depth = parallel_depth(self._pragmas(position))
        nest: list[Node] = []
        inner = node if isinstance(node, c_ast.For) else None
        while isinstance(inner, LOOPS) and len(nest) < depth:
            nest.append(inner)
            inner = inner.stmt
            while isinstance(inner, c_ast.Compound) and len(children(inner)) == 1:
                inner = children(inner)[0]
        return nest

    def _is_protected(self, definition: Definition, loop: int) -> bool:
        """Whether a comment protects a loop where it is written, or where the macro that holds it is used."""
        (number, keyword), (file, token) = self.keywords[loop], self._written_at(loop)
        for head in self.protected_heads:
            if definition.tokens.start <= head <= loop and (
                head <= definition.brace or loop <= statement_end(self.stream.words, self.stream.partner, head)
            ):
                return True
        return self.files[number].protects(keyword) or file.protects(token)

    def _written_at(self, position: int) -> tuple[MarkedFile, int]:
        """Return the last marked token, outside any macro, that is at or before a position."""
        marks = self.code_marks or self.stream.marks
        _, (number, token) = marks[max(bisect_right(marks, position, key=lambda item: item[0]) - 1, 0)]
        return self.files[number], token


def _set_parents(loops: dict[int, int], found: dict[int, Occurrence]) -> None:
    around: list[int] = []
    for first in loops:
        around = [outer for outer in around if loops[outer] >= first]
        if len(around) == MAX_LOOP_NESTING:
            raise Unparsable(f"its loops nest more than {MAX_LOOP_NESTING} deep")
        found[first].parent = found[around[-1]].mark if around else None
        around.append(first)


def _analyse(site: Site, body: Body | None, occurrence: Occurrence, nest: list[Node], mixed: bool) -> None:
    """`nest` is the loops that OpenMP collapses with this one, or it alone. `mixed` is as `mixes_declarations` says."""
    bookkeeping = find_bookkeeping(site)
    counted = find_counted(site, bookkeeping)
    shape = extract_shape(site, bookkeeping, counted, body, mixed)
    if site.node is not nest[0]:
        shape = replace(shape, opening=None)
    occurrence.shape = shape = replace(shape, guard_only=True) if _is_triangular(site, nest) else shape
    if not shape.can_set_up:
        occurrence.findings = dict.fromkeys(REPAIRS, "a macro or a pragma leaves no place for code around it")
    elif not (shape.unskippable or shape.empty):
        occurrence.findings = find_repairs(site, trace_loop(site, bookkeeping, counted))
    if site.parallel and not ends_on_one_thread(site.pragmas):
        occurrence.findings = dict.fromkeys(REPAIRS, "every thread of a team goes on past its end")


def _is_triangular(site: Site, nest: list[Node]) -> bool:
    """Whether one collapsed loop's header uses another's index. OpenMP allows that in only a few forms."""
    indices = {loop: effects_of(site.function, loop.next).writes.keys() for loop in nest[:-1]}
    used = [(loop, reads(site.function, part)) for loop in nest[1:] for part in (loop.init, loop.cond)]
    return any(not keys.isdisjoint(read) for outer, keys in indices.items() for loop, read in used if loop is not outer)


def _same_text(one: Site, other: Site) -> bool:
    """Whether two loops are written in the same file and the same macro, if any."""
    return one.source is other.source and one.source.directive_of(one.keyword) == one.source.directive_of(other.keyword)
