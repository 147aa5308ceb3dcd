"""A loop that is safe under one caller and critical under another."""

import subprocess

import pytest
from support import COUNTED_CONFIG, looppunch, looppunch_json, small_project

SOURCE = """\
#include <stdio.h>
static double __attribute__((noinline)) series(double x, double ratio) {
    double term = x, sum = 0;
    int n = 0;
    while (term > 1e-200 && n++ < 400) {
        sum += term;
        term *= ratio;
    }
    return sum;
}
static void quick(void) {
    for (int i = 1; i < 900; i++) printf("%.0f\\n", series(i * 100, 0.5));
}
static void slow(void) {
    for (int i = 1; i < 300; i++) printf("%.0f\\n", series(i * 100, 0.9999));
}
int main(void) { return quick(), slow(), 0; }
"""


@pytest.mark.slow
def test_auto_limits_an_edit_to_the_caller_that_bears_it_and_the_patch_can_be_checked(tmp_path):
    small_project(tmp_path, SOURCE, COUNTED_CONFIG + '[loops]\ninclude = ["series"]\nban = ["+scale"]\n')
    result = looppunch_json(tmp_path, "tune", "--bound", "0.01")
    best = next(each for each in result["variants"] if each["id"] == result["best"])
    (edit,) = best["perforations"]
    assert edit.endswith("@quick") and best["speedup"] > 1.3
    patch = looppunch(tmp_path, "diff", "best").stdout
    subprocess.run(["patch", "-p1"], input=patch, text=True, cwd=tmp_path, check=True)
    assert looppunch_json(tmp_path, "check", "applied")["perforations"] == [edit]
