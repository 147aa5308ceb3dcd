"""Names, types and constants: what each identifier in a function refers to, and the type of each expression.

Whatever cannot be worked out has the type UNKNOWN, which no analysis takes for an integer or a pointer.
"""

import operator
from collections import ChainMap
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Protocol

from pycparser import c_ast

from looppunch.rewriter.errors import Unparsable
from looppunch.rewriter.frontend.c23 import enum_base
from looppunch.rewriter.frontend.dialect import INFERRED_TYPE, TYPEOF
from looppunch.rewriter.frontend.stream import Stream
from looppunch.rewriter.frontend.symbols import INT, UNKNOWN, Symbol, Type
from looppunch.rewriter.frontend.syntax import Syntax, parse
from looppunch.rewriter.frontend.toplevel import Definition, Outline
from looppunch.rewriter.frontend.tree import LOOPS, Node, children, find_all, is_unary, walk, whole_struct

_FLOATS = {"float": 32, "double": 64, "long double": 128}
COMPARISONS = frozenset(("<", "<=", ">", ">=", "==", "!=", "&&", "||"))
_FOLDS: dict[str, Callable[[int, int], int]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "&": operator.and_,
    "|": operator.or_,
    "/": lambda a, b: a // b if a >= 0 and b > 0 else 1 << 200,  # out of every range, so not a constant
    "<<": lambda a, b: a << b if 0 <= b < 64 else 1 << 200,
    ">>": lambda a, b: a >> b if 0 <= b < 64 else 1 << 200,
}


class Unit(Protocol):
    """What a scope needs of its translation unit; see `semantics.Program`."""

    stream: Stream
    respelled: Stream
    outline: Outline
    definitions: dict[str, Definition]
    symbols: dict[str, Symbol]
    aliased: set[str]
    c99: bool
    long_bits: int

    def lookup(self, name: str) -> Symbol | None: ...

    def function(self, name: str) -> "Function | None": ...


class Scope:
    """Reads declarations in order, and binds each identifier to the symbol that is visible where it stands."""

    def __init__(self, program: Unit, syntax: Syntax, names: dict[str, Symbol]) -> None:
        self.program, self.syntax = program, syntax
        self.symbols: dict[Node, Symbol] = {}  # of each ID and each Decl
        self._names = ChainMap(names)
        self._types: dict[Node, Type] = {}

    def type_of(self, node: Node) -> Type:
        if node not in self._types:
            self._types[node] = self._expression_type(node)
        return self._types[node]

    def variable(self, lvalue: Node) -> Symbol | None:
        """Return the variable that an lvalue is, or is a member of; None if a pointer or a subscript reaches it."""
        holder = whole_struct(lvalue)
        return self.symbols.get(holder) if isinstance(holder, c_ast.ID) else None

    def whole_array(self, lvalue: Node) -> Node:
        """Return `a` for `a[i][j]` where `a` is a declared array, and any other lvalue as it is."""
        while isinstance(lvalue, c_ast.ArrayRef) and self.type_of(lvalue.name).kind == "array":
            lvalue = lvalue.name
        return lvalue

    def is_loop(self, node: Node) -> bool:
        """Whether a node is a loop that can repeat, as `do … while (0)` cannot."""
        return isinstance(node, LOOPS) and self.constant(node.cond) != 0

    def struct_of(self, member: Node) -> Type:
        """Return the type that `a.b` or `a->b` selects from."""
        holder = self.type_of(member.name)
        return holder.target or holder

    def members(self, struct: Type) -> Mapping[str, Type]:
        """Return a struct's or union's members. A bit-field's type is UNKNOWN."""
        symbol = self.program.lookup(struct.name) if struct.kind == "struct" else None
        return symbol.members if symbol else {}

    def constant(self, node: Node) -> int | None:
        """Return the value of a simple integer constant expression, and None for anything else."""
        value = None
        if isinstance(node, c_ast.Constant) and node.type.endswith("int") and node.value[0].isdigit():
            value = _literal(node.value)
        elif isinstance(node, c_ast.ID) and node in self.symbols:
            value = self.symbols[node].value
        elif isinstance(node, c_ast.Cast) or is_unary(node, "-", "+"):
            value = self.constant(node.expr)
            value = -value if value and getattr(node, "op", "") == "-" else value
        elif isinstance(node, c_ast.BinaryOp) and node.op in _FOLDS and (left := self.constant(node.left)) is not None:
            right = self.constant(node.right)
            value = None if right is None else _FOLDS[node.op](left, right)
        kind = UNKNOWN if value is None else self.type_of(node)
        return value if value is not None and kind.kind == "int" and kind.limits[0] <= value <= kind.limits[1] else None

    def common_type(self, left: Type, right: Type) -> Type:
        """Return the result of the usual arithmetic conversions."""
        if not {left.kind, right.kind} <= {"int", "float"}:
            return UNKNOWN
        left, right = (INT if t.kind == "int" and t.bits < 32 else replace(t, volatile=False) for t in (left, right))
        return max(left, right, key=lambda t: (t.kind == "float", t.bits, not t.signed, len(t.name)))

    def declare(self, node: Node, storage: str) -> None:
        if not isinstance(node, c_ast.Decl | c_ast.Typedef):
            return
        kind = self._declared_type(node.type)
        if not node.name:
            return
        if getattr(node.type.type, "names", None) == [INFERRED_TYPE] and node.init is not None:
            kind = replace(self._operand_type(self.syntax, node.init).decayed, volatile="volatile" in node.quals)
        if storage != "parameter" and kind.is_number and self._has_odd_layout(node):
            kind = UNKNOWN
        if isinstance(node, c_ast.Typedef):
            storage = "typedef"
        elif storage == "parameter":
            kind = kind.decayed
        elif kind.kind == "function":
            storage = "function"
        elif "extern" in node.storage:
            storage = "global"
        elif "static" in node.storage and storage == "local":
            storage = "static"
        self.symbols[node] = self._names[node.name] = Symbol(node.name, kind, storage, node)
        self.symbols[node].aliased = storage in ("global", "static") and node.name in self.program.aliased

    def bind(self, node: Node) -> None:
        if isinstance(node, c_ast.ID):
            undeclared = Symbol(node.name, UNKNOWN, "global")
            self.symbols[node] = self._find(node.name) or self.program.symbols.setdefault(node.name, undeclared)
        elif isinstance(node, c_ast.Decl | c_ast.Typedef):
            self.declare(node, "local")
            if getattr(node, "init", None) is not None:
                self.bind(node.init)
        elif isinstance(node, c_ast.Typename):
            self._types[node] = self._declared_type(node.type)
        else:
            outer = self._names
            self._names = outer.new_child() if isinstance(node, c_ast.Compound | c_ast.For) else outer
            for child in children(node):
                self.bind(child)
            self._names = outer
            decays = isinstance(node, c_ast.StructRef) and node.type == "." and self.type_of(node).kind == "array"
            if (decays or is_unary(node, "&")) and (symbol := self.variable(node if decays else node.expr)):
                symbol.address_taken = True

    def _find(self, name: str) -> Symbol | None:
        return self._names.get(name) or self.program.lookup(name)

    def _has_odd_layout(self, declaration: Node) -> bool:
        """Whether an erased attribute made the declared type a vector, or changed its width."""
        position = self.syntax.position(declaration)
        words = self.program.respelled.words
        first = next((p + 1 for p in range(position, max(position - 40, -1), -1) if words[p] in ";{}"), position - 40)
        words = words[max(first, 0) : position + 40]
        words = words[: words.index(";")] if ";" in words else words
        odd = ("vector_size", "mode", "ext_vector_type")
        return "__attribute__" in words and any(w.strip("_") in odd for w in words[words.index("__attribute__") :])

    def _declared_type(self, node: Node) -> Type:
        match node:
            case c_ast.TypeDecl():
                kind = self._declared_type(node.type)
                return replace(kind, volatile=True) if "volatile" in (node.quals or ()) else kind
            case c_ast.PtrDecl():
                return Type("pointer", target=self._declared_type(node.type), volatile="volatile" in node.quals)
            case c_ast.ArrayDecl():
                if node.dim is not None:
                    self.bind(node.dim)
                return Type("array", target=self._declared_type(node.type))
            case c_ast.FuncDecl():
                return Type("function", target=self._declared_type(node.type))
            case c_ast.Struct() | c_ast.Union():
                return self._struct_type(node)
            case c_ast.Enum():
                self._declare_enumerators(node)
            case c_ast.IdentifierType():
                return self._named_type(node.names)
        return UNKNOWN

    def _typeof(self, stream: Stream, tokens: range) -> Type:
        """Return the type of an expression or a type name that is not part of the tree."""
        own = {name for name, symbol in self._names.items() if symbol.storage == "typedef"}
        try:
            syntax = parse(stream, tokens, self.program.outline.typedefs | own, "int _ = sizeof(", ");")
        except Unparsable:
            return UNKNOWN
        return self._operand_type(syntax, syntax.nodes[0].init.expr)

    def _operand_type(self, syntax: Syntax, node: Node) -> Type:
        is_int = isinstance(node, c_ast.Constant) and node.type in ("int", "char")
        if is_int and not self.program.stream.words[syntax.position(node)][0].isdigit():
            return UNKNOWN  # `true`, `nullptr` and u8'a' are read as an int, but have types of their own
        scope = Scope(self.program, syntax, {})
        scope._names = self._names.new_child()
        scope.bind(node)
        return scope.type_of(node)

    def _declare_enumerators(self, node: Node) -> None:
        base = enum_base(self.program.stream, self.syntax.position(node))
        kind = self._typeof(self.program.stream, base) if base else INT
        value: int | None = -1
        symbols = []
        for item in node.values.enumerators if node.values else ():
            if item.value is not None:
                self.bind(item.value)
            value = self.constant(item.value) if item.value is not None else None if value is None else value + 1
            symbols.append(Symbol(item.name, kind, "constant", item, value=value))
            self._names[item.name] = symbols[-1]
        if not base and any(abs(symbol.value or 0) >= 1 << 31 for symbol in symbols):
            for symbol in symbols:
                symbol.type = UNKNOWN  # compilers differ over which of them stay an int

    def _struct_type(self, node: Node) -> Type:
        tag = f"struct {node.name}"
        if node.decls is None:
            return self._names[tag].type if tag in self._names else Type("struct", tag)
        is_global = node.name and self._names.maps[-1] is self.program.symbols
        key = tag if is_global else f"struct @{self.syntax.position(node)}"
        if key not in self.program.symbols:
            symbol = self.program.symbols[key] = Symbol(key, Type("struct", key), "tag", node)
            symbol.overlapping = isinstance(node, c_ast.Union) or not all(getattr(m, "name", 1) for m in node.decls)
            if node.name:
                self._names[tag] = symbol
            for member in (m for m in node.decls if isinstance(m, c_ast.Decl)):
                kind = self._declared_type(member.type)
                if not member.name:
                    symbol.members.update(self.members(kind))
                elif not member.name.startswith("__looppunch_"):  # which stands for a static assertion
                    symbol.members[member.name] = kind if member.bitsize is None else UNKNOWN
        return Type("struct", key)

    def _named_type(self, names: list[str]) -> Type:
        unsigned, longs = "unsigned" in names, names.count("long")
        if {"_Complex", "__int128", "_Bool"} & set(names):
            return UNKNOWN
        if "void" in names:
            return Type("void")
        if "float" in names or "double" in names:
            name = "float" if "float" in names else "long double" if longs else "double"
            return Type("float", name, _FLOATS[name])
        if "char" in names:
            name = "unsigned char" if unsigned else "signed char" if "signed" in names else "char"
            plain_is_unsigned = name == "char" and "__CHAR_UNSIGNED__" in self.program.stream.macros
            return Type("int", name, 8, not unsigned and not plain_is_unsigned)
        if set(names) <= {"unsigned", "signed", "short", "long", "int"}:
            name = "short" if "short" in names else ("int", "long", "long long")[min(longs, 2)]
            bits = {"short": 16, "int": 32, "long": self.program.long_bits, "long long": 64}[name]
            return Type("int", f"unsigned {name}".removesuffix(" int") if unsigned else name, bits, not unsigned)
        if names[0].startswith(TYPEOF):
            stream, operator = self.program.respelled, int(names[0].removeprefix(TYPEOF))
            kind = self._typeof(stream, range(operator + 2, stream.partner[operator + 1]))
            return replace(kind, volatile=False) if "unqual" in stream.words[operator] else kind
        symbol = self._find(names[0])
        return symbol.type if symbol and symbol.storage == "typedef" else UNKNOWN

    def _literal_type(self, node: Node) -> Type:
        if node.type == "string":
            return Type("array", target=self._named_type(["char"]))
        if node.type in _FLOATS:
            return Type("float", node.type, _FLOATS[node.type])
        if not node.value[0].isdigit():
            return INT
        value, names = _literal(node.value), node.type.split()
        signs = [["unsigned"]] if "unsigned" in names else [[], ["unsigned"]] if node.value[0] == "0" else [[]]
        kinds = (self._named_type([*s, *["long"] * n, "int"]) for n in range(names.count("long"), 3) for s in signs)
        return next((kind for kind in kinds if value <= kind.limits[1]), UNKNOWN)

    def _expression_type(self, node: Node) -> Type:
        match node:
            case c_ast.ID():
                return self.symbols[node].type if node in self.symbols else UNKNOWN
            case c_ast.Constant():
                return self._literal_type(node)
            case c_ast.Cast() | c_ast.CompoundLiteral() | c_ast.Assignment():
                return self.type_of(children(node)[0])
            case c_ast.ExprList():
                return self.type_of(node.exprs[-1])
            case c_ast.ArrayRef():
                base = self.type_of(node.name)
                return (base if base.is_pointer else self.type_of(node.subscript)).target or UNKNOWN
            case c_ast.StructRef():
                base = self.type_of(node.name)
                base = (base.target or UNKNOWN) if node.type == "->" else base
                member = self.members(base).get(node.field.name, UNKNOWN)
                return replace(member, volatile=True) if base.volatile else member
            case c_ast.FuncCall():
                callee = self.type_of(node.name)
                callee = (callee.target or UNKNOWN) if callee.kind == "pointer" else callee
                return (callee.target or UNKNOWN) if callee.kind == "function" else UNKNOWN
            case c_ast.UnaryOp():
                return self._unary_type(node)
            case c_ast.BinaryOp():
                return INT if node.op in COMPARISONS else self._binary_type(node)
            case c_ast.TernaryOp():
                left, right = self.type_of(node.iftrue), self.type_of(node.iffalse)
                return left if left.is_pointer or left.kind == "struct" else self.common_type(left, right)
        return UNKNOWN

    def _unary_type(self, node: Node) -> Type:
        if node.op == "sizeof":
            return self._named_type(["unsigned", "long"])
        inner = self.type_of(node.expr)
        if node.op == "&":
            return Type("pointer", target=inner)
        if node.op == "*":
            return inner if inner.kind == "function" else inner.target or UNKNOWN
        return INT if node.op == "!" else self.common_type(inner, inner) if node.op in ("-", "+", "~") else inner

    def _binary_type(self, node: Node) -> Type:
        left, right = self.type_of(node.left), self.type_of(node.right)
        if left.is_pointer and right.is_pointer:
            return self._named_type(["long"])
        if left.is_pointer or right.is_pointer:
            other, pointer = (right, left) if left.is_pointer else (left, right)
            return UNKNOWN if node.op == "-" and other.kind != "int" else Type("pointer", target=pointer.target)
        return self.common_type(left, left if node.op in ("<<", ">>") else right)


class Function(Scope):
    """A parsed function with all its names bound. `node` is its FuncDef."""

    def __init__(self, program: Unit, definition: Definition, syntax: Syntax) -> None:
        super().__init__(program, syntax, {})
        self.definition, self.node = definition, syntax.nodes[0]
        listed = getattr(self.node.decl.type, "args", None)
        for parameter in [*(listed.params if listed else ()), *(self.node.param_decls or ())]:
            if isinstance(parameter, c_ast.ID):
                self._names[parameter.name] = Symbol(parameter.name, INT, "parameter")
            self.declare(parameter, "parameter")
        self.parameters = [symbol for symbol in self._names.values() if symbol.storage == "parameter"]
        self.bind(self.node.body)
        self.parents = {child: node for node in walk(self.node.body) for child in children(node)}
        self.uses: dict[Symbol, list[Node]] = {}  # the ID nodes that name each symbol
        for node in filter(self.symbols.__contains__, find_all(self.node.body, c_ast.ID)):
            self.uses.setdefault(self.symbols[node], []).append(node)

    def around(self, node: Node, outermost: Node = None) -> Iterator[Node]:
        """Yield the nodes that hold a node, from the inside out, stopping short of `outermost`."""
        while (node := self.parents.get(node)) not in (None, outermost):
            yield node

    def words(self, node: Node) -> tuple[str, ...]:
        extent = self.syntax.extent(node)
        return tuple(self.program.stream.words[extent.start : extent.stop])


def _literal(text: str) -> int:
    digits = text.rstrip("uUlL")
    return int(digits, 8) if digits.isdigit() and digits[0] == "0" else int(digits, 0)
