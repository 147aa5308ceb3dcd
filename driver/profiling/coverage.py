"""The gcov profiler: a line's cost is its count times its instructions, and loops are charged with their calls.

Units are compiled at -O1 without inlining, where each line's instructions are still its own and each call is still
a call. Where the project's real flags vectorise a loop, its lines are discounted by the vector's width.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from looppunch.driver.building.survey import LaidOut
from looppunch.driver.errors import OriginalError
from looppunch.driver.execution.executor import in_parallel
from looppunch.driver.measuring.jobs import run_failure
from looppunch.driver.measuring.workshop import Recipe, Workshop
from looppunch.driver.profiling.assembly import Line, library_cost, read_assembly
from looppunch.driver.profiling.callgraph import Call, CallGraph, Loops
from looppunch.driver.profiling.gcov import Counts, find_gcov, read_counts
from looppunch.driver.profiling.instrument import Compiled, assemble, compile_all, compiler_line, link
from looppunch.driver.profiling.pointers import Site, Target, resolve, slots_in
from looppunch.driver.profiling.profile import WATCHED, WATCHED_SHARE, Heat, Profile, loops_by_line
from looppunch.driver.profiling.vectors import compile_optimised, discounts
from looppunch.rewriter.layout import PROBE

SLOWDOWN = 100
STARTS_THREADS = re.compile(rb"pthread_create|thrd_create|GOMP_parallel|__kmpc_fork_call")
WORTH_A_SECOND_LOOK = 0.01


@dataclass(frozen=True)
class Measured:
    compiled: Compiled
    counts: Counts
    functions: dict[str, dict[int, Line]]
    exported: set[str]
    discounts: dict[int, float]


def profile_with_gcov(workshop: Workshop, units: Sequence[LaidOut], *, jobs: int) -> Profile:
    threaded = _may_use_threads(workshop)
    compilers = {each.unit.compiler for each in units}
    tools = {compiler: find_gcov(workshop.runner, compiler, workshop.home.work) for compiler in compilers}
    compiled, notes = compile_all(workshop, units, partial(_compile, workshop, threaded), jobs)
    built = link(workshop, compiled, ("--coverage",))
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
    if not counted:
        raise OriginalError(
            "the run wrote no coverage counts. `run` must start the program that `build` makes, "
            "and that program must end by exit() or by returning from main, not by _exit()."
            + "".join(f"\n{n}" for n in notes)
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
    return _summarise(_graph(measured), measured, notes)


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
    each.file(".i").write_bytes(each.laid_out.layout.text)
    counting = ["--coverage", "-fprofile-update=" + ("atomic" if threaded else "single")]
    return _plainly(workshop, each, counting, ".s") or assemble(workshop, each, ".s")


def _weigh(workshop: Workshop, each: Compiled, counts: Counts, *, is_hot: bool) -> Measured:
    """Counting disturbs the code around it, so a hot unit is compiled again without."""
    if not is_hot or _plainly(workshop, each, (), ".plain.s"):
        return Measured(each, counts, *read_assembly(each.file(".s").read_text(errors="replace")), {})
    _, widths = compile_optimised(workshop, each, each.laid_out.layout.text.replace(PROBE, b""))
    functions, exported = read_assembly(each.file(".plain.s").read_text(errors="replace"))
    return Measured(each, counts, functions, exported, discounts(widths))


def _graph(measured: Sequence[Measured]) -> CallGraph:
    numbers = {(u, name): n for n, (u, name) in enumerate((u, f) for u, m in enumerate(measured) for f in m.functions)}
    exported = {name: n for (u, name), n in numbers.items() if name in measured[u].exported}
    entries = {n: measured[u].counts.functions[name] for (u, name), n in numbers.items()}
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
                    known = numbers.get((u, callee or ""), exported.get(callee or ""))
                    if callee is None:
                        sites.append(Site(*place, count, slots_in(text[number]) - called_by_name))
                    elif known is None:
                        costs[place] += count * library_cost(callee)
                    else:
                        direct[*place, known] += count
                for symbol in line.mentions:
                    if (known := numbers.get((u, symbol), exported.get(symbol))) is not None:
                        stored_as[known] |= slots_in(text[number])
                        if any(each and (u, each) not in numbers and each not in exported for each in line.calls):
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
