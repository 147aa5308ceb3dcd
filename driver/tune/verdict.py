"""Decides from a variant's record what its verdict is, and which variants are the best and on the front."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace

from looppunch.driver.base.errors import UsageError
from looppunch.driver.model.config import Config
from looppunch.driver.model.result import DoNothing
from looppunch.driver.model.settings import SETTINGS
from looppunch.driver.model.verdict import Verdict
from looppunch.driver.search.ranking import pareto, price
from looppunch.driver.tune.records import Measurement, Record, Records


def says_little(bound: float, omitted: DoNothing) -> bool:
    """Return whether doing nothing meets a bound, or nearly does."""
    return SETTINGS.lax_bound * omitted.error < bound


@dataclass(frozen=True)
class Criteria:
    """What a variant must meet: a mean error under `bound`, each under `worst`, and a gain clear of `min_gain`.

    `region` limits the error of the worst region of any output. With an `edit_price`, each edit must gain that much.
    """

    bound: float = math.inf
    worst: float | None = None
    min_gain: float = 0
    region: float | None = None
    edit_price: float | None = None

    @classmethod
    def of(cls, config: Config, bound: float, *, prices_edits: bool = False) -> "Criteria":
        """`bound` is in the metric's own unit."""
        accuracy = config.accuracy
        try:
            worst, region = (None if x is None else accuracy.to_error(x) for x in (accuracy.worst, accuracy.region))
            edit_price = SETTINGS.edit_price * config.measure.min_gain if prices_edits else None
            return cls(accuracy.to_error(bound), worst, config.measure.min_gain, region, edit_price)
        except ValueError as error:
            raise UsageError(f"--bound: {error}") from None

    def given(self, omitted: DoNothing | None) -> "Criteria":
        """Return the criteria once the error of doing nothing is known. Near the bound, it makes edits dear."""
        is_lax = omitted and says_little(self.bound, omitted) and self.edit_price is not None
        return replace(self, edit_price=SETTINGS.unguarded_edit_price) if is_lax else self

    def is_missed(self, measured: Measurement, inputs: int) -> bool:
        """Return whether the errors so far rule a variant out, even if the remaining inputs have none."""
        is_past_worst = self.worst is not None and max(measured.errors, default=0) >= self.worst
        return sum(measured.errors) / inputs >= self.bound or is_past_worst or self.is_past_region(measured)

    def is_past_region(self, measured: Measurement) -> bool:
        return self.region is not None and measured.region is not None and measured.region.error >= self.region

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
        """Return the preferred one of the `ok` variants that have not failed on the test inputs."""
        return self.preferred(record for record in self.select(records, "ok") if not record.test or record.test.within)

    def preferred(self, records: Iterable[Record]) -> Record | None:
        """Return the fastest. Where edits have a price, one with more edits must be faster by that much."""
        chosen = None
        for record in sorted(records, key=lambda each: (len(each.variant), -each.speedup, each.train.error)):
            if not chosen or self._beats(record, chosen):
                chosen = record
        return chosen

    def _beats(self, record: Record, simpler: Record) -> bool:
        if self.edit_price is None or len(record.variant) == len(simpler.variant):
            return (record.speedup, -record.train.error) > (simpler.speedup, -simpler.train.error)
        edits = len(record.variant) - len(simpler.variant)
        added = None if record.train.errors == simpler.train.errors else record.train.error - simpler.train.error
        noise = SETTINGS.tie if record.train.speed and record.train.speed.pairs else 1
        return math.log(record.speedup / simpler.speedup / noise) > price(edits, added, self.bound, self.edit_price)
