"""How a loop's body moves, tests and uses its cursors: the pointers and subscripts that pass between iterations."""

from pycparser import c_ast

from looppunch.rewriter.analysis import callees
from looppunch.rewriter.analysis.advances import Steps, advances_in, as_advance, repeated_nodes, subscripts_in
from looppunch.rewriter.analysis.effects import Path, path, reads, root_of
from looppunch.rewriter.analysis.library import Does
from looppunch.rewriter.analysis.site import Site
from looppunch.rewriter.frontend.tree import (
    Node,
    children,
    find_all,
    is_binary,
    is_lvalue,
    is_unary,
    jumps_in,
    labels_in,
    walk,
    written,
)

_BRANCHES = (c_ast.If, c_ast.Switch, c_ast.TernaryOp, c_ast.BinaryOp)


class Cursors:
    """`kept` are those with a fixed advance in the body, `stepped` those that the header moves."""

    def __init__(self, site: Site, steps: Steps) -> None:
        self.site, self.function, self.effects, self.node = site, site.function, site.effects, site.node.stmt
        self.kept = {advance.key: advance for advance in advances_in(steps)}
        self.repeated = set(repeated_nodes(steps))
        self.header = set(walk(site.node.cond, site.step))
        self.stepped = {key for key, writes in self.effects.writes.items() if self.header.intersection(writes)}
        self.tested, self.subscripts = reads(self.function, site.node.cond), subscripts_in(self.function, self.node)
        self.branches = [node for node in find_all(self.node, c_ast.If) if self._tests_position(node.cond)]

    def moves(self, writes: list[Node]) -> bool:
        """Whether any of these writes works its value out from an earlier position, and is no call's integer."""
        own = (write for write in writes if not self._is_found(write))
        return any(as_advance(self.function, write) or is_binary(write.rvalue, "+", "-") for write in own)

    def _is_found(self, write: Node) -> bool:
        is_call = is_binary(write, "=") and isinstance(write.rvalue, c_ast.FuncCall)
        return is_call and self.function.type_of(write.lvalue).kind == "int"

    def _tests_position(self, test: Node) -> bool:
        """Whether a condition reads a cursor that skipped iterations move, and no data."""
        lvalues = [node for node in walk(test) if is_lvalue(node)]
        moving = any(path(self.function, node) in self.kept.keys() | self.stepped for node in lvalues)
        declared = any(self.function.symbols.get(node) in self.effects.declared for node in lvalues)
        is_fixed = all(map(self.effects.is_fixed_place, lvalues)) and not find_all(test, c_ast.FuncCall)
        return moving and is_fixed and not declared

    def may_be_set_unseen(self, target: Node) -> bool:
        function, root = self.function, root_of(self.function, target)
        if isinstance(target, c_ast.ID) and root and root.is_private:
            return False
        if isinstance(target, c_ast.ID) and self.effects.sets_through_pointer(target):
            return True
        key, member = path(function, target), callees.member_key(function, target)
        others = (written(writes[0]) for other, writes in self.effects.writes.items() if other != key)
        namesakes = [other for other in others if member and callees.member_key(function, other) == member]
        if any(_may_be_same(self, other, target) for other in namesakes):
            return True
        if any(is_unary(node, "&") and path(function, node.expr) == key for node in walk(self.node)):
            return True
        for call in self.effects.calls:
            summary = callees.of_call(function, call)
            given = [each for each in callees.writable_arguments(function, call) if root_of(function, each) is root]
            holders = [each for each in given if _holds(self, each, target)]
            if member in summary.changes or (holders and (Does.UNKNOWN in summary.does or member is None)):
                return True
        return False

    def around(self, node: Node, *kinds: type) -> Node | None:
        """Return the nearest statement or operator of these kinds that decides whether a node is evaluated."""
        while (parent := self.function.parents[node]) is not self.site.node:
            is_first = node is children(parent)[0] and not isinstance(parent, c_ast.For | c_ast.While | c_ast.DoWhile)
            if isinstance(parent, kinds) and not is_first and getattr(parent, "op", "&&") in ("&&", "||"):
                return node
            node = parent
        return None

    def is_conditional(self, node: Node) -> bool:
        nodes = walk(self.node)
        inside = labels_in(self.node)
        jumps = (
            j for j in jumps_in(self.node, c_ast.Continue, c_ast.Goto) if getattr(j, "name", None) in {None, *inside}
        )
        follows = set(jumps).intersection(nodes[: nodes.index(node)])
        return bool(follows) or self.around(node, *_BRANCHES) is not None

    def is_beside_store(self, stores: set[Node], write: Node) -> bool:
        """Whether a cursor moves only on the path that stores through it, as an append does."""
        arm = self.around(write, *_BRANCHES)
        if arm is None:
            return self.is_conditional(write)
        return not stores.isdisjoint(walk(arm))

    def uses(self, key: Path) -> list[Node]:
        """Return the loads, stores and arguments that a cursor chooses, itself or through the body's variables."""
        function, keys = self.function, {key}
        for node in walk(self.node):
            if isinstance(node, c_ast.Decl) and node.init is not None and _passes_on(self, node.init, keys):
                keys.add((function.symbols.get(node),))
            elif is_binary(node, "=") and isinstance(node.lvalue, c_ast.ID) and _passes_on(self, node.rvalue, keys):
                keys.add(path(function, node.lvalue))
        given = [each for call in self.effects.calls for each in walk(call.args) if function.type_of(each).is_pointer]
        places = [node for node in walk(self.node) if is_load(node) and path(function, node) != key]
        return [node for node in places + given if not keys.isdisjoint(reads(function, node))]

    def stores(self, key: Path) -> set[Node]:
        targets = [written(write) for writes in self.effects.writes.values() for write in writes]
        targets += [each for call in self.effects.calls for each in callees.writable_arguments(self.function, call)]
        return set(self.uses(key)).intersection(targets)


def is_load(node: Node) -> bool:
    return is_lvalue(node) and not isinstance(node, c_ast.ID)


def _passes_on(body: Cursors, value: Node, keys: set[Path]) -> bool:
    """Whether a value is worked out from a cursor itself, and not from what it points to."""
    if is_lvalue(value):
        return path(body.function, value) in keys
    below = children(value.expr) if is_unary(value, "&") else children(value)
    return not isinstance(value, c_ast.FuncCall) and any(_passes_on(body, child, keys) for child in below)


def _may_be_same(body: Cursors, one: Node, other: Node) -> bool:
    """Whether two members of one name may be one, since a pointer may lead to the variable that holds the other."""
    named = [symbol for node in (one, other) if (symbol := body.function.variable(node))]
    return len(named) == 1 and not named[0].is_private


def _holds(body: Cursors, pointer: Node, target: Node) -> bool:
    """Whether a pointer leads to a cursor, as `w` and `&w` do to `w->pos`, and `w->buf` does not."""
    holder = pointer.expr if is_unary(pointer, "&") else pointer
    return path(body.function, holder) in reads(body.function, target) - {path(body.function, target)}
