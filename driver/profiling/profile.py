"""A profile, the candidates that it yields, and the model of work that it supports."""

import fnmatch
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from looppunch.driver.config import Loops
from looppunch.rewriter.catalog import Loop
from looppunch.rewriter.layout import Span
from looppunch.rewriter.spec import Perforation

GapKind = Literal["c-library", "outside", "uninstrumented", "lost"]

WATCHED = 100
WATCHED_SHARE = 0.0005


@dataclass(frozen=True)
class Heat:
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
class Profile:
    """Loops that ran, the largest share first. The `watched` ones make up the model of work."""

    profiler: str
    instructions: float
    loops: dict[str, Heat]
    watched: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    gaps: tuple[Gap, ...] = ()

    def work(self, kept: Mapping[str, float]) -> float:
        """The share of the original's instructions left when each watched loop runs this part of its iterations."""
        return max(1e-4, 1 + sum(self.loops[loop].own * (kept.get(loop, 1) - 1) for loop in self.watched))

    def predict(self, perforations: Iterable[Perforation], loops: Sequence[str] = ()) -> dict[str, float]:
        """The part of each watched loop's iterations that a variant leaves, if skipping changes nothing else."""
        skipped = {
            each.loop: 1 - kept_share(each, self.loops.get(each.loop, Heat(0)).trips)
            for each in sorted(perforations, key=str)
        }
        return {
            loop: math.prod(
                1 - rate * (1 if outer == loop else self.loops[loop].inside.get(outer, 0))
                for outer, rate in skipped.items()
            )
            for loop in loops or self.watched
        }


def kept_share(perforation: Perforation, trips: float) -> float:
    """The part of a loop of so many trips that still runs."""
    trips, rate = max(trips, 1), perforation.rate
    if rate is None or perforation.strategy == "cap":
        return min(1, float(rate or 1) / trips)
    if perforation.strategy == "random" or trips != round(trips):
        return max(1 - float(rate), 1 / trips)
    return math.ceil((1 - rate) * round(trips)) / trips


def loops_by_line(spans: Sequence[Span]) -> dict[int, tuple[str, ...]]:
    around: dict[int, tuple[str, ...]] = {}
    for span in sorted(spans, key=lambda span: (span.first_line, -span.last_line)):
        for line in range(span.first_line, span.last_line + 1):
            around[line] = (*around.get(line, ()), span.loop)
    return around


def matches(pattern: str, loop: Loop) -> bool:
    """A pattern is a loop, a function or macro, or a glob for files or folders."""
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


def is_wanted(loop: Loop, settings: Loops) -> bool:
    is_included = not settings.include or any(matches(pattern, loop) for pattern in settings.include)
    return is_included and not any(matches(pattern, loop) for pattern in settings.exclude)
