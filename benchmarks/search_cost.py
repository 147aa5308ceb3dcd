"""`tune --paper` beside a plain search, and where our time goes.

    python benchmarks/search_cost.py [PROGRAM…]

The plain search is the method done by the book, one step at a time: each pair is rebuilt, timed ten times on each
training input, and run under Valgrind if it is within the bound. It is given our candidates, and its edits, for free;
it rebuilds only what an edit touches, times the original only once for all, and gives up on a pair at its first crash.
"""

import math
import shutil
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from harness import is_clean, judge_in, kept_output, make, project, run, speedup
from PIL import Image

import looppunch
from looppunch.driver.model.config import load_config
from looppunch.driver.quality.output import BadOutput
from looppunch.driver.search.ranking import score

RUNS = 10
SETTINGS = ("stride:0.25", "stride:0.5", "stride:0.75", "once")
PROGRAMS = ("png", "kmeans", "motion")


@dataclass(frozen=True)
class Figures:
    speedup: float = 0
    error: float = math.inf


class PlainSearch:
    def __init__(self, root: Path) -> None:
        self.root, self.config, self.seconds = root, load_config(root), 0.0
        self.inputs = sorted((root / "train").iterdir())
        self.exact = shutil.copytree(root, root.with_name("exact"), ignore=shutil.ignore_patterns("looppunch.out"))
        make(self.exact, self.config)
        self.working = shutil.copytree(self.exact, root.with_name("working"))
        self.judge = judge_in(self.exact, self.config)
        self.bound = self.config.accuracy.to_error(self.config.accuracy.bound)
        self.base = [self._time(self.exact, number) for number in range(len(self.inputs))]

    def tree(self, specs: list[str], name: str = "plain") -> Path:
        return looppunch.generate(loops=specs, output=self.root.with_name(name), root=self.root, force=True).folder

    def search(self, loops: list[str]) -> list[str]:
        best: dict[str, tuple[float, str]] = {}
        for loop in loops:
            for spec in (f"{loop}={setting}" for setting in SETTINGS):
                figures = self._evaluate([spec])
                if points := score(figures.speedup, figures.error, self.bound):
                    best[loop] = max(best.get(loop, (0, "")), (points, spec))
        chosen, fastest = [], 0.0
        for _, spec in sorted(best.values(), reverse=True):
            figures = self._evaluate([*chosen, spec])
            if figures.error < self.bound and figures.speedup >= fastest:
                chosen, fastest = [*chosen, spec], figures.speedup
        return chosen

    def _evaluate(self, specs: list[str]) -> Figures:
        try:
            edited = self.tree(specs)
        except looppunch.UsageError:
            return Figures()
        for source in edited.glob("*.[ch]"):
            if source.read_bytes() != (self.working / source.name).read_bytes():
                shutil.copyfile(source, self.working / source.name)
        tree, began = self.working, time.monotonic()
        try:
            make(tree, self.config)
            ratios, errors = [], []
            for number, given in enumerate(self.inputs):
                ratios.append(self.base[number] / self._time(tree, number))
                outputs = (kept_output(side / f"output-{number}", self.config, given) for side in (self.exact, tree))
                errors.append(self.judge.error(*outputs))
            error = statistics.fmean(errors)
            is_dirty = error < self.bound and not all(is_clean(tree, self.config, given) for given in self.inputs)
            return Figures() if is_dirty else Figures(statistics.fmean(ratios), error)
        except (subprocess.CalledProcessError, BadOutput):
            return Figures()
        finally:
            self.seconds += time.monotonic() - began

    def _time(self, tree: Path, number: int) -> float:
        runs = (run(tree, self.config, self.inputs[number], tree / f"output-{number}", timeout=2) for _ in range(RUNS))
        return statistics.median(runs)


def main() -> None:
    for name in sys.argv[1:] or PROGRAMS:
        with project(name) as root:
            for photo in root.glob("*/*.ppm"):  # a quarter of the pixels, or the plain search takes half an hour
                Image.open(photo).reduce(2).save(photo)
            ours = looppunch.tune(root=root, paper=True)
            plain = PlainSearch(root)
            found = {"plain": plain.search([each.loop for each in ours.candidates])}
            found["ours"] = ours.variant(ours.best).perforations if ours.best else []
            retimed = dict.fromkeys(found, 1.0)
            for who in (who for who, specs in found.items() if specs):
                make(tree := plain.tree(found[who], who), plain.config)
                retimed[who] = speedup(plain.exact, tree, plain.config, plain.inputs, pairs=9)
        cost = ours.cost
        print(*(f"  {who}: {' '.join(specs)}" for who, specs in found.items()), sep="\n", file=sys.stderr)
        print(f"{name}: plain {plain.seconds:.0f} s, ours {cost.seconds:.0f} s: {plain.seconds / cost.seconds:.1f}×")
        print(f"  results, timed again: plain {retimed['plain']:.2f}×, ours {retimed['ours']:.2f}×")
        print("  " + ", ".join(f"{phase} {seconds / cost.seconds:.0%}" for phase, seconds in cost.phases.items()))
        print(f"  the driver's own CPU time: {cost.driver_seconds / cost.seconds:.1%} of the search")
        print(f"  {cost.builds} builds, {cost.runs} runs, {cost.valgrind_runs} Valgrind runs", flush=True)


if __name__ == "__main__":
    main()
