"""C as it is found: old and GNU syntax, the preprocessor, pragmas and OpenMP."""

import platform

import pytest
from rewriter.workbench import SANITIZE, STRICT, Workbench, run

from looppunch.rewriter.errors import Refused

HELPERS = """#include <stdio.h>
#define BEGIN(name) printf("%s:", name)
#define VISIT(value) printf(" %ld", (long)(value))
#define END(state) printf(" | %ld\\n", (long)(state))
"""
EVERY_STRATEGY = ["stride:0.25", "stride:0.5", "once", "drop-first:0.5", "drop-last:0.5", "random:0.5"]

OLD = """
struct pair { int a; };
static count = 9;
walk(p, n, s)
char *p;
register n;
struct pair s;
{
    register i;
    int restrict = 2, inline = 0;
    BEGIN("old");
    for (i = inline; i < n; i += restrict) VISIT(*p++); /* case: old */
    END(i + s.a);
}
main() { struct pair s; s.a = 0; walk("abcdefghi", count, s); return 0; }
"""

GNU = r"""
#include <immintrin.h>
#include <complex.h>
#include <math.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stddef.h>
typedef int v4 __attribute__((vector_size(16)));
typedef unsigned tiny __attribute__((mode(QI)));
struct __attribute__((packed)) s { int a : 3; union { int n; float f; }; int cells[4]; };
#define MAX(a, b) ({ __typeof__(a) x_ = (a); __auto_type y_ = (b); x_ > y_ ? x_ : y_; })
static __inline__ __attribute__((unused)) void gnu(int n, long *__restrict p, ...) {
    __label__ done;
    static void *const jump[] = { &&done, (void *)&&done };
    _Static_assert(sizeof(int) == 4, "int");
    struct s s = { a: 1, .cells = { [0 ... 2] = 1 } };
    _Alignas(16) __int128 big = (unsigned __int128)1 << 70;
    _Atomic(int) shared = 0;
    double _Complex z = 1.0 + 2.0iF;
    register long held __asm__("r12") = 0x1p3 + 0b11 + L'a' + '\e' + sizeof u8"é";
    v4 v = {1, 2, 3, 4};
    int naïve = offsetof(struct s, cells[1]), $dollar = 0;
    s.n = n;
    BEGIN("gnu");
    for (int i = 0; i < s.n; i++) { /* case: gnu */
        __m128i bytes = _mm_set1_epi32(i);
        __asm__ __volatile__("" : [out] "+r"(held) : "r"(i) : "memory");
        if (n) __asm__("nop");
        switch (i) { case 0 ... 3: v += 1; __attribute__((fallthrough)); default: shared++; }
        $dollar += (n ?: 1) + __real__ z + _Generic(i, int: 1, default: 2) + __builtin_types_compatible_p(int, long);
        VISIT(MAX(_mm_cvtsi128_si32(bytes), (int[]){0}[0]) + *p++ + isnan(1.0 * naïve) + (big < 0));
    }
    END(0);
    BEGIN("in_expression");
    END(({ int k; for (k = 0; k < n; k++) VISIT(k); k; })); /* case: in_expression */
    BEGIN("odd_width");
    for (tiny t = 250; t != 4; t++) VISIT(t); /* case: odd_width */
    END(0);
    BEGIN("asm_moves_index");
    for (int i = 0; i < n; i++) { VISIT(i); __asm__("" : "+r"(i)); } /* case: asm_moves_index */
    END(0);
    goto *jump[0];
done:;
}
static int first(int n, ...) <% va_list ap; int cells<:1:>; va_start(ap, n);
    BEGIN("digraphs");
    while (n--) <% cells<:0:> = va_arg(ap, int); VISIT(n); %> /* case: digraphs */
    END(n); va_end(ap); return cells[0]; %>
int main(void) { static long cells[20]; gnu(9, cells); return first(3, 0, 0, 0); }
"""

PORTABLE = """
struct node { struct node *next; int value; };
static void rows(const short *p, int n, unsigned width, struct node *at) {
    int i;
    size_t s;
    const short *first = p;
    BEGIN("declares");
    for (i = 0; i < n; i++) { /* case: declares */
        int value = *p;
        VISIT(value);
        p += width;
    }
    END(p - first);
    BEGIN("list");
    while (at) { /* case: list */
        int value = at->value;
        VISIT(value);
        at = at->next;
    }
    END(0);
    BEGIN("inclusive");
    if (n)
        for (s = 0; s <= width; s++) VISIT(s); /* case: inclusive */
    END(0);
    BEGIN("truth_bound");
    for (i = 0; i <= (n > 2); i++) VISIT(i); /* case: truth_bound */
    END(0);
    BEGIN("unsigned_step");
    for (i = 0; i < n; i += sizeof *p) VISIT(i); /* case: unsigned_step */
    END(0);
    BEGIN("truth_start");
    for (i = !!n; i < 7; i++) VISIT(i); /* case: truth_start */
    END(0);
    BEGIN("down");
    do VISIT(n); while (--n > 0); /* case: down */
    END(n);
}
int main(void) {
    static short cells[64];
    static struct node list[3] = {{list + 1, 4}, {list + 2, 5}, {0, 6}};
    rows(cells, 9, 5, list);
    return 0;
}
"""

PRAGMAS = """
#define UNROLL _Pragma("GCC unroll 2")
#define PRAGMA(text) _Pragma(#text)
int lowest = 2;
int main(int argc, char **argv) {
    static long cells[64];
    long *p = cells, sum = 0;
    int n = 10 + argc, i, j, last = 0;
    (void)argv;
    BEGIN("hinted");
#pragma GCC unroll 4
    for (i = 0; i < n; i++) VISIT(i + *p++); /* case: hinted */
    END(p - cells);
    BEGIN("operator");
    UNROLL for (i = 0; i < n; i++) VISIT(i + *p++); /* case: operator */
    END(p - cells);
    BEGIN("between");
    for (i = 1; i < 99; i *= 2) /* case: between */
#pragma omp critical
        VISIT(i);
    END(i);
    BEGIN("guarded");
#ifdef _OPENMP
#pragma omp parallel for default(none) shared(n) reduction(+ : sum)
#endif
    for (j = n; j > -4; j -= 2) { sum += j; VISIT(j); } /* case: guarded */
    END(0);
    BEGIN("quoted");
    PRAGMA(omp parallel for schedule(static) reduction(+ : sum))
    for (j = lowest; j < n; j += lowest) VISIT(j); /* case: quoted */
    END(0);
    BEGIN("last_private");
#pragma omp parallel for lastprivate(last)
    for (last = 0; last < n; last++) VISIT(last); /* case: last_private */
    END(last);
    BEGIN("collapsed_outer");
#pragma omp parallel for collapse(2)
    for (int y = 0; y < n; y++) /* case: collapsed_outer */
        for (int x = 0; x < 3; x++) { if (x == 0) VISIT(y); }
    END(0);
    BEGIN("collapsed_inner");
#pragma omp parallel for collapse(2)
    for (int y = 0; y < 1; y++) {
        for (int x = 0; x < n; x++) VISIT(x); /* case: collapsed_inner */
    }
    END(0);
    return 0;
}
"""

THREADS = """
int main(void) {
    long shared = 0, each = 0;
#pragma omp parallel for schedule(dynamic, 1) reduction(+ : shared)
    for (int i = 0; i < 4000; i++) shared += i; /* case: shared */
#pragma omp parallel num_threads(4) reduction(+ : each)
    for (int i = 1; i < 1 << 20; i *= 2) each += i; /* case: each */
    printf("%ld %ld", shared, each);
}
"""


def test_knr_definitions_and_implicit_int_are_read(tmp_path):
    bench = Workbench(tmp_path, HELPERS + OLD, "-std=c89", "-w")
    assert bench.cases["old"].function == "walk" and bench.cases["old"].counted
    bench.check("stride:0.5")
    bench.check("drop-first:0.5")


@pytest.mark.skipif(platform.machine() != "x86_64", reason="uses x86 intrinsics")
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_gnu_extensions_intrinsics_and_inline_assembly_are_read(tmp_path, compiler):
    bench = Workbench(tmp_path, HELPERS + GNU, "-w", compiler=compiler)
    assert not bench.catalog.failures
    assert {name for name, loop in bench.cases.items() if not loop.counted} == {"odd_width", "asm_moves_index"}
    bench.check("stride:0.5")


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("standard", ["c89", "c99", "c17"])
def test_edits_add_no_warning_in_any_standard(tmp_path, compiler, standard):
    bench = Workbench(tmp_path, HELPERS + PORTABLE, f"-std={standard}", *STRICT, "-Wshadow", compiler=compiler)
    for setting in EVERY_STRATEGY:
        bench.check(setting, "-O1", "-Wdeclaration-after-statement")


@pytest.mark.parametrize("openmp", ["-fopenmp", "-Wno-unknown-pragmas"])
def test_pragmas_stay_with_their_loops_and_openmp_loops_stay_canonical(tmp_path, openmp):
    bench = Workbench(tmp_path, HELPERS + PRAGMAS, openmp, *STRICT)
    assert [name for name, loop in bench.cases.items() if "stride" not in loop.strategies] == ["last_private"]
    for setting in EVERY_STRATEGY:
        bench.check(setting, "-fopenmp")


def test_threads_share_no_skip_counter(tmp_path):
    bench = Workbench(tmp_path, HELPERS + THREADS, "-fopenmp")
    expected = f"{sum(i for i in range(4000) if i % 4 != 3)} {4 * sum(1 << k for k in range(20) if k % 4 != 3)}"
    assert run(bench.build(bench.edit("stride:0.25")), OMP_NUM_THREADS="4") == expected


def test_a_file_included_twice_as_a_template_is_edited_once_for_both(tmp_path):
    files = {
        "body.inc": 'static void NAME(T n) { T i; BEGIN("t");\n'
        "for (i = 0; i < n; i++) VISIT(i); /* case: t */\nEND(i); }",
        "rows.def": 'BEGIN("inside");\nfor (int i = 0; i < 5; i++) VISIT(i); /* case: inside */\nEND(0);\n',
        "main.c": HELPERS + '#define T int\n#define NAME a\n#include "body.inc"\n#undef T\n#undef NAME\n'
        '#define T size_t\n#define NAME b\n#include "body.inc"\nint main(void) { a(7); b(4);\n#include "rows.def"\n}\n',
    }
    bench = Workbench(tmp_path, files, *STRICT)
    assert bench.cases["t"].functions == ("a", "b") and len(bench.catalog.targets) == 2
    for setting in ("stride:0.5", "drop-last:0.5"):
        bench.check(setting, *SANITIZE)


def test_loops_are_placed_by_their_real_lines_despite_line_directives(tmp_path):
    text = '#line 500 "grammar.y"\nint main(void) { BEGIN("a");\n'
    text += "for (int i = 0; i < 5; i++) VISIT(i); /* case: a */\nEND(__LINE__); }"
    bench = Workbench(tmp_path, HELPERS + text)
    assert bench.cases["a"].id == "main.c:7"
    bench.check("random:0.5")


def test_line_and_file_keep_their_values(tmp_path):
    text = """#define HERE(x) VISIT((x) * 1000 + __LINE__)
int main(void) {
    int i = __LINE__;
    BEGIN("a");
    for (i = 1; i < 99; i *= 2) HERE(i); /* case: a */
    END(__LINE__);
    BEGIN("b");
    for (i = 1; i < 99; i *= 2) { /* case: b */
#if 0
        HERE(0);
#endif
        HERE(i +
             sizeof __FILE__);
    }
    END(
        __LINE__);
}"""
    Workbench(tmp_path, HELPERS + text, *STRICT).check("stride:0.5")


def test_assert_names_the_line_that_it_has_in_the_edited_file(tmp_path):
    text = "#include <assert.h>\nint main(int n, char **v) {\n"
    text += "    for (; *v; v++) n++; /* case: a */\n    assert(n == 0);\n}\n"
    bench = Workbench(tmp_path, text)
    edited = bench.edit("stride:0.5")
    line = edited["main.c"].splitlines().index(b"    assert(n == 0);") + 1
    with pytest.raises(AssertionError, match=f"main.c:{line}: main: Assertion"):
        bench.output(edited)


def test_macros_that_paste_or_quote_keywords_are_not_disturbed(tmp_path):
    text = """#define TOKEN(word) tk_##word
#define QUOTE(code) #code
enum { TOKEN(for), TOKEN(do), TOKEN(while) };
int main(void) { BEGIN("a");
for (int i = TOKEN(for); i < 9; i++) VISIT(i); /* case: a */
END(sizeof QUOTE(for(;;){x;})); }"""
    bench = Workbench(tmp_path, HELPERS + text)
    assert len(bench.catalog.targets) == 1 and b'"for(;;){x;}"' in bench.found.layouts[bench.units[0]].text
    bench.check("stride:0.5")


def test_a_function_that_cannot_be_parsed_is_reported_and_costs_only_itself(tmp_path):
    text = """void outer(int n) {
    void nested(void) { n++; }
    for (int i = 0; i < 3; i++) nested(); /* case: lost */
}
int main(void) { BEGIN("a");
for (int i = 0; i < 9; i++) VISIT(i); /* case: a */
END(0); }"""
    bench = Workbench(tmp_path, HELPERS + text)
    assert [(f.file, f.line, f.function) for f in bench.catalog.failures] == [("main.c", 5, "outer")]
    with pytest.raises(Refused, match=r"outer\(\) cannot be parsed: pycparser cannot read"):
        bench.edit("once", ["lost"])
    bench.check("once")


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("n = " + "(" * 5000 + "1" + ")" * 5000 + ";", "brackets nest more than 200 deep"),
        ("while (n--) " * 3000 + "n++;", "loops nest more than 64 deep"),
        ("n++;" * 90_000, "more than 250,000 tokens"),
        ("n = " + "- " * 20_000 + "1;", "nest too deeply"),
    ],
    ids=["brackets", "loops", "size", "operators"],
)
@pytest.mark.slow
def test_monstrous_functions_are_refused_with_the_limit(tmp_path, body, reason):
    bench = Workbench(tmp_path, f"void f(int n) {{ for (;;) {{ {body} }} }}")
    assert reason in bench.catalog.failures[0].reason
    assert all(reason in loop.refused for loop in bench.catalog.targets.values())


@pytest.mark.slow
def test_long_else_if_chains_and_sums_are_within_the_limits(tmp_path):
    chain = " else ".join(f"if (i == {k}) n += {k};" for k in range(600)) + "n += " + " + ".join(["i"] * 900) + ";"
    bench = Workbench(tmp_path, f"int f(int n) {{ for (int i = 0; i < 9; i++) {{ {chain} }} return n; }}")
    assert [target.counted for target in bench.catalog.targets.values()] == [True]


def test_every_function_can_be_parsed_on_request(tmp_path):
    bench = Workbench(tmp_path, HELPERS + "int f(void) { return 1 +; }\nint g(void) { return 1; }")
    assert not bench.catalog.failures
    assert [failure.function for failure in bench.catalog.analyses.failures()] == ["f"]
