"""Estimates what a call costs and what it writes, from the text of the functions in its unit.

Costs are rough counts of operations, and serve only to tell a body's heavy parts from its light ones.
"""

from collections.abc import Hashable
from dataclasses import dataclass
from weakref import WeakKeyDictionary

from pycparser import c_ast

from looppunch.rewriter.analysis.effects import is_pure_call
from looppunch.rewriter.frontend.semantics import Function
from looppunch.rewriter.frontend.source import word_set
from looppunch.rewriter.frontend.tree import Node, arguments, children, written

TRIPS = 16  # assumed for every loop
MATH_COST, UNSEEN_COST = 60, 400
MAX_DEPTH = 4
COPIES = word_set("memcpy memmove memset")
_CHEAP_MATH = ("fabs", "floor", "ceil", "round", "trunc", "rint", "lrint", "lround", "fmin", "fmax", "fma", "copysign")
_MORE_MATH = word_set("tgamma lgamma asinh acosh atanh exp10 j0 j1 jn y0 y1 yn")
_NO_IO = COPIES | word_set(
    """memcmp memchr strlen strcmp strncmp strchr malloc calloc realloc free alloca qsort bsearch abort exit
    rand random rand_r drand48 erand48 lrand48 modf modff frexp frexpf sincos sincosf cabs cabsf cexp cexpf creal cimag
    __assert_fail"""
)


@dataclass(frozen=True)
class Summary:
    cost: int = 0
    does_io: bool = False  # or calls a library function that might
    stores: bool = False  # it writes through a pointer
    changes: frozenset[Hashable] = frozenset()  # the globals, and the (struct, member) pairs, that it writes


_summaries: WeakKeyDictionary[Function, Summary] = WeakKeyDictionary()


def name_of(function: Function, call: Node) -> str | None:
    """Return the callee's name, or None for a call through a pointer."""
    direct = isinstance(call.name, c_ast.ID) and function.type_of(call.name).kind != "pointer"
    return call.name.name.removeprefix("__builtin_") if direct else None


def definition_of(function: Function, call: Node) -> Function | None:
    return function.program.function(call.name.name) if name_of(function, call) else None


def is_library(function: Function, call: Node) -> bool:
    """Whether the callee is built in, or comes from a system header and need not be read."""
    name, program = name_of(function, call), function.program
    if not name:
        return False
    if definition := program.definitions.get(call.name.name):
        return name in _NO_IO and program.stream.is_system(definition.brace)
    declared = program.outline.declarations.get(call.name.name)
    return program.stream.is_system(declared.stop - 1) if declared else function.type_of(call.name).kind == "unknown"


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


def of_call(function: Function, call: Node, depth: int = 0) -> Summary:
    """Summarise a call, leaving out the evaluation of its arguments."""
    name = name_of(function, call) or ""
    if is_pure_call(function, call):
        return Summary(1 if name.startswith(_CHEAP_MATH) or name.endswith(("abs", "expect")) else MATH_COST)
    if is_library(function, call):
        if name.rstrip("fl") in _MORE_MATH:
            return Summary(MATH_COST)
        complains = any(isinstance(given, c_ast.ID) and given.name == "stderr" for given in arguments(call))
        quiet = name in _NO_IO or complains or call.name.name.startswith(("__builtin_", "_mm"))
        return Summary(1, does_io=not quiet, stores=name in COPIES)
    callee = definition_of(function, call) if depth < MAX_DEPTH else None
    if callee is None:
        return Summary(UNSEEN_COST)
    if callee not in _summaries:
        _summaries[callee] = Summary(UNSEEN_COST)  # what a recursive call sees
        _summaries[callee] = of_code(callee, callee.node.body, depth + 1)
    return _summaries[callee]


def of_code(function: Function, root: Node, depth: int = 0) -> Summary:
    cost, does_io, stores = 0, False, False
    changes: set[Hashable] = set()
    stack = [(root, 1)]
    while stack:
        node, times = stack.pop()
        if isinstance(node, c_ast.FuncCall):
            called = of_call(function, node, depth)
            cost, does_io, stores = cost + times * called.cost, does_io or called.does_io, stores or called.stores
            changes |= called.changes
        elif isinstance(node, c_ast.BinaryOp | c_ast.ArrayRef):
            cost += times
        elif (target := written(node)) is not None:
            cost, symbol = cost + times, function.variable(function.whole_array(target))
            stores = stores or symbol is None
            if symbol and symbol.storage == "global":
                changes.add(symbol.name)
            elif symbol is None and isinstance(target, c_ast.StructRef):
                holder = function.type_of(target.name)
                changes.add(((holder.target or holder).name, target.field.name))
        times *= TRIPS if function.is_loop(node) else 1
        stack += [(child, times) for child in children(node)]
    return Summary(cost, does_io, stores, frozenset(changes))
