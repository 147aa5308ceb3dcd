"""What the edits need to know about a loop, as plain offsets and C text.

A shape is made from each site of a loop, and the shapes are then merged: a fact survives only if it holds at every
site. Shapes hold no tree, so a catalog of them is small and can be pickled.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

from looppunch.rewriter.site import Excerpt


@dataclass(frozen=True)
class Count:
    """A counted loop runs while `value OP bound`. Every text is safe to use as an operand."""

    index: str
    value: str  # what the next test compares, in terms of the index as it is between iterations
    op: str
    bound: str
    step: str  # without its sign
    upward: bool
    pointer: bool
    pure: bool  # the condition changes nothing
    unsigned: str  # a type that holds any distance from the index to the bound
    cast: str  # brings a signed and an unsigned operand to one type; usually empty
    type: str | None  # of the comparison
    start: str | None  # the index's first value, where the loop's header shows it
    start_at: Excerpt | None
    bound_at: Excerpt | None
    proven: bool  # the bound cannot change
    fixed_step: bool  # the step is a constant
    alone: bool  # the index is the only thing that advances, and the step does nothing else
    dead_after: bool
    roomy: bool  # the index can pass the bound by the widest stride without overflow
    constant: bool  # so are the start and the bound
    from_zero_up: bool  # the index rises from a constant that is not negative
    plain_int: bool  # the index and the bound are both `int`
    never_negative: bool  # the bound is unsigned, or a truth value
    may_fill_range: bool  # the count may be one more than its type holds


@dataclass(frozen=True)
class Leap:
    """A variable that each iteration moves by `amount` (None for one), so that many can be done in one addition."""

    target: str
    sign: str
    amount: str | None


@dataclass(frozen=True)
class Body:
    """`after_header` is where the body may start. The other offsets are None where a macro hides them."""

    after_header: int
    inside: int | None  # just after its `{`, if a statement may stand there
    start: int | None
    end: int | None
    braced: bool


@dataclass(frozen=True)
class Clauses:
    """The header's parts. A missing one is an empty excerpt; `while` and `do` have only a condition."""

    init: Excerpt
    condition: Excerpt
    step: Excerpt


@dataclass(frozen=True)
class Shape:
    kind: str
    keyword: int
    opening: int | None  # where a block around the loop may open: before its pragmas
    end: int | None  # where that block may close
    clauses: Clauses | None
    body: Body | None  # for an OpenMP `collapse`, the innermost one
    bookkeeping: tuple[str, ...]
    unskippable: str | None  # why iterations cannot be skipped, although the loop may still be left early
    count: Count | None
    leaps: tuple[Leap, ...] | None  # all that advances besides the index, if all of it is linear
    exits: bool  # the body has a break, a return or a goto out of it
    endless: bool  # control never passes its end: it has no condition that can fail, and no break
    parallel: bool
    threaded: bool  # it holds an OpenMP construct
    empty: bool
    under_if: bool  # an `else` after the header would look ambiguous
    c99: bool
    labels: tuple[str, ...] | None  # those in its body; None if the loop cannot be written out twice

    @property
    def enclosable(self) -> bool:
        return self.opening is not None and self.end is not None


def merge(shapes: Sequence[Shape]) -> Shape:
    first = shapes[0]
    if all(shape == first for shape in shapes):
        return first
    same_books = _agreed(shapes, "bookkeeping") is not None
    unskippable = next((shape.unskippable for shape in shapes if shape.unskippable), None)
    if not same_books and not unskippable:
        unskippable = "its body advances different things in different uses, so no one edit keeps them all right"
    return replace(
        first,
        **{name: _agreed(shapes, name) for name in ("opening", "end", "clauses", "leaps", "labels")},
        **_flags(any, shapes, ("exits", "endless", "parallel", "threaded", "under_if")),
        **_flags(all, shapes, ("empty", "c99")),
        body=_merge_bodies([shape.body for shape in shapes]),
        unskippable=unskippable,
        count=_merge_counts([shape.count for shape in shapes]) if same_books else None,
    )


def _agreed(items: Sequence[Any], name: str) -> Any:
    values = {getattr(item, name) for item in items}
    return values.pop() if len(values) == 1 else None


def _flags(combine: Callable[[Iterable[bool]], bool], items: Sequence[Any], names: Iterable[str]) -> dict[str, Any]:
    return {name: combine(getattr(item, name) for item in items) for name in names}


def _merge_bodies(bodies: list[Body | None]) -> Body | None:
    if None in bodies or _agreed(bodies, "after_header") is None:
        return None
    return Body(**{f.name: _agreed(bodies, f.name) for f in fields(Body)})


def _merge_counts(counts: list[Count | None]) -> Count | None:
    known = [count for count in counts if count]
    essential = ("index", "value", "op", "bound", "step", "upward", "pointer", "pure", "cast")
    if len(known) < len(counts) or any(_agreed(known, name) is None for name in essential):
        return None
    unsigned = _agreed(known, "unsigned")
    if unsigned is None:
        # A wider type gives the same distances, unless they rely on wrapping at 32 bits.
        if known[0].op == "!=" or known[0].cast:
            return None
        unsigned = max((count.unsigned for count in known), key=len)
    flags = ("proven", "fixed_step", "alone", "dead_after", "roomy", "constant", "from_zero_up", "plain_int")
    return replace(
        known[0],
        **{name: _agreed(known, name) for name in ("type", "start", "start_at", "bound_at")},
        **_flags(all, known, (*flags, "never_negative")),
        unsigned=unsigned,
        may_fill_range=any(count.may_fill_range for count in known),
    )
