"""One bound's result, and the documents that `show`, `report` and `generate` need of it later."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from statistics import fmean
from typing import Literal

from looppunch.driver.build.inputs import Input, fresh_inputs
from looppunch.driver.execute.session import Session
from looppunch.driver.measure.run_dir import shell_line
from looppunch.driver.measure.trial import PreviewJob
from looppunch.driver.model.config import Choices
from looppunch.driver.model.result import Cost, Result, Step, Variant
from looppunch.driver.profile.callers import unrun_callers
from looppunch.driver.report.wording import PICTURES, failed_test, options, rank
from looppunch.driver.storage.variants import SavedVariant, in_order, save
from looppunch.driver.tune import summary
from looppunch.driver.tune.do_nothing import do_nothing_warning
from looppunch.driver.tune.evaluator import RecordingEvaluator
from looppunch.driver.tune.original import Original
from looppunch.driver.tune.records import Record
from looppunch.driver.tune.tuning import Plan, Tuning
from looppunch.driver.tune.verdict import Criteria
from looppunch.driver.tune.winner import WinnerFindings
from looppunch.rewriter.edit import rewrite
from looppunch.rewriter.emit.patch import unified_diff
from looppunch.rewriter.errors import Refused
from looppunch.rewriter.plain import rewrite_plainly

Stopped = Literal["budget", "interrupted"] | None

RESUME = "Run the same command again: it takes up where this one stopped."


def _from_anywhere(given: Input, root: Path) -> Input:
    """Return an input under a name that also holds in a generated tree."""
    return replace(given, name=os.path.abspath(root / given.name)) if given.path not in (None, given.name) else given


def _runs(session: Session, choices: Choices = ()) -> dict[str, str]:
    inputs = (
        _from_anywhere(each, session.root).under(choices) for each in session.project.inputs + session.project.derived
    )
    names = (each.name for each in session.project.inputs + session.project.derived)
    return {name: shell_line(session.config, given) for name, given in zip(names, inputs, strict=True)}


def empty_result(session: Session, bound: float, criteria: Criteria, plan: Plan) -> Result:
    config, project = session.config, session.project
    return Result(
        bound=bound,
        search=plan.search,
        candidates=[],
        variants=[],
        front=[],
        best=None,
        cost=Cost(seconds=0, builds=0, runs=0, valgrind_runs=0),
        error_bound=config.accuracy.to_error(bound),
        paper=plan.paper,
        min_gain=config.measure.min_gain,
        project=session.root.name,
        build=config.build,
        tests=config.tests or "",
        runs=_runs(session),
        train_inputs=[each.name for each in project.train],
        test_inputs=[each.name for each in project.test],
        accuracy=config.accuracy.model_dump(mode="json", exclude_defaults=True)
        | {"bound": bound, "over": criteria.over},
    )


def ended(result: Result, stopped: Stopped, cost: Cost) -> Result:
    """Return the result with how and when its tune ended."""
    finished = datetime.now(UTC).isoformat(timespec="seconds")
    update: dict[str, object] = {"stopped": stopped, "cost": cost, "finished": finished}
    cause = "The budget ran out" if stopped == "budget" else "The tune was interrupted"
    if stopped and result.best:
        update["warnings"] = [*result.warnings, f"{cause}; this is the best variant confirmed so far. {RESUME}"]
    elif stopped:
        known = result.advice if stopped == "budget" and any(map(failed_test, result.variants)) else []
        update["advice"] = [f"{cause} before a variant had passed every check. {RESUME}", *known]
    return result.model_copy(update=update)


class ResultBuilder:
    """Fills in `empty` from a tuning's records, at whatever point that has reached."""

    def __init__(self, original: Original, tuning: Tuning, empty: Result) -> None:
        self.tuning, self._confirmer, self._empty = tuning, tuning.confirmer, empty
        self._original, self._session = original, original.session
        self._findings = WinnerFindings(self._confirmer)
        self._pictured = self._session.project.train[0]
        self._shown: set[Record] = set()

    def explain_best(self) -> None:
        self._findings.measure(timed=not self._empty.paper)
        self._pictured = self._findings.worst_input or self._pictured

    def take_pictures(self) -> None:
        shown = [*self._confirmer.criteria.front(self._confirmer.records), *filter(None, [self._confirmer.best])]
        with self._session.phase("screening", "looking at the outputs"):
            self._session.each(self._take_pictures, list(dict.fromkeys(e for e in shown if e not in self._shown)))
        self._shown.update(shown)

    def _take_pictures(self, record: Record) -> None:
        name, store = self._save(record).id, self._session.store
        job = PreviewJob(self._original.spec(record.variant), self._pictured.under(record.choices))
        pictures = dict.fromkeys(PICTURES, b"") | self._session.scheduler.run(job)
        store.put_documents((f"picture/{title}", name, data) for title, data in pictures.items())

    def _save(self, record: Record) -> SavedVariant:
        over, firsts = self._confirmer.criteria.over, self._original.config.values()
        return save(self._original.catalog, record.variant, self._empty.bound, record.choices, over, firsts)

    @cached_property
    def _saved(self) -> dict[Record, SavedVariant]:
        return {each: self._save(each) for each in self._confirmer.records if each.variant or each.choices}

    def result(self) -> Result:
        if not self._original.is_checked:
            return self._empty.model_copy(update={"warnings": self._original.warnings})
        self._confirmer.drop_unfinished()
        confirmer, original, saved, best = self._confirmer, self._original, self._saved, self._confirmer.best
        entries = {
            record: summary.variant_entry(confirmer.evaluators[record.choices], confirmer.criteria, record, each.id)
            for record, each in saved.items()
        }
        found = {
            "variants": sorted(entries.values(), key=rank),
            "front": [saved[record].id for record in confirmer.criteria.front(saved)],
            "best": best and saved[best].id,
            "chain": [saved[record].id for record in confirmer.chain],
            "promise": confirmer.promise(),
            "options_only": confirmer.options_only and saved[confirmer.options_only].id,
            "patch_gain": confirmer.patch_gain,
            "clock": original.clock,
            "host": self._session.scheduler.machine,
            "measures": original.baselines[original.project.train[0]].reads,
            "original_seconds": fmean(original.baselines[given].wall for given in original.project.train),
            "derived_inputs": [each.name for each in original.training if each.is_derived],
            "runs_by_options": {
                options(original.config.values(each)): _runs(self._session, each)
                for each in confirmer.evaluators
                if each
            },
            "contributions": self._findings.contributions,
            "pictured": self._pictured.name,
        }
        result = self._empty.model_copy(update=found)
        searched = sorted(self.tuning.searched, key=lambda each: not best or each.measurer.choices != best.choices)
        result = self._with_search(result, searched[0], entries) if searched else result
        return result.model_copy(update={"warnings": [*original.warnings, *self._warnings(result)]})

    def _with_search(self, result: Result, evaluator: RecordingEvaluator, every: dict[Record, Variant]) -> Result:
        """Add what one search found: that of the best variant's options, or else the first."""
        targets, best, original = evaluator.targets, self._confirmer.best, self._original
        entries = {variant: every[record] for variant, record in evaluator.records.items() if record in every}
        first, trials = targets.candidates(targets.profile), summary.trials_of(evaluator)
        late = {each.target for variant, entry in entries.items() if entry.verdict == "ok" for each in variant} - {
            *first
        }
        candidates = [
            summary.candidate_entry(
                original, name, loop, summary.outcome(evaluator, name, best, entries, trials), late=name in late
            )
            for name, loop in targets.profile.loops.items()
            if name in first or name in late
        ]
        steps = [
            Step(action=n.action, perforation=str(n.perforation), variant=entries[n.variant].id, reason=n.reason)
            for n in evaluator.notes
            if n.variant in entries
        ]
        edits = in_order(best.variant) if best else []
        unrun = {str(e): unrun_callers(targets.profile, original.catalog, e.target, e.caller) for e in edits}
        found = {
            "candidates": candidates,
            "steps": steps,
            "do_nothing": evaluator.do_nothing,
            "hints": list(targets.hints()),
            "unrun_callers": {edit: callers for edit, callers in unrun.items() if callers},
            "advice": [] if best else summary.advice(evaluator, candidates, result),
        }
        return result.model_copy(update=found)

    def _warnings(self, result: Result) -> Iterator[str]:
        accuracy, bound = self._session.config.accuracy, self._confirmer.criteria.bound
        if result.do_nothing and (said := do_nothing_warning(result.do_nothing, bound, accuracy)):
            yield said
        if not fresh_inputs(self._session.project.test, self._session.project.train):
            yield (
                "There are no test inputs that differ from the training inputs, so nothing shows that the bound holds "
                "on others. List more under [inputs]."
            )
        for each in map(result.variant, result.chain):
            if (
                each.test
                and each.test.holds
                and each.test.speedup
                and each.id != result.best
                and (each.test.speedup_low or 0) <= 1
            ):
                yield f"{each.id} held the bound, but was not shown to be faster on the test inputs."
        yield from self._findings.warnings()

    def documents(self, until: float) -> Iterator[tuple[str, str, bytes]]:
        """Yield each variant, and the diffs for the report: of timed and tested variants, and of single edits.

        `diff` can make any of those again, so all but the best's are left out once the queue's clock is past `until`.
        """
        catalog, best = self._original.catalog, self._confirmer.best
        for record, saved in sorted(self._saved.items(), key=lambda each: (each[0] is not best, not each[0].retimed)):
            yield "variant", saved.id, saved.to_bytes()
            has_time = record is best or self._session.queue.now() < until
            if has_time and (record.train.speed or record.test or len(record.variant) == 1):
                with suppress(Refused):
                    yield "diff", saved.id, unified_diff(catalog.sources, rewrite(catalog, in_order(record.variant)))
                    if record.train.speed or record.test:
                        plain = rewrite_plainly(catalog, in_order(record.variant))
                        yield "plain diff", saved.id, unified_diff(catalog.sources, plain)
