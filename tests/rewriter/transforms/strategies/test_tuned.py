"""`auto` reaches an edit for windows from its ladder, in a program where only that is exact."""

import pytest
from support import COUNTED_CONFIG, small_project

import looppunch

# Only the taps at -2, 0 and 2 have any weight.
WINDOW = """#include <math.h>
#include <stdio.h>
static volatile double weights[15] = {[5] = 1, [7] = 3, [9] = 2};
static double filter(int at) {
    volatile double *weight = weights;
    double sum = 0;
    for (int x = -7; x <= 7; x++) sum += *weight++ * (2 + sin(at + x));
    return sum;
}
int main(void) {
    double sum = 0;
    for (int at = 0; at < 2000; at++) sum = sum * 0.999 + filter(at);
    printf("%.9f\\n", sum);
    return 0;
}
"""


@pytest.mark.slow
def test_auto_finds_the_only_exact_edit(tmp_path):
    config = COUNTED_CONFIG + '[accuracy]\nbound = 1e-9\n[loops]\ninclude = ["main.c:7"]\n'
    result = looppunch.tune(root=small_project(tmp_path, WINDOW, config))
    (best,) = (variant for variant in result.variants if variant.id == result.best)
    assert (best.perforations, best.error) == (["main.c:7=trim2:2/3"], 0)
