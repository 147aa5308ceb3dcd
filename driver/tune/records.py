"""What has been measured of each variant under one bound, and the steps that the search took."""

import math
from dataclasses import dataclass, field
from statistics import fmean

from looppunch.driver.build.inputs import Input
from looppunch.driver.measure.timing import Pair, Speed
from looppunch.driver.measure.trial import TrialResult
from looppunch.driver.model.accuracy import Figure
from looppunch.driver.model.config import Choices
from looppunch.driver.model.region import Region
from looppunch.driver.model.verdict import Checker, Failure
from looppunch.driver.search.evaluator import Action, Variant
from looppunch.rewriter.transforms.spec import Perforation


@dataclass
class Measurement:
    """A variant's figures over one set of inputs. `errors` has the inputs that ran, up to one that settled `within`."""

    errors: dict[Input, float] = field(default_factory=dict)
    failure: Failure | None = None
    within: bool = False
    speed: Speed | None = None
    samples: dict[Input, list[Pair]] = field(default_factory=dict)
    load: float = 0  # the share of the machine that other work took during that timing
    regions: dict[Input, Region] = field(default_factory=dict)  # each input's worst, where regions were measured
    figures: dict[Input, tuple[Figure, ...]] = field(default_factory=dict)

    @property
    def error(self) -> float:
        """The mean over the user's own inputs, or over the derived ones where only those ran."""
        own = [error for given, error in self.errors.items() if not given.is_derived] or list(self.errors.values())
        return fmean(own) if own and all(map(math.isfinite, self.errors.values())) else math.inf

    @property
    def region(self) -> Region | None:
        return max(self.regions.values(), key=lambda region: region.error, default=None)

    @property
    def measures(self) -> list[Figure]:
        """Each measure's figure on the input where it is worst."""
        by_measure = zip(*filter(None, self.figures.values()), strict=False)
        return [max(figures, key=lambda figure: figure.error) for figures in by_measure]

    def add(self, given: Input, run: TrialResult) -> None:
        self.errors[given], self.figures[given] = run.error, run.figures
        self.regions |= {given: run.region} if run.region else {}
        self.failure = self.failure or run.failure

    def fail(self, failure: Failure) -> None:
        self.failure, self.within = failure, False


@dataclass(frozen=True)
class Clearance:
    """The gates that a variant has passed, and what they could not check."""

    gates: tuple[str, ...] = ()
    caveats: tuple[str, ...] = ()

    @property
    def checker(self) -> Checker | None:
        return "valgrind" if "valgrind" in self.gates else "sanitizers" if "sanitizers" in self.gates else None


@dataclass(eq=False)
class Record:
    variant: Variant
    choices: Choices
    train: Measurement
    own_build: bool  # the errors are from the variant's own binary, not the switchable one
    work: float | None = None  # the share of the original's instructions that is left, where it was counted
    slower: bool = False  # its runs took longer than that count explains
    partial: bool = False  # it is within the bound so far, but some inputs have not run
    expected: float | None = None  # its speedup as the search knows it, if the search offers it for the chain
    passed_valgrind: bool = False
    clearance: Clearance | None = None  # from all the gates, on all their inputs
    retimed: bool = False  # on fresh runs, which is the last check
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
