"""Replays a project's tune on the answers in its store, to judge a change to the search in seconds.

The clock and the workers are simulated, and each job takes its recorded CPU time. Jobs that the store lacks are
measured and stored, so the first replay of a changed search is as slow as its new questions. The project's stored
result is left as it is.
"""

import argparse
import ast
import sys
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest.mock import patch

from simulation import simulate

from looppunch.driver.execute.session import Options, open_session
from looppunch.driver.model.result import Result
from looppunch.driver.model.settings import SETTINGS
from looppunch.driver.tune.run import find_result
from looppunch.driver.tune.tuning import Plan

DRIVER = "looppunch.driver"


@dataclass(frozen=True)
class Replay:
    """`search_seconds` run from the search's first job until its result is confirmed."""

    result: Result
    search_seconds: float
    jobs: Counter[str]

    def __str__(self) -> str:
        result = self.result
        best = result.variant(result.best) if result.best else None
        found = f"{best.speedup:.2f}× at {best.error:.2%} with {len(best.perforations)} edits" if best else "nothing"
        return (
            f"{found}; {len(result.variants)} variants; search {self.search_seconds:.0f} s, "
            f"in all {result.cost.seconds:.0f} s; " + ", ".join(f"{count} {name}" for name, count in self.jobs.items())
        )


def speedup_of(result: Result) -> float:
    return (result.best and result.variant(result.best).speedup) or 1


@contextmanager
def changed(settings: Mapping[str, object]) -> Iterator[None]:
    """Change fields of Settings, and constants that are named by their path under `driver`."""
    with ExitStack() as stack:
        for name, value in settings.items():
            is_field = name in vars(SETTINGS)
            change = patch.dict(vars(SETTINGS), {name: value}) if is_field else patch(f"{DRIVER}.{name}", value)
            stack.enter_context(change)
        yield


def replay(
    root: Path,
    workers: int,
    plan: Plan,
    trace: Path | None = None,
    config: dict[str, Any] | None = None,
    cluster: bool = False,
) -> Replay:
    """`config` has keys that take the place of the project's own."""
    with open_session(root.resolve(), Options(config or {})) as session:
        cache = simulate(session, workers, cluster=cluster)
        result, _ = find_result(session, plan, 0, cache)
        if trace:
            session.trace.write(trace, 0)
        began = min(each.start for each in session.trace.entries.values() if each.why.startswith("searching"))
    return Replay(result, result.cost.seconds - began, cache.tally)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("projects", nargs="+", type=Path)
    parser.add_argument("--workers", nargs="+", type=int, default=[2], help="one replay for each number")
    parser.add_argument("--cluster", action="store_true", help="two workers a host, and not all on one machine")
    parser.add_argument("--paper", action="store_true")
    parser.add_argument("--budget", type=float, help="simulated seconds, without the survey and the profile")
    parser.add_argument("--set", action="append", default=[], metavar="NAME=VALUE", help="change a field of Settings")
    parser.add_argument("--trace", type=Path, help="where to write the last replay's trace")
    parser.add_argument("--json", type=Path, help="where to write the last replay's result")
    arguments = parser.parse_args()
    settings = {name: ast.literal_eval(value) for name, _, value in (each.partition("=") for each in arguments.set)}
    if unknown := set(settings) - set(vars(SETTINGS)):
        parser.error(f"{min(unknown)} is not a field of Settings")
    plan = Plan((), "greedy" if arguments.paper else "auto", arguments.paper, budget=arguments.budget)
    with changed(settings):
        for root in arguments.projects:
            for workers in arguments.workers:
                replayed = replay(root, workers, plan, arguments.trace, cluster=arguments.cluster)
                print(f"{root.name}, {workers} workers: {replayed}", flush=True)
                if arguments.json:
                    arguments.json.write_text(replayed.result.to_json())
    return 0


if __name__ == "__main__":
    sys.exit(main())
