"""Shows that a loop reaches an array under one name only.

Pointers and references are followed through their function, and from there into its callers in the unit. Those that
come from further away are taken to name different memory.
"""

from itertools import combinations

from looppunch.rewriter.cpp.effects import Function, Key, escapes, key_of, places_in, target_of, values_of, writes_in
from looppunch.rewriter.cpp.tree import THIS, Node, walk


def is_only_name(function: Function, element: Node, code: Node) -> bool:
    """Whether nothing else in some code, or in what that calls, may be an element of the same array."""
    if any(_loads_elements(node) for node in walk(code)):
        return False
    uses = [(key, use) for key, use in places_in(code) if not element.holds(use) and key[0].position not in code.span]
    others = [use for key, use in uses if _is_array(function.node, key, use)]
    if not others:
        return True
    given = ([each for each in call.children if not _is_value(each)] for call in function.calls())
    pairs = [(element.children[0], other) for other in others] + [p for each in given for p in combinations(each, 2)]
    origins = [(_origins(one), _origins(other)) for one, other in pairs]
    return all(one is not None and other is not None and one.isdisjoint(other) for one, other in origins)


def _is_value(node: Node) -> bool:
    return node.type.kind in ("int", "float", "scalar") and not escapes(node)


def _is_array(function: Node, key: Key, use: Node) -> bool:
    """Whether a place is more than a number of its own: an array, an element, or a reference to one."""
    is_reference = not key[0].is_automatic and not key[0].is_constant and key[0].position in function.span
    is_element = any(str(part).startswith(("[", "u*")) for part in key)
    return use.type.kind not in ("int", "float", "scalar") or is_element or (is_reference and len(key) == 1)


def _loads_elements(node: Node) -> bool:
    """Whether a node calls a function of the project's that may read an array. One that has no effects ends."""
    definition = node.callee.definition() if node.callee and not node.callee.is_library else None
    return any(each.op in ("[", "u*", "at", "front", "back") or _loads_elements(each) for each in walk(definition))


def _origins(node: Node) -> set[Key] | None:
    """Return the variables that a pointer or an array is worked out from, or None if one of them may point anywhere."""
    function, found, waiting = [node, *node.ancestors()][-1], set[Key](), [node]
    while waiting:
        value = waiting.pop()
        if any(
            each.kind == "call" and not (each.callee and each.callee.is_library) and not _is_value(each)
            for each in walk(value)
        ):
            return None
        for key, use in ((key, use) for key, use in places_in(value) if _is_array(function, key, use) or escapes(use)):
            root: Key = (THIS, *map(str, list(key)[1:2])) if key[0] == THIS else (key[0],)
            pointers = [each for each in walk(use) if each.type.kind == "pointer" and each.variable != THIS]
            is_handed_on = any(each == root and escapes(other) for each, other in places_in(function))
            if any(not (each.variable and each.variable.is_automatic) or is_handed_on for each in pointers):
                return None
            if root not in found:
                found.add(root)
                waiting += [
                    v for each in writes_in(function) if key_of(target_of(each)) == root for v in values_of(each)
                ]
    return found
