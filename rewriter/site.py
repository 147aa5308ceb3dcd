"""One occurrence of a loop in one unit: its tree, and the way from the tree back to the written text.

A loop in a header or a macro has a site for each time it is compiled. An edit is made once, to the written text,
so it is only made on what all the sites agree about.
"""

from dataclasses import dataclass
from functools import cached_property

from pycparser import c_ast

from looppunch.rewriter.alignment import Alignment
from looppunch.rewriter.effects import Effects, effects_of
from looppunch.rewriter.semantics import Function
from looppunch.rewriter.source import Source, is_name
from looppunch.rewriter.syntax import LOOPS, Node, children, walk

_JUMPS = frozenset((c_ast.Return, c_ast.Goto, c_ast.Continue, c_ast.Break))
_TIGHT_BEFORE = frozenset((")", "]", "[", ",", ";", ".", "->"))
_TIGHT_AFTER = frozenset(("(", "[", ".", "->"))


@dataclass(frozen=True)
class Excerpt:
    """Bytes `start` to `end` of the loop's file, and their text on one line."""

    start: int
    end: int
    text: str


@dataclass(frozen=True)
class Site:
    node: Node  # the For, While or DoWhile
    function: Function
    source: Source
    keyword: int  # the written token
    alignment: Alignment

    @property
    def step(self) -> Node | None:
        return self.node.next if isinstance(self.node, c_ast.For) else None

    @cached_property
    def effects(self) -> Effects:
        """Of everything that repeats: the condition, the step and the body."""
        return effects_of(self.function, self.node.cond, self.step, self.node.stmt)

    @cached_property
    def jumps(self) -> list[Node]:
        """The body's `goto`s and `return`s, and the `break`s and `continue`s that belong to this loop."""
        return jumps_in(self.node.stmt)

    def excerpt(self, node: Node, *, statement: bool = False) -> Excerpt | None:
        """Where a node is written. None if it is only part of a macro's expansion, or if a directive divides it.

        With `statement`, an expression comes with its `;`.
        """
        return self.excerpt_of(self.function.syntax.statement(node) if statement else self._written_extent(node))

    def excerpt_of(self, positions: range) -> Excerpt | None:
        tokens = self.alignment.tokens(positions)
        if tokens is None or self.source.directives_between(*tokens):
            return None
        return Excerpt(self.source.starts[tokens[0]], self.source.ends[tokens[1]], self.source.one_line(*tokens))

    def text(self, node: Node) -> str:
        """C for a node that means the same anywhere in the loop where its variables are in scope: the written text
        if there is one, or else the expanded tokens."""
        positions = self._written_extent(node)
        excerpt = self.excerpt_of(positions)
        if excerpt and not self.redefines_macros:
            return excerpt.text
        words = self.function.program.stream.words[positions.start : positions.stop]
        pairs = zip(["(", *words], words, strict=False)
        return "".join(w if _is_tight(before, w) else " " + w for before, w in pairs)

    def operand(self, node: Node) -> str:
        """The text, in parentheses unless it can stand after a cast or beside any operator."""
        text, positions = self.text(node), self._written_extent(node)
        tight = isinstance(node, c_ast.ID | c_ast.Constant | c_ast.ArrayRef | c_ast.StructRef | c_ast.FuncCall)
        tight = tight or positions != self.function.syntax.extent(node)
        tokens = self.alignment.tokens(positions)
        from_macro = tokens is not None and positions.start not in self.alignment.literal
        in_define = self.source.directive_of(self.keyword) is not None
        # A macro's parameter may be a plain name in one use and a sum in the next.
        if tight and not (from_macro and in_define):
            return text
        return text if text[0] == "(" and tokens and _is_group(self.source, *tokens) else f"({text})"

    def _written_extent(self, node: Node) -> range:
        """A node's positions, with the parentheses that a macro puts round it, so that `N` stays `N` in an edit."""
        stream = self.function.program.stream
        positions = wider = self.function.syntax.extent(node)
        while self.alignment.tokens(wider) is None:
            before = wider.start - 1
            if stream.words[before] != "(" or stream.partner[before] != wider.stop or before in self.alignment.literal:
                return positions
            wider = range(before, wider.stop + 1)
        return wider

    @cached_property
    def redefines_macros(self) -> bool:
        last = max(self.alignment.lasts.values(), default=self.keyword)
        return any(d.name in ("define", "undef") for d in self.source.directives_between(self.keyword, last))


def jumps_in(node: Node) -> list[Node]:
    """The jump statements that can take control out of a statement, and every `goto` in it."""
    if _JUMPS.isdisjoint(map(type, walk(node))):
        return []
    jumps, stack = [], [(node, False, False)]
    while stack:
        node, in_loop, in_switch = stack.pop()
        if isinstance(node, c_ast.Return | c_ast.Goto):
            jumps.append(node)
        elif isinstance(node, c_ast.Continue | c_ast.Break) and not in_loop:
            jumps += [node] if isinstance(node, c_ast.Continue) or not in_switch else []
        in_loop, in_switch = in_loop or isinstance(node, LOOPS), in_switch or isinstance(node, c_ast.Switch)
        stack += [(child, in_loop, in_switch) for child in children(node)]
    return jumps


def _is_tight(before: str, word: str) -> bool:
    follows_name = word in ("++", "--", "(") and is_name(before)
    return word in _TIGHT_BEFORE or before in _TIGHT_AFTER or follows_name or word == before == ":"


def _is_group(source: Source, first: int, last: int) -> bool:
    depth = 0
    for token in range(first, last):
        depth += (source.words[token] == "(") - (source.words[token] == ")")
        if depth == 0:
            return False
    return True
