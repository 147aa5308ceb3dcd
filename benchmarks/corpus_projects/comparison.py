"""Measures other trees and other command lines against a project's built original, apart from any tune."""

import math
import os
import statistics
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import BadOutput, Config, judge_in, kept_output, run

RUN_SECONDS = 60
SCREENED_INPUTS = 5


class Comparison:
    """`outputs` gets a folder for each label, and in it one for each input."""

    def __init__(self, original: Path, config: Config, outputs: Path) -> None:
        self.original, self.config, self.outputs = original, config, outputs
        self._judge = judge_in(original, config)

    def inputs(self, folder: str) -> list[Path]:
        return sorted((self.original / folder).iterdir())

    def errors(self, label: str, tree: Path, config: Config, folder: str) -> list[float]:
        """Return the error on each input of a folder. A failed run or an invalid output is an infinite error."""
        return list(self._errors(label, tree, config, folder))

    def holds(self, label: str, tree: Path, config: Config, folder: str) -> bool:
        return all(error < self.config.accuracy.bound for error in self._errors(label, tree, config, folder))

    def speedup(self, tree: Path, config: Config) -> float:
        """Return the geometric mean of the ratios of CPU time, from one pair of runs on each unseen input."""
        sides, ratios = [(self.original, self.config), (tree, config)], []
        for number, given in enumerate(self.inputs("unseen")):
            seconds = {side: run(*sides[side], given, self.outputs / "timed") for side in (number % 2, 1 - number % 2)}
            ratios.append(seconds[0] / seconds[1])
        return statistics.geometric_mean(ratios)

    def fastest_first(self, configs: dict[str, Config]) -> list[str]:
        """Order command lines by their time on a few given inputs. They take turns, so a slow spell hits all alike."""
        seconds = dict.fromkeys(configs, 0.0)
        for given in self.inputs("given")[:SCREENED_INPUTS]:
            for name, config in configs.items():
                seconds[name] += run(self.original, config, given, self.outputs / "timed")
        return sorted(seconds, key=seconds.__getitem__)

    def _errors(self, label: str, tree: Path, config: Config, folder: str) -> Iterator[float]:
        pool = ThreadPoolExecutor(os.cpu_count())
        try:
            yield from pool.map(lambda given: self._error(label, tree, config, given), self.inputs(folder))
        finally:
            pool.shutdown(cancel_futures=True)

    def _error(self, label: str, tree: Path, config: Config, given: Path) -> float:
        exact, other = (self.outputs / side / given.stem for side in ("original", label))
        if not exact.exists():
            run(self.original, self.config, given, exact, timeout=RUN_SECONDS)
        try:
            run(tree, config, given, other, timeout=RUN_SECONDS)
            return self._judge.error(*(kept_output(side, config, given) for side in (exact, other)))
        except (BadOutput, subprocess.CalledProcessError) as failure:
            print(f"  {label}, on {given.name}: {failure}", file=sys.stderr)
            return math.inf
