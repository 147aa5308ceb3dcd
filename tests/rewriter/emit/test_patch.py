"""Diffs of long files whose lines repeat."""

import random
import subprocess

import pytest

from looppunch.rewriter.emit.patch import unified_diff


@pytest.mark.parametrize("kinds", [1, 300, 100_000])
@pytest.mark.parametrize("ending", [b"\n", b""])
def test_a_long_file_gets_a_short_diff_that_applies(tmp_path, kinds, ending):
    chance = random.Random(kinds)
    filler = [b"x = f(%d);" % chance.randrange(kinds) for _ in range(20_000)]
    old = [b"top", *filler, b"before", b"for (;;)", b"after", *filler[::-1], b"end"]
    new = [b"macro", b"top", *filler, b"before", b"comment", b"for (k;;)", b"after", *filler[::-1], b"last"]
    before, after = (b"\n".join(lines) + ending for lines in (old, new))
    (tmp_path / "a.c").write_bytes(before)
    patch = unified_diff({"a.c": before}, {"a.c": after})
    subprocess.run(["git", "apply"], input=patch, cwd=tmp_path, check=True)
    assert (tmp_path / "a.c").read_bytes() == after
    assert patch.count(b"\n") < 40
