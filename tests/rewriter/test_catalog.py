"""Finding loops with the project's own preprocessor, naming them, and laying units out for gcov."""

import contextlib
import gzip
import json
import multiprocessing
import pickle
import subprocess
import time
from pathlib import Path

import psutil
import pytest
from rewriter.workbench import CASES, Workbench, run, write_tree

from looppunch.driver.build.discovery import Unit, discover
from looppunch.rewriter.edit import rewrite
from looppunch.rewriter.errors import SpecError
from looppunch.rewriter.frontend.layout import PROBE
from looppunch.rewriter.transforms.spec import parse_spec


def function(name: str) -> bytes:
    return f"static int {name}(int n) {{\n    int s = 0;\n    while (n--) s += n;\n    return s;\n}}\n".encode()


def snapshot(root: Path) -> dict:
    return {path: path.lstat().st_mtime_ns for path in [root, *root.rglob("*")]}


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_headers_are_found_however_they_are_reached_and_the_tree_is_not_touched(tmp_path, compiler):
    root = tmp_path / "my pr\u00f6ject"
    includes = ["near.h", "../up.h", "by_flag.h", "linked/real.h", "alias.h", "../real/real.h", f"{root}/absolute.h"]
    main = "".join(f'#include "{name}"\n' for name in [*includes, "../../outside.h", "system.h"])
    names = ["src/near.h", "up.h", "include/by_flag.h", "real/real.h", "absolute.h", "forced.h", "vendor/system.h"]
    write_tree(root, {name: b"#pragma once\n" + function(Path(name).stem) for name in names})
    write_tree(root, {"src/main.c": main.encode(), "../outside.h": function("outside"), "../build/log": b""})
    (root / "src/linked").symlink_to("../real")
    (root / "src/alias.h").symlink_to(root / "real/real.h")
    flags = (f"-I{root}/include", "-include", str(root / "forced.h"), "-isystem", f"../{root.name}/vendor")
    before = snapshot(root)
    for source in (root / "src/main.c", Path("..", root.name, "src/main.c")):
        found = discover(root, [Unit((compiler,), flags, tmp_path / "build", source)], tmp_path / "scratch")
        assert not found.problems
        assert [loop.id for loop in found.catalog.targets.values()] == [f"{name}:4" for name in sorted(names)]
    assert snapshot(root) == before and not list((tmp_path / "scratch").iterdir())


def test_units_that_cannot_be_preprocessed_are_named_and_the_rest_are_read_in_parallel(tmp_path):
    root = tmp_path / "project"
    files = {"a.c": function("a"), "b.h": function("b"), "bad.c": b'#include "absent.h"\n'}
    write_tree(root, {**files, "wide.c": function("w").decode().encode("utf-16")})
    units = [Unit(("gcc",), (), root, Path(name)) for name in [*files, "wide.c", "missing.c"]]
    units.append(Unit(("no-such-compiler",), (), root, Path("a.c")))
    found = discover(root, units, tmp_path / "scratch", jobs=2)
    assert [loop.id for loop in found.catalog.targets.values()] == ["a.c:3", "b.h:3"]
    causes = ["absent.h", "UTF-16", "missing.c", "cannot run no-such-compiler"]
    assert all(cause in found.problems[unit] for cause, unit in zip(causes, units[2:], strict=True))


def test_workers_die_when_their_parent_is_killed(tmp_path):
    script = b'#!/bin/sh\ncase "$*" in *-dD*) touch NOTES.$$; exec sleep 60;; esac\nexec gcc "$@"\n'
    root, notes = tmp_path / "project", tmp_path / "scratch" / "worker"
    write_tree(root, {"a.c": function("a"), "b.c": function("b"), "cc": script.replace(b"NOTES", bytes(notes))})
    (root / "cc").chmod(0o755)
    units = [Unit(("./cc",), (), root, Path(name)) for name in ("a.c", "b.c")]
    parent = multiprocessing.get_context("fork").Process(
        target=discover, args=(root, units, tmp_path / "scratch"), kwargs={"jobs": 2}
    )
    parent.start()
    deadline = time.monotonic() + 60
    while len(list(tmp_path.glob("scratch/worker.*"))) < 2 and time.monotonic() < deadline:
        time.sleep(0.02)
    workers = psutil.Process(parent.pid).children()
    compilers = [child for worker in workers for child in worker.children()]
    parent.kill()
    parent.join()

    def alive(process: psutil.Process) -> bool:
        with contextlib.suppress(psutil.NoSuchProcess):
            return process.status() != psutil.STATUS_ZOMBIE
        return False

    while any(map(alive, workers)) and time.monotonic() < deadline - 30:
        time.sleep(0.02)
    survivors = list(filter(alive, workers))
    for process in [*compilers, *survivors]:
        process.kill()
    assert len(workers) == 2 and not survivors


def test_a_place_that_names_no_loop_gets_suggestions(tmp_path):
    text = "void f(int n) {\n/* \u00e9 */ while (n--) while (n--) f(0);\n\n\nwhile (n--) f(1);\n}"
    catalog = Workbench(tmp_path, {"src/main.c": text}).catalog
    assert (
        catalog.find("./src/main.c:5:1").id == catalog.check(parse_spec("src//main.c:5=once")).target == "src/main.c:5"
    )
    assert catalog.find("src/main.c:2:9").id == "src/main.c:2:10"
    for place, hint in [
        ("src/main.c:2", "choose from src/main.c:2:10, src/main.c:2:22"),
        ("src/main.c:6", "the nearest are src/main.c:5, "),
        ("main.c:5", r"did you mean src/main.c\?"),
    ]:
        with pytest.raises(SpecError, match=hint):
            catalog.find(place)


def test_anchors_survive_edits_elsewhere_and_tell_equal_loops_apart(tmp_path):
    text = "void f(int n) {\nwhile (n--) f(0);\nwhile (n--) f(0);\nwhile (n--) f(1);\n}\n"
    edited = "int g;\n\n" + text.replace("f(1)", "f(2)").replace("(n--) f(0)", "( n-- )\n  f(0)")
    old, new = (
        [loop.anchor for loop in Workbench(tmp_path / name, source).catalog.targets.values()]
        for name, source in (("old", text), ("new", edited))
    )
    assert len(set(old)) == 3 and old[:2] == new[:2] and old[2] != new[2]


def test_files_with_one_name_get_macros_of_their_own_and_a_pickled_catalog_edits_alike(tmp_path):
    catalog = Workbench(tmp_path, {"a/sum.c": function("a"), "b/sum.c": function("b")}).catalog
    chosen = [parse_spec("a/sum.c:3=0.5"), parse_spec("b/sum.c:3=0.75")]
    edited = rewrite(catalog, chosen)
    assert b"#define LOOPPUNCH_STRIDE_A_SUM_C_3 2" in edited["a/sum.c"]
    assert b"#define LOOPPUNCH_STRIDE_B_SUM_C_3 4" in edited["b/sum.c"]
    assert rewrite(pickle.loads(pickle.dumps(catalog)), chosen) == edited


def line_counts(bench: Workbench, folder: Path) -> tuple[str, dict[int, int]]:
    layout = bench.found.layouts[bench.units[0]]
    write_tree(folder, {layout.name: layout.text})
    flags = [*bench.flags, "-w", "-O1", "-fno-inline", "--coverage"]
    subprocess.run(["gcc", *flags, "-x", "cpp-output", "-c", layout.name, "-o", "unit.o"], cwd=folder, check=True)
    subprocess.run(["gcc", *flags, "unit.o", "-o", "program"], cwd=folder, check=True)
    output = run(folder / "program")
    subprocess.run(["gcov", "--json-format", "unit.o"], cwd=folder, check=True, capture_output=True)
    (file,) = json.loads(gzip.decompress(next(folder.glob("*.json.gz")).read_bytes()))["files"]
    assert file["file"] == layout.name
    return output, {line["line_number"]: line["count"] for line in file["lines"]}


def test_a_layout_behaves_like_its_unit_and_gcov_counts_each_expansion_apart(tmp_path):
    bench = Workbench(tmp_path, (CASES / "hard_shapes.c").read_bytes())
    output, counts = line_counts(bench, tmp_path / "layout")
    assert output == bench.output({})
    layout, lines = bench.found.layouts[bench.units[0]], bench.found.layouts[bench.units[0]].text.split(b"\n")
    assert {span.loop for span in layout.loops + layout.branches} == bench.catalog.targets.keys()
    assert all(lines[span.first_line - 1] == lines[span.body_line - 1] == PROBE for span in layout.loops)

    def measured(name: str) -> list[tuple[int, int]]:
        spans = [span for span in layout.loops if span.loop == bench.cases[name].id]
        return [(counts[span.first_line], counts[span.body_line]) for span in spans]

    assert measured("template") == [(1, 16), (1, 7)]
    assert measured("recursive") == [(12, 132)]
    assert measured("no_iterations") == [(1, 0)]
    assert measured("do_with_advance") == [(1, 11)]


def test_a_layout_keeps_openmp_working(tmp_path):
    text = """#include <stdio.h>
int main(void) { int s = 0;
#pragma omp parallel
#pragma omp for collapse(2) reduction(+ : s)
for (int y = 0; y < 4; y++) { for (int x = 0; x < 5; x++) s += x * y; }
#pragma omp parallel num_threads(1)
for (int y = 0; y < 3; y++)
#pragma omp atomic
s++;
printf("%d", s); }"""
    bench = Workbench(tmp_path, text, "-fopenmp")
    assert line_counts(bench, tmp_path / "threads")[0] == "63"
    bench.flags = ()  # gcov passes over the functions that OpenMP makes
    output, counts = line_counts(bench, tmp_path / "layout")
    assert output == "63"
    spans = bench.found.layouts[bench.units[0]].loops
    assert [(counts[span.first_line], counts[span.body_line]) for span in spans] == [(1, 20), (1, 20), (1, 3)]
