"""The Callgrind profiler: exact inclusive counts of the program at its own optimisation level.

Callgrind gives each instruction's count, and each call's inclusive count. addr2line gives the lines that an
instruction belongs to, through every inlined call, and the layouts give the loops around those lines.
"""

import re
import shutil
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

from looppunch.driver.base.errors import MissingToolError, OriginalError
from looppunch.driver.base.parallel import in_parallel
from looppunch.driver.build.inputs import Input
from looppunch.driver.build.survey import UnitLayout
from looppunch.driver.measure.host import Host
from looppunch.driver.model.verdict import Failed
from looppunch.driver.profile.audit import find_gaps, gap_warnings
from looppunch.driver.profile.callgraph import reachable
from looppunch.driver.profile.instrument import ProfiledUnit, compile_all, defined_functions, link
from looppunch.driver.profile.model import LoopProfile, Profile, loops_by_line
from looppunch.driver.profile.trace import Place, Trace, run_callgrind
from looppunch.driver.profile.vectors import compile_optimised, with_lines_restored
from looppunch.rewriter.frontend.layout import PROBE


def profile_with_callgrind(host: Host, units: Sequence[UnitLayout], *, jobs: int) -> Profile:
    if not shutil.which("addr2line"):
        raise MissingToolError("addr2line is not on PATH. Install it: apt-get install binutils")
    compiled, notes = compile_all(host, units, _compile, jobs)
    built = link(host, compiled)

    def run(given: Input) -> list[str]:
        try:
            return run_callgrind(host, built, given, "--dump-instr=yes")
        except Failed as failed:
            reason = failed.failure.reason
            raise OriginalError(f"the original runs, but not under Callgrind: {reason}. Use --profiler gcov") from None

    trace = Trace()
    for reports in in_parallel(run, host.project.train, jobs, host.workspace.runner.cancel):
        for report in reports:
            trace.read(report)
    binaries = {name: host.workspace.blobs.path(built.files[name].content) for name in built.linked}
    around = _loops_around(host, compiled, binaries, {place for place, _, _ in trace.costs})
    inclusive = _inclusive(trace, around)
    loops = {loop: LoopProfile(min(1, count / trace.total)) for loop, count in inclusive.most_common() if count}
    defined = defined_functions(compiled)
    gaps = find_gaps(trace, defined, defined)
    return Profile("callgrind", trace.total, loops, notes=(*notes, *gap_warnings(gaps)), gaps=tuple(gaps))


def _compile(each: ProfiledUnit) -> str | None:
    layout = each.source.layout
    text = layout.text.replace(PROBE, b"").replace(f'"{layout.name}"'.encode(), f'"{each.stem.name}.c"'.encode())
    complaint, widths = compile_optimised(each, text, "-dP")
    if complaint is not None:
        return complaint
    assembly = each.file(".real.s").read_text(encoding="latin-1")
    each.file(".s").write_text(with_lines_restored(assembly, layout.loops, widths), encoding="latin-1")
    return None


def _loops_around(
    host: Host, compiled: Sequence[ProfiledUnit], binaries: dict[str, Path], places: set[Place]
) -> dict[Place, set[str]]:
    by_line = {each.stem.name: loops_by_line(each.source.layout.loops) for each in compiled}
    around: dict[Place, set[str]] = defaultdict(set)
    listing = host.workspace.out.work / "addresses"
    for name, binary in binaries.items():
        addresses = [hex(address) for owner, address in places if owner == name]
        listing.write_text("\n".join(["0", *addresses]))
        argv = ["addr2line", "--addresses", "--inlines", "-e", str(binary), f"@{listing}"]
        address = 0
        for line in host.workspace.runner.capture(argv)[1].splitlines():
            if line.startswith("0x"):
                address = int(line, 16)
            elif found := re.search(r"(u\d+)\.c:(\d+)", line):
                around[name, address].update(by_line.get(found[1], {}).get(int(found[2]), ()))
    return around


def _inclusive(trace: Trace, around: dict[Place, set[str]]) -> Counter[str]:
    """Return each loop's instructions with its callees, counting a loop that re-enters itself only once."""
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
