"""The 21 shapes of loop_forms.c, each of which prints its own oracle."""

import pytest
from rewriter.workbench import CASES, SANITIZE, STRICT, Workbench, records, thinned

PAPER = ["stride:0.25", "stride:0.5", "stride:0.75", "once"]
OTHERS = ["stride:63/64", "drop-first:0.5", "drop-last:0.75", "drop-last:63/64", "random:0.5", "cap:4"]
CENTRED = ["trim:0.5", "trim2:0.4", "centred:2/3"]


@pytest.fixture(scope="module")
def forms(tmp_path_factory):
    return Workbench(tmp_path_factory.mktemp("forms"), (CASES / "loop_forms.c").read_bytes(), "-fopenmp")


def test_all_21_shapes_take_the_papers_strategies(forms):
    assert len(forms.cases) == 21
    assert all({"stride", "once"} <= set(loop.strategies) for loop in forms.cases.values())


def test_only_shapes_without_a_count_lack_the_drops(forms):
    lacking = {name for name, loop in forms.cases.items() if "drop-last" not in loop.strategies}
    assert lacking == {"doubling", "linked_list", "call_in_condition"}


@pytest.mark.parametrize("setting", PAPER + OTHERS + CENTRED)
def test_every_shape_is_thinned_rightly_under_sanitizers_and_without_warnings(forms, setting):
    forms.check(setting, *SANITIZE, *STRICT)


@pytest.mark.parametrize(
    "setting", ["stride:0.25", "stride:0.5", "once", "drop-first:0.5", "drop-last:0.5", "random:0.9", "trim2:0.4"]
)
def test_looppunch_off_gives_back_the_exact_program(forms, setting):
    assert forms.output(forms.edit(setting), "-DLOOPPUNCH_OFF", *STRICT) == forms.output({})


def test_each_stride_macro_can_be_set_from_the_command_line(forms):
    defines = [f"-DLOOPPUNCH_STRIDE_MAIN_{loop.line}=3" for loop in forms.cases.values()]
    expected = [(name, thinned(values, "stride:2/3"), state) for name, values, state in records(forms.output({}))]
    assert records(forms.output(forms.edit("stride:0.5"), *defines, *SANITIZE)) == expected


def test_a_stride_of_zero_does_not_compile(forms):
    with pytest.raises(AssertionError, match=r"(?s)division by zero.*1 to 65536"):
        forms.build(forms.edit("stride:0.5"), f"-DLOOPPUNCH_STRIDE_MAIN_{forms.cases['upward'].line}=0")


def test_counted_loops_get_a_real_stride_and_no_continue(forms):
    counted = [name for name, loop in forms.cases.items() if loop.counted and name not in ("do_while", "openmp")]
    for setting in ("stride:0.25", "stride:0.5", "drop-last:0.5", "drop-first:0.5", *CENTRED):
        assert forms.edit(setting, counted)["main.c"].count(b"continue") == forms.files["main.c"].count(b"continue")
