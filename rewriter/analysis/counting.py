"""Recognises counted loops: those whose number of iterations can be worked out on entry.

One integer or pointer, the index, must move by a fixed amount exactly once an iteration, in the step, the condition
or the body's bookkeeping, and the condition must compare it with a bound that the loop leaves alone.
"""

from dataclasses import dataclass, replace

from pycparser import c_ast

from looppunch.rewriter.analysis.advances import Advance, as_advance, first_values
from looppunch.rewriter.analysis.bookkeeping import Bookkeeping
from looppunch.rewriter.analysis.effects import Stability, effects_of, path
from looppunch.rewriter.analysis.site import Site
from looppunch.rewriter.frontend.scopes import Function
from looppunch.rewriter.frontend.symbols import INT, Type
from looppunch.rewriter.frontend.tree import INCREMENTS, Node, is_binary, is_unary, operands

MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "!=": "!="}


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
    trips: int | None = None  # where the start, the bound and the step are constants


def find_counted(site: Site, bookkeeping: Bookkeeping) -> Counted | None:
    cond = site.node.cond
    if cond is None or bookkeeping.problem:
        return None
    if is_binary(cond, *MIRRORED):
        readings = [(cond.left, cond.op, cond.right), (cond.right, MIRRORED[cond.op], cond.left)]
    else:
        readings = [(cond, "!=", None)]
    return next(filter(None, (_read(site, bookkeeping, *reading) for reading in readings)), None)


def _read(site: Site, bookkeeping: Bookkeeping, tested: Node, op: str, bound: Node | None) -> Counted | None:
    """Return the count for one way of reading the condition, or None if that reading gives none."""
    function, effects = site.function, site.effects
    needed = Stability.LIKELY if site.parallel else Stability.PROVEN  # OpenMP promises that a header keeps its values
    index, stability = tested, Stability.PROVEN if bound is None else effects.stability(bound)
    if is_binary(tested, "+", "-"):
        index, stability = tested.left, min(stability, effects.stability(tested.right))
    elif is_unary(tested, *INCREMENTS):
        index = tested.expr
    if not stability or not isinstance(index, c_ast.ID) or function.type_of(index).volatile:
        return None
    if function.symbols[index] in effects.exposed or (not site.parallel and effects.hidden_writes(index)):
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
    start, proven = _start(site, index, needed), stability == Stability.PROVEN
    counted = Counted(index, advance, place, tested, op, bound, step and abs(step), upward, start, kind, proven)
    return None if _may_wrap(site, counted) else replace(counted, trips=_constant_trips(function, counted))


def _constant_trips(function: Function, counted: Counted) -> int | None:
    is_plain = counted.tested is counted.index and counted.place == "step"
    first, limit = (function.constant(node) if node else None for node in (counted.start, counted.bound))
    if not is_plain or first is None or limit is None or not counted.step:
        return None
    ranges = (function.type_of(counted.index).limits, counted.type.limits)
    if not all(low <= value <= high for value in (first, limit) for low, high in ranges):
        return None
    distance = (limit - first if counted.upward else first - limit) + (counted.op in ("<=", ">="))
    return -(-distance // counted.step) if distance > 0 else None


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
    own, common, exits = site.function.type_of(counted.index), counted.type, site.exits
    if counted.step is None and exits:
        # The step may be zero, or point away from the bound. Edits test for that, if the index cannot wrap with it.
        amount = site.function.type_of(counted.advance.amount)
        is_signed = own.kind == "int" and own.signed and common.signed and amount.signed
        return not is_signed or own.bits < max(32, amount.bits) or isinstance(site.node, c_ast.DoWhile)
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
    bound = INT if counted.bound is None else site.function.type_of(counted.bound)
    fits = bound.bits <= own.bits and (bound.signed == own.signed or own.bits >= 32)
    stops_at_bound = fits and counted.step == 1 and counted.op in ("<", ">")
    # With no other way out, an index that wrapped before it met the bound would never end the loop.
    return wraps and (exits or (narrow and counted.step != 1)) and not stops_at_bound


def _start(site: Site, index: Node, needed: Stability) -> Node | None:
    """Return the index's first value, if the `for` sets nothing else and the loop leaves that value alone."""
    function, init = site.function, getattr(site.node, "init", None)
    value = first_values(function, site.node).get(function.symbols[index])
    if len(operands(init)) != 1 or isinstance(value, c_ast.InitList | None):
        return None
    return value if min(site.effects.stability(value), effects_of(function, init).stability(value)) >= needed else None
