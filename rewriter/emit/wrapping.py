"""Keeps an edit's lines short: one statement to a line where several do not fit, and long statements broken."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache

from looppunch.rewriter.emit.indentation import unit_at
from looppunch.rewriter.emit.splice import Change, changed, in_define
from looppunch.rewriter.emit.text import NEWLINE, Text
from looppunch.rewriter.frontend.source import CLOSERS, OPENERS, Source

COLUMNS = 110
WIDEST = 160
SHORT = 80  # a line with several statements may be this long, without its indentation
LEAST_PIECE = 16  # a break must leave so much on its line
# Where a line may be broken, the best first: after the first three, and before the others.
_AFTER = (";", ",", "=")
_BREAKS = (*_AFTER, "?", ":", "||", "&&", "<", ">", "<=", ">=", "==", "!=", "+", "-", "*", "/", "%")


def statement_lines(lines: Iterable[str], unit: str) -> list[str]:
    """Return lines of C, indented by their braces. One that starts with a space is the body of the one before."""
    found, blocks, unbraced = [], [0], 0  # how far in the lines of each open block are
    for whole in lines:
        unbraced, outer = unbraced + 1 if whole.startswith(" ") else 0, len(blocks)
        for line in _statements(whole.strip()) if len(whole) > SHORT else [whole.strip()]:
            words = Text(line).words
            depth = blocks[-1] - 1 if line.startswith("}") else blocks[-1] + unbraced * (len(blocks) == outer)
            found.append(unit * depth + line)
            opened = words.count("{") - words.count("}")
            blocks = blocks + [depth + 1] * opened if opened >= 0 else blocks[:opened] or [0]
    return found


def _statements(line: str) -> Iterator[str]:
    text, start, depth = Text(line), 0, 0
    for token, (word, following) in enumerate(zip(text.words, text.words[1:], strict=False)):
        opens_list = word == "{" and token > 0 and text.words[token - 1] == "="
        depth += (word in "([" or opens_list or (word == "{" and depth > 0)) - (word in CLOSERS and depth > 0)
        is_joined = following.startswith("/*") or (word == "}" and following in ("else", ";", ","))
        if depth == 0 and word in (";", "{", "}") and not is_joined:
            yield line[start : text.ends[token]]
            start = text.starts[token + 1]
    yield line[start:]


@lru_cache(maxsize=32)
def columns_of(source: Source) -> int:
    """Return the width that all but one in a hundred of a file's lines keep to, if it has so many."""
    widths = sorted(map(_width, source.text.splitlines()))
    return min(max(widths[len(widths) * 99 // 100], SHORT), WIDEST) if len(widths) > 100 else COLUMNS


def wrapped(source: Source, nest: Sequence[Change], columns: int) -> list[Change]:
    """Return the changes of one nest of loops, with breaks in the lines that they would make too long."""
    text, done, depth, blocks = source.text, list[Change](), 0, list[tuple[int, str]]()
    for change, limit in zip(nest, [*(each.start for each in nest[1:]), len(text)], strict=True):
        blocks = [(inner, unit) for inner, unit in blocks if inner <= depth]
        words = Text(change.text).words
        depth += words.count("{") - words.count("}")
        blocks += [(depth, change.indents)] if change.indents else []
        if change.wraps:
            start = change.start
            while not (done and done[-1].end >= start) and start > source.line_start(start) and text[start - 1] == " ":
                start -= 1
            before = re.split(NEWLINE, changed(text, done, source.line_start(nest[0].start), start))[-1]
            end = change.end + 2 * text.startswith("; ", change.end, limit)  # the best place to break a header
            after = re.split(rf"{NEWLINE}|\s*(?:/[*/]|\\)", text[end : min(limit, end + columns)])[0]
            newline = " \\" * in_define(source, change.start) + source.newline_at(change.start)
            room = columns - _width("".join(unit for _, unit in blocks)) - 2 * in_define(source, change.start)
            own = text[start : change.start] + change.text + text[change.end : end]
            new = _broken(before, own, after, room, newline, unit_at(source, change.start))
            change = change if new == own else replace(change, start=start, end=end, text=new)
        done.append(change)
    return done


def _width(text: str) -> int:
    return len(text.expandtabs(4))


def _broken(before: str, own: str, after: str, room: int, newline: str, unit: str) -> str:
    """Return `own`, which stands between two other texts, with breaks that keep its lines within `room`."""
    pieces = (before + own + after).split(newline)
    for number, line in enumerate(pieces):
        low = len(before) if number == 0 else 0
        tail = len(after) if number == len(pieces) - 1 else 0
        indent, parts = line[: len(line) - len(line.lstrip())], []
        while _width(line) > room and (cut := _best_break(line, low, len(line) - tail, room)):
            parts.append(line[:cut].rstrip())
            in_comment = line.rfind("/*", 0, cut) > line.rfind("*/", 0, cut)
            line, low = indent + (" * " if in_comment else unit * 2) + line[cut:].lstrip(), 0
        pieces[number] = newline.join([*parts, line])
    whole = newline.join(pieces)
    return whole[len(before) : len(whole) - len(after)]


def _best_break(line: str, low: int, high: int, room: int) -> int | None:
    """Return the offset of the space at which to break: the least nested, at the loosest operator, and the last."""
    text, depth, choices = Text(line), 0, []
    for token, word in enumerate(text.words):
        depth += (word in OPENERS) - (word in CLOSERS)
        start, end = text.starts[token], text.ends[token]
        if word.startswith("/*"):
            choices += [(9, 0, at) for at in range(start + 3, end - 3) if line[at] == " " and line[at + 1] not in "*/"]
        elif word in _BREAKS and line[end : end + 1] == " ":
            choices.append((depth, _BREAKS.index(word), end if word in _AFTER else start - 1))
    least = len(line) - len(line.lstrip()) + LEAST_PIECE
    fitting = [
        (_width(line[at:]) + least > room, depth, rank, -at)
        for depth, rank, at in choices
        if max(low, least) <= at < high and line[at] == " " and _width(line[:at]) <= room
    ]
    return -min(fitting, key=lambda choice: (choice[1], choice[0], *choice[2:]))[-1] if fitting else None
