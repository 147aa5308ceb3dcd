"""Unified diffs that `git apply` and `patch -p1` accept, byte for byte."""

import difflib
import os
import re
from collections.abc import Mapping

_LINE = re.compile(rb"[^\n]*\n|[^\n]+")


def unified_diff(sources: Mapping[str, bytes], edited: Mapping[str, bytes]) -> bytes:
    lines = []
    for path in sorted(edited):
        old, new = _LINE.findall(sources[path]), _LINE.findall(edited[path])
        for line in difflib.diff_bytes(difflib.unified_diff, old, new, _name("a/" + path), _name("b/" + path)):
            if line.startswith(b"@@"):
                line = re.sub(rb"([-+][0-9]+) ", rb"\1,1 ", line)  # the reports expect every range to have a length
            lines.append(line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n")
    return b"".join(lines)


def _name(path: str) -> bytes:
    """Return a name as git writes it: quoted if it holds odd bytes, and closed by a tab if it holds a space."""
    name = os.fsencode(path)
    escaped = re.sub(rb'["\\\x00-\x1f\x7f-\xff]', lambda match: b"\\%03o" % match[0][0], name)
    if escaped != name:
        return b'"%s"' % escaped
    return name + b"\t" if b" " in name else name
