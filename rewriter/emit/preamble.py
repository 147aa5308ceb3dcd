"""The preamble of an edited file: its place, its helper macros, the comments around it and its settings' values."""

import re
from collections.abc import Iterable, Iterator, Sequence

from looppunch.rewriter.emit.templates import render
from looppunch.rewriter.emit.text import Text
from looppunch.rewriter.emit.undo import Record, checksum
from looppunch.rewriter.emit.wrapping import COLUMNS
from looppunch.rewriter.frontend.source import Source

OPENING = re.compile(r"/\*\s+Loop perforation by looppunch(, chosen at run time)?\. Compile with -DLOOPPUNCH_OFF ")
_MACRO = re.compile(r"LOOPPUNCH_[A-Z_]+")
CLOSING = re.compile(r"/\*\s+looppunch undo #(\w+) (.*) \*/")


def preamble_start(source: Source) -> int:
    """Return where the preamble goes: after the comments that open the file, if a blank line sets them apart."""
    top, first = source.line_starts[0], source.starts[0]
    comments = [comment for comment in source.comments if comment.start < first]
    for comment, after in zip(comments, [*(comment.start for comment in comments[1:]), first], strict=False):
        if source.line_of(after) > source.line_of(comment.end) + 1:
            top = source.line_start(after)
    return top


def with_helpers(blocks: Iterable[str], code: Iterable[str]) -> list[str]:
    """Return each block once, after the definitions of the helper macros that the blocks and some code use."""
    own, helpers = [block.strip("\n") for block in dict.fromkeys(blocks)], list[str]()
    libraries, names = (render("macros.c.j2"), render("repairs/macros.c.j2")), _MACRO.findall("\n".join([*own, *code]))
    for name in names:  # which grows
        for helper in (getattr(each, name).strip("\n") for each in libraries if hasattr(each, name)):
            if helper not in helpers:
                helpers.append(helper)
                names += _MACRO.findall(helper)
    return helpers + own


def with_records(preamble: str, records: Sequence[Record]) -> str:
    """Return a preamble with its closing comment."""
    tokens = Text(preamble)
    words = [word for record in records for word in record.words()]
    start, indent, end = render("block.c.j2").undo_comment
    head, _, last = preamble.rpartition("\n")
    opening = f"{start} #{preamble_checksum(tokens, range(len(tokens.words)))}"
    lines = [f"{last} {opening}"] if last == "#endif" else [last, opening]
    for word in [*words[:-1], f"{words[-1]} {end}"]:
        if len(lines[-1]) + 1 + len(word) > COLUMNS:
            lines.append(indent)
        lines[-1] += " " + word
    return "\n".join([head, *lines])


def preamble_checksum(tokens: Text, preamble: range) -> str:
    """Return a checksum of all but the settings' values, which are the user's to change."""
    values = set(default_values(tokens, preamble))
    return checksum(
        [word for token, word in zip(preamble, tokens.spelling(preamble), strict=True) if token not in values]
    )


def default_values(tokens: Text, preamble: range) -> Iterator[int]:
    """Yield the value's token in each `#define` of a loop's setting that applies unless the macro is defined."""
    words, awaited = tokens.words, ""
    for token in preamble:
        if words[token - 1] == "ifndef" or words[token - 2 : token] == ["!", "defined"]:
            awaited = words[token] if words[token].startswith("LOOPPUNCH_") and words[token] != "LOOPPUNCH_SEED" else ""
        elif words[token - 1 : token + 1] == ["define", awaited]:
            awaited = ""
            yield token + 1
