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
from looppunch.driver.profiling.gcov import Counts, Gcov, find_gcov, read_counts
from looppunch.driver.profiling.instrument import Compiled, compile_all, compiler_line, link
from looppunch.driver.profiling.profile import WATCHED, WATCHED_SHARE, Heat, Profile, loops_by_line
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

    def measure(each: Compiled) -> Measured:
        counts = read_counts(workshop.runner, tools[each.laid_out.unit.compiler], each.file(".gcda"))
        text = each.file(".s").read_text(errors="replace") if any(counts.functions.values()) else ""
        return Measured(each, counts, *read_assembly(text))

    measured = in_parallel(measure, counted, jobs, workshop.runner.cancel)
    everything = sum(sum(each.counts.lines.values()) for each in measured)

    def discounts(each: Measured) -> dict[int, float]:
        is_hot = sum(each.counts.lines.values()) >= WORTH_A_SECOND_LOOK * everything
        return _vector_discounts(workshop, each.compiled, tools[each.compiled.laid_out.unit.compiler]) if is_hot else {}

    graph = _graph(measured, in_parallel(discounts, measured, jobs, workshop.runner.cancel))
    return _summarise(graph, measured, notes)


def _may_use_threads(workshop: Workshop) -> bool:
    """Threads that share plain counters lose counts. One too brief to be seen shows in the symbols that start it."""
    built = workshop.build(Recipe())
    binaries = (workshop.blobs.path(built.files[name].content).read_bytes() for name in built.linked)
    runs = [workshop.reference(given).finished for given in workshop.project.train]
    return any(run.threads > 1 for run in runs) or any(STARTS_THREADS.search(binary) for binary in binaries)


def _compile(workshop: Workshop, threaded: bool, each: Compiled) -> str | None:
    each.file(".i").write_bytes(each.laid_out.layout.text)
    line, folder = compiler_line(each.laid_out), each.stem.parent
    counting = ["--coverage", "-fprofile-update=" + ("atomic" if threaded else "single"), "-O1"]
    for flags in ([*counting, "-fno-inline"], counting):  # some inline assembly needs its function inlined
        argv = [*line, *flags, "-S", "-x", "cpp-output", str(each.file(".i")), "-o", str(each.file(".s"))]
        status, _, complaint = workshop.runner.capture(argv, folder)
        if not status:
            status, _, complaint = workshop.runner.capture(
                [*line, "-g0", "-c", str(each.file(".s")), "-o", str(each.file(".o"))], folder
            )
        if not status:
            return None
    return complaint


def _vector_discounts(workshop: Workshop, each: Compiled, gcov: Gcov) -> dict[int, float]:
    """By line, from the compiler's own report on the unit at the project's flags."""
    source = each.stem.with_name(each.stem.name + "-plain.i")
    source.write_bytes(each.laid_out.layout.text.replace(PROBE, b""))
    report = source.with_suffix(".report")
    option = "-Rpass=loop-vectorize" if gcov.is_llvm else f"-fdump-tree-vect-optimized-note={report}"
    line = [word for word in compiler_line(each.laid_out) if word != "-w"]
    argv = [
        "sh",
        "-c",
        '"$@" 2>>"$0"',
        str(report),
        *line,
        option,
        "-S",
        "-x",
        "cpp-output",
        str(source),
        "-o",
        "/dev/null",
    ]
    workshop.runner.capture(argv, source.parent)
    widths: dict[int, int] = {}
    pattern = rb":(\d+):\d+: .*?(?:vectorization width: (\d+)|vectorization_factor = (\d+)|(loop vectorized using))"
    factor = 1
    with report.open("rb") as lines:
        for found in filter(None, (re.search(pattern, text) for text in lines if b"vectoriz" in text)):
            factor = int(found[2] or found[3] or factor)
            if not found[3]:
                widths[int(found[1])] = max(widths.get(int(found[1]), 1), factor)
    report.unlink()
    discounts: dict[int, float] = {}
    for number, width in widths.items():
        around = [span for span in each.laid_out.layout.loops if span.first_line <= number <= span.last_line]
        if span := max(around, key=lambda span: span.first_line, default=None):
            # Widening, reducing and the scalar remainder give back about half of the width.
            discounts |= dict.fromkeys(range(span.first_line + 1, span.last_line + 1), 2 / (width + 1))
    return discounts


def _graph(measured: Sequence[Measured], discounts: Sequence[dict[int, float]]) -> CallGraph:
    numbers = {(u, name): n for n, (u, name) in enumerate((u, f) for u, m in enumerate(measured) for f in m.functions)}
    exported = {name: n for (u, name), n in numbers.items() if name in measured[u].exported}
    entries = {n: measured[u].counts.functions[name] for (u, name), n in numbers.items()}
    costs: dict[tuple[int, Loops], float] = defaultdict(float)
    direct: Counter[tuple[int, Loops, int]] = Counter()
    indirect: Counter[tuple[int, Loops]] = Counter()
    handed: dict[int, Counter[tuple[int, Loops]]] = defaultdict(Counter)
    for u, unit in enumerate(measured):
        around = loops_by_line(unit.compiled.laid_out.layout.loops)
        for name, lines in unit.functions.items():
            caller = numbers[u, name]
            count = entries[caller] or max((unit.counts.lines[number] for number in lines), default=0)
            last = max(lines, default=0)
            for number, line in sorted(lines.items()):
                count = unit.counts.lines.get(number, entries[caller] if number == last else count)
                if not count:
                    continue
                place = caller, around.get(number, ())
                costs[place] += count * line.instructions * discounts[u].get(number, 1)
                for callee in line.calls:
                    known = numbers.get((u, callee or ""), exported.get(callee or ""))
                    if callee is None:
                        indirect[place] += count
                    elif known is None:
                        costs[place] += count * library_cost(callee)
                    else:
                        direct[*place, known] += count
                for symbol in line.mentions if line.calls else ():  # handed to a library: qsort, pthreads, OpenMP
                    if (known := numbers.get((u, symbol), exported.get(symbol))) is not None:
                        handed[known][place] += count
    calls = [Call(*key, count) for key, count in direct.items()]
    called = Counter[int]()
    for call in calls:
        called[call.callee] += int(call.count)
    busiest = Counter(dict(indirect.most_common(200)))
    for function, count in entries.items():
        if (unexplained := count - called[function]) > 0 and function != exported.get("main"):
            sites = handed.get(function) or busiest
            calls += [Call(*place, function, unexplained * n / sites.total()) for place, n in sites.items()]
    return CallGraph(costs, calls)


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
