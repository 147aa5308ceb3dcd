"""Guesses which function each call through a pointer reaches.

gcov gives how often each such call ran, and how often each function was entered other than by a direct call. The
table between the two is fitted to those totals, from a prior: a call reaches the functions that were stored under the
name it uses, or are named like it, and hardly ever one that leads back to the call.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from looppunch.driver.profile.callgraph import Call, Loops, reachable

SLOT = re.compile(r"([A-Za-z_]\w*) (?:\[[^=;]*?\] )?(?:\) )?[(=]")
SAME_NAME, SAME_COUNT, LEADS_BACK = 1e4, 1e3, 1e-9
ROUNDS = 300
SPARE = 0.05


@dataclass(frozen=True)
class Site:
    """`slots` are the names that are called on its line."""

    caller: int
    loops: Loops
    count: int
    slots: frozenset[str]


@dataclass(frozen=True)
class Callee:
    """`count` is its entries that no direct call explains, and `slots` the names under which it is stored."""

    function: int
    name: str
    count: int
    slots: frozenset[str]


def slots_in(line: str) -> frozenset[str]:
    """Return the names that a line of a layout calls or assigns to."""
    return frozenset(SLOT.findall(line))


def resolve(sites: Sequence[Site], targets: Sequence[Callee], direct: Sequence[Call]) -> list[Call]:
    if not sites or not targets:
        return []
    callees: dict[int, set[int]] = defaultdict(set)
    for call in direct:
        callees[call.caller].add(call.callee)
    table = np.ones((len(sites), len(targets)))
    for column, target in enumerate(targets):
        reached = reachable([target.function], callees)
        for row, site in enumerate(sites):
            if site.slots & target.slots or any(len(slot) > 2 and slot in target.name for slot in site.slots):
                table[row, column] *= SAME_NAME
            if site.count == target.count:
                table[row, column] *= SAME_COUNT
            if site.caller in reached:
                table[row, column] *= LEADS_BACK
    made, received = (np.array([float(each.count) for each in side]) for side in (sites, targets))
    # The totals never quite agree, since some pointers lead to libraries. A spare row and column take the difference.
    excess, spare = made.sum() - received.sum(), SPARE * received.sum()
    made, received = np.append(made, spare + max(0, -excess)), np.append(received, spare + max(0, excess))
    table = np.pad(table, (0, 1), constant_values=1)
    for _ in range(ROUNDS):
        table *= (made / table.sum(axis=1))[:, None]
        table *= received / table.sum(axis=0)
    table = table[:-1, :-1]
    return [
        Call(sites[row].caller, sites[row].loops, targets[column].function, float(table[row, column]))
        for row, column in np.argwhere(table > 0.01 * table.max(axis=0))
    ]
