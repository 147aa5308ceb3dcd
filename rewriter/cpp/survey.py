"""Surveys a C++ unit. Its loops are found as in C, and clang is asked only about the functions that are analysed."""

from importlib.util import find_spec

from looppunch.rewriter.cpp.constants import is_constant_code
from looppunch.rewriter.cpp.effects import Function
from looppunch.rewriter.cpp.loop import Loop
from looppunch.rewriter.cpp.shape import describe
from looppunch.rewriter.cpp.tree import LOOPS, walk
from looppunch.rewriter.cpp.unset import why_left_unset
from looppunch.rewriter.frontend.alignment import Alignment
from looppunch.rewriter.frontend.pragmas import parallel_depth, ties_iterations
from looppunch.rewriter.frontend.stream import statement_end
from looppunch.rewriter.frontend.toplevel import Definition
from looppunch.rewriter.survey import Occurrence, Survey, Surveyor

NEEDS_EXTRA = "it is C++, which needs the extra: pip install 'looppunch[cpp]'"


def has_extra() -> bool:
    return find_spec("clang") is not None and find_spec("clang.native") is not None


class CppSurveyor(Surveyor):
    def _survey_function(self, definition: Definition, result: Survey, *, analyse: bool) -> None:
        known = len(result.occurrences)
        super()._survey_function(definition, result, analyse=analyse)
        for each in result.occurrences[known:]:
            if is_constant_code(self.stream, each.position):
                each.refused = "an edit could change a constant; move it to a function that is not constexpr"
            elif self.stream.words[each.position] == "if":
                each.refused = "an `if` is edited only in C"
            elif not has_extra():
                each.refused = NEEDS_EXTRA

    def _analyse_function(
        self, definition: Definition, alignments: dict[int, Alignment], found: dict[int, Occurrence]
    ) -> None:
        for first, occurrence in found.items():
            if self.stream.words[first] != "if":
                loop = self._forbidden(definition, occurrence) or self._read(occurrence, alignments[first])
                if isinstance(loop, str):
                    occurrence.refused = loop
                else:
                    occurrence.shape, occurrence.findings = describe(loop, self.program, self.keywords)
                    occurrence.refused = why_left_unset(loop, occurrence.shape, occurrence.findings)

    def _read(self, occurrence: Occurrence, alignment: Alignment) -> Loop | str:
        """Return a loop with its tree, or why no edit of it can be shown to be right."""
        from looppunch.rewriter.cpp.parser import parser_of

        parser, stream, first = parser_of(self.program), self.stream, occurrence.position
        positions = range(first, statement_end(stream.words, stream.partner, first) + 1)
        tree = parser.function_at(first)
        whole = tree.span if tree else positions
        unread = {at: why for at, why in (parser.lost | parser.errors).items() if at in whole}
        node = next((each for each in walk(tree) if each.kind in LOOPS and each.span.start == first), None)
        edited = node.body.span if node and node.kind == "range" else positions
        why = next((unread[at] for at in edited if at in unread), None)
        if why or not tree or not node or positions.stop - node.span.stop not in (0, 1):
            return f"clang cannot read it: {why or next(iter(unread.values()), 'its function has an error')}"
        around = [each for each in node.ancestors() if each.kind in LOOPS]
        if any(parallel_depth(self._pragmas(each.span.start)) > max(n, 1) for n, each in enumerate([node, *around])):
            return "OpenMP collapses it with another loop, and only in C is such a nest edited"
        if clause := ties_iterations(pragmas := self._pragmas(first)):
            return f"OpenMP's `{clause}` makes its iterations wait for one another"
        function = Function(tree, node, {stream.words[at] for at in unread}, parser.calls_of)
        (file, keyword), is_parallel = occurrence.mark, parallel_depth(pragmas) > 0
        loop = Loop(stream, positions, self.files[file].source, keyword, alignment, is_parallel, node, function)
        return _entry(loop) or loop


def _entry(loop: Loop) -> str | None:
    """Return how control can reach the body without passing the header, or None if it cannot."""
    words, inside = loop.stream.words, walk(loop.body)
    if any(node.kind == "case" and not loop.body.holds(node.around("switch") or loop.node) for node in inside):
        return "a case label of an outer switch jumps into its body"
    labels = {words[node.span.start] for node in inside if node.kind == "label"}
    outside = (at for at in loop.function.node.span if at not in loop.body.span or words[at] == "&&")
    jump = next((words[at + 1] for at in outside if words[at] in ("goto", "&&") and words[at + 1] in labels), None)
    return jump and f"`goto {jump}` jumps into its body"
