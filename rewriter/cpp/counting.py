"""Recognises counted C++ loops: a built-in index that moves by a fixed amount towards a bound that stays."""

from collections import Counter
from dataclasses import dataclass

from looppunch.rewriter.analysis.counting import MIRRORED
from looppunch.rewriter.analysis.effects import Stability
from looppunch.rewriter.analysis.shape import MAX_DENOMINATOR, Count, LinearAdvance
from looppunch.rewriter.cpp.effects import Key, key_of, places_in, target_of, values_of, writes_in
from looppunch.rewriter.cpp.loop import Loop
from looppunch.rewriter.cpp.slicing import Cut
from looppunch.rewriter.cpp.tree import ADVANCES, INCREMENTS, Node
from looppunch.rewriter.frontend.symbols import INT, Type


@dataclass(frozen=True)
class Counted:
    count: Count
    index: Key
    linear: tuple[LinearAdvance, ...] | None
    is_window: bool


def fixed_advances(loop: Loop, cut: Cut) -> list[Node] | None:
    """Return the cut's writes, if it only adds fixed amounts to the function's own integers and pointers."""
    writes = [node for node in cut.nodes if node in loop.writes]
    is_flat = not any(text.endswith("}") or text.startswith(("(void)", "break", "continue")) for text in cut.statements)
    return writes if is_flat and all(_is_fixed(loop, write) for write in writes) else None


def _is_fixed(loop: Loop, write: Node) -> bool:
    if not write.is_operator(*ADVANCES) or not loop.function.is_private(loop.writes[write]):
        return False
    needed = Stability.LIKELY if loop.parallel else Stability.PROVEN  # OpenMP promises that a header keeps its values
    is_whole = all(each.type.kind == "int" and loop.stability(each) >= needed for each in values_of(write))
    return is_whole and target_of(write).type.kind in ("int", "pointer")


def _number(node: Node | None) -> int | None:
    """Return the value of a decimal literal that fits an int."""
    if node and node.is_operator("u-") and (value := _number(node.children[0])) is not None:
        return -value
    is_decimal = node and node.kind == "constant" and node.op.isdecimal() and (node.op == "0" or node.op[0] != "0")
    return int(node.op) if node and is_decimal and node.type == INT else None


def find_counted(loop: Loop, cut: Cut) -> Counted | None:
    condition = loop.header[0]
    if not condition or not condition.is_operator(*MIRRORED) or condition.callee or loop.node.kind == "do":
        return None
    left, right = condition.children
    return _read(loop, cut, left, condition.op, right) or _read(loop, cut, right, MIRRORED[condition.op], left)


def _read(loop: Loop, cut: Cut, index: Node, op: str, bound: Node) -> Counted | None:
    """Return the count for one way of reading the condition, or None if that reading gives none."""
    key, step, stability = key_of(index), loop.header[1], loop.stability(bound)
    advances, stepping = fixed_advances(loop, cut), step.operands if step else []
    writes = loop.writes_of(key) if key and len(key) == 1 else []
    continues = any(each.kind == "continue" for each in cut.nodes if each in loop.jumps)
    certain = [each for each in cut.nodes if each.parent is loop.body and not continues]
    if not key or len(writes) != 1 or writes[0] not in stepping + certain + (advances or []) or not stability:
        return None
    advance, own, common = writes[0], index.type, index.converted or index.type
    amount = None if advance.op in INCREMENTS else advance.children[1]
    by, upward, pointer = _number(amount) if amount else 1, "+" in advance.op, own.kind == "pointer"
    if not _is_fixed(loop, advance) or op not in (("<", "<=", "!=") if upward else (">", ">=", "!=")):
        return None
    if (by is not None and by <= 0) or not _stops_at_bound(loop, index, op, bound, by, amount):
        return None
    is_plain_bound = pointer or (bound.type.kind == "int" and bound.type.bits >= INT.bits)
    bound_type, limit = bound.type if is_plain_bound else common, _number(bound)
    mixed = not pointer and not common.signed and (own.signed or (bound_type.signed and (limit is None or limit < 0)))
    start = _start(loop, key, own) if advance in stepping else None
    first, others = _number(start), [each for each in stepping + (advances or []) if each is not advance]
    linear = _linear(loop, others) if advances is not None else None
    trips = None
    if first is not None and limit is not None and by and (own.signed or min(first, limit) >= 0) and not mixed:
        distance = (limit - first if upward else first - limit) + (op in ("<=", ">="))
        trips = -(-distance // by) if distance > 0 else None
    numbers = (loop.text(node).lstrip("-") for node in (start, bound, amount) if node)
    is_same_type = start and (pointer or start.type == own or (first is not None and first >= 0))
    room = MAX_DENOMINATOR * (by or 1 << 64)
    count = Count(
        index=loop.operand(index),
        index_type=None if pointer else own.name,
        value=loop.operand(index),
        op=op,
        bound=loop.operand(bound) if is_plain_bound else f"(({common.name}){loop.operand(bound)})",
        step=loop.operand(amount) if amount else "1",
        upward=upward,
        pointer=pointer,
        pure=True,
        unsigned="unsigned" + " long" * (1 if pointer else common.name.count("long")),
        cast=f"({common.name})" if mixed else "",
        type=None if pointer else common.name,
        start=(loop.operand(start) if is_same_type else f"(({own.name}){loop.operand(start)})") if start else None,
        start_at=loop.excerpt_at(start.span) if start and loop.stream.words[start.span.start - 1] == "=" else None,
        bound_at=loop.excerpt_at(bound.span),
        proven=stability == Stability.PROVEN,
        fixed_step=by is not None,
        alone=linear == () and advance in stepping,
        dead_after=_is_dead_after(loop, key) and not (pointer and start is None),
        has_headroom=own == common == INT and op != "!=" and limit is not None and abs(limit) + room <= INT.limits[1],
        constant=None not in (first, limit, by),
        always_runs=trips is not None,
        from_zero_up=upward and first is not None and first >= 0 and not pointer,
        trips=trips if all(text.isdecimal() and len(text) < 5 for text in numbers) else None,
        plain_int=own == bound.type == INT,
        never_negative=not pointer and not bound_type.signed,
        may_fill_range=op in ("<=", ">=") and not pointer and limit is None and bool(loop.exits),
        may_stall=False,
    )
    return Counted(count, key, linear, is_window=bool(start and start.is_operator("-", "u-")) and op == "<=")


def _stops_at_bound(loop: Loop, index: Node, op: str, bound: Node, by: int | None, amount: Node | None) -> bool:
    """Whether the index can neither wrap round nor pass the bound unseen, in a program that is correct."""
    own, common = index.type, index.converted or index.type
    if (op == "!=" and by != 1) or (by is None and (loop.exits or not own.signed or own.kind == "pointer")):
        return False
    if own.kind == "pointer":
        return bound.type.is_pointer and own.target == bound.type.target and own.target != Type("scalar", "void")
    if common.kind != "int" or own.bits < INT.bits or bound.type.kind not in ("int", "scalar") or not index.converted:
        return False
    if amount and by is None and amount.type.bits > own.bits:
        return False
    if own.signed:
        return common.signed or op in ("<", "!=")
    is_exact = by == 1 and op in ("<", ">", "!=") and own.bits == common.bits
    is_exact |= op in ("<", "<=") and (_number(bound) or 0) > 0  # its sum with the step fits an unsigned int
    return is_exact or (op != "!=" and not loop.exits and not any(each.kind == "call" for each in loop.body.walk()))


def _start(loop: Loop, key: Key, own: Type) -> Node | None:
    """Return the index's first value, if the `for` sets nothing else and the loop leaves that value alone."""
    firsts = loop.clauses[0].operands if loop.clauses[0] else []
    first = firsts[0] if len(firsts) == 1 else None
    if not first or not (first.variable or first.is_operator("=")) or key_of(target_of(first)) != key:
        return None
    value = values_of(first)[-1] if values_of(first) else None
    if (
        not value
        or value.kind == "list"
        or loop.stability(value) < (Stability.LIKELY if loop.parallel else Stability.PROVEN)
    ):
        return None
    fits = (
        value.type.is_pointer and value.type.target == own.target if own.kind == "pointer" else value.type.kind == "int"
    )
    return value if fits else None


def _linear(loop: Loop, advances: list[Node]) -> tuple[LinearAdvance, ...] | None:
    if not all(_is_fixed(loop, each) and all(v.type.bits <= INT.bits for v in values_of(each)) for each in advances):
        return None
    moves = Counter(
        (loop.operand(target_of(each)), "+" if "+" in each.op else "-", *map(loop.operand, values_of(each)))
        for each in advances
    )
    types = {loop.operand(target_of(each)): target_of(each).type.name or None for each in advances}
    found = []
    for (name, sign, *amount), times in moves.items():
        factors = [str(times)] * (times > 1) + amount
        found.append(LinearAdvance(name, sign, " * ".join(factors) or None, types[name]))
    return tuple(found) if len(found) == len(types) else None


def _is_dead_after(loop: Loop, key: Key) -> bool:
    """Whether each use of the index is in a `for` that sets it first, and that is not around this one."""

    def sets(node: Node) -> bool:
        firsts = (
            writes_in(node.children[0])
            if node.kind == "for" and node.children[0].span.start == node.span.start + 2
            else []
        )
        fresh = [each for each in firsts if (each.variable or each.op == "=") and each in node.children[0].operands]
        is_read = any(each == key and use.parent not in fresh for each, use in places_in(*node.children[:1]))
        return any(key_of(target_of(each)) == key for each in fresh) and not is_read

    nodes = list(loop.function.node.walk())
    loops = [node for node in nodes if sets(node) and (node is loop.node or not node.holds(loop.node))]
    is_inner = key[0].position in loop.node.span
    uses = (use for each, use in loop.function.places if each[0] == key[0])
    is_plain = is_inner or not any(node.kind in ("label", "lambda") for node in nodes)
    return is_plain and all(any(each.holds(use) for each in loops) for use in uses)
