"""Lists all that some code reads and writes, in its own text and in every function of the unit that it reaches.

Of a function that is not known, only the pointers that it is given are listed; `callees` tells that there is one.
"""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

from pycparser import c_ast

from looppunch.rewriter.analysis import callees, idioms
from looppunch.rewriter.analysis.effects import is_pure_call, may_alias
from looppunch.rewriter.analysis.library import OVERWRITES, Does
from looppunch.rewriter.analysis.pointers import ANYTHING, Objects, Pointers, Unseen, followed, pointers_of
from looppunch.rewriter.frontend.scopes import Function
from looppunch.rewriter.frontend.symbols import UNKNOWN, Symbol, Type
from looppunch.rewriter.frontend.tree import Node, arguments, children, is_lvalue, is_unary, walk, written

MOST_CONTEXTS = 4  # of one callee, each with its own arguments; further calls share those of all its calls
BYTE = Type("int", "unsigned char", 8, signed=False)
_Members = tuple[tuple[str, str], ...]  # the structs that a place is in, innermost first; empty for a union
_Contexts = dict[Function, set[tuple[Objects, ...]]]


@dataclass(frozen=True)
class Touch:
    """A read or a write of memory. `kind` is read, set, add (whose value is not used) or update."""

    kind: str
    node: Node  # an lvalue, or a pointer that a function from elsewhere is given
    type: Type
    function: Function  # that holds the node
    at: Node  # the node if it is an lvalue in the code's own text, or else the call there that leads to it
    objects: Objects
    members: _Members

    @property
    def writes(self) -> bool:
        return self.kind != "read"

    @property
    def reads(self) -> bool:
        return self.kind != "set"

    @property
    def is_own(self) -> bool:
        return self.at is self.node

    @cached_property
    def is_argument(self) -> bool:
        """Whether it is all that a function from elsewhere may do with a pointer."""
        return self.function.type_of(self.node) != self.type

    @property
    def in_union(self) -> bool:
        return any(not member for _, member in self.members)

    @property
    def variable(self) -> Symbol | None:
        """The variable that it is within, if it can be in nothing else."""
        only = next(iter(self.objects))
        return only if len(self.objects) == 1 and isinstance(only, Symbol) else None

    @property
    def is_private(self) -> bool:
        return bool(self.variable and self.variable.is_private)

    @cached_property
    def key(self) -> Hashable:
        """What is equal for touches that overlap the same others."""
        return self.objects, self.members, self.type, self.is_argument

    def overlaps(self, other: "Touch") -> bool:
        """Whether they may be of the same memory. Outside unions, C lets one place have one type and one member."""
        is_unbounded = ANYTHING in self.objects or ANYTHING in other.objects
        if (self.is_private or other.is_private) if is_unbounded else self.objects.isdisjoint(other.objects):
            return False
        if any(one[0] == two[0] and one != two for one in self.members for two in other.members):
            return False
        if any(each.in_union or each.is_argument or each.type.kind in ("struct", "unknown") for each in (self, other)):
            return True
        return may_alias(self.type, other.type) and len({*self.members[:1], *other.members[:1]}) < 2


def touches_of(function: Function, *roots: Node | None) -> list[Touch]:
    """Return the touches in the order of evaluation, without those of the code's own and its callees' variables."""
    pointers, own, found = pointers_of(function), set[Hashable](), list[Touch]()

    def visit(inside: Function, root: Node, at: Node, given: Mapping[Hashable, Objects], seen: _Contexts) -> None:
        for step in _steps(pointers, inside, root):
            if isinstance(step, Symbol):
                own.update([step] if at is None or inside is not function else [])
            elif isinstance(step, Touch):
                found.append(replace(step, at=at or step.at, objects=pointers.resolved(step.objects, given)))
            elif callee := followed(inside, step):
                seen = {} if at is None else seen
                values = tuple(pointers.resolved(pointers.targets(inside, each), given) for each in arguments(step))
                contexts = seen.setdefault(callee, set())
                values = values if len(contexts) < MOST_CONTEXTS else ()
                if values not in contexts:
                    contexts.add(values)
                    own.update(callee.parameters if callee is not function else [])
                    bound: dict[Hashable, Objects] = dict(zip(map(Unseen, callee.parameters), values, strict=False))
                    visit(callee, callee.node.body, at or step, bound, seen)
            else:
                own.add(step)

    for root in filter(None, roots):
        visit(function, root, None, {}, {})
    outer = (replace(each, objects=each.objects - own) for each in found)
    kept = (each for each in outer if each.objects and (each.is_own or not each.is_private))
    return list({each if each.writes else (each.at, each.key): each for each in kept}.values())


@lru_cache(maxsize=512)
def _steps(pointers: Pointers, function: Function, root: Node) -> list[Touch | Symbol | Node]:
    """Return what the text does: its touches, the variables that it declares, and calls of the unit or an allocator."""
    steps: list[Touch | Symbol | Node] = []
    stack, silent = [(root, False)], set[Node]()
    while stack:
        node, has_operands = stack.pop()
        if not has_operands:
            silent.update(_not_read(function, node))
            stack += [(node, True), *((each, False) for each in reversed(_evaluated(node)))]
        elif (target := written(node)) is not None:
            is_sum = idioms.addends(function, node) and idioms.stands_alone(function, node)
            is_set = node.op == "=" and not idioms.addends(function, node)
            steps.append(_touch(pointers, function, "add" if is_sum else "set" if is_set else "update", target))
        elif isinstance(node, c_ast.FuncCall) and not is_pure_call(function, node):
            steps += _of_call(pointers, function, node)
        elif isinstance(node, c_ast.Decl) and node in function.symbols and function.symbols[node].storage == "local":
            steps.append(function.symbols[node])
        elif is_lvalue(node) and node not in silent and function.type_of(node).kind not in ("array", "function"):
            steps.append(_touch(pointers, function, "read", node))
    return steps


def _evaluated(node: Node) -> Sequence[Node]:
    if isinstance(node, c_ast.Decl):
        return [*filter(written, walk(node.type)), *filter(None, [node.init])]  # an array's size may have effects
    return [] if is_unary(node, "sizeof") or isinstance(node, c_ast.Typename | c_ast.Typedef) else children(node)


def _not_read(function: Function, node: Node) -> list[Node]:
    """Return the lvalues in a node that only name a place."""
    if is_unary(node, "&") or (isinstance(node, c_ast.StructRef) and node.type == "."):
        return list(children(node))
    return [written(node), idioms.own_term(function, node)] if written(node) is not None else []


def _of_call(pointers: Pointers, function: Function, call: Node) -> Iterator[Touch | Node]:
    behaviour = callees.library_behaviour(function, call)
    if not behaviour and callees.definition_of(function, call):
        anything = Touch("update", call.name, UNKNOWN, function, call, frozenset([ANYTHING]), ())
        yield call if followed(function, call) else anything
        return
    if behaviour and behaviour.does == Does.ALLOCATES:
        yield call
    writable = "set" if callees.name_of(function, call) in OVERWRITES else "update"
    for position, node in enumerate(arguments(call) if not behaviour or Does.UPDATES not in behaviour.does else ()):
        if (kind := function.type_of(node)).is_pointer:
            writes = position in behaviour.writes if behaviour else callees.may_write_argument(function, call, position)
            place = node.expr if is_unary(node, "&") else node
            members = _members(function, place) if place is not node or kind.kind == "array" else ()
            objects = pointers.targets(function, node)
            kind = BYTE if not kind.target or kind.target.kind == "void" else kind.target
            yield Touch(writable if writes else "read", node, kind, function, call, objects, members)


def _touch(pointers: Pointers, function: Function, kind: str, lvalue: Node) -> Touch:
    objects = pointers.holders(function, lvalue) or frozenset([ANYTHING])
    return Touch(kind, lvalue, function.type_of(lvalue), function, lvalue, objects, _members(function, lvalue))


def _members(function: Function, lvalue: Node) -> _Members:
    member = function.whole_array(lvalue)
    if not isinstance(member, c_ast.StructRef):
        return ()
    tag = function.program.lookup(function.struct_of(member).name)
    own = (tag.name, member.field.name) if tag and not tag.overlapping else ("", "")
    return own, *(_members(function, member.name) if member.type == "." else ())
