"""Memory errors, read from Valgrind's XML or the sanitizers' logs, and which of a variant's the original lacks.

Two errors are the same when they are of one kind and their innermost frames in the project are on the same line of
the original source. More of an error that the original has, in times or in leaked blocks, is new too.

Whether a block that is never freed counts as lost can hang on a stale pointer in a register. So a variant may lose
the blocks that the original leaves unfreed in any way. Which lines a race is reported on hangs on the threads' timing,
so races are the same when they are in one function.
"""

import html
import os
import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError, fromstring

from looppunch.driver.base.files import head
from looppunch.rewriter.emit.patch import LineMatcher

FRAMES = 8
LOST = "Leak_DefinitelyLost"
ASAN_REPORT = re.compile(r"(?:ERROR: AddressSanitizer: ([\w-]+).*|Direct leak of (\d+) .* in (\d+) .*)\n(?:.+\n)*")
FRAME = re.compile(r"#\d+ (?:0x\w+ +in )?(\S+) (?:([^(\n].*?):(\d+))?")
UBSAN_REPORT = re.compile(r"(?m)^(.+?)(?::(\d+))?(?::\d+)?: runtime error: (.*)")
TSAN_ACCESS = re.compile(r"(?im)^  (?:previous )?(?:atomic )?(?:read|write) of size .*\n(?:.+\n)*")
RACE, UNDEFINED = "data race", "undefined behaviour"
NOT_IN_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


class UnreadableReport(Exception):
    """A checker's report may hold errors that cannot be read."""


@dataclass(frozen=True)
class Frame:
    """`in_project` says that `file` is one of the project's sources, or the end of the names of several."""

    function: str
    file: str = ""
    line: int = 0
    in_project: bool = False


@dataclass(frozen=True)
class Finding:
    kind: str
    what: str
    amount: int
    stack: tuple[Frame, ...]

    @property
    def site(self) -> Frame:
        return next((frame for frame in self.stack if frame.in_project), self.stack[0] if self.stack else Frame("?"))

    @property
    def is_error(self) -> bool:
        """False for blocks that are not freed, yet not surely lost."""
        return self.kind == LOST or not self.kind.startswith("Leak_")

    @property
    def is_untraced_leak(self) -> bool:
        """Whether LeakSanitizer reported it, with no line of the project in its stack."""
        return self.kind == "leak" and not self.site.in_project

    def describe(self) -> str:
        places = ((each.function.strip("?"), f"({each.file}:{each.line})" if each.file else "") for each in self.stack)
        frames = (f"    at {' '.join(filter(None, place)) or '?'}" for place in places)
        return "\n".join([self.what, *frames])


@dataclass(frozen=True)
class Tree:
    """The copy of the project in which a program ran, and the names of its files."""

    folder: Path
    names: Collection[str]

    def holds(self, path: str) -> bool:
        return bool(path) and Path(os.path.realpath(self.folder / path)).is_relative_to(self.folder)

    def frame(self, function: str, path: str, line: str | None, *, may_be_ours: bool = True) -> Frame:
        """Find the source by the end of its path, since a build may record any prefix, or none.

        Where several files end so, the ending stands for all of them.
        """
        parts = Path(os.path.normpath(path)).parts if may_be_ours else ()
        endings = ["/".join(parts[start:]) for start in range(len(parts))]
        name = next((each for each in endings if each in self.names), None)
        if not name and not os.path.isabs(path):
            for ending in endings:
                if longer := _ending_in(ending, self.names):
                    name = longer[0] if len(longer) == 1 else ending
                    break
        return Frame(function, name or os.path.basename(path), int(line or 0), bool(name))


def _ending_in(ending: str, names: Iterable[str]) -> list[str]:
    return [name for name in names if name.endswith(f"/{ending}")]


def read_valgrind(xml: bytes, tree: Tree) -> list[Finding]:
    """Return one process's errors, if it is the project's program, or else those that arose in the project's code.

    Each error is parsed by itself: a report is cut short when its program is killed, and the rest of it quotes the
    command line as it is, which need not be well-formed.
    """
    text = NOT_IN_XML.sub("?", xml.decode(errors="replace"))
    try:
        errors = [fromstring(each) for each in re.findall(r"(?s)<error>.*?</error>", text)]
    except ParseError as error:
        raise UnreadableReport(f"Valgrind's report cannot be read: {error}") from None
    if len(errors) != text.count("<error>") or "<protocoltool>memcheck" not in text:
        raise UnreadableReport("Valgrind's report is incomplete")
    counts = {error: int(n) for n, error in re.findall(r"<count>(\d+)</count>\s*<unique>(\w+)</unique>", text)}
    program = re.search(r"<argv>\s*<exe>(.*)</exe>", text)
    is_ours = program is not None and _is_binary_in(tree, html.unescape(program[1]))
    return [
        _finding(error, counts, tree)
        for error in errors
        if is_ours or any(tree.holds(each.text or "") for each in error.iter("obj"))
    ]


def _is_binary_in(tree: Tree, program: str) -> bool:
    """Return whether `program` is the project's own, and not a script or a tool that one calls."""
    return tree.holds(program) and head(tree.folder / program, 4) == b"\x7fELF"


def _finding(error: Element, counts: Mapping[str, int], tree: Tree) -> Finding:
    stack = tuple(
        tree.frame(
            frame.findtext("fn", "?"),
            os.path.join(frame.findtext("dir", ""), frame.findtext("file", "")),
            frame.findtext("line"),
            may_be_ours=tree.holds(frame.findtext("obj", "")),
        )
        for frame in error.findall("stack[1]/frame")[:FRAMES]
    )
    what = error.findtext("what") or error.findtext("xwhat/text", "").partition(" in loss record")[0]
    amount = int(error.findtext("xwhat/leakedblocks") or counts.get(error.findtext("unique", ""), 1))
    return Finding(error.findtext("kind", ""), what, amount, stack)


def read_sanitizers(log: str, tree: Tree) -> list[Finding]:
    """Return each leak, and each other kind of error once for a line: unrolling decides how often that is reported."""

    def stack(report: str) -> tuple[Frame, ...]:
        return tuple(tree.frame(each[1], each[2] or "", each[3]) for each in FRAME.finditer(report))[:FRAMES]

    leaks, errors = [], []
    for report in ASAN_REPORT.finditer(log):
        if report[1]:
            errors.append(Finding(report[1], report[1], 1, stack(report[0])))
        else:
            leaks.append(Finding("leak", f"{report[2]} bytes are leaked", int(report[3]), stack(report[0])))
    for path, line, what in UBSAN_REPORT.findall(log):
        kind = " ".join(re.findall(r"(?<![\w'.-])[a-z]{3,}(?![\w'])", what)[:2])
        errors.append(Finding(f"{UNDEFINED}: {kind}", what, 1, (tree.frame("?", path, line),)))
    errors += [Finding(RACE, f"a {RACE}", 1, stack(access)) for access in TSAN_ACCESS.findall(log)]
    return [*{(each.kind, each.site.file, each.site.line): each for each in errors}.values(), *leaks]


def _origins(before: bytes, after: bytes) -> dict[int, range]:
    """Return, for each line of an edited file, the lines of the original that it may stand for."""
    origins = {}
    for tag, i, j, k, end in LineMatcher(before.split(b"\n"), after.split(b"\n")).get_opcodes():
        for offset in range(end - k):
            same = range(i + offset + 1, i + offset + 2)
            origins[k + offset + 1] = same if tag == "equal" else range(i + 1, max(j, i + 1) + 1)
    return origins


def new_findings(
    variant: Sequence[Finding], original: Sequence[Finding], sources: Mapping[str, bytes], edited: Mapping[str, bytes]
) -> list[Finding]:
    """Return the variant's errors that the original lacks, with the original's line numbers in their stacks."""
    origins = {name: _origins(sources[name], text) for name, text in edited.items()} if variant else {}

    def lines(frame: Frame) -> list[int]:
        files = [frame.file, *_ending_in(frame.file, sources if frame.in_project else ())]
        files.sort(key=lambda name: name not in origins)
        return [line for name in files for line in origins.get(name, {}).get(frame.line, [frame.line])]

    allowed: Counter[tuple[str, str, int]] = Counter()
    for finding in original:
        allowed[finding.kind if finding.is_error else LOST, finding.site.file, finding.site.line] += finding.amount
    new, racing = [], {each.site.function for each in original if each.kind == RACE}
    for finding in (each for each in variant if each.kind != RACE or each.site.function not in racing):
        keys = ((finding.kind, finding.site.file, line) for line in lines(finding.site))
        if key := next((key for key in keys if allowed[key] >= finding.amount), None):
            allowed[key] -= finding.amount
        else:
            new.append(replace(finding, stack=tuple(replace(f, line=lines(f)[0]) for f in finding.stack)))
    return new
