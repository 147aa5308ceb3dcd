"""`trim`, `trim2` and `centred`, on windows whose taps move pointers."""

from pathlib import Path

import pytest
from rewriter.workbench import SANITIZE, STRICT, Workbench, run

from looppunch.driver.search.space import ladders_of
from looppunch.rewriter.applied import read_applied
from looppunch.rewriter.errors import Refused, SpecError
from looppunch.rewriter.switchable import switchable
from looppunch.rewriter.transforms.registry import STRATEGIES
from looppunch.rewriter.transforms.spec import parse_spec

SETTINGS = ["trim:2/3", "trim2:0.1", "trim2:2/3", "centred:2/3"]
SUM = """#include <stdio.h>
int main(void) {
    int weights[15], *weight = weights, x, sum = 0;
    for (x = 0; x < 15; x++) weights[x] = x;
    for (x = -7; x <= 7; x++) /* case: taps */
        sum += *weight++ * 2;
    printf("%d", sum);
    return 0;
}
"""
WINDOWS = (
    "for (x = -r; x <= r; x++) use(x);",
    "for (x = r; x >= -r; x--) use(x);",
    "for (x = -8; x < 8; x++) use(x);",
    "for (x = c - r; x < r + c + 1; x++) use(x);",
    "int low = c - r < 0 ? 0 : c - r, high = c + r; for (x = low; x <= high; x++) use(x);",
    "for (x = 0; x < 2 * r + 1; x++) c += w[x] * w[x + r];",
    "for (x = 0; x < 9; x++) c += w[x] * w[x + r];",
)
OTHERS = (
    "for (x = 0; x < r; x++) c += w[x] * w[x + r];",
    "for (x = 0; x < 8; x++) c += w[x] * w[x + r];",
    "for (x = 0; x < 9; x++) w[x] += r * c;",
    "for (x = -1; x < r; x++) use(x);",
    "for (x = c - 1; x < r + 1; x++) use(x);",
)


@pytest.fixture(scope="module")
def windows(tmp_path_factory):
    return Workbench(tmp_path_factory.mktemp("windows"), Path(__file__).with_name("windows.c").read_bytes(), "-std=c89")


@pytest.fixture(scope="module")
def taps(tmp_path_factory):
    return Workbench(tmp_path_factory.mktemp("taps"), SUM)


@pytest.mark.parametrize("setting", [*SETTINGS, "stride:2/3", "drop-first:0.5"])
def test_pointers_follow_the_samples_at_every_radius_and_no_skipped_iteration_is_visited(windows, setting):
    windows.check(setting, *SANITIZE, *STRICT)
    assert b"continue" not in windows.edit(setting)["main.c"]


@pytest.mark.parametrize("setting", SETTINGS[2:])
def test_an_empty_window_does_not_move_a_null_pointer(windows, setting):
    windows.check(setting, "-fsanitize=undefined", "-fsanitize-undefined-trap-on-error", *STRICT, compiler="clang")


def test_the_switchable_binary_takes_the_same_samples(windows):
    switch = switchable(windows.catalog, [loop.id for loop in windows.cases.values()])
    program = windows.build(switch.files)
    for setting in SETTINGS:
        environment = switch.environment(windows.perforations(setting))
        assert run(program, **environment) == windows.output(windows.edit(setting)), setting


@pytest.mark.parametrize("setting", SETTINGS)
def test_an_edit_can_be_switched_off_and_taken_out(windows, setting):
    edited = windows.edit(setting)
    assert windows.output(edited, "-DLOOPPUNCH_OFF", *STRICT) == windows.output({})
    applied = read_applied("main.c", edited["main.c"])
    assert applied.original == windows.files["main.c"]
    assert list(applied.perforations) == windows.perforations(setting)


def test_a_trim_of_nothing_leaves_trim2_a_centred_stride(taps):
    edited = taps.edit("trim2:2/3")["main.c"].replace(b"DROP_MAIN_5 2", b"DROP_MAIN_5 0")
    assert list(read_applied("main.c", edited).perforations) == taps.perforations("centred:0.5")
    assert taps.output({"main.c": edited}) == taps.output(taps.edit("centred:0.5"))


@pytest.mark.parametrize("strategy", ["trim:2/3", "trim2:2/3", "centred:0.75"])
def test_a_scaled_sum_of_a_ramp_is_exact_since_the_samples_are_symmetric(taps, strategy):
    assert taps.output(taps.edit(f"{strategy}+scale"), *STRICT) == taps.output({}) != taps.output(taps.edit(strategy))


def test_a_trim_moves_both_ends_of_the_header(taps):
    assert b"for (x = (-7) + looppunch_edge_5; x <= 7 - looppunch_edge_5; x++)" in taps.edit("trim:2/3")["main.c"]


def test_the_ladders_of_a_window_have_each_radius_and_spacing(taps):
    target = taps.cases["taps"]
    ladders = ladders_of(target.id, [offer for offer in target.offers if not offer.repairs], 15)
    runs = {ladder.rungs[0].strategy: [round(15 * kept) for kept in ladder.kept] for ladder in ladders}
    assert (runs["trim"], runs["trim2"], runs["centred"]) == ([13, 11, 9, 7, 5, 3, 1], [7, 5, 3], [7, 5, 3])


def test_only_a_window_is_worth_a_search(tmp_path):
    functions = (f"int f{n}(int x, int r, int c, int *w) {{ {s} return c; }}\n" for n, s in enumerate(WINDOWS + OTHERS))
    bench = Workbench(tmp_path, "void use(int);\n" + "".join(functions))
    shapes = zip(WINDOWS + OTHERS, map(bench.catalog.shape, bench.catalog.targets), strict=True)
    assert tuple(loop for loop, shape in shapes if STRATEGIES["trim"].is_promising(shape)) == WINDOWS


def test_a_loop_with_no_count_has_no_middle(tmp_path):
    bench = Workbench(tmp_path, "void use(int);\nvoid f(int n) { for (; n; n /= 2) use(n); } /* case: halving */\n")
    with pytest.raises(Refused, match="not known on entry"):
        bench.edit("trim:0.5", ["halving"])


def test_a_centred_stride_runs_one_in_n():
    with pytest.raises(SpecError, match="1 - 1/n"):
        parse_spec("a.c:1=centred:0.25")
