"""The profile covers the run, or says where the rest of it went."""

import subprocess

import pytest
from support import WORK, work_project

import looppunch
from looppunch.driver.execute.session import Options, open_session
from looppunch.driver.model.settings import SETTINGS
from looppunch.driver.tune.original import Original
from looppunch.driver.tune.targets import Targets

FORKING = """\
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>
#include "work.h"
int main(void) {
    volatile double sum = 0;
    for (int i = 0; i < 100000; i++) sum += i;
    for (int child = 0; child < 2; child++)
        if (!fork()) { sum = work(400000); LEAVE; }
    while (wait(0) > 0) {}
    printf("%f\\n", sum);
}
"""
CALLING = """\
#include <stdio.h>
DECLARATIONS
int main(void) {
    double sum = 0;
    for (int i = 0; i < 40; i++) sum += called(10000 + i);
    printf("%f\\n", sum);
}
"""


def shares(profile):
    return {each.loop: each.share for each in profile.candidates}


@pytest.mark.parametrize("compiler", ["gcc -std=c99 -D_GNU_SOURCE", "clang"])
def test_children_that_leave_by_exit_are_counted_once(tmp_path, compiler):
    root = work_project(tmp_path, f"{compiler} -O1 *.c -o prog", {"main.c": FORKING.replace("LEAVE", "_exit(0)")})
    profile = looppunch.profile(root=root)
    found = {each.loop: each for each in profile.candidates}
    assert found["work.c:5"].share > 0.85
    assert (found["work.c:5"].trips, found["main.c:8"].trips, profile.warnings) == (400000, 100000, [])


def test_work_in_a_child_that_is_ended_by_a_signal_is_named(tmp_path):
    root = work_project(tmp_path, "cc -O1 *.c -o prog", {"main.c": FORKING.replace("LEAVE", "raise(SIGTERM)")})
    (warning,) = looppunch.profile(root=root).warnings
    assert "in prog (work), in C functions that wrote no counts" in warning


@pytest.mark.parametrize(
    ("prepare", "link", "said"),
    [
        ("cc -O1 -S work.c", "work.s", "in prog (work), in code that is not compiled from C"),
        ("cc -O1 -shared -fPIC work.c -o ../libw.so", "{}/libw.so", "libw.so (work), which is outside the project"),
    ],
    ids=["assembly", "a library outside"],
)
def test_code_that_is_not_profiled_is_named_and_charged_to_the_loop_that_calls_it(tmp_path, prepare, link, said):
    main = CALLING.replace("DECLARATIONS", "double work(int);").replace("called", "work")
    main = main.replace("    printf", "    for (volatile int i = 0; i < 50000; i++) sum++;\n    printf")
    root = work_project(tmp_path / "project", f"cc -O1 main.c {link.format(tmp_path)} -o prog", {"main.c": main})
    subprocess.run(f"{prepare} && rm work.c", shell=True, cwd=root, check=True)
    profile = looppunch.profile(root=root)
    assert [said in each for each in profile.warnings] == [True]
    assert shares(profile)["main.c:5"] > 0.8
    assert (profile.gaps[0].functions, profile.gaps[0].share > 0.8) == (("work",), True)


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize(
    ("declarations", "beside_work"),
    [
        ("double work(int); inline double called(int n) { return work(n) + 1; }", ""),
        ("double called(int);", 'double called(int) __attribute__((alias("work")));'),
        ("double work(int); __attribute__((noinline)) double called(int n) { return work(n); }", ""),
    ],
    ids=["inline with no external definition", "an alias", "a tail call"],
)
def test_a_loop_is_charged_with_what_it_calls(tmp_path, compiler, declarations, beside_work):
    files = {"main.c": CALLING.replace("DECLARATIONS", declarations), "work.c": WORK["work.c"] + beside_work}
    profile = looppunch.profile(root=work_project(tmp_path, f"{compiler} -O2 *.c -o prog", files))
    assert shares(profile) == pytest.approx({"main.c:5": 1, "work.c:5": 1}, abs=0.02)
    assert not profile.warnings


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_a_loop_is_charged_with_the_openmp_region_inside_it(tmp_path, compiler):
    work = WORK["work.c"].replace(
        "    for", "#pragma omp parallel for reduction(+ : sum, seen) num_threads(2)\n    for"
    )
    files = {"main.c": CALLING.replace("DECLARATIONS", "double work(int);").replace("called", "work"), "work.c": work}
    profile = looppunch.profile(root=work_project(tmp_path, f"{compiler} -O2 -fopenmp *.c -o prog", files))
    assert shares(profile) == pytest.approx({"main.c:5": 1, "work.c:6": 1}, abs=0.05)
    assert not profile.warnings


@pytest.mark.parametrize(("size", "is_watched"), [(10, False), (1000000, True)])
def test_a_loop_that_a_draft_overlooks_is_watched_if_its_library_calls_matter(tmp_path, size, is_watched):
    main = CALLING.replace("DECLARATIONS", "double work(int);").replace("called(10000 + i)", f"work({size} / 40 + 300)")
    main = main.replace("    printf", "    for (volatile int i = 0; i < 5000000; i++) sum++;\n    printf")
    root = work_project(tmp_path / "project", f"cc -O1 main.c {tmp_path}/libw.so -o prog", {"main.c": main})
    subprocess.run("cc -O1 -shared -fPIC work.c -o ../libw.so && rm work.c", shell=True, cwd=root, check=True)
    with open_session(root, Options(jobs=1)) as session:
        targets, drafts = Targets(Original(session)), []
        targets.take_profile(lambda draft: drafts.append(draft.profile))
    assert [each.watched for each in drafts] == [("main.c:6",)]
    assert targets.profile.loops["main.c:5"].share > SETTINGS.watched_share > drafts[0].loops["main.c:5"].share
    assert ("main.c:5" in targets.profile.watched) == is_watched
