"""One bound's result, and the documents that `show`, `report` and `generate` need of it later."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from statistics import fmean
from typing import Literal

from looppunch.driver.base.blobs import digest_of
from looppunch.driver.build.project import Input
from looppunch.driver.execute.session import Session
from looppunch.driver.measure.run_dir import shell_line
from looppunch.driver.measure.trial import PreviewJob
from looppunch.driver.model.result import Contribution, Cost, Result, Search, Step, Variant
from looppunch.driver.model.settings import SETTINGS
from looppunch.driver.report import wording
from looppunch.driver.report.wording import PICTURES, rank
from looppunch.driver.search.evaluator import Variant as Perforations
from looppunch.driver.storage.variants import SavedVariant, in_order, save
from looppunch.driver.tune import summary
from looppunch.driver.tune.do_nothing import do_nothing_warning
from looppunch.driver.tune.evaluator import RecordingEvaluator
from looppunch.driver.tune.records import Record
from looppunch.driver.tune.verdict import Criteria
from looppunch.rewriter.edit import rewrite
from looppunch.rewriter.emit.patch import unified_diff
from looppunch.rewriter.errors import Refused

Stopped = Literal["budget", "interrupted"] | None

RESUME = "Run the same command again: it takes up where this one stopped."


def _from_anywhere(given: Input, root: Path) -> Input:
    """Return an input under a name that also holds in a generated tree."""
    return replace(given, name=os.path.abspath(root / given.name)) if given.path not in (None, given.name) else given


def empty_result(session: Session, bound: float, search: Search, paper: bool) -> Result:
    config, project = session.config, session.project
    return Result(
        bound=bound,
        search=search,
        candidates=[],
        variants=[],
        front=[],
        best=None,
        cost=Cost(seconds=0, builds=0, runs=0, valgrind_runs=0),
        error_bound=config.accuracy.to_error(bound),
        paper=paper,
        min_gain=config.measure.min_gain,
        project=session.root.name,
        build=config.build,
        runs={each.name: shell_line(config, _from_anywhere(each, session.root)) for each in project.inputs},
        train_inputs=[each.name for each in project.train],
        test_inputs=[each.name for each in project.test],
        accuracy=config.accuracy.model_dump(mode="json", exclude_defaults=True) | {"bound": bound},
    )


def ended(result: Result, stopped: Stopped, cost: Cost) -> Result:
    """Return the result with how and when its tune ended."""
    finished = datetime.now(UTC).isoformat(timespec="seconds")
    update: dict[str, object] = {"stopped": stopped, "cost": cost, "finished": finished}
    cause = "The budget ran out" if stopped == "budget" else "The tune was interrupted"
    if stopped and result.best:
        update["warnings"] = [*result.warnings, f"{cause}; this is the best variant confirmed so far. {RESUME}"]
    elif stopped:
        update["advice"] = [f"{cause} before a variant had passed every check. {RESUME}"]
    return result.model_copy(update=update)


class ResultBuilder:
    """Fills in `empty` from an evaluator's records, at whatever point its search has reached."""

    def __init__(self, evaluator: RecordingEvaluator, empty: Result) -> None:
        self._evaluator, self._empty = evaluator, empty
        self._original, self._session = evaluator.original, evaluator.session
        self._records, self._criteria = evaluator.records, evaluator.criteria
        self._contributions: list[Contribution] = []
        self._pictured = self._session.project.train[0]

    def explain_best(self) -> None:
        """Find the best variant's worst region, take pictures of the front, and measure the best without each edit."""
        best = self._criteria.best(self._records)
        with self._session.phase("screening", "looking at the outputs"):
            if best and self._session.config.accuracy.has_regions:
                self._find_regions(best)
            self._session.each(self._take_pictures, self._criteria.front(self._records))
        if not best or len(best.variant) < 2:
            return
        unbounded = RecordingEvaluator(self._evaluator.measurer, Criteria(min_gain=self._criteria.min_gain))
        unbounded.caption = "the best without each edit"
        rests = {each: best.variant - {each} for each in in_order(best.variant)}
        screened = unbounded.screen(list(rests.values()))
        if len(rests) <= SETTINGS.timed_contributions and not self._empty.paper:
            unbounded.time(list(rests.values()))
        uncounted = max(0, 1 / best.speedup - (best.work or 1))  # time that no loop explains, such as input and output
        for (perforation, rest), without in zip(rests.items(), screened, strict=True):
            record, known = unbounded.records[rest], self._records.get(rest)
            speed = (known and known.train.speed) or record.train.speed
            gain = (record.work + uncounted) / (best.work + uncounted) if record.work and best.work else None
            self._contributions.append(
                Contribution(
                    perforation=str(perforation),
                    error_without=summary.finite(without.error),
                    work_gain=gain,
                    speedup_without=speed.speedup if speed else None,
                )
            )

    def _find_regions(self, best: Record) -> None:
        project = self._session.project
        for measured, inputs in ((best.train, project.train), (best.test, project.test)):
            if measured and not measured.region:
                again = self._evaluator.measurer.errors(best.variant, Criteria(region=math.inf), inputs)
                measured.region = again.region
        if region := wording.worst_region_of(best.train.region, best.test.region if best.test else None):
            self._pictured = next(each for each in project.inputs if each.name == region.input)

    def _take_pictures(self, record: Record) -> None:
        name, store, project = (
            save(self._original.catalog, record.variant).id,
            self._session.store,
            self._session.project,
        )
        job = PreviewJob(self._original.spec(record.variant), self._pictured)
        regions = project.config.accuracy.has_regions and project.config.accuracy.metric
        stamp = digest_of(job.spec.edits, job.given.name, project.snapshot.digest, project.config.run, regions).encode()
        if store.document("picture/stamp", name) != stamp:
            pictures = dict.fromkeys(PICTURES, b"") | self._session.scheduler.run(job) | {"stamp": stamp}
            store.put_documents((f"picture/{title}", name, data) for title, data in pictures.items())

    @cached_property
    def _saved(self) -> dict[Perforations, SavedVariant]:
        return {variant: save(self._original.catalog, variant, self._empty.bound) for variant in list(self._records)}

    def result(self) -> Result:
        evaluator, original, saved = self._evaluator, self._original, self._saved
        entries = {v: summary.variant_entry(evaluator, self._records[v], each.id) for v, each in saved.items()}
        variants, best = sorted(entries.values(), key=rank), self._criteria.best(self._records)
        first, trials = original.candidates(original.profile), summary.trials_of(evaluator)
        late = {each.target for record in evaluator.having("ok") for each in record.variant} - set(first)
        candidates = [
            summary.candidate_entry(
                original, name, loop, summary.outcome(evaluator, name, best, entries, trials), late=name in late
            )
            for name, loop in original.profile.loops.items()
            if name in first or name in late
        ]
        steps = [
            Step(action=n.action, perforation=str(n.perforation), variant=saved[n.variant].id, reason=n.reason)
            for n in evaluator.notes
            if n.variant in saved
        ]
        return self._empty.model_copy(
            update={
                "candidates": candidates,
                "variants": variants,
                "front": [saved[record.variant].id for record in self._criteria.front(self._records)],
                "best": saved[best.variant].id if best else None,
                "clock": original.clock,
                "host": self._session.scheduler.machine,
                "measures": original.baselines[0].reads,
                "original_seconds": fmean(each.wall for each in original.baselines),
                "steps": steps,
                "contributions": self._contributions,
                "pictured": self._pictured.name,
                "warnings": [*original.warnings, *self._warnings(variants, best)],
                "advice": [] if best else summary.advice(evaluator, candidates, variants, self._empty.paper),
            }
        )

    def _warnings(self, variants: list[Variant], best: Record | None) -> Iterator[str]:
        accuracy = self._session.config.accuracy
        if (omitted := self._empty.do_nothing) and (
            said := do_nothing_warning(omitted, self._criteria.bound, accuracy)
        ):
            yield said
        if not self._session.project.test:
            yield (
                "There are no test inputs, so nothing shows that the bound holds on others. "
                "List some under [inputs] test."
            )
        failed = [each for each in variants if each.verdict == "ok" and each.test and not each.test.holds]
        for each in sorted(failed, key=lambda each: -(each.speedup or 0))[:3]:
            assert each.test
            yield f"{each.id} ({each.speedup:.2f}×) held in training and failed on the test inputs: {each.test.reason}."
        if best:
            yield from self._local_damage(best)
            yield from self._untested_edits(best)
        if best and best.train.load > SETTINGS.busy_machine:
            yield (
                f"Other work took {best.train.load:.0%} of the machine while the best variant was timed, so its "
                "speedup may not hold on a quiet one. Stop that work, and run `looppunch check best` or add --fresh."
            )
        elif best and best.train.speed and best.train.speed.high / best.speedup > 1 + SETTINGS.wide_interval:
            yield (
                "The machine is noisy, so the best variant's interval is wide. Stop other work and add --fresh, "
                'raise max_pairs, or set clock = "instructions" under [measure].'
            )

    def _local_damage(self, best: Record) -> Iterator[str]:
        """Warn of a region that is far worse than both the mean and the bound, unless the config limits regions."""
        region = wording.worst_region_of(best.train.region, best.test.region if best.test else None)
        usual, accuracy = max(best.train.error, 3 / 4 * self._criteria.bound), self._session.config.accuracy
        if region and not self._criteria.region and region.error > SETTINGS.local_damage * usual:
            yield (
                f"The best variant's damage is local: {wording.place_of_region(region)} has "
                f"{accuracy.describe(region.error)}, where the mean is {accuracy.describe(best.train.error)}. "
                "Look at it, and to limit it, set `region` under [accuracy]."
            )

    def _untested_edits(self, best: Record) -> Iterator[str]:
        """Warn of the edits without which the error is just the same."""
        without = {each.perforation: each.error_without for each in self._contributions}
        without |= {str(each): 0 for each in best.variant if len(best.variant) == 1}
        if edits := [edit for edit, error in without.items() if error == best.train.error]:
            yield (
                f"No training input shows any error from {', '.join(edits)}. Either that work is never needed, or "
                "these inputs and [accuracy] miss what it does: read the diff, and add an input on which it matters."
            )

    def documents(self) -> Iterator[tuple[str, str, bytes]]:
        """Yield each variant, and the diffs that the report can show: of timed variants, and of single edits."""
        catalog = self._original.catalog
        for variant, saved in self._saved.items():
            yield "variant", saved.id, saved.to_bytes()
            if self._records[variant].train.speed or len(variant) == 1:
                with suppress(Refused):
                    yield "diff", saved.id, unified_diff(catalog.sources, rewrite(catalog, in_order(variant)))
