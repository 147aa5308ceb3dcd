"""What a repair is: an addition to an edit that makes up for the skipped iterations."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from looppunch.rewriter.analysis import callees
from looppunch.rewriter.analysis.footprints import handed_on
from looppunch.rewriter.analysis.library import Does
from looppunch.rewriter.analysis.shape import Shape
from looppunch.rewriter.analysis.site import Site
from looppunch.rewriter.analysis.touches import Touch
from looppunch.rewriter.analysis.tracing import Trace
from looppunch.rewriter.emit.parts import Parts
from looppunch.rewriter.emit.templates import render
from looppunch.rewriter.frontend.source import Source
from looppunch.rewriter.frontend.tree import Node


class Misfit(Exception):
    """Why a repair does not fit a loop, and the node that stands in its way."""

    def __init__(self, node: Node, reason: str) -> None:
        super().__init__(reason)
        self.node, self.reason = node, reason


def traced(site: Site, trace: Trace | None) -> Trace:
    if trace is None:
        raise Misfit(site.node, "its body has a label or a typedef, or is too large or too tangled to follow")
    return trace


def require_effects(site: Site, code: Node, allowed: Does) -> None:
    """Require that some code does no more than this, besides computing. Of the loop itself, what repeats counts."""
    for part in filter(None, (code.cond, site.step, code.stmt) if code is site.node else [code]):
        if does := callees.of_code(site.function, part).does & ~allowed:
            raise Misfit(callees.culprit(site.function, part, does), f"it {does.words}")


def require_no_state(trace: Trace, writes: Iterable[Touch]) -> None:
    """Require that no iteration reads what these writes of an earlier one left, since that may have been skipped."""
    if (read := handed_on(trace, writes)) is not None:
        raise Misfit(read, "an iteration may read what an earlier one wrote")


@dataclass(frozen=True)
class Frame:
    """The edit that repairs add to. Its texts are C expressions of the type `unsigned long`."""

    repairs: tuple[str, ...]
    shape: Shape
    source: Source
    name: Callable[[str], str]  # makes an identifier that is this target's alone
    rule: Any  # the strategy's rendered template, or in a switchable tree `runtime/repairs.c.j2`
    begun: str  # how many iterations have begun, skipped or not; valid with `Parts.counts_visits`
    counts: Any  # for a counted loop, the rendered `counts.c.j2`
    switchable: bool = False  # the tree holds every repair, and the run's setting says which are enabled

    @property
    def total(self) -> str | None:
        """A counted loop's iterations; valid in `Parts.before`."""
        return str(self.counts.total()) if self.counts else None

    def strided_count(self, parts: Parts) -> str | None:
        """Return the iterations as a signed expression that holds after the loop, if a fixed stride runs them."""
        count = self.shape.count
        is_steady = count and count.start and count.proven and not parts.counts_visits
        return str(self.counts.signed_total()) if is_steady and hasattr(self.rule, "stride") else None

    def enabled(self, repair: str) -> str:
        """Return the C condition under which a repair acts."""
        return str(self.rule.enabled(repair)) if self.switchable else "LOOPPUNCH_ON"


class Repair(ABC):
    name: str
    summary: str  # what it does, for the manual's table and for `show`
    template: str
    needs_neighbours = False  # it works from nearby iterations, and is costly enough for searches to measure it
    extrapolates = False  # it needs each computed iteration at its true position; see `repairs/trips.c.j2`
    combines_with: tuple[str, ...] = ()  # repairs that it is also offered with; its statements precede theirs
    replaces: str | None = None  # a repair of which it is a variation, so that a SPEC may have only one of them

    @staticmethod
    @abstractmethod
    def find(site: Site, trace: Trace | None) -> Any:
        """Return what the edit needs, as data that can be pickled and compared; or raise Misfit."""

    @abstractmethod
    def emit(self, found: Any, frame: Frame, parts: Parts) -> None:
        """Add the repair to an edit."""

    def words(self, found: Any) -> str:
        """Return what it does, to follow "and" in the edit's comment."""
        return f"+{self.name}: {self.summary}"

    def render(self, frame: Frame, parts: Parts, **context: object) -> Any:
        on = frame.enabled(self.name)
        context |= {"visits": parts.counts_visits, "strided": frame.strided_count(parts)}
        return render(self.template, frame=frame, name=frame.name, on=on, **context)
