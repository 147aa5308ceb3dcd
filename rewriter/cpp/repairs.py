"""Finds the sums that `+scale` extrapolates and the stores that `+fill` interpolates, where they are plain numbers."""

import re
from typing import Any

from looppunch.rewriter.analysis.effects import Stability
from looppunch.rewriter.analysis.shape import Shape
from looppunch.rewriter.analysis.terms import placeholder
from looppunch.rewriter.cpp.aliases import is_only_name
from looppunch.rewriter.cpp.counting import Counted
from looppunch.rewriter.cpp.effects import Key, changes, effect_of, key_of, places_in, target_of, values_of
from looppunch.rewriter.cpp.loop import Loop
from looppunch.rewriter.cpp.slicing import Cut
from looppunch.rewriter.cpp.tree import ADVANCES, LOOPS, THIS, Node, walk
from looppunch.rewriter.frontend.pragmas import is_openmp
from looppunch.rewriter.frontend.symbols import INT
from looppunch.rewriter.transforms.registry import REPAIRS
from looppunch.rewriter.transforms.repairs.fill import Fill, Filling, FillNearest
from looppunch.rewriter.transforms.repairs.patches import Cell, Patch
from looppunch.rewriter.transforms.repairs.scale import Scale, Sum, Sums

_OWN_NAME = "`{}` has a name that the body declares, so it cannot be written after the loop"
_OWNERS = ("vector", "array", "deque", "valarray")  # whose elements are no variables and no members


def find_repairs(loop: Loop, shape: Shape, cut: Cut, counted: Counted | None) -> dict[str, Any]:
    """Return what each repair needs, or why it does not fit."""
    found = dict.fromkeys(REPAIRS, "only in C is it offered")
    inside, span = walk(loop.body), loop.function.node.span
    is_caught = "try" in loop.stream.words[span.start : loop.node.span.start]
    work = [
        write for write in inside if write in loop.writes and write not in cut.nodes and not _is_scratch(loop, write)
    ]
    sums = [write for write in work if _is_sum(loop, write, work)]
    stores = [write for write in work if write not in sums]
    if call := next(filter(effect_of, inside), None):
        reason: str | None = loop.problem(call, "`{}` is not shown to be free of effects")
    elif is_caught and (checked := next((node for node in inside if node.op == "at"), None)):
        reason = loop.problem(checked, "`{}` may throw, which would pass the repair")
    elif own := next((write for write in sums if loop.own_name(target_of(write).span)), None):
        reason = loop.problem(own, _OWN_NAME)
    elif not shape.can_set_up or any(map(is_openmp, loop.pragmas + loop.inner_pragmas)):
        reason = "its header, a macro or a pragma leaves no place for code around it"
    else:
        reason = shape.unskippable
    fill = reason or _filling(loop, stores, counted)
    if not reason and (other := next((write for write in stores if write.op in ADVANCES), None)):
        reason = loop.problem(other, "`{}` adds to what is read, is no plain number, or may have another name")
    scale = reason or (fill if stores and isinstance(fill, str) else _sums(loop, sums))
    return found | {Scale.name: scale, Fill.name: fill, FillNearest.name: fill}


def _is_scratch(loop: Loop, write: Node) -> bool:
    """Whether a write is of a variable that lives for one iteration."""
    key = loop.writes[write]
    if key is None or write.variable:
        return bool(write.variable) and "static" not in loop.stream.words[write.span.start : write.span.stop]
    return (loop.is_local(key) and loop.is_fixed(key)) or (loop.function.is_private(key) and loop.is_scratch(key))


def _is_sum(loop: Loop, write: Node, work: list[Node]) -> bool:
    """Whether a write adds to a variable that the loop only adds to, and that it has no other name for."""
    key, kind, is_private = loop.writes[write], target_of(write).type, loop.function.is_private
    if not key or key[0].position in loop.node.span or not kind.is_number or kind.bits < INT.bits:
        return False
    places = places_in(loop.node)
    loads = (each for each in walk(loop.node) if each.type == kind and (key_of(each) or each.op in ("[", "u*")))
    others = [each for each in loads if key_of(each) != key and not is_private(key_of(each))]
    is_named = (len(key) == 1 and key[0].position not in loop.function.node.span) or (len(key) == 2 and key[0] == THIS)
    may_be_seen = not all(_is_apart(each, key) for each in others) or any(map(_is_own_call, walk(loop.node)))
    if not is_private(key) and (may_be_seen or not is_named):
        return False
    uses = [use for each, use in places if changes(key, each)]
    additions = [use.parent for use in uses if use.parent and use.parent in work and use.parent.op in ADVANCES]
    is_cut = kind.kind == "int" and any(term.type.kind != "int" for each in additions for term in values_of(each))
    is_spelled_once = len(set(map(loop.text, uses))) == 1
    return len(additions) == len(uses) and all(map(_stands_alone, additions)) and is_spelled_once and not is_cut


def _is_apart(load: Node, total: Key) -> bool:
    """Whether a number that is read cannot be a sum that is a global, or a member of `this`."""
    if load.kind == "member":
        return load.op.lstrip(".->") != str(total[-1]).lstrip(".->")
    return bool(load.callee and load.callee.is_library and load.callee.holder in _OWNERS)


def _is_own_call(node: Node) -> bool:
    return bool(node.callee and not node.callee.is_library)


def _stands_alone(node: Node) -> bool:
    parent = node.parent
    is_arm = parent and parent.kind in ("if", *LOOPS) and node is not parent.children[0] and node is parent.children[-1]
    return bool(parent and (parent.kind == "block" or is_arm or (parent.kind == "if" and node is parent.children[1])))


def _sums(loop: Loop, additions: list[Node]) -> Sums | str:
    if leap := next((jump for jump in loop.exits if jump.kind != "break"), None):
        return loop.problem(leap, "it may be left by a jump that would pass the scaling")
    groups = [
        [write for write in additions if loop.writes[write] == key]
        for key in dict.fromkeys(map(loop.writes.get, additions))
    ]
    tallies = [n for n, group in enumerate(groups) if all(map(_counts, group))]
    sums = []
    for n, group in enumerate(groups):
        place, terms = target_of(group[0]), [term.type for write in group for term in values_of(write)]
        kind = place.type
        fits = kind.signed and all(term.bits < kind.bits + term.signed for term in terms)
        tally = next((t for t in tallies if n not in tallies and _is_mean(loop, group[0], groups[t][0])), None)
        sums.append(
            Sum(loop.operand(place), kind, "always", (), tally, may_fall=True, added_fits=fits or kind.kind == "float")
        )
    return (tuple(sums), ()) if sums else "it has no variable that it only adds to"


def _counts(addition: Node) -> bool:
    is_one = "+" in addition.op and all(term.op == "1" for term in values_of(addition))
    return is_one and target_of(addition).type.kind == "int"


def _is_mean(loop: Loop, addition: Node, tally: Node) -> bool:
    """Whether a sum and a tally grow together, or the function divides the one by the other."""
    if addition.parent is tally.parent:
        return True
    divisions = (node.children for node in loop.function.node.walk() if node.is_operator("/", "/="))
    pairs = ([{key for key, _ in places_in(side)} for side in sides] for sides in divisions)
    return any(loop.writes[addition] in above and loop.writes[tally] in below for above, below in pairs)


def _filling(loop: Loop, stores: list[Node], counted: Counted | None) -> Filling | str:
    if not stores or not counted or not counted.count.start or not counted.count.fixed_step or counted.count.pointer:
        return "it has no store of numbers that every iteration makes, at a place that k decides"
    count, cells = counted.count, []
    if loop.jumps:
        return loop.problem(loop.jumps[0], "an iteration may end early, and store nothing")
    if not count.proven and any(target_of(store).type.kind != "float" for store in stores) and not _is_size(loop):
        return "its stores may change its bound"
    if re.search(r"\blp_\w", loop.source.text):
        return "its file has names that start with `lp_`, which a fill needs for itself"
    value = f"({count.index_type})({count.start} {'+' if count.upward else '-'} {placeholder('at')} * {count.step})"
    for store in stores:
        target = target_of(store)
        index = _own_element(loop, store, counted.index)
        if index is None:
            return loop.problem(store, "`{}` is no plain number's store, at a place that is each iteration's own")
        if loop.own_name(target.span):
            return loop.problem(target, _OWN_NAME)
        before, after = range(target.span.start, index.span.start), range(index.span.stop, target.span.stop)
        kind = target.type
        blend = "real" if kind.kind == "float" else "byte" if kind.name == "unsigned char" else "narrow"
        text = loop.text_at(before) + value + loop.text_at(after)
        text = f"({text})" if "," in text else text  # lest it split a macro's argument
        cells.append(Cell(text, "wide" if kind.kind == "int" and kind.bits > 32 else blend, kind.name))
    return Filling((Patch((), tuple(cells)),), ())


def _is_size(loop: Loop) -> bool:
    """Whether the condition reads only the function's own numbers, and the sizes of the library's containers."""
    places = (use for key, use in places_in(loop.header[0]) if not loop.function.is_private(key))
    return all(
        use.parent and use.parent.op == "size" and use.parent.callee and use.parent.callee.is_library for use in places
    )


def _own_element(loop: Loop, store: Node, index: Key) -> Node | None:
    """Return the index in a store `a[i + offset] = x`, if every iteration makes it and nothing else uses the array."""
    target = target_of(store)
    is_certain = store is loop.body or store.parent is loop.body
    is_element = target.is_operator("[") and (not target.callee or target.callee.is_library)
    is_plain = store.op == "=" and is_element and target.type.is_number
    if not (is_plain and is_certain and loop.is_compiled_with(store.span)):
        return None
    array, part = target.children
    others = [array]
    while part.is_operator("+", "-"):
        left, right = part.children
        part, other = (left, right) if any(key == index for key, _ in places_in(left)) else (right, left)
        others.append(other)
    is_steady = all(
        loop.stability(each) >= Stability.LIKELY and loop.is_fixed(key) for each in others for key, _ in places_in(each)
    )
    is_own = (
        all(loop.function.is_private(key) for each in others[1:] for key, _ in places_in(each))
        or target.type.kind == "float"
    )
    is_own_place = key_of(part) == index and is_steady and is_own
    return part if is_own_place and is_only_name(loop.function, target, loop.body) else None
