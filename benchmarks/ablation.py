"""Switches off each heuristic of `auto` in turn, and searches again on the answers in the projects' stores.

Nothing is timed or checked for memory errors: the count of work stands in for a timing. Runs that a store lacks are
made and stored. Each cell is the speedup in real instructions, and the runs and counts that the search asked for.
"""

import argparse
import statistics
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from looppunch.driver.execute.session import Options, open_session
from looppunch.driver.measure.timing import Speed
from looppunch.driver.model.settings import SETTINGS
from looppunch.driver.search.auto import auto
from looppunch.driver.search.evaluator import Variant
from looppunch.driver.search.space import State
from looppunch.driver.tune.evaluator import RecordingEvaluator
from looppunch.driver.tune.measurer import Measurer
from looppunch.driver.tune.original import Original
from looppunch.driver.tune.run import space_of, switchable_for
from looppunch.driver.tune.verdict import Criteria

WITHOUT: dict[str, dict[str, float]] = {
    "nothing": {},
    "revisiting": {"revisits": 0},
    "a limit on revisiting": {"revisits": 1e9},
    "a second chance for hot loops": {"second_chance_share": 2},
    "passing a rung after a free step": {"free_step_skip": 0},
    "higher rungs after a futile one": {"futile_tries": 1},
    "leaving slight errors unrevisited": {"worth_revisiting": 0},
    "probes on one input": {"typical_input": 1e9},
    "counting short loops": {"short_body": 0},
}


class Untimed(RecordingEvaluator):
    def time(self, variants: Sequence[Variant]) -> list[Speed | None]:
        work = self.original.profile.work
        return [Speed.exact(1 / work(seen.kept)) if seen.within else None for seen in self.screen(variants)]

    def is_clean(self, variant: Variant) -> bool:
        return True


@contextmanager
def changed(settings: dict[str, float]) -> Iterator[None]:
    before = {name: getattr(SETTINGS, name) for name in settings}
    vars(SETTINGS).update(settings)
    yield
    vars(SETTINGS).update(before)


def searches(root: Path, names: Sequence[str]) -> list[tuple[float, int, int]]:
    """Return the speedup, the runs and the counts of a search without each heuristic."""
    cells = []
    with open_session(root, Options(jobs=1)) as session:  # with no idle place, no job is a guess
        original = Original(session)
        measurer = Measurer(original, switchable_for(original, frozenset()))
        criteria = Criteria.of(session.config, session.config.accuracy.bound, prices_edits=True)
        for name in names:
            session.trace.entries.clear()
            with changed(WITHOUT[name]):
                found = auto(Untimed(measurer, criteria), space_of(original, State()))
            jobs = [each.job for each in session.trace.entries.values()]
            cells.append((1 / (measurer.instructions([found])[0] or 1), jobs.count("trial"), jobs.count("count")))
            print(root.name, name, *cells[-1], sep=", ", file=sys.stderr)
    return cells


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("projects", nargs="+", type=Path)
    parser.add_argument("--without", nargs="+", choices=WITHOUT, default=list(WITHOUT))
    arguments = parser.parse_args()
    with ProcessPoolExecutor() as pool:
        columns = list(pool.map(partial(searches, names=arguments.without), arguments.projects))
    print(f"{'without':<34}" + "".join(f"{root.name:>16}" for root in arguments.projects) + f"{'mean, sums':>16}")
    for name, cells in zip(arguments.without, zip(*columns, strict=True), strict=True):
        speedups, runs, counts = zip(*cells, strict=True)
        whole = statistics.geometric_mean(speedups), sum(runs), sum(counts)
        print(f"{name:<34}" + "".join("{:7.2f}× {:4} {:2}".format(*cell) for cell in (*cells, whole)))


if __name__ == "__main__":
    main()
