"""What is known of the original before any variant is tried: its baselines, its profile, and the candidates."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Literal

from looppunch.driver.base.errors import OriginalError, UsageError
from looppunch.driver.build.build_dir import ORIGINAL, BuildSpec
from looppunch.driver.build.discovery import GENERATED
from looppunch.driver.execute.cache import ResultCache
from looppunch.driver.execute.session import Session
from looppunch.driver.measure.baseline import Baseline, BaselineJob
from looppunch.driver.measure.canary import CanaryJob, not_our_copy
from looppunch.driver.measure.run_dir import shell_line
from looppunch.driver.model.settings import SETTINGS
from looppunch.driver.model.verdict import Failure
from looppunch.driver.profile.callers import partial_callers
from looppunch.driver.profile.callgrind import profile_with_callgrind
from looppunch.driver.profile.coverage import GcovProfiler
from looppunch.driver.profile.model import Profile, is_wanted, matches
from looppunch.driver.search.evaluator import Variant
from looppunch.driver.search.space import singles_of
from looppunch.rewriter.edit import rewrite
from looppunch.rewriter.transforms.registry import STRATEGIES, Offer
from looppunch.rewriter.transforms.spec import Perforation

Profiler = Literal["gcov", "callgrind"]

CALLERS = "@"  # in `ban`, it stands for every edit that is limited to a caller
USE_INSTRUCTIONS = 'set clock = "instructions" under [measure]'


class Original:
    """`warnings` gathers, once each, what the user should know beside the result. No search changes the `pins`."""

    def __init__(self, session: Session, cache: ResultCache | None = None) -> None:
        self.pins: Variant = frozenset()
        self.session, self.project, self.config = session, session.project, session.config
        self.cache = cache or ResultCache(session)
        self.catalog = session.survey().catalog
        self.warnings: list[str] = []
        self.canary: BuildSpec | None = None  # a canary build that the run has been shown to load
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
        self._specs[variant] = BuildSpec.of(edited, self.session.workspace.blobs)
        self.session.trace.variants[self._specs[variant].edits] = sorted(map(str, variant))

    def prove_edits_run(self, spec: BuildSpec) -> Failure | None:
        """Show that the run loads each file that `spec` edits, or raise UsageError. Return a failure to build it."""
        canary, unseen = replace(spec, canary=True), [name for name, _ in spec.edits]
        for given in self.project.inputs:
            with self.session.phase("baseline", "showing that the run loads the edits"):
                result = self.cache.get(CanaryJob(canary, given))
            if result.failure and result.failure.verdict == "build-failed":
                return result.failure
            if not (unseen := [name for name in unseen if name in result.unseen]):
                self.canary = canary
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
    def baselines(self) -> list[Baseline]:
        """By training input. Raises if the output varies on any input, so that no variant is blamed for that."""
        self.session.progress.stage("Running the original", len(self.project.inputs))
        baselines = []
        for number, given in enumerate(self.project.inputs):
            with self.session.phase("baseline"):
                seen = self.cache.get(BaselineJob(ORIGINAL, given, 2 if number else SETTINGS.baseline_runs, not number))
            self.session.progress.advance()
            baselines.append(seen)
            if not seen.variation or seen.noise <= SETTINGS.rounding_noise:
                continue
            if not self.config.measure.allow_varying_output or math.isinf(seen.noise):
                regardless = "\nTo tune regardless, set allow_varying_output = true under [measure]."
                raise UsageError(
                    f"the original's output does not repeat{given.on}, so no error can be measured.\n"
                    f"  $ {shell_line(self.config, given)}\n{seen.variation}{regardless * math.isfinite(seen.noise)}"
                )
            self.warn(
                f"Two runs of the original differ by {self.config.accuracy.describe(seen.noise)}{given.on}. "
                "Every error includes that much chance."
            )
        return baselines[: len(self.project.train)]

    @cached_property
    def clock(self) -> str:
        chosen, baselines = self.config.measure.clock, self.baselines
        clock = chosen if chosen != "auto" else "wall" if any(each.threaded for each in baselines) else "cpu"
        shortest = min(each.wall for each in baselines)
        if clock != "instructions" and shortest < SETTINGS.short_run:
            self.warn(
                f"The original runs for only {1000 * shortest:.1f} ms, so start-up and noise blur its time. "
                f"Use inputs that take 0.1 s or more, or {USE_INSTRUCTIONS}."
            )
        elif clock != "instructions" and baselines[0].jitter > SETTINGS.noisy_jitter:
            self.warn(
                f"The machine is noisy: the original's time varies by {baselines[0].jitter:.0%}, so intervals are "
                f"wide and small gains go unseen. Stop other work, or {USE_INSTRUCTIONS}."
            )
        return clock

    def profile_by(self, profiler: Profiler) -> Profile:
        def take() -> Profile:
            units = self.session.layouts()
            self.session.progress.stage(f"Profiling with {profiler}")
            if profiler == "callgrind":
                return profile_with_callgrind(self.session.host, units, jobs=self.session.jobs)
            gcov = GcovProfiler(self.session.host, units, self.catalog, self.session.jobs)
            return gcov.profile(self.project.train, self._editable)

        with self.session.phase("profile"):
            profile = self.cache.profile(profiler, list(self.catalog.targets), Profile, take)
        self.session.analyse(profile.watched)
        for note in profile.notes:
            self.warn(note)
        return profile

    def _editable(self, names: Sequence[str], branches: Mapping[str, bool | None]) -> list[str]:
        self.session.analyse(names)
        return [name for name in names if not self.refusal(name) and self._changing(name, branches)]

    def _changing(self, name: str, branches: Mapping[str, bool | None]) -> list[Offer]:
        """Return a target's offers; for an `if`, only the one that sends it the way that it never went."""
        offers, value = self.catalog.targets[name].offers, branches.get(name)
        return [each for each in offers if value is None or STRATEGIES[each.strategy].condition_value != value]

    @cached_property
    def profile(self) -> Profile:
        return self.profile_by("gcov")

    def refusal(self, name: str) -> str | None:
        """Return why nothing can be done to a target, if that is so."""
        target = self.catalog.targets[name]
        return GENERATED if target.file in self.session.survey().generated else target.refused

    def wanted(self, profile: Profile) -> list[str]:
        """Return the targets that ran and that the config lets us touch, the largest share first."""
        settings, targets = self.config.loops, self.catalog.targets
        for key, patterns in (("include", settings.include), ("exclude", settings.exclude)):
            for pattern in (each for each in patterns if not any(matches(each, t) for t in targets.values())):
                self.warn(f"loops.{key}: {pattern!r} matches no loop, function or file; `looppunch loops` lists them.")
        return [name for name in profile.loops if name in targets and is_wanted(targets[name], settings)]

    def candidates(self, profile: Profile) -> list[str]:
        """Return the hot loops. Refused ones are listed too, so that none goes unmentioned, but take no place."""
        settings = self.config.loops
        chosen: list[str] = []
        for name in self.wanted(profile):
            is_full = sum(not self.refusal(each) for each in chosen) >= settings.max_candidates
            if profile.loops[name].share >= settings.min_share and not is_full and name not in profile.branches:
                chosen.append(name)
        return chosen

    @cached_property
    def searchable(self) -> list[str]:
        """The candidates that are not refused."""
        return [name for name in self.candidates(self.profile) if not self.refusal(name)]

    def offers(self, name: str) -> list[Offer]:
        """Return what a search may do to a target: nothing that is banned, and nothing at all if it is pinned."""
        is_pinned = any(each.target == name for each in self.pins)
        offers = [] if is_pinned else self._changing(name, self.profile.branches)
        if shape := self.catalog.targets[name].shape:
            offers = [each for each in offers if STRATEGIES[each.strategy].is_promising(shape)]
        return [offer for offer in offers if self.config.loops.banned.isdisjoint([offer.strategy, *offer.repairs])]

    @cached_property
    def callers(self) -> dict[str, list[str]]:
        """For each hot candidate, the functions under which a part of its work is done, but not all."""
        found: dict[str, list[str]] = {}
        is_allowed = CALLERS not in self.config.loops.banned and not any(each.threaded for each in self.baselines)
        for name in self.searchable if is_allowed else ():
            for caller in partial_callers(self.profile, self.catalog, name):
                start = self.catalog.function_start(caller)
                if not isinstance(start, str) and start[0] not in self.session.survey().generated:
                    found.setdefault(name, []).append(caller)
        return found

    def caller_offers(self, name: str, caller: str) -> list[Offer]:
        """Return what `auto` may do to a target while one caller runs."""
        target = self.catalog.targets[name]
        plain = (each for each in self.offers(name) if not each.repairs and STRATEGIES[each.strategy].under_callers)
        return [each for each in plain if not self.catalog.caller_refusal(target, each.strategy, caller)]

    def singles(self, *, paper: bool) -> list[Perforation]:
        """Return each searchable target's perforations at the paper's rates; with `paper`, only the paper's."""
        loops = self.profile.loops
        return [p for n in self.searchable for p in singles_of(n, self.offers(n), loops[n].trips, paper=paper)]
