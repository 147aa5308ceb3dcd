"""Whether reported speedups can be quoted: false ones on a program that cannot gain, and the intervals of real ones.

python benchmarks/trust.py [null] [intervals]
"""

import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

from harness import ROOT, make, speedup

import looppunch
from looppunch.driver.model.config import load_config

TUNES = 20
INTERVALS = 10


@contextmanager
def scratch_project(name: str) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="looppunch-bench-") as scratch:
        yield shutil.copytree(ROOT / "benchmarks" / "trust_programs" / name, Path(scratch, name))


@contextmanager
def busy_core() -> Iterator[None]:
    """Bursts, which disturb a timing more than a steady load does."""
    load = "import random, time\nwhile True: sum(range(random.randrange(10**7))); time.sleep(random.random() / 50)"
    with subprocess.Popen([sys.executable, "-c", load]) as process:
        try:
            yield
        finally:
            process.kill()


def null() -> int:
    """The count of work says that every variant gains, so only timing stands between it and a false report."""
    found = timed = 0
    for number in range(TUNES):
        with scratch_project("null") as root, busy_core() if number % 2 else nullcontext():
            result = looppunch.tune(root=root, paper=number % 4 < 2)
        found += result.best is not None
        timed += sum(each.speedup is not None for each in result.variants)
    print(f"null: {found} of {TUNES} tunes reported a speedup, half with a core busy; {timed} variants were timed")
    return found > 1 or not timed


def intervals() -> int:
    inside = 0
    for number in range(INTERVALS):
        with scratch_project("real") as root:
            config, exact = load_config(root), shutil.copytree(root, root.with_name("exact"))
            result = looppunch.tune(root=root, paper=True, bound=(0.02, 0.1)[number % 2])
            best = result.variant(result.best or "")
            tree = looppunch.generate("best", output=root.with_name("variant"), root=root).folder
            make(exact, config)
            make(tree, config)
            pairs = len(next(iter(best.samples.values())))
            again = speedup(exact, tree, config, [root / name for name in best.samples], 10 * pairs)
        inside += (best.speedup_low or 0) <= again <= (best.speedup_high or 0)
        print(f"  reported {best.speedup:.3f}× ({best.speedup_low:.3f} to {best.speedup_high:.3f}), again {again:.3f}×")
    print(f"intervals: {inside} of {INTERVALS} re-timings, with ten times the pairs, fell inside")
    return inside < 0.9 * INTERVALS


if __name__ == "__main__":
    sys.exit(max(globals()[name]() for name in sys.argv[1:] or ("null", "intervals")))
