"""The plain form: what it looks like, and that it does what the macro form does."""

import re
import subprocess

import pytest
from rewriter.workbench import CASES, SANITIZE, STRICT, Workbench, records, thinned

from looppunch.rewriter.edit import rewrite
from looppunch.rewriter.emit.inlining import LEVELS, Inliner
from looppunch.rewriter.emit.patch import unified_diff
from looppunch.rewriter.plain import rewrite_plainly
from looppunch.rewriter.transforms.spec import parse_spec

LOOPS = """\
enum { MODES = 4 };
void f(float *o, const float *a, int n, long m, int trials) {
    int i;
    for (i = 0; i < MODES; ++i) o[i] += 1;
    for (long j = 0; j < m; j++) o[j] += a[j];
    for (int j = 0; j < n; j++) {
        o[j] *= a[j];
    }
    for (i = 0; i < n; i++) *o++ = 1;
    while (*o > 1) *o /= 2;
    do {
        *o += (float)trials;
        trials /= 2;
    } while (trials > 0);
}
int main(void) { return 0; }
"""


def added(bench, edited):
    lines = unified_diff(bench.files, edited).decode().splitlines()
    return [line[1:].strip() for line in lines if line.startswith("+") and not line.startswith("+++")]


def plainly(bench, *specs):
    return rewrite_plainly(bench.catalog, [parse_spec(spec if ".h:" in spec else f"main.c:{spec}") for spec in specs])


@pytest.fixture(scope="module")
def loops(tmp_path_factory):
    return Workbench(tmp_path_factory.mktemp("plain"), LOOPS)


@pytest.mark.parametrize(
    ("spec", "lines"),
    [
        ("4=drop-first:0.75", ["for (i = MODES * 3L / 4; i < MODES; ++i) o[i] += 1;"]),
        ("4=once", ["for (i = 0; i < MODES && i < 1; ++i) o[i] += 1;"]),
        ("5=0.75", ["for (long j = 0; j < m; j += 4) o[j] += a[j];"]),
        ("6=0.5", ["for (long k = 0; k < n; k += 2) {", "int j = (int)k;"]),
        ("6=drop-last:0.25", ["for (int j = 0; j < n - n / 4; j++) {"]),
        ("9=drop-last:0.5", ["for (i = 0; i < n - n / 2; i++) *o++ = 1;", "if (0 < n) { o += (long)n / 2; }"]),
        ("10=cap:3", ["unsigned long iteration = 0;", "while (*o > 1 && iteration++ < 3) *o /= 2;"]),
    ],
)
def test_an_edit_is_a_comment_and_a_line_or_two(loops, spec, lines):
    comment, *code = added(loops, plainly(loops, spec))
    assert re.fullmatch(r"/\* Approximation: [^*]*\. \*/", comment) and code == lines
    assert len(added(loops, rewrite(loops.catalog, [parse_spec(f"main.c:{spec}")]))) == 7 + 1 + len(lines)


def test_one_call_in_four_is_skipped_by_a_test_of_the_index(tmp_path):
    text = "void show(int);\nint main(int n, char **v) {\n  for (int i = 0; i < n + 7; i++) {\n    show(i);\n  }\n}\n"
    other = '#include <stdio.h>\nvoid show(int i) { printf("%d", i); }\n'
    bench = Workbench(tmp_path, {"main.c": text, "show.c": other})
    edited = plainly(bench, "3=0.25")
    assert added(bench, edited)[1:] == ["if (i % 4 == 3) { continue; }"]
    assert bench.output(edited) == "012456"


def test_one_pass_of_a_do_loop_says_what_its_test_was(loops):
    assert added(loops, plainly(loops, "11=once")) == [
        "} while (0); /* Approximation: runs only the first iteration; was `trials > 0`. */"
    ]


STRICT_C89 = """\
#include <stdio.h>
int main(void)
{
    int round, x = 0, y = 0;
#ifndef SMALL
    for (round = 0; round < 2; round++) {
        int i;
        x = 64;
        while (x > 1) x /= 2;
        do x *= 3; while (x < 9999);
        for (i = 1; i < 99; i *= 2) {
            const int twice = 2 * i;
%s        }
    }
#endif
    printf("%%d %%d\\n", x, y);
    return 0;
}
""" % ("            y += twice;\n" * 12)


def test_in_c89_no_line_of_a_body_is_indented_and_each_entry_counts_anew(tmp_path):
    bench = Workbench(tmp_path, STRICT_C89, "-std=c89", *STRICT)
    edited = plainly(bench, "9=cap:2", "10=cap:2", "11=0.5")
    assert len(added(bench, edited)) == 9
    assert bench.output(edited) == f"144 {2 * 12 * 2 * (1 + 4 + 16 + 64)}\n"


@pytest.mark.parametrize(
    ("text", "plain"),
    [
        ("x = HALF(a + b) * HALF(c[i].d);", "x = (a + b) / 2 * (c[i].d / 2);"),
        ("x = HALF(LOOSE) + HALF(f(a, b));", "x = (LOOSE) / 2 + f(a, b) / 2;"),
        ("x = HALF((T)-a) - HALF(9) + (3 - 1);", "x = ((T)-a) / 2 - 4 + (3 - 1);"),
        ("x = y / HALF(8) * 2 + y - N - 1;", "x = y / 4 * 2 + y - 3 - 1;"),
        ("if (N && (!N || k % N == N - 1)) g(N);", "if (k % 3 == 2) g(3);"),
        ("x = (double)HALF(n) + (long)N * n + sizeof(HALF(n));", "x = (double)(n / 2) + 3L * n + sizeof(n / 2);"),
        ("x = HALF(int(a) - b) + HALF(long{a} - b);", "x = (int(a) - b) / 2 + (long{a} - b) / 2;"),
        ("x = HALF(a bitand b) + HALF(xor + 1);", "x = (a bitand b) / 2 + (xor + 1) / 2;"),
        ('x = HALF(n) << 1, s = "HALF(n)";', 'x = (n / 2) << 1, s = "HALF(n)";'),
    ],
)
def test_inlining_keeps_the_meaning_and_the_users_own_text(text, plain):
    inliner = Inliner("#define HALF(n) ((n) / 2)\n#define N 3", {"LOOSE"}.__contains__)
    assert inliner.plain(text) == plain
    assert inliner.plain("(a < N)", LEVELS["<"]) == "(a < 3)"


NAMES = {
    "names.h": """\
#define iteration 7
static int iter = 1;
#define SPAN n - 1
#define HALVE(x) while ((x) > 1) { (x) /= 2; }
""",
    "main.c": """\
#include <stdio.h>
#include "names.h"
int main(void) {
    int nth = 99, iteration_ = 64, n = 9, sum = 0, i;
    while (nth > iter) { nth /= 2; HALVE(iteration_) }
    for (i = 0; i < SPAN; i++) sum += i;
    printf("%d %d %d %d\\n", nth, iteration_, sum, iteration);
    return 0;
}
""",
}


def test_new_names_hide_nothing_and_a_macro_that_is_a_sum_keeps_its_parentheses(tmp_path):
    bench = Workbench(tmp_path, NAMES, "-std=c89", "-Wshadow", *STRICT)
    assert bench.output(plainly(bench, "5=cap:2", "names.h:4=cap:1", "6=trim:0.5")) == "24 16 14 7\n"


CALLERS = {
    "work.h": "static int work(int x) {\n    int n = 0;\n    while (x > 1) { x /= 2; n++; }\n    return n;\n}\n",
    "main.c": """\
#include <stdio.h>
#include "work.h"
static int own(int x) { int n = 0; while (x > 1) { x /= 2; n++; } return n; }
static int search(void) {
    int i, sum = 0;
    for (i = 0; i < 2; i++) { if (i) return sum; sum += 100 * own(64) + work(64); }
    return 0;
}
int main(void) {
    int first = search();
    printf("%d %d %d\\n", first, own(64), work(64));
    return 0;
}
""",
}


@pytest.mark.parametrize(("place", "printed"), [("3", "206 6 6\n"), ("work.h:3", "602 6 6\n")])
def test_an_edit_under_one_caller(tmp_path, place, printed):
    bench = Workbench(tmp_path, CALLERS, "-std=c89", *STRICT)
    edited = plainly(bench, f"{place}=cap:2@search")
    assert bench.output(edited) == printed
    assert b"looppunch" not in b"".join(edited.values()).lower()


SAMPLED = {
    "sum.h": """\
#ifndef SUM
#define SUM
static int sum(int n) {
  int s = 0;
  while (n--) s += n;
  return s;
}
#endif
""",
    "main.c": """\
#include <stdio.h>
#include "sum.h"
#include "sum.h"
#define hash 3
int main(void) {
  int i, is_skipped = 0;
  for (i = 0; i < 99; i++) is_skipped += i;
#ifndef SMALL
  for (i = 0; i < 99; i++) is_skipped += i * hash;
#endif
  printf("%d %d\\n", is_skipped, sum(99));
  return 0;
}
""",
}


@pytest.mark.parametrize("places", [["main.c:7"], ["main.c:9"], ["main.c:7", "main.c:9", "sum.h:5"]])
def test_a_sample_is_drawn_by_one_function_in_each_file(tmp_path, places):
    bench = Workbench(tmp_path, SAMPLED, "-std=c89", "-Wshadow", "-Wconversion", *STRICT)
    edits = [parse_spec(f"{place}=random:0.75") for place in places]
    plain = rewrite_plainly(bench.catalog, edits)
    assert all(text.count(b"0x9e3779b1u") == 1 for text in plain.values())
    for flags in [], ["-DSMALL"]:
        assert bench.output(plain, *flags) == bench.output(rewrite(bench.catalog, edits), *flags)
    assert bench.output(plain) != bench.output({})


HALVING = "static int halve(int x) { int n = 0;\nwhile (x > 1) { x /= 2; n++; } /* case: a */\nreturn n; }\n"
CALLING = "int g(int n) { int s = 0; while (n--) { s += halve(999); } return s; }\n"
MAIN = 'int main(void) { printf("%d %d", g(1), halve(999)); return 0; }\n'
STDIO = "#include <stdio.h>\n"


@pytest.mark.parametrize("setting", ["random:0.5", "cap:2@g"])
@pytest.mark.parametrize(
    ("header", "text"),
    [
        ("", "#include <stdio.h> /* for\n printf */\n" + HALVING + CALLING + MAIN),
        ("extern double inside_g, is_skipped;", STDIO + '#include "a.h"\n' + HALVING + CALLING + MAIN),
        ("struct open {", STDIO + '#include "a.h"\nint member; };\n' + HALVING + CALLING + MAIN),
        (
            "#define FAST inline\n#define API FAST",
            STDIO + '#include "a.h"\n' + HALVING.replace("static", "API") + "extern int halve(int);\n" + CALLING + MAIN,
        ),
    ],
)
def test_what_an_edit_defines_fits_the_top_of_its_file(tmp_path, header, text, setting):
    bench = Workbench(tmp_path, {"a.h": header + "\n", "main.c": text}, *STRICT)
    edits = bench.perforations(setting, ["a"])
    assert bench.output(rewrite_plainly(bench.catalog, edits)) == bench.output(rewrite(bench.catalog, edits))


def test_a_file_that_is_included_in_a_function_defines_no_function(tmp_path):
    main = STDIO + 'int main(void) { int i, s = 0;\n#include "body.h"\nprintf("%d", s); return 0; }\n'
    bench = Workbench(tmp_path, {"body.h": "for (i = 0; i < 99; i++) s += i;\n", "main.c": main}, *STRICT)
    macros = rewrite(bench.catalog, [parse_spec("body.h:1=random:0.5")])
    assert bench.output(plainly(bench, "body.h:1=random:0.5")) == bench.output(macros) != bench.output({})


REPAIRS = CASES.parent / "transforms" / "repairs"


@pytest.mark.parametrize(
    ("file", "settings"),
    [
        (REPAIRS / "sums.c", ["stride:0.75+scale"]),
        (REPAIRS / "costly.c", ["stride:0.5+reuse"]),
        (CASES / "loop_forms.c", ["stride:0.5", "drop-first:0.75"]),
        pytest.param(REPAIRS / "sums.c", ["random:0.5+scale", "trim2:0.5+scale", "once+scale"], marks=pytest.mark.slow),
        pytest.param(
            REPAIRS / "fills.c",
            ["stride:0.75+fill", "stride:0.25+fill", "stride:0.5+fill-nearest", "random:0.5+fill"],
            marks=pytest.mark.slow,
        ),
        pytest.param(
            CASES / "hard_shapes.c",
            [
                "stride:0.5",
                "stride:0.25",
                "once",
                "cap:3",
                "drop-last:0.6",
                "random:0.5",
                "trim:0.5",
                "trim2:0.4",
                "centred:0.75",
            ],
            marks=pytest.mark.slow,
        ),
    ],
    ids=lambda value: getattr(value, "name", ""),
)
def test_both_forms_print_the_same(tmp_path, file, settings):
    bench = Workbench(tmp_path, file.read_bytes(), "-fopenmp", "-Wl,--no-as-needed", "-lm")
    for setting in settings:
        wanted = parse_spec(f"a.c:1={setting}")
        takes = (wanted.strategy, wanted.repairs)
        names = [n for n, loop in bench.cases.items() if takes in [(o.strategy, o.repairs) for o in loop.offers]]
        edits = bench.perforations(setting, names)
        plain = rewrite_plainly(bench.catalog, edits)
        assert not re.search(rb"(?i)looppunch|\blp_|#line", plain["main.c"])
        assert plain["main.c"].count(b"/* Approximation:") == len(edits)
        assert (
            bench.output(plain, *SANITIZE, *STRICT) == bench.output(rewrite(bench.catalog, edits)) != bench.output({})
        )


ENDS = """\
#include <limits.h>
#include <stdio.h>
#define SHOW(i) printf(" %ld", (long)(i))
static volatile int top = INT_MAX, low = INT_MIN, five = 5;
int main(void) {
    const int high = top, least = low, n = five, near = high - 5, above = least + 5;
    const unsigned long size = (unsigned long)n;
    const unsigned all = 2u * (unsigned)high + 1, most = all - 5;
    int i;
    printf("up:"); for (i = near; i < high; i++) SHOW(i); puts("|"); /* case: up */
    printf("down:"); for (int j = above; j > least; j--) { SHOW(j); } puts("|"); /* case: down */
    printf("natural:"); for (unsigned j = most; j < all; j++) SHOW(j); puts("|"); /* case: natural */
    printf("sized:"); for (unsigned long j = 0; j < size; j++) { SHOW(j); } puts("|"); /* case: sized */
    printf("mixed:"); for (i = 0; i <= (long)n; i += 2) SHOW(i); puts("|"); /* case: mixed */
    printf("none:"); for (i = high; i < least; i++) SHOW(i); puts("|"); /* case: none */
    printf("hidden:"); for (int j = 0; j < n; j++) { SHOW(j); int j = 0; (void)j; } puts("|"); /* case: hidden */
    return 0;
}
"""


@pytest.mark.parametrize("setting", ["stride:0.5", "stride:0.75", "drop-first:0.6", "drop-last:0.5"])
def test_ranges_at_the_ends_of_their_types_do_not_overflow(tmp_path, setting):
    bench = Workbench(tmp_path, ENDS)
    expected = [(name, thinned(values, setting), "") for name, values, _ in records(bench.output({}))]
    assert len(edits := bench.perforations(setting)) == len(expected)
    assert records(bench.output(rewrite_plainly(bench.catalog, edits), *SANITIZE, *STRICT)) == expected


RANGES = """\
int declared(const int *a, int n) {
    int s = 0;
    for (int i = 0; i < n; i++) {
        s += a[i] * a[i];
    }
    return s;
}
int bare(const int *a, int n) { int s = 0;
    for (int i = 0; i < n; i++) s += a[i] * a[i];
    return s; }
int outside(const int *a, int from, int n) { int s = 0, i;
    for (i = from; i <= n; i++) s += a[i] * a[i];
    return s; }
int sized(const int *a, unsigned long n) { int s = 0;
    for (unsigned long i = 0; i < n; i++) s += a[i] * a[i];
    return s; }
int mixed(const int *a, unsigned long n) { int s = 0;
    for (int i = 0; i < n; i++) s += a[i] * a[i];
    return s; }
int natural(const int *a, unsigned n) { int s = 0; unsigned i;
    for (i = 0; i < n; i++) s += a[i] * a[i];
    return s; }
void scaled(float *restrict o, const float *restrict a, int n) {
    for (int i = 0; i < n; i++) o[i] = a[i] * a[i] / (a[i] + 3);
}
"""


@pytest.mark.parametrize(
    "compiler", [["gcc", "-O3", "-fno-ipa-icf", "-fopt-info-vec-optimized"], ["clang", "-O2", "-Rpass=loop-vectorize"]]
)
def test_the_compiler_still_vectorises_a_stride_over_a_plain_range(tmp_path, compiler):
    bench = Workbench(tmp_path, RANGES)
    edits = [parse_spec(f"{loop}=0.5") for loop in bench.catalog.loops]

    def vectorised(text):
        command = [*compiler, "-w", "-x", "c", "-S", "-o", tmp_path / "out.s", "-"]
        report = subprocess.run(command, input=text, capture_output=True, check=True).stderr
        return len(set(re.findall(rb":([0-9]+):[0-9]+: .*vectorized", report)))

    forms = [bench.files, rewrite(bench.catalog, edits), rewrite_plainly(bench.catalog, edits)]
    assert [vectorised(files["main.c"]) for files in forms] == [len(edits)] * 3


SIZES = """\
void f(float *o, unsigned long width, int n, short low, short high) {
    for (int y = 0; y < n; y++) { *o = 1; o += width; } /* case: rows */
    for (short x = low; x < high; x++) o[x] = 2; /* case: narrow */
}
int main(void) { return 0; }
"""


@pytest.mark.parametrize("setting", ["stride:0.5", "drop-first:0.75"])
def test_neither_form_draws_a_warning_about_a_conversion(tmp_path, setting):
    bench = Workbench(tmp_path, SIZES, "-Wconversion", *STRICT)
    for form in (rewrite, rewrite_plainly):
        assert bench.output(form(bench.catalog, bench.perforations(setting))) == ""


ROWS = r"""#include <stdio.h>
#define DEFINE(name, rows) \
static int name(const int *p, long pitch) { \
    int sum = 0; \
    for (int y = 0; y < rows; y++) { sum += *p; p += pitch; } \
    return sum + 1000 * *p; \
}
DEFINE(even, 8)
DEFINE(odd, 3 + 4)
DEFINE(one, 1)
int main(void) {
    static const int a[] = {1, 2, 3, 4, 5, 6, 7, 8, 9};
    return printf("%d %d %d", even(a, 1), odd(a, 1), one(a, 1)) < 0;
}
"""


@pytest.mark.parametrize(("rate", "printed"), [("0.5", "9016 8016 2001"), ("0.75", "9006 8006 2001")])
def test_a_stride_over_a_macros_constant_count_has_a_short_gap(tmp_path, rate, printed):
    bench = Workbench(tmp_path, ROWS, *SANITIZE)
    edited = plainly(bench, f"5=stride:{rate}")
    assert bench.output(edited) == printed
    assert b"unsigned" not in edited["main.c"]
