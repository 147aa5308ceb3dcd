"""The program's own options, searched together with edits."""

import pytest
from support import best_of, looppunch, looppunch_json, write

# The loop at line 8 is what the options shorten. No option reaches the one at line 9.
SOURCE = """\
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
int main(int argc, char **argv) {
    int steps = argc > 3 ? atoi(argv[3]) : 40000, seen = 0;
    double area = 0, sum = 0, scale = atof(argv[1]);
    if (argc > 4) scale *= atof(argv[4]);
    for (int i = 0; i < steps; i++) area += exp(scale * (i + 1) / steps) / steps;
    for (int i = 0; i < OTHER; i++) sum += 2 + sin(i * 1e-6), seen++;
    return printf("%.9f %.9f\\n", area, sum / seen) < 0;
}
"""
CONFIG = """\
build = "cc -O1 main.c -o main -lm"
run = "./main {input} {effort}"
measure.clock = "instructions"
inputs.all = [{ args = "1" }, { args = "1.01" }, { args = "1.02" }, { args = "1.03" }]
accuracy.bound = 0.01
options.effort = ["", "-n 4000", "-n 100", "-n 4"]
"""


def project(root, other, config=CONFIG):
    return write(root, {"main.c": SOURCE.replace("OTHER", str(other)), "looppunch.toml": config})


@pytest.mark.slow
def test_a_patch_is_searched_under_the_leading_options_and_carries_them(tmp_path):
    result = looppunch_json(project(tmp_path, 9000), "tune")
    best, by_id = best_of(result), {each["id"]: each for each in result["variants"]}
    assert best["options"] == {"effort": "-n 100"}
    assert [edit.partition("=")[0] for edit in best["perforations"]] == ["main.c:9"]
    assert (by_id[result["options_only"]]["options"], by_id[result["options_only"]]["perforations"]) == (
        best["options"],
        [],
    )
    assert result["patch_gain"]["speedup"] == pytest.approx(
        best["speedup"] / by_id[result["options_only"]]["speedup"], 0.05
    )
    assert [each["verdict"] for each in by_id.values() if each["options"]["effort"] == "-n 4"] == ["too-inaccurate"]

    assert "effort = '-n 100'" in looppunch(tmp_path, "diff", "best").stderr
    assert looppunch_json(tmp_path, "generate", "best", "-o", "fast")["options"] == best["options"]
    assert "-n 100" in looppunch_json(tmp_path, "show", "best")["commands"][-1]
    looppunch(tmp_path, "check", "best", "--save", "fast.json")
    checked = looppunch_json(tmp_path, "check", "fast.json")
    assert (checked["id"], checked["options"]) == (best["id"], best["options"])
    assert checked["speedup"] == pytest.approx(best["speedup"], 0.02)


@pytest.mark.parametrize(
    "fault",
    [
        "volatile char *table = malloc(steps); table[450] = 1; free((void *)table);",
        "volatile int step = 2147483600 / steps; step *= 4000;",
        "int *table = malloc(4 * 500); for (int i = 0; i < steps && i < 500; i++) table[i] = 0; "
        "if (((volatile int *)table)[450] == 77) puts(argv[0]); free(table);",
    ],
    ids=["overrun", "overflow", "unset"],
)
def test_options_with_an_error_that_the_first_lack_do_not_win(tmp_path, fault):
    source = SOURCE.replace("OTHER", "1").replace("atof(argv[4]);", f"atof(argv[4]); {fault}")
    result = looppunch_json(
        write(tmp_path, {"main.c": source, "looppunch.toml": CONFIG + "loops.min_share = 1"}), "tune"
    )
    verdicts = {each["options"]["effort"]: each["verdict"] for each in result["variants"]}
    assert (verdicts["-n 100"], best_of(result)["options"]) == ("memory-error", {"effort": "-n 4000"})
    assert best_of(result)["gates"] == ["sanitizers", "valgrind"]


@pytest.mark.slow
def test_where_no_edit_adds_anything_the_answer_is_no_patch(tmp_path):
    project(tmp_path, 1, CONFIG.replace("-n 100", "-n 50"))
    assert "No patch: use these options: effort = '-n 50'" in looppunch(tmp_path, "tune").stdout
    result = looppunch_json(tmp_path, "report")
    assert result["best"] == result["options_only"]
    assert looppunch(tmp_path, "diff", "best").stdout == ""
    assert looppunch_json(tmp_path, "check", "best")["gates"] == ["sanitizers", "valgrind"]


def test_two_options_are_combined(tmp_path):
    config = CONFIG.replace("{effort}", "-n {effort} {scale}").replace('"", "-n 4000", "-n 100", "-n 4"', "40000, 100")
    result = looppunch_json(project(tmp_path, 1, config + "options.scale = [1, 2]\n"), "tune")
    assert best_of(result)["options"] == {"effort": "100", "scale": "1"}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("{effort}", "", "put {effort} among the arguments"),
        ("options.effort", "options.input", "choose another name"),
        ('["", "-n 4000", "-n 100", "-n 4"]', "[]", "list its values"),
        ('"-n 4"', '"-n \'4"', "never closed"),
    ],
)
def test_wrong_options_are_a_usage_error(tmp_path, old, new, message):
    assert message in looppunch(project(tmp_path, 1, CONFIG.replace(old, new)), "tune", status=2).stderr


def test_with_a_pin_no_winner_lacks_it(tmp_path):
    config = CONFIG.replace('"-n 4000", "-n 100", "-n 4"', '"-n 100"') + 'loops.pin = "main.c:9=stride:0.5"\n'
    best = best_of(looppunch_json(project(tmp_path, 2, config + "loops.min_share = 1\n"), "tune"))
    assert (best["options"], best["perforations"]) == ({"effort": "-n 100"}, ["main.c:9=stride:0.5"])
