"""Cuts out of a loop's body the statements that decide some of its variables, so that they can run without the rest.

The body is read backwards with the set of variables whose values are needed. A statement that writes one is kept, with
the branches and inner loops around it, and what it reads is then needed too.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from pycparser import c_ast

from looppunch.rewriter.analysis import callees, costs, idioms
from looppunch.rewriter.analysis.advances import always_evaluated
from looppunch.rewriter.analysis.effects import Path, is_pure_call, is_reset, path, root_of
from looppunch.rewriter.analysis.site import Site
from looppunch.rewriter.frontend.symbols import Symbol
from looppunch.rewriter.frontend.tree import Node, children, is_lvalue, jumps_in, labels_in, operands, walk, written


@dataclass(frozen=True)
class Slice:
    statements: tuple[str, ...]
    writes: frozenset[Node]  # the assignments and increments that it repeats
    reads_data: bool  # it reads elements of arrays, or what a moving pointer points to


class _Inseparable(Exception):
    """The variables depend on a call, on memory that the work changes, or on a jump that cannot be followed."""


def slice_body(site: Site, wanted: Collection[Path], exits: Collection[Node] = ()) -> Slice | None:
    """Return the statements that give the wanted lvalues their values and take the `exits`; None if there are none."""
    if labels_in(site.node.stmt) or site.redefines_macros:
        return None
    needed = set(wanted)
    try:
        while True:
            slicer = _Slicer(site, needed, exits)
            statements, live = slicer.statement(site.node.stmt, set(needed))
            carried = {key for key in live - needed if key in slicer.changed}  # from the iteration before
            if not carried:
                return Slice(tuple(statements), frozenset(slicer.writes), slicer.reads_data)
            needed |= carried
    except _Inseparable:
        return None


_Cut = tuple[list[str], set[Path]]  # statements, and the variables whose values they need


class _Slicer:
    def __init__(self, site: Site, wanted: set[Path], exits: Collection[Node]) -> None:
        self.site, self.function, self.wanted = site, site.function, wanted
        nodes = walk(site.node.stmt)
        self.changed = {self._target(node) for node in nodes}
        last = max((n for n, node in enumerate(nodes) if self._target(node) in wanted or node in exits), default=0)
        self.jumps = {*exits, *set(jumps_in(site.node.stmt, c_ast.Continue)).intersection(nodes[:last])}
        self.at_jump = [wanted]  # for each open loop, what is needed after a break or a continue
        self.writes: set[Node] = set()
        self.used: set[Symbol | None] = set()
        self.reads_data = False

    def _is_changed(self, lvalue: Node) -> bool:
        """Whether the body or its callees write a global, or a member of this name."""
        key = callees.member_key(self.function, lvalue)
        return key is not None and key in callees.of_code(self.function, self.site.node.stmt).changes

    def _target(self, node: Node) -> Path | None:
        if isinstance(node, c_ast.Decl):
            return (self.function.symbols.get(node),)
        target = written(node)
        return None if target is None else path(self.function, target)

    def statement(self, node: Node | None, live: set[Path]) -> _Cut:
        if node is None:
            return [], live
        if isinstance(node, c_ast.Compound):
            return self._block(children(node), live)
        if not any(self._target(part) in live or part in self.jumps for part in walk(node)):
            return [], live
        match node:
            case c_ast.Break():
                return ["break;"], set(self.at_jump[-1])
            case c_ast.Continue():
                return ["continue;"], set(self.at_jump[-1])
            case c_ast.If():
                return self._branch(node, live)
            case c_ast.For() | c_ast.While() | c_ast.DoWhile():
                return self._loop(node, live)
            case c_ast.Decl():
                return self._declaration(node, live)
            case c_ast.Switch() | c_ast.Return() | c_ast.Goto():
                raise _Inseparable
        return self._expression(node, live)

    def _block(self, items: Sequence[Node], live: set[Path]) -> _Cut:
        statements: list[str] = []
        for item in reversed(items):
            own, live = self.statement(item, live)
            statements = own + statements
        declared = [self.function.symbols.get(item) for item in items if isinstance(item, c_ast.Decl)]
        again = [self._declare(symbol) for symbol in declared if symbol and symbol in self.used]
        return ([_braced(again + statements)] if again else statements), live - {(symbol,) for symbol in declared}

    def _declare(self, symbol: Symbol) -> str:
        text = symbol.declaration and idioms.declaration(self.function, symbol.declaration.type, symbol.name)
        if not text or not symbol.is_private or symbol.type.kind == "struct":
            raise _Inseparable
        return f"{text};"

    def _declaration(self, node: Node, live: set[Path]) -> _Cut:
        key = (self.function.symbols.get(node),)
        if node.init is None or key not in live:
            return self._expression(node.init, live - {key})
        if isinstance(node.init, c_ast.InitList):
            raise _Inseparable
        return [f"{node.name} = {self.site.text(node.init)};"], (live - {key}) | self._copy(node.init)

    def _expression(self, root: Node | None, live: set[Path]) -> _Cut:
        """Keep each needed write of an expression as a statement of its own."""
        certain, statements, done = list(always_evaluated(root)), list[str](), set[Node]()
        for node in reversed(certain):
            if node not in done and (key := self._target(node)) in live:
                is_set = is_reset(self.function, node)
                live = (live - {key} if is_set and key not in self.wanted else live) | self._copy(node)
                statements.insert(0, self.site.text(node) + ";")
                done.update(walk(node))
        if any(self._target(node) in live and node not in done and node not in certain for node in walk(root)):
            return [self.site.text(root) + ";"], live | self._copy(root)
        return statements, live

    def _branch(self, node: Node, live: set[Path]) -> _Cut:
        (yes, for_yes), (no, for_no) = self.statement(node.iftrue, live), self.statement(node.iffalse, live)
        if not yes and not no:
            return self._expression(node.cond, live)
        test = self.site.text(node.cond)
        text = f"if ({test}) {_braced(yes)}" if yes else f"if (!({test})) {_braced(no)}"
        return [f"{text} else {_braced(no)}" if yes and no else text], for_yes | for_no | self._copy(node.cond)

    def _loop(self, node: Node, live: set[Path]) -> _Cut:
        step, init = getattr(node, "next", None), getattr(node, "init", None)
        if jumps_in(node, c_ast.Return, c_ast.Goto):
            raise _Inseparable
        self.jumps.update(jumps_in(node.stmt))
        live = live | self._copy(node.cond) | self._copy(step)
        self.at_jump.append(live)
        while True:
            body, needed = self.statement(node.stmt, live)
            if needed <= live:
                break
            live |= needed
        self.at_jump.pop()
        first, test, last = ("" if part is None else self.site.text(part) for part in (init, node.cond, step))
        for part in reversed(operands(init)):
            key, declares = self._target(part), isinstance(part, c_ast.Decl)
            is_set = (declares or is_reset(self.function, part)) and key not in self.wanted
            live = (live - {key} if is_set else live) | self._copy(part.init if declares else part)
        if isinstance(node, c_ast.For):
            return [f"for ({first.rstrip('; ')}; {test}; {last}) {_braced(body)}"], live
        if isinstance(node, c_ast.While):
            return [f"while ({test}) {_braced(body)}"], live
        return [f"do {_braced(body)} while ({test});"], live

    def _copy(self, root: Node | None) -> set[Path]:
        """Check that an expression can be evaluated without the work. Return the variables that it needs."""
        function, needed = self.function, set[Path]()
        if root is not None and not self.site.is_in_every_build(root):
            raise _Inseparable
        for node in walk(root):
            if isinstance(node, c_ast.Compound) or (isinstance(node, c_ast.FuncCall) and not self._is_light(node)):
                raise _Inseparable
            if (target := written(node)) is not None:
                if not self.site.effects.is_fixed_place(target) and not isinstance(target, c_ast.ID):
                    raise _Inseparable
                self.writes.add(node)
            if is_lvalue(node):
                self.used.add(function.symbols.get(node))
                parent = function.parents[node]
                if written(parent) is not node or not is_reset(function, parent):
                    needed.add(path(function, node))
                    self._read(node)
        return needed

    def _is_light(self, call: Node) -> bool:
        function = self.function
        if costs.of_call(function, call) >= costs.LEAST_COSTLY:
            return False
        self.reads_data |= not is_pure_call(function, call)
        pointers = [node for node in walk(call.args) if is_lvalue(node) and function.type_of(node).is_pointer]
        return not callees.of_call(function, call).does and not any(map(self._is_stored_through, pointers))

    def _read(self, node: Node) -> None:
        function, effects = self.function, self.site.effects
        symbol, kind = function.variable(node), function.type_of(node)
        if kind.volatile or symbol in effects.exposed:
            raise _Inseparable
        if kind.kind in ("array", "function") or (symbol and symbol.is_private and isinstance(node, c_ast.ID)):
            return
        if isinstance(node, c_ast.ID) or effects.is_fixed_place(node):
            is_steady = effects.stability(node) and not self._is_changed(node)
            if not is_steady and path(function, node) not in self.changed:
                raise _Inseparable
        elif self._is_stored_through(node):
            raise _Inseparable
        else:
            self.reads_data = True

    def _is_stored_through(self, node: Node) -> bool:
        """Whether the body may write the memory that a load or a pointer reaches."""
        function, effects = self.function, self.site.effects
        if isinstance(node, c_ast.StructRef):
            return self._is_changed(node)
        stores = [store for writes in effects.writes.values() if not function.variable(store := written(writes[0]))]
        stores += [each for call in effects.calls for each in callees.writable_arguments(function, call)]
        return root_of(function, node) in {None, *(root_of(function, store) for store in stores)}


def _braced(statements: list[str]) -> str:
    if len(statements) == 1 and statements[0].startswith("{"):
        return statements[0]
    return " ".join(["{", *statements, "}"])
