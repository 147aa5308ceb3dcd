"""Evaluates expressions to terms, and logs each place that they read or write. `tracing` adds the statements."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from pycparser import c_ast

from looppunch.rewriter.analysis import callees, idioms
from looppunch.rewriter.analysis.effects import is_pure_call, path
from looppunch.rewriter.analysis.library import COPIES
from looppunch.rewriter.analysis.site import Site
from looppunch.rewriter.analysis.terms import LONG, ONE, ORDINALS, Term, arithmetic, literal, make, unknown
from looppunch.rewriter.frontend.scopes import Function
from looppunch.rewriter.frontend.symbols import INT, UNKNOWN, Symbol, Type
from looppunch.rewriter.frontend.tree import Node, arguments, children, is_lvalue, jumps_in, walk, whole_struct

BUDGET = 5000  # expressions
BYTE = Type("int", "unsigned char", 8, signed=False)


class TooComplex(Exception):
    """The body has a `goto` within it, or is larger or deeper than is worth following."""


@dataclass(frozen=True)
class Access:
    """`kind` is read, set, add, update (any other compound assignment) or escape (a call is given its address)."""

    kind: str
    place: Term
    node: Node
    at: Node  # the loop's own text that makes it: the node, or the call that leads to it

    @property
    def inlined(self) -> bool:
        """Whether it is in a callee."""
        return self.at is not self.node

    def is_wider_than(self, place: Term) -> bool:
        """Whether it is to a struct or an array of which an overlapping place is only a part."""
        return len(self.place.region or ()) < len(place.region or ())


@dataclass(frozen=True)
class Call:
    """A call in `function` that was not followed. `at` is as in `Access`."""

    function: Function
    node: Node
    at: Node


@dataclass(frozen=True)
class Control:
    """What a store is nested in: the condition `term`, or with `ordinal` a loop that runs `term` times."""

    term: Term
    ordinal: Term | None = None


@dataclass(frozen=True)
class Store:
    """A write to a place under its controls. It is `plain` if it assigns, and `packed` if its bytes are channels."""

    place: Term
    at: Node  # as in `Access`
    controls: tuple[Control, ...] = ()
    plain: bool = True
    packed: bool = False

    @property
    def key(self) -> Hashable:
        return self.place.key, *((control.term.key, control.ordinal) for control in self.controls)

    def substitute(self, values: Mapping[Term, Term]) -> "Store":
        controls = tuple(replace(control, term=control.term.substitute(values)) for control in self.controls)
        return replace(self, place=self.place.substitute(values), controls=controls)

    def under(self, control: Control) -> "Store":
        return replace(self, controls=(control, *self.controls))


@dataclass
class State:
    """The values of the variables that the code has set, and the stores that every path so far has made."""

    values: dict[Hashable, Term] = field(default_factory=dict)
    stores: list[Store] = field(default_factory=list)


class Evaluator:
    def __init__(self, site: Site) -> None:
        self.site, self.function, self.budget = site, site.function, BUDGET
        self.followed: set[Hashable] = set()  # the paths of counters that live in memory, yet are treated as variables
        self.inside = set(walk(site.node.stmt))
        self.state = State()
        self.accesses: list[Access] = []
        self.changes: set[Hashable] = set()  # what the calls that were not followed are seen to write
        self.unfollowed: list[Call] = []
        self.depth = 0  # of loops
        self.callers: list[Function] = []
        self.outer_call: Node = None  # the loop's own call that is being followed
        self._rewritten = 0  # rises whenever a term stops matching the written text

    def inline(self, call: Node, values: list[Term]) -> Term | None:
        raise NotImplementedError

    def branch(self, condition: Term, chosen: Node | None, other: Node | None) -> Term:
        raise NotImplementedError

    def run(self, statements: Sequence[Node]) -> None:
        raise NotImplementedError

    def slot(self, node: Node) -> Hashable:
        """Return the key under which a variable's value is followed; None if it is read from memory each time."""
        symbol = self.function.symbols.get(node) if isinstance(node, c_ast.ID | c_ast.Decl) else None
        if symbol and symbol.is_private and not symbol.type.volatile:
            return symbol
        if self.followed and not self.callers and is_lvalue(node) and path(self.function, node) in self.followed:
            return path(self.function, node)
        return None

    def log(self, kind: str, place: Term, node: Node) -> None:
        if place.region:
            self.accesses.append(Access(kind, place, node, self._at(node)))

    def _at(self, node: Node) -> Node:
        return self.outer_call if self.callers else node

    def value(self, node: Node, *, used: bool = True) -> Term:
        self.budget -= 1
        if self.budget < 0:
            raise TooComplex
        before = self._rewritten
        term = self._value(node, used)
        if before == self._rewritten and not self.callers and not term.open and term.type.kind != "struct":
            # A macro's value is kept as its name and not folded, since the macro may be changed.
            named = term.number is not None and term.origin is None and not self.site.text(node)[0].isdigit()
            return replace(term, origin=node, text=self.site.operand(node) if named else term.text)
        return term

    def place(self, node: Node) -> Term:
        function, kind = self.function, self.function.type_of(node)
        match node:
            case c_ast.ID():
                return self._variable(function.symbols[node])
            case c_ast.ArrayRef():
                base, subscript = self.value(node.name), self.value(node.subscript)
                return base.element(subscript) if base.type.is_pointer else unknown(kind)
            case c_ast.UnaryOp(op="*"):
                return self.value(node.expr).element()
            case c_ast.StructRef():
                holder = self.value(node.name).element() if node.type == "->" else self._struct(node.name)
                visible = self._is_visible(holder.type.name)
                return make(".", kind, holder, text=node.field.name) if visible else unknown(kind)
        self.value(node)
        return unknown(kind)

    def assign(self, slot: Hashable, kind: Type, value: Term) -> None:
        self.state.values[slot] = value.converted(kind)

    def _struct(self, node: Node) -> Term:
        copied = self.state.values.get(self.slot(node)) if self._is_local(self.function.symbols.get(node)) else None
        self._rewritten += copied is not None
        return copied or self.place(node)

    def _is_local(self, symbol: Symbol | None) -> bool:
        if symbol is None or symbol.storage == "global":
            return False
        if self.callers:
            return symbol is not self.function.program.symbols.get(symbol.name)
        return symbol.declaration in self.inside

    def _is_visible(self, name: str) -> bool:
        """Whether the loop can name something that a callee does. The callee may be defined further down."""
        own = self.site.function.definition.tokens.start
        if self.function.definition.tokens.start <= own:
            return True
        declared = self.function.program.outline.declarations.get(name)
        if declared is None and name.startswith("struct @"):
            return int(name.removeprefix("struct @")) < own
        return declared is not None and declared.start < own

    def _variable(self, symbol: Symbol) -> Term:
        own = self.site.function
        names = (each.name for each in (*own.parameters, *own.symbols.values()) if each is not symbol)
        hidden = self.callers and symbol.name in names
        if self._is_local(symbol) or hidden or not self._is_visible(symbol.name):
            self._rewritten += 1
            return unknown(symbol.type) if symbol.value is None or symbol.value < 0 else literal(symbol.value)
        return Term("name", symbol.type, text=symbol.name, root=symbol)

    def _value(self, node: Node, used: bool) -> Term:
        function = self.function
        if is_lvalue(node):
            slot = self.slot(node)
            if slot is not None and slot in self.state.values:
                self._rewritten += 1
                if isinstance(slot, Symbol) and not self._is_local(slot):
                    self.log("read", self._variable(slot), node)
                return self.state.values[slot]
            place = self.place(node)
            if place.type.kind != "array":
                self.log("read", place, node)
            return place
        kind = function.type_of(node)
        match node:
            case c_ast.Constant():
                number = function.constant(node)
                spelled = str(number) if kind == INT and number is not None else node.value
                return unknown(kind) if node.type == "string" else Term("fixed", kind, text=spelled)
            case c_ast.Assignment() | c_ast.UnaryOp(op="++" | "--" | "p++" | "p--"):
                return self._assignment(node, children(node)[0], used)
            case c_ast.UnaryOp():
                return self._unary(node, kind)
            case c_ast.BinaryOp(op="&&" | "||"):
                left = self.value(node.left)
                sides = (node.right, None) if node.op == "&&" else (None, node.right)
                return make(node.op, kind, left, self.branch(left, *sides))
            case c_ast.BinaryOp():
                return _binary(node.op, kind, self.value(node.left), self.value(node.right))
            case c_ast.TernaryOp():
                return self.branch(self.value(node.cond), node.iftrue, node.iffalse).converted(kind)
            case c_ast.Cast():
                return self._cast(node, kind, self.value(node.expr, used=kind.kind != "void"))
            case c_ast.FuncCall():
                self._rewritten += 1
                return self._call(node, kind)
            case c_ast.ExprList():
                self._rewritten += 1
                return [self.value(part, used=used and part is node.exprs[-1]) for part in node.exprs][-1]
            case c_ast.Compound():
                if jumps_in(node):
                    raise TooComplex
                self.run([node])
            case c_ast.CompoundLiteral() | c_ast.NamedInitializer() | c_ast.InitList():
                for part in children(node):
                    self.value(part)
        return unknown(kind)

    def _unary(self, node: Node, kind: Type) -> Term:
        if node.op == "&":
            return self.place(node.expr).address()
        if node.op in ("-", "+", "~", "!"):
            return make("prefix", kind, self.value(node.expr), text=node.op)
        if not self.callers and not any(self._is_local(self.function.symbols.get(part)) for part in walk(node)):
            return Term("fixed", kind, text=self.site.operand(node))
        self._rewritten += 1
        size = idioms.size_of(self.function, node.expr)
        return unknown(kind) if size is None else literal(size).cast(kind)

    def _cast(self, node: Node, kind: Type, value: Term) -> Term:
        if kind.kind != "pointer" or not value.type.is_pointer or kind.target == value.type.target:
            return value.converted(kind)
        spelled = idioms.declaration(self.function, node.to_type.type, "")
        if self.callers and kind.target and kind.target.is_number:
            return value.converted(kind)
        later = self.function.definition.tokens.start > self.site.function.definition.tokens.start
        return make("cast", kind, value, text=spelled) if spelled and not later else unknown(kind)

    def _assignment(self, node: Node, target: Node, used: bool) -> Term:
        function, slot, kind = self.function, self.slot(target), self.function.type_of(target)
        self._rewritten += 1
        added = idioms.addends(function, node)
        how = "add" if added is not None else "set" if node.op == "=" else "update"
        if added is None:
            value = self.value(node.rvalue)
        amounts = [(sign, ONE if part is None else self.value(part)) for sign, part in added or ()]
        if (holder := whole_struct(target)) is not target:
            self.state.values.pop(self.slot(holder), None)  # it is no longer a copy of anything
        place = self.place(target)
        self.log(how, place, node)
        if used and how != "set":
            self.log("read", place, node)
        if slot is None:
            packed = how == "set" and kind.bits == 32 and idioms.packs_bytes(function, node.rvalue)
            self.state.stores += [Store(place, self._at(node), (), how == "set", packed)] if place.region else []
            return unknown(kind)
        old = new = self.state.values.get(slot) or unknown(kind)
        for sign, amount in amounts:
            common = kind if kind.is_pointer else function.common_type(kind, amount.type)
            new = _binary("+" if sign > 0 else "-", common, new, amount)
        if how == "add":
            narrowed = kind.kind == new.type.kind == "int" and kind != new.type
            new = make("wrap", kind, new, text=kind.name) if narrowed else new
        elif how == "update":
            common = function.common_type(kind, INT if node.op in ("<<=", ">>=") else value.type)
            new = _binary(node.op[:-1], common, old, value)
        self.assign(slot, kind, value if how == "set" else new)
        return old if node.op in ("p++", "p--") else self.state.values[slot]

    def _call(self, node: Node, kind: Type) -> Term:
        function, name = self.function, callees.name_of(self.function, node)
        values = [self.value(argument) for argument in arguments(node)]
        if is_pure_call(function, node):
            return values[0] if name == "expect" and values else unknown(kind)
        if name in COPIES and len(values) == 3 and callees.library_behaviour(function, node):
            self._copy(node, *values)
            values = values[1:2]
        elif (result := self.inline(node, values)) is not None:
            return result
        else:
            self.changes |= callees.of_call(function, node).changes
            self.unfollowed.append(Call(function, node, self._at(node)))
        for value in values:
            if value.type.is_pointer:
                self.log("escape", value.element(), node)
        return unknown(kind)

    def _copy(self, node: Node, target: Term, source: Term, size: Term) -> None:
        """Log a `memcpy`, `memmove` or `memset` as a loop over the elements that its target points to."""
        while target.op == "cast":
            target = target.args[0]
        if not target.type.is_pointer or self.depth + 1 >= len(ORDINALS):
            return
        while target.type.target and target.type.target.kind == "array":
            target = target.element()
        kind, ordinal = target.type.target, ORDINALS[self.depth + 1]
        sized = (
            self.function.type_of(size.origin.expr)
            if size.origin and getattr(size.origin, "op", "") == "sizeof"
            else None
        )
        if kind and kind.kind == "struct" and kind == sized:
            store = Store(target.element(), self._at(node))
        elif _mixes_types(target, source):
            self.log("set", target.element(unknown(LONG)), node)
            return
        else:
            if kind is None or not kind.is_number:
                target, kind = target.converted(Type("pointer", target=BYTE)), BYTE
            count = arithmetic("/", size.cast(LONG), ONE if kind.bits == 8 else literal(kind.bits // 8))
            store = Store(target.element(ordinal), self._at(node), (Control(count, ordinal),))
        self.log("set", store.place, node)
        self.state.stores.append(store)


def _mixes_types(*pointers: Term) -> bool:
    """Whether a copy moves structs, or numbers of one type as another, so that its elements cannot be blended."""
    kinds = set()
    for pointer in pointers:
        while pointer.type.is_pointer:
            kind = pointer.type.target or UNKNOWN
            while kind.kind == "array" and kind.target:
                kind = kind.target
            kinds.add((kind.kind, kind.bits))
            inner = [arg for arg in pointer.args if arg.type.is_pointer]
            pointer = inner[0] if inner and pointer.op in ("cast", "+", "-") else ONE
    kinds.discard(("void", 0))
    return len(kinds) > 1 or any(kind not in ("int", "float") for kind, _ in kinds)


def _binary(op: str, kind: Type, left: Term, right: Term) -> Term:
    """Return `left op right`. Floating arithmetic is unknown, since a copy of it need not round the same way."""
    if kind.kind not in ("int", "pointer"):
        return unknown(kind)
    return make("and", kind, left, right, text="&") if op == "&" else make(op, kind, left, right)
