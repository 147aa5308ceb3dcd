"""`auto` reaches the edits for windows and searches from their ladders, in programs where only they are exact."""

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
# Most searches are best at their first try, and every 16th at its last.
SEARCH = """#include <math.h>
#include <stdio.h>
static double search(int at) {
    double least = 1e9;
    for (int ring = 0; ring < 24; ring++) {
        double cost = exp(sin(at) + (at % 16 ? ring : -ring) / 24.0) + cbrt(at);
        if (cost < least) least = cost;
    }
    return least;
}
int main(void) {
    double sum = 0;
    for (int at = 0; at < 2000; at++) sum = sum * 0.999 + search(at);
    printf("%.9f\\n", sum);
    return 0;
}
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("source", "spec"), [(WINDOW, "main.c:7=trim2:2/3"), (SEARCH, "main.c:5=patience:1")], ids=["window", "search"]
)
def test_auto_finds_the_only_exact_edit(tmp_path, source, spec):
    loops = f'[loops]\ninclude = ["{spec.partition("=")[0]}"]\n'
    result = looppunch.tune(root=small_project(tmp_path, source, COUNTED_CONFIG + "[accuracy]\nbound = 1e-9\n" + loops))
    (best,) = (variant for variant in result.variants if variant.id == result.best)
    assert (best.perforations, best.error) == ([spec], 0)
