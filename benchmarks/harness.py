"""What the benchmarks share: scratch copies of the programs, and a timing that owes nothing to looppunch's own."""

import json
import math
import os
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from programs.prepare import PROGRAMS, prepare

from looppunch.driver.build.inputs import Input
from looppunch.driver.measure.run_dir import command_line
from looppunch.driver.model.config import Config, load_config
from looppunch.driver.quality.judge import Judge
from looppunch.driver.quality.output import BadOutput, Output

ROOT = Path(__file__).resolve().parent.parent
SAMPLES = sorted(path.parent.name for path in ROOT.glob("samples/*/looppunch.toml") if path.parent.name != "frames")
PICTURES = ["smooth", "resize-40db", "dxt-40db"]  # at 5% or 10% their pictures are ruined, so they keep their own bound
REAL = [name for name in PROGRAMS if name not in PICTURES]


@contextmanager
def project(name: str, work: Path | None = None) -> Iterator[Path]:
    """A fresh copy of a program, in a folder of its own. That is kept if it is in `work`."""
    with tempfile.TemporaryDirectory(prefix="looppunch-bench-") as scratch:
        root = Path(work / name if work else scratch, name).resolve()
        if (ROOT / "samples" / name).is_dir():
            shutil.copytree(ROOT / "samples" / name, root, ignore=shutil.ignore_patterns("looppunch.out"))
        else:
            prepare(name, root)
        yield root


def config_of(root: Path, run: str | None = None) -> Config:
    """The project's config, with another `run` line if one is given."""
    return load_config(root, {"run": run} if run else None)


def make(tree: Path, config: Config) -> float:
    """Build the tree, and return the seconds that it took."""
    began = time.monotonic()
    subprocess.run(config.build, shell=True, cwd=tree, check=True, capture_output=True)
    return time.monotonic() - began


def cpu_seconds() -> float:
    """The CPU time so far of this process and of all its descendants that have ended."""
    return sum(os.times()[:4])


def first_variant_seconds(root: Path) -> float:
    """How long the project's last tune took to start the first run of a variant."""
    jobs = map(json.loads, (root / "looppunch.out" / "trace.jsonl").read_text().splitlines())
    tried = (job for job in jobs if job["variant"] or job["why"].endswith("trying the options"))
    return min((job["start"] for job in tried), default=math.inf)


def run(tree: Path, config: Config, given: Path, outdir: Path, prefix: Sequence[str] = (), timeout: int = 0) -> float:
    """The CPU seconds of one run. Stdout goes to a file of that name in `outdir`."""
    outdir.mkdir(parents=True, exist_ok=True)
    words, _, env = command_line(config, Input(given.name, str(given)), str(tree), str(outdir))
    limit = ["timeout", "-s", "KILL", str(timeout)] if timeout else []
    with (outdir / "stdout").open("wb") as stdout:
        child = subprocess.Popen(
            [*limit, *prefix, *words], cwd=tree, env=os.environ | env, stdout=stdout, stderr=subprocess.DEVNULL
        )
        _, status, usage = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode:
        raise subprocess.CalledProcessError(child.returncode, words)
    return usage.ru_utime + usage.ru_stime


def speedup(
    original: Path, variant: Path, config: Config, inputs: Sequence[Path], pairs: int, rival: Config | None = None
) -> float:
    """The mean over inputs of the median ratio of `pairs` interleaved runs. `rival` runs the variant another way."""
    sides = [(original, config), (variant, rival or config)]
    medians = []
    with tempfile.TemporaryDirectory() as outdir:
        for given in inputs:
            ratios = []
            for number in range(pairs):
                order = (0, 1) if number % 2 else (1, 0)
                seconds = {side: run(*sides[side], given, Path(outdir)) for side in order}
                ratios.append(seconds[0] / seconds[1])
            medians.append(statistics.median(ratios))
    return statistics.fmean(medians)


def output_of(tree: Path, config: Config, given: Path) -> Output:
    """Runs once, and leaves the output in the tree's last-output folder."""
    folder = tree / "last-output"
    shutil.rmtree(folder, ignore_errors=True)
    run(tree, config, given, folder)
    return kept_output(folder, config, given)


def kept_output(folder: Path, config: Config, given: Path) -> Output:
    names = config.output or ("stdout",)
    return Output(tuple(folder / name for name in names), names, folder / "stdout", given)


def judge_in(tree: Path, config: Config) -> Judge:
    def command(argv: Sequence[str]) -> tuple[int, str, str]:
        done = subprocess.run(argv, cwd=tree, capture_output=True, text=True)
        return done.returncode, done.stdout, done.stderr

    return Judge(config.accuracy, command)


def error_between(original: Path, variant: Path, config: Config, given: Path) -> float:
    try:
        return judge_in(original, config).error(output_of(original, config, given), output_of(variant, config, given))
    except (BadOutput, subprocess.CalledProcessError):
        return math.inf


def is_clean(tree: Path, config: Config, given: Path) -> bool:
    """For programs whose original is clean, as all of ours are."""
    valgrind = ["valgrind", "-q", "--error-exitcode=99", "--leak-check=full", "--errors-for-leak-kinds=definite"]
    try:
        run(tree, config, given, tree / "checked-output", valgrind)
    except subprocess.CalledProcessError:
        return False
    return True
