"""`+reuse`: a skipped iteration leaves out its costly parts only, and takes their results from the last time they ran.

A part is a call or an inner loop that has no hidden effect, and whose results are its value, variables that the
iteration assigns anew, or a buffer that stays where it is. Parts far cheaper than the costliest one always run.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from pycparser import c_ast

from looppunch.rewriter.analysis import callees, costs, idioms, ownership
from looppunch.rewriter.analysis.effects import Effects, effects_of, is_reset, root_of
from looppunch.rewriter.analysis.library import Does
from looppunch.rewriter.analysis.lines import at_line
from looppunch.rewriter.analysis.site import Excerpt, Site
from looppunch.rewriter.analysis.terms import placeholder
from looppunch.rewriter.analysis.tracing import Trace
from looppunch.rewriter.emit.assembly import enclosing
from looppunch.rewriter.emit.parts import Parts
from looppunch.rewriter.emit.splice import Splice
from looppunch.rewriter.frontend.scopes import Function
from looppunch.rewriter.frontend.symbols import UNKNOWN, Symbol, Type
from looppunch.rewriter.frontend.tree import Node, arguments, children, find_all, is_unary, jumps_in, walk, written
from looppunch.rewriter.transforms.repair import Frame, Repair, untraced

CHEAPER = 16
_NAME = placeholder("name")


@dataclass(frozen=True)
class Kept:
    """A variable whose last value is kept."""

    name: str
    declaration: str  # of _NAME, with its type
    bytes: bool  # it is copied as bytes, since it is an array or may be unset


@dataclass(frozen=True)
class Part:
    """`result` declares _NAME with the type of a call's value, if that is used."""

    at: Excerpt
    is_call: bool
    result: str | None
    kept: tuple[Kept, ...]


class Reuse(Repair):
    name = "reuse"
    summary = "the rest of the body reuses the last results"
    template = "repairs/reuse.c.j2"
    needs_neighbours = True

    @staticmethod
    def find(site: Site, trace: Trace | None) -> tuple[Part, ...] | str:
        body = site.node.stmt
        if site.parallel or find_all(body, c_ast.Label):
            return at_line(site, site.node, "threads share it out") if site.parallel else untraced(site)
        outcomes = list(_parts(site, body))
        found = [(cost, part) for cost, part in outcomes if isinstance(part, Part)]
        most = max((cost for cost, _ in found), default=0)
        if not most or most * CHEAPER < costs.of_code(site.function, body):
            reasons = [(cost, reason) for cost, reason in outcomes if isinstance(reason, str)]
            return max(reasons)[1] if reasons else at_line(site, site.node, "it has no costly call or inner loop")
        return tuple(part for cost, part in found if cost * CHEAPER >= most)

    def words(self, found: object) -> str:
        return "reuses the last results for the rest"

    def emit(self, found: tuple[Part, ...], frame: Frame, parts: Parts) -> None:
        rendered, source = self.render(frame, parts, costly=found, placeholder=_NAME), frame.source
        parts.flag, parts.flag_enabled = rendered.flag, frame.enabled(self.name)
        parts.add(rendered)
        for n, part in enumerate(found, 1):
            start, end = part.at.start, part.at.end
            opening, closing = (macro(n, part).strip().split("\n") for macro in (rendered.opening, rendered.closing))
            if part.is_call:
                first, last = Splice(start, start, "".join(opening)), Splice(end, end, "".join(closing), closes=True)
            else:
                first, last = enclosing(source, start, end, opening, closing)
            parts.splices.append(first)
            parts.splices.insert(0, last)


def _parts(site: Site, node: Node) -> Iterator[tuple[int, Part | str]]:
    """Yield the outermost costly parts under a node that can be reused, and why others cannot, with their costs."""
    function, is_loop = site.function, site.function.is_loop(node)
    if is_loop or isinstance(node, c_ast.FuncCall):
        cost = costs.of_code(function, node)
        if (cost if is_loop else costs.of_call(function, node)) >= costs.LEAST_COSTLY:
            part = _hidden_effect(site, node) or _part(site, node, is_loop)
            yield cost, part if isinstance(part, Part) else at_line(site, node, f"its costliest part {part}")
            if isinstance(part, Part):
                return
    if not is_loop and not is_unary(node, "sizeof") and not (isinstance(node, c_ast.Decl) and "static" in node.storage):
        for child in [node.init] if isinstance(node, c_ast.Decl) else children(node):
            yield from _parts(site, child) if child is not None else ()


def _hidden_effect(site: Site, part: Node) -> str | None:
    """Return what a part does that its results do not show."""
    function = site.function
    does = callees.of_code(function, part).does & (Does.IO | Does.THREADS | Does.UNKNOWN | Does.FREES)
    for call in effects_of(function, part).calls:
        called = callees.of_call(function, call).does
        does |= called & Does.GLOBALS
        given = [root_of(function, node) for node in arguments(call) if function.type_of(node).is_pointer]
        is_private = call not in ownership.writes_in(function, call)  # it updates only what its callees declare
        if Does.UPDATES in called and not is_private and not all(_is_new_each_time(site, root) for root in given):
            return "updates what a pointer points to, which may be a position in a stream"
    return does.words if does else None


def _is_new_each_time(site: Site, symbol: Symbol | None) -> bool:
    """Whether a variable is the iteration's own, and leads to no memory outside it."""
    if symbol is None or symbol.storage == "static" or _holds_pointers(site.function, symbol.type):
        return False
    return symbol in site.effects.declared or _is_assigned_first(site, symbol)


def _holds_pointers(function: Function, kind: Type) -> bool:
    if kind.kind == "array":
        return _holds_pointers(function, kind.target or UNKNOWN)
    return kind.kind == "pointer" or any(_holds_pointers(function, each) for each in function.members(kind).values())


def _has_const_member(function: Function, kind: Type) -> bool:
    tag = function.program.lookup(kind.name) if kind.kind == "struct" else None
    if kind.kind == "array" or not tag or not tag.declaration:
        return kind.kind == "array" and _has_const_member(function, kind.target or UNKNOWN)
    declared = [member.type for member in tag.declaration.decls if isinstance(member, c_ast.Decl)]
    return any(idioms.is_const(function, each) for each in declared) or any(
        _has_const_member(function, each) for each in tag.members.values()
    )


def _part(site: Site, node: Node, is_loop: bool) -> Part | str:
    function = site.function
    at = idioms.wrappable(site, node, statement=is_loop)
    if at is None or (is_loop and idioms.has_pragma(site, node, at)):
        return "is in a macro or a loop's header, or has a pragma"
    if jumps_in(node):
        return "jumps out"
    if (outputs := _outputs(site, node)) is None:
        return "adds to a sum, or stores to another place in each iteration"
    variables, buffers = outputs
    variables = [symbol for symbol in variables if _is_used_after(site, symbol, node)]
    buffers = [base for base in buffers if _is_used_after(site, base, node)]
    used = not is_loop and not idioms.stands_alone(function, node) and function.type_of(node).kind != "void"
    if not (used or variables or buffers):
        return "leaves nothing that the rest of the iteration uses"
    copied = [*(symbol.type for symbol in variables), *([function.type_of(node)] if used else [])]
    left = [*copied, *(base.type.target or base.type for base in buffers)]
    may_own = callees.of_code(function, site.node.stmt).does & (Does.ALLOCATES | Does.FREES | Does.UNKNOWN)
    if may_own and any(_holds_pointers(function, kind) for kind in left):
        return "leaves a pointer, which could be freed twice"
    kept, result = [_kept(site, symbol) for symbol in variables], _result(function, node) if used else None
    if None in kept or (used and result is None) or any(_has_const_member(function, kind) for kind in copied):
        return "leaves a value that cannot be copied"
    return Part(at, not is_loop, result, tuple(filter(None, kept)))


def _outputs(site: Site, part: Node) -> tuple[list[Symbol], list[Symbol]] | None:
    """Return the variables and the buffers that a part sets for its iteration; None if it has any other effect."""
    function, own = site.function, effects_of(site.function, part)
    steering = {function.symbols[node] for node in walk(site.node.cond, site.step) if isinstance(node, c_ast.ID)}
    variables, buffers = [], []
    for node, target in _written_places(function, part):
        is_call, is_address = isinstance(node, c_ast.FuncCall), is_unary(target, "&")
        is_named = not is_call or is_address or function.type_of(target).kind == "array"
        symbol = function.variable(function.whole_array(target.expr if is_address else target)) if is_named else None
        base = _base(function, target)
        if symbol in own.declared:
            continue
        if symbol and (symbol in site.effects.declared or _is_assigned_first(site, symbol)):
            variables.append(symbol)
        elif not is_call and isinstance(target, c_ast.ID):
            if idioms.addends(function, node) is not None or symbol in steering:
                return None
        elif is_address and symbol and (symbol.type.kind == "pointer" or symbol in steering):
            return None
        elif not _stays(site, target, own):
            if (
                not is_call
                or Does.STORES in callees.of_call(function, node).does
                or idioms.stands_alone(function, node)
            ):
                return None
        elif not is_call and not (base and _is_reset_through(site, base)):
            return None
        elif base and (not is_call or is_address or (function.type_of(target).target or UNKNOWN).is_number):
            buffers.append(base)
    if not steering.isdisjoint(variables) or any(symbol.storage == "static" for symbol in variables):
        return None
    return list(dict.fromkeys(variables)), buffers


def _written_places(function: Function, part: Node) -> Iterator[tuple[Node, Node]]:
    """Yield each assignment with its lvalue, and each call with every pointer that it may write through."""
    for node in walk(part):
        if (target := written(node)) is not None:
            yield node, target
        elif isinstance(node, c_ast.FuncCall) and node in ownership.writes_in(function, node):
            yield from ((node, pointer) for pointer in callees.writable_arguments(function, node))


def _is_assigned_first(site: Site, symbol: Symbol) -> bool:
    """Whether the body's first use of a variable that is declared outside the loop gives it a new value."""
    function = site.function
    first = next(node for node in walk(site.node.stmt) if function.symbols.get(node) is symbol)
    while isinstance(parent := function.parents[first], c_ast.StructRef) and parent.type == ".":
        first = parent
    return written(parent) is first and is_reset(function, parent)


def _stays(site: Site, node: Node, own: Effects) -> bool:
    """Whether an expression names the same places in every iteration: only the part's own counters vary in it."""
    function = site.function
    for symbol in (function.symbols[part] for part in find_all(node, c_ast.ID)):
        writes = site.effects.writes.get((symbol,), [])
        if symbol in site.effects.declared or writes:
            inside = own.writes.get((symbol,), [])
            counts = any(idioms.addends(function, write) is not None for write in inside)
            starts = [w.rvalue for w in inside if is_reset(function, w)]
            starts += [symbol.declaration.init] if symbol in own.declared and symbol.declaration else []
            if not counts or not starts or not all(s is not None and site.effects.stability(s) for s in starts):
                return False
    return True


def _base(function: Function, node: Node) -> Symbol | None:
    return next((function.symbols[part] for part in find_all(node, c_ast.ID)), None)


def _is_reset_through(site: Site, base: Symbol) -> bool:
    writes = (node for nodes in site.effects.writes.values() for node in nodes)
    return any(is_reset(site.function, node) and _base(site.function, node.lvalue) is base for node in writes)


def _is_used_after(site: Site, symbol: Symbol, part: Node) -> bool:
    function, nodes = site.function, walk(site.node.stmt)
    after = nodes[nodes.index(part) + len(walk(part)) :]
    first = next((node for node in after if function.symbols.get(node) is symbol), None)
    if first is None:
        return False
    parent = function.parents[first]
    restarts = isinstance(function.parents.get(parent), c_ast.For) and function.parents[parent].init is parent
    if restarts and written(parent) is first and is_reset(function, parent):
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
    text = None if decayed else idioms.declaration(site.function, declared.type, _NAME)
    in_register = "register" in declared.storage
    has_value = declared.init is not None or (
        in_register and kind.kind == "int" and symbol not in site.effects.declared
    )
    as_bytes = kind.kind == "array" or not has_value
    return Kept(symbol.name, text, as_bytes) if text and not (as_bytes and in_register) else None


def _result(function: Function, call: Node) -> str | None:
    kind = function.type_of(call)
    if kind.is_number:
        return f"{kind.name} {_NAME}"
    symbol = function.symbols.get(call.name)
    declared = getattr(symbol and symbol.declaration, "type", None)
    if kind.is_pointer or not isinstance(declared, c_ast.FuncDecl):
        return None  # a pointer may be owned, and then freed twice
    return idioms.declaration(function, declared.type, _NAME)
