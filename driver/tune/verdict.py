"""Decides from a variant's record what its verdict is, and which variants are the best and on the front."""

import math
from dataclasses import dataclass

from looppunch.driver.base.errors import UsageError
from looppunch.driver.model.config import Config
from looppunch.driver.model.verdict import Verdict
from looppunch.driver.search.ranking import pareto
from looppunch.driver.tune.records import Record, Records


@dataclass(frozen=True)
class Criteria:
    """What a variant must meet: a mean error under `bound`, each under `worst`, and a gain clear of `min_gain`."""

    bound: float = math.inf
    worst: float | None = None
    min_gain: float = 0

    @classmethod
    def of(cls, config: Config, bound: float) -> "Criteria":
        """`bound` is in the metric's own unit."""
        accuracy = config.accuracy
        try:
            worst = None if accuracy.worst is None else accuracy.to_error(accuracy.worst)
            return cls(accuracy.to_error(bound), worst, config.measure.min_gain)
        except ValueError as error:
            raise UsageError(f"--bound: {error}") from None

    def is_missed(self, errors: list[float], inputs: int) -> bool:
        """Return whether the errors so far rule a variant out, even if the remaining inputs have none."""
        return sum(errors) / inputs >= self.bound or (self.worst is not None and max(errors, default=0) >= self.worst)

    def verdict(self, record: Record) -> Verdict:
        speed = record.train.speed
        if record.train.failure:
            return record.train.failure.verdict
        if not record.train.within:
            return "too-inaccurate"
        least = (speed.low if record.retimed else speed.likely) if speed else record.work and 1 / record.work
        if least and least <= 1 + self.min_gain:
            return "not-faster"
        return "ok" if record.retimed and record.checker else "unconfirmed"

    def select(self, records: Records, verdict: Verdict) -> list[Record]:
        return [record for record in list(records.values()) if self.verdict(record) == verdict]

    def front(self, records: Records) -> list[Record]:
        """Return the `ok` variants that no other beats on both speed and error."""
        return pareto(self.select(records, "ok"), lambda record: (record.speedup, record.train.error))

    def best(self, records: Records) -> Record | None:
        """Return the fastest `ok` variant that has not failed on the test inputs."""
        holding = [record for record in self.select(records, "ok") if not record.test or record.test.within]
        return max(holding, key=lambda record: (record.speedup, -record.train.error), default=None)
