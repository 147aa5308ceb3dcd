"""Every tree in tests/trees/: the edit reaches the binary and the generated tree, and the user's tree is unchanged."""

import os
import shlex
import subprocess
import tomllib

import pytest
from support import TESTS, fingerprint, write

import looppunch

TREES = sorted(path.parent.name for path in TESTS.glob("trees/*/looppunch.toml"))
TREES.remove("stale_library")
PROFILED = {"recursive_make", "clang", "odd_names", "shared_library", "cxx_and_assembly", "link_time_optimisation"}
AWKWARD_FOLDER = 'Zoë\'s "best" $HOME 100%'


class Notes(looppunch.Progress):
    text = ""

    def say(self, message):
        self.text += message + "\n"


def printed(words, cwd):
    return subprocess.run(words, cwd=cwd, check=True, capture_output=True, text=True).stdout.strip()


def work_loop(root):
    (loop,) = (each.loop for each in looppunch.loops(root=root).loops if each.function == "work")
    return loop


@pytest.mark.parametrize("name", TREES)
@pytest.mark.slow
def test_an_edit_reaches_the_binary_and_the_generated_tree(name, plant, tmp_path):
    root = plant(name, AWKWARD_FOLDER if name == "odd_names" else "project")
    before, config = fingerprint(root), tomllib.loads((root / "looppunch.toml").read_text())
    run, loop = shlex.split(config["run"]), work_loop(root)

    (variant,) = looppunch.build(loops=[f"{loop}=0.5"], root=root, output=tmp_path / "batch", jobs=1).variants
    assert variant.problem is None
    assert printed(run, tmp_path / "batch" / variant.id) == "10000"

    looppunch.generate(loops=[f"{loop}=0.75"], root=root, output=tmp_path / "fast")
    printed(["sh", "-c", config["build"]], tmp_path / "fast")
    assert printed(run, tmp_path / "fast") == "5000"
    assert not (tmp_path / "fast/looppunch.out").exists()

    if name in PROFILED:
        hottest = looppunch.profile(root=root, jobs=1).candidates[0]
        assert (hottest.loop, hottest.share > 0.5) == (loop, True)
    assert fingerprint(root) == before


def test_a_compilation_database_gives_the_flags_where_there_is_no_config(plant, tmp_path):
    root = plant("compile_commands")
    before = fingerprint(root)
    looppunch.generate(loops=[f"{work_loop(root)}=0.5"], root=root, output=tmp_path / "fast")
    printed(["cc", "-Ihidden", "-DFROM_THE_DATABASE", "main.c", "work.c"], tmp_path / "fast")
    assert printed(["./a.out"], tmp_path / "fast") == "10000"
    assert fingerprint(root) == before


def test_cxx_is_listed_and_assembly_is_left_alone_with_a_note(plant):
    notes = Notes()
    listing = looppunch.loops(root=plant("cxx_and_assembly"), progress=notes)
    assert [each.loop for each in listing.loops] == ["shape.cpp:1", "work.c:4"]
    assert "left alone" in notes.text
    assert all(name in notes.text for name in ("preprocessed.S", "plain.s"))


def test_a_loop_in_a_generated_file_is_refused_but_not_one_in_a_touched_file(plant):
    root = write(plant("generated_sources"), {"looppunch.toml": 'build = "touch work.c && make"\nrun = "./prog"\n'})
    printed(["make"], root)
    refusals = {each.loop: each.refused for each in looppunch.loops(root=root).loops}
    assert "the build writes this file" in refusals.pop("table.c:1")
    assert refusals == {"work.c:4": None}


def test_a_library_that_the_build_never_remakes_is_named_and_cannot_hide_an_edit(plant, tmp_path):
    root, notes = plant("stale_library"), Notes()
    looppunch.generate(loops=["work.c:4=0.5"], root=root, output=tmp_path / "fast", progress=notes)
    assert "did not make lib/libwork.a again, so the loops of work.c" in notes.text
    printed(["make"], tmp_path / "fast")
    assert printed(["./prog"], tmp_path / "fast") == "10000"

    (root / "lib/libwork.a").unlink()
    batch = looppunch.build(loops=["work.c:4=0.5"], root=root)
    assert printed(["./prog"], batch.folder / batch.variants[0].id) == "10000"


def test_large_data_is_copied_only_where_it_may_be_written(plant):
    root = plant("large_data")
    write(
        root, {"looppunch.toml": 'build = "make && echo x >> data/huge.bin"\nrun = "./prog"\ntree.writable = "data/"'}
    )
    before = os.stat(root / "data/huge.bin")
    work_loop(root)
    after = os.stat(root / "data/huge.bin")
    assert (after.st_size, after.st_ctime_ns) == (before.st_size, before.st_ctime_ns)

    root = plant("large_data", "untouched")
    work_loop(root)
    assert sum(path.lstat().st_size for path in (root / "looppunch.out").rglob("*")) < 5 << 20


@pytest.mark.slow
def test_valgrind_finds_a_clang_variants_error_and_its_line(plant):
    root = plant("clang")
    source = """\
#include <stdlib.h>
int work(int n) {
    volatile int *cells = malloc(n * sizeof *cells), odd = 0;
    for (int i = 0; i < n; i++) cells[i] = 0;
    if (cells[1] == 12345) odd++;
    free((void *)cells);
    return n + odd;
}
"""
    write(root, {"work.c": source})
    config = {"measure": {"clock": "instructions", "memcheck": "all"}}
    result = looppunch.tune(root=root, paper=True, config=config)
    (half,) = (each for each in result.variants if each.perforations == ["work.c:4=stride:0.5"])
    assert half.verdict == "memory-error"
    assert "uninitialised value(s) at work.c:5" in half.reason
