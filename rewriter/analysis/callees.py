"""Finds what code does besides computing, from its own text and that of every function of the unit that it reaches."""

from bisect import bisect_left
from collections.abc import Hashable
from dataclasses import dataclass
from functools import lru_cache

from pycparser import c_ast

from looppunch.rewriter.analysis.effects import is_pure_call, root_of
from looppunch.rewriter.analysis.library import Behaviour, Does, behaviour_of
from looppunch.rewriter.frontend.pragmas import is_openmp, joins_threads
from looppunch.rewriter.frontend.scopes import Function
from looppunch.rewriter.frontend.tree import Node, arguments, is_lvalue, is_unary, uncast, walk, written

_NO_RETURN = frozenset(("noreturn", "__noreturn__", "_Noreturn"))


@dataclass(frozen=True)
class Summary:
    does: Does = Does.NOTHING
    changes: frozenset[Hashable] = frozenset()  # the globals, and the (struct, member) pairs, that it writes
    reached: frozenset[Function] = frozenset()  # the unit's functions that it calls, directly or not


def name_of(function: Function, call: Node) -> str | None:
    """Return the callee's name, or None for a call through a pointer."""
    direct = isinstance(call.name, c_ast.ID) and function.type_of(call.name).kind != "pointer"
    return call.name.name.removeprefix("__builtin_") if direct else None


def definition_of(function: Function, call: Node) -> Function | None:
    """Return the callee, if it is in the unit."""
    return function.program.function(call.name.name) if name_of(function, call) else None


def library_behaviour(function: Function, call: Node) -> Behaviour | None:
    """Return what the callee does, if it is a library function that the unit does not define for itself."""
    name, program = name_of(function, call), function.program
    behaviour = behaviour_of(name) if name else None
    definition = program.definitions.get(call.name.name) if behaviour else None
    return None if definition and not program.stream.is_system(definition.brace) else behaviour


def may_keep(function: Function, call: Node) -> bool:
    """Whether it is a function of a system header that may hand out what it, or another such, was given before."""
    declared, behaviour = (
        function.program.outline.declarations.get(name_of(function, call) or ""),
        library_behaviour(function, call),
    )
    is_system = declared is not None and function.program.stream.is_system(declared.start)
    return is_system and (not behaviour or behaviour.does == Does.THREADS)


def member_key(function: Function, lvalue: Node) -> Hashable:
    """Return what `Summary.changes` holds when a member or a global variable is written; otherwise None."""
    if isinstance(lvalue, c_ast.StructRef):
        return function.struct_of(lvalue).name, lvalue.field.name
    symbol = function.variable(function.whole_array(lvalue))
    return symbol.name if symbol and symbol.storage == "global" else None


def writable_arguments(function: Function, call: Node) -> list[Node]:
    """Return the pointers that a call may write through."""
    if is_pure_call(function, call):
        return []
    given = list(enumerate(arguments(call)))
    if behaviour := library_behaviour(function, call):
        given = [(position, node) for position, node in given if position in behaviour.writes]
    elif not of_call(function, call).does & (Does.STORES | Does.UNKNOWN):
        return []
    found = [node for position, node in given if may_write_argument(function, call, position)]
    return [uncast(node) for node in found if function.type_of(node).is_pointer and type(node) is not c_ast.Constant]


def may_write_argument(function: Function, call: Node, position: int) -> bool:
    """Whether a call may write through an argument: it may unless the prototype has a pointer to `const` there."""
    symbol = function.symbols.get(call.name)
    listed = getattr(getattr(symbol and symbol.declaration, "type", None), "args", None)
    kind = getattr(listed.params[position], "type", None) if listed and position < len(listed.params) else None
    if not isinstance(kind, c_ast.PtrDecl | c_ast.ArrayDecl):
        return True
    kind = kind.type
    while isinstance(kind, c_ast.ArrayDecl):
        kind = kind.type
    return "const" not in (getattr(kind, "quals", None) or ())


def of_call(function: Function, call: Node) -> Summary:
    """Summarise a call, leaving out the evaluation of its arguments."""
    return _closure(function, call, True)


def of_code(function: Function, root: Node) -> Summary:
    return _closure(function, root, False)


def culprit(function: Function, root: Node, does: Does) -> Node:
    """Return the first call or access in some code that does one of these things, or else the code itself."""
    for node in walk(root):
        is_leaf = isinstance(node, c_ast.FuncCall) or written(node) is not None or is_lvalue(node)
        if is_leaf and _closure(function, node, True).does & does:
            return node
    return root


@lru_cache(maxsize=4096)
def _closure(function: Function, root: Node, only_call: bool) -> Summary:
    own = _own(function, root, only_call)
    does, changes, seen, waiting = own.does, set(own.changes), set(own.reached), list(own.reached)
    while waiting:
        callee = waiting.pop()
        own = _own(callee, callee.node.body, False)
        does |= own.does
        changes |= own.changes
        waiting += own.reached - seen
        seen |= own.reached
    return Summary(does, frozenset(changes), frozenset(seen))


@lru_cache(maxsize=4096)
def _own(function: Function, root: Node, only_call: bool) -> Summary:
    """Return what the code's own text does."""
    nodes = [root] if only_call else walk(root)
    does, changes, reached = Does.NOTHING, set[Hashable](), set[Function]()
    for node in nodes:
        if isinstance(node, c_ast.FuncCall) and not is_pure_call(function, node):
            called, callee = _of_callee(function, node)
            does |= called
            reached.update([callee] if callee else [])
        elif (target := written(node)) is not None:
            does |= _of_store(function, target)
            symbol = function.variable(function.whole_array(target))
            if not symbol or symbol.storage == "global":
                changes |= {member_key(function, target), symbol and symbol.name} - {None}
        elif is_lvalue(node) and function.type_of(node).volatile:
            does |= Does.THREADS
    if not only_call:
        does |= _of_text(function, root)
    return Summary(does, frozenset(changes), frozenset(reached))


def _of_callee(function: Function, call: Node) -> tuple[Does, Function | None]:
    if behaviour := library_behaviour(function, call):
        given, does = arguments(call), behaviour.does
        if any(getattr(node, "name", "") == "stderr" for node in given):
            return Does.NOTHING, None  # a complaint, which is no part of the output
        for node in (node for position, node in enumerate(given) if position in behaviour.writes):
            does |= _of_store(function, node.expr if is_unary(node, "&") else c_ast.UnaryOp("*", node))
        return does, None
    if callee := definition_of(function, call):
        return Does.NOTHING, callee
    declared = function.program.outline.declarations.get(call.name.name) if name_of(function, call) else None
    words = function.program.stream.words[declared.start : declared.stop] if declared else []
    return Does.UNKNOWN if _NO_RETURN.isdisjoint(words) else Does.STOPS, None


def _of_store(function: Function, target: Node) -> Does:
    root = root_of(function, target)
    if root and root.storage in ("global", "static"):
        return Does.GLOBALS
    is_local = function.variable(function.whole_array(target)) or (root and root.type.kind == "array")
    return Does.NOTHING if is_local else Does.STORES


def has_hidden_code(function: Function, root: Node) -> bool:
    """Whether it has assembly, or a variable with a `cleanup` function."""
    words = [word.strip("_") for word in function.words(root)]
    return "asm" in words or ("attribute" in words and "cleanup" in words)


def _of_text(function: Function, root: Node) -> Does:
    """Return what the parts of a statement that are not in the tree do: assembly and OpenMP."""
    stream, positions = function.program.stream, function.syntax.extent(root)
    does = Does.UNKNOWN if has_hidden_code(function, root) else Does.NOTHING
    places = list(stream.pragmas)
    inside = places[bisect_left(places, positions.start) : bisect_left(places, positions.stop)]
    if any(is_openmp(text) and not joins_threads(text) for at in inside for text in stream.pragmas[at]):
        does |= Does.THREADS
    return does
