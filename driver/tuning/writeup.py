"""One bound's result, and the documents that `show`, `report` and `generate` need of it later."""

import math
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from functools import cached_property
from statistics import fmean
from typing import Literal

from looppunch.driver.building.blobs import digest_of
from looppunch.driver.measuring.desk import shell_line
from looppunch.driver.measuring.jobs import Picture
from looppunch.driver.result import Contribution, Cost, Result, Search, Step, Variant
from looppunch.driver.saved import SavedVariant, in_order, save
from looppunch.driver.search.evaluator import Variant as Perforations
from looppunch.driver.session import Session
from looppunch.driver.tuning import summary
from looppunch.driver.tuning.finish import best_of, front_of
from looppunch.driver.tuning.ledger import Ledger
from looppunch.driver.tuning.record import Record, Standard
from looppunch.rewriter.edit import rewrite
from looppunch.rewriter.patch import unified_diff
from looppunch.rewriter.spec import Refused

Stopped = Literal["budget", "interrupted"] | None

FEW_LOOPS = 3
WIDE = 0.12
RESUME = "Run the same command again: it takes up where this one stopped."


def empty_result(session: Session, bound: float, search: Search, paper: bool, stopped: Stopped) -> Result:
    config, project = session.config, session.project
    cause = "The budget ran out" if stopped == "budget" else "The tune was interrupted"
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
        stopped=stopped,
        project=session.root.name,
        finished=datetime.now(UTC).isoformat(timespec="seconds"),
        build=config.build,
        runs={each.name: shell_line(config, each) for each in project.train + project.test},
        train_inputs=[each.name for each in project.train],
        test_inputs=[each.name for each in project.test],
        accuracy=config.accuracy.model_dump(mode="json", exclude_defaults=True) | {"bound": bound},
        advice=[f"{cause} before a variant had passed every check. {RESUME}"] if stopped else [],
    )


class Writeup:
    def __init__(self, ledger: Ledger, bound: float, search: Search, paper: bool) -> None:
        self._ledger = ledger
        self._subject = ledger.subject
        self._session = ledger.subject.session
        self._bound, self._search, self._paper = bound, search, paper
        self._contributions: list[Contribution] = []

    def explain_best(self) -> None:
        """Measures the best variant without each of its loops, and takes pictures of the front."""
        ledger, best = self._ledger, best_of(self._ledger)
        with self._session.phase("screening"):
            self._session.each(self._take_pictures, front_of(ledger.having("ok")))
        if not best or len(best.variant) < 2:
            return
        aside = Ledger(self._subject, ledger.examiner, ledger.switchboard, Standard(math.inf, None, ledger.min_gain))
        rests = [best.variant - {each} for each in in_order(best.variant)]
        aside.screen(rests)
        if len(rests) <= FEW_LOOPS and not self._paper:
            aside.time(rests)
        for rest in rests:
            record, known = aside.records[rest], ledger.records.get(rest)
            speed = (known and known.train.speed) or record.train.speed
            self._contributions.append(
                Contribution(
                    perforation=str(*best.variant - rest),
                    error_without=summary.finite(record.screened.error),
                    work_gain=record.work / best.work if record.work and best.work else None,
                    speedup_without=speed.speedup if speed else None,
                )
            )

    def _take_pictures(self, record: Record) -> None:
        name, store = save(self._subject.catalog, record.variant).id, self._session.store
        job = Picture(self._subject.recipe(record.variant), self._session.project.train[0])
        stamp = digest_of(job, self._session.project.snapshot.digest, self._session.config.run).encode()
        if store.document("picture/stamp", name) != stamp:
            pictures = self._session.executor.run(job) | {"stamp": stamp}
            store.put_documents((f"picture/{title}", name, data) for title, data in pictures.items())

    @cached_property
    def _saved(self) -> dict[Perforations, SavedVariant]:
        return {variant: save(self._subject.catalog, variant, self._bound) for variant in list(self._ledger.records)}

    def result(self, stopped: Stopped) -> Result:
        ledger, subject, saved = self._ledger, self._subject, self._saved
        entries = {
            variant: summary.variant_entry(ledger, ledger.records[variant], each.id) for variant, each in saved.items()
        }
        variants, best, subjects = (
            sorted(entries.values(), key=summary.rank),
            best_of(ledger),
            summary.subjects_of(ledger),
        )
        first = subject.candidates(subject.profile)
        late = {each.loop for record in ledger.having("ok") for each in record.variant} - set(first)
        candidates = [
            summary.candidate_entry(
                subject, name, heat, summary.outcome(ledger, name, best, entries, subjects), late=name in late
            )
            for name, heat in subject.profile.loops.items()
            if name in first or name in late
        ]
        front = [entries[record.variant] for record in front_of(ledger.having("ok"))]
        empty = empty_result(self._session, self._bound, self._search, self._paper, stopped)
        advice = empty.advice or summary.advice(ledger, candidates, variants, self._paper)
        return empty.model_copy(
            update={
                "candidates": candidates,
                "variants": variants,
                "front": [each.id for each in front],
                "best": saved[best.variant].id if best else None,
                "clock": subject.clock,
                "host": self._session.executor.host,
                "measures": subject.habits[0].reads,
                "original_seconds": fmean(each.wall for each in subject.habits),
                "steps": [
                    Step(action=n.action, perforation=str(n.perforation), variant=saved[n.variant].id, reason=n.reason)
                    for n in ledger.notes
                    if n.variant in saved
                ],
                "contributions": self._contributions,
                "warnings": [
                    *subject.warnings,
                    *self._warnings(variants, entries[best.variant] if best else None, stopped),
                ],
                "advice": [] if best else advice,
            }
        )

    def _warnings(self, variants: list[Variant], best: Variant | None, stopped: Stopped) -> Iterator[str]:
        if not self._session.project.test:
            yield (
                "There are no test inputs, so nothing shows that the bound holds on others. "
                "List some under [inputs] test."
            )
        failed = [each for each in variants if each.verdict == "ok" and each.test and not each.test.holds]
        for each in sorted(failed, key=lambda each: -(each.speedup or 0))[:3]:
            assert each.test
            yield f"{each.id} ({each.speedup:.2f}×) held in training and failed on the test inputs: {each.test.reason}."
        if best and best.speedup and best.speedup_high and best.speedup_high / best.speedup > 1 + WIDE:
            yield (
                "The machine is noisy, so the best variant's interval is wide. Stop other work and add --fresh, "
                'raise max_pairs, or set clock = "instructions" under [measure].'
            )
        if stopped and best:
            cause = "The budget ran out" if stopped == "budget" else "The tune was interrupted"
            yield f"{cause}; this is the best variant confirmed so far. {RESUME}"

    def documents(self) -> Iterator[tuple[str, str, bytes]]:
        """Diffs are kept for the variants that were timed, and for single loops: what the report can show."""
        catalog = self._subject.catalog
        for variant, saved in self._saved.items():
            yield "variant", saved.id, saved.to_bytes()
            if self._ledger.records[variant].train.speed or len(variant) == 1:
                with suppress(Refused):
                    yield "diff", saved.id, unified_diff(catalog.sources, rewrite(catalog, in_order(variant)))
