"""Runs one iteration of a loop symbolically, to learn which places it touches as a function of its number k.

At the top of a loop each variable that the loop writes becomes an `entry` term. If the body then leaves it at that
entry plus a fixed amount, it is its first value plus k times that amount; otherwise it is unknown. Branches are both
taken and then merged, and small callees are followed like any other code.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace

from pycparser import c_ast

from looppunch.rewriter.bookkeeping import Advance, InnerLoop
from looppunch.rewriter.effects import path, written
from looppunch.rewriter.hook import Study
from looppunch.rewriter.repairs import callees
from looppunch.rewriter.repairs.courses import Amounts, count_trips, moved
from looppunch.rewriter.repairs.evaluation import Access, Evaluator, Scope, State, Store, TooComplex, converted
from looppunch.rewriter.repairs.terms import (
    LONG,
    ORDINALS,
    ZERO,
    K,
    Term,
    arithmetic,
    at_least_zero,
    hole,
    literal,
    loads,
    make,
    overlap,
    spell,
    substitute,
    unknown,
)
from looppunch.rewriter.semantics import INT, Function, Symbol
from looppunch.rewriter.site import Site, jumps_in
from looppunch.rewriter.syntax import LOOPS, Node, walk

BUDGET = 5000  # expressions
SMALL, LARGE = 200, 2000  # tokens: any callee is followed, and one that may store somewhere new each time
MAX_CALLS = 3
UNROLLED = 4
_RESULT = "result"


@dataclass(frozen=True)
class Start:
    """An integer whose value must be noted before the loop, in the variable that `word` names."""

    word: str
    type: str
    text: str


@dataclass(frozen=True)
class Trace:
    site: Site
    accesses: list[Access]
    stores: list[Store]
    starts: list[Start]
    changes: set[Hashable]

    def text(self, term: Term) -> str:
        return spell(term, lambda node: self.site.operand(node) if self.site.excerpt(node) else None)

    def condition(self, term: Term) -> str:
        """The text with no parentheses round it, which clang would warn of in an `if`."""
        return self.site.text(term.origin) if term.origin and self.site.excerpt(term.origin) else self.text(term)

    def holds(self, term: Term, *, place: bool = False) -> bool:
        """Whether a value, or where a place is, can be worked out again outside the loop."""
        return term.known and not any(map(self._changed, loads(term, place=place)))

    def is_changed_by_calls(self, place: Term) -> bool:
        if place.op == ".":
            return (place.args[0].type.name, place.text) in self.changes or self.is_changed_by_calls(place.args[0])
        return isinstance(place.root, Symbol) and place.root.storage == "global" and place.text in self.changes

    def _changed(self, place: Term) -> bool:
        if place.type.volatile or self.is_changed_by_calls(place):
            return True
        return any(
            access.place.key == place.key if access.kind == "escape" else overlap(access.place.region, place.region)
            for access in self.accesses
            if access.kind != "read"
        )


def trace(study: Study) -> Trace | None:
    """None if the body is too complex even with no call followed."""
    for most_calls in (MAX_CALLS, 0):
        try:
            return _Tracer(study, most_calls).perforated_loop()
        except TooComplex:
            continue
    return None


class _Tracer(Evaluator):
    def __init__(self, study: Study, most_calls: int) -> None:
        site = study.site
        self.study, self.most_calls = study, most_calls
        header = [node for root in (site.node.cond, site.step) for node in walk(root)]
        self.kept = {*header, *_repeated_nodes(study.bookkeeping.steps)}  # what a skipped iteration does too
        targets = [target for node in self.kept if (target := written(node)) is not None]
        super().__init__(site, set(), BUDGET)
        self.followed = {path(site.function, target) for target in targets if self.slot(target) is None}

    def perforated_loop(self) -> Trace:
        site, counted = self.site, self.study.counted
        if any(isinstance(node, c_ast.Label | c_ast.Typedef) for node in self.inside):
            raise TooComplex
        first = self.value(counted.start) if counted and counted.start and self.study.shape.count else None
        entries, _ = self._iterate(site.node)
        values: dict[Term, Term] = {}
        starts: list[Start] = []
        for slot, (entry, target) in entries.items():
            amounts = self._amounts(slot, entry, entries)
            writes = site.effects.writes.get(path(site.function, target), [])
            if amounts is None or not self.kept.issuperset(writes):
                values[entry] = unknown(entry.type)
            elif counted and first and slot == self.slot(counted.index):
                values[entry] = moved(converted(first, entry.type), K, amounts)
            elif entry.type.kind == "int":
                starts.append(Start(f"first{len(starts) + 1}", entry.type.name, site.text(target)))
                values[entry] = moved(Term("fixed", entry.type, text=hole(starts[-1].word)), K, amounts)
            elif set(walk(site.node.cond)).isdisjoint(writes):  # a pointer is found from where it ends
                last = Term("fixed", entry.type, text=site.operand(target), root=slot)
                back = arithmetic("-", K, Term("fixed", LONG, text=hole("count")))
                values[entry] = moved(last, back, amounts)
            else:
                values[entry] = unknown(entry.type)
        self._resolve(values, 0)
        accesses = [access for access in self.accesses if access.place.region]
        return Trace(site, accesses, self.state.stores, starts, self.changes)

    def statement(self, node: Node) -> None:
        if jumps_in(node):
            raise TooComplex
        self._run([node])

    def branch(self, condition: Term, chosen: Node | None, other: Node | None) -> Term:
        results: list[Term] = []

        def evaluate(node: Node | None) -> Callable[[], None]:
            return lambda: results.append(self.value(node)) if node is not None else None

        self._either(condition, evaluate(chosen), evaluate(other), fold=False)
        return results[0] if len(results) == 1 else _choice(condition, results[0], results[1])

    def inline(self, call: Node, values: list[Term]) -> Term | None:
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
        if not callee or callee in (caller, *self.callers) or len(callee.parameters) != len(values):
            return None
        if not _is_structured(callee):
            return None
        saved, self.state.values = self.state.values, {}
        self.callers.append(caller)
        self.function = callee
        for parameter, value in zip(callee.parameters, values, strict=True):
            if parameter.is_private:
                self.assign(parameter, parameter.type, value)
            elif value.type.is_pointer:
                self.changes |= callees.of_code(callee, callee.node.body).changes
        self._run([callee.node.body])
        result, self.state.values = self.state.values.get(_RESULT), saved
        self.function = self.callers.pop()
        return converted(result, caller.type_of(call)) if result else unknown(caller.type_of(call))

    def _run(self, statements: Sequence[Node]) -> None:
        """Stops at a jump. What follows a branch that may jump is run as a part of each of its arms."""
        rest = list(reversed(statements))
        while rest:
            node = rest.pop()
            match node:
                case c_ast.Compound():
                    rest += reversed(node.block_items or ())
                case c_ast.Case() | c_ast.Default():
                    rest += reversed(node.stmts or ())
                case c_ast.Decl():
                    value = self.value(node.init) if node.init is not None else None
                    if (slot := self.slot(node)) is not None:
                        kind = self.function.symbols[node].type
                        self.assign(slot, kind, value or unknown(kind))
                case c_ast.If():
                    after = rest[::-1] if jumps_in(node) else []
                    self._arms(self.value(node.cond), [node.iftrue, *after], [node.iffalse, *after])
                    if after:
                        return
                case c_ast.Switch():
                    self._switch(node)
                case c_ast.DoWhile() if self.function.constant(node.cond) == 0:
                    self._run([node.stmt])
                case c_ast.For() | c_ast.While() | c_ast.DoWhile():
                    self._inner_loop(node)
                case c_ast.Return() if node.expr is not None:
                    self.state.values[_RESULT] = self.value(node.expr)
                    return
                case c_ast.Return() | c_ast.Break() | c_ast.Continue() | c_ast.Goto():
                    return
                case None | c_ast.EmptyStatement() | c_ast.Pragma() | c_ast.StaticAssert() | c_ast.Typedef():
                    pass
                case _:
                    self.value(node, used=False)

    def _arms(self, condition: Term, first: Sequence[Node], second: Sequence[Node]) -> None:
        self._either(condition, lambda: self._run(first), lambda: self._run(second))

    def _either(
        self, condition: Term, first: Callable[[], None], second: Callable[[], None], fold: bool = True
    ) -> None:
        if fold and condition.number is not None:
            (first if condition.number else second)()
            return
        before, outcomes = self.state, []
        for arm in (first, second):
            self.state = State(dict(before.values))
            arm()
            outcomes.append(self.state)
        yes, no = outcomes
        for slot in yes.values.keys() | no.values.keys():
            one, other = yes.values.get(slot), no.values.get(slot)
            if one is None or other is None:
                before.values[slot] = unknown((one or other or ZERO).type)
            else:
                before.values[slot] = _choice(condition, one, other)
        shared = {store.key for store in yes.stores} & {store.key for store in no.stores} if no.stores else set()
        for outcome, holds in ((yes, condition), (no, make("prefix", INT, condition, text="!"))):
            for store in outcome.stores:
                if shared and store.key in shared:
                    before.stores.append(store)
                elif holds.known:
                    before.stores.append(replace(store, scopes=(Scope(holds), *store.scopes)))
        self.state = before

    def _switch(self, node: Node) -> None:
        items = list(node.stmt.block_items or ()) if isinstance(node.stmt, c_ast.Compound) else [node.stmt]
        labels = [index for index, item in enumerate(items) if isinstance(item, c_ast.Case | c_ast.Default)]
        own = sum(isinstance(part, c_ast.Case | c_ast.Default) for part in walk(node))
        nested = any(isinstance(part, c_ast.Switch) for part in walk(node.stmt))
        if any(isinstance(jump, c_ast.Continue) for jump in jumps_in(node)) or (own > len(labels) and not nested):
            raise TooComplex
        chosen = self.value(node.cond)
        default = next((items[index:] for index in labels if isinstance(items[index], c_ast.Default)), [])

        def from_case(cases: list[int]) -> None:
            if not cases:
                self._run(default)
                return
            matches = make("==", INT, chosen, self.value(items[cases[0]].expr))
            self._either(matches, lambda: self._run(items[cases[0] :]), lambda: from_case(cases[1:]))

        from_case([index for index in labels if isinstance(items[index], c_ast.Case)])

    def _iterate(self, loop: Node) -> tuple[dict[Hashable, tuple[Term, Node]], Term]:
        """Runs one iteration. Returns the entry and an lvalue of each variable that it writes, and its condition."""
        step, entries = getattr(loop, "next", None), {}
        for node in (part for root in (loop.cond, loop.stmt, step) for part in walk(root)):
            target = written(node)
            slot = self.slot(target) if target is not None else None
            if slot is not None and slot not in entries:
                entries[slot] = (Term("entry", self.function.type_of(target), root=slot), target)
        self.state.values.update({slot: entry for slot, (entry, _) in entries.items()})
        tests_first = loop.cond is not None and not isinstance(loop, c_ast.DoWhile)
        condition = self.value(loop.cond) if tests_first else unknown()
        self._run([loop.stmt])
        self._run([loop.cond if isinstance(loop, c_ast.DoWhile) else step])
        return entries, condition

    def _amounts(self, slot: Hashable, entry: Term, entries: dict[Hashable, tuple[Term, Node]]) -> Amounts | None:
        """What an iteration has added to a variable, if that is the same each time."""
        value, amounts = self.state.values.get(slot), []
        while value is not None and value.op in ("+", "-", "wrap"):
            amounts += [(value.op, value.args[1])] if value.op != "wrap" else []
            value = value.args[0]
        moving = {other for other, _ in entries.values()}
        fixed = all(part.known and part.type.kind == "int" and part.open.isdisjoint(moving) for _, part in amounts)
        return amounts[::-1] if value is entry and fixed and entry.type.kind in ("int", "pointer") else None

    def _inner_loop(self, loop: Node) -> None:
        init = getattr(loop, "init", None)
        self._run(init.decls if isinstance(init, c_ast.DeclList) else [init])
        self.depth += 1
        if self.depth >= len(ORDINALS):
            raise TooComplex
        outer, logged, ordinal = self.state, len(self.accesses), ORDINALS[self.depth]
        self.state = State(dict(outer.values))
        entries, condition = self._iterate(loop)
        self.depth -= 1
        courses = {}
        for slot, (entry, _) in entries.items():
            amounts = self._amounts(slot, entry, entries)
            if amounts is not None and slot in outer.values:
                courses[entry] = (outer.values[slot], amounts)
        leaves = any(not isinstance(jump, c_ast.Continue) for jump in jumps_in(loop.stmt))
        trips = unknown(LONG) if leaves else count_trips(condition, courses, {entry for entry, _ in entries.values()})
        ran = at_least_zero(trips)
        tested = {self.slot(target) for node in walk(loop.cond) if (target := written(node)) is not None}
        values = {}
        for slot, (entry, _) in entries.items():
            course = courses.get(entry)
            values[entry] = moved(course[0], ordinal, course[1]) if course else unknown(entry.type)
            exact = course and trips.known and slot not in tested
            outer.values[slot] = moved(course[0], ran, course[1]) if course and exact else unknown(entry.type)
        for slot in outer.values.keys() - self.state.values.keys():
            del outer.values[slot]
        self._resolve(values, logged)
        stores, self.state = self.state.stores, outer
        if trips.number is not None and trips.number <= UNROLLED:
            outer.stores += [_with(s, {ordinal: literal(n)}) for n in range(trips.number) for s in stores]
        elif trips.known:
            outer.stores += [replace(store, scopes=(Scope(trips, ordinal), *store.scopes)) for store in stores]

    def _resolve(self, values: dict[Term, Term], logged: int) -> None:
        self.state.stores = [_with(store, values) for store in self.state.stores]
        for index, access in enumerate(self.accesses[logged:], logged):
            if access.place.open:
                self.accesses[index] = replace(access, place=substitute(access.place, values))


def _repeated_nodes(steps: Sequence[Advance | InnerLoop]) -> Iterator[Node]:
    for step in steps:
        yield from [step.node] if isinstance(step, Advance) else [*walk(step.node.next), *_repeated_nodes(step.steps)]


def _is_structured(callee: Function) -> bool:
    """Whether all its jumps can be followed: it has no label, and returns from no loop or switch."""
    for node in callee.parents:
        if isinstance(node, c_ast.Label):
            return False
        if isinstance(node, (*LOOPS, c_ast.Switch)) and any(not isinstance(j, c_ast.Break) for j in jumps_in(node)):
            return False
    return True


def _choice(condition: Term, one: Term, other: Term) -> Term:
    if one is other or (one.type == other.type and one.known and other.known and one.key == other.key):
        return one
    if one.type.kind == other.type.kind == "int":
        kind = max(one.type, other.type, INT, key=lambda kind: (kind.bits, not kind.signed))
        return make("?:", kind, condition, one, other) if condition.known else unknown(kind)
    return (
        make("?:", one.type, condition, one, other)
        if one.type == other.type and one.type.is_pointer
        else unknown(one.type)
    )


def _with(store: Store, values: dict[Term, Term]) -> Store:
    scopes = tuple(replace(scope, term=substitute(scope.term, values)) for scope in store.scopes)
    return replace(store, place=substitute(store.place, values), scopes=scopes)
