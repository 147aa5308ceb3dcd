"""The one binary from which variants are screened: its hot loops read their setting at start-up, and count."""

from collections.abc import Sequence
from dataclasses import dataclass

from looppunch.driver.measuring.jobs import Trial, Tried
from looppunch.driver.measuring.workshop import Recipe
from looppunch.driver.profiling.profile import Profile
from looppunch.driver.project import Input
from looppunch.driver.search.evaluator import Variant
from looppunch.driver.tuning.subject import Subject
from looppunch.rewriter.spec import Refused
from looppunch.rewriter.switchable import Switchable, switchable

FIRST_SLOWDOWN = 30
SLOWER = 1.5  # a busy spell of the machine can add a third
GUARD = 20  # instructions that a switched-on loop may add to an iteration, which counts where it was vectorised


@dataclass(frozen=True)
class Switchboard:
    """`idle` are its runs with nothing switched on, by training input."""

    source: Switchable
    recipe: Recipe
    idle: list[Tried]
    slowdown: float
    profile: Profile

    def trials(self, variant: Variant, inputs: Sequence[Input]) -> list[Trial] | None:
        """None for a variant that this binary cannot imitate."""
        switches = self.source.environment(sorted(variant, key=str))
        if switches is None:
            return None
        guarded = sum(self.profile.loops[each.loop].iterations for each in variant)
        slowdown = self.slowdown + GUARD * guarded / self.profile.instructions
        return [Trial(self.recipe, given, tuple(sorted(switches.items())), slowdown) for given in inputs]

    def kept(self, runs: Sequence[Tried]) -> dict[str, float]:
        """The part of each loop's iterations that ran, as a mean over the inputs."""
        before = [self.source.read_counts(run.counts) for run in self.idle[: len(runs)]]
        after = [self.source.read_counts(run.counts) for run in runs]
        totals = {loop: sum(counts.get(loop, (0, 0))[1] for counts in before) for each in before for loop in each}
        return {
            loop: sum(each.get(loop, (0, 0))[1] for each in after) / total for loop, total in totals.items() if total
        }

    def looks_slower(self, runs: Sequence[Tried]) -> bool:
        """Work outside the counted loops shows only in the time."""
        return sum(run.cpu for run in runs) > SLOWER * sum(run.cpu for run in self.idle[: len(runs)])


def open_switchboard(subject: Subject, loops: Sequence[str]) -> Switchboard | None:
    """None, with a warning, if the binary does not build or does not behave like the original when idle."""
    session = subject.session
    session.progress.stage("Building the switchable binary")
    try:
        source = switchable(subject.catalog, loops)
    except Refused as refusal:
        subject.warn(
            f"Each variant had its own build, which is slower: no switchable binary could be written ({refusal})."
        )
        return None
    recipe, nothing = subject.recipe_for(source.files), tuple(sorted((source.environment([]) or {}).items()))
    with session.phase("screening"):
        jobs = [Trial(recipe, given, nothing, FIRST_SLOWDOWN) for given in session.project.train]
        idle = session.each(subject.measurements.ask, jobs)
    accuracy = subject.config.accuracy
    for run, habits in zip(idle, subject.habits, strict=True):
        if run.failure or run.error > 3 * habits.noise + accuracy.to_error(accuracy.bound) / 100:
            why = run.failure.reason if run.failure else "its output is not the original's"
            subject.warn(f"Each variant had its own build, which is slower: the switchable binary failed ({why}).")
            return None
    slowdown = max(run.cpu / max(habits.cpu, 1e-3) for run, habits in zip(idle, subject.habits, strict=True))
    return Switchboard(source, recipe, idle, max(1, slowdown), subject.profile)
