"""Tunes five whole Debian projects, and sets each result beside the program's own best effort setting.

Each best variant is generated, built by the project's own build, and measured apart from the tune, on two inputs that
the tune never saw. The work folder keeps each project as NAME/, and the tune's JSON and log, the winning diff, the two
built trees and every output in NAME-results/.
"""

import argparse
import json
import math
import shutil
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from corpus_projects.prepare import PROJECTS, prepare
from harness import (
    BadOutput,
    Config,
    config_of,
    cpu_seconds,
    first_variant_seconds,
    judge_in,
    kept_output,
    make,
    run,
    speedup,
)
from programs.prepare import Missing

LOOPPUNCH = (sys.executable, "-m", "looppunch")
PAIRS = 11
SCREENING_RUNS = 7
RUN_SECONDS = 60
HEADINGS = (
    *("project", "version", "bound", "looppunch", "loops", "its own best setting"),
    *("tune", "plain build", "first variant", "driver's CPU"),
)
LEGEND = f"""
Each cell is the speedup and the error, as means over two unseen inputs, and then the larger of the two errors.
A speedup is the median ratio of CPU time in {PAIRS} interleaved pairs. The program's own setting is the fastest whose
mean error is within the bound on those same inputs, which looppunch never saw."""
WEAK_MEASURE = """\
RMS error is a weak measure for lame, which shapes its noise for the ear: treat that row as a test of the search."""


class Failed(Exception):
    """A project could not be tuned."""


@dataclass(frozen=True)
class Comparison:
    """Measures other trees and other command lines against the built original, on the unseen inputs."""

    original: Path
    config: Config
    outputs: Path

    @property
    def inputs(self) -> list[Path]:
        return sorted((self.original / "unseen").iterdir())

    def write_outputs(self, label: str, tree: Path, config: Config) -> None:
        (self.outputs / label).mkdir(parents=True)
        for given in self.inputs:
            run(tree, config, given, self.outputs / label / given.stem, timeout=RUN_SECONDS)

    def errors(self, label: str, tree: Path, config: Config) -> list[float]:
        """The error on each input. A failed run or an invalid output is an infinite error."""
        judge, errors = judge_in(self.original, config), []
        try:
            self.write_outputs(label, tree, config)
            for given in self.inputs:
                sides = [kept_output(self.outputs / side / given.stem, config, given) for side in ("original", label)]
                errors.append(judge.error(*sides))
        except (BadOutput, subprocess.CalledProcessError) as failure:
            say(f"  {label}: {failure}")
            return [math.inf]
        return errors

    def fastest(self, configs: dict[str, Config]) -> str:
        """Return the name of the quickest command line. They take turns, so that a slow spell hits all alike."""
        seconds: dict[str, list[float]] = {name: [] for name in configs}
        for name in [*configs] * SCREENING_RUNS:
            seconds[name].append(sum(run(self.original, configs[name], e, self.outputs / "timed") for e in self.inputs))
        return min(seconds, key=lambda name: statistics.median(seconds[name]))

    def is_within_bound(self, errors: list[float]) -> bool:
        return statistics.fmean(errors) <= self.config.accuracy.bound

    def cell(self, tree: Path, config: Config, errors: list[float]) -> str:
        if math.inf in errors:
            return "FAILS on an unseen input"
        ratio = speedup(self.original, tree, self.config, self.inputs, PAIRS, config)
        text = f"{ratio:.2f}× at {statistics.fmean(errors):.2%} ({max(errors):.2%})"
        return text if self.is_within_bound(errors) else f"{text}, PAST THE BOUND"


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def looppunch(root: Path, arguments: list[str], output: Path, statuses: tuple[int, ...] = (0,)) -> None:
    """Run a command with its stdout in `output`, and its stderr in a log beside that."""
    log = output.with_suffix(".log")
    with output.open("wb") as stdout, log.open("wb") as stderr:
        status = subprocess.run([*LOOPPUNCH, *arguments], cwd=root, stdout=stdout, stderr=stderr).returncode
    if status not in statuses or not output.stat().st_size:
        raise Failed(f"`looppunch {arguments[0]}` exited with status {status}; see {log}")


def best_effort(name: str, comparison: Comparison) -> str:
    """The fastest of the program's own settings within the bound. It is timed afresh once it is chosen."""
    project, tree = PROJECTS[name], comparison.original
    configs = {effort: config_of(tree, project.effort_run % effort) for effort in project.efforts}
    errors = {effort: comparison.errors(f"effort {effort}", tree, config) for effort, config in configs.items()}
    say("  " + ", ".join(f"{effort}: {statistics.fmean(each):.2%}" for effort, each in errors.items()))
    allowed = [effort for effort in configs if comparison.is_within_bound(errors[effort])]
    if not allowed:
        return "none within the bound"
    best = comparison.fastest({effort: configs[effort] for effort in allowed})
    label = f"speed {best}" if best.isdigit() else f"`{best}`"
    return f"{label}: {comparison.cell(tree, configs[best], errors[best])}"


def best_variant(root: Path, results: Path, budget: str, comparison: Comparison) -> dict[str, str]:
    """Tune the project, and return the row's cells for the best variant."""
    cpu = cpu_seconds()
    looppunch(root, ["tune", "--budget", budget, "--json"], results / "tune.json", statuses=(0, 1))
    tuned = json.loads((results / "tune.json").read_text())
    cells = {
        "tune": f"{tuned['cost']['seconds']:.0f} s",
        "first variant": f"{first_variant_seconds(root):.0f} s",
        "driver's CPU": f"{tuned['cost']['driver_seconds'] / (cpu_seconds() - cpu):.1%}",
    }
    if not tuned["best"]:
        return cells | {"looppunch": "nothing found"}
    tree, config = results / "best", comparison.config
    looppunch(root, ["diff", "best"], results / "best.diff")
    looppunch(root, ["generate", "best", "-o", str(tree), "--json"], results / "generate.json")
    make(tree, config)
    edits = next(variant["perforations"] for variant in tuned["variants"] if variant["id"] == tuned["best"])
    say("  " + " ".join(edits))
    cell = comparison.cell(tree, config, comparison.errors("best", tree, config))
    return cells | {"looppunch": cell, "loops": str(len(edits))}


def bench(name: str, work: Path, budget: str, row: dict[str, str]) -> None:
    """Fill in the row, cell by cell, so that a failure leaves what was measured before it."""
    root, results = work / name, work / f"{name}-results"
    config = config_of(root)
    row["bound"] = f"{config.accuracy.bound:.0%}"
    comparison = Comparison(shutil.copytree(root, results / "original", symlinks=True), config, results / "outputs")
    say(f"{name}: building, and trying its own settings")
    row["plain build"] = f"{make(comparison.original, config):.0f} s"
    comparison.write_outputs("original", comparison.original, config)
    row["its own best setting"] = best_effort(name, comparison)
    say(f"{name}: tuning for {budget}")
    row |= best_variant(root, results, budget, comparison)


def table(rows: list[dict[str, str]]) -> str:
    lines = [HEADINGS, *([row.get(heading, "") for heading in HEADINGS] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    text = "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)
    notes = [LEGEND, WEAK_MEASURE] if any(row["project"] == "lame" for row in rows) else [LEGEND]
    return "\n".join([text, *notes, ""])


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("projects", nargs="*", default=list(PROJECTS), help=f"default: {' '.join(PROJECTS)}")
    parser.add_argument("--budget", default="5m", help="for each tune; default: 5m")
    parser.add_argument("--work", type=Path, help="the work folder; default: a new temporary one, which is kept")
    parser.add_argument("--prepare-only", action="store_true", help="only write the projects, ready to tune")
    arguments = parser.parse_args()
    for name in arguments.projects:
        if name not in PROJECTS:
            parser.error(f"{name} is not one of {', '.join(PROJECTS)}")
        for folder in (name, f"{name}-results") if arguments.work else ():
            if (arguments.work / folder).exists():
                parser.error(f"{arguments.work / folder} exists; remove it, or choose another --work")
    return arguments


def main() -> int:
    """Return 1 if a project could not be prepared, built or tuned."""
    arguments = parse_arguments()
    work = Path(arguments.work or tempfile.mkdtemp(prefix="looppunch-corpus-")).resolve()
    work.mkdir(parents=True, exist_ok=True)
    rows, status = [], 0
    for name in dict.fromkeys(arguments.projects):
        row = {"project": name}
        rows.append(row)
        try:
            say(f"{name}: preparing {work / name}")
            row["version"] = prepare(name, work / name)
            if not arguments.prepare_only:
                bench(name, work, arguments.budget, row)
        except (Failed, Missing, OSError, subprocess.CalledProcessError) as failure:
            said = getattr(failure, "stderr", None) or ""
            say(f"{name}: {failure}\n{said.decode(errors='replace') if isinstance(said, bytes) else said}")
            row["looppunch"], status = "FAILED", 1
    if not arguments.prepare_only:
        print(table(rows), end="")
        (work / "table.md").write_text(table(rows))
        say(f"Everything is kept in {work}")
    return status


if __name__ == "__main__":
    sys.exit(main())
