"""Works out what a skipped iteration of a C++ loop must still do.

It must move the loop's own counter and its positions: pointers, iterators and subscripts. It must also test the exits
that keep those within their data. The body is cut down to just that, and the loop is refused if the cut needs its work.
A running total that the work reads, as in `x += dx`, is kept up too where that takes none of the work.
"""

from contextlib import suppress

from looppunch.rewriter.cpp.effects import (
    Effect,
    Key,
    changes,
    effect_of,
    is_advance_call,
    key_of,
    places_in,
    strongest,
    target_of,
    values_of,
)
from looppunch.rewriter.cpp.loop import Loop
from looppunch.rewriter.cpp.slicing import Cut, Unskippable, cut_body, loads_in
from looppunch.rewriter.cpp.tree import ADVANCES, LOOPS, Node, walk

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
    has_effects = strongest(condition) >= Effect.OPERANDS or (condition and strongest(step) >= Effect.OPERANDS)
    header_ends = bool(tested & stepped or has_effects or loop.node.kind == "range")
    wanted = advanced & stepped if header_ends else tested & advanced or set(tested)
    wanted |= {key for key in carried if key not in stepped and _reads(step, key)}
    positions = [key for key in carried if (key in moved or key in stepped) and _is_position(loop, key)]
    resets = {key for key in positions if key in stepped and not all(_moves(loop, w) for w in _own(loop, key))}
    wanted |= resets | advanced.intersection(positions)
    is_bounded = header_ends or bool(tested)
    if is_bounded:
        exits = _exits_on(loop, (advanced | stepped) - tested if wanted or stepped else set(), on_data=False)
    else:
        exits = _exits_on(loop, {*moved, *stepped}, on_data=True)
        if not exits and (wanted or not step or any(_is_position(loop, key) for key in stepped)):
            raise Unskippable(_NO_PROGRESS)
    cut = cut_body(loop, wanted, exits)
    for key in (key for key in positions if key not in cut.keys):  # these are work, unless they are easy to repeat
        with suppress(Unskippable):
            wider = cut_body(loop, cut.keys | {key}, exits)
            is_append = not _always(loop.body, _own(loop, key)) and set(wider.loads) != set(cut.loads)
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


def _own(loop: Loop, key: Key) -> list[Node]:
    return [write for write in loop.writes_of(key) if loop.body.holds(write)]


def _reads(node: Node | None, key: Key) -> bool:
    return any(changes(key, each) for each, _ in places_in(node))


def _is_advance(write: Node) -> bool:
    """Whether a write adds to its place."""
    value = write.children[-1]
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
    certain = statement.children[: 1 if statement.is_operator("&&", "||") or statement.kind == "switch" else None]
    return statement in writes or any(_always(child, writes) for child in certain)


def _continues(node: Node) -> bool:
    return node.kind == "continue" or (node.kind not in LOOPS and any(map(_continues, node.children)))


def _is_position(loop: Loop, key: Key) -> bool:
    """Whether a variable is a pointer or an iterator, or the body chooses an element with it."""
    kind = target_of(loop.writes_of(key)[0]).type
    if kind.kind in ("pointer", "float") or "terator" in kind.name.partition("<")[0]:
        return kind.kind != "float"
    choosers = []
    for node in walk(loop.body):
        is_element = node.op in ("[", "at") or (node.op == "(" and effect_of(node) < Effect.ANY)
        is_offset = node.is_operator("+", "-") and node.type.kind == "pointer"
        choosers += node.children[1:] if is_element else node.children if is_offset or node.op == "u*" else []
    is_stepped_object = kind.kind != "int" and any(write.op[1:] in ("++", "--") for write in loop.writes_of(key))
    is_stepped_object = is_stepped_object and any(each == (*key, "u*") for each, _ in loop.function.places)
    return is_stepped_object or any(changes(key, each) for each in loop.sources(*choosers))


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
