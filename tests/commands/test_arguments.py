"""Wrong arguments, symlink loops and exhausted memory get a message."""

import re
import subprocess
import sys

import pytest
from released import released_project
from support import looppunch as command
from support import small_project, write

import looppunch


@pytest.mark.parametrize(
    ("name", "arguments", "said"),
    [
        ("tune", {"search": "gredy"}, "did you mean 'greedy'?"),
        ("tune", {"bound": "5%"}, "bound: it should be a valid number"),
        ("tune", {"budget": "10m"}, "budget: it should be a valid number"),
        ("tune", {"budget": float("nan")}, "budget: it should be above 0"),
        ("tune", {"jobs": -1}, "jobs: it should be above 0"),
        ("tune", {"max_loops": 1.5}, "max_loops: it should be a valid integer"),
        ("tune", {"files": "main.c"}, "files: it should be a list"),
        ("tune", {"config": ["run"]}, "config: it should be"),
        ("tune", {"config": {"stdin": "a\0"}}, "zero character"),
        ("tune", {"progress": print}, "progress: it should be an instance of Progress"),
        ("profile", {"profiler": "perf"}, "it should be 'gcov' or 'callgrind'"),
        ("diff", {"loops": "main.c:8=0.5"}, "loops: it should be a list"),
        ("build", {"variants": "best"}, "variants: it should be a list"),
        ("check", {"inputs": "a.txt"}, "inputs: it should be a list"),
        ("generate", {"output": None}, "output: it should be"),
        ("show", {"name": 7}, "name: it should be"),
        ("loops", {"root": "/no/such/folder"}, "is not a folder"),
    ],
)
def test_a_wrong_argument_is_named_before_any_work(tmp_path, name, arguments, said):
    with pytest.raises(looppunch.UsageError, match=re.escape(said)):
        getattr(looppunch, name)(**{"root": small_project(tmp_path)} | arguments)
    assert not (tmp_path / "looppunch.out").exists()


@pytest.mark.parametrize(
    "line",
    [
        "generate best -o loop",
        "build best -o loop/builds",
        "report --format md -o loop",
        "check best --save loop",
        "check best --input loop",
        "loops loop",
    ],
)
def test_a_symlink_loop_is_named(tmp_path, line):
    (released_project(tmp_path) / "loop").symlink_to("loop")
    assert "loop" in command(tmp_path, *line.split(), status=2).stderr.rpartition("looppunch: ")[2]


def test_a_symlink_loop_that_nothing_names_does_no_harm(tmp_path):
    (released_project(tmp_path) / "loop.c").symlink_to("loop.c")
    assert looppunch.diff("best", root=tmp_path) == looppunch.diff("best", root=tmp_path, cflags="")


def test_stdin_may_have_a_quote_in_its_name(tmp_path):
    config = 'build = "cc main.c -o main -lm"\nrun = "./main /dev/stdin"\nstdin = "bob\'s.txt"\n'
    root = write(small_project(tmp_path, config=config + '[measure]\nclock = "instructions"'), {"bob's.txt": "0.1"})
    assert looppunch.check(loops=["main.c:8=0.5"], root=root).holds


def test_exhausted_memory_is_named(tmp_path):
    limited = (
        "import resource, psutil, looppunch; looppunch.profile; from looppunch.driver.cli.main import main;"
        "resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + (1 << 27),) * 2); main()"
    )
    with (tmp_path / "looppunch.toml").open("wb") as file:
        file.truncate(1 << 30)
    done = subprocess.run([sys.executable, "-c", limited, "profile"], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr.partition(".")[0]) == (2, "looppunch: there is not enough memory")
