"""A winner's figures are this command's own, and an old winner is never handed out in silence."""

import os
import subprocess

import pytest
from support import best_of, looppunch, looppunch_json, write

import looppunch as api

# With a SPIKE, skipping at line 7 misses it.
PEAK = """\
#include <math.h>
#include <stdio.h>
double model(void);
static double read_number(const char *name) {
    double v = 0; FILE *f = fopen(name, "r"); fscanf(f, "%lf", &v); fclose(f); return v;
}
int main(void) {
    double spike = SPIKE, peak = 0;
    for (int i = 0; i < 9000; i++) {
        double v = 10 + sin(i) / 9 + (i == 6121 ? spike : 0);
        if (v > peak) peak = v;
    }
    return printf("%f\\n", peak) < 0;
}
"""
CONFIG = 'run = "./main"\nmeasure.clock = "instructions"\nloops.ban = ["drop-first", "drop-last", "random"]\n'
BUILD = 'build = "cc -O1 -w main.c -o main -lm"\n'


def data_file(root, outside, monkeypatch):
    write(root, {"main.c": PEAK.replace("SPIKE", f'read_number("{outside}/spike")'), "looppunch.toml": BUILD + CONFIG})
    return lambda spike: write(outside, {"spike": str(spike)})


def make_variable(root, outside, monkeypatch):
    makefile = "main: main.c\n\tcc -O1 -w -DSPIKE=$(HEIGHT) main.c -o main -lm\n"
    write(root, {"main.c": PEAK, "Makefile": makefile, "looppunch.toml": 'build = "make"\n' + CONFIG})
    return lambda spike: monkeypatch.setenv("HEIGHT", str(spike))


def static_library(root, outside, monkeypatch):
    build = BUILD.replace("-lm", f"{outside}/model.o -lm")
    write(root, {"main.c": PEAK.replace("SPIKE", "model()"), "looppunch.toml": build + CONFIG})
    command = ["cc", "-c", "-x", "c", "-", "-o", outside / "model.o"]
    return lambda spike: subprocess.run(command, input=b"double model(void) { return %d; }" % spike, check=True)


def comparer(root, outside, monkeypatch):
    config = f'{BUILD}{CONFIG}accuracy.compare = "how-far {{reference}} {{output}}"\n'
    write(root, {"main.c": PEAK.replace("SPIKE", "0.5"), "looppunch.toml": config})
    monkeypatch.setenv("PATH", f"{outside}:{os.environ['PATH']}")
    script = """#!/bin/sh\npaste "$1" "$2" | awk '{ print %d * ($1 - $2) / $1 }'\n"""
    return lambda weight: (write(outside, {"how-far": script % (weight + 1)}) / "how-far").chmod(0o755)


@pytest.mark.parametrize("arrange", [data_file, make_variable, static_library, comparer])
def test_a_change_that_no_key_covers_is_noticed_and_everything_is_measured_again(tmp_path, monkeypatch, arrange):
    root = tmp_path / "project"
    change = arrange(root, tmp_path, monkeypatch)
    change(0)
    assert api.tune(root=root).best
    change(500)
    result = api.tune(root=root)
    assert any("stored measurements were stale" in each for each in result.warnings)
    assert not result.best or api.check(root=root).holds
    assert not any("stale" in each for each in api.tune(root=root).warnings)


@pytest.fixture
def tuned(tmp_path):
    write(tmp_path, {"main.c": PEAK.replace("SPIKE", "0"), "looppunch.toml": BUILD + CONFIG})
    return tmp_path, looppunch_json(tmp_path, "tune")


def test_a_repeated_tune_builds_and_runs_its_winner_and_a_changed_source_is_named(tuned):
    root, first = tuned
    again = looppunch_json(root, "tune")
    assert again["best"] == first["best"]
    assert 0 < again["cost"]["runs"] < first["cost"]["runs"] and again["cost"]["builds"] > 1

    commands = [("diff", "best"), ("generate", "best", "-o", "../fast", "--force"), ("show",), ("build", "best")]
    commands += [("report", "--format", form) for form in ("table", "csv", "json")]
    subprocess.run(["patch", "-p1"], input=looppunch(root, "diff", "best").stdout, text=True, cwd=root, check=True)
    assert "changed since" not in looppunch(root, "show").stdout
    write(root, {"main.c": PEAK.replace("SPIKE", "500")})
    for command in commands:
        done = looppunch(root, *command)
        assert "main.c changed since the tune" in done.stdout + done.stderr, command
    with pytest.warns(UserWarning, match="changed since"):
        api.diff("best", root=root)


def test_a_tune_that_confirms_nothing_does_not_displace_one_that_did(tuned):
    root, first = tuned
    patch = looppunch(root, "diff", "best").stdout
    looppunch(root, "tune", "--fresh", "--budget", "0.2s", status=1)
    assert looppunch_json(root, "report")["best"] == first["best"]

    write(root, {"looppunch.toml": (root / "looppunch.toml").read_text() + 'loops.exclude = "main.c"\n'})
    looppunch(root, "tune", "--bound", "0.05", status=1)
    done = looppunch(root, "diff", "best")
    assert done.stdout == patch
    assert "`best` is from an earlier one, at a bound of 10.0%" in done.stderr
    assert looppunch_json(root, "show", "best")["speedup"] == best_of(first)["speedup"]
