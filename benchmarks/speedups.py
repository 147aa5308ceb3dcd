"""`--paper` beside `auto`, at 5% and 10%, on the samples and on real library code.

    python benchmarks/speedups.py [PROGRAM…] [--errors 0.1…] [--over mean] [--auto-only] [--work DIR]

Each best variant is generated, built by the program's own Makefile, and measured apart from the tune on inputs that
the tune never saw: its time here, its error by the config's measure, and its memory by plain Valgrind.
"""

import argparse
import shutil
import statistics
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from harness import (
    PICTURES,
    REAL,
    SAMPLES,
    cpu_seconds,
    error_between,
    first_variant_seconds,
    is_clean,
    make,
    project,
    speedup,
)

import looppunch
from looppunch.driver.model.config import Config, load_config

ERRORS = (0.05, 0.10)
PAIRS = 5


@dataclass(frozen=True)
class Cell:
    speedup: float = 1
    error: float = 0
    worst: float = 0
    clean: bool = True
    perforations: tuple[str, ...] = ()

    def __str__(self) -> str:
        return f"{self.speedup:6.2f}× {self.error:6.2%} {self.worst:6.2%}" + " " * self.clean + "!" * (not self.clean)


def measure(root: Path, exact: Path, config: Config, result: looppunch.Result) -> Cell:
    if not result.best:
        return Cell()
    tree, unseen = root.with_name(result.best), sorted((root / "unseen").iterdir())
    if not tree.exists():
        looppunch.generate(result.best, output=tree, root=root)
        make(tree, config)
    errors = [error_between(exact, tree, config, given) for given in reversed(unseen)]
    return Cell(
        speedup(exact, tree, config, unseen, PAIRS),
        statistics.fmean(errors),
        max(errors),
        is_clean(tree, config, unseen[0]),
        tuple(result.variant(result.best).perforations),
    )


def bench(name: str, arguments: argparse.Namespace, searches: list[str]) -> list[Cell]:
    with project(name, arguments.work) as root:
        path = root / "looppunch.toml"
        if arguments.over:
            path.write_text(path.read_text().replace("[accuracy]\n", f'[accuracy]\nover = "{arguments.over}"\n'))
        config, exact = load_config(root), shutil.copytree(root, root.with_name("exact"))
        costs = [f"plain build {make(exact, config):.0f} s"]
        bounds = [round(config.accuracy.from_error(error), 9) for error in arguments.errors]
        bounds = [config.accuracy.bound] if name in PICTURES else bounds
        cells = []
        for title in searches:
            cpu = cpu_seconds()
            result = looppunch.tune(root=root, bound=bounds, paper=title == "--paper")
            share = result.cost.driver_seconds / (cpu_seconds() - cpu)
            costs += [f"first variant {first_variant_seconds(root):.0f} s"] * (title == searches[0])
            costs.append(f"{title} {result.cost.seconds:.0f} s, with {share:.1%} of its CPU time in the driver")
            cells += [measure(root, exact, config, each) for each in (result, *result.also)]
    print(f"{name:<14}" + "  ".join(map(str, cells)), "; ".join(costs), sep="\n    ", flush=True)
    for each, cell in zip((result, *result.also), cells[-len(bounds) :], strict=True):
        print(f"    auto at {each.bound:g}, {each.best}: {' '.join(cell.perforations)}", file=sys.stderr, flush=True)
    return cells


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", nargs="*", default=SAMPLES + REAL + PICTURES)
    parser.add_argument("--work", type=Path, help="keep the projects and the trees here, each with its last-output/")
    parser.add_argument("--errors", type=float, nargs="+", default=ERRORS, help="the bounds, as errors")
    parser.add_argument("--over", choices=("each", "mean"), help="what the bounds apply to")
    parser.add_argument("--auto-only", action="store_true")
    arguments = parser.parse_args()
    searches = ["auto"] if arguments.auto_only else ["--paper", "auto"]
    print("Speedup, mean and worst error on unseen inputs; ! marks a Valgrind error. Then the time of each tune.")
    print(" " * 14 + "  ".join(f"{f'{search} {error:.0%}':<22}" for search in searches for error in arguments.errors))
    for title, group in (("samples", SAMPLES), ("real code", REAL), ("own bounds", PICTURES)):
        rows = [bench(name, arguments, searches) for name in group if name in arguments.programs]
        means = [statistics.geometric_mean(cell.speedup for cell in column) for column in zip(*rows, strict=True)]
        if rows:
            print(f"{title:<14}" + "  ".join(f"{mean:6.2f}×               " for mean in means) + "  geometric mean\n")


if __name__ == "__main__":
    try:
        main()
    except subprocess.CalledProcessError as failure:
        sys.exit(f"{failure}\n{failure.stderr or ''}")
