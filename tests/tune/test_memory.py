"""Only memory errors that the original lacks count against a variant."""

import pytest
from support import MEAN_AND_SUM, looppunch, looppunch_json, small_project, verdicts

from looppunch.driver.measure.findings import Finding, Frame, new_findings

LEAKY = MEAN_AND_SUM.replace("#include <math.h>", "#include <math.h>\n#include <stdlib.h>").replace(
    "    return 0;", "    static void *volatile lost;\n    lost = malloc(40);\n    lost = NULL;\n    return 0;"
)


@pytest.mark.slow
def test_a_leak_that_the_original_has_is_not_blamed_on_the_variant_even_after_init(tmp_path):
    config = (small_project(tmp_path, LEAKY) / "looppunch.toml").read_text()
    (tmp_path / "Makefile").write_text("main: main.c\n\tcc -O1 main.c -o main -lm\n")
    looppunch(tmp_path, "init", "--force")  # its build leaves the original's objects in the cache
    (tmp_path / "looppunch.toml").write_text(config.replace("cc -O1 main.c -o main -lm", "make"))
    result = looppunch_json(tmp_path, "tune", "--paper")
    assert verdicts(result)["main.c:9=stride:0.75"] == "ok"


# The original never frees its block, and still points to it at the end only through the loop's last iteration.
UNFREED = """\
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
void *volatile last;
int main(void) {
    void *volatile block = malloc(40);
    double sum = 0;
    int count = 0;
    for (int i = 0; i < 12000; i++) {
        sum += 2 + sin(i * 1e-4), count++;
        last = i == 11999 ? block : NULL;
    }
    block = NULL;
    printf("%.9f\\n", sum / count);
}
"""


@pytest.mark.slow
def test_a_block_that_the_original_never_frees_is_no_leak_of_the_variant(tmp_path):
    result = looppunch_json(small_project(tmp_path, UNFREED), "tune", "--paper")
    assert verdicts(result)["main.c:9=stride:0.75"] == "ok"
    assert not any("cannot be traced" in each for each in result["warnings"])


def leak(line, size=40):
    return Finding("Leak_DefinitelyLost", "lost", size, (Frame("malloc"), Frame("main", "a.c", line, True)))


@pytest.mark.parametrize(
    ("found", "lines"), [([leak(5)], []), ([leak(5, 80)], [3]), ([leak(4)], [2]), ([leak(5), leak(5)], [3])]
)
def test_errors_are_matched_by_their_line_in_the_original_and_by_their_amount(found, lines):
    sources, edited = {"a.c": b"one\ntwo\nthree\n"}, {"a.c": b"new\nnew\none\ntwo\nthree\n"}
    assert [each.site.line for each in new_findings(found, [leak(3)], sources, edited)] == lines


# Line 9 can be thinned. Skipping at line 13 leaves cells unset, which changes no output. FIRST stands on line 6.
UNSET = """\
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
int main(void) {
    double sum = 0, *volatile cells = malloc(9000 * sizeof *cells);
    FIRST
    int count = 0;
    volatile int large = 0;
    for (int i = 0; i < 12000; i++) {
        sum += 2 + sin(i * 1e-4);
        count++;
    }
    for (int i = 0; i < 9000; i++) { if (i < 0) break; cells[i] = cos(i * 1e-3); }
    if (cells[1] > 1e300 || cells[8999] > 1e300) large++;
    printf("%.9f\\n", sum / count);
    free(cells);
    return 0;
}
"""


@pytest.mark.parametrize("first", ["", 'if (cells[7] > 1e300) puts("");'])
@pytest.mark.slow
def test_a_new_error_is_found_also_behind_one_that_the_original_has(tmp_path, first):
    found = verdicts(looppunch_json(small_project(tmp_path, UNSET.replace("FIRST", first)), "tune", "--paper"))
    assert (found["main.c:9=stride:0.75"], found["main.c:13=stride:0.75"]) == ("ok", "memory-error")


@pytest.mark.slow
def test_auto_traces_a_memory_error_to_its_loop_and_goes_on(tmp_path):
    result = looppunch_json(small_project(tmp_path, UNSET.replace("FIRST", "")), "tune")
    best = next(each for each in result["variants"] if each["id"] == result["best"])
    blamed = [step["perforation"] for step in result["steps"] if step["action"] == "dropped"]
    assert {spec.partition("=")[0] for spec in blamed} == {"main.c:13"}
    assert best["perforations"][0].startswith("main.c:9=")
    assert set(best["perforations"]).isdisjoint(blamed)
    assert "memory-error" in verdicts(result).values()
