"""Runs the program under Callgrind, and reads its report."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field

from looppunch.driver.building.slot import Built
from looppunch.driver.measuring.count import CALLGRIND, reports
from looppunch.driver.measuring.jobs import Failed, run_failure
from looppunch.driver.measuring.valgrind import under_valgrind
from looppunch.driver.measuring.workshop import Workshop
from looppunch.driver.project import Input

GLIBC_VARIANT = re.compile(r"^__(\w+?)_(avx|evex|fma|sse|ssse)\w*$")  # of one function, for one processor

Place = tuple[str, int]  # a binary, relative to the project if it is in there, and an address or line in it


@dataclass
class Trace:
    """`costs` is by place, function and callee, which is "" for the place's own count. `calls` is by callee."""

    total: int = 0
    costs: Counter[tuple[Place, str, str]] = field(default_factory=Counter)
    calls: Counter[str] = field(default_factory=Counter)

    def read(self, report: str) -> None:
        names = {"ob": "", "fn": "", "cfn": ""}
        is_call = False
        for line in report.splitlines():
            key, _, value = line.partition("=")
            if line[:1].isdigit():
                position, *counts = line.split()
                place = names["ob"], int(position, 0)
                self.costs[place, names["fn"], names["cfn"] if is_call else ""] += int(counts[0]) if counts else 0
                is_call = False
            elif key == "calls":
                self.calls[names["cfn"]] += int(value.split()[0])
                is_call = True
            elif line.startswith("totals:"):
                self.total += int(line.split()[1])
            elif key in names:
                names[key] = value

    def callees(self) -> dict[str, set[str]]:
        called: dict[str, set[str]] = defaultdict(set)
        for _, function, callee in self.costs:
            called[function] |= {callee} - {""}
        return called

    def call_costs(self, ours: Collection[str]) -> dict[str, float]:
        """Return the mean instructions of a call, for each function that never leads back to one of `ours`."""
        inclusive: Counter[str] = Counter()
        for (_, _, callee), count in self.costs.items():
            inclusive[callee] += count
        callees = self.callees()
        return {
            GLIBC_VARIANT.sub(r"\1", name.partition("@")[0]): inclusive[name] / count
            for name, count in self.calls.items()
            if count and not any(base_name(each) in ours for each in reachable([name], callees))
        }


def base_name(function: str) -> str:
    """Return the source's name for a clone, an outlined part or a level of recursion, such as f.part.0 or f'2."""
    return function.partition(".")[0].partition("'")[0]


def reachable(start: Iterable[str], callees: Mapping[str, set[str]]) -> set[str]:
    reached = set(frontier := set(start))
    while frontier:
        frontier = {callee for function in frontier for callee in callees.get(function, ())} - reached
        reached |= frontier
    return reached


def run_callgrind(workshop: Workshop, built: Built, given: Input, *options: str) -> list[str]:
    """Return the reports of one run. Raises Failed if the run fails."""
    with workshop.desks.borrow() as desk:
        ran = under_valgrind(workshop, desk, built, given, [*CALLGRIND, *options], env={"LD_BIND_NOW": "1"})
        workshop.count("valgrind_runs")
        if failure := run_failure(workshop, ran, given):
            raise Failed(failure)
        return [report.replace(f"ob={desk.tree}/", "ob=") for report in reports(desk)]
