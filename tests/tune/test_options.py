"""The program's own options, searched together with edits."""

import re

import pytest
from support import best_of, looppunch, looppunch_json, write

from looppunch import tune
from looppunch.driver.model.config import validate
from looppunch.driver.tune.budget import Budget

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
    message = looppunch(tmp_path, "diff", "best", "--plain", "--message").stdout
    assert "looppunch check --patch - --reverse --option 'effort=-n 100'" in message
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


@pytest.mark.slow
def test_a_budget_that_is_left_once_the_options_are_confirmed_goes_to_a_search(tmp_path, monkeypatch):
    monkeypatch.setattr(Budget, "a_set_up", lambda budget: budget.spare() + 1)
    result = tune(root=project(tmp_path, 9000), budget=400)
    assert result.variant(result.best).perforations
    assert not result.stopped


def test_two_options_are_combined(tmp_path):
    config = CONFIG.replace("{effort}", "-n {effort} {scale}").replace('"", "-n 4000", "-n 100", "-n 4"', "40000, 100")
    result = looppunch_json(project(tmp_path, 1, config + "options.scale = [1, 2]\n"), "tune")
    assert best_of(result)["options"] == {"effort": "100", "scale": "1"}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("{effort}", "", "put {effort} among the arguments"),
        ("{effort}", "{effort} {band}", "{band} is not under [options]"),
        ("{effort}", "--size={w}x{h} {effort}", "{h} is not under [options]"),
        ("{effort}", "{effort} 'a b' -q{Q2}", "{Q2} is not under [options]"),
        ("options.effort", "options.input", "choose another name"),
        ('["", "-n 4000", "-n 100", "-n 4"]', "[]", "list its values"),
        ('"-n 4"', '"-n \'4"', "never closed"),
    ],
)
def test_wrong_options_are_a_usage_error(tmp_path, old, new, message):
    assert message in looppunch(project(tmp_path, 1, CONFIG.replace(old, new)), "tune", status=2).stderr


def test_quoted_braces_beside_options_stay_text():
    given = {"build": "make", "run": "./p {effort} '{band}'", "options": {"effort": ["", "-q"]}}
    assert validate(given, "the options").words[-1] == "{band}"


def test_with_a_pin_no_winner_lacks_it(tmp_path):
    config = CONFIG.replace('"-n 4000", "-n 100", "-n 4"', '"-n 100"') + 'loops.pin = "main.c:9=stride:0.5"\n'
    best = best_of(looppunch_json(project(tmp_path, 2, config + "loops.min_share = 1\n"), "tune"))
    assert (best["options"], best["perforations"]) == ({"effort": "-n 100"}, ["main.c:9=stride:0.5"])


# Each of the two methods has a loop of its own. The sink is never printed.
METHODS = """\
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>
volatile double sink;
int main(int argc, char **argv) {
    double x = atof(argv[1]), sum = 0, idle = 0, bias = 1;
    int steps = atoi(argv[2]), is_other = argc > 3;
    if (!is_other) for (int i = 0; i < steps; i++) sum += sqrt(x + 1e-7 * i);
    if (is_other) for (int i = 0; i < steps; i++) sum += sqrt(x + 1e-7 * (i + 0.5));
    for (int i = 0; i < IDLE * steps; i++) idle += sqrt(x * i);
    sink = idle;
    if (steps < 30000) bias = BIAS;
    return printf("%.9f\\n", bias * sum / steps) < 0;
}
"""
METHODS_CONFIG = """\
build = "cc -O1 main.c -o main -lm"
run = "./main {input} {effort}"
measure.clock = "instructions"
inputs = { train = [{ args = "1" }, { args = "2" }], test = [{ args = "3" }] }
accuracy.bound = 0.05
"""


def methods(root, efforts, more="", idle=0, bias="1"):
    source = METHODS.replace("IDLE", str(idle)).replace("BIAS", bias)
    return write(root, {"main.c": source, "looppunch.toml": f"{METHODS_CONFIG}options.effort = {efforts}\n{more}"})


def edited_loops(variant):
    return [edit.partition("=")[0] for edit in variant["perforations"]]


@pytest.mark.slow
def test_an_options_own_error_is_not_charged_to_work_that_nothing_measures(tmp_path):
    result = looppunch_json(methods(tmp_path, [40000, 20000], idle=2, bias="1.01"), "tune")
    assert (result["do_nothing"]["loop"], result["do_nothing"]["error"]) == ("main.c:13", 0)
    assert (best_of(result)["options"], edited_loops(best_of(result))) == ({"effort": "20000"}, ["main.c:11"])
    assert result["candidates"][0]["outcome"].startswith("left alone: leaving it out gives no error")


@pytest.mark.slow
def test_a_loop_that_causes_the_options_error_is_not_called_unmeasured(tmp_path):
    methods(tmp_path, [40000, 20000], idle=2, bias="idle > 0 ? 1.01 : 1")
    source = tmp_path / "main.c"
    source.write_text(source.read_text().replace("1e-7 * i", "1e-30 * i"))
    result = looppunch_json(tmp_path, "tune")
    assert best_of(result)["options"] == {"effort": "20000"}
    assert not any("changes nothing" in each for each in result["warnings"])


def test_fast_options_that_fail_a_test_input_leave_the_safer_ones(tmp_path):
    methods(tmp_path, [100000, 40000, 200], "loops.min_share = 1", bias="x == 3 ? 1.5 : 1.02")
    result = looppunch_json(tmp_path, "tune")
    assert (best_of(result)["options"], result["promise"]["share"]) == ({"effort": "40000"}, 0.018)
    chain = looppunch(tmp_path, "report", "--format", "md").stdout.partition("The chain")[2]
    assert re.findall(r"\| (holds|fails|not reached)", chain.partition("\n#")[0]) == ["fails", "holds"]
    assert looppunch_json(tmp_path, "check", "best")["promise"] == result["promise"]
    config = tmp_path / "looppunch.toml"
    for inputs, share in (('{ args = "3" }, { args = "4" }', 0.136), ('{ args = "5" }, { args = "4" }', 0.316)):
        config.write_text(re.sub(r"test = \[.*\]", f"test = [{inputs}]", config.read_text()))
        assert looppunch_json(tmp_path, "check", "best")["promise"]["share"] == share


def test_safe_options_that_fail_a_test_input_do_not_block_faster_ones(tmp_path):
    methods(tmp_path, [100000, 20000, 200], "loops.min_share = 1", bias="steps < 900 ? 1.02 : x == 3 ? 1.5 : 1")
    result = looppunch_json(tmp_path, "tune")
    assert best_of(result)["options"] == {"effort": "200"}
    assert 0.07 < result["promise"]["share"] <= 0.075


@pytest.mark.slow
@pytest.mark.parametrize(
    "fault", ["1.5", "1 + 0 * ((volatile char *)calloc(1, steps))[steps]"], ids=["error", "overrun"]
)
def test_where_all_options_fail_a_test_input_a_patch_is_searched_for(tmp_path, fault):
    result = looppunch_json(methods(tmp_path, [100000, 20000], bias=f"x == 3 ? {fault} : 1.02"), "tune")
    assert (best_of(result)["options"], edited_loops(best_of(result))) == ({"effort": "100000"}, ["main.c:11"])
    (alone,) = (each for each in result["variants"] if not each["perforations"])
    assert alone["verdict"] == "memory-error" if "calloc" in fault else not alone["test"]["holds"]


@pytest.mark.slow
def test_slower_options_that_a_budget_lets_be_searched_under_still_count_alone(tmp_path):
    methods(tmp_path, [100000, 20000, 200], bias="steps > 900 ? 1.001 : x == 3 ? 1.5 : 1.02")
    result = looppunch_json(tmp_path, "tune", "--budget", "400s")
    (alone,) = (each for each in result["variants"] if each["id"] == result["options_only"])
    assert alone["options"] == {"effort": "20000"}


@pytest.mark.slow
def test_where_slower_options_win_a_patch_is_searched_for_under_them(tmp_path):
    result = looppunch_json(methods(tmp_path, [100000, 60000, 200], bias="x == 3 ? 1.5 : 1.02"), "tune")
    assert (best_of(result)["options"], edited_loops(best_of(result))) == ({"effort": "60000"}, ["main.c:11"])
    assert result["promise"]["share"] == 0.018
    message = looppunch(tmp_path, "diff", "best", "--plain", "--message").stdout
    assert "over the best options with no patch: effort = 60000 " in " ".join(message.split())
    assert looppunch_json(tmp_path, "check", result["options_only"])["promise"] == result["promise"]


@pytest.mark.slow
@pytest.mark.parametrize("fault", ["(abort(), 1)", "1 + 0 * ((volatile char *)calloc(1, steps))[steps]"])
def test_options_that_a_gate_stops_on_a_test_input_use_up_their_part_of_the_chance(tmp_path, fault):
    methods(tmp_path, [100000, 40000, 200], bias=f"x == 3 ? {fault} : 1.02")
    result = looppunch_json(tmp_path, "tune")
    assert (best_of(result)["options"], result["promise"]["share"]) == ({"effort": "40000"}, 0.018)


@pytest.mark.slow
def test_a_pin_is_tried_under_slower_options_where_the_fastest_bypass_it(tmp_path):
    methods(tmp_path, ["100000", "50000", "9000 other"], 'loops.pin = "main.c:11=stride:0.9+scale"')
    assert best_of(looppunch_json(tmp_path, "tune"))["options"] == {"effort": "50000"}


@pytest.mark.slow
def test_a_search_from_a_variant_begins_under_its_options(tmp_path):
    methods(tmp_path, ["100000", "50000 other"])
    looppunch(tmp_path, "check", "--loop", "main.c:11=stride:0.99+scale", "--save", "start.json")
    result = looppunch_json(tmp_path, "tune", "--from", "start.json")
    found = {(each["options"]["effort"], *edited_loops(each)) for each in result["variants"]}
    assert ("100000", "main.c:11") in found


def test_options_in_a_commit_message_keep_their_spaces(tmp_path):
    odd = "200 '" + "two  spaces " * 8 + "'"
    methods(tmp_path, ["40000 other", odd], "loops.min_share = 1\naccuracy.share = 0.5")
    pin = 'loops.pin = "main.c:12=stride:0.5+scale"\n'
    (tmp_path / "looppunch.toml").write_text((tmp_path / "looppunch.toml").read_text() + "\n" + pin)
    looppunch(tmp_path, "tune")
    message = looppunch(tmp_path, "diff", "best", "--plain", "--message").stdout
    assert f'these options:\n    effort = "{odd}"\n' in message
    assert "a bound of 5.0% on 50% of the inputs" in " ".join(message.split())


def test_options_that_run_no_loop_are_still_gated(tmp_path):
    methods(tmp_path, [40000, 0])
    shortcut = 'if (!steps) return printf("%.9f\\n", sqrt(x + 2e-3)) < 0; if (!is_other)'
    write(tmp_path, {"main.c": (tmp_path / "main.c").read_text().replace("if (!is_other)", shortcut)})
    best = best_of(looppunch_json(tmp_path, "tune"))
    assert (best["options"], best["gates"]) == ({"effort": "0"}, ["sanitizers", "valgrind"])


@pytest.mark.slow
@pytest.mark.parametrize("steering", ['loops.exclude = "main.c:12"', 'loops.pin = "main.c:11=stride:0.9+scale"'])
def test_loops_that_the_leading_options_bypass_are_still_searched(tmp_path, steering):
    best = best_of(looppunch_json(methods(tmp_path, ["100000", "50000 other"], steering), "tune"))
    assert (best["options"], edited_loops(best)) == ({"effort": "100000"}, ["main.c:11"])


def test_a_pin_that_runs_under_no_options_is_a_usage_error(tmp_path):
    methods(tmp_path, [40000, 200], 'loops.pin = "main.c:12=0.5"')
    assert "main.c:12 is pinned or in the starting variant" in looppunch(tmp_path, "tune", status=2).stderr


@pytest.mark.parametrize("chance", ["time(0) % 7", "getpid() % 7919 * 1e-3", "((size_t)&x >> 4) % 7919 * 1e-3"])
def test_options_whose_output_does_not_repeat_do_not_win(tmp_path, chance):
    methods(tmp_path, [40000, 200], "loops.min_share = 1", bias=f"1 + 1e-3 * ({chance})")
    (variant,) = looppunch_json(tmp_path, "tune", status=1)["variants"]
    assert (variant["verdict"], variant["reason"]) == ("bad-output", "with these options, the output does not repeat")


def test_a_variant_keeps_its_options_when_the_config_changes(tmp_path):
    methods(tmp_path, [40000, 400], 'tests = "true"', bias="1.01")
    edit, config = ("--loop", "main.c:11=stride:0.5+scale"), tmp_path / "looppunch.toml"
    exact = looppunch_json(tmp_path, "check", *edit, "--save", "exact.json")
    fast = looppunch_json(tmp_path, "check", *edit, "--option", "effort=400", "--save", "fast.json")
    assert (exact["error"] < 1e-4, fast["error"] == pytest.approx(0.01, 0.2)) == (True, True)

    config.write_text(config.read_text().replace("[40000, 400]", "[80000, 400]"))
    again = looppunch_json(tmp_path, "check", "exact.json")
    assert again["options"] == {"effort": "40000"} and "with effort = 80000" in again["warnings"][0]

    config.write_text(config.read_text().replace("effort", "steps"))
    for command in (["check", "fast.json"], ["build", "fast.json", "--measure"], ["check", *edit, "--option", "a=1"]):
        assert "the config has no such option" in looppunch(tmp_path, *command, status=2).stderr


def test_options_alone_claim_no_tests_and_their_figures_go_stale_with_the_config(tmp_path):
    result = looppunch_json(methods(tmp_path, [40000, 400], 'tests = "true"\nloops.min_share = 1'), "tune")
    assert best_of(result)["gates"] == ["sanitizers", "valgrind"]
    assert "no levels" in looppunch(tmp_path, "generate", "--switchable", "-o", "levels", status=2).stderr
    config = tmp_path / "looppunch.toml"
    config.write_text(config.read_text().replace("0.05", "0.06"))
    assert "changed since" not in looppunch(tmp_path, "diff", "best").stderr
    config.write_text(config.read_text().replace("40000", "80000"))
    assert "looppunch.toml changed since the tune" in looppunch(tmp_path, "diff", "best").stderr
