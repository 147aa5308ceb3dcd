"""The walkthrough's commands and the API page's examples, run as they are printed."""

import shlex
import subprocess
import sys
import tomllib

import pytest
from manual import blocks, text_of
from support import LOOPPUNCH


@pytest.mark.slow
def test_the_walkthrough_and_the_api_examples_run(tmp_path):
    page, root = text_of("walkthrough.md"), tmp_path / "area"
    root.mkdir()
    (root / "area.c").write_text(*blocks(page, "c"))

    def run(*argv):
        done = subprocess.run(argv, cwd=root, capture_output=True, text=True, timeout=600)
        assert done.returncode == 0, f"{argv[-1]}\n{done.stdout}\n{done.stderr}"
        return done.stdout

    alias = f'looppunch() {{ {shlex.join(LOOPPUNCH)} "$@"; }}\n'
    printed = "".join(run("sh", "-ec", alias + code) for code in blocks(page, "sh"))

    written = tomllib.loads((root / "looppunch.toml").read_text())
    assert written == tomllib.loads(*blocks(page, "toml")) | {"measure": {"clock": "instructions"}}
    assert "1 number" in printed
    (area,) = (float(line.split()[1]) for line in printed.splitlines() if line.startswith("area 0."))
    assert area == pytest.approx(3.14159265**0.5 / 2, rel=0.0011)  # the bound, and the sum's own error
    assert "+++ b/area.c" in (tmp_path / "fast.patch").read_text()

    assert "area.c:9" in run(sys.executable, "-c", "\n".join(blocks(text_of("api.md"), "python")))
