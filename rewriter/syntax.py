"""Parses one function or declaration with pycparser, and says which tokens each node covers.

The parser gets one token a line, so a node's line is the index of one of its tokens. The rest of its extent
follows from the grammar and the pairs of brackets.
"""

import re
import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from pycparser import c_ast, c_parser

from looppunch.rewriter.dialect import TYPEOF, Standard, identifier, standardise
from looppunch.rewriter.stream import Stream, Unparsable, statement_end

Node = Any  # a pycparser.c_ast.Node; the library does not declare the types of their fields

MAX_TOKENS = 250_000
MAX_NESTING = 200
LOOPS = (c_ast.For, c_ast.While, c_ast.DoWhile)
_STATEMENTS = (*LOOPS, c_ast.If, c_ast.Switch, c_ast.Label, c_ast.Case, c_ast.Default, c_ast.Return, c_ast.Goto)
_SHORT_STATEMENTS = (c_ast.Break, c_ast.Continue, c_ast.EmptyStatement)


@contextmanager
def deep_recursion() -> Iterator[None]:
    """Room for long `else if` chains and sums, which the parser and the analyses follow by recursion."""
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(max(limit, 12_000))
    try:
        yield
    finally:
        sys.setrecursionlimit(limit)


def walk(node: Node) -> Iterator[Node]:
    """The node and everything under it, parents first, in source order."""
    return iter(_descendants(node))


@lru_cache(maxsize=2048)
def _descendants(node: Node) -> list[Node]:
    found, stack = [], [node] if node is not None else []
    while stack:
        found.append(stack.pop())
        stack += reversed(children(found[-1]))
    return found


@lru_cache(maxsize=1 << 16)
def children(node: Node) -> list[Node]:
    """The list is shared between callers, so it must not be changed."""
    kind = type(node)
    if kind is c_ast.ID or kind is c_ast.Constant:
        return []
    if kind is c_ast.StructRef:
        return [node.name]  # the field is an ID too, but names no variable
    if kind is c_ast.NamedInitializer:
        return [node.expr]
    return [node.stmt, node.cond] if kind is c_ast.DoWhile else list(node)


def operands(node: Node | None) -> list[Node]:
    """The parts of a comma expression, or the expression alone."""
    if isinstance(node, c_ast.ExprList):
        return [part for item in node.exprs for part in operands(item)]
    return [] if node is None else [node]


@dataclass
class Syntax:
    nodes: list[Node]
    tokens: Standard
    _extents: dict[Node, tuple[int, int]] = field(default_factory=dict)

    def position(self, node: Node) -> int:
        """The stream position of the token that the node's coordinate names: for a statement, its keyword."""
        return self.tokens.positions[self._index(node)]

    def extent(self, node: Node) -> range:
        """The node's stream positions. An expression's leave out parentheses around it; a `Decl` gives the whole
        declaration that it is part of."""
        first, last = self._extent(node)
        return range(self.tokens.positions[first], self.tokens.positions[last] + 1)

    def statement(self, node: Node) -> range:
        """The stream positions of a node that stands as a statement: an expression's include its `;`."""
        first, last = self._grouped(node)
        if not isinstance(node, (*_STATEMENTS, *_SHORT_STATEMENTS, c_ast.Decl, c_ast.Typedef)):
            last += not isinstance(node, c_ast.Compound) or self.tokens.words[first] == "("
        return range(self.tokens.positions[first], self.tokens.positions[last] + 1)

    @staticmethod
    def _index(node: Node) -> int:
        return int(node.coord.line) - 2

    def _grouped(self, node: Node) -> tuple[int, int]:
        first, last = self._extent(node)
        words, partner = self.tokens.words, self.tokens.partner
        while words[first - 1] == "(" and partner[first - 1] == last + 1:
            first, last = first - 1, last + 1
        return first, last

    def _extent(self, node: Node) -> tuple[int, int]:
        if node not in self._extents:
            self._extents[node] = self._measure(node)
        return self._extents[node]

    def _measure(self, node: Node) -> tuple[int, int]:
        words, partner = self.tokens.words, self.tokens.partner
        match node:
            case c_ast.BinaryOp() | c_ast.Assignment() | c_ast.TernaryOp() | c_ast.ExprList():
                parts = list(node)
                return self._grouped(parts[0])[0], self._grouped(parts[-1])[1]
            case c_ast.ArrayRef() | c_ast.FuncCall() | c_ast.StructRef():
                first, last = self._grouped(node.name)
                return first, last + 2 if isinstance(node, c_ast.StructRef) else partner[last + 1]
            case c_ast.UnaryOp() if isinstance(node.expr, c_ast.Typename):
                return self._index(node), partner[self._index(node) + 1]
            case c_ast.UnaryOp():
                first, last = self._grouped(node.expr)
                return (first, last + 1) if node.op in ("p++", "p--") else (first - 1, last)
            case c_ast.Cast():
                return self._index(node), self._grouped(node.expr)[1]
            case c_ast.CompoundLiteral():
                return self._index(node), partner[partner[self._index(node)] + 1]
            case c_ast.GenericSelection():
                return self._index(node), partner[self._index(node) + 1]
            case c_ast.Compound():
                return self._index(node), partner[self._index(node)]
            case c_ast.Decl() | c_ast.Typedef():
                return self._declaration(self._index(node))
            case c_ast.DeclList():
                return self._declaration(self._index(node.decls[0]))
            case c_ast.InitList():
                first = self._grouped(node.exprs[0])[0] - 1 if node.exprs else self._index(node)
                return first, partner.get(first, first)
            case c_ast.NamedInitializer():
                return self._grouped(node.expr)
        first = last = self._index(node)
        if isinstance(node, (*_STATEMENTS, *_SHORT_STATEMENTS)):
            return first, statement_end(words, partner, first)
        while words[first] == words[last + 1] == '""':
            last += 1
        return first, last

    def _declaration(self, inside: int) -> tuple[int, int]:
        words, partner, first = self.tokens.words, self.tokens.partner, inside
        while first > 0 and words[first - 1] not in (";", "{") and words[first - 2 : first] != ["for", "("]:
            opener = partner.get(first - 1, first)
            if words[first - 1] == "}" and not {"=", "struct", "union", "enum"} & set(words[opener - 2 : opener]):
                break
            first = min(opener, first - 1)
        last = first
        while last < len(words) - 1 and words[last] != ";":
            last = min(max(partner.get(last, last), last) + 1, len(words) - 1)
        return first, last


@lru_cache(maxsize=1024)
def _tree(text: str) -> Node:
    """Trees are never changed, so the units that include a header can share those of its declarations."""
    return c_parser.CParser().parse(text)


def parse(stream: Stream, tokens: range, typedefs: Collection[str], opening: str = "", ending: str = "") -> Syntax:
    if len(tokens) > MAX_TOKENS:
        raise Unparsable(f"it has more than {MAX_TOKENS:,} tokens after preprocessing")
    standard = standardise(stream, tokens, typedefs, top_level=not opening)
    depth = 0
    for word in standard.words:
        depth += (word in ("(", "[", "{")) - (word in (")", "]", "}"))
        if depth > MAX_NESTING:
            raise Unparsable(f"its brackets nest more than {MAX_NESTING} deep")
    used = {identifier(word) for word in set(stream.words[tokens.start : tokens.stop]) if word in typedefs}
    used = (used | {w for w in set(standard.words) if w in typedefs or w.startswith(TYPEOF)}) - {"__int128"}
    prelude = "".join(f"typedef int {name};" for name in sorted(used))
    try:
        tree = _tree("\n".join([prelude + opening, *standard.words, ending]))
    except RecursionError:
        raise Unparsable("its statements or expressions nest too deeply") from None
    except (c_parser.ParseError, ValueError, AssertionError, AttributeError) as error:
        place = re.match(r":([0-9]+)", str(error))
        if not place or not 2 <= int(place[1]) < len(standard.words) + 2:
            raise Unparsable("pycparser finds a syntax error in it") from None
        position = standard.positions[int(place[1]) - 2]
        excerpt = " ".join(stream.words[max(position - 4, tokens.start) : min(position + 4, tokens.stop)])
        raise Unparsable(f"pycparser cannot read `{excerpt[:120]}`") from None
    return Syntax(tree.ext[len(used) :], standard)
