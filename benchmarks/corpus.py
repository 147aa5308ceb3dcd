"""Tunes whole Debian projects, and judges each winner on 30 inputs that its tune never saw.

Each best variant is generated, built by the project's own build, and measured apart from the tune. The work folder
keeps each project as NAME/, and the tune's JSON and log, the winning diff, the two built trees and every output in
NAME-results/. The exit status is 1 if a project failed, or if more than 1 unseen input in 20 is past its bound.
"""

import argparse
import json
import math
import shutil
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from corpus_projects.comparison import Comparison
from corpus_projects.prepare import ALL_PROJECTS, GIVEN, PROJECTS, list_options, prepare
from harness import Config, config_of, cpu_seconds, first_variant_seconds, make
from programs.prepare import Missing

LOOPPUNCH = (sys.executable, "-m", "looppunch")
MOST_PAST = 1 / 20
HEADINGS = (
    *("project", "version", "bound", "speedup", "past the bound", "worst error", "edits", "promise"),
    *("its own best setting", "tune", "plain build", "first variant", "driver's CPU"),
)


class Failed(Exception):
    """A project could not be tuned."""


@dataclass
class Row:
    """With no winner, the original stands: a speedup of 1, and no input past the bound."""

    cells: dict[str, str]
    speedup: float = 1
    past: list[bool] = field(default_factory=list)


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def looppunch(root: Path, arguments: list[str], output: Path, statuses: tuple[int, ...] = (0,)) -> None:
    """Run a command with its stdout in `output`, and its stderr in a log beside that."""
    log = output.with_suffix(".log")
    with output.open("wb") as stdout, log.open("wb") as stderr:
        status = subprocess.run([*LOOPPUNCH, *arguments], cwd=root, stdout=stdout, stderr=stderr).returncode
    if status not in statuses or not output.stat().st_size:
        raise Failed(f"`looppunch {arguments[0]}` exited with status {status}; see {log}")


def with_effort(name: str, comparison: Comparison, effort: str) -> Config:
    return config_of(comparison.original, ALL_PROJECTS[name].run.replace("{effort}", effort))


def best_effort(name: str, comparison: Comparison) -> str:
    """Return the fastest of the program's own settings that holds on every given input, as the unseen ones show it."""
    tree, bound = comparison.original, comparison.config.accuracy.bound
    configs = {effort: with_effort(name, comparison, effort) for effort in ALL_PROJECTS[name].efforts[1:]}
    for effort in comparison.fastest_first(configs):
        if comparison.holds(effort, tree, configs[effort], "given"):
            past = sum(error >= bound for error in comparison.errors(effort, tree, configs[effort], "unseen"))
            return f"`{effort}`: {comparison.speedup(tree, configs[effort]):.2f}×, {past} past"
    return "none within the bound"


def tune(name: str, root: Path, results: Path, budget: str, comparison: Comparison, row: Row) -> None:
    cpu = cpu_seconds()
    looppunch(root, ["tune", "--budget", budget, "--json"], results / "tune.json", statuses=(0, 1))
    tuned = json.loads((results / "tune.json").read_text())
    row.cells |= {
        "tune": f"{tuned['cost']['seconds']:.0f} s",
        "first variant": f"{first_variant_seconds(root):.0f} s",
        "driver's CPU": f"{tuned['cost']['driver_seconds'] / (cpu_seconds() - cpu):.1%}",
        "speedup": "nothing found",
    }
    if not tuned["best"]:
        return
    best = next(variant for variant in tuned["variants"] if variant["id"] == tuned["best"])
    say("  " + " ".join([*best["options"].values(), *best["perforations"]]))
    tree, config, effort = results / "best", comparison.config, best["options"].get("effort")
    looppunch(root, ["generate", "best", "-o", str(tree), "--json"], results / "generate.json")
    if best["perforations"]:
        looppunch(root, ["diff", "best"], results / "best.diff")
    make(tree, config)
    rival = with_effort(name, comparison, effort) if effort else config
    errors = comparison.errors("best", tree, rival, "unseen")
    row.past = [error >= config.accuracy.bound for error in errors]
    row.speedup = 1 if math.inf in errors else comparison.speedup(tree, rival)
    row.cells |= {
        "speedup": "FAILS on an unseen input" if math.inf in errors else f"{row.speedup:.2f}×",
        "past the bound": f"{sum(row.past)} of {len(errors)}",
        "worst error": f"{max(errors):.2%}",
        "edits": str(len(best["perforations"])) + f", with `{effort}`" * bool(effort),
        "promise": f"{tuned['promise']['share']:.0%}",
    }


def bench(name: str, work: Path, arguments: argparse.Namespace, row: Row) -> None:
    """Fill in the row, cell by cell, so that a failure leaves what was measured before it."""
    root, results = work / name, work / f"{name}-results"
    say(f"{name}: preparing {root}")
    row.cells["version"] = prepare(name, root, arguments.given, arguments.seed)
    if arguments.prepare_only:
        return list_options(name, root) if arguments.options else None
    config = config_of(root)
    comparison = Comparison(shutil.copytree(root, results / "original", symlinks=True), config, results / "outputs")
    row.cells |= {"bound": f"{config.accuracy.bound:.0%}", "plain build": f"{make(comparison.original, config):.0f} s"}
    if arguments.options:
        list_options(name, root)
    say(f"{name}: tuning for {arguments.budget}")
    tune(name, root, results, arguments.budget, comparison, row)
    if not arguments.tune_only:
        say(f"{name}: trying its own settings")
        row.cells["its own best setting"] = best_effort(name, comparison)
    say("  " + "; ".join(f"{heading}: {cell}" for heading, cell in row.cells.items()))


def table(rows: list[Row]) -> str:
    past = [each for row in rows for each in row.past]
    whole = {
        "project": "geometric mean",
        "speedup": f"{statistics.geometric_mean(row.speedup for row in rows):.2f}×",
        "past the bound": f"{sum(past)} of {len(past)}",
    }
    lines = [
        HEADINGS,
        *([cells.get(heading, "") for heading in HEADINGS] for cells in (*(r.cells for r in rows), whole)),
    ]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    return "".join(f"| {' | '.join(map(str.ljust, line, widths))} |\n" for line in lines)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("projects", nargs="*", default=list(PROJECTS), help=f"default: {' '.join(PROJECTS)}")
    parser.add_argument("--budget", default="5m", help="for each tune; default: 5m")
    parser.add_argument("--given", type=int, default=GIVEN, help=f"the inputs that a tune gets; default: {GIVEN}")
    parser.add_argument("--seed", type=int, default=0, help="of the inputs")
    parser.add_argument("--options", action="store_true", help="list each program's own settings under [options]")
    parser.add_argument("--tune-only", action="store_true", help="do not look for the program's own best setting")
    parser.add_argument("--prepare-only", action="store_true", help="only write the projects, ready to tune")
    parser.add_argument("--work", type=Path, help="the work folder; default: a new temporary one, which is kept")
    arguments = parser.parse_args()
    for name in arguments.projects:
        if name not in ALL_PROJECTS:
            parser.error(f"{name} is not one of {', '.join(ALL_PROJECTS)}")
        for folder in (name, f"{name}-results") if arguments.work else ():
            if (arguments.work / folder).exists():
                parser.error(f"{arguments.work / folder} exists; remove it, or choose another --work")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    work = Path(arguments.work or tempfile.mkdtemp(prefix="looppunch-corpus-")).resolve()
    work.mkdir(parents=True, exist_ok=True)
    rows, has_failed = [], False
    for name in dict.fromkeys(arguments.projects):
        rows.append(row := Row({"project": name}))
        try:
            bench(name, work, arguments, row)
        except (Failed, Missing, OSError, subprocess.CalledProcessError) as failure:
            said = getattr(failure, "stderr", None) or ""
            say(f"{name}: {failure}\n{said.decode(errors='replace') if isinstance(said, bytes) else said}")
            row.cells["speedup"], has_failed = "FAILED", True
    if not arguments.prepare_only:
        print(table(rows), end="")
        (work / "table.md").write_text(table(rows))
        say(f"Everything is kept in {work}")
    past = [each for row in rows for each in row.past]
    return has_failed or sum(past) > MOST_PAST * len(past)


if __name__ == "__main__":
    sys.exit(main())
