"""Edits of real C++, compiled and run."""

from pathlib import Path

import pytest
from rewriter.workbench import STRICT, Workbench, records, run, thinned

from looppunch.rewriter.applied import read_applied, without_edits
from looppunch.rewriter.edit import rewrite
from looppunch.rewriter.plain import rewrite_plainly
from looppunch.rewriter.switchable import switchable

SOURCE = (Path(__file__).parent / "loops.cpp").read_bytes()
COUNTED = {"constructor", "getter", "fixed", "size", "rows", "columns", "caught", "lambda"}
COUNTED |= {"running_total", "comma", "declaring", "ranges", "offset", "setter"}


def workbench(folder, standard="c++17", compiler="g++"):
    bench = Workbench(folder, {"loops.cpp": SOURCE}, f"-std={standard}", *STRICT, "-Wshadow", compiler=compiler)
    bench.columns = bench.cases.pop("columns")
    return bench


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    bench = workbench(tmp_path_factory.mktemp("cpp"))
    bench.original = records(bench.output({}))
    return bench


def halved(bench):
    return [(name, thinned(values, "stride:0.5"), state) for name, values, state in bench.original]


def test_every_kind_of_loop_takes_the_strategies_that_need_no_count(bench):
    assert all({"stride", "once", "random"} <= set(loop.strategies) for loop in bench.cases.values())
    assert {name for name, loop in bench.cases.items() if "drop-last" in loop.strategies} == COUNTED - {"columns"}


def test_a_function_is_named_with_its_class(bench):
    names = [bench.cases[case].function for case in ("constructor", "getter", "member_cursor", "fixed", "lambda")]
    assert names == ["Image::Image", "Image::getter", "Image::operator()", "Fixed::run", "main"]


@pytest.mark.parametrize("setting", ["stride:0.75", "once", "drop-first:0.5"])
def test_a_skipped_iteration_keeps_its_bookkeeping(bench, setting):
    bench.check(setting)


def test_a_plain_patch_does_the_same(bench):
    edited = rewrite_plainly(bench.catalog, bench.perforations("stride:0.5"))
    assert b"looppunch" not in edited["loops.cpp"].lower()
    assert records(bench.output(edited, compiler="clang++")) == halved(bench)


def test_edits_are_read_back_and_undone(bench):
    edited = bench.edit("stride:0.5")["loops.cpp"]
    assert len(read_applied("loops.cpp", edited).perforations) == len(bench.cases)
    assert without_edits("loops.cpp", edited) == SOURCE


def test_the_switchable_binary_acts_as_the_edits_do(bench):
    tree = switchable(bench.catalog, [loop.id for loop in bench.cases.values()])
    program = bench.build(tree.files, "-w")
    assert records(run(program)) == bench.original
    assert records(run(program, **tree.environment(bench.perforations("stride:0.5")))) == halved(bench)


def test_an_inner_loop_cannot_be_left_early_where_an_outer_edit_repeats_it(bench):
    assert (bench.columns.mark, "out") in bench.cases["rows"].shape.repeats


@pytest.mark.slow
@pytest.mark.parametrize("compiler", ["g++", "clang++"])
@pytest.mark.parametrize("standard", ["c++98", "c++20"])
def test_old_and_new_standards_compile_without_a_warning(tmp_path, standard, compiler):
    bench = workbench(tmp_path, standard, compiler)
    for setting in ("stride:0.75", "random:0.5", "cap:3", "drop-last:0.5", "trim:0.5"):
        bench.check(setting)
    assert records(bench.output(bench.edit("stride:0.5"), "-DLOOPPUNCH_OFF")) == bench.original


REPAIRED = """#include <cstdio>
#include <vector>
double energy;
struct Signal {
    std::vector<float> values;
    double total() const {
        double sum = 0;
        for (float value : values) sum += value; /* case: sum */
        return sum;
    }
    void ramp(int offset) {
        for (size_t i = 0; i < values.size(); i++) values[i] = 2 * i + offset; /* case: ramp */
    }
};
int main() {
    Signal signal = {std::vector<float>(9, 3)};
    double energy = 5, before = signal.total();
    signal.ramp(1);
    for (int i = 0; i < 10; i++) ::energy += 1; /* case: shadowed */
    float a[9] = {}, *b = a;
    for (int i = 1; i < 9; i++) b[i] = a[i - 1] + 1; /* case: aliased */
    double sum = 0;
    int count = 0;
    for (int i = 0; i < 9; i++) if (i % 3) { sum += 2; ++count; } /* case: mean */
    std::printf("%g %g %g %g %g", before, signal.values[3], signal.values[7], energy * ::energy, a[8]);
    std::printf(" %g\\n", sum / count);
}
"""


def test_plain_numbers_are_scaled_and_filled(tmp_path):
    bench = Workbench(tmp_path, {"main.cpp": REPAIRED}, *STRICT, compiler="g++")
    edits = bench.perforations("stride:0.5+scale", ["sum", "shadowed", "mean"]) + bench.perforations(
        "stride:0.5+fill", ["ramp"]
    )
    assert bench.output(rewrite(bench.catalog, edits)) == "27 7 15 50 8 2\n"
    assert not bench.cases["aliased"].repairs
