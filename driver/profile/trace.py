"""Runs the program under Callgrind, and reads its report."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field

from looppunch.driver.build.build_dir import Built
from looppunch.driver.build.inputs import Input
from looppunch.driver.measure.count import CALLGRIND, reports
from looppunch.driver.measure.host import Host
from looppunch.driver.measure.valgrind import under_valgrind
from looppunch.driver.model.verdict import Failed
from looppunch.driver.profile.callgraph import reachable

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
        callees = self.callees()
        foreign = {name for name in self.calls if not any(base_name(f) in ours for f in reachable([name], callees))}
        inclusive, calls = Counter[str](), Counter[str]()
        for (_, _, callee), count in self.costs.items():
            inclusive[_public_name(callee)] += count if callee in foreign else 0
        for name in foreign:
            calls[_public_name(name)] += self.calls[name]
        return {name: inclusive[name] / count for name, count in calls.items() if count}


def _public_name(function: str) -> str:
    """Return the name by which a program calls a library's function: sin for __sin_fma or sin@GLIBC_2.2.5."""
    return GLIBC_VARIANT.sub(r"\1", function.partition("@")[0])


def base_name(function: str) -> str:
    """Return the source's name for a clone, an outlined part or a level of recursion, such as f.part.0 or f'2."""
    return function.partition(".")[0].partition("'")[0]


def run_callgrind(host: Host, built: Built, given: Input, *options: str, seconds: float = 0) -> list[str]:
    """Return the reports of one run. Raises Failed if the run fails."""
    with host.run_dirs.borrow() as run_dir:
        words, env = [*CALLGRIND, *options], {"LD_BIND_NOW": "1"}
        run = under_valgrind(host, run_dir, built, given, words, seconds=seconds, env=env)
        if run.failure:
            raise Failed(run.failure)
        return [report.replace(f"ob={run_dir.tree}/", "ob=") for report in reports(run_dir)]
