"""Only memory errors that the original lacks count against a variant."""

import pytest
from support import MEAN_AND_SUM, looppunch, looppunch_json, small_project, verdicts

from looppunch.driver.measuring.findings import Finding, Frame, novel

LEAKY = MEAN_AND_SUM.replace("#include <math.h>", "#include <math.h>\n#include <stdlib.h>").replace(
    "    return 0;", "    static void *volatile lost;\n    lost = malloc(40);\n    lost = NULL;\n    return 0;"
)


def test_a_leak_that_the_original_has_is_not_blamed_on_the_variant_even_after_init(tmp_path):
    config = (small_project(tmp_path, LEAKY) / "looppunch.toml").read_text()
    (tmp_path / "Makefile").write_text("main: main.c\n\tcc -O1 main.c -o main -lm\n")
    looppunch(tmp_path, "init", "--force")  # its build leaves the original's objects in the cache
    (tmp_path / "looppunch.toml").write_text(config.replace("cc -O1 main.c -o main -lm", "make"))
    result = looppunch_json(tmp_path, "tune", "--paper")
    assert verdicts(result)["main.c:9=stride:0.75"] == "ok"


def leak(line, size=40):
    return Finding("Leak_DefinitelyLost", "lost", size, (Frame("malloc"), Frame("main", "a.c", line, True)))


@pytest.mark.parametrize(
    ("found", "lines"), [([leak(5)], []), ([leak(5, 80)], [3]), ([leak(4)], [2]), ([leak(5), leak(5)], [3])]
)
def test_errors_are_matched_by_their_line_in_the_original_and_by_their_amount(found, lines):
    sources, edited = {"a.c": b"one\ntwo\nthree\n"}, {"a.c": b"new\nnew\none\ntwo\nthree\n"}
    assert [each.site.line for each in novel(found, [leak(3)], sources, edited)] == lines
