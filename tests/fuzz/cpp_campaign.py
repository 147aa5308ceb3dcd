"""Fuzzes the edits of C++ loops: PYTHONPATH=tests python -P -m fuzz.cpp_campaign [--seed S] [--edits N]"""

import argparse
import tempfile
from collections import Counter
from pathlib import Path
from random import Random

from fuzz import cpp_loops, cpp_repairs
from rewriter.workbench import SANITIZE, STRICT, Workbench, records, thinned

from looppunch.rewriter.applied import read_applied, without_edits
from looppunch.rewriter.edit import rewrite
from looppunch.rewriter.plain import rewrite_plainly
from looppunch.rewriter.transforms.registry import STRATEGIES

RATES = {
    "stride": ["1/2", "3/4", "1/3", "7/8"],
    "cap": ["1", "2", "5"],
    "centred": ["1/2", "2/3"],
    "once": [""],
}


def _workbench(folder: Path, random: Random, source: str) -> Workbench:
    flags = (f"-std=c++{random.choice([11, 14, 17, 20])}", *STRICT)
    return Workbench(folder, {"main.cpp": source}, *flags, compiler=random.choice(["g++", "clang++"]))


def _is_read_back(bench: Workbench, edited: bytes, chosen: list) -> bool:
    """Whether `applied` lists just these edits, and undoing them gives the original."""
    is_listed = set(read_applied("main.cpp", edited).perforations) == set(chosen)
    return is_listed and without_edits("main.cpp", edited) == bench.files["main.cpp"]


def check(folder: Path, seed: str, size: int, rounds: int, counts: Counter, edit=rewrite) -> list[str]:
    """Edit every loop of one generated program, in several ways; return the faults."""
    random, faults = Random(seed), []
    bench = _workbench(folder, random, cpp_loops.generate(random, size))
    original = records(bench.output({}))
    counts["loops"] += size
    counts["loops that cannot skip"] += sum("stride" not in loop.strategies for loop in bench.cases.values())
    for number in range(rounds):
        strategies = {name: random.choice(loop.strategies) for name, loop in bench.cases.items() if loop.strategies}
        rates = {name: random.choice(RATES.get(each, ["1/4", "1/2", "2/3"])) for name, each in strategies.items()}
        settings = {name: f"{each}:{rates[name]}".rstrip(":") for name, each in strategies.items()}
        chosen = [bench.perforations(setting, [name])[0] for name, setting in settings.items()]
        is_plain, is_off = number % 3 == 1, number == 5
        edited = (rewrite_plainly if is_plain else edit)(bench.catalog, chosen)
        if edit is rewrite and not is_plain and not _is_read_back(bench, edited["main.cpp"], chosen):
            faults.append(f"{seed}, round {number}: the edits are not read back")
        try:
            actual = records(bench.output(edited, *["-DLOOPPUNCH_OFF"] * is_off, *SANITIZE * (bench.compiler == "g++")))
        except AssertionError as error:
            faults.append(f"{seed}, round {number}: {error}")
            continue
        for (name, *before), (_, *after) in zip(original, actual, strict=True):
            if not _is_right(bench.cases[name].shape, None if is_off else settings.get(name), before, after):
                faults.append(f"{seed}, round {number}: {name} under {settings.get(name)}: {before} became {after}")
        counts.update(strategies.values())
        counts["edits"] += len(chosen)
    return faults


def check_repairs(folder: Path, seed: str, size: int, counts: Counter) -> list[str]:
    """Repair every loop of one generated program that takes a repair, in both forms; return the faults."""
    random, faults = Random(seed), []
    bench = _workbench(folder, random, cpp_repairs.generate(random, size))
    original = records(bench.output({}))
    counts["loops for repairs"] += size
    for edit in (rewrite, rewrite_plainly):
        settings = {name: _exact_setting(random, loop) for name, loop in bench.cases.items() if loop.repairs}
        chosen = [bench.perforations(setting, [name])[0] for name, setting in settings.items()]
        edited = edit(bench.catalog, chosen)
        if edit is rewrite and not _is_read_back(bench, edited["main.cpp"], chosen):
            faults.append(f"{seed}: the repairs are not read back")
        try:
            actual = records(bench.output(edited, *SANITIZE * (bench.compiler == "g++")))
        except AssertionError as error:
            faults.append(f"{seed}: {error}")
            continue
        for (name, _, before), (_, _, after) in zip(original, actual, strict=True):
            if before != after:
                line = bench.files["main.cpp"].splitlines()[bench.cases[name].line - 3 : bench.cases[name].line]
                faults.append(f"{seed}: {name} under {settings.get(name)}: {before} became {after} in {line}")
        counts.update("+" + setting.partition("+")[2] for setting in settings.values())
        counts["edits"] += len(chosen)
    return faults


def _exact_setting(random: Random, loop) -> str:
    """A sum of equal terms is restored under any strategy, and a line only between computed ends."""
    if "fill" in loop.repairs:
        return f"stride:{random.choice(['1/2', '3/4'])}+fill" + "+scale" * ("scale" in loop.repairs)
    strategy = random.choice([offer.strategy for offer in loop.offers if offer.repairs])
    return f"{strategy}:{random.choice(RATES.get(strategy, ['1/2']))}".rstrip(":") + "+scale"


def _is_right(shape, setting, before, after) -> bool:
    if setting is None:
        return before == after
    (values, state), (kept, new_state), strategy = before, after, setting.partition(":")[0]
    rest = iter(values)
    is_sample = kept[:1] == values[:1] and all(value in rest for value in kept)
    is_kept = is_sample if strategy == "random" else kept == thinned(values, setting)
    return is_kept and (new_state == state or STRATEGIES[strategy].leaves_loop(shape))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", default="1")
    parser.add_argument("--edits", type=int, default=5000)
    arguments, counts, faults = parser.parse_args(), Counter(), []
    while counts["edits"] < arguments.edits and not faults:
        with tempfile.TemporaryDirectory(prefix="looppunch-fuzz-") as folder:
            seed = f"{arguments.seed}.{counts['loops']}"
            faults = check(Path(folder, "loops"), seed, 100, 6, counts)
            faults += check_repairs(Path(folder, "repairs"), seed, 150, counts)
    print(*faults[:20], dict(counts), f"{len(faults)} faults", sep="\n")
    return bool(faults)


if __name__ == "__main__":
    raise SystemExit(main())
