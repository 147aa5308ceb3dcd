"""What C++ code reads, writes and hands to others, and what its calls may do."""

import re
from collections.abc import Callable
from enum import IntEnum
from functools import cached_property
from weakref import WeakKeyDictionary

from looppunch.rewriter.analysis.effects import PURE_CALLS
from looppunch.rewriter.analysis.library import Behaviour, behaviour_of
from looppunch.rewriter.cpp.tree import LOOPS, THIS, WRITES, Node, Variable, walk
from looppunch.rewriter.frontend.source import word_set

# A place: a variable, then any members, dereferences and constant subscripts.
Key = tuple[Variable, *tuple[str, ...]]

ACCESSORS = word_set("size length empty begin end cbegin cend rbegin rend data subspan")
_PURE = PURE_CALLS | ACCESSORS | word_set("at front back top c_str min max clamp next prev distance real imag norm")
_PURE_PATTERN = re.compile(r"operator(?:\[]|->|[=!<>]=|<=>|[-+*/<>!]| bool)|_mm\d*_(?!.*(?:store|stream|csr))\w+")
_PURE_DEFINITIONS = WeakKeyDictionary[Node, bool]()


class Effect(IntEnum):
    """What a node itself may do, besides the write that an assignment or an increment shows."""

    NONE = 0
    UNPROVED = 1  # an operator or an accessor of a template's parameter, which is taken to do what its name says
    OPERANDS = 2  # it changes its operands, or the library's own state
    ANY = 3


def effect_of(node: Node) -> Effect:
    callee = node.callee
    if callee and callee.is_library:
        name = callee.name.removeprefix("__builtin_")
        is_copy = not name and (node.type.kind != "struct" or "terator" in node.type.name)
        is_getter = name == "get" and (callee.holder == "std" or "_ptr" in callee.holder)
        is_pure = name in _PURE or _PURE_PATTERN.fullmatch(name) or is_copy or is_getter
        if (is_pure and not (node.op == "[" and "map" in callee.holder)) or behaviour_of(name) == Behaviour():
            return Effect.NONE
        return Effect.ANY if name == "operator()" or any(map(_has_code, node.children)) else Effect.OPERANDS
    if callee:
        return Effect.NONE if callee.name and _is_pure(callee.definition()) else Effect.ANY
    if node.kind == "call":
        is_free = not node.children or node.children[0].span.start > node.span.start
        is_usual = node.op in ACCESSORS or (is_free and node.op in ("min", "max", "next", "prev", "distance"))
        return Effect.UNPROVED if is_usual else Effect.ANY
    if node.kind in ("operator", "cast") and any(each.type.kind in ("unknown", "struct") for each in node.children):
        is_overloadable = node.type.kind == "unknown" or node.op in ("<<", ">>")
        return Effect.NONE if not is_overloadable else Effect.ANY if node.op in ("<<", ">>", "(") else Effect.UNPROVED
    return Effect.ANY if node.kind in ("other", "throw", "lambda") or node.type.volatile else Effect.NONE


def _has_code(argument: Node) -> bool:
    """Whether the library may call the project through an argument: a function, a lambda, or an object of its own."""
    kind = argument.type.target or argument.type
    return "(" in kind.name or (kind.kind in ("struct", "unknown") and not kind.name.startswith(("std::", "__gnu")))


def strongest(*nodes: Node | None) -> Effect:
    return max(map(effect_of, walk(*nodes)), default=Effect.NONE)


def _is_pure(function: Node | None) -> bool:
    if function and function not in _PURE_DEFINITIONS:
        _PURE_DEFINITIONS[function] = False  # for a recursive call
        targets = (key_of(target_of(write)) for write in writes_in(function))
        is_local = all(key and is_automatic(key) and key[0].position in function.span for key in targets)
        is_whole = any(child.kind == "block" for child in function.children)
        _PURE_DEFINITIONS[function] = is_whole and is_local and not strongest(function)
    return bool(function and _PURE_DEFINITIONS[function])


def is_advance_call(node: Node) -> bool:
    return node.kind == "call" and node.op == "advance" and bool(node.callee and node.callee.is_library)


def writes_in(*nodes: Node | None) -> list[Node]:
    """Return the assignments, increments and declarations."""
    return [n for n in walk(*nodes) if n.is_operator(*WRITES) or n.kind == "variable" or is_advance_call(n)]


def target_of(write: Node) -> Node:
    return write if write.kind == "variable" else write.children[0]


def values_of(write: Node) -> list[Node]:
    return write.children[write.kind != "variable" :]


def key_of(node: Node) -> Key | None:
    if node.variable:
        return (node.variable,)
    is_fixed_element = node.is_operator("[") and node.children[-1].kind == "constant"
    if node.kind == "member" or node.is_operator("u*") or is_fixed_element:
        base = key_of(node.children[0])
        return base and (*base, node.op + (node.children[-1].op if is_fixed_element else ""))
    return None


def is_automatic(key: Key | None) -> bool:
    return key is not None and key[0].is_automatic and all(part[0] == "." for part in key[1:])


def changes(written: Key | None, read: Key) -> bool:
    """Whether a write of one place changes the value of another, or where that is."""
    if not written or written[: len(read)] != read[: len(written)]:
        return False
    return read == (THIS,) or all(str(part)[0] == "." for part in written[len(read) :])


def places_in(*nodes: Node | None) -> list[tuple[Key, Node]]:
    """Return each use of a place, without those that only lead to a longer one."""
    found = ((key_of(node), node) for node in walk(*nodes) if node.kind != "variable")
    return [(key, node) for key, node in found if key and not _is_base(node)]


def _is_base(node: Node) -> bool:
    return bool(node.parent and node is node.parent.children[0] and not node.parent.variable and key_of(node.parent))


def escapes(node: Node) -> bool:
    """Whether a place is handed to something that may write it: a call, a reference or a pointer."""
    parent = node.parent
    if parent and parent.kind == "variable":
        return not (parent.variable and parent.variable.is_automatic)
    if parent is None or node.converted or node.variable == THIS:
        return False
    is_first, is_object = node is parent.children[0], node.type.kind in ("struct", "unknown")
    if parent.is_operator("?", ","):
        return not is_first and escapes(parent)
    if parent.is_operator(*WRITES) or is_advance_call(parent):
        return is_first and parent.op[0] != "p" and escapes(parent)
    if parent.is_operator("<<") and is_first and is_object:
        return effect_of(parent) > Effect.UNPROVED
    if parent.kind == "operator" and parent.op not in ("u&", "&", ">>", "(") and (is_object or not parent.callee):
        return False
    if parent.kind in ("call", "operator") and parent.op != "u&":
        is_reader = is_object and parent.op not in ("&", ">>") and effect_of(parent) <= Effect.UNPROVED
        return not is_reader
    return parent.kind not in ("block", "if", "switch", "case", "member", *LOOPS)


def shared_names(key: Key | None) -> set[str]:
    """Return the members and the variable by which other functions would know a place."""
    if key is None or is_automatic(key):
        return set()
    members = {part.lstrip(".->") for part in key[1:] if part[0] in ".-"}
    return members or (set() if key[0].is_automatic or key[0] == THIS else {key[0].name})


def called_code(*nodes: Node) -> list[Node]:
    """Return the project's functions in the unit that some nodes call, directly or not."""
    found, waiting = dict[Node, None](), list(nodes)
    while waiting:
        callee = waiting.pop().callee
        if callee and not callee.is_library and (function := callee.definition()) and function not in found:
            found[function] = None
            waiting += function.walk()
    return list(found)


class Function:
    """A function as one of its loops sees it.

    `lost` are the words in it that clang could not read, and `calls` gives the unit's calls of a function.
    """

    def __init__(self, node: Node, loop: Node, lost: set[str], calls: Callable[[Node], list[Node] | None]) -> None:
        self.node, self.loop, self.lost, self.calls = node, loop, lost, calls
        outermost = [loop, *(each for each in loop.ancestors() if each.kind in LOOPS)][-1]
        may_return = loop.around("lambda") or any(each.kind == "label" for each in node.walk())
        self._last = (node if may_return else outermost).span.stop  # nothing after this runs before the loop ends

    @cached_property
    def places(self) -> list[tuple[Key, Node]]:
        return places_in(self.node)

    @cached_property
    def exposed(self) -> set[Variable]:
        """The locals that a pointer, a reference or a lambda may reach while the loop runs."""
        found, written = set(), set(map(target_of, writes_in(self.node)))
        for key, node in self.places:
            closure = node.around("lambda")
            if closure and key[0].position not in closure.span:
                is_apart = not closure.holds(self.loop) and not self.loop.holds(closure)
                found |= {key[0]} if node.span.start < self._last and (is_apart or node in written) else set()
            if node.span.start < self._last and is_automatic(key) and escapes(node):
                found.add(key[0])
        return found

    def is_private(self, key: Key | None) -> bool:
        """Whether a place changes only where the function shows it."""
        return bool(key and is_automatic(key) and key[0] not in self.exposed and key[0].name not in self.lost)
