"""One occurrence of a loop in one unit: its tree, and the way from the tree back to the written text.

A loop in a header or a macro has a site for each time it is compiled. An edit is made once, to the written text,
so it may rely only on facts that hold at every site.
"""

from dataclasses import dataclass
from functools import cached_property

from pycparser import c_ast

from looppunch.rewriter.analysis.effects import Effects, effects_of
from looppunch.rewriter.frontend.alignment import Alignment
from looppunch.rewriter.frontend.dialect import COMPUTED_GOTO
from looppunch.rewriter.frontend.pragmas import loop_pragmas
from looppunch.rewriter.frontend.scopes import Function
from looppunch.rewriter.frontend.source import Source, is_name
from looppunch.rewriter.frontend.stream import Stream
from looppunch.rewriter.frontend.tree import Node, calls, jumps_in, labels_in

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
    node: Node  # the For, While or DoWhile; or an If, for which only the way to the text holds
    function: Function
    source: Source
    keyword: int  # the written token
    alignment: Alignment
    parallel: bool  # OpenMP shares it out among threads or lanes

    @property
    def stream(self) -> Stream:
        return self.function.program.stream

    @property
    def positions(self) -> range:
        return self.function.syntax.extent(self.node)

    @property
    def step(self) -> Node | None:
        return self.node.next if isinstance(self.node, c_ast.For) else None

    @cached_property
    def effects(self) -> Effects:
        """The effects of everything that repeats: the condition, the step and the body."""
        return effects_of(self.function, self.node.cond, self.step, self.node.stmt)

    @property
    def pragmas(self) -> list[str]:
        """The loop's own pragmas, with OpenMP's whether or not the build enables them."""
        return loop_pragmas(self.stream.pragmas.get(self.positions.start, []), self.source, self.keyword)

    @property
    def inner_pragmas(self) -> list[str]:
        """Those in its body, whether or not the build enables them."""
        inside, source = self.positions[1:], self.source
        lines = source.directives_between(self.keyword, self.alignment.lasts.get(inside[-1], self.keyword))
        written = [source.one_line(each.first, each.last) for each in lines if each.name == "pragma"]
        return written + [text for at, texts in self.stream.pragmas.items() if at in inside for text in texts]

    @cached_property
    def jumps(self) -> list[Node]:
        """The body's `goto`s and `return`s, and the `break`s and `continue`s that belong to this loop."""
        return jumps_in(self.node.stmt)

    @cached_property
    def leaves_early(self) -> bool:
        """Whether the body has a `break`, a `return` or a `goto` out of it."""
        inside = labels_in(self.node.stmt)
        return any(type(jump) is not c_ast.Continue and getattr(jump, "name", "") not in inside for jump in self.jumps)

    @property
    def exits(self) -> bool:
        """Whether it `leaves_early`, or may do so by a computed goto."""
        return self.leaves_early or any(calls(call, COMPUTED_GOTO) for call in self.effects.calls)

    def excerpt(self, node: Node, *, statement: bool = False) -> Excerpt | None:
        """Return where a node is written; None if it is only part of a macro's expansion, or a directive divides it.

        With `statement`, an expression comes with its `;`.
        """
        positions = self.function.syntax.statement(node) if statement else self._written_extent(node)
        tokens = self.alignment.tokens(positions)
        if tokens is None or self.source.directives_between(*tokens):
            return None
        return Excerpt(self.source.starts[tokens[0]], self.source.ends[tokens[1]], self.source.one_line(*tokens))

    def text(self, node: Node) -> str:
        """Return C for a node, to use anywhere in the loop: the written text, or else the expanded tokens."""
        positions, excerpt = self._written_extent(node), self.excerpt(node)
        if excerpt and not self.redefines_macros:
            return excerpt.text
        words = self.stream.words[positions.start : positions.stop]
        pairs = zip(["(", *words], words, strict=False)
        return "".join(w if _is_tight(before, w) else " " + w for before, w in pairs)

    def operand(self, node: Node) -> str:
        """Return a node's text, in parentheses unless it is safe after a cast and beside any operator."""
        text, positions = self.text(node), self._written_extent(node)
        tight = isinstance(node, c_ast.ID | c_ast.Constant | c_ast.ArrayRef | c_ast.StructRef | c_ast.FuncCall)
        tight = tight or positions != self.function.syntax.extent(node)
        tokens = self.alignment.tokens(positions)
        from_macro = tokens is not None and positions.start not in self.alignment.literal
        in_define = self.source.directive_of(self.keyword) is not None
        # A macro's parameter may be a plain name in one use and a sum in the next.
        if tight and not (from_macro and in_define):
            return text
        return text if text[0] == "(" and tokens and self.source.partner.get(tokens[0]) == tokens[1] else f"({text})"

    def is_in_every_build(self, node: Node) -> bool:
        """Whether a node is compiled whenever the loop is, and not under an `#if` of its own."""
        tokens = self.alignment.tokens(self.function.syntax.extent(node))
        return not tokens or self.source.groups_of(tokens[0]) == self.source.groups_of(self.keyword)

    def is_quoted(self, excerpt: Excerpt) -> bool:
        """Whether text is in the argument of a macro that also makes a string of it."""
        source, token = self.source, self.source.token_at(excerpt.start)
        openers = (t for t in range(self.keyword, token) if source.words[t] == "(" and source.partner.get(t, 0) > token)
        return any(self.stream.quotes_arguments(source.words[opener - 1]) for opener in openers)

    def _written_extent(self, node: Node) -> range:
        """Return a node's positions, with any parentheses that a macro adds, so that `N` stays `N` in an edit."""
        stream = self.stream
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


def _is_tight(before: str, word: str) -> bool:
    follows_name = word in ("++", "--", "(") and is_name(before)
    return word in _TIGHT_BEFORE or before in _TIGHT_AFTER or follows_name or word == before == ":"
