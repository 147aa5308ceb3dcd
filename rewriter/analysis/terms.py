"""Symbolic values and places: expressions with a body's locals replaced by what they were computed from.

A term keeps the shape and the types of the code that it came from, so its text computes the same value. Its `key` is
a polynomial, which tells whether two differently written places are one.
"""

from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from looppunch.rewriter.frontend.symbols import INT, UNKNOWN, Type
from looppunch.rewriter.frontend.tree import Node

LONG = Type("int", "long", 64)
MAX_SIZE = 200
Polynomial = dict[frozenset[tuple[Hashable, int]], int]


@dataclass(frozen=True, eq=False)
class Term:
    """`op` is a binary operator of C, or one of these:

    | op      | meaning                                                                       |
    |---------|-------------------------------------------------------------------------------|
    | name    | the variable `root`, which is declared outside the loop                       |
    | fixed   | `text`, which cannot change                                                   |
    | ordinal | an iteration's k, in the loop at depth `root`; 0 is the perforated loop       |
    | entry   | a variable's value at the start of an iteration, until that is worked out     |
    | unknown | anything else                                                                 |
    | of      | something unknown that is worked out from the operands                        |
    | [] . &  | an element, the member `text`, an address                                     |
    | prefix  | the unary operator `text`                                                     |
    | cast    | a conversion to the type `text`                                               |
    | wrap    | the same, of a counter to its own type                                        |
    | ?:      | a choice                                                                      |

    `origin` is a node whose written text means the same, macros and all. `load` is the lvalue that it was read from.
    `equals` is what a named constant, or a variable that is set once, is known to hold.
    """

    op: str
    type: Type
    args: "tuple[Term, ...]" = ()
    text: str = ""
    root: Hashable = None
    origin: Node | None = None
    load: Node | None = None
    equals: "Term | None" = None

    @cached_property
    def size(self) -> int:
        return 1 + sum(arg.size for arg in self.args)

    @cached_property
    def open(self) -> "frozenset[Term]":
        """The entries, ordinals and unknowns in it."""
        if self.op in ("entry", "ordinal", "unknown"):
            return frozenset((self,))
        return frozenset().union(*(arg.open for arg in self.args))

    @property
    def known(self) -> bool:
        return all(part.op != "unknown" for part in self.open)

    @property
    def number(self) -> int | None:
        return int(self.text) if self.op == "fixed" and self.text.isascii() and self.text.isdigit() else None

    @property
    def constant(self) -> int | None:
        """Its value, if its polynomial has no variable."""
        return sum(self.polynomial.values()) if self.polynomial.keys() <= {frozenset()} else None

    @property
    def is_arithmetic(self) -> bool:
        """Whether it is a polynomial of its operands. A conversion to less than an int may wrap round, and is not."""
        if self.op in ("cast", "wrap"):
            return self.type.bits >= 32 and self.args[0].type.kind == "int"
        is_shift = self.op == "<<" and (self.args[1].number or 31) < 31
        return is_shift or self.op in ("+", "-", "*") or (self.op == "prefix" and self.text == "-")

    @property
    def is_clamp(self) -> bool:
        """Whether `at_least_zero` made it."""
        return self.op == "?:" and self.args[2] is ZERO and self.args[0].args[0].key == self.args[1].key

    @cached_property
    def polynomial(self) -> Polynomial:
        if self.equals:
            return self.equals.polynomial
        if self.number is not None:
            return {frozenset(): self.number} if self.number else {}
        if self.is_arithmetic:
            first, last = self.args[0].polynomial, self.args[-1].polynomial
            if self.op == "<<":
                return _combined("*", first, {frozenset(): 1 << last[frozenset()]})
            if len(self.args) == 1:
                return _combined("-", {}, first) if self.op == "prefix" else first
            return _combined(self.op, first, last)
        if self.op == "[]":
            atom: Hashable = ("[]", frozenset(_combined("+", *(arg.polynomial for arg in self.args)).items()))
        elif self.op in ("entry", "unknown"):
            atom = self
        else:
            atom = (self.op, self.text, self.root, *(arg.key for arg in self.args))
        return {frozenset(((atom, 1),)): 1}

    @cached_property
    def key(self) -> Hashable:
        return frozenset(self.polynomial.items())

    @property
    def route(self) -> Hashable:
        """The variable and the members that lead to a place, without the subscripts."""
        if self.op in ("[]", ".", "+", "-", "&"):
            return self.op, self.text, next((arg.route for arg in self.args if arg.type.kind != "int"), None)
        return self.key

    def parts(self) -> "Iterator[Term]":
        yield self
        for arg in self.args:
            yield from arg.parts()

    def element(self, subscript: "Term | None" = None) -> "Term":
        if self.op == "&" and (subscript or ZERO).number == 0:
            return self.args[0]
        return make("[]", self.type.target or UNKNOWN, self, subscript or ZERO)

    def address(self) -> "Term":
        kind = Type("pointer", target=self.type)
        return make("+", kind, *self.args) if self.op == "[]" else make("&", kind, self)

    def cast(self, kind: Type) -> "Term":
        """Return the term converted to an integer type."""
        return self if self.type == kind else make("cast", kind, self, text=kind.name)

    def converted(self, kind: Type) -> "Term":
        """Return the term as an assignment converts it; unknown unless that is between integers or pointers."""
        if self.type == kind or (kind.is_pointer and self.type.is_pointer and kind.target == self.type.target):
            return self
        if kind.kind == "pointer" and self.type.is_pointer and kind.target and kind.target.is_number:
            return make("cast", kind, self, text=kind.target.name + " *")
        return self.cast(kind) if kind.kind == self.type.kind == "int" else unknown_of(kind, self)

    def at_least_zero(self) -> "Term":
        is_constant = self.constant is not None and self.constant >= 0
        return self if is_constant else make("?:", LONG, make(">", INT, self, ZERO), self, ZERO)

    def substitute(self, values: "Mapping[Term, Term]") -> "Term":
        if self.open.isdisjoint(values):
            return self
        if not self.args:
            return values[self]
        new = replace(self, args=tuple(arg.substitute(values) for arg in self.args))
        return new if new.size <= MAX_SIZE else unknown(self.type)

    def loads(self, *, place: bool = False) -> "Iterator[Node]":
        """Yield the lvalues that are read to find this value, or with `place` to find where this place is."""
        if self.load is not None and not place:
            yield self.load
        for arg in self.args:
            yield from arg.loads(place=self.op == "&")

    @property
    def moves_with_k(self) -> bool:
        """Whether k chooses it by arithmetic, and not through data that are read."""
        return self is K or any(arg.moves_with_k for arg in self.args if arg.load is None)

    def spell(self, own_text: Callable[[Node], str | None]) -> str:
        """Return the term as C. `own_text` gives a node's own text as an operand, if it has one."""

        numbers = [part for part in self.parts() if part.type.kind == "int" and part is not self]
        is_plain = all(part.type.signed and (part.type.bits <= 32 or part.open) for part in numbers)

        def plain(part: Term) -> Term:
            """Among ints, a signed index cannot have overflowed, so it may stay a long."""
            return part.args[0] if is_plain and part.op == "wrap" and part.type == INT and not part.origin else part

        def operand(part: Term, loose: tuple[str, ...] = ()) -> str:
            part = plain(part)
            tight = part.op in ("name", "fixed", "ordinal", "[]", ".", *loose)
            return (part.origin and own_text(part.origin)) or (text(part) if tight else f"({text(part)})")

        def text(part: Term) -> str:
            part = plain(part)
            args, unary = part.args, ("cast", "wrap")
            if part.origin and (own := own_text(part.origin)):
                return own
            match part.op:
                case "name" | "fixed":
                    return part.text
                case "ordinal":
                    return placeholder(f"at{part.root or ''}")
                case "[]" if args[1] is ZERO and args[0].op == "+" and args[0].args[0].type.is_pointer:
                    return f"{operand(args[0].args[0])}[{text(args[0].args[1])}]"
                case "[]":
                    return f"{operand(args[0])}[{text(args[1])}]"
                case "." if args[0].op == "[]" and args[0].args[1] is ZERO:
                    return f"{operand(args[0].args[0])}->{part.text}"
                case ".":
                    return f"{operand(args[0])}.{part.text}"
                case "&" | "prefix" if len(args) == 1:
                    return (part.text or "&") + operand(args[0])
                case "cast" | "wrap":
                    return f"({part.text}){operand(args[0], unary)}"
                case "?:":
                    return "{} ? {} : {}".format(*map(operand, args))
            product = ("*", "/", "%") if part.op in ("+", "-") else ()
            left = operand(args[0], (*unary, *product, *(("+", "-") if product else ())))
            return f"{left} {part.text or part.op} {operand(args[1], (*unary, *product))}"

        return text(self)


def unknown(kind: Type = UNKNOWN) -> Term:
    return Term("unknown", kind)


def unknown_of(kind: Type, *operands: Term) -> Term:
    """Return a value that cannot be written out again, but still shows whether k moves it."""
    return make("of", kind, unknown(), *(each for each in operands if each.open))


def literal(value: int) -> Term:
    return Term("fixed", INT, text=str(value))


ORDINALS = tuple(Term("ordinal", LONG, root=depth) for depth in range(12))
K, ZERO, ONE = ORDINALS[0], literal(0), literal(1)


def placeholder(word: str) -> str:
    """Return a placeholder for one of the edit's own variables, which get their names when it is emitted."""
    return f"\1{word}\2"


def make(op: str, kind: Type, *args: Term, text: str = "") -> Term:
    term = Term(op, kind, args, text)
    return term if term.size <= MAX_SIZE else unknown(kind)


def arithmetic(op: str, left: Term, right: Term) -> Term:
    """Return `left op right` in `long` or on a pointer, leaving out the analysis's own ZERO and ONE where it can."""
    if right is (ONE if op in "*/" else ZERO):
        return left
    if (op == "*" and left is ONE) or (op == "+" and left is ZERO):
        return right
    if op == "*" and ZERO in (left, right):
        return ZERO
    if left.type.is_pointer:
        return make(op, LONG if right.type.is_pointer else Type("pointer", target=left.type.target), left, right)
    left = left if right.type == LONG and left.type.bits < 64 else left.cast(LONG)
    fits = right.type.kind == "int" and (right.type.bits < 64 or right.type.signed)
    return make(op, LONG, left, right if fits else right.cast(LONG))


def _combined(op: str, left: Polynomial, right: Polynomial) -> Polynomial:
    result: Polynomial = {} if op == "*" else dict(left)
    if op != "*":
        for factors, times in right.items():
            result[factors] = result.get(factors, 0) + (times if op == "+" else -times)
    elif len(left) * len(right) > MAX_SIZE:
        return {frozenset(((("*", frozenset(left.items()), frozenset(right.items())), 1),)): 1}
    else:
        for first, times in left.items():
            for second, more in right.items():
                powers = dict(first)
                powers.update({atom: powers.get(atom, 0) + power for atom, power in second})
                factors = frozenset(powers.items())
                result[factors] = result.get(factors, 0) + times * more
    return {factors: times for factors, times in result.items() if times}
