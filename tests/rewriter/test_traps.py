"""Loops that a careless edit gets wrong: each edit is right under the sanitizers, or is refused with its reason."""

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
        ("backwards", "stride:0.5+fill", "0 0 4 4 8 8"),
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
        ("checked", "drop-last:0.5+fill", "may end early"),
        ("guarded", "drop-last:0.5+fill", "may end early"),
        ("convolved", "stride:0.5+fill", "may overlap"),
        ("copied_floats", "stride:0.5+fill", "no store that"),
        ("shadowed", "stride:0.5+fill", "no store that"),
        ("tasks", "stride:0.5+fill", "other threads"),
        ("freed", "stride:0.5+reuse", "freed twice"),
        ("stateful", "stride:0.5+reuse", "global or static"),
        ("constant", "stride:0.5+reuse", "cannot be copied"),
        ("locked", "stride:0.5+scale", "other threads may add"),
        ("atomic", "stride:0.5+scale", "no place that it only adds to"),
        ("team", "stride:0.5+scale", "every thread of a team"),
        ("scanned", "stride:0.5", "inscan"),
        ("ordered", "stride:0.5", "ordered"),
        ("quoted", "stride:0.5", "makes a string"),
    ],
)
def test_the_edit_is_refused(bench, case, setting, reason):
    with pytest.raises(Refused, match=reason):
        bench.edit(setting, [case])


def test_a_hint_from_a_call_and_a_call_that_guards_no_store_do_not_stand_in_the_way(bench):
    assert "stride" in bench.cases["hinted"].strategies and "fill" in bench.cases["hinted"].repairs
