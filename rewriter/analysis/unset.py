"""Finds where a statement may read a variable, or a member of one, before it has assigned it."""

from collections.abc import Collection
from dataclasses import dataclass, field

from pycparser import c_ast

from looppunch.rewriter.frontend.scopes import Function
from looppunch.rewriter.frontend.symbols import Symbol
from looppunch.rewriter.frontend.tree import Node, children, is_binary, is_unary, jumps_in

Part = tuple[Symbol, tuple[str, ...]]  # a variable, and the members that lead to a part of it


def part_of(function: Function, lvalue: Node) -> Part | None:
    """Return what an lvalue names, unless a pointer or a subscript reaches it."""
    members: tuple[str, ...] = ()
    while isinstance(lvalue, c_ast.StructRef) and lvalue.type == ".":
        lvalue, members = lvalue.name, (lvalue.field.name, *members)
    return (function.symbols[lvalue], members) if isinstance(lvalue, c_ast.ID) and lvalue in function.symbols else None


def unset_reads(function: Function, parts: Collection[Part], *code: Node | None, without: Node = None) -> list[Node]:
    """Return the uses of these parts that an assignment may not precede, if the statement `without` never runs.

    The code must have no label.
    """
    scan, known = Scan(function, parts, without), frozenset[Part]()
    for node in code:
        after = scan.run(node, known)
        known = known if jumps_in(node, c_ast.Continue) else after
    return scan.found


def _holds(whole: Part, part: Part) -> bool:
    return whole[0] is part[0] and part[1][: len(whole[1])] == whole[1]


@dataclass
class Scan:
    function: Function
    parts: Collection[Part]
    without: Node = None
    within: Collection[Node] | None = None  # the only nodes that are worth reading
    found: list[Node] = field(default_factory=list)

    def run(self, node: Node | None, known: frozenset[Part]) -> frozenset[Part]:
        """Return the parts that are surely assigned once control has passed the end of a node."""
        if node is None or (self.within is not None and node not in self.within):
            return known
        if is_unary(node, "sizeof") and not isinstance(node.expr, c_ast.Typename):  # a type may have a variable size
            return known
        if node is self.without:
            return known.union(self.parts)
        if part := part_of(self.function, node):
            self._read(node, part, known)
            return known
        match node:
            case c_ast.Assignment(op="=") if part := part_of(self.function, node.lvalue):
                return self.run(node.rvalue, known) | {part} | {each for each in self.parts if _holds(part, each)}
            case c_ast.If() | c_ast.TernaryOp():
                known = self.run(node.cond, known)
                return self.run(node.iftrue, known) & self.run(node.iffalse, known)
            case c_ast.For() | c_ast.While():
                known = self.run(node.cond, self.run(getattr(node, "init", None), known))
                after = self.run(node.stmt, known)
                self.run(getattr(node, "next", None), known if jumps_in(node.stmt) else after | known)
                return known
            case c_ast.DoWhile():
                after = self.run(node.stmt, known)
                return self.run(node.cond, known if jumps_in(node.stmt) else after)
            case c_ast.Switch():
                known = self.run(node.cond, known)
                for case in children(node.stmt) if isinstance(node.stmt, c_ast.Compound) else [node.stmt]:
                    self.run(case, known)
                return known
            case c_ast.Decl() if node.init is not None and "static" not in node.storage:
                declared, known = self.function.symbols.get(node), self.run(node.type, known)
                return self.run(node.init, known) | {each for each in self.parts if each[0] is declared}
            case c_ast.Break() | c_ast.Continue() | c_ast.Return():
                return self.run(getattr(node, "expr", None), known).union(self.parts)  # control does not pass it
        is_optional = is_binary(node, "&&", "||") or isinstance(node, c_ast.GenericSelection)
        for child in children(node):
            after = self.run(child, known)
            known = known if is_optional and child is not getattr(node, "left", None) else after
        return known

    def _read(self, node: Node, part: Part, known: frozenset[Part]) -> None:
        touched = (each for each in self.parts if each[0] is part[0] and self._overlap(each, part))
        if part not in known and not known.issuperset(touched):
            self.found.append(node)

    def _overlap(self, one: Part, other: Part) -> bool:
        return _holds(one, other) or _holds(other, one) or self._has_union(one[0].type.name)

    def _has_union(self, name: str) -> bool:
        tag = self.function.program.lookup(name) if name else None
        inner = (kind.name for kind in tag.members.values() if kind.kind == "struct") if tag else ()
        return tag is not None and (tag.overlapping or any(map(self._has_union, inner)))
