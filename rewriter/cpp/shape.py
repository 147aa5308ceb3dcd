"""Describes a C++ loop as the `Shape` that the strategies and templates take."""

from collections.abc import Mapping
from typing import Any

from looppunch.rewriter.analysis import extraction
from looppunch.rewriter.analysis.shape import Shape
from looppunch.rewriter.cpp.bookkeeping import find_bookkeeping
from looppunch.rewriter.cpp.counting import find_counted, fixed_advances
from looppunch.rewriter.cpp.effects import called_code, effect_of, places_in, strongest, target_of, writes_in
from looppunch.rewriter.cpp.loop import Loop
from looppunch.rewriter.cpp.repairs import find_repairs
from looppunch.rewriter.cpp.slicing import Cut, Unskippable
from looppunch.rewriter.cpp.tree import LOOPS, WRITES, Node, walk
from looppunch.rewriter.frontend.marking import Mark
from looppunch.rewriter.frontend.pragmas import is_openmp
from looppunch.rewriter.frontend.semantics import Program

_FOLDED = ("constant", "operator", "cast")


def describe(loop: Loop, program: Program, keywords: Mapping[int, Mark]) -> tuple[Shape, dict[str, Any]]:
    """Return a loop's shape, and what each repair finds. `keywords` are the unit's loops, by position."""
    try:
        cut, unskippable = find_bookkeeping(loop), None
    except Unskippable as error:
        cut, unskippable = Cut(), str(error)
    node, stream, (init, condition, _) = loop.node, loop.stream, loop.clauses
    counted = None if unskippable else find_counted(loop, cut)
    inside, is_true = walk(loop.body), _is_always_true(loop)
    openmp = [at for at, texts in stream.pragmas.items() if any(map(is_openmp, texts))]
    parent = next(each for each in node.ancestors() if each.kind not in ("for", "range", "while", "label"))
    jumps = any(
        each.kind in ("label", "case") and each.span.start > node.span.start for each in walk(loop.function.node)
    )
    repeated = [each for each in cut.nodes if each in loop.writes]
    shape = Shape(
        kind=node.kind,
        keyword=loop.source.starts[loop.keyword],
        opening=extraction.opening_of(loop),
        end=extraction.end_of(loop, loop.positions),
        clauses=extraction.clauses_of(loop) if _has_plain_header(loop) else None,
        body=extraction.extract_body(loop, mixed_declarations=True),
        bookkeeping=tuple(cut.statements),
        guard_only=fixed_advances(loop, cut) is None,
        carried=(),
        unskippable=unskippable,
        count=counted.count if counted else None,
        linear=counted.linear if counted else None,
        window=bool(counted and counted.is_window),
        exits=bool(loop.exits),
        endless=(is_true or _is_constant(condition)) and not any(jump.kind == "break" for jump in loop.jumps),
        parallel=loop.parallel,
        threaded=any(at in loop.positions for at in openmp),
        # Like a thread, a lambda cannot use a counter of the function around it.
        after_openmp=bool(node.around("lambda"))
        or any(loop.function.node.span.start <= at <= node.span.start for at in openmp),
        empty=all(each.kind == "block" for each in inside),
        under_if=parent.kind == "if",
        c99=True,
        can_declare=not (jumps or loop.source.directive_of(loop.keyword) or extraction.is_in_parentheses(loop)),
        init_declares=bool(init and init.kind == "declaration"),
        ordinal=counted.count.index if counted and counted.count.is_int_range and counted.count.start == "0" else None,
        always_true=is_true,
        loose_condition=bool(condition and condition.is_operator("||", "?", ",", *WRITES)),
        idle_condition=not strongest(condition) and not writes_in(condition),
        keeps=frozenset(_name(loop, write) for write in [*writes_in(*loop.header), *repeated]),
        repeats=frozenset(
            (keywords[each.span.start], _name(loop, write))
            for each in inside
            if each.kind in LOOPS and each.span.start in keywords
            for write in repeated
            if each.holds(write) and write.kind != "variable"
        ),
        hides_calls=extraction.hides_calls(program),
        labels=() if _can_copy(loop) else None,
    )
    return shape, find_repairs(loop, shape, cut, counted)


def _name(loop: Loop, write: Node) -> str:
    span = target_of(write).span
    return "".join(loop.stream.words[span.start : span.stop])


def _is_always_true(loop: Loop) -> bool:
    condition = loop.header[0]
    return condition.kind == "constant" and condition.op in ("1", "true") if condition else loop.node.kind == "for"


def _is_constant(condition: Node | None) -> bool:
    """Whether a condition may be true for good, as `!0`, a template's parameter or a `constexpr` call may."""
    nodes = walk(condition)
    if not nodes or not all(node.variable.is_constant if node.variable else _may_fold(node) for node in nodes):
        return False
    return all(key[0].is_constant or key[0].is_automatic for key, _ in places_in(*called_code(*nodes)))


def _may_fold(node: Node) -> bool:
    return (node.kind in _FOLDED and node.op not in ("[", "u*")) or (node.kind == "call" and not effect_of(node))


def _has_plain_header(loop: Loop) -> bool:
    """Whether its condition declares nothing, and `&&` beside it means what it does in C."""
    condition = loop.header[0]
    is_object = condition and (condition.type.kind in ("struct", "unknown") or condition.op.startswith("operator"))
    return (
        loop.node.kind != "range"
        and not is_object
        and not any(each.variable for each in loop.node.children if each.kind == "variable")
    )


def _can_copy(loop: Loop) -> bool:
    """Whether a copy of the loop would mean the same. It would have labels and static variables of its own."""
    words = loop.stream.words[loop.positions.start : loop.positions.stop]
    has_label = any(node.kind == "label" for node in walk(loop.body))
    return {"static", "thread_local", "__thread"}.isdisjoint(words) and not has_label and not loop.redefines_macros
