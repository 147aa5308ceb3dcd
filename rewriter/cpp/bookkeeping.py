"""Works out what a skipped iteration of a C++ loop must still do.

It must move the loop's own counter and its positions: pointers, iterators and subscripts. It must also test the exits
that keep those within their data. The body is cut down to just that, and the loop is refused if the cut needs its work.
A running total that the work reads, as in `x += dx`, is kept up too where that takes none of the work.
"""

from contextlib import suppress
from itertools import takewhile

from looppunch.rewriter.cpp.effects import (
    Effect,
    Key,
    called_code,
    changes,
    effect_of,
    escapes,
    is_advance_call,
    key_of,
    places_in,
    shared_names,
    strongest,
    target_of,
    values_of,
    writes_in,
)
from looppunch.rewriter.cpp.loop import Loop
from looppunch.rewriter.cpp.slicing import Cut, Unskippable, cut_body, loads_in
from looppunch.rewriter.cpp.tree import ADVANCES, LOOPS, Node, walk
from looppunch.rewriter.frontend.symbols import Type

_NO_PROGRESS = "only the body's work brings it nearer to its end, so skipping iterations would save nothing"


def find_bookkeeping(loop: Loop) -> Cut:
    """Raise Unskippable if there is none that can be shown to be right."""
    condition, step = loop.header
    stepped = {key for write, key in loop.writes.items() if key and not loop.body.holds(write)}
    written = dict.fromkeys(key for write, key in loop.writes.items() if key and loop.body.holds(write))
    carried = [key for key in written if loop.is_fixed(key) and not loop.is_local(key)]
    moved = [key for key in carried if not loop.is_scratch(key) and any(_moves(loop, w) for w in _own(loop, key))]
    advanced = {key for key in moved if _always(loop.body, [w for w in _own(loop, key) if _is_advance(w)])}
    tested = {key for key in (*moved, *stepped) if _reads(condition, key)}
    asking = [*walk(condition), *(node for node in walk(step) if condition and node not in loop.writes)]
    calls = [node for node in asking if effect_of(node) >= Effect.OPERANDS]
    positions = [key for key in carried if (key in moved or key in stepped) and _is_position(loop, key)]
    if tested & stepped or loop.node.kind == "range":
        wanted = advanced & stepped
    elif calls and tested.isdisjoint(positions):
        wanted = advanced & (stepped | tested)
        if wanted.isdisjoint(tested) and _work_may_move_on(loop, calls, has_positions=bool(positions)):
            raise Unskippable(_NO_PROGRESS)
    else:
        wanted = tested & advanced or set(tested)
    branches = (each for jump in loop.exits for each in jump.ancestors(loop.node) if each.kind == "if")
    asked = [node for each in branches for node in walk(each.children[0]) if node.kind == "call"]
    test = next(
        (node for node in asked if effect_of(node) <= Effect.UNPROVED and _is_changed_elsewhere(loop, node)), None
    )
    if test and (positions or any(_is_position(loop, key) for key in stepped)):
        raise Unskippable(loop.problem(test, "its work decides `{}`, so skipping some would put off its exit"))
    wanted |= {key for key in carried if key not in stepped and _reads(step, key)}
    _require_no_reference(loop)
    resets = {key for key in positions if key in stepped and not all(_moves(loop, w) for w in _own(loop, key))}
    wanted |= resets | advanced.intersection(positions)
    if tested or calls or loop.node.kind == "range":
        exits = _exits_on(loop, (advanced | stepped) - tested if wanted or stepped else set(), on_data=False)
    else:
        exits = _exits_on(loop, {*moved, *stepped}, on_data=True)
        if not exits and (wanted or not step or any(_is_position(loop, key) for key in stepped)):
            raise Unskippable(_NO_PROGRESS)
    cut = cut_body(loop, wanted, exits)
    for key in (key for key in positions if key not in cut.keys):  # these are work, unless they are easy to repeat
        with suppress(Unskippable):
            wider = cut_body(loop, cut.keys | {key}, exits)
            deciders = (load for load in wider.loads if not any(map(load.holds, _own(loop, key))))
            is_append = not _always(loop.body, _own(loop, key)) and not set(deciders) <= set(cut.loads)
            cut = cut if is_append else wider
    totals: list[Node] = []
    for key in (key for key in carried if key not in cut.keys and _is_running_total(loop, key)):
        with suppress(Unskippable):
            wider = cut_body(loop, cut.keys | {key}, exits, [*totals, *_own(loop, key)])
            if wider.keys == cut.keys | {key}:
                cut, totals = wider, [*totals, *_own(loop, key)]
    work = (node for node in walk(loop.body) if node in loop.writes or effect_of(node) or node in loop.exits)
    if cut.statements and all(node in cut.nodes for node in work):
        raise Unskippable("its body only moves it on, so it has no work to skip")
    return cut


def _work_may_move_on(loop: Loop, calls: list[Node], *, has_positions: bool) -> bool:
    """Whether the work may change an object that the header's calls ask. Otherwise those are taken to move it on.

    Where a position could run away, an object behind a pointer counts too.
    """
    asked = [call.children[0] for call in calls if call.children]
    objects = {key_of(node) for node in asked if node.type.kind in ("struct", "unknown")}
    pointers = {key for node in asked if node.type.kind == "pointer" and has_positions for key, _ in places_in(node)}
    given = (each for node in walk(loop.body) if effect_of(node) >= Effect.OPERANDS for each in node.children)
    is_handed_on = any(key in objects and loop.body.holds(use) for key, use in loop.escaping)
    if is_handed_on or any(key in pointers for key, _ in places_in(*given)):
        return True
    read = {key for key, _ in places_in(*called_code(*calls)) if has_positions and not key[0].is_automatic}
    work = called_code(*walk(loop.body)) if read else []
    changed = {key for key, use in places_in(*work) if escapes(use)} | {key_of(target_of(w)) for w in writes_in(*work)}
    return any(key in changed and shared_names(key) for key in read)


def _is_changed_elsewhere(loop: Loop, call: Node) -> bool:
    """Whether the body's other calls may change the object that a call asks, and that outlasts an iteration."""
    key = key_of(call.children[0]) if call.children and call.children[0].type.kind in ("struct", "unknown") else None
    others = {each for each, use in loop.escaping if loop.body.holds(use) and not call.holds(use)}
    return loop.is_fixed(key) and key in others


def _require_no_reference(loop: Loop) -> None:
    """Require that no position is moved through a reference of the body's, or under another name than it is used by."""
    for write, key in loop.writes.items():
        if key and len(key) == 1 and not key[0].is_automatic and _is_advance(write):
            declared = (each for each in loop.function.node.walk() if each.kind == "variable" and key_of(each) == key)
            named = {key_of(value) for each in declared for value in values_of(each) if loop.is_fixed(key_of(value))}
            if named and (
                (loop.is_local(key) and _is_position(loop, key)) or named & loop.sources(*_choosers(loop.body))
            ):
                raise Unskippable(loop.problem(write, "`{}` moves a position under another name"))


def _own(loop: Loop, key: Key) -> list[Node]:
    return [write for write in loop.writes_of(key) if loop.body.holds(write)]


def _reads(node: Node | None, key: Key) -> bool:
    return any(changes(key, each) for each, _ in places_in(node))


def _is_advance(write: Node) -> bool:
    """Whether a write adds to its place."""
    value = write.children[-1] if write.children else write
    is_sum = write.op == "=" and value.is_operator("+", "-") and key_of(value.children[0]) == key_of(target_of(write))
    return write.op in ADVANCES or is_advance_call(write) or is_sum


def _moves(loop: Loop, write: Node) -> bool:
    """Whether a write works its value out from the old one. A swap of two buffers does not."""
    key = loop.writes[write]
    steps = [write, *(each for source in loop.sources(*values_of(write)) for each in _own(loop, source))]
    computed = (each for each in steps if not all(loop.is_fixed(key_of(value)) for value in values_of(each)))
    return write.op != "=" or any(changes(key, read) for each in computed for read in loop.sources(*values_of(each)))


def _always(statement: Node, writes: list[Node]) -> bool:
    """Whether every path through a statement makes one of these writes. An inner loop is taken to run."""
    if statement.kind == "block":
        for child in statement.children:
            arms = child.children[1:] if child.kind == "if" else [child]
            if _always(child, writes):
                return True
            if any(_continues(arm) and not _always(arm, writes) for arm in arms):
                return False
        return False
    if statement.kind == "if" or statement.is_operator("?"):
        test, *arms = statement.children
        return _always(test, writes) or (len(arms) > 1 and all(_always(arm, writes) for arm in arms))
    if statement.kind == "switch":
        parts = statement.body.children
        tails = (parts[n:] for n, part in enumerate(parts) if part.kind == "case")
        cases = [takewhile(lambda each: each.kind != "break", tail) for tail in tails]
        has_default = any(each.kind == "case" and len(each.children) == 1 for each in statement.body.walk())
        is_in_each = has_default and all(any(_always(each, writes) for each in case) for case in cases)
        return is_in_each or _always(statement.children[0], writes)
    certain = statement.children[: 1 if statement.is_operator("&&", "||") else None]
    return statement in writes or any(_always(child, writes) for child in certain)


def _continues(node: Node) -> bool:
    return node.kind == "continue" or (node.kind not in LOOPS and any(map(_continues, node.children)))


def _is_position(loop: Loop, key: Key) -> bool:
    """Whether a variable is a pointer or an iterator, or the body chooses an element with it."""
    kind = target_of(loop.writes_of(key)[0]).type
    if kind.kind == "float" or _points(kind):
        return kind.kind != "float"
    choosers = _choosers(loop.body)
    if kind.kind == "unknown":  # it may be an iterator
        choosers += [each for node in walk(loop.body) if node.kind == "call" for each in node.children]
    is_stepped_object = kind.kind != "int" and any(write.op[1:] in ("++", "--") for write in loop.writes_of(key))
    is_stepped_object = is_stepped_object and any(each == (*key, "u*") for each, _ in loop.function.places)
    return is_stepped_object or any(changes(key, each) for each in loop.sources(*choosers))


def _points(kind: Type) -> bool:
    name = kind.name.partition("<")[0]
    return kind.kind == "pointer" or "terator" in name or name == "std::span"


def _choosers(code: Node, depth: int = 2) -> list[Node]:
    """Return the expressions with which some code chooses elements, also as arguments of the unit's functions."""
    found = []
    for node in code.walk():
        if node.op in ("[", "at", "next", "substr", "subspan") or (node.op == "(" and effect_of(node) < Effect.ANY):
            found += node.children[1:]
        elif node.op == "u*" or (node.is_operator("+", "-") and _points(node.type)):
            found += node.children
        elif depth and node.callee and not node.callee.is_library and (function := node.callee.definition()):
            used = {key[0] for key, _ in places_in(*_choosers(function, depth - 1))}
            parameters = [each for each in function.children if each.kind == "variable"]
            pairs = zip(reversed(parameters), reversed(node.children), strict=False)  # an object comes first
            found += [given for each, given in pairs if each.variable in used and each.type.kind == "int"]
    return found


def _is_running_total(loop: Loop, key: Key) -> bool:
    """Whether every iteration adds a ready value to a variable, and the work computes with the total so far.

    An integer may count what the work appends, and so may a string, so those are left to the work.
    """
    writes = loop.writes_of(key)
    for write in writes:
        term, is_library = write.children[-1], write.callee and write.callee.is_library
        is_quantity = target_of(write).type.kind in ("float", "struct", "unknown") and not is_library
        is_ready = loads_in(loop, term) in ([], [term]) and not any(each.kind == "call" for each in term.walk())
        if write.op not in ("+=", "-=") or write.parent is not loop.body or not (is_quantity and is_ready):
            return False
    uses = (use for each, use in places_in(loop.body) if changes(key, each) and use.parent not in writes)
    return any(each.kind == "call" or each in loop.writes for use in uses for each in use.ancestors(loop.body))


def _exits_on(loop: Loop, moving: set[Key], *, on_data: bool) -> list[Node]:
    """Return the exits whose tests depend on one of these; without `on_data`, only those that load no element."""
    found = []
    for jump in loop.exits:
        branches = (each for each in jump.ancestors(loop.node) if each.kind in ("if", "switch", *LOOPS))
        tests = [part for each in branches for part in each.children[: 1 if each.kind == "if" else -1]]
        sources = loop.sources(*tests)
        values = [value for key in sources for write in _own(loop, key) for value in values_of(write)]
        is_data = loads_in(loop, *tests, *values) or strongest(*tests, *values) > Effect.UNPROVED
        if any(changes(key, each) for key in moving for each in sources) and (on_data or not is_data):
            found.append(jump)
    return found
