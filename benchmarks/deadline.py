"""Plays the `frames` sample at a fixed rate, while a second process takes half of its core for a time.

It tunes the sample and generates its levels. The rate is one that the exact program keeps with 40% to spare.
"""

import os
import re
import subprocess
import sys
import time
from pathlib import Path

from harness import config_of, make, project

import looppunch

QUIET, BUSY, AFTER = 3, 5, 6  # seconds


def play(tree: Path, rate: float, seconds: int) -> subprocess.Popen[str]:
    command = ["./frames", "unseen/f.txt", str(rate), str(seconds)]
    return subprocess.Popen(command, cwd=tree, stdout=subprocess.PIPE, text=True)


def disturbed(tree: Path, rate: float) -> str:
    player = play(tree, rate, QUIET + BUSY + AFTER)
    time.sleep(QUIET)
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as rival:
        time.sleep(BUSY)
        rival.kill()
    return player.communicate()[0]


def main() -> None:
    with project("frames") as root:
        looppunch.tune(root=root)
        levels = looppunch.generate(switchable=True, output="../levels", root=root).folder
        for tree in (root, levels):
            make(tree, config_of(root))
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
        rate = round(0.6 * int(re.findall(r"(\d+) frames", play(root, 1e6, 2).communicate()[0])[-1]))
        for title, tree in (("exact", root), ("with levels", levels)):
            print(f"{title}, {rate} frames a second; the core is shared in seconds {QUIET + 1} to {QUIET + BUSY}")
            print(disturbed(tree, rate))


if __name__ == "__main__":
    main()
