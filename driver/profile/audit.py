"""Compares a profile with what a run of the real build executes, and says where the rest of the work went."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence

from looppunch.driver.base.errors import MissingToolError
from looppunch.driver.build.inputs import Input
from looppunch.driver.measure.canary import library_name, not_our_copy
from looppunch.driver.measure.host import Host
from looppunch.driver.model.settings import SETTINGS
from looppunch.driver.model.verdict import Failed
from looppunch.driver.profile.model import Gap, GapKind
from looppunch.driver.profile.trace import Trace, base_name, run_callgrind

C_LIBRARY = re.compile(r"lib(c|m|mvec|pthread|dl|rt|gcc_s|gomp|omp)[.-].*|ld[-.].*|vgpreload.*|\?\?\?")
EXPLANATIONS: dict[GapKind, str] = {
    "outside": "which is outside the project, so its loops cannot be perforated. To include them, build it from source",
    "uninstrumented": "in code that is not compiled from C or C++: assembly, or a ready-made object or library",
    "lost": "in C functions that wrote no counts, so their loops are missing. A process that is killed writes none, "
    "and nor does an object that the build brings in from elsewhere. Try `profile --profiler callgrind`",
}


def trace_original(host: Host, inputs: Sequence[Input], seconds: float) -> Trace | str:
    """Return Callgrind's counts for the quickest input, or the reason why there are none. `seconds` limits the run."""
    given = min(inputs, key=lambda each: round(host.reference(each).finished.cpu, 1))
    trace, built = Trace(), host.builder.build()
    try:
        with host.lock.take():
            reports = run_callgrind(host, built, given, seconds=seconds)
    except MissingToolError:
        return "Valgrind is not on PATH"
    except Failed as failed:
        return f"under Valgrind, {failed.failure.reason}"
    for report in reports:
        trace.read(report)
    ours = {library_name(name) for name in built.linked}
    binaries = {binary for (binary, _), _, _ in trace.costs}
    stand_ins = sorted(each for each in binaries if os.path.isabs(each) and library_name(each) in ours)
    if stand_ins and not any(library_name(each) == library_name(stand_ins[0]) for each in binaries - {*stand_ins}):
        raise not_our_copy("the project's code", stand_ins)
    return trace


def find_gaps(trace: Trace, defined: Collection[str], counted: Collection[str]) -> list[Gap]:
    """Return the parts of the run that lie outside the `counted` functions, the largest first."""
    spent: defaultdict[tuple[GapKind, str], Counter[str]] = defaultdict(Counter)
    for ((binary, _), function, callee), count in trace.costs.items():
        name, is_outside = base_name(function), os.path.isabs(binary) or binary == "???"
        if callee or (not is_outside and (name in counted or name.startswith("0x"))):
            continue
        kind: GapKind = "lost" if name in defined else "uninstrumented"
        if is_outside:
            kind = "c-library" if C_LIBRARY.fullmatch(os.path.basename(binary)) else "outside"
        spent[kind, binary][name] += count
    gaps = [
        Gap(kind, binary, counts.total() / trace.total, tuple(_costliest(counts)))
        for (kind, binary), counts in spent.items()
    ]
    return sorted((gap for gap in gaps if gap.share >= SETTINGS.slight_share), key=lambda gap: -gap.share)


def _costliest(counts: Counter[str]) -> Iterator[str]:
    return (name for name, count in counts.most_common(3) if count > counts.total() / 20 and name[:2] != "0x")


def gap_warnings(gaps: Sequence[Gap]) -> Iterator[str]:
    """Yield a warning for each large gap, except the C library, whose calls are charged to the loops that make them."""
    for gap in gaps:
        if gap.share >= SETTINGS.notable_share and gap.kind in EXPLANATIONS:
            functions = f" ({', '.join(gap.functions)})" if gap.functions else ""
            yield f"{gap.share:.0%} of the run's instructions are in {gap.binary}{functions}, {EXPLANATIONS[gap.kind]}."
