"""The comments that open and close the preamble of an edited file, and the values of the settings between them."""

import re
from collections.abc import Iterator, Sequence

from looppunch.rewriter.emit.templates import render
from looppunch.rewriter.emit.text import Text
from looppunch.rewriter.emit.undo import Record, checksum
from looppunch.rewriter.emit.wrapping import COLUMNS

OPENING = re.compile(r"/\*\s+Loop perforation by looppunch(, chosen at run time)?\. Compile with -DLOOPPUNCH_OFF ")
CLOSING = re.compile(r"/\*\s+looppunch undo #(\w+) (.*) \*/")


def with_records(preamble: str, records: Sequence[Record]) -> str:
    """Return a preamble with its closing comment."""
    tokens = Text(preamble)
    words = [word for record in records for word in record.words()]
    start, indent, end = render("block.c.j2").undo_comment
    lines = [f"{start} #{preamble_checksum(tokens, range(len(tokens.words)))}"]
    for word in [*words[:-1], f"{words[-1]} {end}"]:
        if len(lines[-1]) + 1 + len(word) > COLUMNS:
            lines.append(indent)
        lines[-1] += " " + word
    return "\n".join([preamble, *lines])


def preamble_checksum(tokens: Text, preamble: range) -> str:
    """Return a checksum of all but the settings' values, which are the user's to change."""
    values = set(default_values(tokens, preamble))
    return checksum(
        [word for token, word in zip(preamble, tokens.spelling(preamble), strict=True) if token not in values]
    )


def default_values(tokens: Text, preamble: range) -> Iterator[int]:
    """Yield the value's token in each `#define` of a loop's setting that applies unless the macro is defined."""
    for token in preamble:
        name = tokens.words[token]
        is_setting = name.startswith("LOOPPUNCH_") and name != "LOOPPUNCH_SEED"
        if is_setting and tokens.words[max(token - 4, 0) : token] == ["ifndef", name, "#", "define"]:
            yield token + 1
