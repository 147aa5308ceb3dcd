"""Finds the objects that a pointer may point to, from every assignment and call in its unit (Andersen's analysis).

An *object* is a variable, the expression that made some memory, or `Unseen`. The order of statements is ignored, and
the members of one name in all structs of a type are one *cell* for the pointers that are stored there. An object that
is also used as numbers or bytes may get any pointer that way, and so holds `ANYTHING`.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple, cast

from pycparser import c_ast

from looppunch.rewriter.analysis import callees
from looppunch.rewriter.analysis.library import Does
from looppunch.rewriter.frontend.scopes import COMPARISONS, Function, Unit
from looppunch.rewriter.frontend.symbols import INT, UNKNOWN, Symbol, Type
from looppunch.rewriter.frontend.tree import (
    Node,
    arguments,
    children,
    find_all,
    is_binary,
    is_lvalue,
    is_unary,
    uncast,
    walk,
)

ANYTHING = "anything"  # the object behind a C++ reference, or behind a pointer that was made of an integer
MOST_TOKENS = 100_000  # of a unit that is read whole; of a larger one, only a function and its callees are
MOST_FOLLOWED = 20_000  # tokens in the functions that a call reaches, or in a larger unit its whole caller
_KEPT = "kept by the library"  # the cell for what functions such as `putenv` are given, and others may return
Objects = frozenset[Hashable]


class Unseen(NamedTuple):
    """Whatever a cell points to that the unit does not show: for a parameter, its argument."""

    cell: Hashable


def followed(function: Function, call: Node) -> Function | None:
    """Return the callee, if it is the unit's own and does not reach more code than is worth reading."""
    callee = None if callees.library_behaviour(function, call) else callees.definition_of(function, call)
    is_large = not _all_functions(cast(Hashable, function.program))
    return callee if callee and _is_small(function if is_large else callee) else None


@lru_cache(maxsize=4096)
def _is_small(callee: Function) -> bool:
    reached = {callee, *callees.of_code(callee, callee.node.body).reached}
    return sum(len(each.definition.tokens) for each in reached) <= MOST_FOLLOWED


def pointers_of(function: Function) -> "Pointers":
    return _pointers(_all_functions(cast(Hashable, function.program)) or (function,))


@lru_cache(maxsize=2)
def _all_functions(program: Unit) -> tuple[Function, ...]:
    own = {name: each for name, each in program.definitions.items() if not program.stream.is_system(each.brace)}
    is_small = sum(len(each.tokens) for each in own.values()) <= MOST_TOKENS
    return tuple(filter(None, map(program.function, own))) if is_small else ()


class Pointers:
    def __init__(self, roots: tuple[Function, ...]) -> None:
        self._held: defaultdict[Hashable, set[Hashable]] = defaultdict(set)  # by cell, or by `Unseen` parameter
        functions, flows, punned = list(roots), list[tuple[Function, Node]](), list[tuple[Function, Node]]()
        for function in functions:
            flows += ((function, node) for node in walk(function.node.body) if _moves_pointers(function, node))
            punned += ((function, each) for node in walk(function.node.body) for each in _punned(function, node))
            called = (followed(function, call) for call in find_all(function.node.body, c_ast.FuncCall))
            functions += [each for each in dict.fromkeys(called) if each and each not in functions]
        for symbol, function in {symbol: each for each in functions for symbol in each.uses}.items():
            self._initialise_global(function, symbol)
        size = -1
        while size < (size := sum(map(len, self._held.values()))):
            for function, node in flows:
                for cell, objects in list(self._flows(function, node)):
                    self._held[cell] |= objects
            for function, node in punned:
                for cell in self.resolved(self.targets(function, node)):
                    self._held[cell].add(ANYTHING)

    def resolved(self, objects: Objects, given: Mapping[Hashable, Objects] | None = None) -> Objects:
        """Return the objects with each parameter's arguments: those that are `given`, or else those of every call."""
        parameters, given = [each for each in objects if isinstance(each, Unseen)], given or {}
        passed = (given[each] if each in given else self._held.get(_passed(each), ()) for each in parameters)
        return objects.difference(given).union(*passed)

    def holders(self, function: Function, lvalue: Node) -> Objects:
        """Return the objects that a place may be part of."""
        if isinstance(lvalue, c_ast.ID):
            return frozenset([function.symbols[lvalue], *[ANYTHING] * function.symbols[lvalue].aliased])
        if isinstance(lvalue, c_ast.StructRef) and lvalue.type == ".":
            return self.holders(function, lvalue.name)
        if not is_lvalue(lvalue):
            return frozenset([lvalue])
        return frozenset().union(*(self.targets(function, each) for each in _operands(function, lvalue)))

    def targets(self, function: Function, node: Node) -> Objects:
        """Return the objects that the value of an expression may point to."""
        kind = function.type_of(node)
        if is_unary(node, "&") or kind.kind in ("array", "function"):
            place = node.expr if is_unary(node, "&") else node
            return self.holders(function, place) | _member_cell(function, place)
        if isinstance(node, c_ast.FuncCall):
            return self._result(function, node)
        if is_lvalue(node) and kind.is_number:
            return frozenset()
        if is_lvalue(node):
            loaded = frozenset().union(*map(self._loaded, self._cells(function, node)))
            return loaded | {ANYTHING} if self._is_in_bytes(function, node) else loaded
        found = frozenset().union(*(self.targets(function, each) for each in _operands(function, node)))
        is_forged = isinstance(node, c_ast.Cast) and kind.is_pointer and function.type_of(node.expr).is_number
        if is_forged and function.constant(node.expr) != 0:  # an address stays in its object only under constants
            numbers = (each for each in walk(node.expr) if is_lvalue(each) or isinstance(each, c_ast.FuncCall))
            return found | {ANYTHING} if not found or any(function.type_of(e).is_number for e in numbers) else found
        return found

    def _is_in_bytes(self, function: Function, lvalue: Node) -> bool:
        """Whether a member's struct may have been written as numbers, or is in a union with some."""
        holder, cells = function.whole_array(lvalue), _member_cell(function, lvalue)
        while cells and isinstance(holder, c_ast.StructRef):
            tag = function.program.lookup(function.struct_of(holder).name)
            if tag and tag.overlapping and any(each.kind != "pointer" for each in tag.members.values()):
                return True
            holder = function.whole_array(holder.name) if holder.type == "." else None
        holders = self.resolved(self.holders(function, lvalue)) if cells else ()
        return any(ANYTHING in self.resolved(frozenset(self._loaded(each))) for each in holders)

    def _cells(self, function: Function, lvalue: Node) -> Objects:
        return _member_cell(function, lvalue) or self.resolved(self.holders(function, lvalue))

    def _loaded(self, cell: Hashable) -> set[Hashable]:
        if isinstance(cell, Symbol) and cell.is_private and cell.storage == "local":
            return self._held[cell]
        is_far = cell is ANYTHING or (isinstance(cell, Unseen) and isinstance(cell.cell, Unseen))
        return {cell if is_far else Unseen(cell), *self._held[cell]}

    def _result(self, function: Function, call: Node) -> Objects:
        """The call stands for the memory that it makes, so that two calls of one allocator give two objects."""
        if callees.name_of(function, call) in ("__looppunch__builtin_va_arg", "strtok"):
            return frozenset([ANYTHING])  # what another call was given
        if not _holds_pointers(function, function.type_of(call)):
            return frozenset()
        given = [self.targets(function, each) for each in arguments(call)]
        if not (callee := followed(function, call)):
            return frozenset([call]).union(*given, self._held[_KEPT] if callees.may_keep(function, call) else ())
        bound: dict[Hashable, Objects] = dict(zip(map(Unseen, callee.parameters), given, strict=False))
        is_kept = callees.of_call(function, call).does & Does.GLOBALS
        returned = (each for each in self._held[callee] if is_kept or each not in callee.parents)
        return self.resolved(frozenset(returned), bound) | {call}

    def _flows(self, function: Function, node: Node) -> Iterator[tuple[Hashable, Objects]]:
        """Yield each cell that a node gives pointers, with what they may point to."""
        match node:
            case c_ast.FuncCall():
                yield from self._flows_of_call(function, node)
            case c_ast.Return():
                yield function, self.targets(function, node.expr)
            case c_ast.Assignment():
                yield from self._stored(self._cells(function, node.lvalue), self.targets(function, node.rvalue))
            case _:  # a declaration or a compound literal, of which any pointer may get any value in the list
                holder = function.symbols.get(node, node)
                kind = holder.type if isinstance(holder, Symbol) else function.type_of(node)
                members = _pointer_members(function, kind) if isinstance(node.init, c_ast.InitList) else []
                yield from self._stored(frozenset([holder, *members]), self.targets(function, node.init))

    def _flows_of_call(self, function: Function, call: Node) -> Iterator[tuple[Hashable, Objects]]:
        given = {uncast(each): self.resolved(self.targets(function, each)) for each in arguments(call)}
        for callee in self._functions(function, call.name):
            for parameter, objects in zip(callee.parameters, given.values(), strict=False):
                members = _pointer_members(function, parameter.type)  # a transparent union is given a pointer
                yield from ((cell, objects) for cell in (_passed(Unseen(parameter)), *members))
        for to in () if followed(function, call) else given:  # it may store any argument there, or call it with any
            others = frozenset().union(*(objects for each, objects in given.items() if each is not to))
            reached = others.union(*(self._held.get(cell, ()) for cell in others))
            cells = {_passed(Unseen(each)) for callee in self._functions(function, to) for each in callee.parameters}
            is_cell = (function.type_of(to).target or UNKNOWN).kind == "pointer"
            yield from self._stored(frozenset(cells).union(given[to] if is_cell else ()), reached)
            if callees.may_keep(function, call):
                yield _KEPT, given[to].union(*(self._held.get(cell, ()) for cell in given[to]))

    def _functions(self, function: Function, node: Node) -> Iterator[Function]:
        named = (each for each in self.resolved(self.targets(function, node)) if isinstance(each, Symbol))
        return filter(None, (function.program.function(each.name) for each in named if each.type.kind == "function"))

    def _stored(self, cells: Objects, objects: Objects) -> Iterator[tuple[Hashable, Objects]]:
        for cell in cells:
            is_private = isinstance(cell, Symbol) and cell.is_private
            yield cell, objects if is_private else self.resolved(objects)

    def _initialise_global(self, function: Function, symbol: Symbol) -> None:
        if symbol.storage == "global" and _holds_pointers(function, symbol.type):
            names = find_all(getattr(symbol.declaration, "init", None), c_ast.ID)
            for cell in (symbol, *_pointer_members(function, symbol.type)):
                self._held[cell].update(filter(None, (function.program.lookup(each.name) for each in names)))


_pointers = lru_cache(maxsize=4)(Pointers)


def _passed(unseen: Hashable) -> Hashable:
    """Return the cell for all the arguments that a parameter gets."""
    return "passed", unseen


def _moves_pointers(function: Function, node: Node) -> bool:
    if isinstance(node, c_ast.Decl):
        return node.init is not None and _holds_pointers(function, function.symbols[node].type)
    if isinstance(node, c_ast.Return):
        return node.expr is not None and not function.type_of(node.expr).is_number
    is_store = is_binary(node, "=") or isinstance(node, c_ast.CompoundLiteral)
    values = arguments(node) if isinstance(node, c_ast.FuncCall) else [node] * is_store
    kinds = map(function.type_of, values)
    return any(_holds_pointers(function, kind) if is_store else not kind.is_number for kind in kinds)


def _punned(function: Function, node: Node) -> Iterator[Node]:
    """Yield the pointers that a node converts to another type, or writes bytes of unknown origin through."""
    converted: list[tuple[Type, Node]] = []
    if isinstance(node, c_ast.FuncCall) and (behaviour := callees.library_behaviour(function, node)):
        given, name = [uncast(each) for each in arguments(node)], callees.name_of(function, node) or ""
        kinds = [function.type_of(each).target or UNKNOWN for each in given]
        is_copy = len(given) > 1 and kinds[0] == kinds[1] and kinds[0].kind == "struct"
        if not is_copy and not name.startswith(("memset", "bzero", "free", "realloc", "qsort", "strto")):
            converted = [(Type("pointer", target=INT), given[n]) for n in range(len(given)) if n in behaviour.writes]
    elif isinstance(node, c_ast.FuncCall) and (callee := callees.definition_of(function, node)):
        converted = [(each.type, value) for each, value in zip(callee.parameters, arguments(node), strict=False)]
    elif isinstance(node, c_ast.Cast) or is_binary(node, "="):
        call = function.parents.get(function.parents[node])
        is_library = isinstance(call, c_ast.FuncCall) and callees.library_behaviour(function, call)
        converted = [] if is_library else [(function.type_of(node), children(node)[1])]
    elif isinstance(node, c_ast.Decl) and node.init is not None:
        converted = [(function.symbols[node].type, node.init)]
    elif isinstance(node, c_ast.Return) and node.expr is not None:
        own = function.program.lookup(function.definition.name)
        converted = [(own.type.target or UNKNOWN, node.expr)] if own else []
    for kind, value in converted:
        sides = {
            each.target or UNKNOWN for each in (kind, *map(function.type_of, (value, uncast(value)))) if each.is_pointer
        }
        holders = [each for each in sides if _holds_pointers(function, each)]
        if len(holders) > 1 or (any(each.is_number for each in sides) and (holders or Type("void") in sides)):
            yield value


def _operands(function: Function, node: Node) -> list[Node]:
    """Return the parts of an expression from which its value may take a pointer."""
    if isinstance(node, c_ast.TernaryOp):  # the middle of `a ?: b` is read as a number
        return [node.iftrue if function.type_of(node.iftrue).is_pointer else node.cond, node.iftrue, node.iffalse]
    if isinstance(node, c_ast.ExprList):
        return list(node.exprs[-1:])
    if is_unary(node, "sizeof", "!") or is_binary(node, *COMPARISONS) or isinstance(node, c_ast.Typename | c_ast.Decl):
        return []
    is_offset = is_binary(node, "+", "-") or isinstance(node, c_ast.ArrayRef)
    return [each for each in children(node) if is_offset and function.type_of(each).is_pointer] or list(children(node))


def _holds_pointers(function: Function, kind: Type) -> bool:
    if kind.kind == "array":
        return _holds_pointers(function, kind.target or UNKNOWN)
    return kind.kind == "pointer" or any(_holds_pointers(function, each) for each in function.members(kind).values())


def _cell(function: Function, struct: Type, member: str) -> Hashable:
    tag = function.program.lookup(struct.name)
    return struct.name, "" if tag and tag.overlapping else member


def _member_cell(function: Function, lvalue: Node) -> Objects:
    """Return the cell of a member that holds pointers, or of an element of one; nothing for any other place."""
    member = function.whole_array(lvalue)
    if not isinstance(member, c_ast.StructRef) or not _holds_pointers(function, function.type_of(member)):
        return frozenset()
    return frozenset([_cell(function, function.struct_of(member), member.field.name)])


def _pointer_members(function: Function, kind: Type) -> list[Hashable]:
    if kind.kind == "array":
        return _pointer_members(function, kind.target or UNKNOWN)
    members = ((name, each) for name, each in function.members(kind).items() if _holds_pointers(function, each))
    return [cell for name, each in members for cell in (_cell(function, kind, name), *_pointer_members(function, each))]
