"""Edits generated programs, runs them under AddressSanitizer and UBSan, and holds what they print to an oracle.

Batches of two sorts take turns: loops with a reference that skips by hand (`bodies`), and programs that a right edit
leaves exact (`exact`). Every other round has the plain form.

Usage: PYTHONPATH=tests python -m fuzz.campaign [--seed N] [--edits N] [--jobs N] [--only exact|reference]
"""

import argparse
import itertools
import os
import re
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from random import Random

from fuzz import bodies, exact
from fuzz.batch import Batch, Findings, Rewrite, table_of
from fuzz.oracle import EVERY, SKIP, Run, is_same, mismatches, mode_of
from fuzz.strategies import SETTINGS, kept_iterations

from looppunch.rewriter.catalog import Target
from looppunch.rewriter.edit import by_file, rewrite
from looppunch.rewriter.errors import Refused
from looppunch.rewriter.transforms.spec import parse_spec

STRICT = ("-Wall", "-Wextra", "-Wno-misleading-indentation", "-Werror")
# It shows which iterations `random` runs, since that sample is the same in every loop.
PROBE = "void probe(int n) {\n    for (int k = 0; k < n; k++) emit(0, k);\n}\n"


@dataclass(frozen=True)
class Edit:
    function: int
    target: Target
    setting: str
    repairs: tuple[str, ...]

    @property
    def spec(self) -> str:
        return "+".join([f"{self.target.id}={self.setting}", *self.repairs])


def _edits(number: int, target: Target) -> list[Edit]:
    settings = ((offer, SETTINGS.get(offer.strategy, [offer.strategy])) for offer in target.offers)
    return [Edit(number, target, setting, offer.repairs) for offer, each in settings for setting in each]


class ReferenceBatch(Batch):
    def __init__(self, folder: Path, seed: str, size: int, edit: Rewrite = rewrite) -> None:
        self.seed, self.random = seed, Random(seed)
        self.loops = [bodies.generate(self.random, f"f{number}") for number in range(size)]
        text = self._file([loop.subject for loop in self.loops])
        super().__init__(folder, text, STRICT, edit=edit)
        lines = [number + 1 for number, line in enumerate(text.splitlines(), 1) if line.startswith("void ")]
        *self.targets, self.probe = (self.catalog.find(f"main.c:{line}") for line in lines[:-1])
        problem = self.compile("reference", self._file([loop.reference for loop in self.loops]).encode(), "-w")
        assert not problem, problem

    def check(self, rounds: int) -> Findings:
        """Try at most `rounds` different edits of each loop, and one of them with `LOOPPUNCH_OFF` too."""
        whole = self._references([(number, EVERY, SKIP) for number in range(len(self.loops))])
        plans = [self._plan(number, rounds) for number in range(len(self.loops))]
        sample = self._sample()
        for number, column in enumerate(itertools.zip_longest(*plans)):
            edits = list(filter(None, column))
            kept = [self._kept(edit, sample) for edit in edits]
            modes = [mode_of(edit.setting, edit.repairs, edit.target.counted) for edit in edits]
            masks = [sum(1 << k for k in each) for each in kept]
            references = self._references(list(zip((edit.function for edit in edits), masks, modes, strict=True)))
            trials = [([edit.spec], f"{edit.function} {self.loops[edit.function].trips} 0 0") for edit in edits]
            results, note = self.results(trials, plain=number % 2 == 1), " in the plain form" * (number % 2)
            for edit, ran, reference, actual in zip(edits, kept, references, results, strict=True):
                self.findings.counts.update(["edits", edit.setting.partition(":")[0], *edit.repairs])
                self._judge(edit, edit.repairs, ran, actual, reference, whole[edit.function], note)
            for edit, actual in zip(edits, self.results(trials, "-DLOOPPUNCH_OFF"), strict=True) if not number else ():
                self._judge(edit, (), [], actual, whole[edit.function], whole[edit.function], " with LOOPPUNCH_OFF")
        return self.findings

    def _judge(self, edit, repairs, kept, actual, reference, whole, note="") -> None:
        loop = self.loops[edit.function]
        wrong = [actual] if isinstance(actual, str) else list(mismatches(loop, repairs, kept, actual, reference, whole))
        if wrong:
            self._report(loop, f"{edit.spec.partition('=')[2]}{note}: {wrong[0]}")

    def _report(self, loop: bodies.Loop, text: str) -> None:
        self.findings.faults.append(
            (" ".join(loop.pieces), f"batch {self.seed}, n = {loop.trips}, {text}\n{loop.subject}")
        )

    def _plan(self, number: int, rounds: int) -> list[Edit]:
        loop, target = self.loops[number], self.targets[number]
        if missing := loop.takes - set(target.strategies):
            self._report(loop, f"{min(missing)}: it is not offered")
        edits = _edits(number, target)
        return self.random.sample(edits, min(rounds, len(edits)))

    def _sample(self) -> list[int]:
        call = f"{len(self.loops)} {bodies.MOST_TRIPS} 0 0"
        [run] = self.results([([f"{self.probe.id}={SETTINGS['random'][0]}"], call)])
        sample = list(map(int, run.values[0]))
        assert sample[0] == 0 and sample == sorted(set(sample)) and len(sample) < bodies.MOST_TRIPS, sample
        return sample

    def _kept(self, edit: Edit, sample: list[int]) -> list[int]:
        trips = self.loops[edit.function].trips
        return [k for k in sample if k < trips] if "random" in edit.setting else kept_iterations(edit.setting, trips)

    def _file(self, functions: list[str]) -> str:
        names = [f"f{number}" for number in range(len(functions))]
        return "".join([bodies.HELPERS, *functions, PROBE, table_of([*names, "probe"])])

    def _references(self, calls: list[tuple[int, int, int]]) -> list[Run]:
        runs = self.run("reference", [f"{f} {self.loops[f].trips} {mask} {mode}" for f, mask, mode in calls])
        for (function, _, _), run in zip(calls, runs, strict=True):
            assert isinstance(run, Run), f"the reference itself fails: {run}\n{self.loops[function].reference}"
        return runs


class ExactBatch(Batch):
    def __init__(self, folder: Path, seed: str, programs: Sequence[exact.Program], compiler: str = "gcc") -> None:
        self.seed, self.random, self.programs = seed, Random(seed), programs
        names = [f"f{number}" for number in range(len(programs))]
        text = "".join([exact.HELPERS, *(program.text for program in programs), table_of(names)])
        super().__init__(folder, text, ("-w", "-fopenmp", "-ftrivial-auto-var-init=pattern"), compiler)
        self.targets: list[dict[str, Target]] = []
        places, start = {(each.line, each.column): each for each in self.catalog.targets.values()}, len(exact.HELPERS)
        for program in programs:
            ends = {mark[1]: start + mark.end() for mark in re.finditer(r"/\*(\w+)\*/", program.text)}
            at = {name: (text.count("\n", 0, end) + 1, end - text.rfind("\n", 0, end)) for name, end in ends.items()}
            self.targets.append({name: places[place] for name, place in at.items() if place in places})
            start += len(program.text)
        problem = self.compile("original", text.encode())
        assert not problem, problem

    def check(self, rounds: int) -> Findings:
        calls = [f"{number} {program.trips} 0 0" for number, program in enumerate(self.programs)]
        original = self.run("original", calls)
        assert all(isinstance(run, Run) for run in original), [
            (run, program.text) for run, program in zip(original, self.programs, strict=True) if isinstance(run, str)
        ]
        plans = [[(number, specs) for specs in self._plan(number, rounds)] for number in range(len(calls))]
        for turn, column in enumerate(list(filter(None, column)) for column in itertools.zip_longest(*plans)):
            results = self.results([(specs, calls[number]) for number, specs in column], plain=turn % 2 == 1)
            for (number, specs), actual in zip(column, results, strict=True):
                program, settings = self.programs[number], [spec.partition("=")[2] for spec in specs]
                self.findings.counts.update(["edits", program.kind, *(w for s in settings for w in s.split("+")[1:])])
                if isinstance(actual, str) or not is_same(actual, original[number]):
                    text = f"batch {self.seed}, n = {program.trips}, {' with '.join(settings)}" + ", plain" * (turn % 2)
                    text += f": {getattr(actual, 'values', actual)}, not {original[number].values}\n{program.text}"
                    self.findings.faults.append((program.kind, text))
        return self.findings

    def _plan(self, number: int, rounds: int) -> list[list[str]]:
        """Return sets of SPECs that are accepted, and that must leave a program's output as it is."""
        program = self.programs[number]
        edits = {name: _edits(number, target) for name, target in self.targets[number].items()}
        if program.edits == "branch":
            return [[edit.spec] for edit in edits.get("branch", ())]
        outer = [edit.spec for edit in edits.get("outer", ()) if _is_exact(program, edit)]
        inner = [edit.spec for edit in edits.get("inner", edits.get("branch", ())) if _is_exact(program, edit)]
        plan = []
        for spec in self.random.sample(outer, min(rounds, len(outer))):
            specs = [spec + f"@caller{number}" * (program.edits == "caller")]
            specs += self.random.sample(inner, 1) if inner and self.random.random() < 0.7 else []
            with suppress(Refused):
                by_file(self.catalog, map(parse_spec, specs))
                plan.append(specs)
        return plan


def _is_exact(program: exact.Program, edit: Edit) -> bool:
    if program.edits in ("nest", "caller"):
        return not edit.repairs and (edit.target.is_branch or mode_of(edit.setting, (), edit.target.counted) == SKIP)
    if edit.repairs == ("fill",) and program.is_linear:  # a fill is exact between two iterations that ran
        return "random" not in edit.setting and {0, program.trips - 1} <= {
            *kept_iterations(edit.setting, program.trips)
        }
    names = {name.removesuffix("-nearest") for name in edit.repairs}
    return bool(names) and names <= set(program.edits.split()) and not program.is_linear


def check_exact(seed: str, size: int = 200, rounds: int = 10) -> Findings:
    """Check programs of most kinds, since one kind can have edits refused all through its file. Some are C++."""
    random = Random(seed)
    is_cpp = random.random() < 0.25
    kinds = [*random.sample(sorted(exact.KINDS), len(exact.KINDS) * 2 // 3), *(exact.CPP_KINDS if is_cpp else ())]
    forms = [kind for kind in kinds for _ in (exact.KINDS | exact.CPP_KINDS)[kind][1]]
    programs = [exact.generate(random, number, random.choice(forms)) for number in range(size)]
    with tempfile.TemporaryDirectory(prefix="looppunch-fuzz-") as folder:
        return ExactBatch(Path(folder), seed, programs, "g++" if is_cpp else "gcc").check(rounds)


def check_reference(seed: str, size: int = 100, rounds: int = 10) -> Findings:
    with tempfile.TemporaryDirectory(prefix="looppunch-fuzz-") as folder:
        return ReferenceBatch(Path(folder), seed, size).check(rounds)


def _check(seed: int, only: str | None, number: int) -> Findings:
    is_exact = only == "exact" if only else number % 3 < 2
    return (check_exact if is_exact else check_reference)(f"{seed}.{number}")


def batches(seed: int, jobs: int, only: str | None) -> Iterator[Findings]:
    """Yield the findings of one batch after another, in an order that does not depend on `jobs`."""
    with ProcessPoolExecutor(jobs) as pool:
        for first in itertools.count(0, jobs):
            yield from pool.map(partial(_check, seed, only), range(first, first + jobs))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--edits", type=int, default=20_000, help="at least so many")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--only", choices=("exact", "reference"))
    arguments = parser.parse_args()
    counts, faults = Counter[str](), Counter[str]()
    for findings in batches(arguments.seed, arguments.jobs, arguments.only):
        counts += findings.counts
        faults.update(kind for kind, _ in findings.faults)
        print("".join(f"{kind}: {text}\n" for kind, text in findings.faults), end="", flush=True)
        print(f"{counts['edits']:,} edits, {faults.total()} faults", file=sys.stderr, flush=True)
        if counts["edits"] >= arguments.edits:
            break
    print(f"seed {arguments.seed}:", ", ".join(f"{n:,} {name}" for name, n in counts.most_common()))
    print(f"{faults.total()} faults of {len(faults)} kinds", *(f"{n:,} {kind}" for kind, n in faults.items()), sep="; ")
    return int(bool(faults))


if __name__ == "__main__":
    sys.exit(main())
