"""Ordinary builds: the hot loop is found, and the run that is measured executes its edit."""

import os
import subprocess

import pytest
from support import WORK, fingerprint, work_project, write

import looppunch

OBJECTS = "CFLAGS = -O2\nprog: main.o work.o\n\t$(CC) $^ -o $@\n"
LIBRARY = "cc -O2 -shared -fPIC work.c -o libwork.so"
CMAKE = "cmake_minimum_required(VERSION 3.16)\nproject(p C)\n"
IN_HEADER = {"work.h": WORK["work.c"].replace('#include "work.h"', "static inline"), "work.c": ""}
IN_C89 = WORK["work.c"].replace("(int i", "(i").replace("int seen", "int i, seen")
PLUG_IN = """\
#include <dlfcn.h>
#include <stdio.h>
int main(void) {
    double (*work)(int) = dlsym(dlopen(PLUG_IN, RTLD_NOW), "work");
    printf("%.9f\\n", work(400000));
}
"""
STAMPS = """\
prog: main.o libwork.a
\t$(CC) $^ -o $@
libwork.a: work.lo
\tar rc $@ work.o
work.lo: work.c
\t$(CC) -O2 -c $< -o work.o && touch $@
"""
BUILDS = {
    "an object behind a stamp": ("make", {"Makefile": STAMPS}),
    "a stamp that depends on nothing": (
        "make",
        {"Makefile": STAMPS.replace("lo: work.c", "lo:").replace("$<", "work.c")},
    ),
    "a listing that the build reads": (
        "make",
        {"Makefile": OBJECTS.replace("-O2", "-O2 -save-temps=obj -fstack-usage") + "\tcat work.s work.su >listing\n"},
    ),
    "response files": (
        "cc @flags -c work.c && cc @link",
        {"flags": "-O2 '-DNAME=\"it\\'s\"'\r\n", "link": "main.c\nwork.o @flags -o prog"},
    ),
    "a partial link": (
        "cc -O2 -c work.c && cc -r work.o -o part.o && cc -r part.o main.c -o all.o && cc all.o -o prog",
        {},
    ),
    "clang with -Werror": ("clang -O2 -Wall -Werror -pedantic -Wa,--noexecstack -fno-pie -no-pie *.c -o prog", {}),
    "strict C89": ("cc -O2 -ansi -pedantic-errors *.c -o prog", {"work.c": IN_C89}),
    "a run path in two words": (f"{LIBRARY} && cc main.c -L. -lwork -Xlinker -rpath -Xlinker $PWD -o prog", {}),
    # conda-forge's compilers give the linker a run path of their own, and then it ignores LD_RUN_PATH.
    "a run path from the environment": (f"{LIBRARY} && LD_RUN_PATH=$PWD /usr/bin/cc main.c -L. -lwork -o prog", {}),
    "a library linked by its absolute path": (f"{LIBRARY} && cc main.c $PWD/libwork.so -o prog", {}),
    "dlopen by an absolute path": (
        f'{LIBRARY} && cc -DPLUG_IN=\\"$PWD/libwork.so\\" main.c -ldl -o prog',
        {"main.c": PLUG_IN},
    ),
    "a probe of a source in the tree": (
        "mkdir -p probe && (cd probe && cc ../main.c ../work.c) && rm -r probe && cc -O2 *.c -o prog",
        {},
    ),
}


def halves(root, loop="work.c:5"):
    hottest = looppunch.profile(root=root, jobs=1).candidates[0]
    assert (hottest.loop, hottest.share > 0.8) == (loop, True)
    checked = looppunch.check(loops=[f"{loop}=0.5"], root=root, jobs=1)
    assert (checked.verdict, checked.reason, checked.checker) == ("ok", "", "valgrind")
    assert 0 < checked.error < 1e-3
    assert 1.1 < checked.speedup < 3.2  # more than 2 where a constant count lets the variant be vectorised


@pytest.mark.parametrize("name", BUILDS)
@pytest.mark.slow
def test_the_hot_loop_is_found_and_its_edit_is_measured(tmp_path, name):
    halves(work_project(tmp_path, *BUILDS[name]))


@pytest.mark.parametrize(
    "build",
    [
        "cmake -S . -B b -DCMAKE_C_COMPILER=clang -DCMAKE_BUILD_TYPE=Release && cmake --build b && cp b/prog .",
        "(test -f work.h.gch || gcc -O2 work.h) && gcc -O2 -Winvalid-pch -Werror main.c -o prog",
    ],
    ids=["clang", "gcc"],
)
@pytest.mark.slow
def test_an_edit_in_a_precompiled_header_reaches_the_binary(tmp_path, build):
    lists = CMAKE + "add_executable(prog main.c)\ntarget_precompile_headers(prog PRIVATE work.h)\n"
    header = "#ifndef WORK\n#define WORK\n" + IN_HEADER["work.h"] + "#endif\n"
    halves(work_project(tmp_path, build, IN_HEADER | {"work.h": header, "CMakeLists.txt": lists}), "work.h:7")


@pytest.mark.slow
def test_a_variant_loads_its_own_library_after_others_were_built(tmp_path):
    root = work_project(tmp_path, f"{LIBRARY} && cc main.c -L. -lwork -Wl,-rpath -Wl,$PWD -o prog")
    result = looppunch.tune(root=root, paper=True, jobs=1, config={"measure": {"memcheck": "all"}})
    speedups = {each.perforations[0]: each.speedup for each in result.variants}
    assert speedups["work.c:5=stride:0.5"] < 2.1 < speedups["work.c:5=stride:0.75"] < 4.2


def test_a_library_path_into_the_project_leads_to_the_copy(tmp_path, monkeypatch):
    build = f"{LIBRARY} && cc main.c -L. -lwork -o prog"
    root = work_project(tmp_path / "project", build)
    subprocess.run(build, shell=True, cwd=root, check=True)
    (tmp_path / "alias").symlink_to(root)
    monkeypatch.setenv("LD_LIBRARY_PATH", f"/nowhere:{tmp_path}/alias")
    halves(root)


def test_an_installed_copy_that_is_loaded_instead_is_named(tmp_path):
    installed = write(tmp_path / "installed", WORK)
    subprocess.run(LIBRARY, shell=True, cwd=installed, check=True)
    root = work_project(tmp_path / "project", f"{LIBRARY} && cc main.c -L. -lwork -Wl,-rpath,{installed} -o prog")
    for command in (looppunch.profile, lambda root: looppunch.check(loops=["work.c:5=0.5"], root=root)):
        with pytest.raises(looppunch.UsageError, match=f"loads {installed}/libwork.so in place of"):
            command(root=root)


def test_a_script_that_starts_the_users_own_binary_is_refused(tmp_path):
    build = "cc -O2 *.c -o prog"
    root = work_project(tmp_path / "project", build, {"run.sh": f"exec {tmp_path}/installed\n"}, run="sh run.sh")
    subprocess.run(f"{build} && mv prog ../installed", shell=True, cwd=root, check=True)
    with pytest.raises(looppunch.UsageError, match=r"does not execute an edit to work\.c"):
        looppunch.check(loops=["work.c:5=0.5"], root=root)


@pytest.mark.parametrize("folder", [".", "part"])
def test_a_build_can_ask_git_and_every_variant_gets_the_same_stamp(tmp_path, folder):
    main = WORK["main.c"].replace("return 0;", "puts(V __TIME__); return 0;")
    build = """cc -O2 -DV="\\"$(git describe --dirty) \\"" $(git ls-files '*.c') -o prog && git tag -f built"""
    root = work_project(tmp_path / folder, build, {"main.c": main})
    git = "git -c user.name=t -c user.email=t@example.invalid"
    subprocess.run(
        f"git init -q && git add . && {git} commit -qm 1 && {git} tag -am 1 v7", shell=True, cwd=tmp_path, check=True
    )
    before = fingerprint(tmp_path)
    halves(root)
    assert fingerprint(tmp_path) == before


def test_the_temporary_folder_may_be_in_the_project_and_the_compiler_leaves_nothing_there(tmp_path, monkeypatch):
    root = work_project(tmp_path, 'cc -O2 *.c -o prog && touch "$TMPDIR/left"')
    (root / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(root / "tmp"))
    assert looppunch.profile(root=root).candidates[0].loop == "work.c:5"
    assert not os.listdir(root / "tmp")


@pytest.mark.slow
def test_a_loop_that_breaks_the_switchable_binary_is_found_and_the_rest_keep_it(tmp_path):
    """The compiler stands in for one that crashes on the run-time code of one loop."""
    crashing = """\
#!/bin/sh
case " $* " in *" -c "*other.c*)
    grep -q LOOPPUNCH_COUNTS other.c && echo 'other.c:3:1: internal compiler error: Segmentation fault' >&2 && exit 4
esac
exec gcc "$@"
"""
    files = {
        "other.c": WORK["work.c"].replace("work(", "other("),
        "main.c": WORK["main.c"]
        .replace("int main", "double other(int);\nint main")
        .replace("0))", "0) + other(90000))"),
        "my-cc": crashing,
    }
    root = work_project(tmp_path, "./my-cc -O2 *.c -o prog", files)
    (root / "my-cc").chmod(0o755)
    result = looppunch.tune(root=root, paper=True)
    (warning,) = (each for each in result.warnings if "switchable" in each)
    assert "other.c:5" in warning
    assert "internal compiler error" in warning
    counted = {each.perforations[0].partition("=")[0] for each in result.variants if each.work}
    assert counted == {"work.c:5"}
    assert result.best
