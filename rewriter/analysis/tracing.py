"""Runs one iteration of a loop symbolically, to learn which places it touches as a function of its number k.

At the top of a loop each variable that the loop writes becomes an `entry` term. If the body then leaves it at that
entry plus a fixed amount, it is its first value plus k times that amount; otherwise it is unknown. Branches are both
taken and then merged, and small callees are followed like any other code.
"""

from collections.abc import Callable, Collection, Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from pycparser import c_ast

from looppunch.rewriter.analysis import callees, idioms
from looppunch.rewriter.analysis.bookkeeping import Bookkeeping
from looppunch.rewriter.analysis.counting import Counted
from looppunch.rewriter.analysis.effects import path
from looppunch.rewriter.analysis.evaluation import Access, Call, Control, Evaluator, State, Store, TooComplex
from looppunch.rewriter.analysis.induction import Amounts, count_trips, value_after
from looppunch.rewriter.analysis.site import Site
from looppunch.rewriter.analysis.terms import (
    LONG,
    ONE,
    ORDINALS,
    K,
    Term,
    arithmetic,
    literal,
    make,
    placeholder,
    unknown,
)
from looppunch.rewriter.frontend.scopes import Function
from looppunch.rewriter.frontend.symbols import INT, Symbol
from looppunch.rewriter.frontend.tree import LOOPS, Node, find_all, jumps_in, labels_in, operands, walk, written

SMALL, LARGE = 200, 2000  # tokens: any callee is followed, and one that may store somewhere new each time
MAX_CALLS = 3
UNROLLED = 4
_RESULT = "result"


@dataclass(frozen=True)
class Start:
    """A number or a pointer whose value must be noted before the loop, in the variable that `word` names."""

    word: str
    type: str
    text: str


@dataclass(frozen=True)
class Trace:
    site: Site
    bookkeeping: Bookkeeping
    accesses: list[Access]
    stores: list[Store]
    starts: list[Start]
    changes: set[Hashable]
    unfollowed: list[Call]
    counted: Counted | None

    @property
    def trips(self) -> int | None:
        """The iterations of a loop whose count is a constant."""
        return self.counted.trips if self.counted else None

    def text(self, term: Term) -> str:
        return term.spell(lambda node: self.site.operand(node) if self.site.excerpt(node) else None)

    def condition(self, term: Term) -> str:
        """Return the text with no parentheses around it, which clang would warn of in an `if`."""
        return self.site.text(term.origin) if term.origin and self.site.excerpt(term.origin) else self.text(term)

    def is_reproducible(self, term: Term, *, place: bool = False) -> bool:
        """Whether a value, or where a place is, can be worked out again outside the loop."""
        return term.known and not any(map(self._changed, term.loads(place=place)))

    def is_changed_by_calls(self, place: Term) -> bool:
        if place.op == ".":
            return (place.args[0].type.name, place.text) in self.changes or self.is_changed_by_calls(place.args[0])
        return isinstance(place.root, Symbol) and place.root.storage == "global" and place.text in self.changes

    def _changed(self, place: Term) -> bool:
        if place.type.volatile or self.is_changed_by_calls(place):
            return True
        changes = (access for access in self.accesses if access.kind != "read")
        return any(a.place.key == place.key if a.kind == "escape" else a.place.overlaps(place) for a in changes)


def trace_loop(site: Site, bookkeeping: Bookkeeping, counted: Counted | None, *, inside: bool = False) -> Trace | None:
    """Return the trace of one iteration, or None if the body is too complex even with no call followed.

    Its terms hold after the loop, or with `inside` while it runs.
    """
    for most_calls in (MAX_CALLS, 0):
        with suppress(TooComplex):
            return _Tracer(site, bookkeeping, most_calls).perforated_loop(counted, inside)
    return None


class _Tracer(Evaluator):
    def __init__(self, site: Site, bookkeeping: Bookkeeping, most_calls: int) -> None:
        super().__init__(site)
        self.bookkeeping, self.most_calls = bookkeeping, most_calls
        # What a skipped iteration does too.
        self.kept = {*walk(site.node.cond, site.step), *bookkeeping.writes}
        targets = filter(None, map(written, self.kept))
        self.followed = {path(site.function, target) for target in targets if self.slot(target) is None}

    def perforated_loop(self, counted: Counted | None, inside: bool) -> Trace:
        site = self.site
        if find_all(site.node.stmt, c_ast.Label, c_ast.Typedef):
            raise TooComplex
        first = self.value(counted.start) if counted and counted.start else None
        entries, _ = self._iterate(site.node)
        values = {entry: unknown(entry.type) for entry in entries}
        starts: list[Start] = []
        for entry, target in entries.items():
            amounts = self._amounts(entry, entries)
            writes = site.effects.writes.get(path(site.function, target), [])
            if amounts is None or not self.kept.issuperset(writes):
                continue
            if counted and first and entry.root == self.slot(counted.index):
                values[entry] = value_after(first.converted(entry.type), amounts, K)
            elif (inside or entry.type.kind == "int") and (kind := idioms.type_name(site.function, target)):
                starts.append(Start(f"{'entry' if inside else 'first'}{len(starts) + 1}", kind, site.text(target)))
                root = entry.root if entry.type.is_pointer else None
                noted = Term("fixed", entry.type, text=placeholder(starts[-1].word), root=root)
                values[entry] = value_after(noted, amounts, K)
            elif not inside and set(walk(site.node.cond)).isdisjoint(writes):  # a pointer is found from where it ends
                last = Term("fixed", entry.type, text=site.operand(target), root=entry.root)
                back = arithmetic("-", K, Term("fixed", LONG, text=placeholder("count")))
                values[entry] = value_after(last, amounts, back)
        self._resolve(values, 0)
        accesses = [access for access in self.accesses if access.place.region]
        return Trace(
            site, self.bookkeeping, accesses, self.state.stores, starts, self.changes, self.unfollowed, counted
        )

    def branch(self, condition: Term, chosen: Node | None, other: Node | None) -> Term:
        results: list[Term] = []

        def evaluate(node: Node | None) -> Callable[[], None]:
            return lambda: results.append(self.value(node)) if node is not None else None

        self._either(condition, evaluate(chosen), evaluate(other), fold=False)
        return results[0] if len(results) == 1 else _choice(condition, results[0], results[1])

    def inline(self, call: Node, values: list[Term]) -> Term | None:
        """Run the callee and return its result, or return None if it is not to be followed."""
        caller, program = self.function, self.function.program
        definition = program.definitions.get(call.name.name) if callees.name_of(caller, call) else None
        if not definition or len(self.callers) >= self.most_calls:
            return None
        moving = any(
            value.type.is_pointer and value.open and value.known and callees.may_write_argument(caller, call, position)
            for position, value in enumerate(values)
        )
        if caller.type_of(call).kind == "void":  # it is called for its stores
            moving = moving or any(value.open and value.known for value in values)
        if len(definition.tokens) > (LARGE if moving else SMALL):
            return None
        callee = callees.definition_of(caller, call)
        if not callee or callee in (caller, *self.callers):
            return None
        if len(callee.parameters) != len(values) or not _is_structured(callee):
            return None
        saved, self.state.values = self.state.values, {}
        self.outer_call = self._at(call)
        self.callers.append(caller)
        self.function = callee
        for parameter, value in zip(callee.parameters, values, strict=True):
            if parameter.is_private:
                self.assign(parameter, parameter.type, value)
            elif value.type.is_pointer:
                self.changes |= callees.of_code(callee, callee.node.body).changes
        self.run([callee.node.body])
        result, self.state.values = self.state.values.get(_RESULT), saved
        self.function = self.callers.pop()
        return result.converted(caller.type_of(call)) if result else unknown(caller.type_of(call))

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
                        self.assign(slot, kind, value or unknown(kind))
                case c_ast.If():
                    after = rest[::-1] if jumps_in(node) else []
                    arms = (partial(self.run, [arm, *after]) for arm in (node.iftrue, node.iffalse))
                    self._either(self.value(node.cond), *arms)
                    if after:
                        return
                case c_ast.Switch():
                    self._switch(node)
                case c_ast.DoWhile() if self.function.constant(node.cond) == 0:
                    self.run([node.stmt])
                case c_ast.For() | c_ast.While() | c_ast.DoWhile():
                    self._inner_loop(node)
                case c_ast.Return() if node.expr is not None:
                    self.state.values[_RESULT] = self.value(node.expr)
                    return
                case c_ast.Return() | c_ast.Break() | c_ast.Continue() | c_ast.Goto():
                    return
                case None | c_ast.EmptyStatement() | c_ast.Typedef():
                    pass
                case _:
                    self.value(node, used=False)

    def _either(self, condition: Term, *arms: Callable[[], None], fold: bool = True) -> None:
        """Run a branch's two arms and merge their states. With `fold`, a constant condition runs only its own."""
        if fold and condition.number is not None:
            arms[not condition.number]()
            return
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
                elif holds.known:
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
        leaves = jumps_in(loop.stmt, c_ast.Break, c_ast.Return, c_ast.Goto)
        trips = unknown(LONG) if leaves else count_trips(condition, inductions, set(entries))
        if isinstance(loop, c_ast.DoWhile) and trips.known:
            trips = arithmetic("+", trips.at_least_zero(), ONE)
        ran, tested = trips.at_least_zero(), {self.slot(target) for target in map(written, walk(loop.cond)) if target}
        values = {}
        for entry in entries:
            induction, exact = inductions.get(entry), trips.known and entry.root not in tested
            values[entry] = value_after(*induction, ordinal) if induction else unknown(entry.type)
            outer.values[entry.root] = value_after(*induction, ran) if induction and exact else unknown(entry.type)
        for slot in outer.values.keys() - self.state.values.keys():
            del outer.values[slot]
        self._resolve(values, logged)
        stores, self.state = self.state.stores, outer
        if trips.number is not None and trips.number <= UNROLLED:
            outer.stores += [s.substitute({ordinal: literal(n)}) for n in range(trips.number) for s in stores]
        elif trips.known:
            outer.stores += [store.under(Control(trips, ordinal)) for store in stores]

    def _resolve(self, values: dict[Term, Term], logged: int) -> None:
        self.state.stores = [store.substitute(values) for store in self.state.stores]
        for index, access in enumerate(self.accesses[logged:], logged):
            if access.place.open:
                self.accesses[index] = replace(access, place=access.place.substitute(values))


def _is_structured(callee: Function) -> bool:
    """Whether all its jumps can be followed: it has no label, and returns from no loop or switch."""
    nested = find_all(callee.node.body, *LOOPS, c_ast.Switch)
    jumps = (jumps_in(node, c_ast.Return, c_ast.Goto, c_ast.Continue) for node in nested)
    return not labels_in(callee.node.body) and not any(jumps)


def _choice(condition: Term, one: Term, other: Term) -> Term:
    if one is other or (one.type == other.type and one.known and other.known and one.key == other.key):
        return one
    if one.type.kind == other.type.kind == "int":
        kind = max(one.type, other.type, INT, key=lambda kind: (kind.bits, not kind.signed))
        return make("?:", kind, condition, one, other) if condition.known else unknown(kind)
    are_pointers = one.type == other.type and one.type.is_pointer
    return make("?:", one.type, condition, one, other) if are_pointers else unknown(one.type)
