"""`+reuse`: a skipped iteration leaves out its costly parts only, and takes their results from the last time they ran.

A part is a call or an inner loop that does nothing but work out numbers: its value, variables that belong to the
iteration, or a buffer that nothing else changes. Parts far cheaper than the costliest one always run.
"""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace

from pycparser import c_ast

from looppunch.rewriter.analysis import costs, idioms
from looppunch.rewriter.analysis.buffers import why_not_left_as_it_is
from looppunch.rewriter.analysis.influence import Influence
from looppunch.rewriter.analysis.library import Does
from looppunch.rewriter.analysis.liveness import is_dead_after
from looppunch.rewriter.analysis.site import Excerpt, Site
from looppunch.rewriter.analysis.terms import placeholder
from looppunch.rewriter.analysis.touches import touches_of
from looppunch.rewriter.analysis.tracing import Trace
from looppunch.rewriter.analysis.unset import part_of, unset_reads
from looppunch.rewriter.emit.assembly import enclosing
from looppunch.rewriter.emit.parts import Parts
from looppunch.rewriter.emit.splice import Splice
from looppunch.rewriter.frontend.scopes import Function
from looppunch.rewriter.frontend.symbols import Symbol
from looppunch.rewriter.frontend.tree import Node, children, find_all, is_binary, is_unary, jumps_in, walk, written
from looppunch.rewriter.transforms.repair import Frame, Misfit, Repair, require_effects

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
    def find(site: Site, trace: Trace | None) -> tuple[Part, ...]:
        body = site.node.stmt
        if site.parallel or find_all(body, c_ast.Label, c_ast.Typedef):
            raise Misfit(site.node, "threads share it out" if site.parallel else "its body has a label or a typedef")
        outcomes = list(_parts(site, body))
        found = [(cost, part) for cost, part in outcomes if isinstance(part, Part)]
        most = max((cost for cost, _ in found), default=0)
        if not most or most * CHEAPER < costs.of_code(site.function, body):
            misfits = {cost: misfit for cost, misfit in outcomes if isinstance(misfit, Misfit)}
            raise misfits[max(misfits)] if misfits else Misfit(site.node, "it has no costly call or inner loop")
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


def _parts(site: Site, node: Node) -> Iterator[tuple[int, Part | Misfit]]:
    """Yield the outermost costly parts under a node that can be reused, and why others cannot, with their costs."""
    function, is_loop = site.function, site.function.is_loop(node)
    if is_loop or isinstance(node, c_ast.FuncCall):
        cost = costs.of_code(function, node)
        if (cost if is_loop else costs.of_call(function, node)) >= costs.LEAST_COSTLY:
            try:
                yield cost, _part(site, node, is_loop)
                return
            except Misfit as misfit:
                yield cost, Misfit(node, f"its costliest part {misfit.reason.removeprefix('it ')}")
    if not is_loop and not is_unary(node, "sizeof") and not (isinstance(node, c_ast.Decl) and "static" in node.storage):
        for child in [node.init] if isinstance(node, c_ast.Decl) else children(node):
            yield from _parts(site, child) if child is not None else ()


def _part(site: Site, node: Node, is_loop: bool) -> Part:
    function = site.function
    at = idioms.wrappable(site, node, statement=is_loop)
    if at is None or (is_loop and idioms.has_pragma(site, node, at)):
        raise Misfit(node, "is in a macro or a loop's header, or has a pragma")
    if jumps_in(node):
        raise Misfit(node, "jumps out")
    require_effects(site, node, Does.STORES)
    writes = [each for each in touches_of(function, node) if each.writes]
    variables = {each.variable: None for each in writes if each.variable and _is_iterations_own(site, each.variable)}
    buffers = [each for each in writes if each.variable not in variables]
    if buffers and (reason := why_not_left_as_it_is(site, node, buffers)):
        raise Misfit(node, reason)
    kept = [_kept(site, node, each) for each in variables if not is_dead_after(replace(site, node=node), each)]
    is_used = not is_loop and not idioms.stands_alone(function, node) and function.type_of(node).kind != "void"
    later = {function.symbols.get(each) for each in set(walk(site.node.stmt)).difference(walk(node))}
    if not (is_used or buffers or any(each and each.name in {one.name for one in kept} for each in later)):
        raise Misfit(node, "leaves nothing that the rest of the iteration uses")
    _require_own_places(site, node, [node, *variables])
    return Part(at, not is_loop, _result(site, node) if is_used else None, tuple(kept))


def _require_own_places(site: Site, part: Node, results: list[Hashable]) -> None:
    """Require that no result is an offset from a place that moves, where an earlier iteration's may be out of range."""
    function, inside = site.function, set(walk(part))
    influence = Influence(function, site.node.stmt, results)
    for pointer, number in influence.offsets():
        others = [each for each in find_all(number, c_ast.ID) if each not in inside and not influence.reaches(each)]
        others += [pointer] * (function.type_of(pointer).kind == "pointer")
        if pointer not in inside and not all(map(site.effects.stability, others)):
            raise Misfit(part, "gives an offset or a length that may be out of range in another iteration")


def _is_iterations_own(site: Site, symbol: Symbol) -> bool:
    """Whether a variable is declared in the body, or is a private one that each iteration sets before it reads it."""
    if symbol in site.effects.declared or not symbol.is_private:
        return symbol in site.effects.declared and symbol.storage == "local"
    targets = (part_of(site.function, written(writes[0])) for writes in site.effects.writes.values())
    parts = [part for part in targets if part and part[0] is symbol]
    is_steering = any(site.function.symbols.get(node) is symbol for node in walk(site.node.cond, site.step))
    return not is_steering and not unset_reads(site.function, parts, site.node.stmt)


def _kept(site: Site, part: Node, symbol: Symbol) -> Kept:
    function, declared, kind = site.function, symbol.declaration, symbol.type
    while kind.kind == "array" and kind.target:
        kind = kind.target
    text = declared and idioms.number_members(function, kind) and idioms.declaration(function, declared.type, _NAME)
    as_bytes = symbol.type.kind == "array" or getattr(declared, "init", None) is None
    if not text or declared is None or (as_bytes and "register" in declared.storage):
        raise Misfit(part, f"leaves more than numbers that can be copied, in `{symbol.name}`")
    if not _starts_alike(site, part, symbol):
        raise Misfit(part, f"changes `{symbol.name}`, which each iteration starts at another value")
    return Kept(symbol.name, text, as_bytes)


def _starts_alike(site: Site, part: Node, symbol: Symbol) -> bool:
    """Whether a variable is given only values that never change before a part, whose copy then loses nothing."""
    function, nodes = site.function, walk(site.node.stmt)
    for node in nodes[: nodes.index(part)]:
        values = list(filter(None, [getattr(node, "init", None)])) if node is symbol.declaration else []
        if (written(node) is not None or isinstance(node, c_ast.FuncCall)) and part not in walk(node):
            is_written = any(each.writes and symbol in each.objects for each in touches_of(function, node))
            values = ([node.rvalue, *children(node.lvalue)[1:]] if is_binary(node, "=") else [node]) * is_written
        if values and not all(map(site.effects.stability, [*values, *_deciders(function, node, part)])):
            return False
    return True


def _deciders(function: Function, node: Node, part: Node) -> Iterator[Node]:
    """Yield what decides whether a node has run when a later part is reached."""
    while part not in walk(node):
        node = function.parents[node]
        if isinstance(node, c_ast.Case | c_ast.Default):
            yield from (each.cond for each in find_all(function.node.body, c_ast.Switch) if node in walk(each))
        elif is_binary(node, "&&", "||") or getattr(node, "cond", None):
            yield from [node.left] if isinstance(node, c_ast.BinaryOp) else [node.cond]
            yield from (each.cond for each in find_all(node, c_ast.If) if jumps_in(each))


def _result(site: Site, call: Node) -> str:
    function, kind = site.function, site.function.type_of(call)
    declared = getattr(getattr(function.symbols.get(call.name), "declaration", None), "type", None)
    if idioms.number_members(function, kind) and isinstance(declared, c_ast.FuncDecl):
        text = f"{kind.name} {_NAME}" if kind.is_number else idioms.declaration(function, declared.type, _NAME)
        if text:
            return text
    raise Misfit(call, "returns more than numbers of a known type")
