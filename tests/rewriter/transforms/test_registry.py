"""The registry is the one list of transformations: the manual follows it, and a strategy can join it from outside."""

import re
from pathlib import Path

import pytest
from rewriter.workbench import STRICT, Workbench
from support import COUNTED_CONFIG, TESTS, small_project

import looppunch
from looppunch.rewriter.levels import levels
from looppunch.rewriter.switchable import switchable
from looppunch.rewriter.transforms.registry import REPAIRS, STRATEGIES, register
from looppunch.rewriter.transforms.strategy import Strategy

# Only the first three of every eight iterations count, a pattern that no strategy of the package follows.
WEIGHTS = """#include <math.h>
#include <stdio.h>
int main(void) {
    double sum = 0;
    for (int i = 0; i < 16000; i++) { /* case: weights */
        double term = 2 + sin(i) * cos(i);
        sum += term * (i % 8 < 3);
    }
    printf("%.9f\\n", sum);
    return 0;
}
"""


class FirstOfEach(Strategy):
    name = "first-of-each"
    summary = "the first ⌈(1 − R)·8⌉ of every 8"
    description = "skips the last {percent} of every 8 iterations"
    template = str(Path(__file__).with_name("first_of_each.c.j2"))


@pytest.fixture
def registered():
    register(FirstOfEach())
    yield
    del STRATEGIES[FirstOfEach.name]


def test_a_strategy_from_outside_is_listed_shown_and_tuned(tmp_path, request):
    root = small_project(tmp_path, WEIGHTS, COUNTED_CONFIG + "[accuracy]\nbound = 1e-9\n")
    assert "first-of-each" not in looppunch.loops(root=root).loops[0].strategies
    request.getfixturevalue("registered")
    assert "first-of-each" in looppunch.loops(root=root).loops[0].strategies
    assert b"% 8 >= LOOPPUNCH_RUN_MAIN_5" in looppunch.diff(loops=["main.c:5=first-of-each:5/8"], root=root)
    result = looppunch.tune(root=root)
    (best,) = (variant for variant in result.variants if variant.id == result.best)
    assert best.perforations == ["main.c:5=first-of-each:0.625"]
    assert best.error == 0 and best.speedup > 1.5


def test_only_static_edits_hold_a_strategy_with_no_runtime_rule(tmp_path, registered):
    bench = Workbench(tmp_path, WEIGHTS)
    variant, flags = bench.perforations("first-of-each:7/8+reuse"), ("-Wl,--no-as-needed", "-lm", *STRICT)
    tree = switchable(bench.catalog, [bench.cases["weights"].id])
    assert tree.environment(bench.perforations("stride:0.5")) and tree.environment(variant) is None
    exact = bench.output({}, *flags)
    assert bench.output(bench.edit("first-of-each:7/8"), *flags) != exact
    assert bench.output(bench.edit("first-of-each:7/8"), "-DLOOPPUNCH_OFF", *flags) == exact
    assert bench.output(levels(bench.catalog, [variant]), *flags) == exact


@pytest.mark.parametrize("name", ["stride", "fill", "a+b", "0.5"])
def test_a_name_that_a_spec_could_not_tell_apart_is_refused(name):
    with pytest.raises(ValueError, match=re.escape(name)):
        register(type("Named", (FirstOfEach,), {"name": name})())


@pytest.mark.parametrize(("page", "registry"), [("strategies.md", STRATEGIES), ("repairs.md", REPAIRS)])
def test_the_manual_has_the_registrys_table(page, registry):
    table = re.search(r"\| (?:strategy|repair) \|.*\n.*\n((?:\|.*\n)+)", (TESTS.parent / "docs" / page).read_text())
    rows = re.findall(r"\| `\+?([a-z0-9-]+)(?::R)?` \| (.*?) \|", table[1])
    assert rows == [(name, each.summary) for name, each in registry.items()]
