"""The time of a whole tune with 6 inputs and with 60, with default settings and no budget.

    python benchmarks/many_inputs.py [terrain] [dxt]

terrain's inputs are slices at seeded depths, and dxt's are the photos of the corpus, of which a few get derived ones.
"""

import re
import sys
from pathlib import Path

import numpy as np
from corpus_projects.prepare import PROJECTS
from harness import project

import looppunch

FEW, MANY, MOST_RATIO = 6, 60, 2


def draw_slice(chance: np.random.Generator, stem: Path) -> None:
    stem.with_suffix(".txt").write_text(f"{chance.uniform(0, 60):.2f}\n")


DRAWS = {"terrain": draw_slice, "dxt": PROJECTS["libwebp"].draw}


def seconds_of_tune(name: str, inputs: int) -> float:
    with project(name) as root:
        (root / "given").mkdir()
        for number in range(inputs):
            DRAWS[name](np.random.default_rng([0, number]), root / "given" / f"{number:02}")
        config = root / "looppunch.toml"
        config.write_text(re.sub(r"(?m)^train = .*\ntest = .*", 'all = "given/*"', config.read_text()))
        result = looppunch.tune(root=root)
    found = f"{result.variant(result.best).speedup:.2f}×" if result.best else "nothing"
    print(
        f"{name}, {len(result.train_inputs)} + {len(result.test_inputs)} inputs: {found} in {result.cost.seconds:.0f} s"
    )
    return result.cost.seconds


def main() -> int:
    ratios = {name: seconds_of_tune(name, MANY) / seconds_of_tune(name, FEW) for name in sys.argv[1:] or DRAWS}
    print(*(f"{name}: {ratio:.2f} times as long" for name, ratio in ratios.items()), sep="\n")
    return max(ratios.values()) > MOST_RATIO


if __name__ == "__main__":
    sys.exit(main())
