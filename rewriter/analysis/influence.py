"""Finds where numbers that an edit changes go on to steer a function, as addresses, divisors or the ends of loops."""

from collections.abc import Hashable, Iterable, Iterator

from pycparser import c_ast

from looppunch.rewriter.analysis.effects import root_of
from looppunch.rewriter.frontend.scopes import Function
from looppunch.rewriter.frontend.tree import Node, arguments, children, is_binary, walk, written


class Influence:
    """What some variables or expressions within some code pass their values to, in any order of its statements."""

    def __init__(self, function: Function, code: Node, sources: Iterable[Hashable]) -> None:
        self.function, self.code, self.reached = function, code, set(sources)
        size = -1
        while size < (size := len(self.reached)):
            for node in walk(code):
                if isinstance(node, c_ast.Decl) and self.reaches(node.init):
                    self.reached.add(function.symbols.get(node))
                elif written(node) is not None and self.reaches(node):
                    self.reached.add(root_of(function, written(node)))
                elif isinstance(node, c_ast.For) and self.reaches(node.cond):
                    self.reached.update(root_of(function, written(each)) for each in walk(node.next) if written(each))
                self.reached.discard(None)

    def reaches(self, root: Node | None) -> bool:
        return any(node in self.reached or self.function.symbols.get(node) in self.reached for node in walk(root))

    def offsets(self) -> Iterator[tuple[Node, Node]]:
        """Yield each pointer with an integer that is reached, and is added to it or given to a call with it."""
        for node in walk(self.code):
            is_sum = isinstance(node, c_ast.ArrayRef) or is_binary(node, "+", "-", "+=", "-=")
            parts = children(node) if is_sum else arguments(node) if isinstance(node, c_ast.FuncCall) else []
            kinds = {each: self.function.type_of(each) for each in parts if not isinstance(each, c_ast.Constant)}
            numbers = [each for each, kind in kinds.items() if kind.kind == "int" and self.reaches(each)]
            yield from ((each, number) for each, kind in kinds.items() if kind.is_pointer for number in numbers)

    def steered(self) -> Iterator[Node]:
        """Yield the offsets, divisors and loops' conditions that are reached."""
        yield from (number for _, number in self.offsets())
        for node in walk(self.code):
            if is_binary(node, "/", "%", "/=", "%=") or self.function.is_loop(node):
                yield from filter(self.reaches, [node.cond if hasattr(node, "cond") else children(node)[1]])
