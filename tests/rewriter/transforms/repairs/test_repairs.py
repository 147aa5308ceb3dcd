"""Every repair, on every shape, against an oracle worked out from the original program's output."""

import re
import subprocess
from pathlib import Path

import pytest
from rewriter.workbench import SANITIZE, STRICT, Workbench, run, thinned

from looppunch.rewriter.edit import rewrite
from looppunch.rewriter.switchable import switchable
from looppunch.rewriter.transforms.spec import parse_spec

SETTINGS = ("stride:0.75", "stride:0.25", "drop-first:0.5", "drop-last:0.75", "once", "random:0.5")
FLAGS = ("-std=c99", "-Wl,--no-as-needed", "-lm")
WARNINGS = (*STRICT, "-Wshadow")
FILES = {"fill": "fills.c", "fill-nearest": "fills.c", "scale": "sums.c", "reuse": "costly.c"}
KEPT = """#include <stdio.h>
int main(void) {
    for (int k = 0; k < 64; k++) printf("%d ", k); /* case: kept */
    return 0;
}
"""


class Bench(Workbench):
    def __init__(self, folder: Path, name: str):
        super().__init__(folder, (Path(__file__).parent / name).read_text(), FLAGS[0])
        self.flags = FLAGS
        self.exact = self.output({})

    def repaired(self, setting: str, repair: str):
        """Each case that takes the strategy must take the repair too."""
        uncounted = [name for name, loop in self.cases.items() if not loop.counted and setting == "once"]
        taking = [name for name, loop in self.cases.items() if setting.partition(":")[0] in loop.strategies]
        names = [name for name in taking if name not in uncounted]
        return names, self.perforations(f"{setting}+{repair}", names)


@pytest.fixture(scope="module")
def benches(tmp_path_factory):
    made = {name: Bench(tmp_path_factory.mktemp("repairs"), name) for name in set(FILES.values())}
    return {repair: made[name] for repair, name in FILES.items()}


@pytest.fixture(scope="module")
def kept(tmp_path_factory):
    """The iterations of n that a setting runs. A random sample is read from a loop that has no repair."""
    bench = Workbench(tmp_path_factory.mktemp("kept"), KEPT)
    sample = [int(k) for k in bench.output(bench.edit("random:0.5")).split()]
    return lambda setting, n: [k for k in sample if k < n] if "random" in setting else thinned(range(n), setting)


@pytest.fixture(scope="module")
def outputs(benches):
    """The names of the repaired cases, and what the program then prints under the sanitizers."""
    known = {}

    def output(setting, repair):
        if (setting, repair) not in known:
            bench = benches[repair]
            names, perforations = bench.repaired(setting, repair)
            known[setting, repair] = names, bench.output(rewrite(bench.catalog, perforations), *SANITIZE, *WARNINGS)
        return known[setting, repair]

    return output


def rows(output):
    for line in filter(None, output.splitlines()):
        name, *iterations = line.split("|")
        yield name.strip(), [[float(value) for value in cells.split()] for cells in iterations]


def filled(exact, ran, linear):
    """The cases store ramps, so between two computed iterations a linear fill gives the exact values."""
    inside = [k for k in range(len(exact)) if linear and ran[0] <= k <= ran[-1]]
    return [exact[k if k in inside else min(ran, key=lambda j: (abs(j - k), j))] for k in range(len(exact))]


@pytest.mark.parametrize("setting", SETTINGS)
@pytest.mark.parametrize("repair", ["fill", "fill-nearest"])
def test_skipped_stores_are_filled_from_their_neighbours(benches, outputs, kept, setting, repair):
    names, output = outputs(setting, repair)
    assert len(names) >= 17
    for (name, exact), (_, actual) in zip(rows(benches[repair].exact), rows(output), strict=True):
        linear = repair == "fill"
        expected = filled(exact, kept(setting, len(exact)), linear) if name in names else exact
        assert actual == [pytest.approx(cells, rel=1e-6, abs=1e-5) for cells in expected], (name, len(exact))


def test_two_nested_fills_compose(benches):
    bench = benches["fill"]
    lines = bench.files["main.c"].decode().splitlines()
    outer, inner = (
        next(n for n, line in enumerate(lines, 1) if f"/* {word} */" in line) for word in ("outer", "inner")
    )
    specs = [f"main.c:{outer}=stride:2/3+fill", f"main.c:{inner}=stride:0.75+fill"]
    output = bench.output(rewrite(bench.catalog, [parse_spec(spec) for spec in specs]), *SANITIZE, *WARNINGS)
    for image in (image for name, image in rows(output) if name == "nested"):
        n = len(image)
        assert image == [
            [6 * min(y, (n - 1) // 3 * 3) + 3 * min(x, (n - 1) // 4 * 4) for x in range(n)] for y in range(n)
        ]


@pytest.mark.parametrize("setting", SETTINGS)
def test_sums_are_extrapolated_by_the_true_ratio(benches, outputs, kept, setting):
    names, output = outputs(setting, "scale")
    assert len(names) >= 12
    for exact, line in zip(benches["scale"].exact.splitlines(), output.splitlines(), strict=True):
        label, *numbers = line.replace("|", "").split()
        if label == "same" or label.partition(".")[0] not in names:
            assert line == exact
            continue
        start, total, *terms = map(float, numbers)
        ran = kept(setting, len(terms))
        expected = start + sum(terms[k] for k in ran) * len(terms) / max(len(ran), 1)
        assert total == pytest.approx(expected, abs=0.5 if label.endswith("int") else 1e-3), line


@pytest.mark.parametrize("setting", SETTINGS)
def test_a_skipped_iteration_reuses_the_last_results_and_does_the_rest(benches, outputs, kept, setting):
    names, output = outputs(setting, "reuse")
    assert len(names) >= 8
    for (name, exact), (_, actual) in zip(rows(benches["reuse"].exact), rows(output), strict=True):
        ran = [0, *kept(setting, len(exact))] if name in names and name != "late" else range(len(exact))
        assert actual == [[k, *exact[max(j for j in ran if j <= k)][1:]] for k in range(len(exact))], name


@pytest.mark.parametrize("repair", FILES)
def test_a_repair_is_exact_when_switched_off_and_adds_no_warning_to_an_optimised_build(benches, repair):
    bench = benches[repair]
    for setting, compiler in (("stride:0.25", "gcc"), ("drop-first:0.5", "clang")):
        edited = rewrite(bench.catalog, bench.repaired(setting, repair)[1])
        assert bench.output(edited, "-DLOOPPUNCH_OFF", "-O1", *WARNINGS, compiler=compiler) == bench.exact


@pytest.mark.parametrize("repair", [*FILES, "fill+scale"])
def test_nothing_is_read_before_it_is_written(benches, repair):
    bench = benches[repair.rpartition("+")[2]]
    both = bench.perforations(f"stride:0.75+{repair}", ["with_fill"]) if "+" in repair else None
    program = bench.build(rewrite(bench.catalog, both or bench.repaired("stride:0.75", repair)[1]))
    command = ["env", *(["FILLED=1"] if both else []), "valgrind", "-q", "--error-exitcode=9", program]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("repair", FILES)
def test_the_switchable_binary_prints_what_the_static_edit_does(benches, outputs, repair):
    bench = benches[repair]
    tree = switchable(bench.catalog, [loop.id for loop in bench.cases.values()])
    program = bench.build(tree.files, *WARNINGS)
    assert run(program) == bench.exact
    for setting in SETTINGS:
        assert run(program, **tree.environment(bench.repaired(setting, repair)[1])) == outputs(setting, repair)[1]


def test_a_reused_iteration_is_not_counted_as_run(benches, tmp_path):
    bench, counts = benches["reuse"], tmp_path / "counts"
    loop = bench.cases["printed"].id
    tree = switchable(bench.catalog, [loop])
    switches = tree.environment([parse_spec(f"{loop}=stride:0.5+reuse")])
    run(bench.build(tree.files), LOOPPUNCH_COUNTS=str(counts), **switches)
    assert tree.read_counts(counts.read_text()) == {loop: (4, 0 + 1 + 1 + 7)}


UNFIT = """#include <stdio.h>
#include <stdlib.h>
static double slow(int n) { double s = 0; while (n--) s += s / 2 + 1; return s; }
void use(double *), move(double *);
static void say(int i) { for (int j = 0; j < i; j++) putchar('.'); }
double unfit(int n, double *out, double **rows, const int *mask, volatile int *port) {
    double sum = 0, *p = out;
    int i, used = 0;
    for (i = 1; i < n; i++) out[i] = out[i - 1] / 2; /* case: fill_recurrence */
    for (i = 0; i < n; i++) if (mask[i]) out[i] = i; /* case: fill_masked */
    for (i = 0; i < n; i++) if (i % 2) out[i] = i; /* case: fill_alternate */
    for (i = 0; i < n; i++) if (mask[i]) *p++ = i; /* case: fill_compacting */
    for (i = 0; i < n; i++) { if (mask[i]) break; out[i] = i; } /* case: fill_break */
    for (i = 0; i < n; i++) { out[i] = i; use(out); } /* case: fill_lent */
    for (i = 0; i < n; i++) { rows[i] = malloc(8); rows[i][0] = i; } /* case: fill_allocated */
    for (i = 0; i < n; i++) out[rand() % n] = i; /* case: fill_scattered */
    for (i = 0; i < n; i++) port[i] = i; /* case: fill_volatile */
    for (i = 0; i < n; i++) out[i] = sum += i; /* case: scale_prefix */
    for (i = 0; i < n; i++) sum = sum / 2 + i; /* case: scale_decaying */
    for (i = 0; i < n; i++) { sum += i; if (mask[i]) sum = 0; } /* case: scale_reset */
    for (i = 0; i < n; i++) if (mask[i]) out[used++] = 1; /* case: scale_subscript */
    for (i = 0; i < n; i++) out[i] += i; /* case: scale_elementwise */
    for (i = 0; i < n; i++) say(i); /* case: reuse_output */
    for (i = 0; i < n; i++) move(&out[i]); /* case: reuse_update */
    for (i = 0; i < n; i++) out[i] = abs(i) + 1; /* case: reuse_cheap */
    for (i = 0; i < n; i++) { /* case: reuse_inner_sum */
        for (int j = 0; j < n; j++) sum += slow(j);
    }
    for (i = 0; i < n; i++) { /* case: reuse_inner_stores */
        for (int j = 0; j < n; j++) rows[i][j] = slow(j);
    }
    return sum;
}
"""


def test_a_repair_is_not_offered_where_it_does_not_fit(tmp_path):
    bench = Workbench(tmp_path, UNFIT)
    assert len(bench.cases) == 19
    assert [name for name, loop in bench.cases.items() if name.partition("_")[0] in loop.repairs] == []


DIALECTS = """#include <stdio.h>
#define TOTAL(name, n) static int name(const int *v) { int i, s = 0; \\
    for (i = 0; i < n; i++) s += v[i]; /* case: in_macro */ \\
    return s; }
TOTAL(four, 4)
TOTAL(eight, 8)
static double slow(int i) { double s = 0; int j; for (j = 0; j < 9; j++) s += i; return s; }
int main(void) {
    int i, ramp[9], flat[8] = {3, 3, 3, 3, 3, 3, 3, 3}, sum = 0;
#pragma omp parallel for reduction(+: sum)
    for (i = 0; i < 9; i++) { /* case: threads */
        ramp[i] = 5 * i;
        sum += 2;
    }
    for (i = 0; i < 4; i++) { /* case: printed */
        double value = slow(i);
        printf("%g ", value);
    }
    printf("%d %d %d %d %d", ramp[1], ramp[7], sum, four(flat), eight(flat));
    return 0;
}
"""


def test_repairs_work_in_c89_in_a_macro_and_under_openmp(tmp_path):
    bench = Workbench(tmp_path, DIALECTS, "-std=c89", "-fopenmp")
    repairs = {"in_macro": "scale", "threads": "fill+scale", "printed": "reuse"}
    chosen = [parse_spec(f"{bench.cases[name].id}=stride:0.5+{repair}") for name, repair in repairs.items()]
    program = bench.build(rewrite(bench.catalog, chosen), *SANITIZE, *WARNINGS)
    assert run(program, OMP_NUM_THREADS="3") == "0 0 18 18 5 35 18 12 24"


OWN_STATE = """#include <stdio.h>
static void add(int *sum, int term) { *sum += term; }
static int weigh(int *items, int n) { int sum = 0; for (int j = 0; j < n; j++) add(&sum, items[j] * j); return sum; }
int main(void) {
    int store[9] = {1, 2, 3, 4, 5, 6, 7, 8, 9}, *items = store;
    for (int i = 0; i < 4; i++) printf("%d ", weigh(items + i, 3)); /* case: weighed */
    return 0;
}
"""


def test_a_call_that_updates_only_its_own_variables_is_reused(tmp_path):
    bench = Workbench(tmp_path, OWN_STATE)
    assert bench.output(bench.edit("stride:0.5+reuse"), *SANITIZE, *WARNINGS) == "8 8 14 14 "


BLAMED = """void stop(void) __attribute__((noreturn)); int rand(void);
static int slow(int n) { int s = 0; while (n--) s += rand() % 2; return s; }
void blamed(int n, int *out, const int *mask, int *sum) {
    for (int i = 1; i < n; i++) { /* case: recurrence */
        out[i] = i;
        *sum += out[i - 1];
        if (*sum > 9) *sum = 0;
        out[i] += slow(i);
    }
    for (int i = 0; i < n; i++) { /* case: stopping */
        out[i] = i;
        if (mask[i]) stop();
    }
}
"""


def test_a_refusal_names_the_line_that_stood_in_the_way(tmp_path):
    cases = Workbench(tmp_path, BLAMED).cases
    lines = {
        (name, repair): int(re.search(r"\(line (\d+)\)$", reason)[1])
        for name, loop in cases.items()
        for repair, reason in loop.analysis.misfits.items()
    }
    assert [lines["recurrence", repair] for repair in ("fill", "scale", "reuse")] == [5, 6, 8]
    assert lines["stopping", "fill"] == 12
