"""The clock counts all the work once, and no stored answer outlives what decided it."""

import json
import os
import shutil

import pytest
from support import WORK, work_project, write

import looppunch
from looppunch.driver.execute.session import Options, open_session
from looppunch.driver.measure.pairs import TimeJob
from looppunch.driver.measure.timing import goal_for
from looppunch.driver.tune.original import Original
from looppunch.rewriter.transforms.spec import parse_spec

BUILD = "cc -O2 *.c -o prog"
PRINT = 'printf("%.9f\\n", work(400000));'


def main_with(statements):
    includes = "".join(f"#include <{name}.h>\n" for name in ("stdio", "stdlib", "unistd", "sys/wait"))
    return includes + f'#include "work.h"\nint main(int argc, char **argv) {{ {statements} return 0; }}\n'


@pytest.mark.parametrize(
    "afterwards",
    [
        "for (int c = 0; c < 3; c++) if (!fork()) _exit(same(400000) < 0); while (wait(0) > 0) {}",
        'execl(argv[0], argv[0], "again", (char *)0);',
    ],
    ids=["fork", "exec"],
)
@pytest.mark.slow
def test_each_processs_instructions_count_once(tmp_path, afterwards):
    """`work` is a quarter of the whole, and `same` the rest."""
    statements = f"double same(int); if (argc > 1) return same(1200000) < 0; {PRINT} fflush(0); {afterwards}"
    files = {"main.c": main_with(statements), "same.c": WORK["work.c"].replace("work(", "same(")}
    root = work_project(tmp_path, BUILD, files, config="accuracy.bound = 0.5")
    assert looppunch.check(loops=["work.c:5=once"], root=root).speedup == pytest.approx(4 / 3, abs=0.05)


def test_threads_that_wait_are_not_counted(tmp_path, monkeypatch):
    monkeypatch.setenv("OMP_WAIT_POLICY", "active")
    waiting = f'_Pragma("omp parallel num_threads(2)") {{ _Pragma("omp single") {PRINT} }}'
    root = work_project(tmp_path, f"{BUILD} -fopenmp", {"main.c": main_with(waiting)})
    assert looppunch.check(loops=["work.c:5=0.75"], root=root).speedup > 2


@pytest.mark.slow
def test_results_are_kept_apart_by_variables_that_matter_and_by_the_real_compiler(tmp_path, monkeypatch):
    def use_compiler(flag):
        write(tmp_path, {"bin/real": f'exec {shutil.which("gcc")} {flag} "$@"\n'})

    def is_reused():
        looppunch.tune(root=root, paper=True, config={"accuracy": {"bound": 1e-12}})
        jobs = map(json.loads, (root / "looppunch.out/trace.jsonl").read_text().splitlines())
        return next(each["stored"] for each in jobs if each["job"] == "baseline")

    write(tmp_path, {"bin/cc": f'#!/bin/sh\nexec sh {tmp_path}/bin/real "$@"\n'})  # as ccache does
    (tmp_path / "bin/cc").chmod(0o755)
    use_compiler("")
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")
    root = work_project(tmp_path / "project", BUILD, {"main.c": main_with(f'if (!getenv("QUALITY")) argc++; {PRINT}')})
    assert not is_reused()
    monkeypatch.setenv("UNRELATED", "1")
    assert is_reused()
    for name in ("OMP_NUM_THREADS", "QUALITY"):
        monkeypatch.setenv(name, "3")
        assert not is_reused()
    use_compiler("-funroll-loops")
    assert not is_reused()


@pytest.mark.slow
def test_a_timeout_from_a_busy_spell_is_not_replayed(tmp_path):
    busy = f'double r = work(400000), exact(int); if (r != exact(400000) && !access("{tmp_path}/busy", 0)) sleep(600);'
    files = {"main.c": main_with(busy + 'printf("%.9f\\n", r);'), "exact.c": WORK["work.c"].replace("work(", "exact(")}
    root = work_project(tmp_path / "project", BUILD, files, config='loops.include = ["work.c"]')
    (tmp_path / "busy").touch()
    assert {each.verdict for each in looppunch.tune(root=root, paper=True).variants} == {"timeout"}
    (tmp_path / "busy").unlink()
    assert looppunch.tune(root=root, paper=True).best


def test_a_time_limit_below_the_originals_time_is_refused(tmp_path):
    root = work_project(tmp_path, BUILD, {"main.c": main_with(f"usleep(200000); {PRINT}")}, config="limits.time = 0.1")
    with pytest.raises(looppunch.UsageError, match=r"limits.time is 0.1 s, but the original itself takes"):
        looppunch.tune(root=root)


def test_the_name_of_the_stdin_file_may_hold_a_quote(tmp_path):
    root = work_project(tmp_path, BUILD, {"bob's.txt": "1"}, config='stdin = "bob\'s.txt"')
    assert looppunch.profile(root=root).candidates


def test_a_variant_that_sleeps_in_place_of_working_is_charged_for_it(tmp_path):
    source = """#include <stdio.h>
#include <unistd.h>
int main(void) {
    volatile double sum = 0;
    int done = 0;
    for (int i = 0; i < 8000000; i++) sum += i, done++;
    if (done < 8000000) usleep(60000);
    return puts("1") < 0;
}
"""
    write(tmp_path, {"main.c": source, "looppunch.toml": 'build = "cc -O1 main.c -o main"\nrun = "./main"\n'})
    with open_session(tmp_path, Options()) as session:
        spec = Original(session).spec(frozenset({parse_spec("main.c:6=once")}))
        timed = session.scheduler.run(
            TimeJob(spec, session.project.train, "cpu", goal_for("search", 0.03, 6), "search")
        )
    assert max(variant for _, variant in timed.samples[0]) > 0.06
