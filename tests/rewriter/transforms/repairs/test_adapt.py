"""`+adapt` against the manual's definition, worked out from the original program's output."""

import math
import subprocess
from fractions import Fraction
from pathlib import Path

import pytest
from rewriter.workbench import SANITIZE, STRICT, Workbench, run

from looppunch.driver.search.space import ladders_of, singles_of
from looppunch.rewriter.applied import read_applied
from looppunch.rewriter.edit import rewrite
from looppunch.rewriter.errors import Refused, SpecError
from looppunch.rewriter.levels import levels
from looppunch.rewriter.switchable import switchable
from looppunch.rewriter.transforms.spec import parse_spec

WARNINGS = (*STRICT, "-Wshadow", "-Wconversion")
SETTINGS = ("stride:0.5+adapt:0", "stride:0.75+adapt:0.05", "stride:5/6+adapt:0.3", "stride:0.25+adapt:0.08")


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    made = Workbench(tmp_path_factory.mktemp("adapt"), Path(__file__).with_name("grids.c").read_text(), "-std=c89")
    made.exact, made.outer = made.output({}), [name for name in made.cases if name != "columns"]
    return made


def tables(output):
    for line in output.splitlines():
        name, *iterations = line.split("|")
        yield name.strip(), [[float(value) for value in cells.split()] for cells in iterations]


def gaps(setting, n):
    """Each iteration in the order of its pass, with the ends of its gap if it has two."""
    rate = parse_spec(f"a:1={setting}").rate
    by = rate.denominator
    if rate < 0.5:
        yield from ((k, None) for k in range(n) if k % by != by - 1)
        yield from ((k, (k - 1, k + 1) if k + 1 < n else None) for k in range(by - 1, n, by))
        return
    yield from ((k, None) for k in range(0, n, by))
    while by > 1:
        gap, by = by, 1 if by % 2 else by // 2
        for k in (k for k in range(0, n, by) if k % gap):
            yield k, (k - k % gap, k - k % gap + gap) if k - k % gap + gap < n else None


def between(setting, known, k, ends, is_whole):
    """The cells of iteration k if its neighbours agree, and otherwise None."""
    threshold = parse_spec(f"a:1={setting}").threshold
    pairs = [tuple(map(Fraction, pair)) for pair in zip(*(known[end] for end in ends), strict=True)] if ends else []
    if not pairs or any(abs(a - b) > threshold * abs(a + b) / 2 for a, b in pairs):
        return None
    values = [a + (b - a) * Fraction(k - ends[0], ends[1] - ends[0]) for a, b in pairs]
    return [math.floor(value + Fraction(1, 2)) if is_whole else float(value) for value in values]


def adapted(setting, exact, is_whole=True):
    known = {}
    for k, ends in gaps(setting, len(exact)):
        known[k] = between(setting, known, k, ends, is_whole) or exact[k]
    return [known[k] for k in range(len(exact))]


@pytest.mark.parametrize("setting", SETTINGS)
def test_an_iteration_is_interpolated_where_its_neighbours_agree_and_run_elsewhere(bench, setting):
    output, changed = bench.output(bench.edit(setting, bench.outer), *SANITIZE, *WARNINGS), set()
    for (name, exact), (_, actual) in zip(tables(bench.exact), tables(output), strict=True):
        if name.startswith("rows"):
            columns = [adapted(setting, [[value] for value in column]) for column in zip(*exact, strict=True)]
            expected = [[value for (value,) in row] for row in zip(*columns, strict=True)]
        else:
            expected = adapted(setting, exact, name not in ("plain", "carried", "members"))
        tolerance = 1 if name == "packed" and "5/6" in setting else 1e-4  # its weights go in steps of 1/256
        assert actual == [pytest.approx(cells, abs=tolerance) for cells in expected], (name, len(exact))
        changed |= {name} if actual != exact else set()
    assert changed == set(bench.outer) or setting.endswith(":0")


@pytest.mark.parametrize("setting", SETTINGS[1:])
def test_threads_give_what_one_thread_gives(bench, setting):
    edited = bench.edit(setting, ["threads", "rows_by_a_team"])
    assert run(bench.build(edited, "-fopenmp", *WARNINGS), OMP_NUM_THREADS="3") == bench.output(edited) != bench.exact


def test_a_nest_of_two_tries_the_neighbours_beside_an_element_and_then_those_above_and_below(bench):
    down, across = "stride:0.75+adapt:0.04", "stride:0.5+adapt:0.01"
    chosen = [*bench.perforations(down, ["rows"]), *bench.perforations(across, ["columns"])]
    output = bench.output(rewrite(bench.catalog, chosen), *SANITIZE, *WARNINGS)
    for (name, exact), (_, actual) in zip(tables(bench.exact), tables(output), strict=True):
        n, image = len(exact), {}
        for y, rows in gaps(down, n) if name == "rows" else ():
            row = image[y] = {}
            for x, columns in gaps(across, n):
                above = {end: image[end][x] for end in rows or ()}
                row[x] = between(across, row, x, columns, True) or between(down, above, y, rows, True) or [exact[y][x]]
        assert actual == ([[image[y][x][0] for x in range(n)] for y in range(n)] if image else exact)
    tree = switchable(bench.catalog, [each.target for each in chosen])
    assert run(bench.build(tree.files), **tree.environment(chosen)) == output


@pytest.mark.parametrize(("setting", "compiler"), [(SETTINGS[1], "gcc"), (SETTINGS[3], "clang")])
def test_it_is_exact_when_switched_off_and_can_be_taken_out(bench, setting, compiler):
    edited = bench.edit(setting, list(bench.cases))
    assert bench.output(edited, "-DLOOPPUNCH_OFF", "-O2", *WARNINGS, compiler=compiler) == bench.exact
    applied = read_applied("main.c", edited["main.c"])
    assert applied.original == bench.files["main.c"]
    assert list(applied.perforations) == bench.perforations(setting, list(bench.cases))


def test_a_threshold_that_is_changed_in_the_patched_file_is_read_back(bench):
    edited, tag = bench.edit(SETTINGS[1], ["plain"])["main.c"], bench.cases["plain"].tag
    old = f"THRESHOLD_{tag} 50 ".encode()
    (found,) = read_applied("main.c", edited.replace(old, old.replace(b" 50", b" 125"))).perforations
    assert found.setting == "stride:0.75+adapt:0.125"
    with pytest.raises(Refused, match="cannot be read as a threshold"):
        read_applied("main.c", edited.replace(old, old.replace(b" 50", b" 5000")))


def test_the_trees_that_choose_at_run_time_print_what_the_static_edit_does(bench):
    tree = switchable(bench.catalog, [loop.id for loop in bench.cases.values()])
    program = bench.build(tree.files, "-std=gnu99")
    assert run(program) == bench.exact
    for setting in ("stride:0.75+adapt:0.1", "drop-first:0.5+fill"):
        chosen = bench.perforations(setting, [n for n in bench.outer if "adapt" in setting or "team" not in n])
        static = bench.build(rewrite(bench.catalog, chosen), "-g")
        assert run(program, **tree.environment(chosen)) == run(static)
    chosen = bench.perforations(SETTINGS[1], bench.outer)
    static = bench.build(rewrite(bench.catalog, chosen))
    assert run(bench.build(levels(bench.catalog, [chosen]), "-std=gnu99"), LOOPPUNCH_LEVEL="1") == run(static)
    assert subprocess.run(["valgrind", "-q", "--error-exitcode=9", static], capture_output=True).returncode == 0


@pytest.mark.parametrize(
    ("edited", "counted", "table"), [("plain",) * 3, ("threads",) * 3, ("rows", "columns", "rows")]
)
def test_the_switchable_binary_counts_only_the_iterations_that_run(bench, tmp_path, edited, counted, table):
    setting, counts, ran = "stride:0.5+adapt:0.05", tmp_path / "counts", 0
    tree = switchable(bench.catalog, [bench.cases[name].id for name in (edited, counted)])
    switches = tree.environment(bench.perforations(setting, [edited]))
    run(bench.build(tree.files), LOOPPUNCH_COUNTS=str(counts), **switches)
    for exact in (cells for name, cells in tables(bench.exact) if name == table):
        for column in ([[value] for value in column] for column in zip(*exact, strict=True)):
            ran += sum(not between(setting, column, k, ends, False) for k, ends in gaps(setting, len(column)))
    assert tree.read_counts(counts.read_text())[bench.cases[counted].id][1] == ran


def test_the_searches_climb_through_strides_and_thresholds(bench):
    loop = bench.cases["plain"]
    (ladder,) = (each for each in ladders_of(loop.id, loop.offers, 500) if each.rungs[0].repairs == ("adapt",))
    settings = [(rung.rate, rung.threshold) for rung in ladder.rungs]
    assert settings == sorted(settings) and len({threshold for _, threshold in settings}) > 4
    assert any(each.threshold for each in singles_of(loop.id, loop.offers, 500, paper=False))
    assert not any(each.rungs[0].threshold is not None for each in ladders_of(loop.id, loop.offers, 5))


def test_a_spec_gives_the_threshold():
    assert str(parse_spec("a.c:1=0.5+adapt")) == "a.c:1=stride:0.5+adapt:0.05"
    assert str(parse_spec("a.c:1=0.5+adapt:1/8")) == "a.c:1=stride:0.5+adapt:0.125"
    assert parse_spec("a.c:1=0.5+adapt:0").threshold == 0
    for wrong in ("adapt:2", "adapt:0.0001", "adapt:", "adapt:x", "adapt:1/0", "fill:0.1", "adapt:0.1+adapt:0.2"):
        with pytest.raises(SpecError, match="threshold"):
            parse_spec(f"a.c:1=0.5+{wrong}")


ORDERED = """#include <stdio.h>
#include <stdlib.h>
struct image { int *data, *cache; };
int unseen(int), *shared, picture[99], calls;
void tell(int);
#define HARD(v) int s = 0; for (int r = 0; r < 99; r++) { if (s > 999) return s; s += r * (v) % 7 + r / 3; } return s
static int slow(int v) { HARD(v); }
static int draw(unsigned *seed) { *seed = *seed * 5 + 1; HARD(*seed); }
static int through_global(int v) { int *p = shared; *p += v; HARD(*p); }
static int counted(int v) { calls++; HARD(v); }
static int cached(const struct image *m, int v) { int *p = m->cache; p[v % 4] += v; HARD(p[0]); }
static int peek(const struct image *m, int v) { HARD(m->data[v - 1]); }
static int peek_global(int v) { HARD(picture[v - 1]); }
static int deep(int **p) { **p += 1; HARD(**p); }
int ordered(int n, int *out, struct image *m, const int *order, long *wide) {
    unsigned seed = 1;
    int i, last = 0, kept = 0, scratch[4] = {0}, *p = out;
    for (i = 1; i < n; i++) out[i] = slow(out[i - 1]); /* case: recurrence */
    for (i = 0; i < n; i++) { out[i] = slow(last); last = i; } /* case: previous */
    for (i = 0; i < n; i++) { if (order[i]) last = i; out[i] = slow(last); } /* case: sometimes_set */
    for (i = 0; i < n; i++) { kept = slow(i); out[i] = kept; } /* case: last_value */
    for (i = 0; i < n; i++) { out[i] = slow(i); last += out[i]; } /* case: sum */
    for (i = 0; i < n; i++) out[i] = draw(&seed); /* case: seed */
    for (i = 0; i < n; i++) out[i] = slow(rand()); /* case: library_state */
    for (i = 0; i < n; i++) out[i] = through_global(i); /* case: global_pointer */
    for (i = 0; i < n; i++) out[i] = counted(i); /* case: global */
    for (i = 0; i < n; i++) m->data[i] = cached(m, i); /* case: cache */
    for (i = 1; i < n; i++) m->data[i] = peek(m, i); /* case: read_by_callee */
    for (i = 1; i < n; i++) picture[i] = peek_global(i); /* case: global_read_by_callee */
    for (i = 0; i < n; i++) { int *q = shared; out[i] = deep(&q); } /* case: behind_a_local */
    for (i = 0; i < n; i++) { scratch[i % 4] = i; out[i] = slow(scratch[0]); } /* case: scratch */
    for (i = 0; i < n; i++) { static int t; t += i; out[i] = slow(t); } /* case: static */
    for (i = 0; i < n; i++) { out[i] = slow(i); if (out[i]) *p++ = i; } /* case: append */
    for (i = 0; i < n; i++) out[order[i]] = slow(i); /* case: scattered */
    for (i = 0; i < n; i++) out[i] = out[i + n / 2] = slow(i); /* case: distant */
    for (i = 0; i < n; i++) printf("%d", out[i] = slow(i)); /* case: printed */
    for (i = 0; i < n; i++) out[i] = unseen(i); /* case: unseen */
    for (i = 0; i < n; i++) { if (order[i]) break; out[i] = slow(i); } /* case: exit */
    for (i = 0; i < n; i++) wide[i] = slow(i); /* case: wide */
    for (i = 0; i < n; i++) out[i] = 2 * i; /* case: cheap */
    for (i = 0; i < n; i++) { /* case: row_with_a_sum */
        int total = 0;
        for (int x = 0; x < n; x++) out[i * n + x] = total += slow(x);
    }
    for (i = 0; i < n; i++) m->data[i] = slow(i); /* case: fits */
#pragma omp parallel for
    for (int y = 0; y < n; y++) {
        int *row = out + y * n;
        for (int x = 0; x < n; x++) row[x] = unseen(x); /* case: fits_under_openmp */
    }
#pragma omp parallel for
    for (int y = 0; y < n; y++) {
        tell(y);
        for (int x = 0; x < n; x++) out[y * n + x] = unseen(x); /* case: row_is_set_up */
    }
#pragma omp parallel for
    for (int y = 0; y < n; y++)
        for (int x = 0; x < n; x++) { tell(x); out[y * n + x] = unseen(x); } /* case: called_for_effect */
#pragma omp parallel for default(shared) num_threads(2)
    for (int y = 0; y < n; y++) { /* case: fits_with_a_progress_meter */
        for (int x = 0; x < n; x++) out[y * n + x] = unseen(x);
        if (y % 16 == 0) tell(y);
    }
#pragma omp for nowait
    for (i = 0; i < n; i++) out[i] = slow(i); /* case: no_barrier */
#pragma omp parallel for default(none) shared(out, n)
    for (i = 0; i < n; i++) out[i] = slow(i); /* case: listed_variables */
#pragma omp parallel for linear(p)
    for (i = 0; i < n; i++) *p++ = slow(i); /* case: linear */
#pragma omp taskloop nogroup
    for (i = 0; i < n; i++) out[i] = slow(i); /* case: tasks */
    return kept;
}
"""


def test_it_is_offered_only_where_the_order_is_shown_not_to_matter(tmp_path):
    cases = Workbench(tmp_path, ORDERED).cases
    assert len(cases) == 33
    fitting = ["fits", "fits_under_openmp", "fits_with_a_progress_meter"]
    assert [name for name, loop in cases.items() if "adapt" in loop.repairs] == fitting
    reasons = {name: loop.analysis.misfits.get("adapt") for name, loop in cases.items() if not name.startswith("fits")}
    assert [name for name, reason in reasons.items() if "costs too little" in reason] == ["cheap"]
    assert reasons["previous"].endswith(f"the `last` of an earlier iteration (line {cases['previous'].line})")
