"""Edits generated loops, runs them under AddressSanitizer and UBSan, and holds what they print to the oracle.

A batch of loops shares one file. Each round edits all of them at once, and costs one compile.

Usage: PYTHONPATH=tests python -m fuzz.campaign [--seed N] [--edits N] [--jobs N]
"""

import argparse
import itertools
import os
import re
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from random import Random

from fuzz.bodies import HELPERS, MOST_TRIPS, Loop, generate
from fuzz.oracle import EVERY, SKIP, Run, mismatches, mode_of
from fuzz.strategies import SETTINGS, kept_iterations

from looppunch.driver.build.discovery import Unit, discover
from looppunch.rewriter.catalog import Catalog, Target
from looppunch.rewriter.edit import rewrite
from looppunch.rewriter.transforms.spec import Perforation, parse_spec

HERE = Path(__file__).resolve().parent
SANITIZE = ("-fsanitize=address,undefined,float-cast-overflow", "-fno-sanitize-recover=all")
STRICT = ("-Wall", "-Wextra", "-Wno-misleading-indentation", "-Werror")
# It shows which iterations `random` runs, since that sample is the same in every loop.
PROBE = "void probe(int n) {\n    for (int k = 0; k < n; k++) emit(0, k);\n}\n"
Rewrite = Callable[[Catalog, Sequence[Perforation]], dict[str, bytes]]


@dataclass(frozen=True)
class Edit:
    function: int
    target: Target
    setting: str
    repairs: tuple[str, ...]

    @property
    def spec(self) -> str:
        return "+".join([f"{self.target.id}={self.setting}", *self.repairs])


@dataclass
class Findings:
    counts: Counter[str] = field(default_factory=Counter)  # of loops, of edits, and of each strategy and repair
    faults: list[str] = field(default_factory=list)


class Batch:
    def __init__(self, folder: Path, seed: str, size: int, rewrite: Rewrite = rewrite) -> None:
        self.folder, self.seed, self.random, self.rewrite = folder, seed, Random(seed), rewrite
        self.loops = [generate(self.random, f"f{number}") for number in range(size)]
        self.findings = Findings(Counter(loops=size))
        text = self._file([loop.subject for loop in self.loops])
        (folder / "project").mkdir()
        (folder / "project/main.c").write_text(text)
        unit = Unit(("gcc",), (f"-I{HERE}",), folder / "project", Path("main.c"))
        self.catalog = discover(unit.directory, [unit], folder / "scratch").catalog
        lines = [number + 1 for number, line in enumerate(text.splitlines(), 1) if line.startswith("void ")]
        *self.targets, self.probe = (self.catalog.find(f"main.c:{line}") for line in lines[:-1])
        subprocess.run(["gcc", *SANITIZE, "-c", HERE / "harness.c"], cwd=folder, check=True)
        problem = self._compile("reference", self._file([loop.reference for loop in self.loops]).encode(), "-w")
        assert not problem, problem

    def check(self, rounds: int) -> Findings:
        """Try at most `rounds` different edits of each loop, and one of them with `LOOPPUNCH_OFF` too."""
        exact = self._references([(number, EVERY, SKIP) for number in range(len(self.loops))])
        plans = [self._plan(number, rounds) for number in range(len(self.loops))]
        sample = self._sample()
        for number, column in enumerate(itertools.zip_longest(*plans)):
            edits = list(filter(None, column))
            kept = [self._kept(edit, sample) for edit in edits]
            modes = [mode_of(edit.setting, edit.repairs, edit.target.counted) for edit in edits]
            masks = [sum(1 << k for k in each) for each in kept]
            references = self._references(list(zip((edit.function for edit in edits), masks, modes, strict=True)))
            for edit, ran, reference, actual in zip(edits, kept, references, self._results(edits), strict=True):
                self.findings.counts.update(["edits", edit.setting.partition(":")[0], *edit.repairs])
                self._judge(edit, edit.repairs, ran, actual, reference, exact[edit.function])
            for edit, actual in zip(edits, self._results(edits, "-DLOOPPUNCH_OFF"), strict=True) if not number else ():
                self._judge(edit, (), [], actual, exact[edit.function], exact[edit.function], " with LOOPPUNCH_OFF")
        return self.findings

    def _judge(self, edit, repairs, kept, actual, reference, exact, note="") -> None:
        loop = self.loops[edit.function]
        wrong = [actual] if isinstance(actual, str) else list(mismatches(loop, repairs, kept, actual, reference, exact))
        if wrong:
            self._report(loop, f"{edit.spec.partition('=')[2]}{note}: {wrong[0]}")

    def _report(self, loop: Loop, text: str) -> None:
        self.findings.faults.append(
            f"batch {self.seed}, {' '.join(loop.pieces)}, n = {loop.trips}, {text}\n{loop.subject}"
        )

    def _plan(self, number: int, rounds: int) -> list[Edit]:
        loop, target = self.loops[number], self.targets[number]
        if missing := loop.takes - set(target.strategies):
            self._report(loop, f"{min(missing)}: it is not offered")
        edits = [Edit(number, target, each, o.repairs) for o in target.offers for each in SETTINGS[o.strategy]]
        return self.random.sample(edits, min(rounds, len(edits)))

    def _sample(self) -> list[int]:
        edited = self.rewrite(self.catalog, [parse_spec(f"{self.probe.id}={SETTINGS['random'][0]}")])["main.c"]
        problem = self._compile("edited", edited)
        assert not problem, problem
        [run] = self._run("edited", [f"{len(self.loops)} {MOST_TRIPS} 0 0"])
        sample = list(map(int, run.values[0]))
        assert sample[0] == 0 and sample == sorted(set(sample)) and len(sample) < MOST_TRIPS, sample
        return sample

    def _kept(self, edit: Edit, sample: list[int]) -> list[int]:
        trips = self.loops[edit.function].trips
        return [k for k in sample if k < trips] if "random" in edit.setting else kept_iterations(edit.setting, trips)

    def _file(self, functions: list[str]) -> str:
        names = ", ".join(f"f{number}" for number in range(len(functions)))
        return "".join([HELPERS, *functions, PROBE, f"void (*const functions[])(int) = {{{names}, probe}};\n"])

    def _compile(self, name: str, text: bytes, *flags: str) -> str | None:
        """Build a program, and return the first error if there is one."""
        (self.folder / f"{name}.c").write_bytes(text)
        command = ["gcc", f"-I{HERE}", *STRICT, *flags, f"{name}.c", *SANITIZE, "harness.o", "-o", name]
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True)
        return next(iter(re.findall("error: .*", done.stderr)), done.stderr) if done.returncode else None

    def _results(self, edits: list[Edit], *flags: str) -> list[Run | str]:
        """Return what each edited function prints, or how it fails."""
        edited = self.rewrite(self.catalog, [parse_spec(edit.spec) for edit in edits])["main.c"]
        if not (problem := self._compile("edited", edited, *flags)):
            return self._run("edited", [f"{edit.function} {self.loops[edit.function].trips} 0 0" for edit in edits])
        half = len(edits) // 2
        return self._results(edits[:half], *flags) + self._results(edits[half:], *flags) if half else [problem]

    def _references(self, calls: list[tuple[int, int, int]]) -> list[Run]:
        runs = self._run("reference", [f"{f} {self.loops[f].trips} {mask} {mode}" for f, mask, mode in calls])
        for (function, _, _), run in zip(calls, runs, strict=True):
            assert isinstance(run, Run), f"the reference itself fails: {run}\n{self.loops[function].reference}"
        return runs

    def _run(self, name: str, calls: list[str]) -> list[Run | str]:
        """Make the calls. After one that ends the program, start it again for the rest."""
        runs: list[Run | str] = []
        environment = os.environ | {"ASAN_OPTIONS": "detect_leaks=0:symbolize=0"}
        while len(runs) < len(calls):
            rest = "\n".join(calls[len(runs) :])
            done = subprocess.run([self.folder / name], input=rest, env=environment, capture_output=True, text=True)
            runs += map(Run.parse, done.stdout.split("\n")[:-1])
            if done.returncode:
                said = re.search(r"AddressSanitizer: \S+|runtime error: .*", done.stderr)
                runs.append(said[0] if said else f"it ends with status {done.returncode}")
        return runs


def check_batch(seed: str, size: int = 100, rounds: int = 10) -> Findings:
    with tempfile.TemporaryDirectory(prefix="looppunch-fuzz-") as folder:
        return Batch(Path(folder), seed, size).check(rounds)


def batches(seed: int, jobs: int) -> Iterator[Findings]:
    """Yield the findings of one batch after another, in an order that does not depend on `jobs`."""
    with ProcessPoolExecutor(jobs) as pool:
        for first in itertools.count(0, jobs):
            yield from pool.map(check_batch, (f"{seed}.{number}" for number in range(first, first + jobs)))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--edits", type=int, default=20_000, help="at least so many")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    arguments = parser.parse_args()
    counts, faults = Counter[str](), 0
    for findings in batches(arguments.seed, arguments.jobs):
        counts += findings.counts
        faults += len(findings.faults)
        print(*findings.faults, sep="\n", end="\n" * bool(findings.faults), flush=True)
        print(f"{counts['edits']:,} edits, {faults} faults", file=sys.stderr, flush=True)
        if counts["edits"] >= arguments.edits:
            break
    print(f"seed {arguments.seed}: {faults} faults in", ", ".join(f"{n:,} {name}" for name, n in counts.most_common()))
    return int(bool(faults))


if __name__ == "__main__":
    sys.exit(main())
