"""What the vectoriser does to a unit's loops, which line counts and line tables both get wrong."""

import re
from collections.abc import Iterable, Mapping, Sequence

from looppunch.driver.profile.instrument import ProfiledUnit
from looppunch.driver.profile.model import loops_by_line
from looppunch.rewriter.frontend.layout import Span

REPORT = re.compile(
    rb":(\d+):\d+: .*?(?:vectorization width: (\d+)|vectorization_factor = (\d+)|loop vectorized using)"
)
INSTRUCTION = re.compile(r"((?:^#.*\n)+)(^\t[a-z].*\n)|^\t\.loc (\d+) (\d+).*\n", re.MULTILINE)
BLOCK = re.compile(r"^(?=\.L\d+:|\w[\w.]*:)", re.MULTILINE)


def compile_optimised(unit: ProfiledUnit, text: bytes, *gcc_flags: str) -> tuple[str | None, dict[Span, int]]:
    """Write .real.s at the project's own flags. Return any complaint, and the vectorised loops' widths."""
    source, report = unit.file(".real.i"), unit.file(".report")
    source.write_bytes(text)
    options = ["-Rpass=loop-vectorize"] if unit.is_llvm else [f"-fdump-tree-vect-optimized-note={report}", *gcc_flags]
    files = ["-x", unit.source.layout.language, str(source), "-o", str(unit.file(".real.s"))]
    argv = [*unit.command, *options, "-S", *files]
    status, _, _ = unit.workspace.tool(["sh", "-c", '"$@" 2>>"$0"', str(report), *argv], source.parent)
    if status:
        return report.read_text(errors="replace"), {}
    with report.open("rb") as lines:
        widths = _widths(lines, unit.source.layout.loops)
    report.unlink()
    return None, widths


def _widths(report: Iterable[bytes], spans: Sequence[Span]) -> dict[Span, int]:
    widths: dict[Span, int] = {}
    factor = 1
    for found in filter(None, (REPORT.search(line) for line in report if b"vectoriz" in line)):
        factor = int(found[2] or found[3] or factor)
        around = [span for span in spans if span.first_line <= int(found[1]) <= span.last_line]
        if around and not found[3]:
            span = max(around, key=lambda span: span.first_line)
            widths[span] = max(widths.get(span, 1), factor)
    return widths


def discounts(widths: Mapping[Span, int]) -> dict[int, float]:
    """Return a factor for each line's cost. Widening, reducing and the scalar remainder give back some of the width."""
    return {
        line: 1.5 / (width + 0.5)
        for span, width in widths.items()
        for line in range(span.first_line + 1, span.last_line + 1)
    }


def with_lines_restored(assembly: str, spans: Sequence[Span], vectorised: Iterable[Span]) -> str:
    """Return the assembly with a line for each vector instruction, which gcc often leaves in that of another loop.

    Its -dP comments show which they are. Each gets the most deeply nested line of its basic block; or, if a
    vectorised loop was dissolved just inside that line's loop, that loop's.
    """
    around = loops_by_line(spans)
    dissolved = {around[span.first_line][:-1]: span for span in vectorised if len(around[span.first_line]) > 1}
    file, current = "1", 0

    def restore(block: str) -> str:
        lines = [int(number) for number in re.findall(r'\.c":(\d+)', block)]
        deepest = max(lines, key=lambda line: len(around.get(line, ())), default=0)
        inner = dissolved.get(around.get(deepest, ()))
        is_dissolved = inner and not any(inner.first_line < line <= inner.last_line for line in lines)

        def place(found: re.Match[str]) -> str:
            nonlocal file, current
            if found[3]:
                file, current = found[3], int(found[4])
                return found[0]
            line = current
            if deepest and not re.search(r'\.c":\d+', found[1]):
                line = inner.body_line if inner and is_dissolved and re.search(r":V\d", found[1]) else deepest
            return f"\t.loc {file} {line}\n{found[2]}" if line else found[2]

        return INSTRUCTION.sub(place, block)

    return "".join(map(restore, BLOCK.split(assembly))) if "#(insn" in assembly else assembly
