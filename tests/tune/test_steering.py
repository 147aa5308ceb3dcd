"""`pin`, `ban` and `--from`, and the trace of a tune."""

import json

import pytest
from support import COUNTED_CONFIG, looppunch, looppunch_json, small_project

CONFIG = COUNTED_CONFIG.replace('test = ["b.txt"]\n', "") + "[loops]\n"
SUM = "main.c:12=stride:0.5+scale"


def best_of(result):
    return next(each["perforations"] for each in result["variants"] if each["id"] == result["best"])


@pytest.mark.slow
def test_a_steered_tune_obeys_and_reuses_the_store(tmp_path):
    small_project(tmp_path, config=CONFIG + f'pin = "{SUM}"\nban = ["random", "drop-first", "drop-last", "cap"]')
    pinned = looppunch_json(tmp_path, "tune", "--paper")
    assert all(SUM in each["perforations"] for each in pinned["variants"])
    assert [spec.partition("=")[0] for spec in best_of(pinned)] == ["main.c:8", "main.c:12"]

    small_project(tmp_path, config=CONFIG + 'ban = ["stride", "+scale"]')
    banned = looppunch_json(tmp_path, "tune", "--paper", "--from", "main.c:8=drop-last:0.25")
    assert {spec.partition("=")[2] for each in banned["variants"] for spec in each["perforations"]} == {
        "once",
        "drop-last:0.25",
    }
    trace = [json.loads(line) for line in (tmp_path / "looppunch.out/trace.jsonl").read_text().splitlines()]
    assert all(each["stored"] for each in trace if each["job"] == "baseline")
    assert {"trial", "count", "memcheck"} <= {e["job"] for e in trace if e["variant"] == ["main.c:8=drop-last:0.25"]}
    assert all(each["why"] for each in trace)


def test_pins_that_pass_the_bound_are_named_as_the_cause(tmp_path):
    small_project(tmp_path, config=CONFIG + 'pin = "main.c:12=0.75"')
    result = looppunch_json(tmp_path, "tune", status=1)
    assert [each["perforations"] for each in result["variants"]] == [["main.c:12=stride:0.75"]]
    assert "The pinned edits alone" in result["advice"][0]


@pytest.mark.parametrize(
    ("setting", "words", "message"),
    [
        ('ban = "+fil"', [], "loops.ban: 'fil' is no strategy or repair"),
        ('pin = "main.c:9=0.5"', [], "loops.pin: no loop starts at main.c:9"),
        ('pin = "main.c:8=0.5"\nban = "stride"', [], "uses what `ban` rules out"),
        ("", ["--from", "best", "--search", "bisect"], "--from goes with"),
    ],
)
def test_wrong_steering_is_a_usage_error(tmp_path, setting, words, message):
    small_project(tmp_path, config=CONFIG + setting)
    assert message in " ".join(looppunch(tmp_path, "tune", *words, status=2).stderr.split())
