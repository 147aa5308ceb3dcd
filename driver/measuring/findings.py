"""Memory errors, read from Valgrind's XML or AddressSanitizer's log, and which of a variant's the original lacks.

Two errors are the same when they are of one kind and their innermost frames in the project are on the same line of
the original source. More of an error that the original has, in times or in leaked bytes, is new too.
"""

import difflib
import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from xml.etree.ElementTree import Element, ParseError, XMLPullParser

IN_A_SLOT = re.compile(r".*/work/slots/[a-z]{3}/")
FRAMES = 8
ASAN_REPORT = re.compile(r"(?:ERROR: AddressSanitizer: ([\w-]+).*|Direct leak of (\d+) byte.*)\n(?:.+\n)*")
ASAN_FRAME = re.compile(r"#\d+ 0x\w+ +in (\S+) (?:([^(\n].*?):(\d+))?")


@dataclass(frozen=True)
class Frame:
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

    def describe(self) -> str:
        frames = (f"    at {f.function}" + (f" ({f.file}:{f.line})" if f.file else "") for f in self.stack)
        return "\n".join([self.what, *frames])


def _frame(function: str, path: str, line: str | None) -> Frame:
    inside, cuts = IN_A_SLOT.subn("", os.path.normpath(path))
    return Frame(function, inside if cuts else os.path.basename(path), int(line or 0), bool(cuts))


def _elements(xml: bytes) -> Iterator[Element]:
    """What is complete of a report, which is cut short when its program is killed or replaces itself."""
    parser: XMLPullParser[Element] = XMLPullParser()
    parser.feed(xml.decode(errors="replace"))
    try:
        for event in parser.read_events():
            if isinstance(element := event[-1], Element):
                yield element
    except ParseError:
        return


def read_valgrind(xml: bytes) -> tuple[str, list[Finding]]:
    """The program that the report is about, and its errors."""
    elements = list(_elements(xml))
    program = next((each.findtext("exe", "") for each in elements if each.tag == "argv"), "")
    counts = {
        each.findtext("unique"): int(each.findtext("count", "1"))
        for each in elements
        if each.tag == "pair" and each.findtext("unique")
    }
    findings = []
    for error in (each for each in elements if each.tag == "error"):
        stack = tuple(
            _frame(
                f.findtext("fn", "?"), os.path.join(f.findtext("dir", ""), f.findtext("file", "")), f.findtext("line")
            )
            for f in error.findall("stack[1]/frame")[:FRAMES]
        )
        what = error.findtext("what") or error.findtext("xwhat/text", "").partition(" in loss record")[0]
        amount = int(error.findtext("xwhat/leakedbytes") or counts.get(error.findtext("unique"), 1))
        findings.append(Finding(error.findtext("kind", ""), what, amount, stack))
    return program, findings


def read_sanitizer(log: str) -> list[Finding]:
    findings = []
    for report in ASAN_REPORT.finditer(log):
        stack = tuple(_frame(f[1], f[2] or "", f[3]) for f in ASAN_FRAME.finditer(report[0]))[:FRAMES]
        what = report[1] or f"{report[2]} bytes are leaked"
        findings.append(Finding(report[1] or "leak", what, int(report[2] or 1), stack))
    return findings


def _origins(before: bytes, after: bytes) -> dict[int, range]:
    """For each line of an edited file, the lines of the original that it may stand for."""
    origins = {}
    for tag, i, j, k, end in difflib.SequenceMatcher(None, before.split(b"\n"), after.split(b"\n")).get_opcodes():
        for offset in range(end - k):
            same = range(i + offset + 1, i + offset + 2)
            origins[k + offset + 1] = same if tag == "equal" else range(i + 1, max(j, i + 1) + 1)
    return origins


def novel(
    variant: Sequence[Finding], original: Sequence[Finding], sources: Mapping[str, bytes], edited: Mapping[str, bytes]
) -> list[Finding]:
    """The variant's errors that the original lacks, with the original's line numbers in their stacks."""
    origins = {name: _origins(sources[name], text) for name, text in edited.items()} if variant else {}

    def lines(frame: Frame) -> range:
        return origins.get(frame.file, {}).get(frame.line, range(frame.line, frame.line + 1))

    allowed: Counter[tuple[str, str, int]] = Counter()
    for finding in original:
        allowed[finding.kind, finding.site.file, finding.site.line] += finding.amount
    new = []
    for finding in variant:
        keys = ((finding.kind, finding.site.file, line) for line in lines(finding.site))
        if key := next((key for key in keys if allowed[key] >= finding.amount), None):
            allowed[key] -= finding.amount
        else:
            new.append(replace(finding, stack=tuple(replace(f, line=lines(f)[0]) for f in finding.stack)))
    return new
