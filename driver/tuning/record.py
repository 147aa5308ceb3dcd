"""What has been found out about one variant under one bound, and the verdict that follows from it."""

import math
from dataclasses import dataclass, field
from statistics import fmean
from typing import Literal

from looppunch.driver.measuring.jobs import Failure
from looppunch.driver.measuring.timing import Samples, Speed
from looppunch.driver.result import Verdict
from looppunch.driver.search.evaluator import Screened, Variant

Checker = Literal["valgrind", "sanitizers"]


@dataclass(frozen=True)
class Standard:
    """What a variant must meet: a mean error under `bound`, each under `worst`, and a gain clear of `min_gain`."""

    bound: float
    worst: float | None
    min_gain: float

    def is_missed(self, errors: list[float], inputs: int) -> bool:
        """Whether the errors so far rule it out, even if the remaining inputs have none."""
        return sum(errors) / inputs >= self.bound or (self.worst is not None and max(errors, default=0) >= self.worst)


@dataclass
class Measured:
    """Figures over one set of inputs."""

    errors: list[float] = field(default_factory=list)
    failure: Failure | None = None
    within: bool = False
    speed: Speed | None = None
    samples: Samples = field(default_factory=list)

    @property
    def error(self) -> float:
        return fmean(self.errors) if self.errors and all(map(math.isfinite, self.errors)) else math.inf

    def fail(self, failure: Failure) -> None:
        self.failure, self.within = failure, False


@dataclass
class Record:
    """`own_build` says that the errors are from the variant's own binary. `retimed` is set when all checks are done."""

    variant: Variant
    train: Measured
    own_build: bool
    kept: dict[str, float]
    work: float | None  # counted, not predicted
    slower: bool
    is_work_enough: bool  # to admit a slight gain without timing it
    checker: Checker | None = None
    retimed: bool = False
    closely_timed: bool = False
    test: Measured | None = None

    @property
    def screened(self) -> Screened:
        error = math.inf if self.train.failure else self.train.error
        work = self.work if self.is_work_enough else None
        return Screened(self.train.within, error, tuple(self.train.errors), work, self.kept, self.slower)

    @property
    def speedup(self) -> float:
        return self.train.speed.speedup if self.train.speed else 1

    def verdict(self, standard: Standard) -> Verdict:
        speed = self.train.speed
        if self.train.failure:
            return self.train.failure.verdict
        if not self.train.within:
            return "too-inaccurate"
        least = (speed.low if self.retimed else speed.likely) if speed else self.work and 1 / self.work
        if least and least <= 1 + standard.min_gain:
            return "not-faster"
        return "ok" if self.retimed and self.checker else "unconfirmed"
