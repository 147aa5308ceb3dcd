"""What `generate --switchable` costs: level 0 against the original, and the top level against its own static tree.

python benchmarks/switch_cost.py [PROGRAM…]
"""

import os
import shutil
import sys

from harness import make, project, speedup

import looppunch
from looppunch.driver.model.config import load_config

PAIRS = 15
# Loops that are entered very often, where the switch costs most.
SPECS = {
    "terrain": "stb_perlin.h:302=drop-last:0.5",
    "kmeans": "kmeans.c:38=stride:0.5",
    "motion": "encode.c:49=stride:0.5",
    "png": "stb_image_write.h:928=drop-first:0.5",
}


def main() -> None:
    for name in sys.argv[1:] or SPECS:
        with project(name) as root:
            config, exact = load_config(root), shutil.copytree(root, root.with_name("exact"))
            spec = SPECS[name]
            static = looppunch.generate(loops=[spec], output=root.with_name("static"), root=root).folder
            levels = looppunch.generate(
                loops=[spec], output=root.with_name("levels"), root=root, switchable=True
            ).folder
            for tree in (exact, static, levels):
                make(tree, config)
            ratios = []
            for level, other in enumerate((exact, static)):
                os.environ["LOOPPUNCH_LEVEL"] = str(level)
                ratios.append(speedup(levels, other, config, sorted((root / "unseen").iterdir()), PAIRS))
        print(f"{name:<9}{spec:<45} time at level 0: {ratios[0]:.2f}×, at level 1: {ratios[1]:.2f}×")


if __name__ == "__main__":
    main()
