"""The checks of a tune's set-up, which run beside its first probes."""

import json

import pytest
from support import looppunch, write

SOURCE = """\
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
int main(int argc, char **argv) {
    double sum = 0, seen = 0, scale = atof(argv[1]);
    for (int i = 0; i < 20000; i++) sum += 2 + sin(scale * i * 1e-6), seen++;
    if (scale == 9) { ODD }
    return printf("%.9f\\n", sum / seen) < 0;
}
"""
CONFIG = """\
build = "cc -O1 main.c -o main -lm"
run = "./main {input}"
measure.clock = "instructions"
inputs.train = [{ args = "1" }, { args = "2" }]
inputs.test = [TESTS]
""".replace("TESTS", ", ".join(f'{{ args = "{number}" }}' for number in (*range(10, 30), 9)))


def project(root, odd=""):
    return write(root, {"main.c": SOURCE.replace("ODD", odd), "looppunch.toml": CONFIG})


@pytest.mark.parametrize(
    ("odd", "status", "message"),
    [("sum += getpid();", 2, "does not repeat"), ("return 7;", 3, "status 7"), ("return 0;", 2, "cannot be measured")],
)
def test_a_fault_of_the_original_on_the_last_test_input_stops_the_tune(tmp_path, odd, status, message):
    assert message in looppunch(project(tmp_path, odd), "tune", status=status).stderr
    assert looppunch(tmp_path, "report", status=2).stdout == ""


def test_the_first_variant_does_not_wait_for_every_baseline(tmp_path):
    looppunch(project(tmp_path), "tune", "-j", "2")
    jobs = [json.loads(line) for line in (tmp_path / "looppunch.out/trace.jsonl").read_text().splitlines()]
    baselines = [place for place, job in enumerate(jobs) if job["job"] == "baseline"]
    assert len(baselines) == 23
    assert next(place for place, job in enumerate(jobs) if job["variant"]) < baselines[-1]
