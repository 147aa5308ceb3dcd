"""One C++ loop: its clauses, and what changes while it runs."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

from looppunch.rewriter.analysis.effects import Stability
from looppunch.rewriter.analysis.written import Written
from looppunch.rewriter.cpp.effects import (
    Function,
    Key,
    changes,
    escapes,
    key_of,
    places_in,
    strongest,
    target_of,
    values_of,
    writes_in,
)
from looppunch.rewriter.cpp.tree import LOOPS, THIS, Node, walk
from looppunch.rewriter.frontend.source import is_name, readable
from looppunch.rewriter.frontend.stream import split_at

_PRIMARY = ("name", "member", "constant", "call")


@dataclass(frozen=True)
class Loop(Written):
    node: Node
    function: Function

    @property
    def body(self) -> Node:
        return self.node.body

    @cached_property
    def clauses(self) -> list[Node | None]:
        """The first clause, the condition and the step. A range-based `for` has none."""
        stream, opener = self.stream, self.positions.start + 1
        parts = [child for child in self.node.children if child is not self.body]
        if self.node.kind != "for":
            return [None, None if self.node.kind == "range" else parts[0], None]
        clauses = split_at(stream.words, stream.partner, range(opener + 1, stream.partner[opener]), ";")
        return [next((part for part in parts if part.span.start in clause), None) for clause in clauses]

    @property
    def header(self) -> list[Node | None]:
        """What of its header is repeated."""
        return self.clauses[1:]

    @cached_property
    def writes(self) -> dict[Node, Key | None]:
        return {write: key_of(target_of(write)) for write in writes_in(*self.header, self.body)}

    @cached_property
    def escaping(self) -> list[tuple[Key, Node]]:
        return [(key, node) for key, node in places_in(*self.header, self.body) if escapes(node)]

    @cached_property
    def jumps(self) -> list[Node]:
        """The jumps that leave it, and its own `continue`s."""
        scopes = {"continue": LOOPS, "break": (*LOOPS, "switch")}
        own = (node for node in walk(self.body) if node.around("lambda") is self.node.around("lambda"))
        jumps = (node for node in own if node.kind in ("break", "continue", "return", "goto", "throw"))
        return [jump for jump in jumps if jump.kind not in scopes or jump.around(*scopes[jump.kind]) is self.node]

    @property
    def exits(self) -> list[Node]:
        return [jump for jump in self.jumps if jump.kind != "continue"]

    def text(self, node: Node) -> str:
        return self.text_at(node.span)

    def operand(self, node: Node) -> str:
        """A comma between a template's arguments, or in braces, would split an argument of a macro."""
        words, is_primary = set(self.stream.words[node.span.start : node.span.stop]), node.kind in _PRIMARY
        is_split = "," in words and not words.isdisjoint("<{")
        return self.operand_at(node.span, (is_primary or node.op == "[") and not is_split)

    def problem(self, node: Node, reason: str) -> str:
        """Return a reason with its line, and with the node's text for any `{}`."""
        return f"{reason.replace('{}', readable(self.text(node))[:60])} (line {self.line_at(node.span.start)})"

    def is_local(self, key: Key) -> bool:
        """Whether a place starts at a variable that each iteration declares anew."""
        return key[0].position in self.body.span

    def own_name(self, span: range, declared: Collection[Node] = ()) -> str | None:
        """Return a name in some of the body's code that may mean something else outside the body.

        `declared` are the variables that a copy of the code has too.
        """
        words, inside = self.stream.words, walk(self.body)
        used = [words[at] for at in span if is_name(words[at]) and words[at - 1] not in (".", "->")]
        for node in (each for each in inside if each.kind in ("variable", "declaration") and each not in declared):
            scope = next(each for each in node.ancestors() if each.kind not in ("declaration", "list", "case"))
            if node.span.stop > span.start or span.start not in scope.span:
                continue
            text = words[node.span.start : node.span.stop]
            if node.variable:
                names = [words[node.variable.position]]
            elif text[:2] in (["using", "namespace"], ["using", "enum"]):
                names = used
            else:  # it may declare a type, enumerators or bindings
                is_plain = node.children and all(each.variable for each in node.children)
                defines_type = "{" in text and not {"struct", "class", "union", "enum"}.isdisjoint(text)
                names = [] if is_plain and not defines_type else text
            if name := next((each for each in used if each in names), None):
                return name
        return None

    def is_fixed(self, key: Key | None) -> bool:
        """Whether a place is a variable, or is at the same address in every iteration."""
        if key is None:
            return False
        last = max((n for n, part in enumerate(key) if n and str(part)[0] != "."), default=0)
        if self.is_local(key):
            return not last and key[0].is_automatic
        return not last or not any(each and len(each) <= last and changes(each, key) for each in self.writes.values())

    def writes_of(self, key: Key) -> list[Node]:
        return [write for write, written in self.writes.items() if changes(written, key)]

    def sources(self, *nodes: Node | None) -> set[Key]:
        """Return the places that some code reads, and all that the body works those out from."""
        found, waiting = set[Key](), [key for key, _ in places_in(*nodes)]
        while waiting:
            if (key := waiting.pop()) not in found:
                found.add(key)
                values = (
                    value for write in self.writes_of(key) if self.body.holds(write) for value in values_of(write)
                )
                waiting += [each for each, _ in places_in(*values)]
        return found

    def is_scratch(self, key: Key) -> bool:
        """Whether the body sets a variable afresh before each of its uses."""
        scopes = []
        for write in self.writes_of(key):
            holder = next(node for node in write.ancestors() if not node.is_operator(",", "="))
            is_fresh = write.op == "=" and not any(changes(key, each) for each in self.sources(*values_of(write)))
            if holder.kind == "for" and holder is not self.node and holder.children[0].holds(write):
                holder = holder.parent if holder.parent and holder.parent.kind == "block" else holder
                scopes += [range(write.span.start, holder.span.stop)] * is_fresh
            elif holder.kind == "block":
                scopes += [range(write.span.start, holder.span.stop)] * is_fresh
        uses = (node for each, node in places_in(*self.header, self.body) if changes(key, each))
        return all(any(use.span.start in scope for scope in scopes) for use in uses)

    def stability(self, node: Node) -> Stability:
        """Return how sure it is that an expression has no effect, and one value all through the loop."""
        places, changed = places_in(node), [*self.writes.values(), *(key for key, _ in self.escaping)]
        if strongest(node) or writes_in(node) or any(changes(each, key) for each in changed for key, _ in places):
            return Stability.CHANGES
        is_plain = not any(each.callee or each.is_operator("[", "u*") for each in walk(node))
        is_own = all(self.function.is_private(key) or (key[0].is_constant and len(key) == 1) for key, _ in places)
        stores = (target_of(write) for write, key in self.writes.items() if not self.function.is_private(key))
        reads_floats = any(each.type.kind == "float" or each.callee for each in walk(node) if each.variable != THIS)
        is_quiet = all(each.type.kind == "float" and not reads_floats for each in stores)
        is_quiet = is_quiet and not strongest(*self.header, self.body) and not self.parallel
        return Stability.PROVEN if (is_plain and is_own) or is_quiet else Stability.LIKELY
