"""Unified diffs that `git apply` and `patch -p1` accept, byte for byte."""

import os
import re
from collections.abc import Mapping, Sequence
from difflib import Match, SequenceMatcher

_LINE = re.compile(rb"[^\n]*\n|[^\n]+")
LONG = 2000  # lines; comparing more one by one takes time that grows with the square of how often each repeats
RUN = 4  # lines, which together seldom repeat


class LineMatcher(SequenceMatcher[bytes]):
    """Matches long files by runs of lines first, and only what lies between those line by line."""

    def __init__(self, old: Sequence[bytes], new: Sequence[bytes]) -> None:
        super().__init__(None, old, new if len(old) < LONG else ())  # it indexes the second sequence at once
        self._old, self._new = old, new

    def get_matching_blocks(self) -> list[Match]:
        old, new = self._old, self._new
        if len(old) < LONG:
            return super().get_matching_blocks()
        old_runs, new_runs = ([tuple(lines[n : n + RUN]) for n in range(len(lines))] for lines in (old, new))
        blocks, i, j = list[Match](), 0, 0
        for block in SequenceMatcher(None, old_runs, new_runs).get_matching_blocks():
            between = SequenceMatcher(None, old[i : block.a], new[j : block.b]).get_matching_blocks()[:-1]
            for each in [*(Match(i + a, j + b, size) for a, b, size in between), block]:
                last = blocks[-1] if blocks else None
                is_joined = last and each.size and (last.a + last.size, last.b + last.size) == (each.a, each.b)
                blocks.append(blocks.pop()._replace(size=last.size + each.size) if last and is_joined else each)
            i, j = block.a + block.size, block.b + block.size
        return blocks


def unified_diff(sources: Mapping[str, bytes], edited: Mapping[str, bytes]) -> bytes:
    lines = []
    for path in sorted(edited):
        old, new = _LINE.findall(sources[path]), _LINE.findall(edited[path])
        hunks = list(LineMatcher(old, new).get_grouped_opcodes())
        lines += [b"--- %s\n" % _name("a/" + path), b"+++ %s\n" % _name("b/" + path)] * bool(hunks)
        for hunk in hunks:
            lines.append(b"@@ -%s +%s @@\n" % (_range(hunk[0][1], hunk[-1][2]), _range(hunk[0][3], hunk[-1][4])))
            for tag, i, old_end, j, new_end in hunk:
                lines += [(b" " if tag == "equal" else b"-") + line for line in old[i:old_end]]
                lines += [b"+" + line for line in new[j:new_end] if tag != "equal"]
    return b"".join(line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n" for line in lines)


def _range(start: int, end: int) -> bytes:
    """An empty range names the line before it."""
    return b"%d,%d" % (start + (end > start), end - start)


def _name(path: str) -> bytes:
    """Return a name as git writes it: quoted if it holds odd bytes, and closed by a tab if it holds a space."""
    name = os.fsencode(path)
    escaped = re.sub(rb'["\\\x00-\x1f\x7f-\xff]', lambda match: b"\\%03o" % match[0][0], name)
    if escaped != name:
        return b'"%s"' % escaped
    return name + b"\t" if b" " in name else name
