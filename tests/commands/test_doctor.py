"""Each fault is found by its own check, with the command, its output and the fix."""

import shutil

import pytest
from support import COUNTED_CONFIG, MEAN_AND_SUM, looppunch, looppunch_json, small_project

import looppunch as api
from looppunch.driver.commands.doctor import CHECKS

TIMED_CONFIG = COUNTED_CONFIG.partition("[measure]")[0]


def findings(diagnosis):
    return {each.check: each for each in diagnosis.checks}


def test_an_unoptimised_build_gives_a_warning_and_exits_with_0(tmp_path):
    source = '#include <stdio.h>\nint main(void) { for (int i = 1; i < 4; i++) printf("%d\\n", i); }\n'
    data = looppunch_json(small_project(tmp_path, source, TIMED_CONFIG.replace("-O1", "-O2 -O0")), "doctor")
    checks = {each["check"]: each for each in data["checks"]}
    assert list(checks) == list(CHECKS)
    assert {each["state"] for each in checks.values()} == {"ok", "warning"}
    assert "main.c is compiled without optimisation" in checks["optimisation"]["message"]
    assert checks["inputs"]["message"].startswith("the output is the same for every input")


@pytest.mark.parametrize(
    ("old", "new", "check", "status", "said"),
    [
        ("train", "trian", "config", 2, ["did you mean train?"]),
        ("main.c", "absent.c", "build", 3, ["$ cc -O1 absent.c", "No such file", "correct `build`"]),
        ("./main {input}", "./main x {input}", "run", 3, ["$ ./main x a.txt", "status 2"]),
        ("[inputs]", '[accuracy]\nread = "wav"\n[inputs]', "output", 2, ["$ ./main a.txt", "no sound"]),
    ],
)
def test_a_failure_has_its_status_and_skips_what_depends_on_it(tmp_path, old, new, check, status, said):
    diagnosis = api.doctor(root=small_project(tmp_path, config=TIMED_CONFIG.replace(old, new)))
    found = findings(diagnosis)
    assert [each.check for each in diagnosis.checks if each.state == "failed"] == [check]
    assert (diagnosis.status, found["repeats"].state, found["loops"].state) == (status, "skipped", "skipped")
    for words in said:
        assert words in found[check].message


def test_a_printed_time_is_found_and_the_line_that_leaves_it_out_is_given(tmp_path):
    source = "#include <time.h>\n" + MEAN_AND_SUM.replace("return 0;", 'printf("at %ld\\n", time(0) % 99); return 0;')
    printed = looppunch(small_project(tmp_path, source, TIMED_CONFIG), "doctor", status=2).stdout
    assert "does not repeat" in printed
    assert "ignore" in printed


@pytest.mark.parametrize(("config", "state", "status"), [(TIMED_CONFIG, "warning", 0), (COUNTED_CONFIG, "failed", 4)])
def test_valgrind_is_needed_only_where_the_config_asks_for_it(tmp_path, monkeypatch, config, state, status):
    which = shutil.which
    monkeypatch.setattr(shutil, "which", lambda name, **rest: None if "valgrind" in name else which(name, **rest))
    diagnosis = api.doctor(root=small_project(tmp_path, config=config))
    assert (findings(diagnosis)["valgrind"].state, diagnosis.status) == (state, status)
    assert "install valgrind" in findings(diagnosis)["valgrind"].message


def test_without_a_compiler_the_status_is_4(tmp_path):
    data = looppunch_json(small_project(tmp_path), "doctor", status=4, env={"PATH": str(tmp_path)})
    assert "install gcc" in data["checks"][0]["message"]


@pytest.mark.parametrize(
    ("printed", "state"),
    [
        ("Usage: main [-q 1..9] FILE", "failed"),
        ("main 3.1: try main --help", "failed"),
        ("memory usage: 12", "ok"),
    ],
)
def test_a_usage_message_is_not_taken_for_the_output(tmp_path, printed, state):
    source = f'#include <stdio.h>\nint main(void) {{ puts("{printed}"); }}\n'
    found = findings(api.doctor(root=small_project(tmp_path, source)))["output"]
    assert found.state == state
    assert ("usage message" in found.message) == (state == "failed")
