"""How repairs take part in an edit.

The package `repairs` has three functions. `analyse(study)` looks at one site while its tree is at hand, and returns
findings that can be pickled and compared, or None. `offers(findings, shape, strategy)` gets the distinct findings of
all a loop's sites, and returns the sets of repairs that fit. `emit(findings, frame)` returns what the chosen set
adds to the edit.
"""

import importlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, Protocol, cast

from looppunch.rewriter.bookkeeping import Bookkeeping
from looppunch.rewriter.counting import Counted
from looppunch.rewriter.shape import Shape
from looppunch.rewriter.site import Site
from looppunch.rewriter.source import Source
from looppunch.rewriter.splice import Splice


@dataclass(frozen=True)
class Study:
    """One site of a loop, with everything that the rewriter found out about it."""

    site: Site
    bookkeeping: Bookkeeping
    counted: Counted | None
    shape: Shape


@dataclass(frozen=True)
class Frame:
    """The edit that a repair adds to. Its texts are C expressions of the type `unsigned long`."""

    repairs: tuple[str, ...]
    shape: Shape
    source: Source
    name: Callable[[str], str]  # makes an identifier that is this loop's alone
    begun: str  # how many iterations have begun, skipped or not; reading it needs `Additions.guard`
    total: str | None  # a counted loop's iterations; valid in `before`, so keep it in a variable
    skips: Callable[[str, str], str]  # given k and the total, whether that iteration is skipped
    kept: Callable[[str], str] | None = None  # given the total, how many run, where a formula tells
    stride: str | None = None  # n, where one iteration in n runs
    switch: Callable[[str], str] | None = None  # in a switchable tree, which holds every repair: whether one is on


@dataclass(frozen=True)
class Additions:
    """C statements for each slot of the edit. All are in one block, which encloses the loop."""

    declarations: Sequence[str] = ()
    before: Sequence[str] = ()  # after the `for`'s first clause, before the first test
    top: Sequence[str] = ()  # at the start of each iteration that runs
    skipped: Sequence[str] = ()  # in each skipped iteration, before its bookkeeping; implies `guard`
    after: Sequence[str] = ()  # when the loop ends or breaks, but not on a return or a goto
    guard: bool = False  # visit every iteration and count it, in place of changing the step or the bounds
    flag: str | None = None  # skip nothing, but set this declared variable to whether the iteration is skipped
    splices: Sequence[Splice] = ()  # edits of the body
    preamble: Sequence[str] = ()  # directives for the top of the file; equal ones are written once


class Repairs(Protocol):
    def analyse(self, study: Study) -> Any: ...

    def offers(self, findings: Sequence[Any], shape: Shape, strategy: str) -> Sequence[tuple[str, ...]]: ...

    def emit(self, findings: Sequence[Any], frame: Frame) -> Additions: ...


@cache
def repairs() -> Repairs:
    """Imported late, since the package imports this module."""
    return cast(Repairs, importlib.import_module("looppunch.rewriter.repairs"))
