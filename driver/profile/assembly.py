"""What each source line costs each time it runs, read from the compiler's assembly: its instructions and its calls."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

CALLS = {"call", "callq", "calll", "bl", "blr", "jal", "jalr"}
FRAME = re.compile(r"(push|pop|ret)[lq]?|endbr64")  # with calls, what inlining removes wherever it would matter
MOVE = re.compile(r"v?(mov|lea|p?unpck|p?shuf|pextr|pinsr)\w*\s.*|(add|sub)\w*\s.*%rsp|(f?mov|ld[rp]|st[rp])\w*\s.*")
COVERAGE = re.compile(r"__gcov|llvm_gcov|llvm_gcda")
SYMBOL = re.compile(r"(?<![%\w.])(?!\.L)\.?[A-Za-z_][\w.]*")
ALIAS = re.compile(r"^\s*(?:\.(?:set|weakref)\s+)?([\w.$]+)\s*[,=]\s*([A-Za-z_][\w.$]*)\s*$", re.MULTILINE)
FUNCTION = re.compile(r"\.type\s+([\w.$]+),\s*[@%]function")

# Instructions for one call of glibc with ordinary arguments, for calls that Callgrind did not see in this program.
LIBRARY = (
    (r"f?(abs|min|max|floor|ceil|trunc|copysign)[fl]?|l{0,2}(rint|round)[fl]?|__errno_location|__ctype\w+", 10),
    (r"sqrt[fl]?", 8),
    (r"(sin|cos|exp2?|log2?)f", 28),
    (r"exp2?|log2?|hypotf?|powf|fmodf?|rand(om)?|[dl]rand48", 55),
    (r"sin|cos|sincosf?|erfc?f?|log1[0p]f?|expm1f?|cbrtf?|tanh?f|a(sin|cos|tan2?)f", 85),
    (r"pow|tanh?|sinh|cosh|a(sin|cos|tan2?)|[lt]gamma", 120),
    (r"(__isoc\d+_|__)?v?[fs]?n?(printf|scanf)(_chk)?", 1200),
    (r"strto[dfl]l?|ato[fil]", 400),
    (r"(m|c|re)alloc|free", 70),
    (r"f(read|write|gets|puts)|puts", 130),
    (r"qsort", 3000),
)
OTHER_LIBRARY_CALL = 30


@dataclass
class Line:
    """`calls` names the callees, with None for a call through a pointer; `mentions` are the other symbols used."""

    instructions: int = 0
    moves: int = 0  # those of them that only move data
    calls: list[str | None] = field(default_factory=list)
    mentions: set[str] = field(default_factory=set)


def library_cost(name: str, measured: Mapping[str, float]) -> float:
    """Return the instructions of one call of a function that is not profiled."""
    known = (cost for pattern, cost in LIBRARY if re.fullmatch(pattern, name))
    return measured.get(name) or next(known, OTHER_LIBRARY_CALL)


def aliases_in(text: str) -> dict[str, str]:
    """Return the function that each alias stands for. An indirect function, chosen at load time, stands for none."""
    indirect = re.findall(r"\.type\s+([\w.$]+),\s*[@%]gnu_indirect_function", text)
    return dict(ALIAS.findall(text)) | dict.fromkeys(indirect, "")


def read_assembly(text: str, system: Sequence[range]) -> tuple[dict[str, dict[int, Line]], set[str]]:
    """Return each function's lines, without gcov's own instructions, and the names that other units see.

    An intrinsic is always inlined, and has lines in `system`, before the function. The last own line is charged.
    """
    functions: dict[str, dict[int, Line]] = {}
    names = set(FUNCTION.findall(text))
    lines: dict[int, Line] = defaultdict(Line)
    number = first = 0
    for statement in _statements(text):
        word, *rest = statement.split(None, 1)
        operands = rest[0] if rest else ""
        if word == ".loc":
            at = int(operands.split()[1])
            first = first or at
            number = at if at and (at >= first or not any(at in each for each in system)) else number
        elif word.endswith(":"):
            if word[:-1] in names and not word.endswith(".cold:"):
                lines, first = defaultdict(Line), 0
                functions[word[:-1]] = lines
        elif not word.startswith(".") and not COVERAGE.search(operands):
            line = lines[number]
            line.instructions += word not in CALLS and not FRAME.fullmatch(word)
            line.moves += bool(MOVE.fullmatch(statement))
            symbols = SYMBOL.findall(operands.partition("@")[0])
            if word not in CALLS:
                line.mentions.update(symbols)
            elif word in ("blr", "jalr") or (operands.startswith("*") and "@GOT" not in operands) or not symbols:
                line.calls.append(None)
            else:
                line.calls.append(symbols[-1])
    exported = set(re.findall(r"\.(?:globl|global|weak)\s+([\w.$]+)", text))
    return {name: dict(body) for name, body in functions.items() if not COVERAGE.search(name)}, exported


def discount_inlining(functions: Mapping[str, Mapping[int, Line]], inlined: Collection[str]) -> None:
    """Take away the moves of some functions, and of the lines that call them. They pass arguments and results."""
    for name, lines in functions.items():
        for line in lines.values():
            if name in inlined or any(callee in inlined for callee in line.calls):
                line.instructions -= line.moves


def _statements(text: str) -> Iterator[str]:
    for line in text.splitlines():
        if line.startswith((".section\t.debug_info", "\t.section\t.debug_info")):
            return
        if statement := re.split(r"#\s|#[A-Z#]|//", line, maxsplit=1)[0].strip():
            yield statement
