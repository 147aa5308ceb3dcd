"""Lays a preprocessed unit out again, so that gcov can tell its loops apart.

gcov counts lines, and puts a whole macro expansion on one. Here every statement, clause and short-circuit operand
gets a line of its own, and a probe, which has no instruction, stands before each loop and first in its body.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import groupby, pairwise, takewhile
from operator import itemgetter

from looppunch.rewriter.errors import Unparsable
from looppunch.rewriter.frontend.linkage import function_ids, never_returning
from looppunch.rewriter.frontend.pragmas import binds_to_loop, parallel_depth
from looppunch.rewriter.frontend.source import HEADER_WORDS
from looppunch.rewriter.frontend.stream import Stream, statement_end
from looppunch.rewriter.frontend.toplevel import Outline

PROBE = b'__asm__ __volatile__("");'

_ENDS_LINE = frozenset((";", "{", "}", "else", "do", ":", "?", "&&", "||"))
_MAY_END_LINE = _ENDS_LINE | {")"}


@dataclass(frozen=True)
class Span:
    """A loop's lines in a layout. The count of `first_line` is its entries, and that of `body_line` its iterations.

    An `if` has one too, whose body is its first branch.
    """

    loop: str
    first_line: int
    body_line: int
    last_line: int


@dataclass(frozen=True)
class LaidFunction:
    """One of the project's C functions in a layout. `id` is as `function_ids` gives it."""

    name: str
    id: str
    file: str
    lines: range
    is_static: bool
    returns_pointer: bool


@dataclass(frozen=True)
class Layout:
    text: bytes
    name: str
    loops: tuple[Span, ...]
    branches: tuple[Span, ...]
    language: str = "cpp-output"  # for the compiler's -x
    system: tuple[range, ...] = ()  # the lines that come from system headers
    functions: tuple[LaidFunction, ...] = ()
    declared: frozenset[str] = frozenset()  # the names that the project declares at the top level
    noreturn: frozenset[str] = frozenset()


def lay_out(stream: Stream, found: Outline, loops: Mapping[int, str], name: str) -> Layout:
    """Lay the unit out as the file `name`. `loops` gives the name of the loop or `if` that starts at each position."""
    words, probe = stream.words, _probe(stream)
    extents = _extents(stream, loops)
    starts, bodies = ({each[part].start: each[part] for each in extents.values()} for part in (0, 1))
    closing = Counter(block[-1] for block in [*starts.values(), *bodies.values()])
    first_lines, body_lines, last_lines, line_of = {}, {}, {}, []
    lines, line = [f'# 2 "{name}"'], []  # type: list[str], list[str]

    def add(*new: str) -> int:
        """End the current line, add some whole lines, and return the number of the last."""
        lines.extend([" ".join(line)] if line else [])
        lines.extend(new)
        line.clear()
        return len(lines)

    is_special = {*bodies, *starts, *closing, *stream.pragmas, *stream.glued}.__contains__
    for position, word in enumerate(words):
        if word not in _MAY_END_LINE and not is_special(position) and "\n" not in word and word[0] != "#":
            line_of.append(len(lines) + 1)
            line.append(word)
            continue
        pragmas = stream.pragmas.get(position, [])
        if position in bodies:
            body_lines[position] = add("{", probe)
        if position in starts:
            first_lines[position] = add(*(pragma for pragma in pragmas if not binds_to_loop(pragma)), "{", probe)
            pragmas = list(filter(binds_to_loop, pragmas))
        if pragmas:
            add(*pragmas)
        line_of.append(len(lines) + 1)
        line.append(line.pop() + word if line and position in stream.glued else word)
        if "\n" in word or word[0] == "#":  # a raw string, or an #embed
            add(*line.pop().split("\n"))
        elif word == ":" and not stream.glued.isdisjoint((position, position + 1)):
            pass
        elif word == words[position - 1] == ":" and not stream.is_cpp:  # as in [[gnu::hot]]
            lines[-1] += line.pop()
        elif word in _ENDS_LINE or (word == ")" and words[stream.partner.get(position, 0) - 1] in HEADER_WORDS):
            add()
        if position in closing:
            last_lines[position] = add(*"}" * closing[position])
    add(*stream.pragmas.get(len(words), ()), "")
    spans: tuple[list[Span], list[Span]] = [], []
    for keyword, (whole, body) in extents.items():
        span = Span(loops[keyword], first_lines[whole.start], body_lines[body.start], last_lines[whole[-1]])
        spans[words[keyword] == "if"].append(span)
    language = "c++-cpp-output" if stream.is_cpp else "cpp-output"
    text, system = "\n".join(lines).encode("latin-1"), _system_lines(stream, [*line_of, len(lines)])
    layout = Layout(text, name, tuple(spans[0]), tuple(spans[1]), language, system)
    return layout if stream.is_cpp else _with_names(layout, stream, found, line_of)


def _system_lines(stream: Stream, line_of: Sequence[int]) -> tuple[range, ...]:
    runs = groupby([*stream.sections, (len(stream.words), False)], key=itemgetter(1))
    edges = pairwise(next(sections) for _, sections in runs)
    return tuple(range(line_of[start], line_of[stop]) for (start, is_system), (stop, _) in edges if is_system)


def _probe(stream: Stream) -> str:
    """From C++14 on the compiler itself may run a loop. Under C++17, clang runs no lambda that holds assembly."""
    standard = stream.number("__cplusplus", 0)
    if standard == 201703 and "__clang__" in stream.macros:
        return "__builtin_assume(1);"
    return f"if (!__builtin_is_constant_evaluated()) {{ {PROBE.decode()} }}" if standard >= 201402 else PROBE.decode()


def _with_names(layout: Layout, stream: Stream, found: Outline, line_of: Sequence[int]) -> Layout:
    """Add what a C unit defines and declares. `line_of` gives each token's line."""
    ids, functions = function_ids(stream, found), []
    for each in (each for each in found.functions if each.name in ids):
        head = list(takewhile(each.name.__ne__, stream.words[each.tokens.start : each.brace]))
        lines = range(line_of[each.tokens.start], line_of[each.tokens[-1]] + 1)
        file = stream.file_at(each.brace)
        functions.append(LaidFunction(each.name, ids[each.name], file, lines, "static" in head, "*" in head))
    declared = frozenset(name for name, tokens in found.declarations.items() if not stream.is_system(tokens.start))
    return replace(layout, functions=tuple(functions), declared=declared, noreturn=never_returning(stream, found))


def _extents(stream: Stream, keywords: Iterable[int]) -> dict[int, tuple[range, range]]:
    """Return the positions of each loop and of its body. The loops of one OpenMP `collapse` share theirs."""
    words, partner = stream.words, stream.partner
    extents: dict[int, tuple[range, range]] = {}
    for first in sorted(keywords):
        if first in extents:
            continue
        with suppress(Unparsable, KeyError):  # the compiler will say what is wrong with it
            body, nest = first + 1 if words[first] == "do" else partner[first + 1] + 1, [first]
            for _ in range(parallel_depth(stream.pragmas.get(first, [])) - 1):
                header = body + (words[body] == "{")
                if words[header] != "for":
                    break
                nest.append(header)
                body = partner[header + 1] + 1
            whole = range(stream.before_attributes(first), statement_end(words, partner, first) + 1)
            extents |= dict.fromkeys(nest, (whole, range(body, statement_end(words, partner, body) + 1)))
    return {keyword: extents[keyword] for keyword in sorted(keywords) if keyword in extents}
