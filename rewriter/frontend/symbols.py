"""C types, as far as the analyses need them, and the things that names stand for."""

from dataclasses import dataclass, field

from looppunch.rewriter.frontend.tree import Node


@dataclass(frozen=True)
class Type:
    """`kind` is int, float, pointer, array, function, struct, void or unknown.

    `name` spells an int or a float without typedefs, and is a struct's key in the scope. `target` is what a
    pointer points to, an array holds or a function returns.
    """

    kind: str
    name: str = ""
    bits: int = 0
    signed: bool = True
    target: "Type | None" = None
    volatile: bool = False

    @property
    def is_pointer(self) -> bool:
        return self.kind in ("pointer", "array")

    @property
    def is_number(self) -> bool:
        return self.kind in ("int", "float")

    @property
    def decayed(self) -> "Type":
        return Type("pointer", target=self.target) if self.kind == "array" else self

    @property
    def limits(self) -> tuple[int, int]:
        return (-(1 << self.bits - 1), (1 << self.bits - 1) - 1) if self.signed else (0, (1 << self.bits) - 1)


UNKNOWN = Type("unknown")
INT = Type("int", "int", 32)


@dataclass(eq=False)
class Symbol:
    """`storage` is local, parameter, static, global, function, constant (an enumerator), typedef or tag."""

    name: str
    type: Type
    storage: str
    declaration: Node | None = None
    address_taken: bool = False
    aliased: bool = False  # the linker may give its memory another name
    value: int | None = None
    members: dict[str, Type] = field(default_factory=dict)
    overlapping: bool = False  # some of a tag's members share their storage

    @property
    def is_private(self) -> bool:
        """Whether no pointer can reach this variable."""
        return self.storage in ("local", "parameter") and not self.address_taken and self.type.kind != "array"
