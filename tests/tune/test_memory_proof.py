"""The memory checker catches a variant's error however the project is built and run, or else says that it cannot."""

import os
import shutil
from pathlib import Path

import pytest
from support import WORK, work_project, write

import looppunch
from looppunch.driver.measure.findings import Tree, UnreadableReport, read_valgrind

# Skipping at line 5 leaves cells unset, which line 7 reads. The output does not change.
UNSET = """\
#include <stdlib.h>
double work(int n) {
    volatile int *cells = malloc(n / 100 * sizeof *cells), odd = 0;
    BEFORE
    for (int i = 0; i < n / 100; i++) cells[i] = 1;
    for (int i = 0; i < n / 100; i++)
        if (cells[i] == 12345) odd++;
    free((void *)cells);
    return 1 + odd;
}
"""
BUILD = "cc -O1 main.c work.c -o prog"


def checked(root, build=BUILD, before="", **options):
    work_project(root, build, {"work.c": UNSET.replace("BEFORE", before)}, **options)
    return looppunch.check(loops=["work.c:5=0.5"], root=root, jobs=1)


@pytest.mark.parametrize(
    "options",
    [
        {"build": f"{BUILD} -static"},
        {"build": f"{BUILD} -ffile-prefix-map=$PWD=/usr/src/pkg", "before": "if (cells[0] == 7) odd++;"},
        {"run": "./prog \x01<&"},
        {"run": "sh -c 'ls >/dev/null; cd /; $OLDPWD/prog'"},
    ],
    ids=["static", "remapped paths, and an old error", "a control character", "a script"],
)
@pytest.mark.slow
def test_a_read_of_unset_memory_is_found_at_its_line(tmp_path, options):
    found = checked(tmp_path, **options)
    assert (found.verdict, found.checker) == ("memory-error", "valgrind")
    assert "uninitialised value(s) at work.c:7" in found.reason


def test_the_users_valgrind_options_are_not_taken(tmp_path, monkeypatch):
    monkeypatch.setenv("VALGRIND_OPTS", "--undef-value-errors=no")
    assert checked(write(tmp_path, {".valgrindrc": "--undef-value-errors=no\n"})).verdict == "memory-error"


def test_a_valgrind_that_misses_a_planted_error_is_not_believed(tmp_path, monkeypatch):
    blind = '#!/bin/sh\ncase "$*" in *=memcheck*) set -- --undef-value-errors=no "$@"; esac\n'
    write(tmp_path, {"bin/valgrind": f'{blind}exec {shutil.which("valgrind")} "$@"\n'})
    (tmp_path / "bin/valgrind").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")
    found = checked(tmp_path / "auto")
    assert found.checker == "sanitizers"
    assert "a read of unset memory that was planted in the program went unreported" in found.warnings[0]
    with pytest.raises(looppunch.OriginalError, match="no variant can be checked"):
        checked(tmp_path / "insisting", config='measure.checker = "valgrind"')


@pytest.mark.parametrize(("size", "blocks", "verdict"), [("48", "1", "ok"), ("44", "3", "memory-error")])
def test_the_originals_leak_is_new_only_where_more_blocks_leak(tmp_path, size, blocks, verdict):
    leak = f"""static void *volatile lost;
    for (int k = 0; k < (seen < n ? {blocks} : 1); k++) lost = __builtin_malloc(seen < n ? {size} : 44);
    lost = 0;
    return"""
    root = work_project(tmp_path, BUILD, {"work.c": WORK["work.c"].replace("return", leak)})
    assert looppunch.check(loops=["work.c:5=0.5"], root=root).verdict == verdict


REPORT = (
    b"<protocoltool>memcheck</protocoltool><argv><exe>/elsewhere</exe><arg>\x01 & <</arg></argv></stray>"
    b"<error><kind>InvalidRead</kind><what>read</what><stack><frame><obj>/copy/prog</obj></frame></stack></error>"
)


def test_an_error_is_read_from_a_report_that_is_not_well_formed():
    assert [each.kind for each in read_valgrind(REPORT, Tree(Path("/copy"), ()))] == ["InvalidRead"]


@pytest.mark.parametrize("report", [b"", REPORT[:-20], REPORT.replace(b"</what>", b"")])
def test_a_report_whose_errors_cannot_be_read_is_no_pass(report):
    with pytest.raises(UnreadableReport):
        read_valgrind(report, Tree(Path("/copy"), ()))
