"""Separates a body's bookkeeping, which a skipped iteration must still do, from its work.

A *cursor* is a pointer, a subscript or a variable of the loop's header that one iteration hands on to the next. Its
fixed advances are bookkeeping. Where the body moves it in other ways too, the statements that do so are sliced out and
repeated; a cursor is never left half moved. Only one that moves with the work alone, as in a conditional append, is
skipped with the work.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from pycparser import c_ast

from looppunch.rewriter.analysis import callees
from looppunch.rewriter.analysis.advances import (
    Steps,
    as_advance,
    can_replay,
    find_steps,
    repeated_nodes,
    replay,
    reset_each_time,
)
from looppunch.rewriter.analysis.cursors import Cursors
from looppunch.rewriter.analysis.effects import Path, reads
from looppunch.rewriter.analysis.exits import bare_breaks, passable_exits
from looppunch.rewriter.analysis.library import Does
from looppunch.rewriter.analysis.site import Site
from looppunch.rewriter.analysis.slicing import Slice, slice_body
from looppunch.rewriter.analysis.unset import unset_reads
from looppunch.rewriter.frontend.pragmas import is_openmp, joins_threads
from looppunch.rewriter.frontend.source import readable
from looppunch.rewriter.frontend.tree import LOOPS, Node, children, find_all, labels_in, walk, written

MOST_DEPTH = 12  # each loop reads those inside it again, so a bound keeps the cost in step with the source


@dataclass(frozen=True)
class Bookkeeping:
    steps: Steps  # the fixed advances
    statements: tuple[str, ...] = ()  # all of it, as C
    writes: frozenset[Node] = frozenset()  # what those statements repeat
    is_sliced: bool = False  # there is more to it than the steps
    problem: str | None = None  # why a skipped iteration cannot be given its bookkeeping


def find_bookkeeping(site: Site) -> Bookkeeping:
    if _depth(site.node.stmt) > MOST_DEPTH:
        return Bookkeeping((), problem=f"the loops inside it nest more than {MOST_DEPTH} deep")
    steps = find_steps(site)
    body = Cursors(site, steps)
    if problem := _hidden_change(body):
        return Bookkeeping(steps, problem=problem)
    wanted, exits = set(body.kept), passable_exits(body)
    breaks = [jump for branch in exits for jump in bare_breaks(branch)]
    found: Slice | None = None
    if exits or not can_replay(site, steps):
        found = slice_body(site, wanted, breaks) if all(map(bare_breaks, exits)) else None
        if not found and exits:
            test = readable(site.text(exits[0].cond))
            problem = f"a skipped iteration could pass the exit at `{test}` for good"
            return Bookkeeping(steps, problem=site.with_line(exits[0], problem))
        if not found:
            return Bookkeeping(steps, problem=_INNER_LOOP)
    for key, writes in _other_moves(body):
        cut, reason = slice_body(site, wanted | {key}, breaks), _why_needed(body, key, writes)
        if cut and (reason or _is_better_repeated(body, key, writes, cut, found or slice_body(site, wanted))):
            wanted, found = wanted | {key}, cut
        elif reason:
            name = readable(site.text(written(writes[0])))
            problem = f"{reason.format(name)}, and a skipped iteration cannot work that out"
            return Bookkeeping(steps, problem=site.with_line(writes[0], problem))
    if found:
        return Bookkeeping(steps, found.statements, found.writes, is_sliced=True)
    return Bookkeeping(steps, replay(site, steps), frozenset(repeated_nodes(steps)))


_INNER_LOOP = "an inner loop advances a pointer or a subscript in a way that a skipped iteration cannot repeat"


def _depth(node: Node) -> int:
    return isinstance(node, LOOPS) + max(map(_depth, children(node)), default=0)


def _hidden_change(body: Cursors) -> str | None:
    """Return how something that is skipped may depend on a kept advance, or change its cursor, unseen."""
    function, at = body.function, body.site.with_line
    for key, advance in body.kept.items():
        name = readable(body.site.text(advance.target))
        if not body.site.is_in_every_build(advance.node):
            return at(advance.node, f"the advance of `{name}` stands under an #if, so it differs between builds")
        constructs = filter(is_openmp, body.site.inner_pragmas)
        if any(not joins_threads(text) or name in re.findall(r"\w+", text) for text in constructs):
            return at(advance.node, f"an OpenMP construct in the body has a say in how `{name}` advances")
        if body.may_be_set_unseen(advance.target):
            return at(advance.node, f"the body advances `{name}`, and a call or another pointer may set it too")
        for branch in body.branches:
            if key in reads(function, branch.cond) and _acts_through_calls(body, branch):
                problem = f"the body makes a call when `{name}` reaches a mark, which a skipped iteration would pass"
                return at(branch, problem)
    return None


def _other_moves(body: Cursors) -> Iterator[tuple[Path, list[Node]]]:
    """Yield each cursor that the body writes in more than its fixed advances, with those writes."""
    function, reset, stepping = body.function, reset_each_time(body.site), reads(body.function, body.site.step)
    for key, writes in body.effects.writes.items():
        others = [write for write in writes if write not in body.repeated and write not in body.header]
        target = written(writes[0])
        if not others or function.variable(target) in body.effects.declared:
            continue
        kind = function.type_of(target).kind
        is_position = kind == "pointer" or (key in body.subscripts and kind != "float")
        is_cursor = (
            key in body.kept or key in stepping or (is_position and key not in reset and _passes_on(body, target))
        )
        if is_cursor and body.effects.is_fixed_place(target):
            yield key, others


def _passes_on(body: Cursors, target: Node) -> bool:
    """Whether an iteration may read what an earlier one left in a place, as it does not a deeper loop's counter."""
    symbol = body.function.symbols.get(target)
    if not symbol or not symbol.is_private or labels_in(body.node):
        return True
    return bool(unset_reads(body.function, [(symbol, ())], body.node))


def _why_needed(body: Cursors, key: Path, writes: list[Node]) -> str | None:
    """Return why skipping these writes of a cursor would be wrong, with `{}` for its name; or None."""
    if key in body.kept:
        return "the body advances `{}` and also moves it by what its work finds"
    if key in body.stepped:
        is_certain = not any(map(body.is_conditional, writes))
        return "the step and the body's work both move `{}`" if key not in body.tested and is_certain else None
    if key in reads(body.function, body.site.step):
        return "the step uses `{}`, which the body's work sets"
    if not body.uses(key):
        return None
    at_marks = [write for write in writes if any(write in walk(branch) for branch in body.branches)]
    if body.function.type_of(written(writes[0])).is_pointer and any(find_all(w, c_ast.FuncCall) for w in at_marks):
        return "the body gives `{}` new memory when a position reaches a mark"
    is_input = not body.stores(key) and key not in body.tested
    if is_input and any(body.moves([write]) and not body.is_conditional(write) for write in writes):
        return "the body reads through `{}`, and moves it by what its work finds"
    return None


def _is_better_repeated(body: Cursors, key: Path, writes: list[Node], cut: Slice, before: Slice | None) -> bool:
    """Whether a cursor that could be skipped with the work is a position, which skipped iterations should move."""
    added = cut.writes - body.repeated - (before.writes if before else frozenset())
    if not body.moves(list(added)) or not body.uses(key):
        return False  # a swap of two buffers, or a note of the last element
    if key in body.tested:
        return key in body.stepped and not cut.reads_data and not any(map(body.is_conditional, writes))
    if not (stores := body.stores(key)):
        return any(as_advance(body.function, write) or not body.is_conditional(write) for write in writes)
    return not cut.reads_data and not all(body.is_beside_store(stores, write) for write in writes)


def _acts_through_calls(body: Cursors, branch: Node) -> bool:
    calls = (call for arm in children(branch)[1:] for call in find_all(arm, c_ast.FuncCall))
    return any(callees.of_call(body.function, call).does & ~Does.STOPS for call in calls)
