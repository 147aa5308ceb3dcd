"""Lays a preprocessed unit out again, so that gcov can tell its loops apart.

gcov counts lines, and puts a whole macro expansion on one. Here every statement, clause and short-circuit operand
gets a line of its own, and a probe, which has no instruction, stands before each loop and first in its body.
"""

from collections.abc import Mapping
from dataclasses import dataclass

from looppunch.rewriter.pragmas import binds_to_loop, parallel_depth
from looppunch.rewriter.stream import Stream, Unparsable, statement_end

PROBE = b'__asm__ __volatile__("");'

_ENDS_LINE = frozenset((";", "{", "}", "else", "do", ":", "?", "&&", "||"))
_HEADERS = frozenset(("if", "for", "while", "switch"))


@dataclass(frozen=True)
class Span:
    """`first_line` counts entries and `body_line` iterations; up to `last_line` there is nothing but the loop."""

    loop: str
    first_line: int
    body_line: int
    last_line: int


@dataclass(frozen=True)
class Layout:
    text: bytes
    name: str
    loops: tuple[Span, ...]


@dataclass
class _Loop:
    """Positions in the stream, and then lines. Loops of one OpenMP `collapse` share their probes."""

    name: str
    first: int
    body: int
    body_last: int
    last: int
    first_line: int = 0
    body_line: int = 0
    last_line: int = 0


def lay_out(stream: Stream, loops: Mapping[int, str], name: str) -> Layout:
    """`loops` names the loop that starts at each position."""
    words, probe = stream.words, PROBE.decode()
    measured = _measure(stream, loops)
    starts, bodies, ends = {}, {}, {}  # type: dict[int, list[_Loop]], dict[int, list[_Loop]], dict[int, list[_Loop]]
    closing: dict[int, int] = {}
    for loop in measured:
        if loop.body not in bodies:
            closing[loop.body_last] = closing.get(loop.body_last, 0) + 1
        if loop.first not in starts:
            closing[loop.last] = closing.get(loop.last, 0) + 1
        for table, position in ((starts, loop.first), (bodies, loop.body), (ends, loop.last)):
            table.setdefault(position, []).append(loop)
    special = starts.keys() | bodies.keys() | stream.pragmas.keys()
    lines, line = [f'# 2 "{name}"'], []  # type: list[str], list[str]

    def add(*new: str) -> int:
        lines.extend([" ".join(line)] if line else [])
        lines.extend(new)
        line.clear()
        return len(lines)

    for position, word in enumerate(words):
        if position in special:
            pragmas = stream.pragmas.get(position, [])
            if position in bodies:
                number = add("{", probe)
                for loop in bodies[position]:
                    loop.body_line = number
            if position in starts:
                add(*(pragma for pragma in pragmas if not binds_to_loop(pragma)))
                number, pragmas = add("{", probe), list(filter(binds_to_loop, pragmas))
                for loop in starts[position]:
                    loop.first_line = number
            add(*pragmas)
        line.append(word)
        if "\n" in word or word[0] == "#":  # a raw string, or an #embed
            add(*line.pop().split("\n"))
        elif word == words[position - 1] == ":":  # as in [[gnu::hot]]
            lines[-1] += line.pop()
        elif word in _ENDS_LINE or (word == ")" and words[stream.partner.get(position, 0) - 1] in _HEADERS):
            add()
        if position in closing:
            number = add(*"}" * closing[position])
            for loop in ends.get(position, ()):
                loop.last_line = number
    add(*stream.pragmas.get(len(words), ()), "")
    spans = tuple(Span(loop.name, loop.first_line, loop.body_line, loop.last_line) for loop in measured)
    return Layout("\n".join(lines).encode("latin-1"), name, spans)


def _measure(stream: Stream, loops: Mapping[int, str]) -> list[_Loop]:
    words, partner = stream.words, stream.partner
    measured, nests = [], {}  # type: list[_Loop], dict[int, _Loop]
    for first, name in sorted(loops.items()):
        if first in nests:
            outer = nests[first]
            measured.append(_Loop(name, outer.first, outer.body, outer.body_last, outer.last))
            continue
        try:
            body, inner = first + 1 if words[first] == "do" else partner[first + 1] + 1, []
            for _ in range(parallel_depth(stream.pragmas.get(first, [])) - 1):
                header = body + (words[body] == "{")
                if words[header] != "for":
                    break
                inner.append(header)
                body = partner[header + 1] + 1
            body_last, last = statement_end(words, partner, body), statement_end(words, partner, first)
            loop = _Loop(name, stream.before_attributes(first), body, body_last, last)
        except (Unparsable, KeyError):
            continue  # the compiler will say what is wrong with it
        measured.append(loop)
        nests.update(dict.fromkeys(inner, loop))
    return measured
