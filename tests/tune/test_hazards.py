"""The paper's method on seven loops with known verdicts, by instruction count."""

import re

import pytest
from support import COUNTED_CONFIG, TESTS, looppunch_json, small_project, verdicts

SOURCE = (TESTS / "cases/hazards.c").read_text().replace("N = 400, EFFORT = 1200", "N = 24, EFFORT = 200")
EXPECTED = {
    f"main.c:{number}": found[1]
    for number, line in enumerate(SOURCE.splitlines(), 1)
    if (found := re.search(r"/\* expect: ([a-z-]+)", line))
}


@pytest.mark.slow
def test_the_paper_gives_each_hazard_its_verdict(tmp_path):
    result = looppunch_json(small_project(tmp_path, SOURCE, COUNTED_CONFIG.replace("-O1", "-O1 -g")), "tune", "--paper")
    found = verdicts(result)
    assert len(EXPECTED) == 7
    assert {loop: found[f"{loop}=stride:0.5"] for loop in EXPECTED} == EXPECTED
    tunable = {spec.partition("=")[0] for specs, verdict in found.items() if verdict == "ok" for spec in specs.split()}
    assert tunable == {next(iter(EXPECTED))}
    best = next(each for each in result["variants"] if each["id"] == result["best"])
    assert best["speedup"] > 1.3
    assert best["test"]["error"] < 0.1
    scores = [each["score"] for each in result["variants"] if each["score"]]
    assert scores == sorted(scores, reverse=True)
    assert best["score"] == pytest.approx(2 / (1 / (best["speedup"] - 1) + 1 / (1 - best["error"] / 0.1)))
    details = " ".join(each["detail"] for each in result["variants"])
    assert "uninitialised" in details
    assert "definitely lost" in details
