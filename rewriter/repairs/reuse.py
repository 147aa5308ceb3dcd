"""+reuse: a skipped iteration passes over its costly parts only, and takes their results from the last time they ran.

A part is a call or an inner loop that does no input or output, and whose results are its value, variables that the
iteration sets afresh, or a buffer that stays where it is. Parts far cheaper than the costliest one always run.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from pycparser import c_ast

from looppunch.rewriter.effects import Effects, effects_of, is_pure_call, variable, written
from looppunch.rewriter.hook import Study
from looppunch.rewriter.repairs import callees, idioms
from looppunch.rewriter.repairs.terms import hole
from looppunch.rewriter.semantics import Function, Symbol
from looppunch.rewriter.site import Excerpt, Site, jumps_in
from looppunch.rewriter.syntax import LOOPS, Node, children, walk

LEAST_COST = 25
CHEAPER = 16
NAME = hole("name")


@dataclass(frozen=True)
class Kept:
    """A variable whose last value is kept. `declaration` declares NAME with its type. With `bytes` it is copied as
    such, since it is an array or may hold nothing yet."""

    name: str
    declaration: str
    bytes: bool


@dataclass(frozen=True)
class Part:
    """`result` declares NAME with the type of a call's value, if that is used."""

    at: Excerpt
    is_call: bool
    result: str | None
    kept: tuple[Kept, ...]


def find_reuse(study: Study) -> tuple[Part, ...] | None:
    site = study.site
    if study.shape.parallel or any(isinstance(node, c_ast.Label) for node in walk(site.node.stmt)):
        return None
    found = list(_parts(site, site.node.stmt))
    most = max((cost for cost, _ in found), default=0)
    if most and most * CHEAPER < callees.of_code(site.function, site.node.stmt).cost:
        return None  # what holds the time cannot be reused
    return tuple(part for cost, part in found if cost * CHEAPER >= most) or None


def _parts(site: Site, node: Node) -> Iterator[tuple[int, Part]]:
    function = site.function
    is_loop = isinstance(node, LOOPS) and (node.cond is None or function.constant(node.cond) != 0)
    if is_loop or isinstance(node, c_ast.FuncCall):
        summary = callees.of_code(function, node)
        own = summary.cost if is_loop else callees.of_call(function, node).cost
        if own >= LEAST_COST and not summary.noisy and (part := _part(site, node, is_loop)):
            yield summary.cost, part
            return
    unevaluated = isinstance(node, c_ast.UnaryOp) and node.op == "sizeof"
    if not is_loop and not unevaluated and not (isinstance(node, c_ast.Decl) and "static" in node.storage):
        for child in [node.init] if isinstance(node, c_ast.Decl) else children(node):
            yield from _parts(site, child) if child is not None else ()


def _part(site: Site, node: Node, is_loop: bool) -> Part | None:
    function = site.function
    at = idioms.wrappable(site, node, statement=is_loop)
    if at is None or jumps_in(node) or (is_loop and _has_pragma(site, node, at)):
        return None
    outputs = _outputs(site, node, effects_of(function, node))
    if outputs is None:
        return None
    variables, fills_buffer = outputs
    kept = [_kept(site, symbol) for symbol in variables if _is_used_after(site, symbol, node)]
    used = not is_loop and not idioms.stands_alone(function, node) and function.type_of(node).kind != "void"
    result = _result(function, node) if used else None
    if None in kept or (used and result is None) or not (used or kept or fills_buffer):
        return None
    return Part(at, not is_loop, result, tuple(filter(None, kept)))


def _has_pragma(site: Site, loop: Node, at: Excerpt) -> bool:
    source, function = site.source, site.function
    before = source.token_at(at.start) - 1
    return function.syntax.position(loop) in function.program.stream.pragmas or (
        source.directive_of(before) != source.directive_of(site.keyword)
    )


def _outputs(site: Site, part: Node, own: Effects) -> tuple[list[Symbol], bool] | None:
    """The variables that a part sets for the rest of its iteration, and whether it fills a buffer for it. None if it
    does anything that would be missed."""
    function, variables, buffers = site.function, [], []
    for node in walk(part):
        if (target := written(node)) is not None:
            symbol = variable(function, callees.whole_array(function, target))
            if symbol in own.declared:
                continue
            if symbol and (symbol in site.effects.declared or _is_set_afresh(site, symbol)):
                variables.append(symbol)
            elif isinstance(target, c_ast.ID):
                if idioms.addends(function, node) is not None or symbol in _tested(site):
                    return None
            elif _stays(site, target, own) and (base := _base(function, target)):
                if not any(idioms.is_reset(function, w) for w in _writes_through(site, base)):
                    return None
                buffers.append(base)
            else:
                return None
        elif isinstance(node, c_ast.FuncCall) and not is_pure_call(function, node):
            for given in _lent(function, node):
                inner = given.expr if isinstance(given, c_ast.UnaryOp) and given.op == "&" else None
                named = inner is not None or function.type_of(given).kind == "array"
                symbol = variable(function, callees.whole_array(function, inner or given)) if named else None
                if symbol in own.declared:
                    continue
                if symbol and (symbol in site.effects.declared or _is_set_afresh(site, symbol)):
                    variables.append(symbol)
                elif inner is not None and symbol and (symbol.type.kind == "pointer" or symbol in _tested(site)):
                    return None
                elif _stays(site, given, own):
                    pointee = function.type_of(given).target
                    plain = pointee is not None and (pointee.kind in ("int", "float") or inner is not None)
                    buffers += [base] if plain and (base := _base(function, given)) else []
                elif callees.of_call(function, node).stores or idioms.stands_alone(function, node):
                    return None
    if not _tested(site).isdisjoint(variables) or any(symbol.storage == "static" for symbol in variables):
        return None
    return list(dict.fromkeys(variables)), any(_is_used_after(site, base, part) for base in buffers)


def _lent(function: Function, call: Node) -> list[Node]:
    """The pointers that a call may write through."""
    given = callees.arguments(call)
    if callees.is_library(function, call):
        given = given[:1] if callees.name_of(function, call) in callees.COPIES else given
    elif callees.definition_of(function, call) and not callees.of_call(function, call).stores:
        seen_whole = callees.of_call(function, call).cost < callees.UNSEEN_COST  # so it calls nothing unseen
        given = [] if seen_whole else given
    pointers = [(position, node) for position, node in enumerate(given) if function.type_of(node).is_pointer]
    lent = [node for position, node in pointers if callees.may_write_argument(function, call, position)]
    return [
        node.expr if isinstance(node, c_ast.Cast) else node for node in lent if not isinstance(node, c_ast.Constant)
    ]


def _tested(site: Site) -> set[Symbol | None]:
    """The variables that steer the loop."""
    nodes = [node for root in (site.node.cond, site.step) for node in walk(root) if isinstance(node, c_ast.ID)]
    return {site.function.symbols.get(node) for node in nodes}


def _is_set_afresh(site: Site, symbol: Symbol) -> bool:
    """For a variable that is declared outside the loop: whether the body's first use of it gives it a new value."""
    function = site.function
    first = next(node for node in walk(site.node.stmt) if function.symbols.get(node) is symbol)
    while isinstance(parent := function.parents[first], c_ast.StructRef) and parent.type == ".":
        first = parent
    return written(parent) is first and idioms.is_reset(function, parent)


def _stays(site: Site, node: Node, own: Effects) -> bool:
    """Whether an expression names the same places in every iteration: only the part's own counters vary in it."""
    function = site.function
    for symbol in (function.symbols[part] for part in walk(node) if isinstance(part, c_ast.ID)):
        writes = site.effects.writes.get((symbol,), [])
        if symbol in site.effects.declared or writes:
            inside = own.writes.get((symbol,), [])
            counts = any(idioms.addends(function, write) is not None for write in inside)
            starts = [w.rvalue for w in inside if idioms.is_reset(function, w)]
            starts += [symbol.declaration.init] if symbol in own.declared and symbol.declaration else []
            if not counts or not starts or not all(s is not None and site.effects.stability(s) for s in starts):
                return False
    return True


def _base(function: Function, node: Node) -> Symbol | None:
    return next((function.symbols[part] for part in walk(node) if isinstance(part, c_ast.ID)), None)


def _writes_through(site: Site, base: Symbol) -> Iterator[Node]:
    for writes in site.effects.writes.values():
        yield from (node for node in writes if _base(site.function, written(node)) is base)


def _is_used_after(site: Site, symbol: Symbol, part: Node) -> bool:
    function, nodes = site.function, list(walk(site.node.stmt))
    after = nodes[nodes.index(part) + sum(1 for _ in walk(part)) :]
    first = next((node for node in after if function.symbols.get(node) is symbol), None)
    if first is None:
        return False
    parent = function.parents[first]
    restarts = isinstance(function.parents.get(parent), c_ast.For) and function.parents[parent].init is parent
    if restarts and written(parent) is first and idioms.is_reset(function, parent):
        later = set(after).difference(walk(function.parents[parent]))
        return any(function.symbols.get(node) is symbol for node in later)
    return True


def _kept(site: Site, symbol: Symbol) -> Kept | None:
    declared, kind = symbol.declaration, symbol.type
    if declared is None or kind.volatile or ("const" in declared.quals and kind.kind != "pointer"):
        return None
    if kind.kind == "pointer" and any(not s.is_private and s.storage == "local" for s in site.effects.declared):
        return None  # it may point to something that ends with its iteration
    decayed = symbol.storage == "parameter" and isinstance(declared.type, c_ast.ArrayDecl)
    text = None if decayed else idioms.declaration(site.function, declared.type, NAME)
    has_value = declared.init is not None or (
        symbol not in site.effects.declared and kind.kind == "int" and "register" in declared.storage
    )
    as_bytes = kind.kind == "array" or not has_value
    return Kept(symbol.name, text, as_bytes) if text and not (as_bytes and "register" in declared.storage) else None


def _result(function: Function, call: Node) -> str | None:
    kind = function.type_of(call)
    if kind.kind in ("int", "float"):
        return f"{kind.name} {NAME}"
    symbol = function.symbols.get(call.name)
    declared = getattr(symbol and symbol.declaration, "type", None)
    if kind.is_pointer or not isinstance(declared, c_ast.FuncDecl):
        return None  # a pointer may be owned, and then freed twice
    return idioms.declaration(function, declared.type, NAME)
