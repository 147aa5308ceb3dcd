"""Finds the fixed advances that every iteration of a loop makes: of a pointer, a subscript or the loop's own counter.

The body is read in order for the advances that every iteration reaches. An inner counted loop that makes such advances
is one of the steps too, without its work.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache

from pycparser import c_ast

from looppunch.rewriter.analysis.callees import definition_of
from looppunch.rewriter.analysis.effects import Effects, Path, effects_of, is_pure, path, reads
from looppunch.rewriter.analysis.site import Site
from looppunch.rewriter.frontend.scopes import Function
from looppunch.rewriter.frontend.symbols import Symbol
from looppunch.rewriter.frontend.tree import (
    INCREMENTS,
    LOOPS,
    Node,
    arguments,
    children,
    find_all,
    is_binary,
    is_lvalue,
    is_unary,
    jumps_in,
    labels_in,
    operands,
    walk,
    written,
)


@dataclass(frozen=True)
class Advance:
    """`node` changes `target`. If it adds a fixed amount, `sign` is 1 or -1, and `amount` is that (None for one)."""

    node: Node
    target: Node
    key: Path  # of the target
    sign: int = 0
    amount: Node | None = None
    twins: tuple[Node, ...] = ()  # the same advance on the other arms of the branches around it

    def is_fixed(self, effects: Effects) -> bool:
        """Whether it adds the same amount wherever the code with these effects makes it."""
        return bool(self.sign and (self.amount is None or effects.stability(self.amount)))


@dataclass(frozen=True)
class InnerLoop:
    """An inner `for` whose header is repeated, around the advances that it makes."""

    node: Node
    steps: "Steps"
    local_counters: list[Symbol]  # those that it assigns and the outer body declares, so a repeat must declare them


Steps = tuple[Advance | InnerLoop, ...]
_MOST_ARMS = 16  # of an `else if` chain whose arms are compared


def as_advance(function: Function, node: Node) -> Advance | None:
    """Read an assignment or an increment as an advance, whether or not its amount is fixed."""
    target = written(node)
    if target is None:
        return None
    key = path(function, target)
    if isinstance(node, c_ast.UnaryOp):
        return Advance(node, target, key, INCREMENTS[node.op])
    if node.op in ("+=", "-="):
        return Advance(node, target, key, 1 if node.op == "+=" else -1, node.rvalue)
    value = node.rvalue
    if node.op == "=" and is_binary(value, "+", "-"):
        if path(function, value.left) == key:
            return Advance(node, target, key, 1 if value.op == "+" else -1, value.right)
        if path(function, value.right) == key and value.op == "+":
            return Advance(node, target, key, 1, value.left)
    return Advance(node, target, key) if node.op != "=" or key in reads(function, value) else None


def always_evaluated(node: Node | None) -> Iterator[Node]:
    """Yield the parts of an expression that are evaluated whenever it is, each after its operands."""
    if node is None or isinstance(node, c_ast.Typename | c_ast.Compound | c_ast.GenericSelection):
        return
    below = children(node)
    if isinstance(node, c_ast.TernaryOp) or is_binary(node, "&&", "||"):
        below = below[:1]
    elif is_unary(node, "sizeof"):
        below = []
    for child in below:
        yield from always_evaluated(child)
    yield node


def find_steps(site: Site) -> Steps:
    function, effects = site.function, site.effects
    counters = reads(function, site.node.cond)
    subscripts = subscripts_in(function, site.node.stmt)
    reached = list(_reached(function, effects, site.node.stmt))

    def is_bookkeeping(advance: Advance) -> bool:
        key, kind = advance.key, function.type_of(advance.target)
        if not effects.is_fixed_place(advance.target) or function.variable(advance.target) in effects.declared:
            return False
        if not (key in counters or kind.kind == "pointer" or (key in subscripts and kind.kind != "float")):
            return False
        return advance.is_fixed(effects) if advance.sign else _depends_only_on(effects, advance.node.rvalue, key)

    pairs = [pair for branch in find_all(site.node.stmt, c_ast.If) for pair in _on_both_arms(function, branch)]

    def twins_of(node: Node) -> tuple[Node, ...]:
        return tuple(twin for first, second in pairs if first is node for twin in (second, *twins_of(second)))

    def with_twins(step: Advance | InnerLoop) -> Advance | InnerLoop:
        if isinstance(step, InnerLoop):
            return replace(step, steps=tuple(map(with_twins, step.steps)))
        return replace(step, twins=twins_of(step.node))

    return tuple(map(with_twins, _select(effects, reached, set(), is_bookkeeping)))


@lru_cache(maxsize=4096)
def _on_both_arms(function: Function, branch: Node) -> list[tuple[Node, Node]]:
    """Return the pairs of advances by which an `if` moves something by the same number whichever arm it takes."""
    if branch.iffalse is None or _arms(branch) > _MOST_ARMS or jumps_in(branch) or find_all(branch, *LOOPS):
        return []
    effects = Effects(function)  # only loops need more
    arms: list[dict[Path, list[Advance]]] = [{}, {}]
    for moves, arm in zip(arms, (branch.iftrue, branch.iffalse), strict=True):
        for advance in filter(None, (as_advance(function, node) for node in _reached(function, effects, arm))):
            moves.setdefault(advance.key, []).append(advance)

    def amounts(advances: list[Advance]) -> list[int]:
        return [each.sign * (1 if each.amount is None else function.constant(each.amount) or 0) for each in advances]

    alike = (
        key for key in arms[0] if all(amounts(arms[0][key])) and amounts(arms[0][key]) == amounts(arms[1].get(key, []))
    )
    return [(one.node, other.node) for key in alike for one, other in zip(arms[0][key], arms[1][key], strict=True)]


def _arms(branch: Node) -> int:
    count = 1
    while isinstance(branch, c_ast.If) and count <= _MOST_ARMS:
        count, branch = count + 1, branch.iffalse
    return count


def reset_each_time(site: Site) -> set[Path]:
    """Return the lvalues that each iteration assigns before it reads them."""
    return _reset_first(site.function, list(_reached(site.function, site.effects, site.node.stmt)))


def repeated_nodes(steps: Steps) -> Iterator[Node]:
    """Yield the expressions that repeating the steps evaluates."""
    for step in steps:
        if isinstance(step, Advance):
            yield from (step.node, *step.twins)
        else:
            yield from [*walk(step.node.init, step.node.next), *repeated_nodes(step.steps)]


def advances_in(steps: Steps) -> Iterator[Advance]:
    for step in steps:
        yield from advances_in(step.steps) if isinstance(step, InnerLoop) else [step]


def _reached(function: Function, effects: Effects, body: Node) -> Iterator[Node]:
    """Yield the expressions that every whole iteration evaluates, and the inner loops that `_is_repeatable` accepts."""
    labels = labels_in(body)
    passing: set[str] = set()  # the labels that a goto seen so far may be jumping to
    stack = [body]
    while stack:
        node = stack.pop()
        runs_once = isinstance(node, c_ast.DoWhile) and not function.is_loop(node) and not jumps_in(node.stmt)
        if runs_once or isinstance(node, c_ast.Compound | c_ast.Label):
            passing.discard(getattr(node, "name", ""))
            stack += [node.stmt] if runs_once else reversed(children(node))
            continue
        if passing:
            pass
        elif isinstance(node, c_ast.If | c_ast.Switch):
            yield from always_evaluated(node.cond)
            if isinstance(node, c_ast.If):
                yield from (first for first, _ in _on_both_arms(function, node))
        elif isinstance(node, c_ast.Decl):
            yield from always_evaluated(node.init if "static" not in node.storage else None)
        elif isinstance(node, c_ast.For) and _is_repeatable(function, effects, node):
            yield node
        elif isinstance(node, c_ast.For):
            for part in operands(node.init):
                yield from always_evaluated(part.init if isinstance(part, c_ast.Decl) else part)
        elif not isinstance(node, (*LOOPS, c_ast.Return, c_ast.Typedef)):
            yield from always_evaluated(node)
        if jumps_in(node, c_ast.Continue):
            return
        passing |= {jump.name for jump in jumps_in(node, c_ast.Goto)} & labels
        passing -= labels_in(node)


def first_values(function: Function, loop: Node) -> dict[Symbol, Node | None]:
    """Return the variables that a `for` initialises, with their first values."""
    parts = operands(getattr(loop, "init", None))
    pairs = [(each.lvalue, each.rvalue) for each in parts if is_binary(each, "=")]
    pairs += [(each, each.init) for each in parts if isinstance(each, c_ast.Decl)]
    return {function.symbols[name]: value for name, value in pairs if name in function.symbols}


def _header_variables(function: Function, loop: Node) -> set[Path]:
    return {(symbol,) for symbol in first_values(function, loop)}


def _is_repeatable(function: Function, outer: Effects, loop: Node) -> bool:
    """Whether an inner loop's header alone, with no work in it, runs a fixed number of times."""
    own = _header_variables(function, loop)
    if not own or len(own) != len(operands(loop.init)) or loop.cond is None or jumps_in(loop.stmt):
        return False
    if any(value is None or not outer.stability(value) for value in first_values(function, loop).values()):
        return False
    steps = [as_advance(function, part) for part in operands(loop.next)]
    if not steps or not all(step and step.is_fixed(outer) for step in steps):
        return False
    inner = effects_of(function, loop.stmt)
    if any(key in inner.writes for key in own) or any((symbol,) in own for symbol in inner.exposed):
        return False
    return _depends_only_on(outer, loop.cond, *own)


def _depends_only_on(effects: Effects, node: Node, *keys: Path) -> bool:
    """Whether an expression is pure, and reads nothing that the loop changes except the given lvalues."""
    function = effects.function
    if not is_pure(function, node):
        return False
    if is_lvalue(node) and path(function, node) in keys:
        return True
    if reads(function, node).isdisjoint(keys):
        return bool(effects.stability(node))
    if is_lvalue(node) and path(function, node) in effects.writes:
        return False
    return all(_depends_only_on(effects, child, *keys) for child in children(node))


def _select(effects: Effects, reached: list[Node], reset: set[Path], wanted: Callable[[Advance], bool]) -> Steps:
    """Return the wanted advances among `reached`, leaving out those of lvalues that each iteration resets."""
    function, reset = effects.function, reset | _reset_first(effects.function, reached)
    steps: list[Advance | InnerLoop] = []
    for node in reached:
        if isinstance(node, c_ast.For):
            own = reset | _header_variables(function, node)
            inner = _select(effects, list(_reached(function, effects, node.stmt)), own, wanted)
            if inner or _select(effects, operands(node.next), own, wanted):
                counters = (function.symbols[part.lvalue] for part in operands(node.init) if is_binary(part, "="))
                steps.append(InnerLoop(node, inner, [each for each in counters if each in effects.declared]))
        elif (advance := as_advance(function, node)) and advance.key not in reset and wanted(advance):
            steps.append(advance)
    return tuple(steps)


def _reset_first(function: Function, reached: list[Node]) -> set[Path]:
    reset: set[Path] = set()
    seen: set[Path] = set()
    targets = {node.lvalue for node in reached if is_binary(node, "=")}
    for node in reached:
        if isinstance(node, c_ast.For):
            reset |= _header_variables(function, node) - seen
            seen |= reads(function, node)
        elif is_binary(node, "=") and path(function, node.lvalue) not in seen:
            reset.add(path(function, node.lvalue))
        elif is_lvalue(node) and node not in targets:
            seen.add(path(function, node))
    return reset


def subscripts_in(function: Function, body: Node, calls_deep: int = 1) -> set[Path]:
    """Return the lvalues that choose an element: directly, through a variable of the body, or in a callee."""
    found: set[Path] = set()
    flows: list[tuple[Path, Node]] = []
    for node in walk(body):
        if isinstance(node, c_ast.ArrayRef):
            found |= _terms(function, node.subscript)
        elif is_binary(node, "+", "-") and function.type_of(node).is_pointer:
            found |= _terms(function, node)
        elif calls_deep and isinstance(node, c_ast.FuncCall) and (callee := definition_of(function, node)):
            used = subscripts_in(callee, callee.node.body, calls_deep - 1)
            for parameter, argument in zip(callee.parameters, arguments(node), strict=False):
                if (parameter,) in used and parameter.type.kind == "int":
                    found |= _terms(function, argument)
        elif is_binary(node, "="):
            flows.append((path(function, node.lvalue), node.rvalue))
        elif isinstance(node, c_ast.Decl) and node.init is not None:
            flows.append(((function.symbols.get(node),), node.init))
    for key, value in reversed(flows):
        if key in found:
            found |= _terms(function, value)
    return found


def _terms(function: Function, node: Node) -> set[Path]:
    if is_lvalue(node):
        return {path(function, node)}
    below = [] if isinstance(node, c_ast.FuncCall) else children(node)
    return {key for child in below for key in _terms(function, child)}


def can_replay(site: Site, steps: Steps) -> bool:
    """Whether the inner loops' headers can be repeated at the top of the body. Their counters may be declared anew."""
    for loop in (step for step in steps if isinstance(step, InnerLoop)):
        used = {site.function.symbols.get(node) for node in walk(loop.node.cond, loop.node.next)}
        is_outside = site.effects.declared.isdisjoint(used.difference(first_values(site.function, loop.node)))
        if not (
            is_outside and all(each.type.kind == "int" for each in loop.local_counters) and can_replay(site, loop.steps)
        ):
            return False
    return True


def replay(site: Site, steps: Steps) -> tuple[str, ...]:
    """Return the bookkeeping as C statements."""
    statements = []
    for step in steps:
        if isinstance(step, Advance):
            statements.append(site.text(step.node) + ";")
            continue
        init, condition, advance = map(site.text, (step.node.init, step.node.cond, step.node.next))
        header = f"for ({init.rstrip('; ')}; {condition}; {advance})"
        text = " ".join([header, "{", *replay(site, step.steps), "}"])
        again = [f"{s.type.name} {s.name};" for s in step.local_counters]
        statements.append(" ".join(["{", *again, text, "}"]) if again else text)
    return tuple(statements)
