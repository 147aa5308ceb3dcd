"""Reduces a site, with the results of its analyses, to a shape."""

from collections import Counter
from dataclasses import dataclass

from pycparser import c_ast

from looppunch.rewriter.bookkeeping import Advance, Bookkeeping, as_advance, reads, replay
from looppunch.rewriter.counting import Counted, leaves_early
from looppunch.rewriter.dialect import COMPUTED_GOTO, LABEL_ADDRESS
from looppunch.rewriter.effects import is_pure, path
from looppunch.rewriter.pragmas import binds_to_loop, is_openmp, leads_block, operator_start, written_pragmas
from looppunch.rewriter.semantics import COMPARISONS, INT, Function
from looppunch.rewriter.shape import Body, Clauses, Count, Leap, Shape
from looppunch.rewriter.site import Excerpt, Site
from looppunch.rewriter.spec import MAX_DENOMINATOR
from looppunch.rewriter.stream import split_at
from looppunch.rewriter.syntax import LOOPS, Node, children, operands, walk

_LOOK_BACK = 5000  # tokens
_DECLARATIONS = (c_ast.Decl, c_ast.Typedef)


@dataclass(frozen=True)
class Setting:
    """What a site's surroundings demand of its edit."""

    c99: bool
    mixed_declarations: bool  # a statement may stand before a declaration
    parallel: bool
    collapsed: bool  # it is an inner loop of an OpenMP `collapse`
    innermost: Site | None  # the site whose body takes the guard: itself, or the last loop of its `collapse`


def entered_from_outside(site: Site) -> str | None:
    """Why control can reach the body without passing the header, if it can."""
    if {c_ast.Case, c_ast.Default, c_ast.Label}.isdisjoint(map(type, walk(site.node.stmt))):
        return None
    labels, stack = set(), [(site.node.stmt, False)]
    while stack:
        node, in_switch = stack.pop()
        if isinstance(node, c_ast.Case | c_ast.Default) and not in_switch:
            return "a case label of an outer switch jumps into its body"
        if isinstance(node, c_ast.Label):
            labels.add(node.name)
        stack += [(child, in_switch or isinstance(node, c_ast.Switch)) for child in children(node)]
    inside = set(walk(site.node.stmt)) if labels else set()
    for node in site.function.parents if labels else ():
        if isinstance(node, c_ast.Goto) and node.name in labels and node not in inside:
            return f"`goto {node.name}` jumps into its body"
        if _calls(node, LABEL_ADDRESS) and node.args.exprs[0].value.strip('"') in labels:
            return "a computed goto can jump into its body"
    return None


def make_shape(site: Site, books: Bookkeeping, counted: Counted | None, setting: Setting) -> Shape:
    node, function = site.node, site.function
    leaps = _leaps(site, books, counted) if counted else None
    parent = function.parents.get(node)
    while isinstance(parent, (c_ast.For, c_ast.While, c_ast.Label)):
        parent = function.parents.get(parent)
    return Shape(
        kind=site.source.words[site.keyword],
        keyword=site.source.starts[site.keyword],
        opening=None if setting.collapsed else _opening(site),
        end=_end(site, function.syntax.extent(node)),
        clauses=_clauses(site),
        body=_body(setting.innermost, setting.mixed_declarations) if setting.innermost else None,
        bookkeeping=() if books.problem else replay(site, books.steps),
        unskippable=books.problem or _no_progress(site, books),
        count=_count(site, counted, leaps == (), setting.parallel) if counted else None,
        leaps=leaps,
        exits=leaves_early(site) or any(_calls(call, COMPUTED_GOTO) for call in site.effects.calls),
        endless=(node.cond is None or bool(function.constant(node.cond)))
        and not any(isinstance(jump, c_ast.Break) for jump in site.jumps),
        parallel=setting.parallel,
        threaded=any(
            position in function.syntax.extent(node) and any(map(is_openmp, pragmas))
            for position, pragmas in function.program.stream.pragmas.items()
        ),
        empty=all(isinstance(part, c_ast.Compound | c_ast.EmptyStatement) for part in walk(node.stmt)),
        under_if=isinstance(parent, c_ast.If) and parent.iffalse is None,
        c99=setting.c99,
        labels=_labels(site),
    )


def _labels(site: Site) -> tuple[str, ...] | None:
    for symbol in site.effects.declared:
        if symbol.storage == "static" and symbol.declaration is not None and "const" not in symbol.declaration.quals:
            return None  # each copy would have a variable of its own
    if site.redefines_macros:
        return None
    return tuple(sorted({node.name for node in walk(site.node.stmt) if isinstance(node, c_ast.Label)}))


def mixes_declarations(function: Function) -> bool:
    """Whether the function already declares something where C89 does not allow it."""
    for node in function.parents.keys() | {function.node.body}:
        items = [isinstance(i, _DECLARATIONS) for i in (node.block_items or ())] if type(node) is c_ast.Compound else []
        if type(node) is c_ast.DeclList or items != sorted(items, reverse=True):
            return True
    return False


def _calls(node: Node, name: str) -> bool:
    return isinstance(node, c_ast.FuncCall) and isinstance(node.name, c_ast.ID) and node.name.name == name


def _no_progress(site: Site, books: Bookkeeping) -> str | None:
    function, cond = site.function, site.node.cond
    tested = reads(function, cond)
    moved = {path(function, advance.target) for advance in books.advances}
    if site.step is not None or not is_pure(function, cond) or (moved & tested if tested else moved):
        return None
    return "only the body's work brings it nearer to its end, so skipping iterations would save nothing"


def _opening(site: Site) -> int | None:
    source, position = site.source, site.function.syntax.position(site.node)
    stream, (first, pragmas) = site.function.program.stream, written_pragmas(source, site.keyword)
    if (start := stream.before_attributes(position)) < position:
        first = site.keyword - (position - start)
        is_written = source.words[first : site.keyword] == stream.words[start:position]
        return source.starts[first] if is_written and start not in stream.pragmas else None
    if not pragmas and any(map(binds_to_loop, stream.pragmas.get(position, ()))):
        operator = operator_start(source, site.keyword)
        return None if operator is None else source.starts[operator]
    return None if first < 0 else source.starts[first]


def _end(site: Site, positions: range) -> int | None:
    """Where a statement's text ends, provided that no `#if` can leave that in and the loop's keyword out."""
    token = site.alignment.lasts.get(positions.stop - 1)
    if token is None or site.source.groups_of(token) != site.source.groups_of(site.keyword):
        return None
    return site.source.ends[token]


def _parentheses(site: Site) -> range:
    """The positions from the header's `(` to its `)`, which for a `do` come last."""
    stream, loop = site.function.program.stream, site.function.syntax.extent(site.node)
    opener = stream.partner[loop.stop - 2] if isinstance(site.node, c_ast.DoWhile) else loop.start + 1
    return range(opener, stream.partner[opener] + 1)


def _clauses(site: Site) -> Clauses | None:
    stream, alignment, source = site.function.program.stream, site.alignment, site.source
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
    if len(excerpts) == 3 and "," in excerpts[0].text and _in_parentheses(site):
        return None  # outside the header, the first clause's comma would split a macro's argument
    if len(excerpts) == 3:
        return Clauses(*excerpts)
    start, end = excerpts[0].start, excerpts[0].end
    return Clauses(Excerpt(start, start, ""), excerpts[0], Excerpt(end, end, ""))


def _in_parentheses(site: Site) -> bool:
    source, depth = site.source, 0
    define = source.directive_of(site.keyword)
    for token in range(site.keyword, define.body - 1 if define else max(site.keyword - _LOOK_BACK, -1), -1):
        depth += (source.words[token] == ")") - (source.words[token] == "(")
        if depth < 0:
            return True
    return False


def _body(site: Site, mixed_declarations: bool) -> Body | None:
    source, alignment, stmt = site.source, site.alignment, site.node.stmt
    stream, loop = site.function.program.stream, site.function.syntax.extent(site.node)
    header = _parentheses(site)
    is_do = isinstance(site.node, c_ast.DoWhile)
    positions = range(loop.start + 1, header.start - 1) if is_do else range(header.stop, loop.stop)
    after_header = _end(site, range(loop.start, positions.start))
    if after_header is None:
        return None
    first = alignment.firsts.get(positions.start)
    braced = stream.words[positions.start] == "{" and positions.start in alignment.literal
    inside = _end(site, positions[:1]) if braced and positions.start not in stream.pragmas else None
    if inside is not None and first is not None and not mixed_declarations:
        items = stmt.block_items or [None]
        if isinstance(items[0], _DECLARATIONS) or source.words[first + 1] == "#":
            inside = None
    if stream.words[positions.start + 1] == "__label__" or any(
        map(leads_block, stream.pragmas.get(positions.start + 1, ()))
    ):
        inside = None
    return Body(after_header, inside, None if first is None else source.starts[first], _end(site, positions), braced)


def _leaps(site: Site, books: Bookkeeping, counted: Counted) -> tuple[Leap, ...] | None:
    function = site.function
    steps = [*books.steps, *(as_advance(function, part) for part in operands(site.step))]
    advances = [step for step in steps if isinstance(step, Advance) and step.sign]
    if len(advances) < len(steps):
        return None
    others = [advance for advance in advances if advance.node is not counted.advance.node]
    moves = Counter((site.operand(a.target), a.sign, a.amount and site.operand(a.amount)) for a in others)
    if len({target for target, _, _ in moves}) < len(moves):
        return None  # adding up each advance apart could take a pointer out of its array
    for advance in others:
        target, amount = function.type_of(advance.target), function.type_of(advance.amount) if advance.amount else INT
        fixed = advance.amount is None or site.effects.stability(advance.amount)
        steady = is_pure(function, advance.target) and all(map(site.effects.stability, children(advance.target)))
        if target.kind not in ("int", "pointer") or amount.kind != "int" or not fixed or not steady:
            return None
        if target.kind == "int" and amount.bits > 32 and amount.signed:
            return None  # the product could overflow although no single advance does
    return tuple(
        Leap(
            target, "+" if sign > 0 else "-", amount if times == 1 else f"{times} * {amount}" if amount else str(times)
        )
        for (target, sign, amount), times in moves.items()
    )


def _count(site: Site, counted: Counted, alone: bool, parallel: bool) -> Count:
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
    if (
        start
        and first is None
        and limit is not None
        and (_is_truth(start) or 0 < function.type_of(start).bits < own.bits)
    ):
        start = start if parallel else None  # comparing it with a constant would draw a warning
    room = MAX_DENOMINATOR * (counted.step or 1 << 64)
    low, high = (limit, limit) if limit is not None else (0, 0) if pointer else bound_type.limits
    return Count(
        index=index,
        value=value,
        op=counted.op,
        bound=site.operand(counted.bound) if counted.bound else "0",
        step=step,
        upward=counted.upward,
        pointer=pointer,
        pure=counted.place != "condition",
        unsigned="unsigned long"
        if pointer
        else f"unsigned {common.name.removeprefix('unsigned').strip()}".removesuffix(" int").strip(),
        cast=f"({common.name})" if mixed else "",
        type=None if pointer else common.name,
        start=_start_text(site, counted, start, first) if start else None,
        start_at=site.excerpt(start) if start else None,
        bound_at=site.excerpt(counted.bound) if counted.bound else None,
        proven=counted.proven,
        fixed_step=counted.step is not None,
        alone=alone and counted.place == "step",
        dead_after=counted.dead_after,
        roomy=plain
        and not (pointer or mixed or counted.op == "!=" or room > INT.limits[1])
        and (high + room <= own.limits[1] if counted.upward else low - room >= own.limits[0]),
        constant=first is not None and limit is not None and counted.step is not None,
        from_zero_up=counted.upward and first is not None and 0 <= first <= own.limits[1] and not pointer,
        plain_int=own == bound_type == INT and not _is_truth(counted.bound),
        never_negative=(not pointer and not bound_type.signed) or _is_truth(counted.bound),
        may_fill_range=counted.op in ("<=", ">=") and not pointer and limit is None and leaves_early(site),
    )


def _is_truth(node: Node | None) -> bool:
    return getattr(node, "op", None) in (*COMPARISONS, "!")


def _start_text(site: Site, counted: Counted, start: Node, value: int | None) -> str | None:
    own, given = site.function.type_of(counted.index), site.function.type_of(start)
    if own.kind == "pointer":
        return site.operand(start) if given.is_pointer and given.target == own.target else None
    same = given == own or (value is not None and 0 <= value <= own.limits[1] and given == INT)
    return site.operand(start) if same else f"(({own.name}){site.operand(start)})"


def perfect_inner(loop: Node) -> Node | None:
    """The loop that is the whole of a loop's body."""
    body = loop.stmt
    while isinstance(body, c_ast.Compound) and len(body.block_items or ()) == 1:
        body = body.block_items[0]
    return body if isinstance(body, LOOPS) else None
