"""Tells a body's bookkeeping from its work.

Bookkeeping is what a skipped iteration must still do: every unconditional, fixed advance of a pointer, a subscript
or the loop's own counter. The body is read in order for the advances that every iteration reaches. An inner
counted loop that makes such advances is bookkeeping too, without its work.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from pycparser import c_ast

from looppunch.rewriter.effects import (
    INCREMENTS,
    Effects,
    Path,
    effects_of,
    is_lvalue,
    is_pure,
    path,
    variable,
    written,
)
from looppunch.rewriter.semantics import Function, Symbol
from looppunch.rewriter.site import Site, jumps_in
from looppunch.rewriter.source import readable
from looppunch.rewriter.syntax import LOOPS, Node, children, operands, walk


@dataclass(frozen=True)
class Advance:
    """`node` changes `target`. If it adds a fixed amount, `sign` is 1 or -1, and `amount` is that (None for one)."""

    node: Node
    target: Node
    sign: int = 0
    amount: Node | None = None


@dataclass(frozen=True)
class InnerLoop:
    """An inner `for` whose header is repeated, around the advances that it makes."""

    node: Node
    steps: "tuple[Advance | InnerLoop, ...]"


@dataclass(frozen=True)
class Bookkeeping:
    steps: tuple[Advance | InnerLoop, ...]
    problem: str | None  # why a skipped iteration cannot be given its bookkeeping

    @property
    def advances(self) -> list[Advance]:
        return list(_advances(self.steps))


def as_advance(function: Function, node: Node) -> Advance | None:
    """Reads an assignment or an increment as an advance, whether or not its amount is fixed."""
    target = written(node)
    if target is None:
        return None
    if isinstance(node, c_ast.UnaryOp):
        return Advance(node, target, INCREMENTS[node.op])
    if node.op in ("+=", "-="):
        return Advance(node, target, 1 if node.op == "+=" else -1, node.rvalue)
    value, key = node.rvalue, path(function, target)
    if node.op == "=" and isinstance(value, c_ast.BinaryOp) and value.op in ("+", "-"):
        if path(function, value.left) == key:
            return Advance(node, target, 1 if value.op == "+" else -1, value.right)
        if path(function, value.right) == key and value.op == "+":
            return Advance(node, target, 1, value.left)
    return Advance(node, target) if node.op != "=" or key in reads(function, value) else None


def reads(function: Function, node: Node | None) -> set[Path]:
    return {path(function, part) for part in walk(node) if is_lvalue(part)}


def always_evaluated(node: Node | None) -> Iterator[Node]:
    """The parts of an expression that are evaluated whenever it is, each after its operands."""
    if node is None or isinstance(node, c_ast.Typename | c_ast.Compound | c_ast.GenericSelection):
        return
    below = children(node)
    if isinstance(node, c_ast.TernaryOp) or (isinstance(node, c_ast.BinaryOp) and node.op in ("&&", "||")):
        below = below[:1]
    elif isinstance(node, c_ast.UnaryOp) and node.op == "sizeof":
        below = []
    for child in below:
        yield from always_evaluated(child)
    yield node


def find_bookkeeping(site: Site) -> Bookkeeping:
    function, effects = site.function, site.effects
    counters = reads(function, site.node.cond)
    subscripts = _subscripts(function, site.node.stmt)
    reached = list(_reached(function, effects, site.node.stmt))

    def is_bookkeeping(advance: Advance) -> bool:
        target, key = advance.target, path(function, advance.target)
        kind = function.type_of(target)
        if not is_pure(function, target) or variable(function, target) in effects.declared:
            return False
        if not all(effects.stability(part) for part in children(target)):
            return False
        if not (key in counters or kind.kind == "pointer" or (key in subscripts and kind.kind != "float")):
            return False
        if advance.sign:
            return advance.amount is None or bool(effects.stability(advance.amount))
        return _depends_only_on(function, effects, advance.node.rvalue, key)

    steps = _select(effects, reached, set(), is_bookkeeping)
    return Bookkeeping(steps, _problem(site, steps))


def _advances(steps: tuple[Advance | InnerLoop, ...]) -> Iterator[Advance]:
    for step in steps:
        yield from _advances(step.steps) if isinstance(step, InnerLoop) else [step]


def _reached(function: Function, effects: Effects, body: Node) -> Iterator[Node]:
    """The expression nodes that every iteration evaluates unless it leaves the loop, and the inner loops whose
    headers could be repeated."""
    labels = {node.name for node in walk(body) if isinstance(node, c_ast.Label)}
    passing: set[str] = set()  # the labels that a goto seen so far may be jumping to
    stack = [body]
    while stack:
        node = stack.pop()
        if isinstance(node, c_ast.Compound):
            stack += reversed(node.block_items or ())
            continue
        if isinstance(node, c_ast.Label):
            passing.discard(node.name)
            stack.append(node.stmt)
            continue
        if isinstance(node, c_ast.DoWhile) and function.constant(node.cond) == 0 and not jumps_in(node.stmt):
            stack.append(node.stmt)
            continue
        if passing:
            pass
        elif isinstance(node, c_ast.If | c_ast.Switch):
            yield from always_evaluated(node.cond)
        elif isinstance(node, c_ast.Decl):
            yield from always_evaluated(node.init if "static" not in node.storage else None)
        elif isinstance(node, c_ast.For) and _is_repeatable(function, effects, node):
            yield node
        elif isinstance(node, c_ast.For):
            for part in node.init.decls if isinstance(node.init, c_ast.DeclList) else [node.init]:
                yield from always_evaluated(part.init if isinstance(part, c_ast.Decl) else part)
        elif not isinstance(node, (*LOOPS, c_ast.Return, c_ast.Typedef)):
            yield from always_evaluated(node)
        for jump in jumps_in(node):
            if isinstance(jump, c_ast.Continue):
                return
            if isinstance(jump, c_ast.Goto) and jump.name in labels:
                passing.add(jump.name)
        if passing:
            passing -= {part.name for part in walk(node) if isinstance(part, c_ast.Label)}


def _header_variables(function: Function, loop: Node) -> dict[Path, Node | None]:
    """The variables that a `for` initialises, with their first values."""
    if isinstance(loop.init, c_ast.DeclList):
        return {(function.symbols.get(decl),): decl.init for decl in loop.init.decls}
    parts = [p for p in operands(loop.init) if isinstance(p, c_ast.Assignment) and p.op == "="]
    return {path(function, part.lvalue): part.rvalue for part in parts if isinstance(part.lvalue, c_ast.ID)}


def _is_repeatable(function: Function, outer: Effects, loop: Node) -> bool:
    """Whether an inner loop's header alone, with no work in it, runs a fixed number of times."""
    own = _header_variables(function, loop)
    parts = loop.init.decls if isinstance(loop.init, c_ast.DeclList) else operands(loop.init)
    if not own or len(own) != len(parts) or loop.cond is None or jumps_in(loop.stmt):
        return False
    if any(value is None or not outer.stability(value) for value in own.values()):
        return False
    steps = [as_advance(function, part) for part in operands(loop.next)]
    if not steps or not all(s and s.sign and (s.amount is None or outer.stability(s.amount)) for s in steps):
        return False
    inner = effects_of(function, loop.stmt)
    if any(key in inner.writes for key in own) or any((symbol,) in own for symbol in inner.exposed):
        return False
    return _depends_only_on(function, outer, loop.cond, *own)


def _depends_only_on(function: Function, effects: Effects, node: Node, *keys: Path) -> bool:
    """Whether a pure expression reads nothing that the loop changes, but for the given lvalues."""
    if not is_pure(function, node):
        return False
    if is_lvalue(node) and path(function, node) in keys:
        return True
    if reads(function, node).isdisjoint(keys):
        return bool(effects.stability(node))
    if is_lvalue(node) and path(function, node) in effects.writes:
        return False
    return all(_depends_only_on(function, effects, child, *keys) for child in children(node))


def _select(
    effects: Effects, reached: list[Node], reset: set[Path], wanted: Callable[[Advance], bool]
) -> tuple[Advance | InnerLoop, ...]:
    function, reset = effects.function, reset | _reset_each_time(effects.function, reached)
    steps: list[Advance | InnerLoop] = []
    for node in reached:
        if isinstance(node, c_ast.For):
            own = reset | _header_variables(function, node).keys()
            inner = _select(effects, list(_reached(function, effects, node.stmt)), own, wanted)
            if inner or _select(effects, operands(node.next), own, wanted):
                steps.append(InnerLoop(node, inner))
        elif (
            (advance := as_advance(function, node)) and path(function, advance.target) not in reset and wanted(advance)
        ):
            steps.append(advance)
    return tuple(steps)


def _reset_each_time(function: Function, reached: list[Node]) -> set[Path]:
    """The lvalues that each iteration sets afresh before it uses them, so that they carry nothing to the next."""
    reset: set[Path] = set()
    seen: set[Path] = set()
    targets = {node.lvalue for node in reached if isinstance(node, c_ast.Assignment) and node.op == "="}
    for node in reached:
        if isinstance(node, c_ast.For):
            reset |= _header_variables(function, node).keys() - seen
            seen |= reads(function, node)
        elif isinstance(node, c_ast.Assignment) and node.op == "=" and path(function, node.lvalue) not in seen:
            reset.add(path(function, node.lvalue))
        elif is_lvalue(node) and node not in targets:
            seen.add(path(function, node))
    return reset


def _subscripts(function: Function, body: Node) -> set[Path]:
    """The lvalues that choose an element, directly or through a variable that the body computes from them."""
    found: set[Path] = set()
    flows: list[tuple[Path, Node]] = []
    for node in walk(body):
        if isinstance(node, c_ast.ArrayRef):
            found |= _terms(function, node.subscript)
        elif isinstance(node, c_ast.BinaryOp) and node.op in ("+", "-") and function.type_of(node).is_pointer:
            found |= _terms(function, node)
        elif isinstance(node, c_ast.Assignment) and node.op == "=":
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


def _problem(site: Site, steps: tuple[Advance | InnerLoop, ...]) -> str | None:
    function, kept = site.function, {advance.node for advance in _advances(steps)}
    header = {node for root in (site.node.cond, site.step) for node in walk(root)}
    for advance in _advances(steps):
        name = readable(site.text(advance.target))
        for other in site.effects.writes[path(function, advance.target)]:
            change = as_advance(function, other)
            if other not in kept and other not in header and not (change and change.sign):
                return f"the body both advances `{name}` and sets it, so a skipped iteration cannot keep it right"
        tokens = site.alignment.tokens(function.syntax.extent(advance.node))
        if tokens and site.source.groups_of(tokens[0]) != site.source.groups_of(site.keyword):
            return f"the advance of `{name}` stands under an #if, so it differs between builds"
    for step in steps:
        if isinstance(step, InnerLoop) and not _in_scope(function, site.effects.declared, step):
            return "an inner loop advances a pointer or a subscript in a way that a skipped iteration cannot repeat"
    return None


def _in_scope(function: Function, declared: set[Symbol], loop: InnerLoop) -> bool:
    """Whether an inner loop's header can be repeated at the top of the body. Its counters may be declared anew."""
    own = _header_variables(function, loop.node)
    used = {(function.symbols.get(n),) for root in (loop.node.cond, loop.node.next) for n in walk(root)}
    counters = [function.symbols[p.lvalue] for p in operands(loop.node.init) if isinstance(p, c_ast.Assignment)]
    outside = all(key[0] not in declared for key in used - own.keys())
    outside = outside and all(symbol.type.kind == "int" for symbol in counters if symbol in declared)
    return outside and all(_in_scope(function, declared, s) for s in loop.steps if isinstance(s, InnerLoop))


def replay(site: Site, steps: tuple[Advance | InnerLoop, ...]) -> tuple[str, ...]:
    """The bookkeeping as C statements."""
    statements = []
    for step in steps:
        if isinstance(step, Advance):
            statements.append(site.text(step.node) + ";")
            continue
        loop, symbols = step.node, site.function.symbols
        init = site.text(loop.init).rstrip("; ")
        text = " ".join(
            [f"for ({init}; {site.text(loop.cond)}; {site.text(loop.next)}) {{", *replay(site, step.steps), "}"]
        )
        hidden = [symbols[p.lvalue] for p in operands(loop.init) if isinstance(p, c_ast.Assignment)]
        again = [f"{s.type.name} {s.name};" for s in hidden if s in site.effects.declared]
        statements.append(" ".join(["{", *again, text, "}"]) if again else text)
    return tuple(statements)
