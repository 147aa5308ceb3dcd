"""The Callgrind profiler: exact inclusive counts of the program at its own optimisation level.

Callgrind gives each instruction's count, and each call's inclusive count. addr2line gives the lines that an
instruction belongs to, through every inlined call, and the layouts give the loops around those lines.
"""

import re
import shutil
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from looppunch.driver.building.survey import LaidOut
from looppunch.driver.errors import MissingToolError, OriginalError
from looppunch.driver.execution.executor import in_parallel
from looppunch.driver.measuring.jobs import Failed
from looppunch.driver.measuring.workshop import Workshop
from looppunch.driver.profiling.assembly import FUNCTION
from looppunch.driver.profiling.audit import find_gaps, warnings
from looppunch.driver.profiling.instrument import Compiled, assemble, compile_all, link
from looppunch.driver.profiling.profile import Heat, Profile, loops_by_line
from looppunch.driver.profiling.trace import Place, Trace, base_name, reachable, run_callgrind
from looppunch.driver.profiling.vectors import compile_optimised, with_lines_restored
from looppunch.driver.project import Input
from looppunch.rewriter.layout import PROBE


def profile_with_callgrind(workshop: Workshop, units: Sequence[LaidOut], *, jobs: int) -> Profile:
    if not shutil.which("addr2line"):
        raise MissingToolError("addr2line is not on PATH. Install it: apt-get install binutils")
    compiled, notes = compile_all(workshop, units, partial(_compile, workshop), jobs)
    built = link(workshop, compiled, ())

    def run(given: Input) -> list[str]:
        try:
            return run_callgrind(workshop, built, given, "--dump-instr=yes")
        except Failed as failed:
            reason = failed.failure.reason
            raise OriginalError(f"the original runs, but not under Callgrind: {reason}. Use --profiler gcov") from None

    trace = Trace()
    for reports in in_parallel(run, workshop.project.train, jobs, workshop.runner.cancel):
        for report in reports:
            trace.read(report)
    binaries = {name: workshop.blobs.path(built.files[name].content) for name in built.linked}
    around = _loops_around(workshop, compiled, binaries, {place for place, _, _ in trace.costs})
    inclusive = _inclusive(trace, around)
    loops = {loop: Heat(min(1, count / trace.total)) for loop, count in inclusive.most_common() if count}
    texts = (each.file(".s").read_text(errors="replace") for each in compiled)
    defined = {base_name(name) for text in texts for name in FUNCTION.findall(text)}
    gaps = find_gaps(trace, defined, defined)
    return Profile("callgrind", trace.total, loops, notes=(*notes, *warnings(gaps)), gaps=tuple(gaps))


def _compile(workshop: Workshop, each: Compiled) -> str | None:
    layout = each.laid_out.layout
    text = layout.text.replace(PROBE, b"").replace(f'"{layout.name}"'.encode(), f'"{each.stem.name}.c"'.encode())
    complaint, widths = compile_optimised(workshop, each, text)
    if complaint is not None:
        return complaint
    assembly = each.file(".real.s").read_text(encoding="latin-1")
    each.file(".s").write_text(with_lines_restored(assembly, layout.loops, widths), encoding="latin-1")
    return assemble(workshop, each, ".s")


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
    callees = trace.callees()
    inside: dict[str, Counter[str]] = defaultdict(Counter)
    calls_of: dict[str, set[str]] = defaultdict(set)
    for (place, function, callee), count in trace.costs.items():
        for loop in around.get(place, ()):
            inside[loop][function] += count
            calls_of[loop].add(callee)
    inclusive: Counter[str] = Counter()
    for loop, by_function in inside.items():
        reached = reachable(calls_of[loop] - {""}, callees)
        # Callgrind names the deeper levels of a recursion f'2, so the outermost level is never reached from itself.
        outermost = [count for function, count in by_function.items() if function not in reached]
        inclusive[loop] = sum(outermost) if outermost else max(by_function.values())
    return inclusive
