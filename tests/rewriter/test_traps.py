"""Loops that a careless edit gets wrong: each edit is right under the sanitizers, or is refused with its reason."""

import tracemalloc

import pytest
from rewriter.workbench import CASES, SANITIZE, Workbench

from looppunch.rewriter.errors import Refused


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    return Workbench(tmp_path_factory.mktemp("traps"), (CASES / "traps.c").read_bytes(), "-fopenmp")


@pytest.mark.parametrize(
    ("case", "setting", "printed"),
    [
        ("padded_rows", "stride:0.5", "1 1 0 0 0 0 3 3 0 0 0 0"),
        ("list", "stride:0.5", "101"),
        ("ring", "stride:0.5", "7 5 3"),
        ("span", "once+fill", "7 7 7 7"),
        ("infinite", "stride:0.5+scale", "inf"),
        ("falling", "stride:0.5+scale", "-17"),
        ("signed_cells", "stride:0.5+scale", "-20 -20"),
        ("triangle", "drop-last:0.5", "1 0 0 1 0 0 1 1 0"),
    ],
)
def test_the_edit_is_right(bench, case, setting, printed):
    assert f"{case}: {printed}\n" in bench.output(
        bench.edit(setting, [case]), *SANITIZE, "-w", "-Wl,--no-as-needed", "-lm"
    )


@pytest.mark.parametrize(
    ("case", "setting", "reason"),
    [
        ("flushed", "stride:0.5", "a call or another pointer may set it"),
        ("wiped", "stride:0.5+fill", "frees memory"),
        ("checked", "drop-last:0.5+fill", "may not return"),
        ("guarded", "drop-last:0.5+fill", "not in this unit"),
        ("convolved", "stride:0.5+fill", "each iteration's own"),
        ("copied_floats", "stride:0.5+fill", "no store of numbers"),
        ("shadowed", "stride:0.5+fill", "no store of numbers"),
        ("backwards", "stride:0.5+fill", "no store of numbers"),
        ("tasks", "stride:0.5+fill", "inner construct"),
        ("freed", "stride:0.5+reuse", "allocates memory"),
        ("stateful", "stride:0.5+reuse", "global or static"),
        ("constant", "stride:0.5+reuse", "more than numbers"),
        ("locked", "stride:0.5+scale", "other threads"),
        ("atomic", "stride:0.5+scale", "not a plain number"),
        ("team", "stride:0.5+scale", "every thread of a team"),
        ("scanned", "stride:0.5", "inscan"),
        ("ordered", "stride:0.5", "ordered"),
        ("quoted", "stride:0.5", "makes a string"),
    ],
)
def test_the_edit_is_refused(bench, case, setting, reason):
    with pytest.raises(Refused, match=reason):
        bench.edit(setting, [case])


def test_a_hint_from_a_call_does_not_stand_in_the_way_of_a_stride(bench):
    assert "stride" in bench.cases["hinted"].strategies


def test_a_withdrawn_repair_is_read_but_gives_the_upgrade_step(bench):
    [edit] = bench.perforations("stride:0.5+adapt:0.1", ["span"])
    assert edit.setting == "stride:0.5+adapt:0.1" and "withdrawn" in edit.describe()
    with pytest.raises(Refused, match=r"\+adapt has been withdrawn: write \+fill"):
        bench.catalog.check(edit)


def test_two_fills_compose_where_a_deeper_loops_counter_is_declared_at_the_top(tmp_path):
    text = """void blur(float *out, const float *in, int w, int h) { int x, y, k;
        for (y = 0; y < h; y++) /* case: rows */
            for (x = 0; x < w; x++) { /* case: columns */
                float sum = 0;
                for (k = 0; k < 8; k++) sum += in[y * w + x + k];
                out[y * w + x] = sum;
            }
    }"""
    bench = Workbench(tmp_path, text)
    assert bench.cases["rows"].shape.bookkeeping == () and bench.edit("stride:0.5+fill", ["rows", "columns"])


def test_a_deep_nest_is_analysed_in_little_memory(tmp_path):
    loops = "".join(f"for (int d{n} = 0; d{n} < 3; d{n}++)\n" for n in range(20))
    index = " + ".join(f"d{n}" for n in range(20))
    catalog = Workbench(tmp_path, f"void dice(float *ways) {{\n{loops}ways[{index}] += 1; }}\n").catalog
    tracemalloc.start()
    repairs = [loop.repairs for loop in catalog.loops.values()]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert repairs == [()] * 19 + [("fill", "fill-nearest")] and peak < 20e6
