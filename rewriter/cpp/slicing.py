"""Cuts a C++ loop's body down to the statements that decide some variables and exits."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from looppunch.rewriter.analysis.counting import MIRRORED
from looppunch.rewriter.cpp.effects import (
    ACCESSORS,
    Effect,
    Key,
    called_code,
    changes,
    effect_of,
    key_of,
    places_in,
    shared_names,
    strongest,
    target_of,
    values_of,
    writes_in,
)
from looppunch.rewriter.cpp.loop import Loop
from looppunch.rewriter.cpp.tree import LOOPS, Node, walk
from looppunch.rewriter.frontend.source import readable, word_set

_LASTING = frozenset(("static", "thread_local", "__thread"))
_GROWING = word_set("push_back emplace_back push_front emplace_front insert emplace resize append +=")
_UNREPEATABLE = "a skipped iteration would have to repeat `{}`, which is part of the work"


class Unskippable(Exception):
    """Why a loop's iterations cannot be skipped."""


@dataclass
class Cut:
    keys: set[Key] = field(default_factory=set)  # the variables that it keeps up to date
    statements: list[str] = field(default_factory=list)
    nodes: list[Node] = field(default_factory=list)  # all that those evaluate
    loads: list[Node] = field(default_factory=list)  # the data that they read


def cut_body(loop: Loop, wanted: set[Key], exits: list[Node], totals: Sequence[Node] = ()) -> Cut:
    """`totals` are the additions to running totals, whose terms count as unchanged unless a change can be seen."""
    keys = set(wanted)
    while True:
        slicer = _Slicer(loop, keys, exits)
        statements = slicer.statement(loop.body)
        used = {key for key, _ in places_in(*slicer.kept)} | {loop.writes[w] for w in writes_in(*slicer.kept)}
        inner = {key for write, key in loop.writes.items() if key and loop.body.holds(write) and loop.is_fixed(key)}
        needed = {key for key in inner if any(changes(key, each) for each in used if each)}
        needed |= {(key[0],) for key in used if key and loop.is_local(key)}
        if needed <= keys:
            cut = Cut(keys, statements, walk(*slicer.kept) + slicer.jumps, loads_in(loop, *slicer.kept))
            _check_declarations(loop, cut, slicer.spans)
            _check_calls(loop, cut)
            _check(loop, cut, totals)
            _check_ties(loop, cut)
            return cut
        keys |= needed


def loads_in(loop: Loop, *nodes: Node) -> list[Node]:
    """Return what some code reads that is no variable: elements, and whatever its calls are given."""
    found = []
    for node in walk(*nodes):
        if (node.kind == "member" or node.is_operator("[", "u*")) and not loop.is_fixed(key_of(node)):
            found += [] if node.parent and node.parent.kind == "member" else [node]
        elif node.kind == "call" and node.op not in ACCESSORS | {"erase", "next", "prev", "advance", ""}:
            found += [each for each in node.children if each.type.kind not in ("int", "float", "scalar")]
    return found


class _Slicer:
    def __init__(self, loop: Loop, keys: set[Key], exits: list[Node]) -> None:
        self.loop, self.kept, self.spans = loop, list[Node](), list[range]()
        self.writes = [write for key in keys for write in loop.writes_of(key) if loop.body.holds(write)]
        last = max((each.span.start for each in (*self.writes, *exits)), default=-1)
        self.jumps = exits + [jump for jump in loop.jumps if jump.kind == "continue" and jump.span.start < last]
        for node in walk(loop.body):
            owner = node.around(*LOOPS, *["switch"] * (node.kind == "break"))
            if node.kind in ("break", "continue") and owner and owner is not loop.node:
                self.jumps += [node] * any(map(owner.holds, (*self.writes, *exits)))
            elif node.kind == "label" and last >= 0:
                raise Unskippable(loop.problem(node, "a label in its body hides which of its advances are made"))

    def statement(self, node: Node) -> list[str]:
        loop = self.loop
        if not any(map(node.holds, (*self.writes, *self.jumps))):
            return []
        if node.kind in ("block", "declaration"):
            found = [text for child in node.children for text in self.statement(child)]
            declares = any(each.kind == "declaration" and any(map(each.holds, self.writes)) for each in node.children)
            return [_block(found)] if declares and node.parent and node.parent.kind == "block" else found
        if node.kind in ("break", "continue"):
            if node in loop.exits and node.parent and node.parent.kind == "block" and node.parent.children[1:]:
                raise Unskippable(loop.problem(node, "a skipped iteration could pass an exit that has work of its own"))
            return [node.kind + ";"]
        if node.kind == "if" and loop.stream.words[node.span.start + 1] == "(":
            return self._branch(node)
        if node.kind in ("for", "while", "range"):
            head, inner = range(node.span.start, node.body.span.start), self.statement(node.body)
            parts = node.children[:-1]
            return [self._keep(head, *parts) + " " + _block(self._unused(*parts) + inner)]
        if node.kind in ("return", "goto", "throw"):
            raise Unskippable(loop.problem(node, "a skipped iteration could pass the exit at `{}` for good"))
        return self._expression(node)

    def _branch(self, node: Node) -> list[str]:
        test, first, other = node.children[0], *[*map(self.statement, node.children[1:]), []][:2]
        if first == other and not any(each.kind == "variable" for each in writes_in(test)):
            return self._expression(test) + (first and [_block(first)])
        head = self._keep(range(node.span.start, self.loop.stream.partner[node.span.start + 1] + 1), test)
        return [f"{head} {_block(self._unused(test) + first)}" + (f" else {_block(other)}" if other else "")]

    def _unused(self, *header: Node) -> list[str]:
        """Return a use of each variable that a header declares and does not test, lest compilers warn of it."""
        nodes = walk(*header)
        tested = {each.variable for node in nodes if node.kind == "operator" for each in node.children}
        declared = (node.variable for node in nodes if node.kind == "variable" and node.variable)
        return [f"(void){self.loop.stream.words[each.position]};" for each in declared if each not in tested]

    def _expression(self, node: Node) -> list[str]:
        if node in self.writes and node.variable:
            kind, parent = node.type, node.parent
            is_lasting = not _LASTING.isdisjoint(self.loop.stream.words[node.span.start : node.variable.position])
            if parent and parent.kind == "declaration" and len(parent.children) == 1 and not is_lasting:
                return [self._keep(parent.span[:-1], node) + ";"]
            if kind.is_number and node.variable.is_automatic:
                name = range(node.variable.position, node.span.stop)
                return [f"{kind.name} {self._keep(name, node)};"]
        elif node in self.writes or self._is_erase(node):
            return [self._keep(node.span, node) + ";"]
        elif node.is_operator("?", "&&", "||") and any(map(node.holds, self.writes)):
            return [f"(void)({self._keep(node.span, node)});"]
        elif not any(map(node.holds, (*self.writes, *self.jumps))):
            return []
        elif node.kind in ("operator", "call", "cast", "member", "variable", "list"):
            return [text for child in node.children for text in self._expression(child)]
        raise Unskippable(self.loop.problem(node, _UNREPEATABLE))

    def _is_erase(self, node: Node) -> bool:
        """Whether a node is the call in `it = v.erase(it)` or in `v.erase(it++)`."""
        if node.kind != "call" or node.op != "erase" or (node.callee and effect_of(node) != Effect.OPERANDS):
            return False
        return node.parent in self.writes or any(each.op == "p++" and each in self.writes for each in node.walk())

    def _keep(self, span: range, *nodes: Node) -> str:
        loop = self.loop
        for node in walk(*nodes):
            if node in loop.writes and node.kind != "variable":
                is_repeatable = loop.is_fixed(loop.writes[node])
            else:
                is_repeatable = effect_of(node) <= Effect.UNPROVED or self._is_erase(node)
            if not is_repeatable:
                raise Unskippable(loop.problem(node, _UNREPEATABLE))
        if not loop.is_compiled_with(span):
            raise Unskippable(loop.problem(nodes[0], "`{}` stands under an #if, so it differs between builds"))
        self.kept += nodes
        self.spans.append(span)
        return loop.text_at(span)


def _block(statements: list[str]) -> str:
    return " ".join(["{", *statements, "}"])


def _check_declarations(loop: Loop, cut: Cut, spans: list[range]) -> None:
    """Require that the cut declares whatever it uses of the body's own."""
    declared = {node.variable for node in cut.nodes if node.kind == "variable"}
    for node in cut.nodes:
        if node.variable and node.variable not in declared and loop.is_local((node.variable,)):
            raise Unskippable(loop.problem(node, "a skipped iteration needs `{}`, whose declaration it cannot repeat"))
    for span in spans:
        if name := loop.own_name(span, cut.nodes):
            reason = f"a skipped iteration needs `{readable(name)}`, whose declaration it cannot repeat"
            raise Unskippable(loop.problem(Node("other", span), reason))


def _check_calls(loop: Loop, cut: Cut) -> None:
    """Require that no member or global goes from the work to the cut through a function of the unit."""
    if not any(node.callee or shared_names(key_of(node)) for node in cut.nodes):
        return
    work = set(walk(loop.body)).difference(cut.nodes)
    stores = (target_of(write) for write in writes_in(*called_code(*work)) if write.kind != "variable")
    indirect = {name for store in stores for name in shared_names(_holder(store))}
    direct = {name for write in work.intersection(loop.writes) for name in shared_names(loop.writes[write])}
    for node in cut.nodes:
        hidden = {name for key, _ in places_in(*called_code(node)) for name in shared_names(key)}
        is_own = node.kind == "variable" or node in loop.writes
        if not is_own and (indirect & shared_names(key_of(node)) or hidden & (indirect | direct)):
            raise Unskippable(loop.problem(node, "a skipped iteration needs `{}`, which the body's work sets"))


def _holder(place: Node) -> Key | None:
    """Return a place, or for an element, the place of its array."""
    return key_of(place) or (_holder(place.children[0]) if place.children else None)


def _check(loop: Loop, cut: Cut, totals: Sequence[Node]) -> None:
    """Require that the skipped work changes nothing that the cut uses."""
    kept = set(cut.nodes)
    work = [node for node in walk(loop.body) if node not in kept]
    calls = [node for node in work if effect_of(node) >= Effect.OPERANDS]
    stores = [target_of(node) for node in work if node in loop.writes and node.kind != "variable"]
    is_opaque = any(effect_of(node) == Effect.ANY for node in calls)
    for key, node in places_in(*(node for node in cut.nodes if node.parent not in kept)):
        is_handed_on = any(
            changes(each, key) and use not in kept and loop.body.holds(use) for each, use in loop.escaping
        )
        is_shared = key in cut.keys and not loop.function.is_private(key)
        if is_handed_on or (is_shared and (is_opaque or any(_may_be_same(loop, node, each) for each in stores))):
            raise Unskippable(loop.problem(node, "a skipped iteration needs `{}`, which a call or an alias may set"))
    given = {
        root_of(loop, each) for call in calls for each in call.children if each.type.is_pointer or not each.converted
    }
    for load in cut.loads:
        root, is_link = root_of(loop, load), load.kind == "member" and load.type.kind == "pointer"
        alike = (each for each in stores if not loop.is_fixed(key_of(each)) and root_of(loop, each) == root)
        is_stored = any(each.op == load.op or "member" not in (each.kind, load.kind) or not is_link for each in alike)
        is_term = any(total.holds(load) for total in totals)
        is_passed = root in given or (is_opaque and not is_term and not loop.function.is_private(root))
        if is_stored or (is_passed and not is_link):
            raise Unskippable(loop.problem(load, "a skipped iteration needs `{}`, which the body's work may set"))


def _check_ties(loop: Loop, cut: Cut) -> None:
    """Require that the cut can go on without the work: that no call tests its positions, or makes room for them."""
    kept = set(cut.nodes)
    work = [node for node in walk(loop.body) if node not in kept]
    calls = [node for node in work if effect_of(node) >= Effect.OPERANDS]
    tests = [node.children[0] for node in work if node.kind == "if" and any(map(node.holds, calls))]
    tests += [each for call in calls for each in call.children if each.is_operator(*MIRRORED, "==")]
    for test in tests:
        marks = [node for key, node in places_in(test) if key in cut.keys]
        if marks and not loads_in(loop, test) and strongest(test) <= Effect.UNPROVED:
            reason = "the body makes a call when `{}` reaches a mark, which a skipped iteration would pass"
            raise Unskippable(loop.problem(marks[0], reason))
    for erase in (node for node in cut.nodes if node.op == "erase" and node.kind == "call"):
        arms = (each for each in (erase, *erase.ancestors(loop.body)) if each.parent and each.parent.kind == "if")
        arm = next(arms, loop.body)
        if any(each not in kept and (each in calls or each in loop.writes) for each in walk(arm)):
            raise Unskippable(loop.problem(erase, "a skipped iteration would do `{}` without the work beside it"))
    moving = cut.keys | {key for write, key in loop.writes.items() if key and not loop.body.holds(write)}
    grown = {key_of(call.children[0]) for call in calls if call.op in _GROWING and call.children}
    for element in (node for node in work if calls and node.op in ("[", "at")):
        array, *subscripts = element.children
        if moving & loop.sources(*subscripts):
            arrays = {key for key in loop.sources(array) - loop.sources(loop.header[0]) if loop.is_fixed(key)}
            names = {name for key in arrays if element.callee for name in shared_names(key)}
            if arrays & grown or (names and names & _appended_to(called_code(*calls))):
                raise Unskippable(loop.problem(element, "`{}` would run ahead of the elements that the work adds"))


def _appended_to(functions: list[Node]) -> set[str]:
    appends = (node for node in walk(*functions) if node.op in ("push_back", "emplace_back") and node.children)
    return {name for node in appends for name in shared_names(key_of(node.children[0]))}


def _may_be_same(loop: Loop, cursor: Node, store: Node) -> bool:
    """Whether a variable that is written may be another name for a cursor."""
    keys = key_of(cursor), key_of(store)
    if not loop.is_fixed(keys[1]) or loop.function.is_private(keys[1]):
        return False
    are_members = cursor.kind == store.kind == "member"
    return cursor.op.lstrip(".->") == store.op.lstrip(".->") if are_members else store.type == cursor.type


def root_of(loop: Loop, node: Node, depth: int = 8) -> Key | None:
    """Return the variable through which an element is reached, behind any pointers and references of the body's."""
    key = key_of(node)
    if key and loop.is_local(key) and len(key) == 1 and depth:
        writes = loop.writes_of(key)
        ranges = [each.parent.children[-2] for each in writes if each.parent and each.parent.kind == "range"]
        values = ranges or [value for write in writes for value in values_of(write)]
        return root_of(loop, values[0], depth - 1) if values else key
    is_element = not loop.is_fixed(key) or node.is_operator("[", "u*") or (key and loop.is_local(key))
    return root_of(loop, node.children[0], depth) if is_element and node.children else key
