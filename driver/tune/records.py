"""What has been measured of each variant under one bound, and the steps that the search took."""

import math
from dataclasses import dataclass, field
from statistics import fmean

from looppunch.driver.measure.timing import Samples, Speed
from looppunch.driver.model.region import Region
from looppunch.driver.model.verdict import Checker, Failure
from looppunch.driver.search.evaluator import Action, Variant
from looppunch.rewriter.transforms.spec import Perforation


@dataclass
class Measurement:
    """A variant's figures over one set of inputs. `errors` is by input, up to the one that decided `within`."""

    errors: list[float] = field(default_factory=list)
    failure: Failure | None = None
    within: bool = False
    speed: Speed | None = None
    samples: Samples = field(default_factory=list)
    load: float = 0  # the share of the machine that other work took during that timing
    region: Region | None = None  # the worst of any input, where regions were measured

    @property
    def error(self) -> float:
        return fmean(self.errors) if self.errors and all(map(math.isfinite, self.errors)) else math.inf

    def fail(self, failure: Failure) -> None:
        self.failure, self.within = failure, False


@dataclass
class Record:
    variant: Variant
    train: Measurement
    own_build: bool  # the errors are from the variant's own binary, not the switchable one
    kept: dict[str, float]  # the share of each hot loop's iterations that runs
    work: float | None = None  # the share of the original's instructions that is left, where it was counted
    slower: bool = False  # its runs took longer than that count explains
    partial: bool = False  # only the first of several inputs has run
    checker: Checker | None = None  # the memory checker that it has passed
    retimed: bool = False  # on fresh runs, which is the last check
    closely_timed: bool = False
    test: Measurement | None = None

    @property
    def speedup(self) -> float:
        return self.train.speed.speedup if self.train.speed else 1


@dataclass(frozen=True)
class Note:
    """The search kept or dropped `perforation`, having looked at `variant`."""

    action: Action
    perforation: Perforation
    variant: Variant
    reason: str


Records = dict[Variant, Record]
