"""The controller of a tree with levels, on a fake clock."""

import pytest
from rewriter.workbench import STRICT, Workbench, run

from looppunch.rewriter.levels import levels

WORK = "int work(int n) {\n    int s = 0, i;\n    for (i = 0; i < n; i++) s += i; /* case: sum */\n    return s;\n}\n"
# Item k takes LOAD(k) seconds at level 0, and REAL[level] times less at another. The deadline is one second.
MAIN = r"""#include <stdio.h>
struct looppunch_figures { double speedup, error; };
extern const struct looppunch_figures looppunch_figures[];
extern const int looppunch_highest_level;
void looppunch_begin_item(void);
int looppunch_end_item(double), looppunch_level(void);
static double seconds;
double looppunch_now(void) { return seconds; }
int main(void) {
    static const double real[] = {REAL};
    int k;
    printf("%d %g %g\n", looppunch_highest_level, looppunch_figures[2].speedup, looppunch_figures[2].error);
    for (k = 0; k < 400; k++) {
        looppunch_begin_item();
        seconds += (LOAD) / real[looppunch_level()];
        printf("%d", looppunch_end_item(1));
    }
    return 0;
}
"""


def chosen(tmp_path, load, real="1,2,4"):
    bench = Workbench(
        tmp_path, {"work.c": WORK, "main.c": MAIN}, *STRICT, "-std=c89", f"-DLOAD={load}", f"-DREAL={real}"
    )
    edited = levels(
        bench.catalog, [bench.perforations(s) for s in ("stride:0.5", "stride:0.75")], [(2, 0.01), (4, 0.03)]
    )
    table, sequence = run(bench.build(edited)).split("\n")
    assert table == "2 4 0.03"
    return sequence


@pytest.mark.parametrize(("load", "level"), [(0.85, "0"), (1.4, "1"), (3, "2"), (9, "2")])
def test_a_steady_load_gets_the_lowest_level_that_keeps_the_deadline(tmp_path, load, level):
    assert chosen(tmp_path, load)[:100] == level * 100


def test_the_level_rises_at_once_and_returns_to_exact(tmp_path):
    sequence = chosen(tmp_path, "k>=10&&k<60?1.4:0.7")
    assert sequence[:60] == "0" * 10 + "1" * 50 and set(sequence[90:]) == {"0"}


def test_it_returns_to_exact_although_the_table_overstates_a_level(tmp_path):
    sequence = chosen(tmp_path, "k<10?1.2:0.8", real="1,1.4,3")
    assert sequence[100] == "1" and set(sequence[200:]) == {"0"}
