"""What is known of the original before any variant is tried: its baselines, its clock, and that its run loads edits."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

from looppunch.driver.base.errors import OriginalError, UsageError
from looppunch.driver.build.build_dir import ORIGINAL, BuildSpec
from looppunch.driver.build.discovery import GENERATED
from looppunch.driver.build.inputs import Input, sample_of
from looppunch.driver.execute.cache import ResultCache
from looppunch.driver.execute.session import Session
from looppunch.driver.measure.baseline import Baseline, BaselineJob
from looppunch.driver.measure.canary import CanaryJob, not_our_copy
from looppunch.driver.measure.run_dir import shell_line
from looppunch.driver.model.config import Choices
from looppunch.driver.model.settings import SETTINGS
from looppunch.driver.model.verdict import Failure
from looppunch.driver.profile.coverage import GcovProfiler
from looppunch.driver.search.evaluator import Variant
from looppunch.rewriter.edit import rewrite

USE_INSTRUCTIONS = 'set clock = "instructions" under [measure]'


class Original:
    """`warnings` gathers, once each, what the user should know beside the result.

    `valgrind_seconds` is the most that one run under Valgrind may take of a budget, or 0 where there is none. `seen`
    has the baselines so far: a tune begins on a few, and `is_checked` once it has them all.
    """

    def __init__(self, session: Session, cache: ResultCache | None = None, budget: float | None = None) -> None:
        self.session, self.project, self.config = session, session.project, session.config
        self.cache = cache or ResultCache(session)
        self.catalog = session.survey().catalog
        self.warnings: list[str] = []
        self.canary: tuple[BuildSpec, Input] | None = None  # a canary build, and an input whose run loads it
        self.valgrind_seconds = math.ceil(SETTINGS.valgrind_share * (budget or 0))
        self.seen: dict[Input, Baseline] = {}
        self.is_checked = False
        self._specs: dict[Variant, BuildSpec] = {}

    def warn(self, message: str) -> None:
        if message not in self.warnings:
            self.warnings.append(message)

    def spec(self, variant: Variant) -> BuildSpec:
        """Return how to build a variant."""
        if variant not in self._specs:
            self.use_texts(variant, rewrite(self.catalog, sorted(variant, key=str)))
        return self._specs[variant]

    def use_texts(self, variant: Variant, edited: Mapping[str, bytes]) -> None:
        """Have a variant built from these files."""
        self.use_spec(variant, BuildSpec.of(edited, self.session.workspace.blobs))

    def use_spec(self, variant: Variant, spec: BuildSpec) -> None:
        """Have a variant built in this way."""
        self._specs[variant] = spec
        self.session.trace.variants[spec.edits] = sorted(map(str, variant))

    def prove_edits_run(self, spec: BuildSpec) -> Failure | None:
        """Show that the run loads each file that `spec` edits, or raise UsageError. Return a failure to build it."""
        canary, unseen = replace(spec, canary=True), [name for name, _ in spec.edits]
        for given in self.project.inputs:
            with self.session.phase("baseline", "showing that the run loads the edits"):
                result = self.cache.get(CanaryJob(canary, given))
            if result.failure and result.failure.verdict == "build-failed":
                return result.failure
            if not (unseen := [name for name in unseen if name in result.unseen]):
                self.canary = canary, given
                return None
        raise not_our_copy(f"an edit to {unseen[0]}", result.stand_ins)

    def prove_files_run(self, targets: Collection[str]) -> list[str]:
        """Show the same for a comment added to the files of `targets`, and return their names."""
        names = sorted({self.catalog.targets[target].file for target in targets})
        edited = {name: self.catalog.sources[name] + b"\n\n/* %d */\n" % n for n, name in enumerate(names)}
        if names and (failure := self.prove_edits_run(BuildSpec.of(edited, self.session.workspace.blobs))):
            raise OriginalError(f"a comment added to the sources breaks the build: {failure.reason}.\n{failure.detail}")
        return names

    @cached_property
    def baselines(self) -> dict[Input, Baseline]:
        """By input. Raises if the output varies on any, so that no variant is blamed for that."""
        self._run_baselines(inputs := self.project.inputs + self.project.derived)
        baselines, self.is_checked = {given: self.seen[given] for given in inputs if given in self.seen}, True
        if self.cache.noise > SETTINGS.rounding_noise:
            self.warn(
                f"Two runs of the original differ by {self.config.accuracy.describe(self.cache.noise)}"
                f"{max(baselines, key=lambda given: baselines[given].noise).on}. Every error includes that much chance."
            )
        if denied := next((each.denied for each in baselines.values() if each.denied), None):
            self.warn(f"The original's run goes on without something. {denied}")
        return baselines

    def _run_baselines(self, inputs: Sequence[Input]) -> None:
        """Add these to `seen`. A derived input is left out unless the original takes it, and repeats its output."""
        first, *others = inputs = list(dict.fromkeys([self.project.train[0], *inputs]))
        self.session.progress.stage("Running the original", len(inputs))
        with self.session.phase("baseline"):
            found = [self._baseline(first), *self.session.each(self._baseline, others)]
        self.seen = self.seen | {given: each for given, each in zip(inputs, found, strict=True) if each}
        self.cache.noise = max(each.noise for each in self.seen.values())

    def _baseline(self, given: Input) -> Baseline | None:
        is_first = given == self.project.train[0]
        job = BaselineJob(ORIGINAL, given, SETTINGS.baseline_runs if is_first else 2, is_first)
        seen = self.cache.get(job)
        self.session.progress.advance()
        if self._repeats(seen):
            return seen
        if given.is_derived:
            return None
        regardless = "\nTo tune regardless, set allow_varying_output = true under [measure]."
        raise UsageError(
            f"the original's output does not repeat{given.on}, so no error can be measured.\n"
            f"  $ {shell_line(self.config, given)}\n{seen.variation}{regardless * math.isfinite(seen.noise)}"
        )

    def _repeats(self, seen: Baseline) -> bool:
        is_allowed = self.config.measure.allow_varying_output and math.isfinite(seen.noise)
        return not seen.variation or seen.noise <= SETTINGS.rounding_noise or is_allowed

    def variation_under(self, choices: Choices) -> str | None:
        """Return what differs between runs with other options, unless that is allowed."""
        seen = self.cache.get(BaselineJob(ORIGINAL, self.project.train[0].under(choices), 2, True))
        return None if self._repeats(seen) else seen.variation

    @cached_property
    def training(self) -> tuple[Input, ...]:
        """The user's training inputs, and then the derived ones that the original takes. A few get baselines."""
        if not self.is_checked:
            self._run_baselines(sample_of(self.project.train) + self.project.derived)
        return self.project.train + tuple(each for each in self.project.derived if each in self.seen)

    @property
    def is_threaded(self) -> bool:
        """Whether any baseline so far has shown threads."""
        return any(each.threaded for each in self.seen.values())

    @cached_property
    def clock(self) -> str:
        chosen, baselines = self.config.measure.clock, [self.baselines[given] for given in self.project.train]
        misses_time = any(each.misses_time for each in baselines)
        clock = chosen if chosen != "auto" else "wall" if self.is_threaded or misses_time else "cpu"
        if clock == "cpu" and misses_time:
            self.warn(
                "The original waits, or has children whose CPU time the kernel does not report, so a speedup in CPU "
                'time is more than a user would see. Set clock = "wall" under [measure].'
            )
        shortest = min(each.wall for each in baselines)
        if clock != "instructions" and shortest < SETTINGS.short_run:
            self.warn(
                f"The original runs for only {1000 * shortest:.1f} ms, so start-up and noise blur its time. "
                f"Use inputs that take 0.1 s or more, or {USE_INSTRUCTIONS}."
            )
        elif clock != "instructions" and baselines[0].jitter > SETTINGS.noise:
            self.warn(
                f"The machine is noisy: the original's time varies by {baselines[0].jitter:.0%}, so intervals are "
                f"wide and small gains go unseen. Stop other work, or {USE_INSTRUCTIONS}."
            )
        return clock

    @cached_property
    def gcov(self) -> GcovProfiler:
        return GcovProfiler(self.session.host, self.session.layouts(), self.session.jobs)

    def refusal(self, name: str) -> str | None:
        """Return why nothing can be done to a target, if that is so."""
        target = self.catalog.targets[name]
        return GENERATED if target.file in self.session.survey().generated else target.refused
