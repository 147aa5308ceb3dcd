"""What is seen of a run's processes, and the limits that follow from it."""

import sys

import pytest
from support import WORK, work_project, write

import looppunch
from looppunch.driver.base import machine
from looppunch.driver.base.runner import Limits, Runner
from looppunch.driver.build.build_dir import ORIGINAL
from looppunch.driver.execute.session import Options, open_session
from looppunch.driver.measure.memcheck import MemcheckJob

HEADERS = "".join(f"#include <{name}.h>\n" for name in ("signal", "stdio", "stdlib", "unistd", "sys/wait"))


def run_python(folder, script, **limits):
    argv, log = [sys.executable, "-ISc", f"import os, signal, time\n{script}"], folder / "log"
    runner = Runner(folder)
    finished = runner.run(argv, cwd=folder, env={}, stdout=log, stderr=log, limits=Limits(**limits))
    runner.cancel()
    return finished


def project(root, statements, **settings):
    main = HEADERS + WORK["main.c"].replace("printf(", f"{statements} printf(")
    return work_project(root, "cc -O1 main.c work.c -o prog", {"main.c": main}, **settings)


def test_waiting_is_seen(tmp_path):
    assert run_python(tmp_path, "time.sleep(0.1)").waited > 0.05


@pytest.mark.parametrize(("handling", "loses"), [("SIG_IGN", True), ("SIG_DFL", False)])
def test_children_that_the_kernel_does_not_count_are_noticed(tmp_path, handling, loses):
    assert run_python(tmp_path, f"signal.signal(signal.SIGCHLD, signal.{handling})").loses_cpu == loses


@pytest.mark.parametrize(("child", "stopped"), [("os._exit(0)", None), ("time.sleep(9)", "processes")])
def test_only_living_processes_count_against_the_limit(tmp_path, child, stopped):
    script = f"for _ in range(12):\n    pid = os.fork() or {child}\n"
    script += (
        "    os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)\ntime.sleep(0.2)" if not stopped else "time.sleep(9)"
    )
    assert run_python(tmp_path, script, processes=5).stopped == stopped


@pytest.mark.parametrize(
    ("statements", "run"),
    [
        ("FILE *f = tmpfile(); fseek(f, 20 << 20, SEEK_SET); putc(1, f); fclose(f);", "./prog"),
        ("if (ftruncate(fileno(tmpfile()), 200 << 20)) return 1;", "sh -c './prog || exit 1'"),
        ("signal(SIGXFSZ, SIG_IGN); if (ftruncate(fileno(tmpfile()), 20 << 20)) return 1;", "./prog"),
    ],
)
def test_a_variant_may_have_a_scratch_file_as_large_as_the_originals(tmp_path, statements, run):
    with open_session(project(tmp_path, statements, run=run), Options()) as session:
        host, given = session.host, session.project.train[0]
        limits = host.limits(given)
        with host.run_dirs.borrow() as run_dir:
            assert limits.output == 16 << 20 and not run_dir.run(host.builder.build(), given, limits).failure


@pytest.mark.slow
@pytest.mark.parametrize("before", ["", "if (fork()) return wait(0) < 0;"])
def test_valgrinds_findings_outlast_an_exec(tmp_path, before):
    error = 'char *volatile p = malloc(1); if (*p == 1) puts(""); execlp("echo", "echo", "1", (char *)0);'
    with open_session(project(tmp_path, before + error), Options()) as session:
        found = session.scheduler.run(MemcheckJob(ORIGINAL, session.project.train[0])).findings
    assert [each.kind for each in found if each.is_error] == ["UninitCondition"]


def test_the_users_gcov_variables_do_not_move_the_counts(tmp_path, monkeypatch):
    monkeypatch.setenv("GCOV_PREFIX_STRIP", "2")
    assert looppunch.profile(root=project(tmp_path, "")).candidates[0].loop == "work.c:5"


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        ("0::/a/b", {"a/b/memory.max": "max", "a/memory.max": "123456789", "a/b/cpu.max": "50000 100000"}),
        ("0::/", {"memory.max": "123456789", "cpu.max": "100000 100000"}),
        ("4:memory:/hidden\n0::/", {"memory/memory.limit_in_bytes": "123456789", "cpu.max": "1 9"}),
    ],
)
def test_a_control_group_lowers_the_memory_and_the_cores(tmp_path, monkeypatch, membership, files):
    monkeypatch.setattr(machine, "GROUPS", write(tmp_path, files | {"own": membership}))
    monkeypatch.setattr(machine, "MEMBERSHIP", tmp_path / "own")
    assert (machine.memory.__wrapped__(), machine.cores()) == (123456789, 1)
