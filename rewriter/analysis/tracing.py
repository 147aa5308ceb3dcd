"""Runs one iteration of a loop symbolically, to learn which places it touches as a function of its number k.

At the top of a loop each variable that the loop writes becomes an `entry` term. If the body then leaves it at that
entry plus a fixed amount, it is its first value plus k times that amount; otherwise it is unknown. Branches are both
taken and then merged. A call's value is unknown, and `touches` has what it reads and writes.
"""

from collections.abc import Callable, Collection, Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial

from pycparser import c_ast

from looppunch.rewriter.analysis.bookkeeping import Bookkeeping
from looppunch.rewriter.analysis.carried import find_carried
from looppunch.rewriter.analysis.counting import Counted
from looppunch.rewriter.analysis.effects import path
from looppunch.rewriter.analysis.evaluation import Access, Control, Evaluator, State, TooComplex
from looppunch.rewriter.analysis.induction import Amounts, count_trips, value_after
from looppunch.rewriter.analysis.site import Site
from looppunch.rewriter.analysis.terms import (
    LONG,
    ORDINALS,
    K,
    Term,
    arithmetic,
    make,
    placeholder,
    unknown,
    unknown_of,
)
from looppunch.rewriter.analysis.touches import Touch, touches_of
from looppunch.rewriter.frontend.symbols import INT
from looppunch.rewriter.frontend.tree import Node, find_all, jumps_in, operands, walk, written

MOST_CONTROLS = 16  # around a store; under more conditions it counts as uncertain


@dataclass(frozen=True)
class Start:
    """A number or a pointer whose value must be noted before the loop, in the variable that `word` names."""

    word: str
    type: str
    text: str


@dataclass(frozen=True)
class Trace:
    """Its terms hold after the loop."""

    site: Site
    control: set[Node]  # what a skipped iteration does too, under a fill or a scale
    accesses: dict[Node, list[Access]]  # by lvalue
    stores: list[Access]  # those that are made whenever their controls, which are all known, hold
    starts: list[Start]
    most_trips: int

    @cached_property
    def touches(self) -> list[Touch]:
        return touches_of(self.site.function, self.site.node.cond, self.site.node.stmt, self.site.step)

    @cached_property
    def work(self) -> list[Touch]:
        """The writes that a skipped iteration leaves out, to memory that outlives an iteration."""
        writes, parents = (each for each in self.touches if each.writes), self.site.function.parents
        return [each for each in writes if (parents[each.at] if each.is_own else each.at) not in self.control]

    @cached_property
    def _changed(self) -> set[Node]:
        own = (each for each in self.touches if each.is_own)
        return {each.at for each in own if each.type.volatile or any(one.writes for one in self.near(each))}

    @cached_property
    def _near(self) -> dict[Hashable, list[Touch]]:
        return {}

    def near(self, touch: Touch) -> list[Touch]:
        """Return the touches that may be of the same memory."""
        if touch.key not in self._near:
            self._near[touch.key] = list(filter(touch.overlaps, self.touches))
        return self._near[touch.key]

    def text(self, term: Term) -> str:
        return term.spell(lambda node: self.site.operand(node) if self.site.excerpt(node) else None)

    def condition(self, term: Term) -> str:
        """Return the text with no parentheses around it, which clang would warn of in an `if`."""
        return self.site.text(term.origin) if term.origin and self.site.excerpt(term.origin) else self.text(term)

    def is_reproducible(self, term: Term, *, place: bool = False) -> bool:
        """Whether a value, or where a place is, can be worked out again outside the loop."""
        return term.known and self._changed.isdisjoint(term.loads(place=place))


def trace_loop(site: Site, bookkeeping: Bookkeeping, counted: Counted | None) -> Trace | None:
    """Return the trace of one iteration, or None if the body is too complex."""
    with suppress(TooComplex):
        return _Tracer(site, bookkeeping).perforated_loop(counted)
    return None


class _Tracer(Evaluator):
    def __init__(self, site: Site, bookkeeping: Bookkeeping) -> None:
        super().__init__(site)
        self.bookkeeping, self.depth = bookkeeping, 0  # of loops
        self.kept = {*walk(site.node.cond, site.step), *bookkeeping.writes}  # what a skipped iteration does too
        targets = filter(None, map(written, self.kept))
        self.followed = {path(site.function, target) for target in targets if self.slot(target) is None}

    def perforated_loop(self, counted: Counted | None) -> Trace:
        site = self.site
        if find_all(site.node.stmt, c_ast.Label, c_ast.Typedef):
            raise TooComplex
        first = self.value(counted.start) if counted and counted.start else None
        entries, _ = self._iterate(site.node)
        values = {entry: unknown_of(entry.type, K) for entry in entries}
        starts: list[Start] = []
        for entry, target in entries.items():
            amounts = self._amounts(entry, entries)
            writes = site.effects.writes.get(path(site.function, target), [])
            if amounts is None or not self.kept.issuperset(writes):
                continue
            is_index = counted is not None and entry.root == self.slot(counted.index)
            if is_index and first:
                start, times = first.converted(entry.type), K
            elif entry.type.kind == "int":
                starts.append(Start(f"first{len(starts) + 1}", entry.type.name, site.text(target)))
                start, times = Term("fixed", entry.type, text=placeholder(starts[-1].word)), K
            elif set(walk(site.node.cond)).isdisjoint(writes):  # a pointer is found from where it ends
                start = Term("fixed", entry.type, text=site.operand(target))
                times = arithmetic("-", K, Term("fixed", LONG, text=placeholder("count")))
            else:
                continue
            is_narrow_index = is_index and 0 < entry.type.bits < 32  # a counted loop's cannot wrap round
            values[entry] = value_after(start.cast(INT) if is_narrow_index else start, amounts, times)
        accesses: dict[Node, list[Access]] = {}
        for access in self.accesses:
            accesses.setdefault(access.node, []).append(access.substitute(values))
        control = self.kept.union(walk(*find_carried(site, self.bookkeeping)))
        bits = counted.type.bits if counted and counted.type.bits else 64
        trips = (counted.trips if counted else None) or (1 << bits) - 1
        return Trace(site, control, accesses, [store.substitute(values) for store in self.state.stores], starts, trips)

    def branch(self, condition: Term, chosen: Node | None, other: Node | None) -> Term:
        results: list[Term] = []

        def evaluate(node: Node | None) -> Callable[[], None]:
            return lambda: results.append(self.value(node)) if node is not None else None

        self._either(condition, evaluate(chosen), evaluate(other))
        return results[0] if len(results) == 1 else _choice(condition, results[0], results[1])

    def run(self, statements: Sequence[Node]) -> None:
        """Run statements up to the first jump. What follows a branch that may jump is run as part of each arm."""
        rest = list(reversed(statements))
        while rest:
            node = rest.pop()
            match node:
                case c_ast.Compound(block_items=items) | c_ast.Case(stmts=items) | c_ast.Default(stmts=items):
                    rest += reversed(items or ())
                case c_ast.Decl():
                    value = self.value(node.init) if node.init is not None else None
                    if (slot := self.slot(node)) is not None:
                        kind = self.function.symbols[node].type
                        self.state.values[slot] = (value or unknown(kind)).converted(kind)
                case c_ast.If():
                    after = rest[::-1] if jumps_in(node) else []
                    arms = (partial(self.run, [arm, *after]) for arm in (node.iftrue, node.iffalse))
                    self._either(self.value(node.cond), *arms)
                    if after:
                        return
                case c_ast.Switch():
                    self._switch(node)
                case c_ast.DoWhile() if self.function.constant(node.cond) == 0:
                    if jumps_in(node.stmt):
                        raise TooComplex
                    self.run([node.stmt])
                case c_ast.For() | c_ast.While() | c_ast.DoWhile():
                    self._inner_loop(node)
                case c_ast.Return() if node.expr is not None:
                    self.value(node.expr)
                    return
                case c_ast.Return() | c_ast.Break() | c_ast.Continue() | c_ast.Goto():
                    return
                case None | c_ast.EmptyStatement() | c_ast.Typedef():
                    pass
                case _:
                    self.value(node)

    def _either(self, condition: Term, *arms: Callable[[], None]) -> None:
        """Run a branch's two arms and merge their states."""
        before, outcomes = self.state, []
        for arm in arms:
            self.state = State(dict(before.values))
            arm()
            outcomes.append(self.state)
        yes, no = outcomes
        for slot, either in (no.values | yes.values).items():
            one, other = yes.values.get(slot), no.values.get(slot)
            before.values[slot] = _choice(condition, one, other) if one and other else unknown(either.type)
        shared = {store.key for store in yes.stores} & {store.key for store in no.stores} if no.stores else set()
        for outcome, holds in ((yes, condition), (no, make("prefix", INT, condition, text="!"))):
            for store in outcome.stores:
                if shared and store.key in shared:
                    before.stores.append(store)
                elif holds.known and len(store.controls) < MOST_CONTROLS:
                    before.stores.append(store.under(Control(holds)))
        self.state = before

    def _switch(self, node: Node) -> None:
        items = list(node.stmt.block_items or ()) if isinstance(node.stmt, c_ast.Compound) else [node.stmt]
        labels = [index for index, item in enumerate(items) if isinstance(item, c_ast.Case | c_ast.Default)]
        has_inner_labels = len(find_all(node, c_ast.Case, c_ast.Default)) > len(labels)
        if jumps_in(node, c_ast.Continue) or (has_inner_labels and not find_all(node.stmt, c_ast.Switch)):
            raise TooComplex
        chosen = self.value(node.cond)
        default = next((items[index:] for index in labels if isinstance(items[index], c_ast.Default)), [])

        def from_case(cases: list[int]) -> None:
            if not cases:
                self.run(default)
                return
            matches = make("==", INT, chosen, self.value(items[cases[0]].expr))
            self._either(matches, lambda: self.run(items[cases[0] :]), lambda: from_case(cases[1:]))

        from_case([index for index in labels if isinstance(items[index], c_ast.Case)])

    def _iterate(self, loop: Node) -> tuple[dict[Term, Node], Term]:
        """Run one iteration. Return the entry and an lvalue of each variable that it writes, and its condition."""
        step, entries = getattr(loop, "next", None), dict[Term, Node]()
        for target in filter(None, map(written, walk(loop.cond, loop.stmt, step))):
            if (slot := self.slot(target)) is not None and all(entry.root != slot for entry in entries):
                entry = self.state.values[slot] = Term("entry", self.function.type_of(target), root=slot)
                entries[entry] = target
        tests_first = loop.cond is not None and not isinstance(loop, c_ast.DoWhile)
        condition = self.value(loop.cond) if tests_first else unknown()
        self.run([loop.stmt])
        self.run([step])
        return entries, self.value(loop.cond) if isinstance(loop, c_ast.DoWhile) else condition

    def _amounts(self, entry: Term, entries: Collection[Term]) -> Amounts | None:
        """Return what an iteration has added to a variable, if that is the same each time."""
        value, amounts = self.state.values.get(entry.root), []
        while value is not None and value.op in ("+", "-", "wrap"):
            amounts += [(value.op, value.args[1])] if value.op != "wrap" else []
            value = value.args[0]
        fixed = all(part.known and part.type.kind == "int" and part.open.isdisjoint(entries) for _, part in amounts)
        return amounts[::-1] if value is entry and fixed and entry.type.kind in ("int", "pointer") else None

    def _inner_loop(self, loop: Node) -> None:
        self.run(operands(getattr(loop, "init", None)))
        self.depth += 1
        if self.depth >= len(ORDINALS):
            raise TooComplex
        outer, logged, ordinal = self.state, len(self.accesses), ORDINALS[self.depth]
        self.state = State(dict(outer.values))
        entries, condition = self._iterate(loop)
        self.depth -= 1
        moves = {entry: self._amounts(entry, entries) for entry in entries if entry.root in outer.values}
        inductions = {e: (outer.values[e.root], amounts) for e, amounts in moves.items() if amounts is not None}
        is_irregular = isinstance(loop, c_ast.DoWhile) or jumps_in(loop.stmt, c_ast.Break, c_ast.Return, c_ast.Goto)
        trips = unknown(LONG) if is_irregular else count_trips(condition, inductions, set(entries))
        ran, tested = trips.at_least_zero(), {self.slot(target) for target in map(written, walk(loop.cond)) if target}
        values = {}
        for entry in entries:
            induction, exact = inductions.get(entry), trips.known and entry.root not in tested
            values[entry] = value_after(*induction, ordinal) if induction else unknown(entry.type)
            outer.values[entry.root] = value_after(*induction, ran) if induction and exact else unknown(entry.type)
        control = Control(trips, ordinal)
        self.accesses[logged:] = [access.substitute(values).under(control) for access in self.accesses[logged:]]
        stores, self.state = self.state.stores, outer
        outer.stores += [store.substitute(values).under(control) for store in stores if trips.known]


def _choice(condition: Term, one: Term, other: Term) -> Term:
    if one is other or (one.type == other.type and one.known and other.known and one.key == other.key):
        return one
    if one.type.kind == other.type.kind == "int":
        kind = max(one.type, other.type, INT, key=lambda kind: (kind.bits, not kind.signed))
        return make("?:", kind, condition, one, other) if condition.known else unknown(kind)
    are_pointers = one.type == other.type and one.type.is_pointer
    return make("?:", one.type, condition, one, other) if are_pointers else unknown(one.type)
