"""A C++ function as a small tree, without parentheses or implicit conversions.

An operator is one kind of node, whether it is built in, overloaded or depends on a template's parameter. Its `op` is
the token, with `u` before a prefix operator's and `p` before a postfix one's. `it->x` is `(*it).x` unless `it` is a
pointer.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from looppunch.rewriter.frontend.symbols import UNKNOWN, Type

LOOPS = ("for", "range", "while", "do")
INCREMENTS = ("u++", "p++", "u--", "p--")
ADVANCES = (*INCREMENTS, "+=", "-=")
WRITES = (*ADVANCES, "=", "*=", "/=", "%=", "&=", "|=", "^=", "<<=", ">>=")


@dataclass(frozen=True)
class Variable:
    name: str
    position: int = -1  # of its name in its declaration
    is_automatic: bool = False  # a local or a parameter that is neither a reference nor volatile
    is_constant: bool = False


THIS = Variable("this")


@dataclass(frozen=True)
class Callee:
    """`holder` is its class. `definition` gives its tree, or None if it is virtual or in another unit."""

    name: str
    holder: str
    is_library: bool
    definition: Callable[[], "Node | None"]


@dataclass(eq=False)
class Node:
    """`kind` is name, member, constant, operator, call, cast, lambda, variable, a statement's keyword, or other.

    A call's first child is its object, if it has one. A member's `op` is its name after `.` or `->`, and a call's is
    the name of what it calls.
    """

    kind: str
    span: range  # of positions in the unit's stream
    children: list["Node"] = field(default_factory=list)
    type: Type = UNKNOWN
    op: str = ""
    variable: Variable | None = None
    callee: Callee | None = None
    converted: Type | None = None  # the type that it is read as, if its place is only read
    parent: "Node | None" = field(default=None, repr=False)

    def __post_init__(self) -> None:
        for child in self.children:
            child.parent = self

    def walk(self) -> Iterator["Node"]:
        stack = [self]
        while stack:
            yield (node := stack.pop())
            stack += reversed(node.children)

    def ancestors(self, limit: "Node | None" = None) -> Iterator["Node"]:
        """Yield the nodes around it, from the inside, up to but without `limit`."""
        node = self
        while node is not limit and node.parent and node.parent is not limit:
            yield (node := node.parent)

    def around(self, *kinds: str) -> "Node | None":
        return next((node for node in self.ancestors() if node.kind in kinds), None)

    def holds(self, other: "Node") -> bool:
        return other is self or self in other.ancestors()

    def is_operator(self, *ops: str) -> bool:
        return self.kind == "operator" and self.op in ops

    @property
    def body(self) -> "Node":
        return self.children[0 if self.kind == "do" else -1]

    @property
    def operands(self) -> list["Node"]:
        """The parts of a comma expression or of a declaration."""
        is_list = self.is_operator(",") or self.kind == "declaration"
        return [part for child in self.children for part in child.operands] if is_list else [self]


def walk(*nodes: Node | None) -> list[Node]:
    return [each for node in nodes if node for each in node.walk()]
