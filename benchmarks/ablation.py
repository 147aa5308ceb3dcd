"""Changes each number of `auto` in turn, and replays projects with it. See replay.py for what a replay costs.

Each cell is the winner's speedup, and the simulated seconds until it is confirmed. Speedups are counted in
instructions, since the noise of a timing is larger than most of the differences.
"""

import argparse
import statistics
from pathlib import Path
from unittest.mock import patch

from replay import changed, replay, speedup_of

from looppunch.driver.tune.results import ResultBuilder
from looppunch.driver.tune.tuning import Plan, Tuning

CHANGES: list[dict[str, object]] = [
    {"hard_inputs": 1},
    {"budgets": (1,)},
    {"patience": 2},
    {"short_body": 0},
    {"risk_of_gain": 0},
    {"chain_losses": ()},
    {"chain_start": 0.6},
    {"search.solver.RISK_STEPS": 5},
    {"search.solver.UNSEEN_RISK": 0},
    {"tune.racer.LEAST_TYPICAL": 0},
]
WITH_A_BUDGET: list[dict[str, object]] = [{"probing_share": 1}, {"roomy_options": 1}]


def row(title: str, cells: list[str]) -> str:
    return f"| {' | '.join([title, *cells])} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("projects", nargs="+", type=Path)
    parser.add_argument("--budget", type=float, help="simulated seconds: change the numbers of budgets and options")
    arguments = parser.parse_args()
    plan, config = Plan((), "auto", budget=arguments.budget), {"measure": {"clock": "instructions"}}
    print(row("change", [*(root.name for root in arguments.projects), "mean"]))
    for change in ({}, *(WITH_A_BUDGET if arguments.budget else CHANGES)):
        with changed(change), patch.object(ResultBuilder, "explain_best"), patch.object(Tuning, "confirm_others"):
            results = [replay(root, 2, plan, config=config).result for root in arguments.projects]
        cells = [(speedup_of(each), each.cost.seconds) for each in results]
        mean = tuple(map(statistics.geometric_mean, zip(*cells, strict=True)))
        title = next((f"`{name.rpartition('.')[2]} = {value}`" for name, value in change.items()), "none")
        print(row(title, ["{:.2f}×, {:.0f} s".format(*cell) for cell in (*cells, mean)]), flush=True)


if __name__ == "__main__":
    main()
