"""What is known of the original before any variant is tried: its habits, its profile, and the candidates."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

from looppunch.driver.errors import UsageError
from looppunch.driver.measuring.canary import Canary, not_our_copy
from looppunch.driver.measuring.jobs import Failure, Habits, Observe
from looppunch.driver.measuring.workshop import Recipe
from looppunch.driver.profiling.profile import Profile, is_wanted, matches
from looppunch.driver.project import Input
from looppunch.driver.session import Session
from looppunch.driver.trees.sources import GENERATED
from looppunch.driver.tuning.measurements import Measurements
from looppunch.rewriter.edit import rewrite
from looppunch.rewriter.spec import Perforation

Profiler = Literal["gcov", "callgrind"]

FIRST_INPUT_RUNS = 4
SHORT_RUN = 0.02
NOISY = 0.25
ROUNDING = 1e-6


@dataclass
class Subject:
    """`warnings` gathers, once each, what the user should know beside the result."""

    session: Session
    warnings: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.measurements = Measurements(self.session)
        self.survey = self.session.survey()
        self.catalog = self.survey.catalog
        self.config = self.session.config
        self._recipes: dict[frozenset[Perforation], Recipe] = {}
        self.canary: Recipe | None = None  # a canary build that the run has been shown to load
        self.loops = {loop.id: loop for loop in self.catalog.loops}

    def warn(self, message: str) -> None:
        if message not in self.warnings:
            self.warnings.append(message)

    def recipe(self, perforations: Collection[Perforation]) -> Recipe:
        if (key := frozenset(perforations)) not in self._recipes:
            self._recipes[key] = self.recipe_for(rewrite(self.catalog, sorted(perforations, key=str)))
        return self._recipes[key]

    def recipe_for(self, files: dict[str, bytes]) -> Recipe:
        return Recipe.of(files, self.session.workshop.blobs)

    def prove_edits_run(self, recipe: Recipe) -> Failure | None:
        """Show that the run loads each file that `recipe` edits, or raise UsageError. Return a build's failure."""
        canary = replace(recipe, canary=True)
        unseen = [name for name, _ in canary.edits]
        for given in self.session.project.train + self.session.project.test:
            loaded = self.measurements.ask(Canary(canary, given))
            if loaded.failure and loaded.failure.verdict == "build-failed":
                return loaded.failure
            if not (unseen := [name for name in unseen if name in loaded.unseen]):
                self.canary = canary
                return None
        raise not_our_copy(f"an edit to {unseen[0]}", loaded.stand_ins)

    def touching(self, loops: Collection[str]) -> Recipe:
        """Return a recipe that changes the files of these loops, but none of their code."""
        names = {self.loops[loop].file for loop in loops}
        return self.recipe_for(
            {name: self.catalog.sources[name] + b"\n\n/* %d */\n" % n for n, name in enumerate(sorted(names))}
        )

    def observe(self, inputs: Sequence[Input]) -> list[Habits]:
        """Runs the original several times. Stops here if its output varies, so that no variant is blamed for that."""
        self.session.progress.stage("Running the original", len(inputs))
        habits = []
        for number, given in enumerate(inputs):
            with self.session.phase("baseline"):
                seen = self.measurements.ask(Observe(Recipe(), given, 2 if number else FIRST_INPUT_RUNS, not number))
            self.session.progress.advance()
            habits.append(seen)
            if seen.variation and seen.noise > ROUNDING:
                if not self.config.measure.allow_varying_output or math.isinf(seen.noise):
                    raise UsageError(
                        f"the original's output does not repeat{given.on}, so no error can be measured.\n"
                        f"{seen.variation}"
                        + "\nTo tune regardless, set allow_varying_output = true under [measure]."
                        * math.isfinite(seen.noise)
                    )
                self.warn(
                    f"Two runs of the original differ by {self.config.accuracy.describe(seen.noise)}{given.on}. "
                    "Every error includes that much chance."
                )
        return habits

    @cached_property
    def habits(self) -> list[Habits]:
        """On the training inputs."""
        project = self.session.project
        return self.observe(project.train + project.test)[: len(project.train)]

    @cached_property
    def clock(self) -> str:
        chosen, habits = self.config.measure.clock, self.habits
        clock = chosen if chosen != "auto" else "wall" if any(each.threaded for each in habits) else "cpu"
        shortest = min(each.wall for each in habits)
        if clock != "instructions" and shortest < SHORT_RUN:
            self.warn(
                f"The original runs for only {1000 * shortest:.1f} ms, so start-up and noise blur its time. "
                'Use inputs that take 0.1 s or more, or set clock = "instructions" under [measure].'
            )
        elif clock != "instructions" and habits[0].jitter > NOISY:
            self.warn(
                f"The machine is noisy: the original's time varies by {habits[0].jitter:.0%}, so intervals are wide "
                'and small gains go unseen. Stop other work, or set clock = "instructions" under [measure].'
            )
        return clock

    def profile_by(self, profiler: Profiler) -> Profile:
        from looppunch.driver.profiling.callgrind import profile_with_callgrind
        from looppunch.driver.profiling.coverage import profile_with_gcov

        session = self.session

        def take() -> Profile:
            units = session.layouts()
            session.progress.stage(f"Profiling with {profiler}")
            if profiler == "callgrind":
                return profile_with_callgrind(session.workshop, units, jobs=session.jobs)
            return profile_with_gcov(session.workshop, units, jobs=session.jobs)

        with session.phase("profile"):
            profile = self.measurements.profile(profiler, list(self.loops), take)
        for note in profile.notes:
            self.warn(note)
        return profile

    @cached_property
    def profile(self) -> Profile:
        return self.profile_by("gcov")

    def refusal(self, name: str) -> str | None:
        loop = self.loops[name]
        return GENERATED if loop.file in self.survey.generated else loop.refused

    def wanted(self, profile: Profile) -> list[str]:
        """The loops that ran and that the config lets us touch, the largest share first."""
        settings = self.config.loops
        for key, patterns in (("include", settings.include), ("exclude", settings.exclude)):
            for pattern in patterns:
                if not any(matches(pattern, loop) for loop in self.catalog.loops):
                    self.warn(
                        f"loops.{key}: {pattern!r} matches no loop, function or file; `looppunch loops` lists them."
                    )
        return [name for name in profile.loops if name in self.loops and is_wanted(self.loops[name], settings)]

    def candidates(self, profile: Profile) -> list[str]:
        """Refused loops are listed too, so that no hot loop goes unmentioned, but take none of the places."""
        settings = self.config.loops
        chosen: list[str] = []
        for name in self.wanted(profile):
            is_full = sum(not self.refusal(each) for each in chosen) >= settings.max_candidates
            if profile.loops[name].share >= settings.min_share and not is_full:
                chosen.append(name)
        return chosen
