"""A profile, the candidates that it yields, and the model of work that it supports."""

import fnmatch
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from looppunch.driver.model.config import Loops
from looppunch.rewriter.catalog import Target
from looppunch.rewriter.frontend.layout import Span
from looppunch.rewriter.transforms.spec import Perforation

GapKind = Literal["c-library", "outside", "uninstrumented", "lost"]


@dataclass(frozen=True)
class LoopProfile:
    """One loop over all training inputs. `share` includes what it calls; `own` leaves other watched loops out."""

    share: float
    entries: int = 0
    iterations: int = 0
    own: float = 0
    inside: dict[str, float] = field(default_factory=dict)

    @property
    def trips(self) -> float:
        return self.iterations / max(self.entries, 1)


@dataclass(frozen=True)
class Gap:
    """A share of the run's instructions that lies outside the profiled code, with its costliest functions."""

    kind: GapKind
    binary: str
    share: float
    functions: tuple[str, ...]


@dataclass(frozen=True)
class DataCheck:
    """A check of a loop's data that ends in an error."""

    where: str


@dataclass(frozen=True)
class Profile:
    """Loops that ran, the largest share first. The `watched` ones make up the model of work.

    An `if` that tests a setting counts as a loop of one iteration. `branches` has the value that each one's condition
    always had, or None if it had both. `checks` has the watched loops that check their data, and `ran` the ids of the
    functions that ran; only gcov gives these.
    """

    profiler: str
    instructions: float
    loops: dict[str, LoopProfile]
    watched: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    gaps: tuple[Gap, ...] = ()
    branches: dict[str, bool | None] = field(default_factory=dict)
    checks: dict[str, DataCheck] = field(default_factory=dict)
    ran: tuple[str, ...] = ()

    def work(self, kept: Mapping[str, float]) -> float:
        """Return the share of instructions left when each watched loop runs this part of its iterations."""
        return max(1e-4, 1 + sum(self.loops[loop].own * (kept.get(loop, 1) - 1) for loop in self.watched))

    def predict(self, perforations: Iterable[Perforation], loops: Sequence[str] = ()) -> dict[str, float]:
        """Return the part of each watched loop's iterations that a variant leaves, if skipping changes nothing else."""
        skipped = {
            each.target: 1 - each.kept_share(self.loops.get(each.target, LoopProfile(0)).trips)
            for each in sorted(perforations, key=str)
        }
        return {
            loop: math.prod(
                1 - rate * (1 if outer == loop else self.loops[loop].inside.get(outer, 0))
                for outer, rate in skipped.items()
            )
            for loop in loops or self.watched
        }


def loops_by_line(spans: Sequence[Span]) -> dict[int, tuple[str, ...]]:
    around: dict[int, tuple[str, ...]] = {}
    for span in sorted(spans, key=lambda span: (span.first_line, -span.last_line)):
        for line in range(span.first_line, span.last_line + 1):
            around[line] = (*around.get(line, ()), span.loop)
    return around


def matches(pattern: str, loop: Target) -> bool:
    """Return whether `pattern` names the loop, its function or macro, or by a glob its file or folder."""
    pattern = pattern.replace("\\", "/").removeprefix("./")
    parts = loop.file.split("/")
    places = [f"{file}:{loop.line}{column}" for file in (loop.file, parts[-1]) for column in ("", f":{loop.column}")]
    names = [
        loop.function or "",
        *loop.functions,
        loop.macro or "",
        parts[-1],
        *("/".join(parts[: n + 1]) for n in range(len(parts))),
    ]
    return pattern in places + names or any(fnmatch.fnmatchcase(name, pattern.rstrip("/")) for name in names if name)


def is_wanted(loop: Target, settings: Loops) -> bool:
    is_included = not settings.include or any(matches(pattern, loop) for pattern in settings.include)
    return is_included and not any(matches(pattern, loop) for pattern in settings.exclude)
