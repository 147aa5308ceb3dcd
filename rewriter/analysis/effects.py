"""What a piece of code writes and calls, and so which expressions keep their value while it runs."""

from dataclasses import dataclass, field
from enum import IntEnum
from functools import lru_cache

from pycparser import c_ast

from looppunch.rewriter.frontend.scopes import Function
from looppunch.rewriter.frontend.source import word_set
from looppunch.rewriter.frontend.symbols import Symbol, Type
from looppunch.rewriter.frontend.tree import Node, children, is_binary, is_lvalue, is_unary, walk, written

_MATH = word_set(
    """sqrt cbrt exp exp2 expm1 log log2 log10 log1p pow sin cos tan asin acos atan atan2 sinh cosh tanh erf erfc
    fabs floor ceil round trunc rint lrint lround fmin fmax fmod hypot fma copysign ldexp"""
)
# Library functions that write nothing but errno. A project's own function of the same name is judged by its text.
PURE_CALLS = frozenset(
    prefix + name
    for prefix in ("", "__builtin_")
    for name in (*(m + s for m in _MATH for s in ("", "f", "l")), "abs", "labs", "llabs", "expect")
)

Path = tuple[object, ...]


class Stability(IntEnum):
    CHANGES = 0  # the code visibly changes it, or evaluating it has an effect
    LIKELY = 1  # only a call or a store through another pointer could change it
    PROVEN = 2


def path(function: Function, node: Node) -> Path:
    """Return a key that is equal for expressions that are written alike and name the same variables."""
    if isinstance(node, c_ast.ID):
        return (function.symbols.get(node),)
    label = node.field.name if isinstance(node, c_ast.StructRef) else getattr(node, "op", getattr(node, "value", ""))
    return (type(node), label, *(path(function, child) for child in children(node)))


def reads(function: Function, node: Node | None) -> set[Path]:
    """Return the lvalues that a piece of code names."""
    return {path(function, part) for part in walk(node) if is_lvalue(part)}


def root_of(function: Function, node: Node) -> Symbol | None:
    """Return the variable from which a place or a pointer is reached: `p` for `p->a[i].b` or `&p[i] + 1`."""
    while not isinstance(node, c_ast.ID):
        if isinstance(node, c_ast.Cast | c_ast.UnaryOp):
            node = node.expr
        elif isinstance(node, c_ast.StructRef | c_ast.ArrayRef):
            node = node.name
        elif is_binary(node, "+", "-"):
            left, right = children(node)
            node = right if function.type_of(right).is_pointer and node.op == "+" else left
        else:
            return None
    return function.symbols.get(node)


def values_of(function: Function, symbol: Symbol) -> list[Node]:
    """Return what a variable is initialised and assigned with. A write that also reads it stands for itself."""
    writes = (function.parents[use] for use in function.uses[symbol] if written(function.parents[use]) is use)
    values = [getattr(symbol.declaration, "init", None), *(each.rvalue if each.op == "=" else each for each in writes)]
    return list(filter(None, values))


def is_reset(function: Function, node: Node) -> bool:
    """Whether a write is a plain assignment that does not read its own target."""
    return is_binary(node, "=") and path(function, node.lvalue) not in reads(function, node.rvalue)


def is_pure_call(function: Function, call: Node) -> bool:
    name = call.name.name if isinstance(call.name, c_ast.ID) else None
    return name in PURE_CALLS and name not in function.program.definitions


def is_pure(function: Function, node: Node | None) -> bool:
    """Whether an expression has no side effect and reads nothing volatile."""
    for part in walk(node):
        if written(part) is not None or isinstance(part, c_ast.Compound):
            return False
        if isinstance(part, c_ast.FuncCall) and not is_pure_call(function, part):
            return False
        if is_lvalue(part) and function.type_of(part).volatile:
            return False
    return True


@dataclass
class Effects:
    function: Function
    writes: dict[Path, list[Node]] = field(default_factory=dict)  # the assignments and increments of each lvalue
    declared: set[Symbol] = field(default_factory=set)
    exposed: set[Symbol] = field(default_factory=set)  # variables whose address the code takes
    stored: set[Type] = field(default_factory=set)  # the types that it stores through pointers
    shared: set[Type] = field(default_factory=set)  # the types that it stores to variables that pointers may reach
    calls: list[Node] = field(default_factory=list)  # those that are not known to be pure

    def stability(self, node: Node) -> Stability:
        """Return how certain it is that an expression has the same value wherever this code evaluates it."""
        return self._stability(node) if is_pure(self.function, node) else Stability.CHANGES

    def is_fixed_place(self, lvalue: Node) -> bool:
        """Whether an lvalue names the same place wherever this code evaluates it."""
        return is_pure(self.function, lvalue) and all(map(self.stability, children(lvalue)))

    def hidden_writes(self, lvalue: Node) -> bool:
        """Whether the code might change an lvalue without naming it."""
        symbol, kind = self.function.variable(lvalue), self.function.type_of(lvalue)
        if _in_union(self.function, lvalue):
            return True
        if symbol and (symbol.is_private or symbol.storage in ("constant", "function")):
            return False
        is_const = symbol and "const" in getattr(symbol.declaration, "quals", ())
        if is_const and kind.kind == "int":
            return False
        stores = self.stored if symbol and not symbol.aliased else self.stored | self.shared
        return bool(self.calls) or any(may_alias(kind, store) for store in stores)

    def sets_through_pointer(self, variable: Node) -> bool:
        """Whether a hidden write is likely: the function takes the address, and the code stores to such a `*p`."""
        function, kind = self.function, self.function.type_of(variable)
        symbol, places = function.variable(variable), (written(each[0]) for each in self.writes.values())
        is_taken = any(is_unary(node, "&") and function.variable(node.expr) is symbol for node in function.parents)
        return is_taken and any(is_unary(place, "*") and function.type_of(place) == kind for place in places)

    def _stability(self, node: Node) -> Stability:
        if isinstance(node, c_ast.Typename) or is_unary(node, "sizeof"):
            local = any(self.function.symbols.get(part) in self.declared for part in walk(node))
            return Stability.CHANGES if local else Stability.PROVEN
        own = Stability.PROVEN
        if is_lvalue(node):
            symbol = self.function.variable(node)
            if symbol in self.declared or symbol in self.exposed or path(self.function, node) in self.writes:
                return Stability.CHANGES
            if self.function.type_of(node).kind not in ("array", "struct", "function") and self.hidden_writes(node):
                own = Stability.LIKELY
        below = [node.args] if isinstance(node, c_ast.FuncCall) else children(node)
        return min([own, *(self._stability(child) for child in below if child is not None)])


@lru_cache(maxsize=64)
def effects_of(function: Function, *nodes: Node | None) -> Effects:
    effects = Effects(function)
    for node in walk(*nodes):
        if (lvalue := written(node)) is not None:
            effects.writes.setdefault(path(function, lvalue), []).append(node)
            symbol = function.variable(lvalue)
            is_named = symbol or isinstance(function.whole_array(lvalue), c_ast.ID)
            if not symbol or not symbol.is_private:
                (effects.shared if is_named else effects.stored).add(function.type_of(lvalue))
        elif isinstance(node, c_ast.FuncCall) and not is_pure_call(function, node):
            effects.calls.append(node)
        elif isinstance(node, c_ast.Decl) and node in function.symbols:
            effects.declared.add(function.symbols[node])
        elif is_unary(node, "&") and (symbol := function.variable(node.expr)):
            effects.exposed.update([] if symbol.type.kind in ("array", "struct") else [symbol])
    return effects


def _in_union(function: Function, lvalue: Node) -> bool:
    while isinstance(lvalue, c_ast.StructRef):
        lvalue, tag = lvalue.name, function.program.lookup(function.struct_of(lvalue).name)
        if tag and tag.overlapping:
            return True
    return False


def may_alias(read: Type, stored: Type) -> bool:
    if {read.kind, stored.kind} & {"unknown", "struct"} or 8 in (read.bits, stored.bits):
        return True
    return read.kind == stored.kind and read.bits == stored.bits
