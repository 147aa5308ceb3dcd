import platform

import pytest
from support import looppunch_json, work_project, write

from looppunch.driver.build.inputs import sample_of
from looppunch.driver.execute.session import Options, open_session
from looppunch.driver.profile.callgraph import Call, CallGraph
from looppunch.driver.tune.original import Original
from looppunch.driver.tune.targets import Targets

MAIN = """\
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
double heavy(double x, int depth);
#define SUM_ROWS(total, n) \\
    for (int y = 0; y < (n); y++) total += sqrt(total + y) / (y + 1)

static double idle(double x) { return x + 1; }
int main(int argc, char **argv) {
    double total = argc;
    double (*volatile pointer)(double) = idle;
    volatile int sink = 0;
    (void)argv;
    for (int i = 0; i < 20; i++) total += heavy(i, 12);
    for (int i = 0; i < 5000; i++) sink = i;
    for (int i = 0; i < 30000; i++) total += sin(i * 0.001);
    SUM_ROWS(total, 150000);
    for (int i = 0; i < 3; i++) total += pointer(i);
    printf("%f %d\\n", total, sink);
    return 0;
}
"""
HEAVY = """\
double heavy(double x, int depth) {
    double sum = 0;
    if (!depth) return x * x / (x + 2);
    for (int i = 0; i < 2; i++) sum += heavy(x + i, depth - 1);
    return sum / 2;
}
"""


def shares(root, *options):
    return {each["loop"]: each["share"] for each in looppunch_json(root, "profile", *options)["candidates"]}


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.slow
def test_loops_are_charged_with_what_they_call_and_callgrind_agrees(tmp_path, compiler):
    config = f'build = "{compiler} -O1 main.c heavy.c -o main -lm"\nrun = "./main"\n'
    write(tmp_path, {"main.c": MAIN, "heavy.c": HEAVY, "looppunch.toml": config})
    estimated, exact = shares(tmp_path), shares(tmp_path, "--profiler", "callgrind")
    assert list(estimated.values()) == sorted(estimated.values(), reverse=True)
    # Twenty calls across files, a recursive loop, calls of libm and a macro's loop; not 5,000 trivial iterations.
    assert set(estimated) == set(exact) == {"main.c:14", "heavy.c:4", "main.c:16", "main.c:6"}
    assert estimated == pytest.approx(exact, abs=0.1)
    assert exact["heavy.c:4"] <= exact["main.c:14"] < 0.7


def test_an_openmp_loop_is_counted_whole_on_several_threads(tmp_path):
    source = """\
#include <stdio.h>
int main(void) {
    double sum = 0;
#pragma omp parallel for reduction(+ : sum) num_threads(4)
    for (int i = 0; i < 400; i++)
        for (int j = 0; j < 5000; j++) sum += (i ^ j) % 7;
    printf("%f\\n", sum);
}
"""
    write(tmp_path, {"main.c": source, "looppunch.toml": 'build = "gcc -O1 -fopenmp main.c"\nrun = "./a.out"\n'})
    found = {each["loop"]: each for each in looppunch_json(tmp_path, "profile")["candidates"]}
    assert found["main.c:5"]["share"] > 0.95
    assert found["main.c:6"]["trips"] == 5000


def test_the_config_includes_and_excludes_by_glob_loop_and_function(tmp_path):
    config = 'build = "cc -O1 main.c lib/heavy.c -lm"\nrun = "./a.out"\n[loops]\n'
    write(tmp_path, {"main.c": MAIN, "lib/heavy.c": HEAVY})
    for lines, expected in [
        ('exclude = ["lib/*.c", "main.c:16", "SUM_ROWS"]', {"main.c:14"}),
        ('include = ["heavy"]', {"lib/heavy.c:4"}),
    ]:
        assert set(shares(write(tmp_path, {"looppunch.toml": config + lines}))) == expected


def test_counts_past_32_bits_and_mutual_recursion_add_up():
    big = 2.0**40
    costs = {(0, ()): 0.0, (0, ("a",)): big, (1, ()): big, (1, ("b",)): big, (2, ()): big}
    calls = [Call(0, ("a",), 1, 1), Call(0, (), 1, 3), Call(1, ("b",), 2, 2**33), Call(2, (), 1, 2**33)]
    graph = CallGraph(costs, calls)
    assert graph.inclusive("a") == pytest.approx(1.75 * big, rel=1e-3)
    assert graph.inclusive("b") == pytest.approx(3 * big, rel=1e-3)
    assert sum(graph.exclusive(["a", "b"]).values()) == pytest.approx(graph.total, rel=1e-3)


def test_calls_through_pointers_go_to_the_functions_stored_under_their_names(tmp_path):
    source = """\
#include <stdio.h>
static double deep(double x, int n) { return n ? deep(x + 1, n - 1) + deep(x / 2, n - 1) : x; }
static double first(double x) { return deep(x, 16); }
static double second(double x) { return x + 1; }
static void third(void);
struct { double (*costly)(double), (*cheap)(double); void (*start)(void); } table;
static void third(void) {
    double sum = 0;
    for (int i = 0; i < 10; i++) sum += table.costly(i);
    for (int i = 0; i < 9000; i++) sum += table.cheap(i);
    printf("%f\\n", sum);
}
__attribute__((noinline)) void fill(void) { table.costly = first; table.cheap = second; table.start = third; }
int main(void) {
    fill();
    table.start();
}
"""
    write(tmp_path, {"main.c": source, "looppunch.toml": 'build = "gcc -O1 main.c"\nrun = "./a.out"\n'})
    assert shares(tmp_path) == {"main.c:9": pytest.approx(1, abs=0.02)}


@pytest.mark.parametrize(
    ("link", "profiled"),
    [("", {"main.c", "table.c"}), *((f"-Wl,{strip}", {"main.c", "table.c", "unused.c"}) for strip in ("-s", "-x"))],
)
def test_a_unit_that_no_binary_holds_is_not_profiled(tmp_path, link, profiled):
    files = {
        "main.c": "extern int (*table)(void);\nint main(void) { return table(); }\n",
        "table.c": "static int none(void) { return 0; }\nint (*table)(void) = none;\n",
        "unused.c": HEAVY,
        "looppunch.toml": f'build = "cc -c table.c unused.c && ar rc l.a *.o && cc {link} main.c l.a"\nrun = "./a.out"',
    }
    with open_session(write(tmp_path, files), Options(jobs=1)) as session:
        assert {each.unit.source.name for each in session.layouts()} == profiled


TWO_WAYS = """\
#include <stdio.h>
static double first(double x) {
    for (int i = 0; i < 300000; i++) x += 1 / (x + i);
    return x;
}
static double second(double x) {
    for (int i = 0; i < 300000; i++) x += 2 / (x + i);
    return x;
}
static double (*const ways[])(double) = {first, second};
int main(int argc, char **argv) { return printf("%f\\n", ways[argv[1][0] == '1'](argc)) < 0; }
"""


def test_a_function_that_only_other_options_run_gets_its_whole_share(tmp_path):
    config = 'build = "cc -O2 main.c"\nrun = "./a.out {way}"\noptions.way = ["0", "1"]\n'
    with open_session(write(tmp_path, {"main.c": TWO_WAYS, "looppunch.toml": config}), Options(jobs=1)) as session:
        original = Original(session)
        for choices, loop in [((), "main.c:3"), ((("way", "1"),), "main.c:7")]:
            profile = Targets(original, choices).profile
            assert profile.loops[loop].share > 0.95
            assert profile.instructions > 4 * 300000


def test_an_input_that_needs_more_than_the_others_is_profiled_too(tmp_path):
    source = """\
#include <stdio.h>
#include <stdlib.h>
int main(int argc, char **argv) {
    static char block[1 << 20];
    for (int i = atoi(argv[1]); i > 0; i--) fwrite(block, sizeof block, 1, stdout);
    return 0;
}
"""
    sizes = ", ".join(f'{{ args = "{size}" }}' for size in ("1 a", "1 b", "1 c", "1 d", "1 e", "20"))
    config = f'build = "cc -O2 main.c"\nrun = "./a.out {{input}}"\ninputs.train = [{sizes}]\n'
    with open_session(write(tmp_path, {"main.c": source, "looppunch.toml": config}), Options(jobs=1)) as session:
        assert sample_of(session.project.train)[0].name != "20"
        assert Targets(Original(session)).profile.loops["main.c:5"].iterations == 25


INTRINSICS = """#include <stdio.h>
#include <xmmintrin.h>
float a[1024];
__attribute__((noinline)) float dot(int n) {
    __m128 sum = _mm_setzero_ps();
    for (int i = 0; i < n; i += 8) {
        __m128 v = _mm_loadu_ps(a + i), w = _mm_loadu_ps(a + i + 4);
        sum = _mm_add_ps(sum, _mm_mul_ps(_mm_sub_ps(v, w), _mm_max_ps(v, w)));
    }
    return _mm_cvtss_f32(sum);
}
int main(int argc, char **argv) {
    float total = 0;
    for (int k = 0; k < 1000; k++) a[k] = k, total += dot(1023 + argc);
    printf("%g\\n", total);
}
"""


@pytest.mark.skipif(platform.machine() != "x86_64", reason="it uses SSE")
def test_intrinsics_are_charged_to_the_loop_that_uses_them(tmp_path):
    root = work_project(tmp_path, "cc -O2 dot.c -o prog", {"dot.c": INTRINSICS})
    shares = {each["loop"]: each["share"] for each in looppunch_json(root, "profile")["candidates"]}
    assert shares["dot.c:6"] > 0.9
