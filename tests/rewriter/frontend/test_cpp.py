"""C that lives in C++ files: what is edited, what is refused, and a whole tune."""

import pytest
from rewriter.workbench import CASES, SANITIZE, Workbench, run
from support import WORK, looppunch_json, work_project

from looppunch.rewriter.edit import rewrite
from looppunch.rewriter.switchable import switchable

EXACT = "32 6 3 3 5\n"


@pytest.fixture(scope="module", params=["g++", "clang++"])
def bench(request, tmp_path_factory):
    files = {"plain.cpp": (CASES / "plain.cpp").read_bytes()}
    return Workbench(tmp_path_factory.mktemp("cpp"), files, "-std=c++17", "-Wall", "-Werror", compiler=request.param)


def test_functions_whose_bodies_are_c_take_edits_and_repairs(bench):
    edits = bench.perforations("stride:0.5+scale", ["sum"]) + bench.perforations("stride:0.5+fill", ["ramp", "heap"])
    assert bench.output(rewrite(bench.catalog, edits), *SANITIZE[:1] * (bench.compiler == "g++")) == EXACT
    assert bench.output(bench.edit("stride:0.5", ["sum", "ramp", "heap"])) == "16 0 3 3 0\n"


def test_a_bound_that_a_reference_can_change_is_not_taken_for_fixed(bench):
    assert not bench.cases["shrinking"].counted
    assert not bench.cases["aliased"].shape.count.proven


def test_the_switchable_text_is_valid_cpp(bench):
    loops = [each.id for each in bench.catalog.targets.values() if not each.refused]
    assert run(bench.build(switchable(bench.catalog, loops).files)) == EXACT


@pytest.mark.parametrize(
    ("case", "reason"),
    [
        ("member", "Counter::total() is more C++ than can be analysed: it is a member function"),
        ("inline_member", "Meter::rise() is more C++"),
        ("template", "it is a template"),
        ("uses_template", "uses `doubled`, which is a template"),
        ("constructor", "`Counter` may have a constructor"),
        ("operator", "applies `+`"),
        ("overload", "calls `over`, which is overloaded"),
        ("reference", "declares the reference `first`"),
        ("swap", "uses `swap`"),
        ("vector", "uses `std::vector`"),
        ("string", "type `string`"),
        ("stream", "uses `cout`"),
        ("range", "range-based"),
        ("lambda", "has a lambda"),
        ("throw", "uses `try`"),
        ("constexpr", "it is constexpr"),
    ],
)
def test_what_could_hide_a_call_or_an_alias_is_refused_by_name(bench, case, reason):
    assert reason in bench.cases[case].refused


METER = """#include <cstdio>
#include <string>
#include "work.h"
struct Meter { double sum = 0; void add(int n) { for (int i = 0; i < n; i++) sum += 1.0 / (i + 1); } };
int main(int argc, char **) {
    Meter meter;
    meter.add(200000 * argc);
    std::printf("%s %.9f %.9f\\n", std::string("x").c_str(), work(400000), meter.sum);
}
"""


@pytest.mark.slow
def test_a_c_file_that_gpp_compiles_is_cpp_and_a_refused_loop_has_its_share(tmp_path):
    files = {"main.cpp": METER, "work.c": WORK["work.c"].replace("int seen = 0", "auto seen = int(false)")}
    result = looppunch_json(work_project(tmp_path, "g++ -O1 main.cpp work.c -o prog", files), "tune", "--paper")
    hot, meter = result["candidates"]
    assert (hot["loop"], meter["function"]) == ("work.c:5", "Meter::add") and 0.05 < meter["share"] < 0.4
    assert "member function" in meter["outcome"]
    assert next(each for each in result["variants"] if each["id"] == result["best"])["speedup"] > 2
