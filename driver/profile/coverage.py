"""The gcov profiler: a line's cost is its count times its instructions, and loops are charged with their calls.

Units are compiled at -O1 without inlining, where each line's instructions are still its own and each call is still
a call. Where the project's real flags vectorise a loop, its lines are discounted by the vector's width. C++ relies on
inlining, so its counters are put in first and then inlined, and what the real build inlines is discounted too.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import dropwhile

from looppunch.driver.base.errors import OriginalError
from looppunch.driver.base.parallel import in_parallel
from looppunch.driver.build.build_dir import LAYOUTS, Built
from looppunch.driver.build.inputs import Input, sample_of
from looppunch.driver.build.survey import UnitLayout
from looppunch.driver.build.workspace import driver_text
from looppunch.driver.measure.host import Host
from looppunch.driver.model.settings import SETTINGS
from looppunch.driver.profile.assembly import FUNCTION, aliases_in, discount_inlining, read_assembly
from looppunch.driver.profile.attribution import CountedUnit, Editable, call_graph, functions_of, profile_of
from looppunch.driver.profile.audit import find_gaps, gap_warnings
from looppunch.driver.profile.callgraph import CallGraph
from looppunch.driver.profile.checks import find_checks
from looppunch.driver.profile.gcov import Counts, find_gcov, read_counts
from looppunch.driver.profile.instrument import ProfiledUnit, compile_all, defined_functions, link
from looppunch.driver.profile.model import Profile
from looppunch.driver.profile.trace import Trace, base_name
from looppunch.driver.profile.vectors import compile_optimised, discounts
from looppunch.rewriter.frontend.layout import PROBE, Layout, Span

# An inline definition need not have an external one, which a build without inlining would call. glibc's have one.
INLINE = re.compile(
    rb"(?m)^(?=.*inline)(?!.*(?:\bstatic\b|always_inline|__gnu_inline__))([^\n\"]*?)\b(?:__)?inline(?:__)?\b"
)
CALLED = re.compile(rb"(\w+) \(")
STARTS_THREADS = re.compile(rb"pthread_create|thrd_create|GOMP_parallel|__kmpc_fork_call")
UNITS_A_CALL = 200  # of gcov, whose output is held in memory


class GcovProfiler:
    """Builds the program for coverage once, and profiles any number of sets of runs with it."""

    def __init__(self, host: Host, units: Sequence[UnitLayout], jobs: int) -> None:
        self._host, self._units, self._jobs = host, units, jobs
        self._runner = host.workspace.runner
        self._compiled: tuple[list[ProfiledUnit], Built, list[str]] | None = None

    def profile(
        self, inputs: Sequence[Input], editable: Editable, get_trace: Callable[[Profile | None], Trace | str]
    ) -> Profile:
        """`get_trace` gives the run under Callgrind, which shows what the counts miss, and what libraries cost.

        That run is slow. So `get_trace` is handed a draft to work with meanwhile, in which those costs are guessed.
        """
        try:
            weighed, defined, notes = self._count(inputs)
        except OriginalError:
            get_trace(None)  # which raises if the cause is an installed copy of the project's library
            raise
        draft = None if weighed is None else self._estimate(call_graph(weighed, {}), weighed, editable)
        if isinstance(trace := get_trace(draft), str):
            notes, trace = [*notes, f"Nothing shows that the profile covers the whole run: {trace}."], Trace()
        if weighed is None:
            raise OriginalError(
                "the run wrote no coverage counts. `run` must start the program that `build` makes, "
                "and that program must end by itself, not by a signal."
                + "".join(f"\n{note}" for note in [*notes, *gap_warnings(find_gaps(trace, defined, ()))])
            )
        entered = {base_name(name) for unit in weighed for name, entries in unit.counts.functions.items() if entries}
        graph, gaps = call_graph(weighed, trace.call_costs(defined)), find_gaps(trace, defined, entered)
        notes = [*notes, *gap_warnings(gaps)]
        if graph.total < SETTINGS.least_explained * trace.total * (1 - sum(gap.share for gap in gaps)):
            notes.append(
                f"The counts explain only about {graph.total / trace.total:.0%} of the run's instructions, so the "
                "shares may be far off. A process that is killed writes no counts. Try `profile --profiler callgrind`."
            )
        return replace(self._estimate(graph, weighed, editable, draft), notes=tuple(notes), gaps=tuple(gaps))

    def _estimate(
        self, graph: CallGraph, units: Sequence[CountedUnit], editable: Editable, draft: Profile | None = None
    ) -> Profile:
        profile = profile_of(graph, units, editable, draft.watched if draft else ())
        if draft and {*draft.watched} == {*profile.watched}:
            return replace(profile, checks=draft.checks, ran=draft.ran)
        functions = functions_of(graph, units, layouts := [each.layout for each in self._units])
        ran = tuple(sorted({each.laid.id for each in functions.ran}))
        return replace(profile, checks=find_checks(functions, layouts, profile.watched), ran=ran)

    def _count(self, inputs: Sequence[Input]) -> tuple[list[CountedUnit] | None, set[str], list[str]]:
        """Return the units that ran, or None if no counts were written; the functions that were profiled; and notes."""
        workspace, runner, jobs = self._host.workspace, self._runner, self._jobs
        tools = {name: find_gcov(workspace, name) for name in sorted({each.unit.compiler for each in self._units})}
        compiled, built, notes = self._compiled = self._compiled or self._compile(sample_of(inputs))
        for unit in compiled:
            unit.file(".gcda").unlink(missing_ok=True)  # from earlier runs, or from generators that the build ran
        run = partial(self._run, built, sample_of(inputs)[0])
        in_parallel(run, inputs, jobs, runner.cancel)  # each locks a file to add its counts
        counted = [unit for unit in compiled if unit.file(".gcda").exists()]
        alike = ([each for each in counted if each.source.unit.compiler == compiler] for compiler in tools)
        batches = [units[at : at + UNITS_A_CALL] for units in alike for at in range(0, len(units), UNITS_A_CALL)]

        def read(units: Sequence[ProfiledUnit]) -> list[tuple[ProfiledUnit, Counts]]:
            data = {each.source.layout.name: each.file(".gcda") for each in units}
            found = read_counts(workspace, tools[units[0].source.unit.compiler], data).values()
            return [(unit, counts) for unit, counts in zip(units, found, strict=True) if counts.functions.total()]

        ran = [pair for batch in in_parallel(read, batches, jobs, runner.cancel) for pair in batch]
        hot = SETTINGS.slight_share * sum(counts.lines.total() for _, counts in ran)
        weighed = in_parallel(lambda each: _weigh(*each, is_hot=each[1].lines.total() >= hot), ran, jobs, runner.cancel)
        defined = defined_functions(compiled) | {base_name(name) for _, counts in ran for name in counts.functions}
        return weighed if counted else None, defined, notes

    def _compile(self, inputs: Sequence[Input]) -> tuple[list[ProfiledUnit], Built, list[str]]:
        """Instrument the units, and link them with templates/driver/coverage.c."""
        host, like = self._host, self._units[0].unit
        units, notes = compile_all(host, self._units, partial(_instrument, _may_use_threads(host, inputs)), self._jobs)
        source, support = host.workspace.out.work / "coverage.c", str(host.workspace.out.work / "coverage.o")
        source.write_text(driver_text("coverage.c"))
        machine = [flag for flag in like.flags if re.fullmatch("-m(32|64|x32)", flag)]
        host.workspace.tool([*like.compiler, *machine, "-fPIC", "-c", "-x", "c", str(source), "-o", support])
        flags = ("--coverage", support, "-pthread", "-Wl,--wrap=_exit,--wrap=_Exit,--wrap=quick_exit")
        return units, link(host, units, flags), notes

    def _run(self, built: Built, usual: Input, given: Input) -> None:
        """Try the limits of the `usual` input first, since an input's own take a run of the original on it."""
        counts, env = [self._host.workspace.out.work / LAYOUTS], {"GCOV_PREFIX": "", "GCOV_PREFIX_STRIP": "0"}
        for limiting in dict.fromkeys([usual, given]):
            limits = self._host.limits(limiting, SETTINGS.valgrind_slowdown, grace=10)
            with self._host.run_dirs.borrow() as run_dir:
                if not (failure := run_dir.run(built, given, limits, env=env, also_writes=counts).failure):
                    return
            if limiting == given:
                raise OriginalError(
                    f"the original runs, but not when built for coverage: {failure.reason}.\n{failure.detail}\n"
                    "That often means undefined behaviour; try the program under Valgrind."
                )


def _may_use_threads(host: Host, inputs: Sequence[Input]) -> bool:
    """Threads that share plain counters lose counts. One too brief to be seen shows in the symbols that start it."""
    is_seen = any(host.reference(given).finished.threads > 1 for given in inputs)
    return is_seen or any(map(STARTS_THREADS.search, host.builder.binaries(host.builder.build())))


def _compile_by_line(
    unit: ProfiledUnit, flags: Sequence[str], kind: str = "", inlining: Sequence[str] = ("-fno-inline",)
) -> str | None:
    """Compile `kind`.i to `kind`.s, in which each line's instructions are its own, and return any complaint."""
    level = "-O0" if [word for word in unit.command if word.startswith("-O")][-1:] in ([], ["-O0"]) else "-O1"
    flags = [level, "-fno-math-errno", "-fno-optimize-sibling-calls", *flags, "-S", "-x", unit.source.layout.language]
    files = f"{kind}.i", f"{kind}.s"
    return unit.compile([*inlining, *flags], *files) and unit.compile(
        flags, *files
    )  # inline assembly may need inlining


def _instrument(threaded: bool, unit: ProfiledUnit) -> str | None:
    text = unit.source.layout.text
    counting = ["--coverage", "-fprofile-update=" + ("atomic" if threaded else "single")]
    if unit.source.unit.language != "c":
        unit.file(".i").write_bytes(text)
        return _compile_by_line(unit, counting, inlining=() if unit.is_llvm else ["-fno-early-inlining"])
    weak = INLINE.sub(rb"\1__attribute__((weak))", text)
    for version in dict.fromkeys([weak, text]):
        unit.file(".i").write_bytes(version)
        if not (complaint := _compile_by_line(unit, counting)):
            break
    return complaint


def _executed_part(layout: Layout, text: bytes, counts: Counts) -> bytes:
    """Return a layout's text with empty bodies for the C functions that neither ran nor are called in one that did."""
    lines = text.split(b"\n")
    ran = {each for each in layout.functions if any(map(counts.lines.get, each.lines))}
    called = {name for each in ran for number in each.lines for name in CALLED.findall(lines[number - 1])}
    for function in layout.functions:
        if function not in ran and function.name.encode("latin-1") not in called:
            body = [*dropwhile(lambda number: not lines[number - 1].endswith(b"{"), function.lines)][1:-1]
            for number in body:
                lines[number - 1] = b""
    return b"\n".join(lines)


def _weigh(unit: ProfiledUnit, counts: Counts, *, is_hot: bool) -> CountedUnit:
    """Read what each line costs. Counting disturbs the code around it, so a hot unit is compiled again without."""
    layout, is_cpp = unit.source.layout, unit.source.unit.language != "c"
    if is_hot or is_cpp:
        unit.file(".plain.i").write_bytes(_executed_part(layout, unit.file(".i").read_bytes(), counts))
    is_recompiled = (is_hot or is_cpp) and not _compile_by_line(unit, (), ".plain")
    text = unit.file(".plain.s" if is_recompiled else ".s").read_text(errors="replace")
    (functions, exported), widths = read_assembly(text, layout.system), dict[Span, int]()
    if is_hot and is_recompiled:
        complaint, widths = compile_optimised(unit, _executed_part(layout, layout.text, counts).replace(PROBE, b""))
        if is_cpp and not complaint:
            real = map(base_name, FUNCTION.findall(unit.file(".real.s").read_text(errors="replace")))
            small = {
                name for name, lines in functions.items() if not any(each.body_line in lines for each in layout.loops)
            }
            discount_inlining(functions, small.difference(real))
    return CountedUnit(layout, counts, functions, exported, aliases_in(text), discounts(widths))
