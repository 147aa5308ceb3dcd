"""Changes each number of `auto` in turn, and replays tuned projects with it. See replay.py for what a replay costs.

Each cell is the winner's speedup, and the simulated seconds of the whole tune.
"""

import argparse
import statistics
from pathlib import Path

from replay import changed, replay, speedup_of

from looppunch.driver.tune.tuning import Plan

CHANGES: list[dict[str, object]] = [
    {},
    {"ladders_a_loop": 1},
    {"ladders_a_loop": 100},
    {"probing_share": 1},
    {"hard_inputs": 1},
    {"budgets": (1,)},
    {"risk_of_gain": 0},
    {"patience": (1, 1)},
    {"short_body": 0},
    {"chain_losses": ()},
    {"chain_start": 0.6},
    {"spare_bound": 0},
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("projects", nargs="+", type=Path)
    parser.add_argument("--budget", type=float, help="simulated seconds, without the survey and the profile")
    arguments = parser.parse_args()
    print(f"{'change':<26}" + "".join(f"{root.name:>16}" for root in arguments.projects) + f"{'mean':>16}")
    for change in CHANGES:
        with changed(change):
            results = [replay(root, 2, Plan((), "auto", budget=arguments.budget)).result for root in arguments.projects]
        cells = [(speedup_of(each), each.cost.seconds) for each in results]
        mean = tuple(map(statistics.geometric_mean, zip(*cells, strict=True)))
        title = ", ".join(f"{name}={value}" for name, value in change.items()) or "none"
        print(f"{title:<26}" + "".join("{:9.2f}× {:3.0f} s".format(*cell) for cell in (*cells, mean)), flush=True)


if __name__ == "__main__":
    main()
