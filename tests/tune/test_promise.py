"""The bound on each input, the chain on the test inputs, and what the result says of other inputs."""

import json

import pytest
from support import best_of, looppunch, looppunch_json, write

from looppunch.driver.model.result import Promise
from looppunch.driver.report import wording
from looppunch.driver.search.rule import share_within
from looppunch.driver.tune.confirm import promise_of
from looppunch.driver.tune.verdict import Criteria

# Dropping a share of the loop at line 6 costs an error that grows with the input's slope.
SLOPE = """\
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
int main(int argc, char **argv) {
    double slope = atof(argv[argc - 1]), sum = 0, seen = 0;
    for (int i = 0; i < 8192; i++) sum += 1 + slope * i / 8192 + 1e-9 * sin(i), seen++;
    return printf("%.9f\\n", sum / seen) < 0;
}
"""
CONFIG = """\
build = "cc -O1 main.c -o main -lm"
run = "./main {input}"
measure.clock = "instructions"
loops.ban = ["stride", "once", "random", "drop-first", "scale"]
"""


def project(root, accuracy="", **inputs):
    listed = {key: ", ".join(f'{{ args = "{slope}" }}' for slope in slopes) for key, slopes in inputs.items()}
    lines = "".join(f"inputs.{key} = [{text}]\n" for key, text in listed.items())
    return write(root, {"main.c": SLOPE, "looppunch.toml": f"{CONFIG}{lines}[accuracy]\n{accuracy}"})


def chain_of(result):
    return [next(each for each in result["variants"] if each["id"] == name) for name in result["chain"]]


@pytest.mark.slow
def test_the_test_inputs_stop_the_chain_at_its_first_failure(tmp_path):
    result = looppunch_json(project(tmp_path, train=[0.25, 0.251, 0.252], test=[0.01, 0.02, 0.31]), "tune")
    outcomes = [each["test"] and each["test"]["holds"] for each in chain_of(result)]
    first_failure = outcomes.index(False)
    assert first_failure > 0 and all(outcomes[:first_failure])
    assert result["best"] == result["chain"][first_failure - 1]
    assert best_of(result)["test"]["worst_error"] < 0.1
    assert result["promise"] == {"inputs": 3, "within": 3, "share": 0.464, "confidence": 0.9}
    assert "next to nothing is shown" in looppunch(tmp_path, "report").stdout

    other = looppunch_json(project(tmp_path, train=[0.25, 0.251, 0.252], test=[0.01, 0.011]), "tune")
    assert other["chain"] == result["chain"]
    assert other["best"] == result["chain"][-1]


def test_one_input_past_the_bound_fails_unless_the_config_excuses_it(tmp_path):
    def check(accuracy, status):
        project(tmp_path, accuracy, train=[0.01], test=[*(0.01 + n / 1000 for n in range(1, 10)), 2])
        return looppunch_json(tmp_path, "check", "--loop", "main.c:6=drop-last:0.5", status=status)

    strict = check("", 1)
    assert strict["reason"] == "its error on 2 is 25.0%; the bound is 10.0%"
    assert (strict["promise"]["inputs"], strict["promise"]["within"]) == (10, 9)
    assert check('over = "mean"', 0)["holds"]
    assert check('share = "90%"', 0)["holds"]
    assert "`share` excuses only" not in check("share = 0.95", 1)["reason"]
    assert "that `worst` sets" in check("share = 0.9\nworst = 0.2", 1)["reason"]


def test_the_paper_bounds_the_mean_and_check_remembers_that(tmp_path):
    project(tmp_path, train=[0.001, 0.002, 0.003, 0.9])
    write(
        tmp_path,
        {"looppunch.toml": (tmp_path / "looppunch.toml").read_text().replace('"stride", "once", ', '"stride", ')},
    )
    result = looppunch_json(tmp_path, "tune", "--paper")
    assert best_of(result)["error"] < 0.1 < best_of(result)["worst_error"]
    assert result["promise"] is None
    assert looppunch_json(tmp_path, "check", "best")["over"] == "mean"


@pytest.mark.slow
def test_inputs_are_raced_and_a_new_one_keeps_what_is_stored_of_the_others(tmp_path):
    slopes = [round(0.3 + n / 100, 2) for n in range(24)]
    first = looppunch_json(project(tmp_path, all=slopes), "tune")
    assert (len(first["train_inputs"]), len(first["test_inputs"])) == (12, 12)
    missed = [each for each in first["variants"] if each["verdict"] == "too-inaccurate"]
    assert missed and all(len(each["errors"]) < 12 for each in missed)
    assert len(best_of(first)["samples"]) == 4

    looppunch_json(project(tmp_path, all=[*slopes, 0.305]), "tune")
    jobs = [json.loads(line) for line in (tmp_path / "looppunch.out/trace.jsonl").read_text().splitlines()]
    baselines = [each["input"] for each in jobs if each["job"] == "baseline" and not each["stored"]]
    screenings = [each["stored"] for each in jobs if each["job"] == "trial" and each["why"].startswith("searching")]
    assert len(baselines) <= 3 and "0.305" in baselines
    assert sum(screenings) > 0.7 * len(screenings)


@pytest.mark.parametrize(("within", "inputs", "share"), [(25, 25, 0.912), (24, 25, 0.853), (2, 2, 0.316), (0, 9, 0)])
def test_the_share_is_clopper_and_pearsons_lower_limit(within, inputs, share):
    assert share_within(within, inputs, 0.9) == pytest.approx(share, abs=5e-4)


def test_a_chain_promises_only_what_each_of_its_members_had_to_meet():
    assert promise_of(Criteria(share=0.95), 25, 25, 25, chain=4).share == 0.853
    assert promise_of(Criteria(share=0.95), 25, 25, 25, chain=1).share == 0.912
    assert promise_of(Criteria(over="mean"), 25, 25, 25, chain=4).share < 0.912


def test_the_sentence_gives_the_share_and_how_many_inputs_would_do():
    many = wording.promise(Promise(inputs=25, within=25, share=0.912, confidence=0.9), 1)
    assert (
        many == "With 25 of 25 fresh inputs within the bound, at least 91% of inputs like them are, at 90% confidence."
    )
    assert "22 test inputs" in wording.promise(Promise(inputs=2, within=2, share=0.316, confidence=0.9), 1)
    for asked in (0.8, 0.9, 0.95):  # the limit is then for the count that had to be met, so 22 inputs do not show 90%
        assert "show 90%" not in wording.promise(Promise(inputs=10, within=10, share=0.55, confidence=0.9), asked)
    assert share_within(21, 21, 0.9) < 0.9 < share_within(22, 22, 0.9)
