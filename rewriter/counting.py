"""Recognises counted loops: those whose number of iterations can be worked out on entry.

One integer or pointer, the index, must move by a fixed amount exactly once an iteration, in the step, the condition
or the body's bookkeeping, and the condition must compare it with a bound that the loop leaves alone.
"""

from dataclasses import dataclass

from pycparser import c_ast

from looppunch.rewriter.bookkeeping import Advance, Bookkeeping, as_advance
from looppunch.rewriter.effects import Stability, effects_of, is_lvalue, path, variable, written
from looppunch.rewriter.liveness import is_dead_after
from looppunch.rewriter.semantics import INT, Function, Type
from looppunch.rewriter.site import Site
from looppunch.rewriter.syntax import Node, operands, walk

_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "!=": "!="}


@dataclass(frozen=True)
class Counted:
    """The loop runs while `tested OP bound`. Nodes belong to the site's tree."""

    index: Node
    advance: Advance
    place: str  # of the advance: "step", "condition" or "body"
    tested: Node  # the index, its increment, or the index plus something fixed
    op: str  # <, <=, >, >= or !=
    bound: Node | None  # None for the zero that `while (n--)` compares with
    step: int | None  # how far the index moves, without the sign; None if that is not a constant
    upward: bool
    start: Node | None  # the first value, if the `for` sets it to something that the loop leaves alone
    type: Type  # in which the comparison is made
    proven: bool  # that the bound cannot change; otherwise the loop only shows no sign of changing it
    dead_after: bool  # nothing reads the index's last value


def leaves_early(site: Site) -> bool:
    inside = {node.name for node in walk(site.node.stmt) if isinstance(node, c_ast.Label)} if site.jumps else ()
    return any(
        not isinstance(jump, c_ast.Continue) and getattr(jump, "name", None) not in inside for jump in site.jumps
    )


def find_counted(site: Site, bookkeeping: Bookkeeping, parallel: bool = False) -> Counted | None:
    """OpenMP promises that a `parallel` loop's header keeps its values, so less needs proving."""
    cond = site.node.cond
    if cond is None or bookkeeping.problem:
        return None
    if isinstance(cond, c_ast.BinaryOp) and cond.op in _MIRRORED:
        readings = [(cond.left, cond.op, cond.right), (cond.right, _MIRRORED[cond.op], cond.left)]
    else:
        readings = [(cond, "!=", None)]
    needed = Stability.LIKELY if parallel else Stability.PROVEN
    return next(filter(None, (_read(site, bookkeeping, needed, *reading) for reading in readings)), None)


def _read(
    site: Site, bookkeeping: Bookkeeping, needed: Stability, tested: Node, op: str, bound: Node | None
) -> Counted | None:
    function, effects = site.function, site.effects
    index, stability = tested, Stability.PROVEN if bound is None else effects.stability(bound)
    if isinstance(tested, c_ast.BinaryOp) and tested.op in ("+", "-"):
        index, stability = tested.left, min(stability, effects.stability(tested.right))
    elif isinstance(tested, c_ast.UnaryOp) and written(tested) is not None:
        index = tested.expr
    if not stability or not is_lvalue(index) or not _moves_only_as_written(site, index, needed):
        return None
    writes = effects.writes.get(path(function, index), [])
    advance = as_advance(function, writes[0]) if len(writes) == 1 else None
    if not advance or not advance.sign:
        return None
    places = {
        "step": operands(site.step),
        "condition": [tested],
        "body": [step.node for step in bookkeeping.steps if isinstance(step, Advance)],
    }
    place = next((name for name, nodes in places.items() if advance.node in nodes), None)
    step = 1 if advance.amount is None else function.constant(advance.amount)
    if place is None or step == 0:
        return None
    if step is None:
        whole = function.type_of(advance.amount).kind == "int"
        if not whole or effects.stability(advance.amount) < needed or op == "!=":
            return None
    upward = (advance.sign > 0) == (step is None or step > 0)
    kind = _comparison_type(function, index, tested, bound)
    if kind is None or op not in (("<", "<=", "!=") if upward else (">", ">=", "!=")):
        return None
    counted = Counted(
        index=index,
        advance=advance,
        place=place,
        tested=tested,
        op=op,
        bound=bound,
        step=step and abs(step),
        upward=upward,
        start=_start(site, index, needed),
        type=kind,
        proven=stability == Stability.PROVEN,
        dead_after=is_dead_after(site, index),
    )
    return None if _may_wrap(site, counted) else counted


def _moves_only_as_written(site: Site, index: Node, needed: Stability) -> bool:
    symbol = variable(site.function, index)
    if symbol is None or not isinstance(index, c_ast.ID) or symbol.type.volatile:
        return False
    return symbol not in site.effects.exposed and (needed < Stability.PROVEN or not site.effects.hidden_writes(index))


def _comparison_type(function: Function, index: Node, tested: Node, bound: Node | None) -> Type | None:
    own, left = function.type_of(index), function.type_of(tested)
    right = INT if bound is None else function.type_of(bound)
    if own.kind == "pointer":
        sized = own.target is not None and own.target.kind != "void" and own.target == right.target
        return own if sized and left.is_pointer and right.is_pointer else None
    common = function.common_type(left, right)
    return common if own.kind == common.kind == "int" else None


def _may_wrap(site: Site, counted: Counted) -> bool:
    """Whether the index might wrap round before the loop ends, in a program that is nevertheless correct."""
    own, common = site.function.type_of(counted.index), counted.type
    exits = leaves_early(site)
    if counted.step is None and exits:
        return True  # the step may be zero, or point away from the bound
    if own.kind == "pointer":
        return exits and counted.op == "!=" and counted.step != 1
    narrow, wraps = own.bits < 32, own.bits < 32 or not own.signed
    if narrow and (counted.op == "!=" or isinstance(site.node, c_ast.DoWhile) or counted.place == "condition"):
        return True
    if counted.op == "!=":
        return (wraps and own.bits < common.bits) or (counted.step != 1 and (wraps or exits))
    limit = 0 if counted.bound is None else site.function.constant(counted.bound)
    if limit is not None and counted.step is not None and counted.tested is counted.index:
        overshoot = counted.step - (counted.op in ("<", ">"))
        last = limit + overshoot if counted.upward else limit - overshoot
        return wraps and not own.limits[0] <= last <= own.limits[1]
    # With no other way out, an index that wrapped before it met the bound would never end the loop.
    return wraps and (exits or (narrow and counted.step != 1)) and not _stops_at_bound(site, counted, own)


def _stops_at_bound(site: Site, counted: Counted, own: Type) -> bool:
    bound = INT if counted.bound is None else site.function.type_of(counted.bound)
    fits = bound.bits <= own.bits and (bound.signed == own.signed or own.bits >= 32)
    return fits and counted.step == 1 and counted.op in ("<", ">")


def _start(site: Site, index: Node, needed: Stability) -> Node | None:
    function, init = site.function, getattr(site.node, "init", None)
    symbol, values = function.symbols[index], []
    if isinstance(init, c_ast.DeclList) and len(init.decls) == 1:
        values = [decl.init for decl in init.decls if function.symbols.get(decl) is symbol]
    elif isinstance(init, c_ast.Assignment) and init.op == "=" and function.symbols.get(init.lvalue) is symbol:
        values = [init.rvalue]
    if not values or values[0] is None or isinstance(values[0], c_ast.InitList):
        return None
    fixed = min(effects.stability(values[0]) for effects in (site.effects, effects_of(function, init)))
    return values[0] if fixed >= needed else None
