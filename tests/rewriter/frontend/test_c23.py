"""C23, and older code that uses its keywords as names. A test is skipped where the compiler cannot build its input."""

import subprocess

import pytest
from rewriter.workbench import SANITIZE, Workbench, records, run

from looppunch.rewriter.switchable import switchable

HELPERS = """#include <stdio.h>
#define BEGIN(name) printf("%s:", name)
#define VISIT(value) printf(" %ld", (long)(value))
#define END(state) printf(" | %ld\\n", (long)(state))
"""
SETTINGS = ["stride:0.25", "stride:0.5", "once", "drop-first:0.5", "drop-last:0.5", "random:0.5"]

KEYWORDS = """
#include <stddef.h>
enum size : unsigned long { NINE = 9 };
typedef unsigned char byte;
enum : byte { FOUR = 4 };
enum later : short;
struct flags { enum size : 3; bool on; alignas(8) int n; static_assert(true); };
constexpr int WIDTH = 7;
static auto scale = 2L;
static thread_local bool verbose = false;
static_assert(alignof(long) > 1, "long");
static bool odd(int n, int) { return n % 2 == 1 ? true : false; }
static void nothing(...) {}
static void keywords(const short *cells, int n) {
    constexpr auto step = 2;
    alignas(16) struct flags flags = {};
    nullptr_t none = nullptr;
    unsigned _BitInt(7) small = 1uwb;
    auto p = cells;
    typeof(cells + 1) q = cells;
    BEGIN("truth");
    for (int i = 0; i < WIDTH; i++) { bool b = odd(i, 0) || verbose; VISIT(i + b + flags.on); } /* case: truth */
    END(none == nullptr);
    BEGIN("inferred");
    for (auto i = 0; i < n * scale; i += step) VISIT(*p++); /* case: inferred */
    END(p - cells);
    BEGIN("inferred_real");
    for (auto x = 0.5; x < 4; x++) VISIT(2 * x); /* case: inferred_real */
    END(small);
    BEGIN("same_type");
    for (typeof_unqual(WIDTH) i = 0; i < n; i++) VISIT(*q++); /* case: same_type */
    END(q - cells);
    BEGIN("unsigned_enum");
    for (int i = -2; i < NINE; i++) VISIT(i); /* case: unsigned_enum */
    END(0);
    BEGIN("narrow_enum");
    for (int i = -2; i < FOUR; i++) { do nothing(); while (false); VISIT(i); } /* case: narrow_enum */
    END(0);
}
[[maybe_unused]] static int endless(int n) { while (true) if (n++ > 9) return n; }
int main() { static short cells[32] = {1, 2, 3, 4, 5, 6, 7, 8, 9}; keywords(cells, 9); }
"""

SYNTAX = """
struct [[gnu::packed]] pair { int a [[maybe_unused]], n; };
typedef struct [[gnu::packed]] { int n; } box;
[[nodiscard]] [[gnu::noinline]] static int twice([[maybe_unused]] int n) { return 2 * n; }
#define THOUSAND 1'000
int main(void) {
    struct pair pair = {};
    box box = {9};
    pair.n = 9;
    BEGIN("separators");
    for (int i = 0; i < 1'0; i++) { VISIT(i + 0x1'0 + 0b1'1 + 1'0.2'5); } /* case: separators, it's here */
    END(';');
    BEGIN("separator_in_macro");
    for (int i = 9'90; i < THOUSAND; i++) VISIT(i); /* case: separator_in_macro */
    END(0);
    BEGIN("attributes");
    for ([[maybe_unused]] int i = 0; i < pair.n; i++) { /* case: attributes */
        [[gnu::unused]] int unused = twice(i);
        switch (i) { case 0: pair.a++; [[fallthrough]]; default: VISIT(i); }
    }
    END(0);
    BEGIN("before_loop");
    if (box.n) [[]] for (int i = 0; i < box.n; i++) [[]] { VISIT(i); } /* case: before_loop */
    END(0);
}
"""

LABELS = """
typedef int number;
int main(void) {
    typedef long local;
    BEGIN("labels");
    for (int i = 0; i < 9; i++) { /* case: labels */
        switch (i) { case 0: int a = i; VISIT(a); break; case 1: local b = i; VISIT(b); break;
                     case 2: local *c = 0; VISIT(i + !!c); break; default: number d = i; VISIT(d); }
        goto next;
    next: [[maybe_unused]] const int after = i;
        goto last;
    last:
    }
    END(0);
}
"""

EMBED = """
int main(void) {
    BEGIN("embedded");
    for (int i = 0; i < 9; i++) { /* case: embedded */
        static const unsigned char data[] = {
#embed "data.bin"
        };
        VISIT(data[i * 30]);
    }
    END(0);
}
"""

NAMES = """
typedef enum { false, true } bool;
static int typeof_unqual(int n) { return n; }
static int alignof(int alignas) { return alignas; }
int main(void) {
    int nullptr = 9, constexpr = 2, static_assert, thread_local = 0;
    auto int kept = 0;
    bool on = true;
    BEGIN("names");
    for (static_assert = 0; static_assert < nullptr; static_assert += constexpr) /* case: names */
        VISIT(typeof_unqual(static_assert) + alignof(on) + thread_local + kept);
    END(static_assert);
    return false;
}
"""

REUSE = """
#include <math.h>
struct point { double x; _Static_assert(1, ""); double y; };
int main(int argc, char **argv) {
    struct point points[9];
    double total = 0;
    for (int i = 0; i < 9; i++) { /* case: reuse */
        __typeof__(total) sum = 0;
        for (int j = 0; j < 99; j++) sum += sin(i + j * argc);
        points[i] = (struct point){sum, sum};
    }
    return !argv || points[8].x > 99;
}
"""


def bench_for(tmp_path, compiler, text, *flags, **files):
    (tmp_path / "main.c").write_text(HELPERS + text)
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
    if subprocess.run([compiler, *flags, "-fsyntax-only", "main.c"], cwd=tmp_path, capture_output=True).returncode:
        pytest.skip(f"this {compiler} does not have the feature")
    return Workbench(tmp_path, {"main.c": HELPERS + text, **files}, *flags, compiler=compiler)


def check_all(bench):
    """Holds each strategy to the oracle; the switchable tree and the profiler's layout must act as the original."""
    assert not bench.catalog.failures
    assert not [loop.id for loop in bench.cases.values() if loop.refused]
    for setting in SETTINGS:
        bench.check(setting)
    idle = switchable(bench.catalog, [loop.id for loop in bench.cases.values()])
    assert records(bench.output(idle.files)) == bench.original
    (layout,) = bench.found.layouts.values()
    (bench.folder / "layout.i").write_bytes(layout.text)
    subprocess.run([bench.compiler, *bench.flags, "-w", "layout.i", "-o", "layout"], cwd=bench.folder, check=True)
    assert records(run(bench.folder / "layout")) == bench.original


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_keywords_and_inferred_types_are_read(tmp_path, compiler):
    bench = bench_for(tmp_path, compiler, KEYWORDS, "-std=c2x")
    check_all(bench)
    assert [name for name, loop in bench.cases.items() if not loop.counted] == ["inferred_real"]
    (endless,) = (loop for loop in bench.catalog.targets.values() if loop not in bench.cases.values())
    assert endless.function == "endless" and "cap" not in endless.strategies


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("text", [SYNTAX, LABELS], ids=["attributes_and_separators", "labels"])
def test_new_syntax_is_read(tmp_path, compiler, text):
    bench = bench_for(tmp_path, compiler, text, "-std=c2x")
    check_all(bench)
    assert len(bench.cases) == text.count("case: ") and all(loop.counted for loop in bench.cases.values())


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_embedded_data_is_kept(tmp_path, compiler):
    check_all(bench_for(tmp_path, compiler, EMBED, "-std=c2x", **{"data.bin": bytes(range(256)) * 4}))


def test_a_loop_keeps_its_attribute(tmp_path):
    text = SYNTAX.replace("[[]] for", "[[clang::code_align(16)]] for")
    check_all(bench_for(tmp_path, "clang", text, "-std=c2x", "-Werror=unknown-attributes"))


def test_an_openmp_attribute_is_refused(tmp_path):
    text = "void f(int *p) { [[omp::directive(parallel for)]] for (int i = 0; i < 9; i++) p[i] = i; }"
    bench = bench_for(tmp_path, "gcc", text, "-std=c2x")
    assert ["OpenMP attribute" in loop.refused for loop in bench.catalog.targets.values()] == [True]


@pytest.mark.parametrize("standard", ["gnu17", "c99"])
def test_older_code_may_use_the_keywords_as_names(tmp_path, standard):
    text = NAMES.replace("typeof_unqual", "typeof") if standard == "c99" else NAMES
    bench = Workbench(tmp_path, HELPERS + text, f"-std={standard}")
    check_all(bench)
    assert bench.cases["names"].counted


def test_a_keyword_without_its_arguments_is_refused(tmp_path):
    bench = Workbench(tmp_path, "void f(int _Alignas) { for (;;) g(); }")
    assert ["must follow `_Alignas`" in loop.refused for loop in bench.catalog.targets.values()] == [True]


def test_no_stand_in_name_reaches_a_repair(tmp_path):
    bench = Workbench(tmp_path, REUSE)
    assert "fill" in bench.cases["reuse"].repairs
    for repair in bench.cases["reuse"].repairs:
        run(bench.build(bench.edit(f"stride:0.5+{repair}"), *SANITIZE, "-Wl,--no-as-needed", "-lm"))
