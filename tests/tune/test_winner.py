"""What a tune says about its winner: doing nothing, local damage, a busy machine, and fewer edits."""

import os
import subprocess
import sys
import time

import pytest
from support import best_of, looppunch_json, write

import looppunch
from looppunch.driver.measure.load import LEAST_SECONDS, LoadMeter

# The loop at line 5 changes nothing but the last 8 of 512 rows, which it brightens by 100.
SPOT = """\
#include <stdio.h>
#include <string.h>
static unsigned char image[512][32];
static void light(void) {
    for (int y = 0; y < 512; y++) {
        volatile int level = 0, n = 0;
        while (n < 1000) n++, level += y >= 504;
        memset(image[y], 100 + level / 10, 32);
    }
}
int main(void) {
    memset(image, 100, sizeof image);
    light();
    printf("P5 32 512 255\\n");
    return fwrite(image, sizeof image, 1, stdout) != 1;
}
"""
CONFIG = """\
build = "cc -O1 main.c -o main"
run = "./main"
measure.clock = "instructions"
loops.include = "main.c:5"
[accuracy]
metric = "psnr"
bound = 25
"""


def test_a_bound_that_doing_nothing_meets_is_warned_of_and_a_region_limit_rules_that_out(tmp_path):
    write(tmp_path, {"main.c": SPOT, "looppunch.toml": CONFIG})
    lax = looppunch_json(tmp_path, "tune", "--paper")
    assert lax["do_nothing"] == {
        "loop": "main.c:5",
        "function": "light",
        "error": pytest.approx(100 / 255 / 8),
        "held_to": None,
        "others": [],
    }
    (warning,) = (each for each in lax["warnings"] if "Leaving out the loop at main.c:5, in light" in each)
    assert warning.endswith("Try --bound 35.7.")

    telling = looppunch_json(tmp_path, "tune", "--paper", "--bound", "29.9")
    assert not any("Leaving out" in each for each in telling["warnings"])

    write(tmp_path, {"looppunch.toml": CONFIG.replace("25", "26.5\nregion = 18.5")})
    strict = looppunch_json(tmp_path, "tune", "--paper")
    assert any("gives 26.2 dB, which nearly meets the bound" in each for each in strict["warnings"])
    variants = {each["perforations"][0]: each for each in strict["variants"]}
    assert variants["main.c:5=stride:0.25"]["id"] == strict["best"]
    assert "rows 480 to 511, columns 0 to 31 of stdout is 17.2 dB" in variants["main.c:5=stride:0.5"]["reason"]


def test_auto_is_held_to_a_third_of_the_error_of_doing_nothing_unless_that_is_allowed(tmp_path):
    write(tmp_path, {"main.c": SPOT, "looppunch.toml": CONFIG})
    held = looppunch_json(tmp_path, "tune")
    assert held["do_nothing"]["held_to"] == pytest.approx(100 / 255 / 8 / 3)
    assert best_of(held)["error"] < held["do_nothing"]["held_to"]
    assert any("the search was held to 35.7 dB" in each for each in held["warnings"])

    write(tmp_path, {"looppunch.toml": 'loops.allow = "doing-nothing"\n' + CONFIG.replace("25", "26")})
    free = looppunch_json(tmp_path, "tune")
    assert free["do_nothing"]["held_to"] is None
    assert not any("the search's limit" in each["reason"] for each in free["variants"])


def test_a_loop_that_the_measure_cannot_see_is_left_alone(tmp_path):
    write(tmp_path, {"main.c": SPOT.replace("100 + level / 10", "100"), "looppunch.toml": CONFIG})
    result = looppunch_json(tmp_path, "tune", status=1)
    assert not result["variants"]
    assert any("changes nothing that [accuracy] measures" in each for each in result["warnings"])


@pytest.mark.slow
def test_damage_in_one_place_is_warned_of(tmp_path):
    source = SPOT.replace("512", "2048").replace("504", "2040").replace("n < 1000", "n < 200").replace("/ 10", "/ 2")
    write(tmp_path, {"main.c": source, "looppunch.toml": CONFIG.replace("25", "34")})
    result = looppunch_json(tmp_path, "tune", "--paper")
    assert any("damage is local: rows 2016 to 2047" in each for each in result["warnings"])


# Nearly all the work of the loop at line 7 is in its first iteration, which a count of iterations cannot know.
FRONT_LOADED = """\
#include <stdio.h>
#define TEN(x) x x x x x x x x x x
static volatile double sink, level = 1;
int main(void) {
    double total = 0;
    for (int round = 0; round < 2000; round++) {
        for (int k = 0; k < 4; k++)
            if (k == 0) { TEN(TEN(sink = sink * level + 1;)) }
        for (int i = 0; i < 400; i++)
            total += level * level + level;
    }
    printf("%f\\n", total);
}
"""


def test_an_edit_whose_counted_gain_is_not_real_is_left_out_of_the_best(tmp_path):
    config = CONFIG.partition("loops.include")[0] + 'loops.include = ["main.c:7", "main.c:9"]\n'
    write(tmp_path, {"main.c": FRONT_LOADED, "looppunch.toml": config + 'loops.ban = ["scale", "drop-first"]\n'})
    result = looppunch_json(tmp_path, "tune", "--bound", "0.3")
    edits = {each["id"]: [edit.partition("=")[0] for edit in each["perforations"]] for each in result["variants"]}
    assert ["main.c:7", "main.c:9"] in edits.values()
    assert edits[result["best"]] == ["main.c:9"]


def test_an_edit_that_shows_no_error_is_warned_of(tmp_path):
    config = CONFIG.partition("loops.include")[0] + 'loops.include = ["main.c:7", "main.c:9"]\n'
    write(
        tmp_path,
        {"main.c": FRONT_LOADED.replace("k == 0", "level"), "looppunch.toml": config + 'loops.ban = "scale"\n'},
    )
    (warning,) = (
        each for each in looppunch_json(tmp_path, "tune", "--bound", "0.6")["warnings"] if "shows any" in each
    )
    assert "error from main.c:7=" in warning and "main.c:9" not in warning


def test_other_work_on_every_core_is_noticed():
    others = [subprocess.Popen([sys.executable, "-c", "while 1: pass"]) for _ in os.sched_getaffinity(0)]
    try:
        meter = LoadMeter()
        time.sleep(LEAST_SECONDS)
        assert meter.foreign_share() > 0.2
        meter.ours = 1000
        assert meter.foreign_share() == 0
    finally:
        for each in others:
            each.kill()
            each.wait()


PASSES = """\
#include <math.h>
#include <stdio.h>
#define PASS(k) x[i] += sin(exp(sin(i * i * k)) * 99)
static double x[900];
static void sharpen(void) { for (int i = 0; i < 900; i++) PASS(.27), PASS(.23); }
int main(void) {
    for (int i = 0; i < 900; i++) x[i] = 100;
    for (int i = 0; i < 900; i++) PASS(.37), PASS(.29);
    for (int row = 0; row < 30; row++)
        for (int i = 30 * row; i < 30 * row + 30; i++) PASS(.31), PASS(.19);
    sharpen();
    return fwrite(x, sizeof x, 1, stdout) != 1;
}
"""
TINY = 'build = "cc -O1 main.c -o main -lm"\nmeasure.clock = "instructions"\nloops.ban = ["random", "+reuse"]\n'


def test_hot_work_that_is_spread_over_several_loops_is_left_out_together(tmp_path):
    config = TINY + 'run = "./main"\naccuracy = { bound = 0.05, read = "binary", dtype = "float64" }\n'
    result = looppunch.tune(root=write(tmp_path, {"main.c": PASSES, "looppunch.toml": config}))
    omitted = result.do_nothing
    assert {omitted.loop, *omitted.others} == {"main.c:5", "main.c:8", "main.c:9"}
    assert omitted.held_to == pytest.approx(omitted.error / 3)
    assert all(result.variant(each).error < omitted.held_to for each in result.front)


# With the first loop left out there is nothing to price, and a cost of 0 is no error.
HIDING = """\
#include <math.h>
#include <stdio.h>
static double weight[6000];
int main(void) {
    double first = 0, second = 0;
    for (int i = 0; i < 6000; i++) weight[i] = 2 + sqrt(i) / 1000;
    for (int i = 0; i < 6000; i++) first += weight[i] * (2 + sin(1e-4 * i));
    for (int i = 0; i < 6000; i++) second += weight[i] * (2 + sin(2e-4 * i));
    return printf("%f\\n", 1 + 10 * weight[0] * 6000 - first - second) < 0;
}
"""


def test_a_loop_that_hides_the_others_errors_does_not_make_them_unmeasured(tmp_path):
    config = TINY + 'run = "./main"\naccuracy = { bound = 0.05, better = "lower" }\n'
    omitted = looppunch.tune(root=write(tmp_path, {"main.c": HIDING, "looppunch.toml": config})).do_nothing
    assert (omitted.loop, omitted.others, omitted.error) == ("main.c:6", [], 0)


MEAN = """\
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
int main(int argc, char **argv) {
    double sum = 0; int seen = 0, count = atoi(argv[1]);
    for (int i = 0; i < count; i++) sum += 2 + sin(i * 0.37), seen++;
    return printf("%f\\n", seen ? sum / seen : 2) < 0;
}
"""


@pytest.mark.parametrize("counts", [(1, 40002, 40003), (0, 1, 1, 40001)])
def test_a_trivial_input_does_not_hide_what_an_edit_saves(tmp_path, counts):
    inputs = ", ".join(f'{{ args = "{count} {place}" }}' for place, count in enumerate(counts))
    config = TINY + f'run = "./main {{input}}"\ninputs.train = [{inputs}]\n'
    result = looppunch.tune(root=write(tmp_path, {"main.c": MEAN, "looppunch.toml": config}))
    assert result.variant(result.best).work < 0.5
