"""Symbolic values and places: expressions with a body's locals replaced by what they were computed from.

A term keeps the shape and the types of the code that it came from, so its text computes the same value. Its `key` is
a polynomial, which tells whether two differently written places are one. Its `region` is its way from a variable
with the subscripts left out, which tells whether two places may be one.
"""

from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from looppunch.rewriter.semantics import INT, UNKNOWN, Type
from looppunch.rewriter.syntax import Node

LONG = Type("int", "long", 64)
MAX_SIZE = 200
Region = tuple[Hashable, ...]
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
    | [] . &  | an element, the member `text`, an address                                     |
    | prefix  | the unary operator `text`                                                     |
    | cast    | a conversion to the type `text`                                               |
    | wrap    | the same, of a counter to its own type                                        |
    | ?:      | a choice                                                                      |

    `origin` is a node whose written text means the same, macros and all.
    """

    op: str
    type: Type
    args: "tuple[Term, ...]" = ()
    text: str = ""
    root: Hashable = None
    origin: Node | None = None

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

    @cached_property
    def polynomial(self) -> Polynomial:
        if self.number is not None:
            return {frozenset(): self.number} if self.number else {}
        if self.op == "wrap" or (self.op == "cast" and _keeps_value(self)):
            return self.args[0].polynomial
        if self.op in ("+", "-", "*"):
            return _combined(self.op, self.args[0].polynomial, self.args[1].polynomial)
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

    @cached_property
    def region(self) -> Region | None:
        """In a region, "*" follows a pointer and "[]" stays inside an array."""
        if self.op in ("name", "fixed", "entry"):
            return None if self.root is None else (self.root,)
        if self.op in ("[]", "."):
            base = self.args[0].region
            if base and base[-1] == "&":
                return base[:-1]
            return base and (*base, self.text or ("[]" if _array_in(self.args[0]) else "*"))
        if self.op == "&":
            return self.args[0].region and (*self.args[0].region, "&")
        pointers = [arg for arg in self.args if arg.type.is_pointer]
        return pointers[-1].region if pointers and self.type.is_pointer else None

    def parts(self) -> "Iterator[Term]":
        yield self
        for arg in self.args:
            yield from arg.parts()


def unknown(kind: Type = UNKNOWN) -> Term:
    return Term("unknown", kind)


def literal(value: int) -> Term:
    return Term("fixed", INT, text=str(value))


ORDINALS = tuple(Term("ordinal", LONG, root=depth) for depth in range(12))
K, ZERO, ONE = ORDINALS[0], literal(0), literal(1)


def hole(word: str) -> str:
    """Stands for one of the edit's own variables, which get their names when it is emitted."""
    return f"\1{word}\2"


def make(op: str, kind: Type, *args: Term, text: str = "") -> Term:
    term = Term(op, kind, args, text)
    return term if term.size <= MAX_SIZE else unknown(kind)


def element(base: Term, subscript: Term = ZERO) -> Term:
    if base.op == "&" and subscript.number == 0:
        return base.args[0]
    return make("[]", base.type.target or UNKNOWN, base, subscript)


def address(place: Term) -> Term:
    kind = Type("pointer", target=place.type)
    return make("+", kind, *place.args) if place.op == "[]" else make("&", kind, place)


def arithmetic(op: str, left: Term, right: Term) -> Term:
    """In `long`, or on a pointer. Leaves out the zeros and ones that the analysis itself brings in."""
    if right is (ONE if op in "*/" else ZERO):
        return left
    if (op == "*" and left is ONE) or (op == "+" and left is ZERO):
        return right
    if op == "*" and ZERO in (left, right):
        return ZERO
    if left.type.is_pointer:
        return make(op, LONG if right.type.is_pointer else Type("pointer", target=left.type.target), left, right)
    return make(op, LONG, left if right.type == LONG and left.type.bits < 64 else widened(left), _signed(right))


def at_least_zero(term: Term) -> Term:
    return term if term.number is not None else make("?:", LONG, make(">", INT, term, ZERO), term, ZERO)


def widened(term: Term) -> Term:
    return term if term.type == LONG else make("cast", LONG, term, text=LONG.name)


def substitute(term: Term, values: Mapping[Term, Term]) -> Term:
    if term.open.isdisjoint(values):
        return term
    if not term.args:
        return values[term]
    new = replace(term, args=tuple(substitute(arg, values) for arg in term.args))
    return new if new.size <= MAX_SIZE else unknown(term.type)


def overlap(first: Region | None, second: Region | None) -> bool:
    if not first or not second:
        return False
    shorter, longer = (first, second) if len(first) <= len(second) else (second, first)
    return longer[: len(shorter)] == shorter and "*" not in longer[len(shorter) :]


def loads(term: Term, *, place: bool = False) -> Iterator[Term]:
    """The places that are read to find a value, or with `place` to find where a place is."""
    if term.op in ("name", "[]", ".") and not place and term.type.kind != "array":
        yield term
    for arg in term.args:
        yield from loads(arg, place=term.op in (".", "&"))


def steps_with_k(term: Term) -> bool:
    """Whether each iteration of the perforated loop has a place of its own, some way on from the last one's."""
    if term.op in ("[]", ".", "&", "+", "-", "*", "<<", "cast", "wrap"):
        return any(steps_with_k(arg) for arg in term.args if arg.type.kind != "int" or arg.op not in ("[]", "."))
    return term is K


def spell(term: Term, written: Callable[[Node], str | None]) -> str:
    """C text. `written` gives a node's own text as an operand, if it has one."""

    def operand(part: Term, loose: tuple[str, ...] = ()) -> str:
        tight = part.op in ("name", "fixed", "ordinal", "[]", ".", *loose)
        return (part.origin and written(part.origin)) or (text(part) if tight else f"({text(part)})")

    def text(part: Term) -> str:
        args, unary = part.args, ("cast", "wrap")
        if part.origin and (own := written(part.origin)):
            return own
        match part.op:
            case "name" | "fixed":
                return part.text
            case "ordinal":
                return hole(f"at{part.root or ''}")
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

    return text(term)


def _signed(term: Term) -> Term:
    return widened(term) if term.type.kind != "int" or (term.type.bits == 64 and not term.type.signed) else term


def _array_in(pointer: Term) -> bool:
    while pointer.op in ("+", "-", "cast"):
        pointer = next((arg for arg in pointer.args if arg.type.is_pointer), ZERO)
    return pointer.type.kind == "array"


def _keeps_value(cast: Term) -> bool:
    return cast.type.kind == cast.args[0].type.kind == "int" and cast.type.bits >= 32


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
