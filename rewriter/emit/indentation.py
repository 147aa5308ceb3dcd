"""Finds how a file indents, and moves the lines of an added block in by one level or out again."""

import re
from bisect import bisect_right
from collections import Counter
from functools import lru_cache

from looppunch.rewriter.emit.text import NEWLINE, Text
from looppunch.rewriter.frontend.source import Source

_LINE_START = re.compile(rf"(?:(?<![^ \t\r\n]\\)(?<!\r)|(?<=\r)(?!\n)){NEWLINE}([ \t]*)(?=[^ \t\r\n#\\])")
_NEARBY = 40  # blocks on each side of a loop


def unit_at(source: Source, offset: int) -> str:
    """Return one level of indentation, as most of the blocks near an offset have it."""
    offsets, units = _units(source)
    at = bisect_right(offsets, offset)
    common = Counter(units[max(at - _NEARBY, 0) : at + _NEARBY]).most_common(1)
    return common[0][0] if common else "\t" if "\t" in source.indent_at(offset) else "    "


@lru_cache(maxsize=32)
def _units(source: Source) -> tuple[list[int], list[str]]:
    """Return the blocks whose first line is indented beyond the line of their `{`, and by what."""
    offsets, units = [], []
    for token, word in enumerate(source.words[:-1]):
        first = source.starts[token + 1]
        if word == "{" and source.leads_line(first):
            outer, inner = source.indent_at(source.starts[token]), source.indent_at(first)
            if inner.startswith(outer) and inner != outer:
                offsets.append(first)
                units.append(inner[len(outer) :])
    return offsets, units


def indented(text: str, brace: int, unit: str) -> str | None:
    """Return the text with the lines of a block moved in, or None if `dedented` could not undo that.

    `brace` is the number of the block's first token. Its closing brace must lead a line.
    """
    base, lines = _block(text, brace)
    moved = text
    for line in reversed(lines):
        if line[1].startswith(base):
            moved = moved[: line.start(1) + len(base)] + unit + moved[line.start(1) + len(base) :]
    return moved if lines and dedented(moved, brace) == text else None


def dedented(text: str, brace: int) -> str:
    """Return the text with the lines of a block moved out, so that the first is level with its closing brace."""
    base, lines = _block(text, brace)
    inner = lines[0][1] if lines else ""
    for line in reversed(lines if inner.startswith(base) else []):
        if line[1].startswith(inner):
            text = text[: line.start(1) + len(base)] + text[line.start(1) + len(inner) :]
    return text


def _block(text: str, brace: int) -> tuple[str, list[re.Match[str]]]:
    """Return the indentation of a block's end, and its lines: not directives, nor lines that start in a string."""
    tokens = Text(text)
    closer = tokens.closer(brace)
    base = re.search(r"[\r\n]([ \t]*)\Z", text[: tokens.starts[closer or 0]])
    if closer is None or base is None:
        return "", []

    def is_in_token(offset: int) -> bool:
        token = bisect_right(tokens.starts, offset) - 1
        return offset < tokens.ends[token] and not tokens.words[token].startswith("/*")

    lines = _LINE_START.finditer(text, tokens.ends[brace], tokens.starts[closer])
    return base[1], [line for line in lines if not is_in_token(line.start())]
