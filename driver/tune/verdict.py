"""Decides from a variant's record what its verdict is."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from looppunch.driver.base.errors import UsageError
from looppunch.driver.build.inputs import Input
from looppunch.driver.model.accuracy import Over
from looppunch.driver.model.config import Config
from looppunch.driver.model.verdict import Verdict
from looppunch.driver.search.ranking import pareto
from looppunch.driver.search.rule import Rule
from looppunch.driver.tune.records import Measurement, Record


@dataclass(frozen=True)
class Criteria:
    """What a variant must meet: errors under `bound`, each under `worst`, and a gain clear of `min_gain`.

    The bound is on the mean, or on a `share` of the inputs. `region` limits the error of any output's worst region.
    """

    bound: float = math.inf
    worst: float | None = None
    min_gain: float = 0
    region: float | None = None
    over: Over = "each"
    share: float = 1

    @classmethod
    def of(cls, config: Config, bound: float, usual: Over | None = None) -> "Criteria":
        """`bound` is in the metric's own unit. `usual` is what it applies to, unless the config says."""
        accuracy = config.accuracy
        over = accuracy.over or (usual if accuracy.share == 1 else None) or "each"
        try:
            worst, region = (None if x is None else accuracy.to_error(x) for x in (accuracy.worst, accuracy.region))
            return cls(accuracy.to_error(bound), worst, config.measure.min_gain, region, over, accuracy.share)
        except ValueError as error:
            raise UsageError(f"--bound: {error}") from None

    def unbounded(self) -> "Criteria":
        """Return criteria under which every input runs, with the same figures."""
        return Criteria(min_gain=self.min_gain, region=self.region and math.inf)

    def excused(self, inputs: int) -> int:
        """Return how many of so many inputs may be past the bound."""
        return min(math.floor((1 - self.share) * inputs + 1e-9), inputs - 1)

    def rule(self, inputs: Sequence[Input]) -> Rule:
        independent = len({each.content for each in inputs if not each.is_derived})
        return Rule(self.bound, self.over == "mean", self.excused(len(inputs)), self.worst, independent)

    def is_missed(self, measured: Measurement, inputs: int) -> bool:
        """Return whether the errors so far rule a variant out, even if the rest of so many inputs have none."""
        return self.is_past_bound(measured, inputs) or self.is_past_worst(measured) or self.is_past_region(measured)

    def is_past_bound(self, measured: Measurement, inputs: int) -> bool:
        if self.over == "mean":
            return sum(measured.errors.values()) / inputs >= self.bound
        return sum(error >= self.bound for error in measured.errors.values()) > self.excused(inputs)

    def is_past_worst(self, measured: Measurement) -> bool:
        return self.worst is not None and max(measured.errors.values(), default=0) >= self.worst

    def is_past_region(self, measured: Measurement) -> bool:
        return self.region is not None and measured.region is not None and measured.region.error >= self.region

    def verdict(self, record: Record) -> Verdict:
        speed = record.train.speed
        if record.train.failure:
            return record.train.failure.verdict
        if not record.train.within:
            return "too-inaccurate"
        counted = record.work and not record.choices and not record.expected and 1 / record.work
        least = (speed.low if record.retimed else speed.likely) if speed else counted
        if least and least <= 1 + self.min_gain:
            return "not-faster"
        return "ok" if record.retimed and record.clearance else "unconfirmed"

    def select(self, records: Iterable[Record], verdict: Verdict) -> list[Record]:
        return [record for record in records if self.verdict(record) == verdict]

    def front(self, records: Iterable[Record]) -> list[Record]:
        """Return the `ok` variants that no other beats on both speed and error."""
        return pareto(self.select(records, "ok"), lambda record: (record.speedup, record.train.error))
