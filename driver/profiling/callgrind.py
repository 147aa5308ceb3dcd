"""The Callgrind profiler: exact inclusive counts of the program at its own optimisation level.

Callgrind gives each instruction's count, and each call's inclusive count. addr2line gives the lines that an
instruction belongs to, through every inlined call, and the layouts give the loops around those lines.
"""

import re
import shutil
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from looppunch.driver.building.survey import LaidOut
from looppunch.driver.errors import MissingToolError, OriginalError
from looppunch.driver.execution.executor import in_parallel
from looppunch.driver.measuring.jobs import run_failure, under_valgrind
from looppunch.driver.measuring.workshop import Workshop
from looppunch.driver.profiling.instrument import Compiled, assemble, compile_all, link
from looppunch.driver.profiling.profile import Heat, Profile, loops_by_line
from looppunch.driver.profiling.vectors import compile_optimised, with_lines_restored
from looppunch.driver.project import Input
from looppunch.rewriter.layout import PROBE

OPTIONS = [
    "--tool=callgrind",
    "--dump-instr=yes",
    "--dump-line=no",
    "--compress-strings=no",
    "--compress-pos=no",
    "--callgrind-out-file=SCRATCH/%p.calls",
]

Place = tuple[str, int]  # a binary's name, and an address in it


@dataclass
class Trace:
    """`costs` is by place, function and callee, which is "" for the instruction's own count."""

    total: int = 0
    costs: Counter[tuple[Place, str, str]] = field(default_factory=Counter)


def profile_with_callgrind(workshop: Workshop, units: Sequence[LaidOut], *, jobs: int) -> Profile:
    if not shutil.which("addr2line"):
        raise MissingToolError("addr2line is not on PATH. Install it: apt-get install binutils")
    compiled, notes = compile_all(workshop, units, partial(_compile, workshop), jobs)
    built = link(workshop, compiled, ())

    def run(given: Input) -> list[str]:
        with workshop.desks.borrow() as desk:
            ran = under_valgrind(workshop, desk, built, given, OPTIONS)
            workshop.count("valgrind_runs")
            if failure := run_failure(workshop, ran, given):
                raise OriginalError(
                    f"the original runs, but not under Callgrind: {failure.reason}. Use --profiler gcov"
                )
            return [path.read_text(errors="replace") for path in desk.scratch.glob("*.calls")]

    trace = Trace()
    for texts in in_parallel(run, workshop.project.train, jobs, workshop.runner.cancel):
        for text in texts:
            _read(text, trace)
    binaries = {Path(name).name: workshop.blobs.path(built.files[name].content) for name in built.linked}
    around = _loops_around(workshop, compiled, binaries, {place for place, _, _ in trace.costs})
    inclusive = _inclusive(trace, around)
    loops = {loop: Heat(min(1, count / trace.total)) for loop, count in inclusive.most_common() if count}
    return Profile("callgrind", trace.total, loops, notes=tuple(notes))


def _compile(workshop: Workshop, each: Compiled) -> str | None:
    layout = each.laid_out.layout
    text = layout.text.replace(PROBE, b"").replace(f'"{layout.name}"'.encode(), f'"{each.stem.name}.c"'.encode())
    complaint, widths = compile_optimised(workshop, each, text)
    if complaint is not None:
        return complaint
    assembly = each.file(".real.s").read_text(encoding="latin-1")
    each.file(".s").write_text(with_lines_restored(assembly, layout.loops, widths), encoding="latin-1")
    return assemble(workshop, each, ".s")


def _read(text: str, trace: Trace) -> None:
    names = {"ob": "", "fn": "", "cfn": ""}
    is_call = False
    for line in text.splitlines():
        if line.startswith("0x"):
            address, *counts = line.split()
            place = Path(names["ob"]).name, int(address, 16)
            trace.costs[place, names["fn"], names["cfn"] if is_call else ""] += int(counts[0]) if counts else 0
            is_call = False
        elif line.startswith("calls="):
            is_call = True
        elif line.startswith("totals:"):
            trace.total += int(line.split()[1])
        elif (key := line.partition("=")[0]) in names:
            names[key] = line.partition("=")[2]


def _loops_around(
    workshop: Workshop, compiled: Sequence[Compiled], binaries: dict[str, Path], places: set[Place]
) -> dict[Place, set[str]]:
    by_line = {each.stem.name: loops_by_line(each.laid_out.layout.loops) for each in compiled}
    around: dict[Place, set[str]] = defaultdict(set)
    listing = workshop.home.work / "addresses"
    for name, binary in binaries.items():
        addresses = [hex(address) for owner, address in places if owner == name]
        listing.write_text("\n".join(["0", *addresses]))
        argv = ["addr2line", "--addresses", "--inlines", "-e", str(binary), f"@{listing}"]
        address = 0
        for line in workshop.runner.capture(argv, workshop.home.work)[1].splitlines():
            if line.startswith("0x"):
                address = int(line, 16)
            elif found := re.search(r"(u\d+)\.c:(\d+)", line):
                around[name, address].update(by_line.get(found[1], {}).get(int(found[2]), ()))
    return around


def _inclusive(trace: Trace, around: dict[Place, set[str]]) -> Counter[str]:
    """What a loop's calls reach is already in their inclusive counts, also where that is the loop itself again."""
    callees: dict[str, set[str]] = defaultdict(set)
    inside: dict[str, Counter[str]] = defaultdict(Counter)
    calls_of: dict[str, set[str]] = defaultdict(set)
    for (place, function, callee), count in trace.costs.items():
        callees[function].add(callee)
        for loop in around.get(place, ()):
            inside[loop][function] += count
            calls_of[loop].add(callee)
    inclusive: Counter[str] = Counter()
    for loop, by_function in inside.items():
        reached = set(frontier := calls_of[loop] - {""})
        while frontier:
            frontier = {callee for function in frontier for callee in callees[function]} - reached
            reached |= frontier
        # Callgrind names the deeper levels of a recursion f'2, so the outermost level is never reached from itself.
        outermost = [count for function, count in by_function.items() if function not in reached]
        inclusive[loop] = sum(outermost) if outermost else max(by_function.values())
    return inclusive
