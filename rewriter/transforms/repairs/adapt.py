"""`+adapt`: run a stride's iterations first, then those in between where their neighbours' results differ.

The loop is run in passes, each on a finer grid than the last, and every iteration belongs to one of them. There it is
interpolated if the nearest two of earlier passes agree, and otherwise it runs. Where an iteration is a row, each
element is judged on its own, inside the inner loop.
"""

import re
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import takewhile

from pycparser import c_ast

from looppunch.rewriter.analysis import costs, idioms, ordering
from looppunch.rewriter.analysis.bookkeeping import find_bookkeeping
from looppunch.rewriter.analysis.carried import find_carried
from looppunch.rewriter.analysis.counting import Counted, find_counted
from looppunch.rewriter.analysis.effects import effects_of, is_pure
from looppunch.rewriter.analysis.extraction import extract_body, mixes_declarations
from looppunch.rewriter.analysis.lines import at_line
from looppunch.rewriter.analysis.shape import Shape
from looppunch.rewriter.analysis.site import Site
from looppunch.rewriter.analysis.terms import placeholder
from looppunch.rewriter.analysis.tracing import Start, Trace, trace_loop
from looppunch.rewriter.emit.assembly import enclosing, preceding
from looppunch.rewriter.emit.parts import Parts
from looppunch.rewriter.frontend.pragmas import can_repeat, written_pragmas
from looppunch.rewriter.frontend.source import readable
from looppunch.rewriter.frontend.tree import Node, children, find_all, is_binary, operands, walk, written
from looppunch.rewriter.transforms.repair import Frame, Repair, untraced
from looppunch.rewriter.transforms.repairs.fill_hazards import why_unfillable
from looppunch.rewriter.transforms.repairs.patches import Cell, Patch, fillable_stores, patches_of

LEAST_COST = 64  # of computing an element; below this, the tests and the passes cost about as much
MAX_CELLS = 16
LEAST_GAPS = 4  # that a loop must have, for a stride to be searched
# Strides, with thresholds in thousandths. A wide stride pays only once most of its gaps are interpolated.
LADDER = ((2, 0), (2, 20), (2, 50), (2, 100), (4, 50), (4, 100), (4, 200), (8, 200), (8, 400), (16, 800))


@dataclass(frozen=True)
class Row:
    """The inner loop whose iterations are judged one by one."""

    keyword: int
    ordinal: str  # the number of its current iteration
    start: int  # of its body's first statement
    end: int | None  # of that statement, if it has no braces around it
    upkeep: tuple[str, ...]  # what one of its iterations does when it is interpolated


@dataclass(frozen=True)
class Grid:
    cells: tuple[Cell, ...]
    cursors: tuple[Start, ...]  # that go back to their first values for each pass
    row: Row | None


class _Misfit(Exception):
    """Why the repair does not fit."""


def _misfit(site: Site, node: Node, reason: str) -> _Misfit:
    return _Misfit(at_line(site, node, reason))


class Adapt(Repair):
    name = "adapt"
    summary = "skipped iterations run after all where their neighbours differ"
    template = "repairs/adapt.c.j2"
    needs_neighbours = replaces_strategy = suits_a_team = True
    default_threshold = Fraction(1, 20)

    @staticmethod
    def find(site: Site, trace: Trace | None) -> Grid | str:
        if trace is None:
            return untraced(site)
        try:
            return _grid(trace)
        except _Misfit as misfit:
            return str(misfit)

    def goes_with(self, strategy: str, shape: Shape, *, leaves: bool) -> bool:
        return strategy == "stride" and shape.count is not None

    def ladder(self, trips: float) -> list[tuple[Fraction, Fraction]]:
        fitting = ((stride, threshold) for stride, threshold in LADDER if stride * LEAST_GAPS <= trips)
        return [(1 - Fraction(1, stride), Fraction(threshold, 1000)) for stride, threshold in fitting]

    def kept_share(self, kept: float, threshold: Fraction | None) -> float:
        return kept + (1 - kept) * 0.5 / (1 + 10 * float(threshold or 0))

    def words(self, found: Grid) -> str:
        return "the rest where their neighbours differ, interpolating elsewhere"

    def emit(self, found: Grid, frame: Frame, parts: Parts) -> None:
        row, count = found.row, frame.shape.count
        assert count is not None
        words = {"at": f"{frame.name('grid')}.k", "at1": row.ordinal if row else ""}

        def at(text: str) -> str:
            return re.sub(placeholder(r"(\w+)"), lambda match: words.get(match[1]) or frame.name(match[1]), text)

        parts.takes_init = frame.switchable and not frame.shape.parallel  # as its other forms may need
        restarts = count.start and not parts.takes_init
        cursors = [each for each in found.cursors if not (restarts and each.text == count.index)]
        rendered = self.render(frame, parts, cells=found.cells, cursors=cursors, row=row, at=at)
        parts.add(rendered)
        parts.repeat = rendered.opening.strip().split("\n"), rendered.closing.strip().split("\n")
        lines = rendered.in_row.strip().split("\n")
        if row and row.end:
            parts.splices += enclosing(frame.source, row.start, row.end, lines, ["}"])
        elif row:
            parts.splices.append(preceding(frame.source, row.start, lines))


def _grid(plain: Trace) -> Grid:
    site = plain.site
    if plain.counted is None:
        raise _misfit(site, site.node, "its number of iterations is not known on entry")
    if site.parallel and not can_repeat(site.pragmas):
        raise _misfit(site, site.node, "its OpenMP pragma does not allow it to run in passes")
    _require_cost(site)
    trace = trace_loop(site, plain.bookkeeping, plain.counted, inside=True)
    assert trace is not None
    patch = _only_patch(trace)
    row = _row(trace) if patch.levels else None
    used = _names_in(*(cell.place for cell in patch.cells))
    for node in (node for node in find_all(site.node.stmt, c_ast.Decl) if node.name in used):
        raise _misfit(site, node, f"its body hides the name `{readable(node.name)}`")
    cursors = _cursors(trace)
    if site.parallel and any(each.text != site.text(plain.counted.index) for each in cursors):
        raise _misfit(
            site, site.node, "threads share it out, yet more than its index moves from one iteration to the next"
        )
    return Grid(patch.cells, cursors, row)


def _names_in(*texts: str) -> set[str]:
    """Return the words of some C, other than members and placeholders."""
    return set(re.findall(r"(?<!->)(?<![.\w\x01])\w+", " ".join(texts)))


def _require_cost(site: Site) -> None:
    if costs.of_code(site.function, site.node.stmt) < LEAST_COST:
        raise _misfit(site, site.node, "an element costs too little to be worth a test of its neighbours")


def _only_patch(trace: Trace) -> Patch:
    """Return the results of an iteration, which must be all that it leaves behind."""
    site, stores = trace.site, fillable_stores(trace)
    if reason := why_unfillable(trace, stores):
        raise _Misfit(reason)
    if obstacle := ordering.obstacle(trace, stores):
        raise _misfit(site, obstacle[0], f"its iterations may depend on their order: {obstacle[1]}")
    patch, *others = patches_of(trace, stores, lambda _: False)
    if others or patch.present or [level.word for level in patch.levels] not in ([], ["at1"]):
        nested = next(store.at for store in stores if store.controls)
        raise _misfit(site, nested, "it stores neither a few elements each time, nor one row of them")
    if len(patch.cells) > MAX_CELLS:
        raise _misfit(site, stores[-1].at, f"an element has more than {MAX_CELLS} parts")
    if any(cell.blend in ("copy", "wide") or cell.type == "long double" for cell in patch.cells):
        raise _misfit(site, stores[0].at, "it stores something that a `double` cannot hold")
    return patch


def _cursors(trace: Trace) -> tuple[Start, ...]:
    site, found = trace.site, {start.text: start for start in trace.starts}
    for target in map(written, ordering.cursor_writes(trace)):
        kind, text = idioms.type_name(site.function, target), site.text(target)
        if kind is None or not (isinstance(target, c_ast.ID) or site.effects.is_fixed_place(target)):
            raise _misfit(site, target, f"`{readable(text)}` cannot be set back for another pass")
        found.setdefault(text, Start(f"entry{len(found) + 1}", kind, text))
    return tuple(found.values())


def _row(trace: Trace) -> Row:
    site, body = trace.site, trace.site.node.stmt
    stores = {store.at for store in fillable_stores(trace)}
    items = children(body) if isinstance(body, c_ast.Compound) else [body]
    loop = next((item for item in items if isinstance(item, c_ast.For) and stores.issubset(walk(item))), None)
    keyword = site.alignment.firsts.get(site.function.syntax.position(loop)) if loop is not None else None
    if keyword is None or site.source.words[keyword] != "for":
        first = next(node for node in walk(body) if node in stores)
        raise _misfit(site, first, "its row is not stored by one `for` that is written in its body")
    if written_pragmas(site.source, keyword)[1] or site.inner_pragmas:
        raise _misfit(site, loop, "its row's loop has a pragma")
    inner = replace(site, node=loop, keyword=keyword)
    _require_cost(inner)
    bookkeeping = find_bookkeeping(inner)
    counted = find_counted(inner, bookkeeping)
    ordinal = _ordinal(inner, counted) if counted and not bookkeeping.is_sliced else None
    if ordinal is None:
        raise _misfit(site, loop, "the header of its row's loop does not show which element it is at")
    own = trace_loop(inner, bookkeeping, counted, inside=True)
    if own is None or _only_patch(own).levels:
        raise _misfit(site, loop, "its row's loop does not store a few elements each time")
    carried = (inner.excerpt(statement, statement=True) for statement in find_carried(inner, bookkeeping))
    upkeep = (*(excerpt.text for excerpt in carried if excerpt), *bookkeeping.statements)
    return Row(site.source.starts[keyword], ordinal, *_first_statement(inner, _names_in(ordinal, *upkeep)), upkeep)


def _ordinal(site: Site, counted: Counted) -> str | None:
    """Return the number of a `for`'s iteration. Only results are stored, so a start that looks steady is."""
    function, first = site.function, None
    for clause in operands(site.node.init):
        target, value = (
            (clause.lvalue, clause.rvalue) if is_binary(clause, "=") else (clause, getattr(clause, "init", None))
        )
        first = value if function.symbols.get(target) is function.symbols[counted.index] else first
    if first is None or counted.place != "step":
        return None
    is_exact = function.constant(first) == 0 or function.type_of(first).decayed == function.type_of(counted.index)
    if not (site.effects.stability(first) and effects_of(function, site.node.init).stability(first)):
        return None
    index, start = site.operand(counted.index), site.operand(first)
    if not is_exact and counted.type.kind == "int":
        start = f"({function.type_of(counted.index).name}){start}"
    wide = "" if counted.type.kind == "pointer" else "(long)"
    ends = [f"{wide}{text}" for text in ((index, start) if counted.upward else (start, index))]
    distance = ends[0] if start == "0" and counted.upward else f"({' - '.join(ends)})"
    step = counted.step or f"(long){site.operand(counted.advance.amount)}"
    return distance if step == 1 else f"({distance} / {step})"


def _first_statement(site: Site, used: set[str]) -> tuple[int, int | None]:
    """Return where a test may stand before a body's work, yet after whatever the loop's own edit puts first.

    If the work must become the test's `else`, also return where it ends. `used` are the names that the test needs.
    """
    source, body = site.source, extract_body(site, True)
    start, end = (body.start, body.end) if body and body.end and not body.braced else (None, None)
    if body and body.inside and body.end:
        start, end = _first_in_block(site, body.inside, body.end, used)
    tokens = [source.token_at(offset) for offset in (start, end and end - 1) if offset]
    if not start or source.text[start - 1] in "){;" or any(map(source.directive_of, tokens)):
        raise _misfit(site, site.node, "the body of its row's loop has no place for a test")
    return start, end


def _first_in_block(site: Site, inside: int, end: int, used: set[str]) -> tuple[int | None, int | None]:
    function, source, items = site.function, site.source, children(site.node.stmt)
    leading = list(takewhile(lambda item: isinstance(item, c_ast.Decl), items))
    values = [item.init for item in leading if item.init is not None]
    if leading and all(is_pure(function, v) and costs.of_code(function, v) < costs.LEAST_COSTLY for v in values):
        is_free = len(leading) < len(items) and used.isdisjoint(item.name for item in leading)
        excerpt = site.excerpt(items[len(leading)], statement=True) if is_free else None
        return excerpt.start if excerpt else None, None
    needs_block = leading and not mixes_declarations(function)
    last = source.ends[source.token_at(end - 1) - 1] if needs_block else None
    return source.starts[source.token_at(inside - 1) + 1], last
