"""Parses one function or declaration with pycparser, and says which tokens each node covers.

The parser gets one token a line, so a node's line is the index of one of its tokens. The rest of its extent
follows from the grammar and the pairs of brackets.
"""

import gc
import re
import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import accumulate

from pycparser import c_ast, c_parser

from looppunch.rewriter.errors import Unparsable
from looppunch.rewriter.frontend.dialect import TYPEOF, Standard, identifier, standardise
from looppunch.rewriter.frontend.source import CLOSERS, OPENERS
from looppunch.rewriter.frontend.stream import Stream, statement_end
from looppunch.rewriter.frontend.tree import LOOPS, Node

MAX_TOKENS = 250_000
MAX_NESTING = 200
TOO_DEEP = "its statements or expressions nest too deeply"


@contextmanager
def deep_recursion() -> Iterator[None]:
    """Raise the recursion limit, since the parser and the analyses recurse on long `else if` chains and sums.

    Cycles are also collected less often, since trees live long and each collection reads them all.
    """
    limit, thresholds = sys.getrecursionlimit(), gc.get_threshold()
    gc.set_threshold(100_000)
    sys.setrecursionlimit(max(limit, 12_000))
    try:
        yield
    finally:
        sys.setrecursionlimit(limit)
        gc.set_threshold(*thresholds)


@dataclass
class Syntax:
    nodes: list[Node]
    tokens: Standard
    _extents: dict[Node, tuple[int, int]] = field(default_factory=dict)

    def position(self, node: Node) -> int:
        """Return the stream position of the token that the node's coordinate names: for a statement, its keyword."""
        return self.tokens.positions[self._index(node)]

    def extent(self, node: Node) -> range:
        """Return the stream positions of an expression (without parentheses around it), a loop or an `if`."""
        first, last = self._extent(node)
        return range(self.tokens.positions[first], self.tokens.positions[last] + 1)

    def statement(self, node: Node) -> range:
        """Return the stream positions of a node that stands as a statement: an expression's include its `;`."""
        first, last = self._grouped(node)
        last += not isinstance(node, (*LOOPS, c_ast.If))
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
            case c_ast.UnaryOp(expr=c_ast.Typename()) | c_ast.GenericSelection():
                return self._index(node), partner[self._index(node) + 1]
            case c_ast.UnaryOp():
                first, last = self._grouped(node.expr)
                return (first, last + 1) if node.op in ("p++", "p--") else (first - 1, last)
            case c_ast.Cast():
                return self._index(node), self._grouped(node.expr)[1]
            case c_ast.CompoundLiteral():
                return self._index(node), partner[partner[self._index(node)] + 1]
            case c_ast.Compound():
                return self._index(node), partner[self._index(node)]
            case c_ast.DeclList():  # its coordinate is that of its `for`
                return self._index(node) + 2, statement_end(words, partner, self._index(node) + 2)
            case c_ast.For() | c_ast.While() | c_ast.DoWhile() | c_ast.If():
                return self._index(node), statement_end(words, partner, self._index(node))
        first = last = self._index(node)
        while words[first] == words[last + 1] == '""':
            last += 1
        return first, last


@lru_cache(maxsize=1024)
def _tree(text: str) -> Node:
    """Parse, with a cache: trees are never changed, so units that include the same header can share them."""
    return c_parser.CParser().parse(text)


def parse(stream: Stream, tokens: range, typedefs: Collection[str], opening: str = "", ending: str = "") -> Syntax:
    """Parse the tokens as top-level C, between the texts `opening` and `ending`."""
    if len(tokens) > MAX_TOKENS:
        raise Unparsable(f"it has more than {MAX_TOKENS:,} tokens after preprocessing")
    standard = standardise(stream, tokens, typedefs, top_level=not opening)
    if max(accumulate((word in OPENERS) - (word in CLOSERS) for word in standard.words), default=0) > MAX_NESTING:
        raise Unparsable(f"its brackets nest more than {MAX_NESTING} deep")
    used = {identifier(word) for word in set(stream.words[tokens.start : tokens.stop]) if word in typedefs}
    used = (used | {w for w in set(standard.words) if w in typedefs or w.startswith(TYPEOF)}) - {"__int128"}
    prelude = "".join(f"typedef int {name};" for name in sorted(used))
    try:
        tree = _tree("\n".join([prelude + opening, *standard.words, ending]))
    except RecursionError:
        raise Unparsable(TOO_DEEP) from None
    except (c_parser.ParseError, ValueError, AssertionError, AttributeError) as error:
        place = re.match(r":([0-9]+)", str(error))
        if not place or not 2 <= int(place[1]) < len(standard.words) + 2:
            raise Unparsable("pycparser finds a syntax error in it") from None
        position = standard.positions[int(place[1]) - 2]
        excerpt = " ".join(stream.words[max(position - 4, tokens.start) : min(position + 4, tokens.stop)])
        raise Unparsable(f"pycparser cannot read `{excerpt[:120]}`") from None
    return Syntax(tree.ext[len(used) :], standard)
