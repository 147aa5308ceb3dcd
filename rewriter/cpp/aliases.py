"""Shows that a loop reaches an array under one name only.

Pointers and references are followed through their function, and from there into its callers in the unit. Those that
come from further away are taken to name different memory.
"""

import re
from itertools import combinations

from looppunch.rewriter.cpp.effects import Function, Key, escapes, key_of, places_in, target_of, values_of, writes_in
from looppunch.rewriter.cpp.tree import THIS, Node, walk
from looppunch.rewriter.frontend.source import word_set

# The words in the name of a type that owns the numbers that it holds.
_OWNERS = word_set("std __cxx vector array deque valarray basic_string unique_ptr pair allocator char_traits")
_OWNERS |= word_set("default_delete signed unsigned char short int long float double")


def is_only_name(function: Function, element: Node, code: Node) -> bool:
    """Whether nothing else in some code, or in what that calls, may be an element of the same array."""
    if any(_loads_elements(node) for node in walk(code)):
        return False
    uses = [(key, use) for key, use in places_in(code) if not element.holds(use) and key[0].position not in code.span]
    others = [use for key, use in uses if _is_array(function.node, key, use)]
    if not others:
        return True
    own, *origins = map(_origins, [element.children[0], *others])
    if own is None or any(each is None or _overlap(own, each) for each in origins):
        return False
    return _callers_agree(function, function.node, own.union(*filter(None, origins)), set())


def _callers_agree(function: Function, callee: Node, roots: set[Key], seen: set[Node]) -> bool:
    """Whether no call, however far up in the unit, passes one array twice, or one that is also reached by its name."""
    parameters = {each.variable for each in callee.children}
    named = {key for key in roots if key[0].position not in callee.span}
    if callee in seen or not any(key[0] in parameters for key in roots):
        return True
    if (calls := function.calls(callee)) is None:
        return False
    for call in calls:
        given = [each for each in call.children if not _is_value(each) and (each.span or each.variable != THIS)]
        origins = [*map(_origins, given), named]
        if any(one is None or other is None or _overlap(one, other) for one, other in combinations(origins, 2)):
            return False
        caller = [*call.ancestors()][-1]
        if not _callers_agree(function, caller, set[Key]().union(*filter(None, origins)), seen | {callee}):
            return False
    return True


def _overlap(one: set[Key], other: set[Key]) -> bool:
    return any(a[: len(b)] == b[: len(a)] for a in one for b in other)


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
            pointers = [each for each in walk(use) if _may_point(each)]
            is_handed_on = any(each == root and escapes(other) for each, other in places_in(function))
            if any(not (each.variable and each.variable.is_automatic) or is_handed_on for each in pointers):
                return None
            if root not in found:
                found.add(root)
                writes = [each for each in writes_in(function) if key_of(target_of(each)) == root]
                holders = [each.parent for each in writes if each.variable and each.parent]
                if root[0].position in function.span and (not holders or holders[0].kind == "lambda"):
                    return None  # it is a structured binding, or a lambda's parameter
                waiting += [value for each in writes for value in values_of(each)]
                waiting += [each.children[-2] for each in holders if each.kind == "range"]
    return found


def _may_point(node: Node) -> bool:
    """Whether a place is a pointer, or a class of the library's that may hold one, as an iterator or a span does."""
    is_library = node.type.kind == "struct" and node.type.name.startswith(("std::", "__gnu"))
    is_owner = _OWNERS.issuperset(re.findall(r"[A-Za-z_]\w*|[*&]", re.sub(r"\d+\w*", "", node.type.name)))
    return node.variable != THIS and (node.type.kind == "pointer" or (is_library and not is_owner))
