"""Replays a project's tune on the answers in its store, to judge a change to the search in seconds.

The clock and the workers are simulated, and each job takes its recorded CPU time. Jobs that the store lacks are
measured and stored, so the first replay of a changed search is as slow as its new questions. The project's stored
result is left as it is.
"""

import argparse
import ast
import sys
from pathlib import Path

from looppunch.driver.execute.replay import simulate
from looppunch.driver.execute.session import Options, open_session
from looppunch.driver.model.settings import SETTINGS
from looppunch.driver.tune.run import Plan, find_result


def replay(root: Path, workers: int, plan: Plan, trace: Path | None = None) -> str:
    """Return a line on one replay. The search's time runs from its first job until its result is confirmed."""
    with open_session(root, Options()) as session:
        cache = simulate(session, workers)
        result, _ = find_result(session, plan, 0, cache)
        if trace:
            session.trace.write(trace, 0)
        began = min(each.start for each in session.trace.entries.values() if each.why.startswith("searching"))
    best = next((each for each in result.variants if each.id == result.best), None)
    found = f"{best.speedup:.2f}× at {best.error:.2%} with {len(best.perforations)} edits" if best else "nothing"
    return (
        f"{root.name}, {workers} workers: {found}; {len(result.variants)} variants; "
        f"search {result.cost.seconds - began:.0f} s, in all {result.cost.seconds:.0f} s; "
        + ", ".join(f"{count} {name}" for name, count in cache.tally.items())
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("projects", nargs="+", type=Path)
    parser.add_argument("--workers", nargs="+", type=int, default=[2], help="one replay for each number")
    parser.add_argument("--paper", action="store_true")
    parser.add_argument("--budget", type=float, help="simulated seconds, without the survey and the profile")
    parser.add_argument("--set", action="append", default=[], metavar="NAME=VALUE", help="change a field of Settings")
    parser.add_argument("--trace", type=Path, help="where to write the last replay's trace")
    arguments = parser.parse_args()
    for name, _, value in (each.partition("=") for each in arguments.set):
        if not hasattr(SETTINGS, name):
            parser.error(f"{name} is not a field of Settings")
        object.__setattr__(SETTINGS, name, ast.literal_eval(value))
    plan = Plan((), "greedy" if arguments.paper else "auto", arguments.paper, budget=arguments.budget)
    for root in arguments.projects:
        for workers in arguments.workers:
            print(replay(root.resolve(), workers, plan, arguments.trace), flush=True)
    return 0


if __name__ == "__main__":
    sys.exit(main())
