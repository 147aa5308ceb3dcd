"""A costly path that a setting chooses, and that no edit of a loop can replace with the cheap one."""

import subprocess

import pytest
from support import COUNTED_CONFIG, looppunch, looppunch_json, small_project

SOURCE = """\
#include <stdio.h>
int effort = 9;
static double __attribute__((noinline)) careful(double x) {
    double sum = 0;
    for (int k = 0; k < 64; k++) sum = sum * -1.01 + x * (k == 63) + k * (k < 62) * 1e-9;
    return sum + x / 1000;
}
static double __attribute__((noinline)) quick(double x) { return x; }
static double estimate(double x, int odd) {
    if (odd) x = careful(x) - x / 1000;
    if (effort > 5) {
        for (int pass = 0; pass < 1; pass++) x = careful(careful(careful(careful(x))));
        return x;
    } else {
        return quick(x);
    }
}
int main(void) {
    double sum = 0;
    for (int i = 1; i < 9000; i++) sum = sum * 0.5 + estimate(i, i % 16 == 1);
    return printf("%f\\n", sum) < 0;
}
"""
CONFIG = COUNTED_CONFIG + '[loops]\ninclude = ["estimate"]\n'


@pytest.mark.slow
def test_auto_takes_the_cheap_branch_only_where_allowed_and_the_patch_can_be_checked(tmp_path):
    small_project(tmp_path, SOURCE, CONFIG)
    assert [each["loop"] for each in looppunch_json(tmp_path, "profile")["candidates"]] == ["main.c:12"]
    assert [each["loop"] for each in looppunch_json(tmp_path, "loops")["loops"]] == [f"main.c:{n}" for n in (5, 12, 20)]
    assert not looppunch_json(tmp_path, "tune", "--bound", "0.01", "--paper", status=1)["best"]
    left_alone = looppunch_json(tmp_path, "tune", "--bound", "0.01", status=1)
    assert not left_alone["variants"]
    assert [hint.partition(" was")[0] for hint in left_alone["hints"]] == ["main.c:11, in estimate: `effort > 5`"]
    small_project(tmp_path, SOURCE, CONFIG + 'allow = ["else", "doing-nothing"]\n')
    result = looppunch_json(tmp_path, "tune", "--bound", "0.01")
    assert [each["perforations"] for each in result["variants"]] == [["main.c:11=else"]]  # line 10 goes both ways
    assert result["best"] and result["variants"][0]["speedup"] > 5
    assert "Branch main.c:11, in estimate" in looppunch(tmp_path, "show", "main.c:11").stdout
    assert "main.c:11=else" in looppunch(tmp_path, "report", "--format", "md").stdout
    assert looppunch(tmp_path, "report", "--format", "html").stdout.startswith("<!doctype html>")
    patch = looppunch(tmp_path, "diff", "best").stdout
    subprocess.run(["patch", "-p1"], input=patch, text=True, cwd=tmp_path, check=True)
    assert looppunch_json(tmp_path, "check", "applied")["perforations"] == ["main.c:11=else"]
