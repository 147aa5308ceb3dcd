"""What the edits need to know about a loop, as plain offsets and C text.

A shape is made from each site of a loop, and the shapes are then merged: a fact survives only if it holds at every
site. Shapes hold no tree, so a catalog of them is small and can be pickled.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from operator import attrgetter
from typing import Any, TypeVar

from looppunch.rewriter.analysis.site import Excerpt
from looppunch.rewriter.frontend.marking import Mark

T = TypeVar("T")
_HEADER_FLAGS = ("init_declares", "loose_condition")
MAX_DENOMINATOR = 65536  # of a rate, and so the widest stride


@dataclass(frozen=True)
class Count:
    """A counted loop runs while `value OP bound`. Every text is safe to use as an operand."""

    index: str
    index_type: str | None  # None for a pointer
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
    dead_after: bool  # nothing reads the index's last value
    has_headroom: bool  # the index can pass the bound by the widest stride without overflow
    constant: bool  # the start, the bound and the step are constants
    always_runs: bool  # they are, and give at least one iteration
    from_zero_up: bool  # the index rises from a constant that is not negative
    trips: int | None  # where the start, the bound and the step are written as numbers
    plain_int: bool  # the index and the bound are both `int`
    never_negative: bool  # the bound is unsigned, or a truth value
    may_fill_range: bool  # the count may be one more than its type holds
    may_stall: bool  # a step that is not positive gives a count of 0, although the loop runs until its body leaves it

    @property
    def is_int_range(self) -> bool:
        """Whether the loop is `for (i = a; i < b; i++)`, or `<=`, over ints, and a and b can be rewritten."""
        if not (self.start and self.start_at and self.bound_at) or "," in self.start + self.bound:
            return False
        is_uncast = self.start in (self.start_at.text, f"({self.start_at.text})")
        return is_uncast and self.plain_int and self.proven and self.step == "1" and self.op in ("<", "<=")


@dataclass(frozen=True)
class LinearAdvance:
    """A variable that each iteration moves by `amount` (None for one), so that many can be done in one addition."""

    target: str
    sign: str
    amount: str | None
    type: str | None  # None for a pointer
    is_long: bool = False  # the amount has that type


@dataclass(frozen=True)
class Body:
    """`after_header` is where the body may start. The other offsets are None where a macro hides them."""

    after_header: int
    inside: int | None  # where a statement may stand first in its braces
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
    guard_only: bool  # its header must stay as it is, and each iteration be visited
    carried: tuple[str, ...] | None  # see `find_carried`
    unskippable: str | None  # why iterations cannot be skipped, although the loop may still be left early
    count: Count | None
    linear: tuple[LinearAdvance, ...] | None  # all that advances besides the index, if all of it is linear
    window: bool  # it seems to run across a window around a centre; see `is_window`
    exits: bool  # the body has a break, a return or a goto out of it
    endless: bool  # control never passes its end: it has no condition that can fail, and no break
    parallel: bool
    threaded: bool  # it holds an OpenMP construct
    after_openmp: bool  # an OpenMP construct starts before it in its function, so threads may share its locals
    empty: bool
    under_if: bool  # an `else` after the header would look ambiguous
    c99: bool
    can_declare: bool  # a declaration may stand just before it, and is compiled once in that block
    init_declares: bool  # its first clause is a declaration
    ordinal: str | None  # a variable that holds the iteration's number whenever the condition is tested
    always_true: bool  # its condition is missing, or a number that is not zero
    loose_condition: bool  # its condition needs parentheses before `&&`
    idle_condition: bool  # evaluating its condition changes nothing: no write, call or volatile read
    keeps: frozenset[str]  # what its header and its bookkeeping move
    repeats: frozenset[tuple[Mark, str]]  # the loops and `if`s in it that skipped iterations repeat, and what they move
    hides_calls: bool  # its unit lets the compiler merge calls, or leaves them without returning
    labels: tuple[str, ...] | None  # those in its body; None if the loop cannot be written out twice
    calls_out: bool = False  # it calls a function that a compiler cannot see, and so cannot vectorise

    @property
    def enclosable(self) -> bool:
        return self.opening is not None and self.end is not None

    @property
    def can_set_up(self) -> bool:
        """Whether statements can be put between a `for`'s first clause and its first test, and after the loop."""
        movable = self.kind != "for" or (self.clauses is not None and not self.parallel)
        return self.enclosable and (movable or bool(self.count and self.count.start))

    @property
    def can_copy(self) -> bool:
        return self.enclosable and self.labels is not None

    def contains(self, other: "Shape") -> bool:
        """Whether another loop of the same file is this one or is written inside it."""
        return self.end is not None and self.keyword <= other.keyword < self.end


def merge(shapes: Sequence[Shape]) -> Shape:
    """Return the shape that holds at all of a loop's sites."""
    threads = "parallel", "threaded", "after_openmp"
    merged = _merged(shapes, "exits", "endless", "under_if", "guard_only", "hides_calls", *threads, *_HEADER_FLAGS)
    merged["unskippable"] = next((shape.unskippable for shape in shapes if shape.unskippable), None)
    merged["keeps"] = frozenset.intersection(*(shape.keeps for shape in shapes))
    merged["repeats"] = frozenset.union(*(shape.repeats for shape in shapes))
    merged["count"] = _merge_counts([shape.count for shape in shapes])
    if merged["bookkeeping"] is None:
        reason = "its body advances different things in different uses, so no one edit keeps them all right"
        merged.update(bookkeeping=shapes[0].bookkeeping, unskippable=merged["unskippable"] or reason, count=None)
    bodies = [shape.body for shape in shapes]
    if agreed(body and body.after_header for body in bodies):
        merged["body"] = Body(**_merged(bodies))
    return Shape(**merged)


def agreed(values: Iterable[T]) -> T | None:
    """Return the value that all are equal to, or None if they differ."""
    first, *others = values
    return first if all(other == first for other in others) else None


def _merged(items: Sequence[Any], *warnings: str) -> dict[str, Any]:
    """Return the fields on which dataclasses agree. A flag is set if all have it; one of `warnings`, if any has."""
    merged = {}
    for field in fields(items[0]):
        combine = any if field.name in warnings else all if field.type is bool else agreed
        merged[field.name] = combine([getattr(item, field.name) for item in items])
    return merged


def _merge_counts(counts: list[Count | None]) -> Count | None:
    essential = attrgetter("index", "value", "op", "bound", "step", "upward", "pointer", "pure", "cast")
    if not agreed(count and essential(count) for count in counts):
        return None
    merged = _merged(counts, "may_fill_range", "may_stall")
    # A wider type gives the same distances, unless they rely on wrapping at 32 bits.
    if merged["unsigned"] is None and (merged["op"] == "!=" or merged["cast"]):
        return None
    merged["unsigned"] = max((count.unsigned for count in counts if count), key=len)
    return Count(**merged)
