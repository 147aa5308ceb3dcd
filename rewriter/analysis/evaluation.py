"""Evaluates expressions to terms, and logs each place that they read or write. `tracing` adds the statements."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product

from pycparser import c_ast

from looppunch.rewriter.analysis import callees, idioms
from looppunch.rewriter.analysis.effects import Stability, effects_of, path
from looppunch.rewriter.analysis.library import Does
from looppunch.rewriter.analysis.site import Site
from looppunch.rewriter.analysis.terms import ONE, ZERO, Term, arithmetic, literal, make, unknown, unknown_of
from looppunch.rewriter.analysis.touches import touches_of
from looppunch.rewriter.frontend.symbols import INT, Symbol, Type
from looppunch.rewriter.frontend.tree import (
    Node,
    arguments,
    children,
    find_all,
    is_lvalue,
    jumps_in,
    labels_in,
    walk,
    written,
)

BUDGET = 5000  # expressions


class TooComplex(Exception):
    """The body has a `goto` within it, or is larger or deeper than is worth following."""


@dataclass(frozen=True)
class Control:
    """What an access is nested in: the condition `term`, or with `ordinal` a loop that runs `term` times."""

    term: Term
    ordinal: Term | None = None


@dataclass(frozen=True)
class Access:
    """A use of the lvalue `node`. A store's `controls` are all that it is nested in; any other's, only the loops."""

    place: Term
    node: Node
    controls: tuple[Control, ...] = ()

    @property
    def key(self) -> Hashable:
        return self.place.key, *((control.term.key, control.ordinal) for control in self.controls)

    def substitute(self, values: Mapping[Term, Term]) -> "Access":
        controls = tuple(replace(control, term=control.term.substitute(values)) for control in self.controls)
        return Access(self.place.substitute(values), self.node, controls)

    def under(self, control: Control) -> "Access":
        return replace(self, controls=(control, *self.controls))


@dataclass
class State:
    """The values of the variables that the code has set, and the stores that every path so far has made."""

    values: dict[Hashable, Term] = field(default_factory=dict)
    stores: list[Access] = field(default_factory=list)


class Evaluator:
    def __init__(self, site: Site) -> None:
        self.site, self.function, self.budget = site, site.function, BUDGET
        self.followed: set[Hashable] = set()  # the paths of counters that live in memory, yet are treated as variables
        self.inside = set(walk(site.node.stmt))
        self.state = State()
        self.accesses: list[Access] = []
        self._rewritten = 0  # rises whenever a term stops matching the written text
        self._names: dict[Symbol, Term] = {}

    def branch(self, condition: Term, chosen: Node | None, other: Node | None) -> Term:
        raise NotImplementedError

    def run(self, statements: Sequence[Node]) -> None:
        raise NotImplementedError

    def slot(self, node: Node) -> Hashable:
        """Return the key under which a variable's value is followed; None if it is read from memory each time."""
        symbol = self.function.symbols.get(node) if isinstance(node, c_ast.ID | c_ast.Decl) else None
        if symbol and symbol.is_private and not symbol.type.volatile and symbol.type.kind != "struct":
            return symbol
        is_followed = self.followed and is_lvalue(node) and path(self.function, node) in self.followed
        return path(self.function, node) if is_followed else None

    def value(self, node: Node) -> Term:
        self.budget -= 1
        if self.budget < 0:
            raise TooComplex
        before = self._rewritten
        term = self._value(node)
        if before != self._rewritten or term.open or term.type.kind == "struct":
            return term
        if term.number is not None and term.origin is None and not self.site.text(node)[0].isdigit():
            term = replace(term, text=self.site.operand(node))  # a macro's value keeps its name
        if term.number is None and (constant := self.function.constant(node)) is not None:
            term = replace(term, equals=arithmetic("-" if constant < 0 else "+", ZERO, literal(abs(constant))))
        return replace(term, origin=node)

    def place(self, node: Node) -> Term:
        kind = self.function.type_of(node)
        match node:
            case c_ast.ID():
                return self._variable(self.function.symbols[node])
            case c_ast.ArrayRef():
                base, subscript = self.value(node.name), self.value(node.subscript)
                return base.element(subscript) if base.type.is_pointer else unknown(kind)
            case c_ast.UnaryOp(op="*"):
                return self.value(node.expr).element()
            case c_ast.StructRef():
                holder = self.value(node.name).element() if node.type == "->" else self.place(node.name)
                return make(".", kind, holder, text=node.field.name)
        self.value(node)
        return unknown(kind)

    def _is_local(self, symbol: Symbol | None) -> bool:
        return symbol is not None and symbol.declaration in self.inside

    def _variable(self, symbol: Symbol) -> Term:
        if self._is_local(symbol):
            self._rewritten += 1
            return unknown(symbol.type)
        if symbol not in self._names:
            self._names[symbol] = name = Term("name", symbol.type, text=symbol.name, root=symbol)
            if (value := _definition(self.site, symbol)) is not None:
                state, self.state, rewritten = self.state, State(), self._rewritten
                given = self.value(value).converted(symbol.type)
                self._names[symbol] = replace(name, equals=given if given.known else None)
                self.state, self._rewritten = state, rewritten
        return self._names[symbol]

    def _value(self, node: Node) -> Term:
        function, kind = self.function, self.function.type_of(node)
        if is_lvalue(node):
            if (slot := self.slot(node)) is not None and slot in self.state.values:
                self._rewritten += 1
                return self.state.values[slot]
            place = self.place(node)
            self.accesses.append(Access(place, node))
            return replace(place, load=node) if kind.kind != "array" and place.op != "unknown" else place
        match node:
            case c_ast.Constant():
                number = function.constant(node)
                spelled = str(number) if kind == INT and number is not None else node.value
                return unknown(kind) if node.type == "string" else Term("fixed", kind, text=spelled)
            case c_ast.Assignment() | c_ast.UnaryOp(op="++" | "--" | "p++" | "p--"):
                return self._assignment(node, children(node)[0])
            case c_ast.UnaryOp(op="&"):
                return self.place(node.expr).address()
            case c_ast.UnaryOp(op="-" | "+" | "~" | "!"):
                return make("prefix", kind, self.value(node.expr), text=node.op)
            case c_ast.UnaryOp() if not any(self._is_local(function.symbols.get(part)) for part in walk(node)):
                return Term("fixed", kind, text=self.site.operand(node))
            case c_ast.BinaryOp(op="&&" | "||"):
                left = self.value(node.left)
                sides = (node.right, None) if node.op == "&&" else (None, node.right)
                return make(node.op, kind, left, self.branch(left, *sides))
            case c_ast.BinaryOp():
                return _binary(node.op, kind, self.value(node.left), self.value(node.right))
            case c_ast.TernaryOp():
                return self.branch(self.value(node.cond), node.iftrue, node.iffalse).converted(kind)
            case c_ast.Cast():
                return self.value(node.expr).converted(kind)
            case c_ast.FuncCall():
                self._rewritten += 1
                values = [self.value(argument) for argument in arguments(node)]
                return values[0] if values and callees.name_of(function, node) == "expect" else unknown(kind)
            case c_ast.ExprList():
                self._rewritten += 1
                return [self.value(part) for part in node.exprs][-1]
            case c_ast.Compound():
                if jumps_in(node):
                    raise TooComplex
                self.run([node])
            case c_ast.GenericSelection():
                raise TooComplex
            case c_ast.CompoundLiteral() | c_ast.NamedInitializer() | c_ast.InitList():
                for part in children(node):
                    self.value(part)
        return unknown(kind)

    def _assignment(self, node: Node, target: Node) -> Term:
        function, slot, kind = self.function, self.slot(target), self.function.type_of(target)
        self._rewritten += 1
        added = idioms.addends(function, node)
        if added is None:
            value = self.value(node.rvalue)
        amounts = [(sign, ONE if part is None else self.value(part)) for sign, part in added or ()]
        self.accesses.append(Access(self.place(target), target))
        if slot is None:
            self.state.stores.append(self.accesses[-1])
            return unknown(kind)
        old = new = self.state.values.get(slot) or unknown(kind)
        for sign, amount in amounts:
            common = kind if kind.is_pointer else function.common_type(kind, amount.type)
            new = _binary("+" if sign > 0 else "-", common, new, amount)
        if added is not None:
            narrowed = kind.kind == new.type.kind == "int" and kind != new.type
            new = make("wrap", kind, new, text=kind.name) if narrowed else new
        elif node.op == "=":
            new = value
        else:
            common = function.common_type(kind, INT if node.op in ("<<=", ">>=") else value.type)
            new = _binary(node.op[:-1], common, old, value)
        self.state.values[slot] = new.converted(kind)
        return old if node.op in ("p++", "p--") else self.state.values[slot]


def _definition(site: Site, symbol: Symbol) -> Node | None:
    """Return the only value that a local integer is given, if that expression still has it while the loop runs."""
    function = site.function
    if not symbol.is_private or symbol.storage != "local" or symbol.type.kind != "int" or labels_in(function.node.body):
        return None
    setters = [function.parents[use] for use in function.uses[symbol] if written(function.parents[use]) is use]
    setters += [symbol.declaration] if symbol.declaration is not None and symbol.declaration.init is not None else []
    block = function.parents.get(setters[0]) if len(setters) == 1 else None
    if not isinstance(block, c_ast.Compound) or getattr(setters[0], "op", "=") != "=" or find_all(block, c_ast.Case):
        return None
    value, rest = children(setters[0])[-1], children(block)[children(block).index(setters[0]) + 1 :]
    later = next((rest[: n + 1] for n, each in enumerate(rest) if site.node in walk(each)), ())
    stability = effects_of(function, *later).stability(value) if later else Stability.CHANGES
    if stability == Stability.LIKELY and not any(callees.of_code(function, each).does & Does.UNKNOWN for each in later):
        pairs = product(touches_of(function, value), touches_of(function, *later))
        stability = Stability.CHANGES if any(b.writes and a.overlaps(b) for a, b in pairs) else Stability.PROVEN
    return value if stability == Stability.PROVEN and site.is_in_every_build(setters[0]) else None


def _binary(op: str, kind: Type, left: Term, right: Term) -> Term:
    """Return `left op right`. Floating arithmetic is unknown, since a copy of it need not round the same way."""
    if kind.kind not in ("int", "pointer"):
        return unknown_of(kind, left, right)
    return make("and", kind, left, right, text="&") if op == "&" else make(op, kind, left, right)
