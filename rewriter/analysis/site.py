"""One occurrence of a loop in one unit: its tree, and the text of its nodes.

A loop in a header or a macro has a site for each time it is compiled. An edit is made once, to the written text,
so it may rely only on facts that hold at every site.
"""

from dataclasses import dataclass
from functools import cached_property

from pycparser import c_ast

from looppunch.rewriter.analysis.effects import Effects, effects_of
from looppunch.rewriter.analysis.written import Excerpt as Excerpt
from looppunch.rewriter.analysis.written import Written
from looppunch.rewriter.frontend.dialect import COMPUTED_GOTO
from looppunch.rewriter.frontend.scopes import Function
from looppunch.rewriter.frontend.tree import Node, calls, jumps_in, labels_in


@dataclass(frozen=True)
class Site(Written):
    node: Node  # the For, While or DoWhile; or an If, for which only the way to the text holds
    function: Function

    @property
    def step(self) -> Node | None:
        return self.node.next if isinstance(self.node, c_ast.For) else None

    @cached_property
    def effects(self) -> Effects:
        """The effects of everything that repeats: the condition, the step and the body."""
        return effects_of(self.function, self.node.cond, self.step, self.node.stmt)

    @cached_property
    def jumps(self) -> list[Node]:
        """The body's `goto`s and `return`s, and the `break`s and `continue`s that belong to this loop."""
        return jumps_in(self.node.stmt)

    @cached_property
    def exits(self) -> bool:
        """Whether the body has a `break`, a `return` or a `goto` out of it, or a computed goto."""
        inside = labels_in(self.node.stmt)
        leaves = (type(jump) is not c_ast.Continue and getattr(jump, "name", "") not in inside for jump in self.jumps)
        return any(leaves) or any(calls(call, COMPUTED_GOTO) for call in self.effects.calls)

    def excerpt(self, node: Node, *, statement: bool = False) -> Excerpt | None:
        """Return where a node is written; None if it is only part of a macro's expansion, or a directive divides it.

        With `statement`, an expression comes with its `;`.
        """
        return self.excerpt_at((self.function.syntax.statement if statement else self.function.syntax.extent)(node))

    def text(self, node: Node) -> str:
        return self.text_at(self.function.syntax.extent(node))

    def operand(self, node: Node) -> str:
        is_primary = isinstance(node, c_ast.ID | c_ast.Constant | c_ast.ArrayRef | c_ast.StructRef | c_ast.FuncCall)
        return self.operand_at(self.function.syntax.extent(node), is_primary)

    def with_line(self, node: Node, reason: str) -> str:
        """Return a reason for a refusal, with the line of the node that it is about."""
        return f"{reason} (line {self.line_at(self.function.syntax.extent(node).start)})"

    def is_in_every_build(self, node: Node) -> bool:
        return self.is_compiled_with(self.function.syntax.extent(node))

    def is_quoted(self, excerpt: Excerpt) -> bool:
        """Whether text is in the argument of a macro that also makes a string of it."""
        source, token = self.source, self.source.token_at(excerpt.start)
        openers = (t for t in range(self.keyword, token) if source.words[t] == "(" and source.partner.get(t, 0) > token)
        return any(self.stream.quotes_arguments(source.words[opener - 1]) for opener in openers)
