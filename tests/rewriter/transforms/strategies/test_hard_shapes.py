"""Shapes beyond the 21: advances in odd places, extreme indices, labels, and macros of every kind."""

import pytest
from rewriter.workbench import CASES, SANITIZE, STRICT, Workbench

CENTRED = ["trim:0.6", "trim2:0.5", "centred:0.75"]
UNCOUNTED = {
    "meeting",
    "float_counter",
    "global_index",
    "list_in_body",
    "shifting",
    "under_labels",
    "else_inside",
    "list_macro",
    "comma_in_argument",
    "macro_body",
    "recursive",
}


@pytest.fixture(scope="module")
def shapes(tmp_path_factory):
    return Workbench(tmp_path_factory.mktemp("shapes"), (CASES / "hard_shapes.c").read_bytes(), "-std=c99")


def test_every_shape_takes_a_stride_and_only_those_without_a_count_lack_the_drops(shapes):
    assert len(shapes.cases) == shapes.files["main.c"].count(b"case: ")
    assert [name for name, loop in shapes.cases.items() if "stride" not in loop.strategies] == []
    assert {name for name, loop in shapes.cases.items() if "drop-last" not in loop.strategies} == UNCOUNTED


@pytest.mark.parametrize(
    "setting",
    [
        "stride:1/3",
        "stride:0.5",
        "stride:0.875",
        "once",
        "cap:3",
        "drop-first:0.6",
        "drop-last:0.5",
        "random:0.5",
        *CENTRED,
    ],
)
def test_every_shape_is_thinned_rightly(shapes, setting):
    shapes.check(setting, *SANITIZE, *STRICT)


@pytest.mark.parametrize(
    "setting", ["stride:0.25", "stride:0.75", "once", "drop-first:0.5", "drop-last:0.5", "random:0.5", "trim2:0.5"]
)
def test_clang_agrees_and_has_no_warning(shapes, setting):
    shapes.check(setting, *STRICT, compiler="clang")
