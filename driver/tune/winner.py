"""What is worth knowing about a winner beside its figures: what each edit adds, its worst region, and warnings."""

import math
from collections.abc import Iterator

from looppunch.driver.build.inputs import Input
from looppunch.driver.model.region import Region
from looppunch.driver.model.result import Contribution
from looppunch.driver.model.settings import SETTINGS
from looppunch.driver.report import wording
from looppunch.driver.search.evaluator import Variant
from looppunch.driver.storage.variants import in_order
from looppunch.driver.tune.confirm import Confirmer
from looppunch.driver.tune.records import Measurement, Record
from looppunch.driver.tune.summary import finite
from looppunch.driver.tune.verdict import Criteria


class WinnerFindings:
    def __init__(self, confirmer: Confirmer) -> None:
        self.contributions: list[Contribution] = []
        self._confirmer, self._budget = confirmer, confirmer.budget
        self._unseen: list[str] = []  # the edits without which no error is different

    @property
    def worst_region(self) -> Region | None:
        best = self._confirmer.best
        return wording.worst_region_of(best.train.region, best.test.region if best.test else None) if best else None

    @property
    def worst_input(self) -> Input | None:
        """The input to look at: that with the worst region, or else with the largest error."""
        best, region = self._confirmer.best, self.worst_region
        errors = best.train.errors | (best.test.errors if best.test else {}) if best else {}
        return max(errors, key=lambda given: (bool(region and region.input == given.name), errors[given]), default=None)

    def measure(self, *, timed: bool) -> None:
        """Find the best variant's worst region, and measure it without each edit, as far as the budget allows."""
        if not (best := self._confirmer.best):
            return
        evaluator = self._confirmer.evaluators[best.choices]
        project, edits = evaluator.session.project, in_order(best.variant)
        rests = [best.variant - {each} for each in edits]
        with evaluator.stage("screening", "Measuring the best without each edit"):
            is_same = evaluator.session.each(lambda rest: self._has_same_errors(best, rest), rests)
            self._unseen = [str(edit) for edit, same in zip(edits, is_same, strict=True) if same]
            if project.config.accuracy.has_regions and self._can_afford(len(project.inputs)):
                for measured, inputs in ((best.train, project.train), (best.test, project.test)):
                    if measured and not measured.regions:
                        measured.regions = evaluator.measurer.errors(best.variant, Criteria(region=math.inf), inputs)[
                            0
                        ].regions
            if len(edits) > 1 and self._can_afford(len(edits) * len(project.train)):
                is_timed = timed and len(edits) <= SETTINGS.also_timed
                found = evaluator.session.each(lambda rest: self._without(best, rest, timed=is_timed), rests)
                self.contributions = [
                    Contribution(perforation=str(edit), **figures) for edit, figures in zip(edits, found, strict=True)
                ]

    def _can_afford(self, runs: int) -> bool:
        return self._budget.left() > SETTINGS.reserve_factor * runs * self._budget.a_run()

    def _has_same_errors(self, best: Record, rest: Variant) -> bool:
        evaluator = self._confirmer.evaluators[best.choices]
        return all(
            evaluator.measurer.errors(rest, Criteria(), [given], own=False)[0].errors[given] == best.train.errors[given]
            for given in sorted(best.train.errors, key=lambda given: -best.train.errors[given])
        )

    def _without(self, best: Record, rest: Variant, *, timed: bool) -> dict[str, float | None]:
        evaluator, train = (
            self._confirmer.evaluators[best.choices],
            self._confirmer.evaluators[best.choices].session.project.train,
        )
        record = evaluator.record(rest, *evaluator.measurer.errors(rest, Criteria(), train, own=False))
        if timed and record.train.within and self._budget.left() > SETTINGS.also_timed * self._budget.a_finalist():
            evaluator.measurer.time(rest, measured := Measurement(), train, "search")
            record.train.speed = measured.speed
        uncounted = max(0, 1 / best.speedup - (best.work or 1))  # time that no loop explains, such as input and output
        return {
            "error_without": finite(record.train.error),
            "work_gain": (record.work + uncounted) / (best.work + uncounted) if record.work and best.work else None,
            "speedup_without": record.speedup if record.train.speed else None,
        }

    def warnings(self) -> Iterator[str]:
        if not (best := self._confirmer.best):
            return
        yield from best.clearance.caveats if best.clearance else ()
        yield from self._local_damage(best)
        if self._unseen:
            yield (
                f"No training input shows any error from {', '.join(self._unseen)}. Either that work is never needed, "
                "or these inputs and [accuracy] miss what it does: read the diff, and add an input on which it matters."
            )
        if self._confirmer.evaluators[best.choices].risk(best) >= 1 and best.variant:
            yield "What was found leaves no margin under the bound, so it may pass it on other inputs."
        if best.train.load > SETTINGS.noise:
            yield (
                f"Other work took {best.train.load:.0%} of the machine while the best variant was timed, so its "
                "speedup may not hold on a quiet one. Stop that work, and run `looppunch check best`."
            )
        elif best.train.speed and best.train.speed.high / best.train.speed.low > 1 + SETTINGS.noise:
            yield (
                "The machine is noisy, so the best variant's interval is wide. Stop other work and tune again, "
                'raise max_pairs, or set clock = "instructions" under [measure].'
            )

    def _local_damage(self, best: Record) -> Iterator[str]:
        """Warn of a region that is far worse than both the mean and the bound, unless the config limits regions."""
        region, criteria = self.worst_region, self._confirmer.criteria
        usual = max(best.train.error, 3 / 4 * criteria.bound)
        describe = self._confirmer.evaluators[best.choices].session.config.accuracy.describe
        if region and not criteria.region and region.error > SETTINGS.local_damage * usual:
            yield (
                f"The best variant's damage is local: {wording.place_of_region(region)} has {describe(region.error)}, "
                f"where the mean is {describe(best.train.error)}. Look at it. To limit it, set `region` under "
                "[accuracy]."
            )
