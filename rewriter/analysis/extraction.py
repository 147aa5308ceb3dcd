"""Extracts a shape from one site of a loop and the results of its analyses."""

import re
from bisect import bisect_left
from collections.abc import Hashable, Iterable, Iterator
from functools import lru_cache
from itertools import takewhile
from typing import cast

from pycparser import c_ast

from looppunch.rewriter.analysis.advances import advances_in, first_values
from looppunch.rewriter.analysis.bookkeeping import Bookkeeping
from looppunch.rewriter.analysis.callees import of_code
from looppunch.rewriter.analysis.carried import find_carried
from looppunch.rewriter.analysis.counting import Counted
from looppunch.rewriter.analysis.effects import effects_of, is_pure, reads
from looppunch.rewriter.analysis.library import Does
from looppunch.rewriter.analysis.linear import linear_advances
from looppunch.rewriter.analysis.liveness import is_dead_after
from looppunch.rewriter.analysis.shape import MAX_DENOMINATOR, Body, Clauses, Count, Shape
from looppunch.rewriter.analysis.site import Site
from looppunch.rewriter.analysis.windows import is_window
from looppunch.rewriter.analysis.written import Excerpt, Written
from looppunch.rewriter.frontend.dialect import LABEL_ADDRESS
from looppunch.rewriter.frontend.marking import Mark
from looppunch.rewriter.frontend.pragmas import binds_to_loop, is_openmp, leads_block, operator_start, written_pragmas
from looppunch.rewriter.frontend.scopes import COMPARISONS, Function, Unit
from looppunch.rewriter.frontend.source import word_set
from looppunch.rewriter.frontend.stream import split_at
from looppunch.rewriter.frontend.symbols import INT, Type
from looppunch.rewriter.frontend.tree import (
    LOOPS,
    Node,
    calls,
    find_all,
    is_binary,
    is_unary,
    jumps_in,
    labels_in,
    operands,
    walk,
    written,
)

_LOOK_BACK = 5000  # tokens
_HIDING = word_set(
    "musttail const pure unsequenced reproducible longjmp siglongjmp builtin_longjmp swapcontext setcontext"
)
_LOOSE = (c_ast.TernaryOp, c_ast.Assignment, c_ast.ExprList)
_DECLARATIONS = (c_ast.Decl, c_ast.Typedef)


def entered_from_outside(site: Site) -> str | None:
    """Return how control can reach the body without passing the header, or None if it cannot."""
    body, cases = site.node.stmt, (c_ast.Case, c_ast.Default)
    if set(find_all(body, *cases)).difference(walk(*find_all(body, c_ast.Switch))):
        return "a case label of an outer switch jumps into its body"
    labels, inside = labels_in(body), set(find_all(body, c_ast.Goto))
    for node in site.function.parents if labels else ():
        if isinstance(node, c_ast.Goto) and node.name in labels and node not in inside:
            return f"`goto {node.name}` jumps into its body"
        if calls(node, LABEL_ADDRESS) and node.args.exprs[0].value.strip('"') in labels:
            return "a computed goto can jump into its body"
    return None


def extract_shape(
    site: Site, bookkeeping: Bookkeeping, counted: Counted | None, body: Body | None, mixed: bool
) -> Shape:
    node, function = site.node, site.function
    guard_only = bookkeeping.is_sliced or bool(counted and _may_stall(site, counted))
    linear = linear_advances(site, bookkeeping, counted) if counted and not guard_only else None
    carried = (site.excerpt(statement, statement=True) for statement in find_carried(site, bookkeeping))
    openmp = [at for at, texts in site.stream.pragmas.items() if any(map(is_openmp, texts))]
    parent = next(each for each in function.around(node) if not isinstance(each, c_ast.For | c_ast.While | c_ast.Label))
    return Shape(
        kind=site.source.words[site.keyword],
        keyword=site.source.starts[site.keyword],
        opening=opening_of(site),
        end=end_of(site, site.positions),
        clauses=clauses_of(site),
        body=body,
        bookkeeping=bookkeeping.statements,
        guard_only=guard_only,
        carried=tuple(excerpt.text for excerpt in carried if excerpt),
        unskippable=bookkeeping.problem or _no_progress(site, bookkeeping),
        count=_count(site, counted, alone=linear == ()) if counted else None,
        linear=linear,
        window=bool(counted and is_window(site, counted)),
        exits=site.exits,
        endless=(node.cond is None or bool(function.constant(node.cond))) and not jumps_in(node.stmt, c_ast.Break),
        parallel=site.parallel,
        threaded=any(at in site.positions for at in openmp),
        after_openmp=any(function.definition.tokens.start <= at <= site.positions.start for at in openmp),
        empty=all(isinstance(part, c_ast.Compound | c_ast.EmptyStatement) for part in walk(node.stmt)),
        under_if=isinstance(parent, c_ast.If) and parent.iffalse is None,
        c99=function.program.c99,
        can_declare=mixed and not site.source.directive_of(site.keyword) and not is_in_parentheses(site),
        init_declares=isinstance(getattr(node, "init", None), c_ast.DeclList),
        ordinal=_ordinal(site),
        always_true=node.cond is None or site.text(node.cond) in ("1", "true"),
        loose_condition=is_binary(node.cond, "||") or isinstance(node.cond, _LOOSE),
        idle_condition=is_pure(function, node.cond),
        keeps=_moved(site, [*walk(node.cond, site.step), *bookkeeping.writes]),
        repeats=frozenset(_repeated(site, bookkeeping)),
        hides_calls=hides_calls(cast(Hashable, function.program)),
        calls_out=Does.UNKNOWN in of_code(function, node.stmt).does,
        labels=tuple(sorted(labels_in(node.stmt))) if _can_copy(site) else None,
    )


def _moved(site: Site, nodes: Iterable[Node]) -> frozenset[str]:
    return frozenset("".join(site.function.words(target)) for target in map(written, nodes) if target is not None)


def _repeated(site: Site, bookkeeping: Bookkeeping) -> Iterator[tuple[Mark, str]]:
    """Yield each inner loop and `if` with what the bookkeeping takes it to move. A slice repeats jumps too."""
    marks = site.stream.marks
    for inner in find_all(site.node.stmt, c_ast.If, *LOOPS) if bookkeeping.statements else ():
        names = _moved(
            site, bookkeeping.writes.intersection(walk(inner)).difference(walk(getattr(inner, "init", None)))
        )
        names |= {"a jump"} if bookkeeping.is_sliced and jumps_in(inner) else set()
        at = site.function.syntax.position(inner)
        for _, mark in marks[bisect_left(marks, (at,)) : bisect_left(marks, (at + 1,))]:
            yield from ((mark, name) for name in names)


@lru_cache(maxsize=4)
def hides_calls(program: Unit) -> bool:
    stream = program.stream
    found = (at for at, word in enumerate(stream.words) if word.strip("_") in _HIDING and not stream.is_system(at))
    return any(
        "jmp" in stream.words[at] or "context" in stream.words[at] or _is_attribute(stream.words, at) for at in found
    )


def _is_attribute(words: list[str], at: int) -> bool:
    """Whether a word is an item of a list, as in `__attribute__((noinline, pure))` or `[[gnu::const]]`."""
    is_item = words[at - 1] in ("(", ",", ":", "[") and words[at + 1] in (")", ",", "]")
    return is_item and any(word.startswith("__attribute") or word == "[" for word in words[max(at - 24, 0) : at])


def _ordinal(site: Site) -> str | None:
    """Return the variable that a `for` starts at 0 and raises by one in its step, if nothing else can change it."""
    function, is_declared = site.function, isinstance(getattr(site.node, "init", None), c_ast.DeclList)
    for symbol, value in first_values(function, site.node).items():
        writes = site.effects.writes.get((symbol,), [])
        if symbol.is_private and symbol.type.kind == "int" and symbol.type.bits >= 32 and len(writes) == 1:
            is_stepped = is_unary(writes[0], "++", "p++") and writes[0] in operands(site.step)
            is_set_once = len(effects_of(function, site.node.init).writes.get((symbol,), [])) == (not is_declared)
            if is_stepped and is_set_once and function.constant(value) == 0 and site.text(value) == "0":
                return site.operand(writes[0].expr)
    return None


def _can_copy(site: Site) -> bool:
    """Whether a copy of the loop would mean the same. It would have static variables of its own."""
    statics = (symbol.declaration for symbol in site.effects.declared if symbol.storage == "static")
    return all("const" in static.quals for static in statics if static) and not site.redefines_macros


def mixes_declarations(function: Function) -> bool:
    """Whether the function already declares something where C89 does not allow it."""
    for node in find_all(function.node.body, c_ast.Compound, c_ast.DeclList):
        declares = [isinstance(item, _DECLARATIONS) for item in node]
        if isinstance(node, c_ast.DeclList) or declares != sorted(declares, reverse=True):
            return True
    return False


def _no_progress(site: Site, bookkeeping: Bookkeeping) -> str | None:
    function, cond = site.function, site.node.cond
    tested = reads(function, cond)
    moved = {advance.key for advance in advances_in(bookkeeping.steps)}
    if site.step is not None or not is_pure(function, cond) or (moved & tested if tested else moved):
        return None
    return "only the body's work brings it nearer to its end, so skipping iterations would save nothing"


def opening_of(site: Written) -> int | None:
    """Return the offset before the loop's pragmas or attributes, or None if that cannot be told."""
    source, stream, position = site.source, site.stream, site.positions.start
    first, pragmas = written_pragmas(source, site.keyword)
    if (start := stream.before_attributes(position)) < position:
        first = site.keyword - (position - start)
        is_written = source.words[first : site.keyword] == stream.words[start:position]
        return source.starts[first] if is_written and start not in stream.pragmas else None
    binding = list(filter(binds_to_loop, stream.pragmas.get(position, ())))
    if pragmas and len(binding) > len(pragmas):
        return None  # a macro supplies one more
    if binding and not pragmas:
        operator = operator_start(source, site.keyword)
        return None if operator is None else source.starts[operator]
    return None if first < 0 else source.starts[first]


def end_of(site: Written, positions: range) -> int | None:
    """Return where a statement's text ends; None if that is hidden, or in another `#if` group than the loop."""
    token = site.alignment.lasts.get(positions.stop - 1)
    if token is None or site.source.groups_of(token) != site.source.groups_of(site.keyword):
        return None
    return site.source.ends[token]


def _parentheses(site: Written) -> range:
    """Return the positions from the header's `(` to its `)`, which for a `do` come last."""
    stream, loop = site.stream, site.positions
    opener = stream.partner[loop.stop - 2] if stream.words[loop.start] == "do" else loop.start + 1
    return range(opener, stream.partner[opener] + 1)


def clauses_of(site: Written) -> Clauses | None:
    stream, alignment, source = site.stream, site.alignment, site.source
    header = _parentheses(site)
    if not {"for", "while", "do", "goto"}.isdisjoint(stream.words[header.start : header.stop]):
        return None
    excerpts = []
    for part in split_at(stream.words, stream.partner, header[1:-1], ";"):
        if not {part.start - 1, part.stop} <= alignment.literal:
            return None
        first, last = alignment.firsts[part.start - 1] + 1, alignment.firsts[part.stop] - 1
        if source.directives_between(first - 1, last) or source.groups_of(first) != source.groups_of(site.keyword):
            return None
        start = source.starts[first] if first <= last else source.ends[last]
        excerpts.append(Excerpt(start, source.ends[last], source.one_line(first, last)))
    if len(excerpts) == 3 and "," in excerpts[0].text and is_in_parentheses(site):
        return None  # outside the header, the first clause's comma would split a macro's argument
    if len(excerpts) == 3:
        return Clauses(*excerpts)
    start, end = excerpts[0].start, excerpts[0].end
    return Clauses(Excerpt(start, start, ""), excerpts[0], Excerpt(end, end, ""))


def is_in_parentheses(site: Written) -> bool:
    source, keyword, define = site.source, site.keyword, site.source.directive_of(site.keyword)
    before = range(define.body if define else max(keyword - _LOOK_BACK + 1, 0), keyword)
    return any(source.words[token] == "(" and source.partner.get(token, keyword) >= keyword for token in before)


def extract_body(site: Written, mixed_declarations: bool) -> Body | None:
    """Return the body's offsets. With `mixed_declarations`, a statement may be put before a declaration."""
    source, alignment = site.source, site.alignment
    stream, loop = site.stream, site.positions
    header = _parentheses(site)
    is_do = stream.words[loop.start] == "do"
    positions = range(loop.start + 1, header.start - 1) if is_do else range(header.stop, loop.stop)
    after_header = end_of(site, range(loop.start, positions.start))
    if after_header is None:
        return None
    first = alignment.firsts.get(positions.start)
    braced = stream.words[positions.start] == "{" and positions.start in alignment.literal
    inside = end_of(site, positions[:1]) if braced and positions.start not in stream.pragmas else None
    if inside is not None and first is not None and not mixed_declarations and isinstance(site, Site):
        items = site.node.stmt.block_items or [None]
        if source.words[first + 1] == "#":
            inside = None
        elif isinstance(items[0], _DECLARATIONS):
            inside = _after_declarations(site, first)
    second = positions.start + 1
    if stream.words[second] == "__label__" or any(map(leads_block, stream.pragmas.get(second, ()))):
        inside = None
    return Body(after_header, inside, None if first is None else source.starts[first], end_of(site, positions), braced)


def _after_declarations(site: Site, brace: int) -> int | None:
    """Return where the declarations that open the body end, if they compute nothing and hide no name of the header."""
    items, source, header = site.node.stmt.block_items, site.source, _parentheses(site)
    leading = list(takewhile(lambda item: isinstance(item, _DECLARATIONS), items))
    names = site.stream.words[header.start : header.stop]
    if any(getattr(item, "init", None) or item.name in names or find_all(item, c_ast.ID) for item in leading):
        return None
    end = site.stream.words.index(";", site.function.syntax.extent(leading[-1]).stop - 1)
    if site.stream.words[end + 1] == "}" or end + 1 in site.stream.pragmas or end not in site.alignment.literal:
        return None
    last = site.alignment.lasts[end]
    return None if source.directives_between(brace, last + 1) else source.ends[last]


def _count(site: Site, counted: Counted, alone: bool) -> Count:
    function, common, index = site.function, counted.type, site.operand(counted.index)
    own, pointer = function.type_of(counted.index), counted.type.kind == "pointer"
    bound_type = function.type_of(counted.bound) if counted.bound else own
    limit = function.constant(counted.bound) if counted.bound else 0
    step = site.operand(counted.advance.amount) if counted.advance.amount else "1"
    if (counted.advance.sign > 0) != counted.upward:
        step = f"(-{step})"
    plain = counted.tested is counted.index
    value = index if plain or counted.place == "condition" else site.operand(counted.tested)
    pre_increment = counted.place == "condition" and counted.tested.op in ("++", "--")
    if pre_increment or (counted.place == "body" and isinstance(site.node, c_ast.DoWhile)):
        value = f"({value} {'+' if counted.upward else '-'} {step})"
    left_type = function.type_of(counted.tested)
    mixed = not common.signed and (left_type.signed or (bound_type.signed and (limit is None or limit < 0)))
    start = counted.start if plain and counted.place == "step" else None
    first = function.constant(start) if start else None
    is_narrow = start and first is None and (_is_truth(start) or 0 < function.type_of(start).bits < own.bits)
    if is_narrow and limit is not None and not site.parallel:
        start = None  # comparing it with a constant would draw a warning
    limits = (limit, limit) if limit is not None else (0, 0) if pointer else bound_type.limits
    numbers = (site.text(node) for node in (start, counted.bound, counted.advance.amount) if node)
    return Count(
        index=index,
        index_type=own.name if own.kind == "int" else None,
        trips=counted.trips if start and all(re.fullmatch("-?[0-9]{1,4}", text) for text in numbers) else None,
        value=value,
        op=counted.op,
        bound=site.operand(counted.bound) if counted.bound else "0",
        step=step,
        upward=counted.upward,
        pointer=pointer,
        pure=counted.place != "condition",
        unsigned="unsigned" + " long" * (1 if pointer else common.name.count("long")),
        cast=f"({common.name})" if mixed else "",
        type=None if pointer else common.name,
        start=_start_text(site, counted, start, first) if start else None,
        start_at=site.excerpt(start) if start else None,
        bound_at=site.excerpt(counted.bound) if counted.bound else None,
        proven=counted.proven,
        fixed_step=counted.step is not None,
        alone=alone and counted.place == "step",
        # A fill finds a pointer's places from where it ends, unless the header shows where it starts.
        dead_after=is_dead_after(site, function.symbols[counted.index]) and not (pointer and start is None),
        has_headroom=plain and not (pointer or mixed or counted.op == "!=") and _has_headroom(counted, own, limits),
        constant=first is not None and limit is not None and counted.step is not None,
        always_runs=counted.trips is not None,
        from_zero_up=counted.upward and first is not None and 0 <= first <= own.limits[1] and not pointer,
        plain_int=own == bound_type == INT and not _is_truth(counted.bound),
        never_negative=(not pointer and not bound_type.signed) or _is_truth(counted.bound),
        may_fill_range=counted.op in ("<=", ">=") and not pointer and limit is None and site.exits,
        may_stall=_may_stall(site, counted),
    )


def _may_stall(site: Site, counted: Counted) -> bool:
    return counted.step is None and site.exits


def _has_headroom(counted: Counted, index: Type, bounds: tuple[int, int]) -> bool:
    room = MAX_DENOMINATOR * (counted.step or 1 << 64)
    fits = bounds[1] + room <= index.limits[1] if counted.upward else bounds[0] - room >= index.limits[0]
    return fits and room <= INT.limits[1]


def _is_truth(node: Node | None) -> bool:
    return getattr(node, "op", None) in (*COMPARISONS, "!")


def _start_text(site: Site, counted: Counted, start: Node, value: int | None) -> str | None:
    own, given = site.function.type_of(counted.index), site.function.type_of(start)
    if own.kind == "pointer":
        return site.operand(start) if given.is_pointer and given.target == own.target else None
    same = given == own or (value is not None and 0 <= value <= own.limits[1] and given == INT)
    return site.operand(start) if same else f"(({own.name}){site.operand(start)})"
