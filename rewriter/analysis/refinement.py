"""Shows that a statement only refines what is already there, so that the rest of a loop's body can do without it.

Such a statement gives new values to variables that have one, and to elements of arrays that it has read. It moves no
position, and nothing that it sets chooses a place or divides an integer.
"""

from collections.abc import Iterator

from pycparser import c_ast

from looppunch.rewriter.analysis import callees, idioms, ownership
from looppunch.rewriter.analysis.advances import subscripts_in
from looppunch.rewriter.analysis.effects import Path, effects_of, is_reset, path, reads
from looppunch.rewriter.analysis.library import Does
from looppunch.rewriter.analysis.liveness import is_dead_after
from looppunch.rewriter.analysis.site import Site
from looppunch.rewriter.analysis.unset import Part, first_unset_read, part_of
from looppunch.rewriter.frontend.scopes import Function
from looppunch.rewriter.frontend.source import readable
from looppunch.rewriter.frontend.symbols import Symbol
from looppunch.rewriter.frontend.tree import Node, children, find_all, is_binary, is_lvalue, jumps_in, walk, written

_NEEDED = Does.IO | Does.THREADS | Does.UNKNOWN | Does.ALLOCATES | Does.FREES | Does.STOPS


def why_needed(site: Site, statement: Node) -> str | None:
    """Return why a call or an inner loop cannot be left out, to follow "it"; None if it can."""
    function = site.function
    if does := callees.of_code(function, statement).does & _NEEDED:
        return does.words
    if jumps_in(statement):
        return "jumps out"
    writes = ownership.writes_in(function, statement)
    named = {node: part for node in writes if written(node) is not None and (part := part_of(function, written(node)))}
    if not all(_refines_memory(function, statement, node, set()) for node in writes if node not in named):
        return "stores what it has not read, or moves a position"
    results = [part for part in dict.fromkeys(named.values()) if _is_used(site, statement, part)]
    if reason := next((reason for part in results for reason in _hazards(site, statement, part)), None):
        return reason
    if len(named) == len(writes) and not any(_is_estimated_first(site, statement, part) for part in results):
        return "makes its result, and does not improve an earlier one"
    return None


def _refines_memory(function: Function, code: Node, node: Node, seen: set[Function]) -> bool:
    """Whether an assignment or a call in some code writes only floating numbers and elements that it has read."""
    if (target := written(node)) is not None:
        kind, key = function.type_of(target), path(function, target)
        first = next(each for each in walk(code) if is_lvalue(each) and path(function, each) == key)
        parent = function.parents[first]
        is_read = written(parent) is not first or not is_reset(function, parent)
        is_datum = _is_element(function, code, target) and key not in subscripts_in(function, function.node.body)
        return is_read and (kind.kind == "float" or (kind.kind == "int" and is_datum))
    if callees.library_behaviour(function, node):
        return callees.name_of(function, node) == "qsort"
    callee = callees.definition_of(function, node)
    if callee is None or callee in seen:
        return callee is not None
    seen.add(callee)
    body = callee.node.body
    outer = (each for each, owners in ownership.writes_in(callee, body).items() if _outlives(callee, owners))
    return all(_refines_memory(callee, body, each, seen) for each in outer)


def _is_element(function: Function, code: Node, target: Node) -> bool:
    """Whether a place is chosen by a counter or a pointer that the code moves."""
    writes = effects_of(function, code).writes
    moves = (write for name in find_all(target, c_ast.ID) for write in writes.get(path(function, name), ()))
    return any(idioms.addends(function, write) is not None for write in moves)


def _outlives(callee: Function, owners: set[ownership.Owner]) -> bool:
    return any(depth or symbol not in callee.parameters for symbol, depth in owners)


def _is_used(site: Site, statement: Node, part: Part) -> bool:
    """Whether the value that the statement leaves in a variable may be read, also by its own next run."""
    function, body = site.function, site.node.stmt
    if _is_read_outside(site, part[0]) or first_unset_read(function, body, [part]) is not None:
        return True
    return first_unset_read(function, body, [part], spoiled_by=statement) is not None


def _is_read_outside(site: Site, symbol: Symbol) -> bool:
    """Whether a variable's value may be read by anything but the loop's body."""
    uses = site.function.uses[symbol]
    if not symbol.is_private or not set(walk(site.node.cond, site.step)).isdisjoint(uses):
        return True
    return not set(walk(site.node)).issuperset(uses) and not is_dead_after(site, symbol)


def _hazards(site: Site, statement: Node, part: Part) -> Iterator[str]:
    function, symbol, body = site.function, part[0], site.node.stmt
    name = readable(symbol.name)
    if not symbol.type.is_number:
        yield f"sets `{name}`, which is no number"
    if (symbol,) in reads(function, site.node.cond) | reads(function, site.step):
        yield f"sets `{name}`, which steers the loop"
    if symbol.type.kind == "int" and (symbol,) in subscripts_in(function, function.node.body) | _divisors(function):
        yield f"sets `{name}`, which chooses a place or divides an integer"
    if symbol.storage == "local" and (symbol.declaration is None or symbol.declaration.init is None):
        unset = (first_unset_read(function, body, [part], without=each) for each in (statement, None))
        if _is_read_outside(site, symbol) or any(read is not None for read in unset):
            yield f"may give `{name}` its first value"


def _divisors(function: Function) -> set[Path]:
    divisions = (node for node in function.parents if is_binary(node, "/", "%", "/=", "%="))
    whole = (node for node in divisions if function.type_of(node).kind == "int")
    return {key for node in whole for key in reads(function, children(node)[1])}


def _is_estimated_first(site: Site, statement: Node, part: Part) -> bool:
    """Whether the body works out a value for a variable before the statement does."""
    function, nodes = site.function, walk(site.node.stmt)
    for node in nodes[: nodes.index(statement)]:
        is_declaration = node is part[0].declaration
        if is_declaration or (is_binary(node, "=") and part_of(function, node.lvalue) == part):
            value = node.init if is_declaration else node.rvalue
            if value is not None and not site.effects.stability(value) and find_all(value, c_ast.ID):
                return True
    return False
