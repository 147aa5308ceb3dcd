"""The walkthrough's commands and the API page's examples, run as they are printed."""

import os
import shlex
import subprocess
import sys

import pytest
from debian_sources import fetch_source
from manual import blocks, text_of
from support import LOOPPUNCH

AUTHOR = {f"GIT_{who}_{what}": "maintainers" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")}


@pytest.mark.slow
def test_the_walkthrough_and_the_api_example_run(tmp_path):
    fetch_source("zopfli", root := tmp_path / "zopfli")

    def run(*argv):
        done = subprocess.run(argv, cwd=root, env=os.environ | AUTHOR, capture_output=True, text=True, timeout=600)
        assert done.returncode == 0, f"{argv[-1]}\n{done.stdout}\n{done.stderr}"
        return done.stdout

    def run_steps(steps):
        return "".join(run("sh", "-ec", f'looppunch() {{ {shlex.join(LOOPPUNCH)} "$@"; }}\n{code}') for code in steps)

    fetching, starting, configuring, *tuning, merging, checking = blocks(text_of("walkthrough.md"), "sh")
    counting = (
        """printf '[measure]\\nclock = "instructions"\\n' >> looppunch.toml"""  # so that no load decides the winner
    )
    assert "fresh inputs within the bound" in run_steps([fetching, starting, configuring, counting, *tuning])
    assert "src/zopfli/" in run(sys.executable, "-c", *blocks(text_of("api.md"), "python"))
    assert "The bound holds" in run_steps([merging, checking])
    commit = run("git", "show")
    assert "Approximation" in commit and "LOOPPUNCH" not in commit and "confidence" in commit
