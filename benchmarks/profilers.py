"""How far gcov's estimate of each candidate's share lies from Callgrind's exact count.

python benchmarks/profilers.py [PROGRAM…]
"""

import sys

from harness import SAMPLES, project

import looppunch

TARGET = 0.10


def main() -> int:
    worst = 0.0
    for name in sys.argv[1:] or SAMPLES:
        with project(name) as root:
            estimated = looppunch.profile(root=root).candidates
            everything = {"loops": {"min_share": 0, "max_candidates": 10_000}}
            counted = looppunch.profile(root=root, profiler="callgrind", config=everything).candidates
        exact = {each.loop: each.share for each in counted}
        gap, furthest = max((abs(each.share - exact.get(each.loop, 0)), each.loop) for each in estimated)
        print(
            f"{name:<14}{len(estimated):>3} candidates, at most {100 * gap:4.1f} points apart ({furthest})", flush=True
        )
        worst = max(worst, gap)
    return int(worst > TARGET)


if __name__ == "__main__":
    sys.exit(main())
