"""The gcov profiler: a line's cost is its count times its instructions, and loops are charged with their calls.

Units are compiled at -O1 without inlining, where each line's instructions are still its own and each call is still
a call. Where the project's real flags vectorise a loop, its lines are discounted by the vector's width.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from looppunch.driver.building.interceptor import driver_text
from looppunch.driver.building.survey import LaidOut
from looppunch.driver.errors import OriginalError
from looppunch.driver.execution.executor import in_parallel
from looppunch.driver.measuring.jobs import run_failure
from looppunch.driver.measuring.workshop import Recipe, Workshop
from looppunch.driver.profiling.assembly import FUNCTION, Line, aliases_in, library_cost, read_assembly
from looppunch.driver.profiling.audit import find_gaps, trace_original, warnings
from looppunch.driver.profiling.callgraph import Call, CallGraph, Loops
from looppunch.driver.profiling.gcov import Counts, find_gcov, read_counts
from looppunch.driver.profiling.instrument import Compiled, assemble, compile_all, compiler_line, link
from looppunch.driver.profiling.pointers import Site, Target, resolve, slots_in
from looppunch.driver.profiling.profile import WATCHED, WATCHED_SHARE, Heat, Profile, loops_by_line
from looppunch.driver.profiling.trace import Trace, base_name
from looppunch.driver.profiling.vectors import compile_optimised, discounts
from looppunch.rewriter.layout import PROBE

SLOWDOWN = 100
STARTS_THREADS = re.compile(rb"pthread_create|thrd_create|GOMP_parallel|__kmpc_fork_call")
WORTH_A_SECOND_LOOK = 0.01
FEWEST_EXPLAINED = 0.1  # the estimate is rough, but on a whole run it is never this small a part of the true count
# An inline definition need not have an external one, which a build without inlining would call. glibc's have one.
INLINE = re.compile(rb"(?m)^(?!.*(?:\bstatic\b|always_inline|__gnu_inline__))([^\n\"]*?)\b(?:__)?inline(?:__)?\b")


@dataclass(frozen=True)
class Measured:
    compiled: Compiled
    counts: Counts
    functions: dict[str, dict[int, Line]]
    exported: set[str]
    aliases: dict[str, str]
    discounts: dict[int, float]


def profile_with_gcov(workshop: Workshop, units: Sequence[LaidOut], *, jobs: int) -> Profile:
    threaded = _may_use_threads(workshop)
    compilers = {each.unit.compiler for each in units}
    tools = {compiler: find_gcov(workshop.runner, compiler, workshop.home.work) for compiler in compilers}
    stages: list[Callable[[], Any]] = [
        partial(trace_original, workshop),
        partial(compile_all, workshop, units, partial(_compile, workshop, threaded), jobs),
    ]
    trace, (compiled, notes) = in_parallel(lambda stage: stage(), stages, jobs, workshop.runner.cancel)
    if isinstance(trace, str):
        notes, trace = [*notes, f"Nothing shows that the profile covers the whole run: {trace}."], Trace()
    built = link(workshop, compiled, _coverage_link_flags(workshop, units[0]))
    for each in compiled:
        each.file(".gcda").unlink(missing_ok=True)  # from generators that the build ran
    for given in workshop.project.train:  # in turn: the runs add to the same files
        with workshop.desks.borrow() as desk:
            ran = desk.run(built.files, given, workshop.limits(given, SLOWDOWN, grace=10), env={"GCOV_PREFIX": ""})
            workshop.count("runs")
            if failure := run_failure(workshop, ran, given):
                raise OriginalError(
                    f"the original runs, but not when built for coverage: {failure.reason}.\n{failure.detail}\n"
                    "That often means undefined behaviour; try the program under Valgrind."
                )
    counted = [each for each in compiled if each.file(".gcda").exists()]
    texts = (each.file(".s").read_text(errors="replace") for each in compiled)
    defined = {base_name(name) for text in texts for name in FUNCTION.findall(text)}
    if not counted:
        raise OriginalError(
            "the run wrote no coverage counts. `run` must start the program that `build` makes, "
            "and that program must end by itself, not by a signal."
            + "".join(f"\n{note}" for note in [*notes, *warnings(find_gaps(trace, defined, ()))])
        )

    def count(each: Compiled) -> Counts:
        return read_counts(workshop.runner, tools[each.laid_out.unit.compiler], each.file(".gcda"))

    counts = in_parallel(count, counted, jobs, workshop.runner.cancel)
    hot = WORTH_A_SECOND_LOOK * sum(each.lines.total() for each in counts)
    ran_units = [pair for pair in zip(counted, counts, strict=True) if pair[1].functions.total()]
    measured = in_parallel(
        lambda pair: _weigh(workshop, *pair, is_hot=pair[1].lines.total() >= hot),
        ran_units,
        jobs,
        workshop.runner.cancel,
    )
    ran_functions = {base_name(name) for each in counts for name, entries in each.functions.items() if entries}
    graph, gaps = _graph(measured, trace.call_costs(defined)), find_gaps(trace, defined, ran_functions)
    notes += warnings(gaps)
    if graph.total < FEWEST_EXPLAINED * trace.total * (1 - sum(gap.share for gap in gaps)):
        notes.append(
            f"The counts explain only about {graph.total / trace.total:.0%} of the run's instructions, so the shares "
            "may be far off. A process that is killed writes no counts. Try `profile --profiler callgrind`."
        )
    return replace(_summarise(graph, measured, notes), gaps=tuple(gaps))


def _coverage_link_flags(workshop: Workshop, unit: LaidOut) -> tuple[str, ...]:
    """Compile templates/driver/coverage.c, and return the flags that link it and the compiler's own runtime."""
    source, target = workshop.home.work / "coverage.c", workshop.home.work / "coverage.o"
    source.write_text(driver_text("coverage.c"))
    machine = [flag for flag in unit.unit.flags if re.fullmatch("-m(32|64|x32)", flag)]
    argv = [*unit.unit.compiler, *machine, "-fPIC", "-c", str(source), "-o", str(target)]
    workshop.runner.capture(argv, workshop.home.work)
    return "--coverage", str(target), "-pthread", "-Wl,--wrap=_exit,--wrap=_Exit,--wrap=quick_exit"


def _may_use_threads(workshop: Workshop) -> bool:
    """Threads that share plain counters lose counts. One too brief to be seen shows in the symbols that start it."""
    built = workshop.build(Recipe())
    binaries = (workshop.blobs.path(built.files[name].content).read_bytes() for name in built.linked)
    runs = [workshop.reference(given).finished for given in workshop.project.train]
    return any(run.threads > 1 for run in runs) or any(STARTS_THREADS.search(binary) for binary in binaries)


def _plainly(workshop: Workshop, each: Compiled, flags: Sequence[str], suffix: str) -> str | None:
    """Compiles to assembly in which each line's instructions are its own. Returns any complaint."""
    line = compiler_line(each.laid_out)
    is_optimised = [word for word in line if word.startswith("-O")][-1:] not in ([], ["-O0"])
    line += [
        "-O1" if is_optimised else "-O0",
        "-fno-math-errno",
        "-fno-optimize-sibling-calls",
        *flags,
        "-S",
        "-x",
        "cpp-output",
        str(each.file(".i")),
    ]
    for inlining in (["-fno-inline"], []):  # some inline assembly needs its function inlined
        status, _, complaint = workshop.runner.capture(
            [*line, *inlining, "-o", str(each.file(suffix))], each.stem.parent
        )
        if not status:
            return None
    return complaint


def _compile(workshop: Workshop, threaded: bool, each: Compiled) -> str | None:
    text = each.laid_out.layout.text
    counting = ["--coverage", "-fprofile-update=" + ("atomic" if threaded else "single")]
    for version in dict.fromkeys([INLINE.sub(rb"\1__attribute__((weak))", text), text]):
        each.file(".i").write_bytes(version)
        if not (complaint := _plainly(workshop, each, counting, ".s")):
            break
    return complaint or assemble(workshop, each, ".s")


def _weigh(workshop: Workshop, each: Compiled, counts: Counts, *, is_hot: bool) -> Measured:
    """Counting disturbs the code around it, so a hot unit is compiled again without."""
    is_recompiled = is_hot and not _plainly(workshop, each, (), ".plain.s")
    text = each.file(".plain.s" if is_recompiled else ".s").read_text(errors="replace")
    widths = (
        compile_optimised(workshop, each, each.laid_out.layout.text.replace(PROBE, b""))[1] if is_recompiled else {}
    )
    return Measured(each, counts, *read_assembly(text), aliases_in(text), discounts(widths))


class _Symbols:
    """Numbers the profiled functions, and finds the one that a name means in a unit, as the linker would."""

    def __init__(self, measured: Sequence[Measured]) -> None:
        functions = ((u, name) for u, unit in enumerate(measured) for name in unit.functions)
        self.numbers = {function: number for number, function in enumerate(functions)}
        self.entries = {n: measured[u].counts.functions[name] for (u, name), n in self.numbers.items()}
        self.indirect = {alias for unit in measured for alias, name in unit.aliases.items() if not name}
        self._local = dict(self.numbers)
        for u, unit in enumerate(measured):
            self._local |= {(u, a): self.numbers[u, f] for a, f in unit.aliases.items() if (u, f) in self.numbers}
        self._exported: dict[str, int] = {}
        for (u, name), number in sorted(self._local.items(), key=lambda item: self.entries[item[1]]):
            if name in measured[u].exported:
                self._exported[name] = number  # of several weak definitions, the one that ran
                del self._local[u, name]

    def find(self, unit: int, name: str) -> int | None:
        return self._local.get((unit, name), self._exported.get(name))


def _graph(measured: Sequence[Measured], call_costs: Mapping[str, float]) -> CallGraph:
    symbols = _Symbols(measured)
    numbers, entries = symbols.numbers, symbols.entries
    costs: dict[tuple[int, Loops], float] = defaultdict(float)
    direct: Counter[tuple[int, Loops, int]] = Counter()
    sites: list[Site] = []
    stored_as: dict[int, frozenset[str]] = defaultdict(frozenset)
    handed: dict[int, Counter[tuple[int, Loops]]] = defaultdict(Counter)
    for u, unit in enumerate(measured):
        around = loops_by_line(unit.compiled.laid_out.layout.loops)
        text = ["", *unit.compiled.laid_out.layout.text.decode("latin-1").split("\n")]
        for name, lines in unit.functions.items():
            caller = numbers[u, name]
            count = entries[caller] or max((unit.counts.lines[number] for number in lines), default=0)
            last = max(lines, default=0)
            for number, line in sorted(lines.items()):
                count = unit.counts.lines.get(number, entries[caller] if number == last else count)
                if not count:
                    continue
                place = caller, around.get(number, ())
                costs[place] += count * line.instructions * unit.discounts.get(number, 1)
                called_by_name = {*line.calls, "if", "while", "for", "switch", "return", "sizeof"}
                for callee in line.calls:
                    known = symbols.find(u, callee or "")
                    if callee is None or callee in symbols.indirect:
                        sites.append(Site(*place, count, slots_in(text[number]) - (called_by_name - symbols.indirect)))
                    elif known is None:
                        costs[place] += count * library_cost(callee, call_costs)
                    else:
                        direct[*place, known] += count
                for symbol in line.mentions:
                    if (known := symbols.find(u, symbol)) is not None:
                        stored_as[known] |= slots_in(text[number])
                        if any(each and symbols.find(u, each) is None for each in line.calls):
                            handed[known][place] += count  # to a library: qsort, pthreads, OpenMP
    calls = [Call(*key, count) for key, count in direct.items()]
    unexplained = Counter(entries)
    for call in calls:
        unexplained[call.callee] -= int(call.count)
    targets = []
    for (_, name), function in numbers.items():
        if (count := unexplained[function]) > 0 and (places := handed.get(function)):
            calls += [Call(*place, function, count * n / places.total()) for place, n in places.items()]
        elif count > 0 and name != "main":
            targets.append(Target(function, name, count, stored_as[function]))
    return CallGraph(costs, calls + resolve(sites, targets, calls))


def _summarise(graph: CallGraph, measured: Sequence[Measured], notes: Sequence[str]) -> Profile:
    entries, iterations = Counter[str](), Counter[str]()
    for unit in measured:
        for span in unit.compiled.laid_out.layout.loops:
            entries[span.loop] += unit.counts.lines[span.first_line]
            iterations[span.loop] += unit.counts.lines[span.body_line]
    shares = {loop: min(1, graph.inclusive(loop) / graph.total) for loop, count in iterations.items() if count}
    ranked = sorted(shares, key=lambda loop: (-shares[loop], loop))
    watched = [loop for loop in ranked if shares[loop] >= WATCHED_SHARE][:WATCHED]
    own, inside = graph.exclusive(watched), graph.nesting(watched)
    loops = {
        loop: Heat(shares[loop], entries[loop], iterations[loop], own.get(loop, 0) / graph.total, inside.get(loop, {}))
        for loop in ranked
    }
    return Profile("gcov", graph.total, loops, tuple(watched), tuple(notes))
