"""The switchable binary and trees with levels must do just what the static variants do."""

import subprocess

import pytest
from rewriter.workbench import CASES, SANITIZE, STRICT, Workbench, run

from looppunch.rewriter.edit import rewrite
from looppunch.rewriter.levels import levels
from looppunch.rewriter.switchable import switchable

SETTINGS = ["stride:0.25", "stride:0.75", "once", "cap:3", "drop-first:0.5", "drop-last:2/3", "random:0.5"]
SETTINGS += ["trim:0.5", "trim2:0.3", "centred:2/3"]

SHARED = {
    "sum.h": """#ifndef SUM_H
#define SUM_H
#define EACH(i, n) for (i = 0; i < (n); i++) /* case: header */
static long sum(int n) {
    long s = 0;
    int i, j;
    for (i = 0; i < n; i++) { /* case: outer */
        for (j = 0; j < n; j++) { /* case: inner */
            if (j == 5) goto next;
            if (i == 8) return s;
            s = 3 * s % 1000003 + i * j;
        }
    next:;
    }
    return s;
}
#endif
""",
    "other.c": '#include "sum.h"\nlong other(void);\nlong other(void) { return sum(4); }\n',
    "main.c": """#include <stdio.h>
#include "sum.h"
long other(void);
int main(void) {
    int i;
    printf("%ld %ld", sum(10), other());
    EACH(i, 9) printf(" %d", i);
    for (i = 0; i < 7; i++) { /* case: stateful */
        static int calls;
        printf(" %d:%d", i, ++calls);
    }
#ifdef SWITCH
    looppunch_set_level(SWITCH);
    printf("\\n%d %ld", looppunch_level(), other());
#endif
    return 0;
}
""",
}


@pytest.fixture(scope="module")
def forms(tmp_path_factory):
    return Workbench(tmp_path_factory.mktemp("forms"), (CASES / "loop_forms.c").read_bytes(), "-fopenmp")


@pytest.fixture(scope="module")
def static(forms):
    return {setting: forms.output(forms.edit(setting)) for setting in SETTINGS}


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    return Workbench(tmp_path_factory.mktemp("shared"), SHARED, "-std=c99")


def test_the_switchable_binary_imitates_every_strategy_on_every_shape(forms, static):
    switch = switchable(forms.catalog, [loop.id for loop in forms.cases.values()])
    program = forms.build(switch.files, *SANITIZE, *STRICT)
    assert run(program) == forms.output({})
    for setting in SETTINGS:
        assert run(program, **switch.environment(forms.perforations(setting))) == static[setting], setting


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_the_switchable_binary_keeps_the_oracle_of_harder_shapes_with_every_loop_listed(tmp_path, compiler):
    shapes = Workbench(tmp_path, (CASES / "hard_shapes.c").read_bytes(), "-std=c99")
    switch = switchable(shapes.catalog, [loop.id for loop in shapes.catalog.targets.values()])
    program = shapes.build(
        switch.files, "-fsanitize=undefined", "-fsanitize-undefined-trap-on-error", *STRICT, compiler=compiler
    )
    assert run(program) == shapes.output({})
    for setting in SETTINGS:
        assert run(program, **switch.environment(shapes.perforations(setting))) == shapes.output(
            shapes.edit(setting)
        ), setting


def test_each_level_is_its_variant_and_level_zero_is_exact(forms, static):
    program = forms.build(levels(forms.catalog, [forms.perforations(setting) for setting in SETTINGS]), *STRICT)
    assert run(program) == run(program, LOOPPUNCH_LEVEL="0") == forms.output({})
    for level, setting in enumerate(SETTINGS, 1):
        assert run(program, LOOPPUNCH_LEVEL=str(level)) == static[setting], setting


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_counts_are_summed_over_units_and_survive_a_return_from_the_loop(shared, tmp_path, compiler):
    switch = switchable(shared.catalog, [loop.id for loop in shared.catalog.targets.values()])
    program = shared.build(switch.files, "-O2", *STRICT, compiler=compiler)
    perforations = shared.perforations("stride:0.5", ["outer", "header"])
    output = run(program, LOOPPUNCH_COUNTS=str(tmp_path / "counts"), **switch.environment(perforations))
    assert output == shared.output(rewrite(shared.catalog, perforations))
    counts = switch.read_counts((tmp_path / "counts").read_text())
    assert {name: counts[loop.id] for name, loop in shared.cases.items()} == {
        "outer": (2, 5 + 2),
        "inner": (7, 4 * 6 + 1 + 2 * 4),
        "header": (1, 5),
        "stateful": (1, 7),
    }


def test_a_variant_that_the_binary_cannot_imitate_has_no_environment(shared):
    switch = switchable(shared.catalog, [shared.cases["outer"].id])
    assert switch.environment(shared.perforations("once", ["inner"])) is None
    assert switch.environment([]) == {}


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_levels_hold_nested_loops_labels_header_macros_and_static_variables(shared, compiler):
    variants = [
        shared.perforations("stride:0.5"),
        shared.perforations("drop-first:0.5", ["inner", "header"]),
        shared.perforations("stride:0.5", ["outer"]) + shared.perforations("drop-last:0.5", ["stateful"]),
    ]
    program = shared.build(levels(shared.catalog, variants), *STRICT, compiler=compiler)
    for level, variant in enumerate([[], *variants]):
        assert run(program, LOOPPUNCH_LEVEL=str(level)) == shared.output(rewrite(shared.catalog, variant))


def test_a_call_changes_the_level_in_every_unit_and_a_bad_level_runs_exactly(shared):
    variant = shared.perforations("stride:0.5", ["inner"])
    program = shared.build(levels(shared.catalog, [variant]), "-DSWITCH=7")
    exact, perforated = shared.output({}), shared.output(rewrite(shared.catalog, variant))
    assert run(program) == f"{exact}\n1 {perforated.split()[1]}"
    done = subprocess.run([program], env={"LOOPPUNCH_LEVEL": "2"}, capture_output=True, text=True)
    assert done.stdout.startswith(exact) and "LOOPPUNCH_LEVEL=2 is not from 0 to 1" in done.stderr
