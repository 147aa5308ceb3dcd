"""Turns the units' line counts and assembly into a call graph with costs, and that into each loop's share."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from looppunch.driver.model.settings import SETTINGS
from looppunch.driver.profile.assembly import Line, library_cost
from looppunch.driver.profile.callgraph import Call, CallGraph, Loops
from looppunch.driver.profile.functions import Functions
from looppunch.driver.profile.gcov import Counts
from looppunch.driver.profile.model import LoopProfile, Profile, loops_by_line
from looppunch.driver.profile.pointers import Callee, Site, resolve, slots_in
from looppunch.rewriter.frontend.layout import Layout

# Given targets and the values of the branches' conditions, it returns those targets that some edit would change.
Editable = Callable[[Sequence[str], Mapping[str, bool | None]], Sequence[str]]


@dataclass(frozen=True)
class CountedUnit:
    """A unit that ran. `functions` and `discounts` are by line of its layout."""

    layout: Layout
    counts: Counts
    functions: dict[str, dict[int, Line]]
    exported: set[str]
    aliases: dict[str, str]
    discounts: dict[int, float]


class _Symbols:
    """Numbers the profiled functions, and finds the one that a name means in a unit, as the linker would.

    Each C++ unit counts the calls that it inlines, so all the copies of an inline function get one number.
    """

    def __init__(self, units: Sequence[CountedUnit]) -> None:
        self.numbers: dict[tuple[int, str], int] = {}
        self.entries, copies = Counter[int](), dict[str, int]()
        for number, (u, name) in enumerate((u, name) for u, unit in enumerate(units) for name in unit.functions):
            is_shared = name.startswith("_Z") and name in units[u].exported
            self.numbers[u, name] = copies.setdefault(name, number) if is_shared else number
            self.entries[self.numbers[u, name]] += units[u].counts.functions[name]
        self.indirect = {alias for unit in units for alias, name in unit.aliases.items() if not name}
        self._local = dict(self.numbers)
        for u, unit in enumerate(units):
            self._local |= {(u, a): self.numbers[u, f] for a, f in unit.aliases.items() if (u, f) in self.numbers}
        self._exported: dict[str, int] = {}
        for (u, name), number in sorted(self._local.items(), key=lambda item: self.entries[item[1]]):
            if name in units[u].exported:
                self._exported[name] = number  # of several weak definitions, the one that ran
                del self._local[u, name]

    def find(self, unit: int, name: str) -> int | None:
        return self._local.get((unit, name), self._exported.get(name))


def call_graph(units: Sequence[CountedUnit], call_costs: Mapping[str, float]) -> CallGraph:
    """`call_costs` gives the measured instructions of a call of each function that is not profiled."""
    symbols = _Symbols(units)
    numbers, entries = symbols.numbers, symbols.entries
    costs: dict[tuple[int, Loops], float] = defaultdict(float)
    direct: dict[tuple[int, Loops, int], float] = defaultdict(float)
    sites: list[Site] = []
    stored_as: dict[int, frozenset[str]] = defaultdict(frozenset)
    handed: dict[int, dict[tuple[int, Loops], float]] = defaultdict(lambda: defaultdict(float))
    for u, unit in enumerate(units):
        around = loops_by_line(unit.layout.loops + unit.layout.branches)
        text = ["", *unit.layout.text.decode("latin-1").split("\n")]
        alike = Counter[int]()  # the instances of a template share their lines' counts, here by their calls
        for name, lines in unit.functions.items():
            alike[min(lines, default=0)] += unit.counts.functions[name]
        for name, lines in unit.functions.items():
            caller, own = numbers[u, name], unit.counts.functions[name]
            part = own / alike[min(lines)] if own and lines and name.startswith("_Z") else 1
            if not own and name.startswith("_Z") and name in unit.counts.functions:
                continue
            count: float = own or max((unit.counts.lines[number] for number in lines), default=0)
            last = max(lines, default=0)
            for number, line in sorted(lines.items()):
                count = (
                    part * unit.counts.lines[number]
                    if number in unit.counts.lines
                    else own
                    if number == last
                    else count
                )
                if not count:
                    continue
                place = caller, around.get(number, ())
                costs[place] += count * line.instructions * unit.discounts.get(number, 1)
                called_by_name = {*line.calls, "if", "while", "for", "switch", "return", "sizeof"}
                for callee in line.calls:
                    known = symbols.find(u, callee or "")
                    if callee is None or callee in symbols.indirect:
                        sites.append(
                            Site(*place, round(count), slots_in(text[number]) - (called_by_name - symbols.indirect))
                        )
                    elif known is None:
                        costs[place] += count * library_cost(callee, call_costs)
                    else:
                        direct[*place, known] += count
                for symbol in line.mentions:
                    if (known := symbols.find(u, symbol)) is not None:
                        stored_as[known] |= slots_in(text[number])
                        if any(each and symbols.find(u, each) is None for each in line.calls):
                            handed[known][place] += count  # to a library: qsort, pthreads, OpenMP
    calls = [Call(*key, count, is_direct=True) for key, count in direct.items()]
    unexplained = Counter(entries)
    for call in calls:
        unexplained[call.callee] -= round(call.count)
    targets = []
    for function, name in {number: name for (_, name), number in numbers.items()}.items():
        if (count := unexplained[function]) > 0 and (places := handed.get(function)):
            calls += [Call(*place, function, count * n / sum(places.values())) for place, n in places.items()]
        elif count > 0 and name != "main":
            targets.append(Callee(function, name, count, stored_as[function]))
    return CallGraph(costs, calls + resolve(sites, targets, calls))


def functions_of(graph: CallGraph, units: Sequence[CountedUnit], layouts: Sequence[Layout]) -> Functions:
    """`layouts` are those of all units, run or not. A part that a compiler splits off counts as its function."""
    names = [(units[u].layout.name, name.partition(".")[0]) for u, name in _Symbols(units).numbers]
    calls = dict.fromkeys((names[c.caller], names[c.callee], c.is_direct) for c in graph.calls if c.count > 0.5)
    return Functions(layouts, {unit.layout.name: unit.counts.lines for unit in units}, calls)


def profile_of(graph: CallGraph, units: Sequence[CountedUnit], editable: Editable, drafted: Sequence[str]) -> Profile:
    """It watches the targets that a draft did, unless others matter, since a binary may have been built for those."""
    entries, iterations = Counter[str](), Counter[str]()
    for unit in units:
        for span in unit.layout.loops + unit.layout.branches:
            entries[span.loop] += unit.counts.lines[span.first_line]
            iterations[span.loop] += unit.counts.lines[span.body_line]
    branches: dict[str, bool | None] = {}
    for name in dict.fromkeys(span.loop for unit in units for span in unit.layout.branches if entries[span.loop]):
        branches[name] = bool(iterations[name]) if iterations[name] in (0, entries[name]) else None
        iterations[name] = entries[name]
    shares = {loop: min(1, graph.inclusive(loop) / graph.total) for loop, count in iterations.items() if count}
    ranked = sorted(shares, key=lambda loop: (-shares[loop], loop))
    hot = [n for n in ranked if n not in branches and shares[n] >= SETTINGS.watched_share][: SETTINGS.watched_loops]
    one_way = [name for name in ranked if branches.get(name) is not None and shares[name] >= SETTINGS.slight_share]
    watched = hot + [name for name in editable(hot + one_way, branches) if name in branches]
    if drafted and sum(shares[name] for name in watched if name not in drafted) < SETTINGS.slight_share:
        watched = sorted(drafted, key=lambda name: (name in branches, ranked.index(name)))
    own, inside = graph.exclusive(watched), graph.nesting(watched)
    loops = {
        loop: LoopProfile(
            shares[loop], entries[loop], iterations[loop], own.get(loop, 0) / graph.total, inside.get(loop, {})
        )
        for loop in ranked
    }
    return Profile("gcov", graph.total, loops, tuple(watched), branches=branches)
