"""Finds whether anything may read the value that a loop leaves in a variable.

The statements that can run after the loop are scanned in order, outwards through the blocks and loops around it,
until one is sure to set the variable. In doubt, the value counts as read.
"""

from collections.abc import Sequence
from enum import Enum

from pycparser import c_ast

from looppunch.rewriter.analysis.site import Site
from looppunch.rewriter.frontend.scopes import Function
from looppunch.rewriter.frontend.symbols import Symbol
from looppunch.rewriter.frontend.tree import LOOPS, Node, find_all, jumps_in, operands

_MAX_USES = 2000
_STATEMENTS = (c_ast.If, c_ast.Switch, c_ast.Label)


class _First(Enum):
    """What a piece of code does first with the variable's value."""

    MAY_READ = 1
    SETS = 2
    NEITHER = 3


def is_dead_after(site: Site, symbol: Symbol) -> bool:
    function, node = site.function, site.node
    if not symbol.is_private or len(function.uses[symbol]) > _MAX_USES:
        return False
    if symbol.declaration in operands(getattr(node, "init", None)):
        return True
    scan = _Scan(function, symbol)
    if any(scan.reads_from(label, inclusive=True) for label in find_all(function.node.body, c_ast.Label)):
        return False
    return not scan.reads_from(node, inclusive=False)


class _Scan:
    def __init__(self, function: Function, symbol: Symbol) -> None:
        self.function, self.symbol = function, symbol
        self.holders: set[Node] = set()  # every node that has a use of the variable under it
        for node in function.uses[symbol]:
            while node is not None and node not in self.holders:
                self.holders.add(node)
                node = function.parents.get(node)

    def reads_from(self, node: Node, inclusive: bool) -> bool:
        """Whether the value may be read after a statement, or from its start on."""
        passed: list[Node] = []  # a break or continue among these may pass over what seems sure to set it
        rest = [node] if inclusive else []
        while True:
            parent = self.function.parents.get(node)
            siblings = _statements(parent)
            rest += siblings[siblings.index(node) + 1 :] if node in siblings else []
            first = self._sequence(rest)
            if first is _First.MAY_READ:
                return True
            if (
                parent is None
                or self.symbol.declaration in siblings
                or (first is _First.SETS and not _may_skip(passed))
            ):
                return False
            if isinstance(parent, LOOPS):
                again = (parent.cond, getattr(parent, "next", None), parent.stmt)
                if any(self._first(part) is _First.MAY_READ for part in again):
                    return True
            elif not siblings and (not isinstance(parent, _STATEMENTS) or node is getattr(parent, "cond", None)):
                return True  # a statement inside an expression
            passed, node, rest = passed + rest, parent, []

    def _sequence(self, nodes: Sequence[Node]) -> _First:
        for index, node in enumerate(nodes):
            first = self._first(node)
            if first is _First.SETS and _may_skip(nodes[:index]):
                return _First.NEITHER
            if first is not _First.NEITHER:
                return first
        return _First.NEITHER

    def _first(self, node: Node | None) -> _First:
        if node is None or node not in self.holders:
            return _First.NEITHER
        match node:
            case c_ast.Assignment(op="=") if self.function.symbols.get(node.lvalue) is self.symbol:
                return _First.MAY_READ if node.rvalue in self.holders else _First.SETS
            case c_ast.ExprList():
                return self._sequence(node.exprs)
            case c_ast.Compound() | c_ast.Case() | c_ast.Default() | c_ast.Label():
                return self._sequence(_statements(node) or [node.stmt])
            case c_ast.For() if node.init in self.holders:
                return self._first(node.init)
            case c_ast.Switch():
                if any(not isinstance(item, c_ast.Case | c_ast.Default) for item in _statements(node.stmt) or [None]):
                    return _First.MAY_READ
                branches = [node.cond, *_statements(node.stmt)]
            case c_ast.For() | c_ast.While() | c_ast.DoWhile() | c_ast.If():
                branches = list(node)
            case _:
                return _First.MAY_READ
        return _First.MAY_READ if _First.MAY_READ in map(self._first, branches) else _First.NEITHER


def _statements(node: Node | None) -> list[Node]:
    items: list[Node] | None = getattr(node, "block_items", None) or getattr(node, "stmts", None)
    return items or []


def _may_skip(nodes: Sequence[Node]) -> bool:
    return any(jumps_in(node, c_ast.Break, c_ast.Continue) for node in nodes)
