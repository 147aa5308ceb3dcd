"""Unified diffs that `git apply` and `patch -p1` accept, byte for byte."""

import difflib
import os
import re
from collections.abc import Iterator, Mapping

_CONTEXT = 3
_LINE = re.compile(rb"[^\n]*\n|[^\n]+")


def unified_diff(sources: Mapping[str, bytes], edited: Mapping[str, bytes]) -> bytes:
    parts: list[bytes] = []
    for path in sorted(edited):
        if sources[path] != edited[path]:
            parts += [b"--- %s\n" % _name("a/" + path), b"+++ %s\n" % _name("b/" + path)]
            parts += _hunks(_LINE.findall(sources[path]), _LINE.findall(edited[path]))
    return b"".join(parts)


def _name(path: str) -> bytes:
    """A name as git writes it: quoted if it holds odd bytes, and closed by a tab if it holds a space."""
    name = os.fsencode(path)
    escaped = re.sub(rb'["\\\x00-\x1f\x7f-\xff]', lambda match: b"\\%03o" % match[0][0], name)
    if escaped != name:
        return b'"%s"' % escaped
    return name + b"\t" if b" " in name else name


def _hunks(old: list[bytes], new: list[bytes]) -> Iterator[bytes]:
    for group in difflib.SequenceMatcher(None, old, new).get_grouped_opcodes(_CONTEXT):
        yield b"@@ -%s +%s @@\n" % (_lines(group[0][1], group[-1][2]), _lines(group[0][3], group[-1][4]))
        for tag, old_start, old_end, new_start, new_end in group:
            yield from _marked(b" " if tag == "equal" else b"-", old[old_start:old_end])
            yield from _marked(b"+", [] if tag == "equal" else new[new_start:new_end])


def _lines(start: int, end: int) -> bytes:
    return b"%d,%d" % (start + (end > start), end - start)


def _marked(mark: bytes, lines: list[bytes]) -> Iterator[bytes]:
    for line in lines:
        yield mark + line + (b"" if line.endswith(b"\n") else b"\n\\ No newline at end of file\n")
