"""Finds a C++ loop that gives a local array its first values, which any skipped iteration would leave unset."""

from collections.abc import Mapping

from looppunch.rewriter.analysis.shape import Shape
from looppunch.rewriter.cpp.effects import key_of, places_in, target_of
from looppunch.rewriter.cpp.loop import Loop
from looppunch.rewriter.cpp.tree import Node
from looppunch.rewriter.transforms.repairs.fill import Fill


def why_left_unset(loop: Loop, shape: Shape, findings: Mapping[str, object]) -> str | None:
    """Only a constant count shows that later code does not take the array's length from the loop."""
    if not (shape.count and shape.count.constant) or shape.exits or not isinstance(findings[Fill.name], str):
        return None
    declared = {key_of(node): node for node in loop.function.node.walk() if node.kind == "variable"}
    for write in loop.writes:
        element = target_of(write)
        is_certain = not any(each.kind in ("if", "switch") for each in write.ancestors(loop.node))
        if write.op != "=" or not element.is_operator("[", "u*") or not is_certain:
            continue
        places = [key for key, _ in places_in(element)]
        named = declared.get(places[0]) if any(key[0].name in shape.keeps for key in places) else None
        is_pointer = named and named.type.kind == "pointer" and named.children
        array = declared.get(key_of(named.children[-1])) if named and is_pointer else named
        if array and named and _is_set_only_by(loop, array, named):
            return loop.problem(element, "a skipped iteration would leave `{}` without a value, and no fill fits")
    return None


def _is_set_only_by(loop: Loop, array: Node, pointer: Node) -> bool:
    """Whether a local array has no value before a loop, and is used after it."""
    if array.type.kind != "array" or not array.variable or not array.variable.is_automatic:
        return False
    is_bare = array.parent and array.parent.kind == "declaration" and loop.stream.words[array.span[-1]] == "]"
    uses = [use.span.start for key, use in loop.function.places if key[0] == array.variable and not pointer.holds(use)]
    return bool(is_bare and uses) and min(uses) > loop.node.span.start and max(uses) >= loop.node.span.stop
