"""Finds whose memory some code writes, through local pointers and through every function of the unit that it reaches.

The order of statements is ignored: a local pointer may point to whatever the code ever assigns to it.
"""

from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple

from pycparser import c_ast

from looppunch.rewriter.analysis import callees
from looppunch.rewriter.analysis.effects import effects_of, is_pure_call
from looppunch.rewriter.analysis.library import Does
from looppunch.rewriter.frontend.scopes import Function
from looppunch.rewriter.frontend.symbols import UNKNOWN, Symbol
from looppunch.rewriter.frontend.tree import Node, arguments, is_binary, is_lvalue, is_unary, walk, written

FARTHEST = 2


class Owner(NamedTuple):
    """Memory that is reached from a variable through `depth` pointers, or at `FARTHEST` through that many or more."""

    symbol: Symbol | None
    depth: int


ANYONE = Owner(None, FARTHEST)
_ALLOCATED = Owner(Symbol("", UNKNOWN, "local"), 0)  # by the code itself
_Summaries = Mapping[Function, set[Owner]]


def writes_in(function: Function, root: Node) -> dict[Node, set[Owner]]:
    """Return the assignments and calls that write anything but the code's own variables and allocations."""
    summaries = _summaries(function, root)
    return {node: owners for node, owners in _Code(function, root).writes(summaries) if owners}


def reached_from(function: Function, root: Node) -> list[Function]:
    """Return the unit's functions that some code may call, directly or not."""
    found = dict.fromkeys(_called(function, root))
    waiting = list(found)
    while waiting:
        callee = waiting.pop()
        waiting += (new := [each for each in _called(callee, callee.node.body) if each not in found])
        found |= dict.fromkeys(new)
    return list(found)


@lru_cache(maxsize=4096)
def _called(function: Function, root: Node) -> list[Function]:
    return list(dict.fromkeys(filter(None, (_callee(function, call) for call in effects_of(function, root).calls))))


def _callee(function: Function, call: Node) -> Function | None:
    return None if callees.library_behaviour(function, call) else callees.definition_of(function, call)


@lru_cache(maxsize=64)
def _summaries(function: Function, root: Node) -> _Summaries:
    """Return what each function that is reached writes, in terms of its parameters and of globals."""
    codes = {callee: _Code(callee, callee.node.body) for callee in reversed(reached_from(function, root))}
    summaries: dict[Function, set[Owner]] = {callee: set() for callee in codes}
    waiting = dict.fromkeys(codes)
    while waiting:
        del waiting[callee := next(iter(waiting))]
        found = {owner for _, owners in codes[callee].writes(summaries) for owner in owners}
        if found != summaries[callee]:
            summaries[callee] = found
            waiting |= {caller: None for caller in codes if callee in _called(caller, caller.node.body)}
    return summaries


class _Code:
    def __init__(self, function: Function, root: Node) -> None:
        self.function, self.root, self.effects = function, root, effects_of(function, root)
        self.own = {symbol for symbol in self.effects.declared if symbol.storage == "local"} | {_ALLOCATED.symbol}
        changed = filter(None, (function.variable(written(writes[0])) for writes in self.effects.writes.values()))
        self.reset = {symbol for symbol in changed if symbol.type.kind == "struct" or not symbol.is_private}

    def writes(self, summaries: _Summaries) -> Iterator[tuple[Node, set[Owner]]]:
        for node in walk(self.root):
            if (target := written(node)) is not None:
                owners = self._place(target, frozenset())
            elif isinstance(node, c_ast.FuncCall) and not is_pure_call(self.function, node):
                owners = self._by_call(node, summaries)
            else:
                continue
            yield node, {owner for owner in owners if owner.symbol not in self.own}

    def _by_call(self, call: Node, summaries: _Summaries) -> set[Owner]:
        function, given = self.function, arguments(call)
        if callees.library_behaviour(function, call):
            return {owner for each in callees.writable_arguments(function, call) for owner in self._pointees(each)}
        callee = _callee(function, call)
        if callee is None or len(callee.parameters) > len(given):
            return {ANYONE}
        found = set()
        for owner in summaries[callee]:
            if owner.symbol not in callee.parameters:
                found.add(owner)
            elif owner.symbol and owner.depth:
                near = self._pointees(given[callee.parameters.index(owner.symbol)])
                found |= near if owner.depth == 1 else self._beyond(near) | self._beyond(self._beyond(near))
        return found

    def _place(self, lvalue: Node, seen: frozenset[Symbol]) -> set[Owner]:
        match lvalue:
            case c_ast.ID():
                return {Owner(self.function.symbols[lvalue], 0)}
            case c_ast.StructRef(type="."):
                return self._place(lvalue.name, seen)
            case c_ast.StructRef() | c_ast.ArrayRef():
                return self._pointees(lvalue.name, seen)
        return self._pointees(lvalue.expr, seen) if is_unary(lvalue, "*") else {ANYONE}

    def _pointees(self, node: Node, seen: frozenset[Symbol] = frozenset()) -> set[Owner]:
        """Return what a pointer may point to; for a struct, what the pointers in it may."""
        function, kind = self.function, self.function.type_of(node)
        if isinstance(node, c_ast.Constant):
            return set() if node.type == "string" or function.constant(node) == 0 else {ANYONE}
        if not kind.is_pointer and kind.kind != "struct":
            return {ANYONE}
        if kind.kind == "array" or is_unary(node, "&"):
            return self._place(node if kind.kind == "array" else node.expr, seen)
        if isinstance(node, c_ast.ID) and kind.kind == "pointer" and function.symbols[node].is_private:
            return self._assigned(function.symbols[node], seen)
        if is_lvalue(node):
            return self._beyond(self._place(node, seen))
        if isinstance(node, c_ast.FuncCall):
            return {_ALLOCATED if _is_allocator(function, node) else ANYONE}
        sources = _sources(function, node)
        return {owner for source in sources for owner in self._pointees(source, seen)} if sources else {ANYONE}

    def _assigned(self, pointer: Symbol, seen: frozenset[Symbol]) -> set[Owner]:
        values = [write.rvalue for write in self.effects.writes.get((pointer,), ()) if is_binary(write, "=")]
        if pointer in self.own and pointer.declaration is not None and pointer.declaration.init is not None:
            values.append(pointer.declaration.init)
        found = set() if pointer in self.own else {Owner(pointer, 1)}
        if pointer in seen:  # as in `p = p->next`, where what is loaded through it lies further on
            return found or {_ALLOCATED}
        return found.union(*(self._pointees(value, seen | {pointer}) for value in values))

    def _beyond(self, owners: set[Owner]) -> set[Owner]:
        """Return what the pointers that are stored in some memory may point to."""
        unclear = self.own | self.reset
        return {
            ANYONE if owner.symbol in unclear else Owner(owner.symbol, min(owner.depth + 1, FARTHEST))
            for owner in owners
        }


def _is_allocator(function: Function, call: Node) -> bool:
    behaviour = callees.library_behaviour(function, call)
    return behaviour is not None and behaviour.does == Does.ALLOCATES


def _sources(function: Function, node: Node) -> list[Node]:
    """Return the operands from which an operator's result takes its pointer."""
    if isinstance(node, c_ast.Cast):
        return [node.expr]
    if isinstance(node, c_ast.TernaryOp):
        return [node.iftrue, node.iffalse]
    if is_binary(node, "+", "-"):
        return [side for side in node if function.type_of(side).is_pointer]
    return [target] if (target := written(node)) is not None else []
