"""`patience`, on searches of several shapes through the same costs."""

from pathlib import Path

import pytest
from rewriter.workbench import SANITIZE, STRICT, Workbench, records, run

from looppunch.rewriter.applied import read_applied
from looppunch.rewriter.errors import Refused
from looppunch.rewriter.levels import levels
from looppunch.rewriter.switchable import switchable

COSTS = [50, 40, 45, 30, 30, 35, 20, 25, 26, 27, 10, 11, 12, 13]
TRIED = {1: 3, 2: 6, 3: 10, 4: 14}  # by patience
MATHS = ("-Wl,--no-as-needed", "-lm")
LOOP = "for (i = 0; i < n; i++)"
KEEP = "if (v[i] < best) best = v[i];"
REFUSALS = {
    f"best = 0; {LOOP} best += v[i];": "keeps no running minimum",
    f"best = 0; {LOOP} {{ {KEEP} if (v[i] == 7) best = 0; }}": "keeps no running minimum",
    f"best = 0; {LOOP} {{ {KEEP} if (v[i] > n) n = v[i]; }}": "more than one",
    f"{LOOP} if (v[i] < *v) *v = v[i];": "not a plain local variable",
    f"{LOOP} if (i == 0 || v[i] < best) best = v[i];": "may not be set",
    f"if (n) best = 9; {LOOP} {KEEP}": "may not be set",
    f"if (n) goto on; best = 9; on: n++; {LOOP} {KEEP}": "may not be set",
    f"switch (n) {{ case 0: {{ best = 9; case 1: {LOOP} {KEEP} }} }}": "may not be set",
    f"best = 9; {LOOP} {KEEP} best += i;": "may be read afterwards",
    f"best = 9; {LOOP} {{ {KEEP} v++; }}": "advances a position",
    f"best = 9; for (i = 0;; i++) {{ {KEEP} if (!v[i]) return i; }}": "no condition and no break",
    f'best = 9; _Pragma("omp parallel for reduction(min: best)") {LOOP} {KEEP}': "OpenMP",
}


@pytest.fixture(scope="module")
def searches(tmp_path_factory):
    return Workbench(tmp_path_factory.mktemp("searches"), Path(__file__).with_name("searches.c").read_bytes())


def expected(searches, patience):
    tried = COSTS[: TRIED[patience]]
    return {name: (list(map(str, tried)), str(min(tried))) for name in searches.cases}


def found(output):
    return {name: (tried, least) for name, tried, least in records(output)}


@pytest.mark.parametrize(("patience", "compiler"), [(1, "gcc"), (2, "clang"), (3, "gcc")])
def test_a_search_ends_after_so_many_tries_with_no_gain(searches, patience, compiler):
    flags = (*SANITIZE * (compiler == "gcc"), *STRICT, "-Wfloat-equal", *MATHS)
    output = searches.output(searches.edit(f"patience:{patience}", list(searches.cases)), *flags, compiler=compiler)
    assert found(output) == expected(searches, patience)


def test_the_switchable_binary_and_levels_end_it_at_the_same_try(searches):
    switch = switchable(searches.catalog, [loop.id for loop in searches.cases.values()])
    program = searches.build(switch.files, *STRICT, *MATHS)
    variants = [searches.perforations(f"patience:{patience}") for patience in TRIED]
    leveled = searches.build(levels(searches.catalog, variants), *MATHS)
    for patience, variant in zip(TRIED, variants, strict=True):
        assert found(run(program, **switch.environment(variant))) == expected(searches, patience)
        assert found(run(leveled, LOOPPUNCH_LEVEL=str(patience))) == expected(searches, patience)
    others = searches.perforations("stride:0.5")
    assert run(program, **switch.environment(others)) == searches.output(searches.edit("stride:0.5"), *MATHS)


def test_an_edit_can_be_switched_off_set_and_taken_out(searches):
    edited = searches.edit("patience:1")
    assert searches.output(edited, "-DLOOPPUNCH_OFF", *STRICT, *MATHS) == searches.output({}, *MATHS)
    applied = read_applied("main.c", edited["main.c"].replace(b" 1 /* ", b" 3 /* "))
    assert applied.original == searches.files["main.c"]
    assert list(applied.perforations) == searches.perforations("patience:3")


def test_each_refusal_says_what_stands_in_the_way(tmp_path):
    functions = (
        f"int f{number}(int *v, int n) {{ int i, best; {text} return best; }} /* case: f{number} */\n"
        for number, text in enumerate(REFUSALS)
    )
    bench = Workbench(tmp_path, "".join(functions), "-fopenmp")
    for number, reason in enumerate(REFUSALS.values()):
        with pytest.raises(Refused, match=reason):
            bench.edit("patience:2", [f"f{number}"])
