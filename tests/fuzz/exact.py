"""Generates programs on constant or linear data, where a right edit changes nothing that they print.

So the original is the oracle: every edit that is offered must leave the output as it is. Half of the kinds are ones
that no repair can serve, and these hold only by being refused.

In a text, `«…»` is the body of the loop to edit, and `‹…›` that of a loop over `x` inside it, which may be edited too.
`§` stands before an `if` to edit. `@` makes a name the program's own, `$K` is the iteration's number, `$V` a value that
is constant or linear in it, `$T` a number type and `$W` a small width. What precedes `¶` goes before the function.
"""

# ruff: noqa: E501

import re
from dataclasses import dataclass
from random import Random
from string import Template

from fuzz.bodies import INTEGERS, MOST_TRIPS

HELPERS = """#include "harness.h"
#include <math.h>
#define TWICE(x) ((x) + (x))
#define LARGER(a, b) ((a) > (b) ? (a) : (b))
#define BOTH(statement) do { statement; statement; } while (0)
static double slow(double v) { double s = 0; for (int r = 0; r < 64; r++) s += sqrt(v * v); return s / 64; }
"""
TYPES = ("unsigned char", "short", "int", "unsigned", "long", "unsigned long", "float", "double")
SUMS = TYPES[2:]


def _stores(count: str, text: str, helpers: str = "") -> str:
    return f"{helpers}¶ $T *o = NEW($T, {count}); {text} SHOW($T, o, {count});"


def _sums(text: str, helpers: str = "") -> str:
    return f"{helpers}¶ $T s = 5, t = 0, a[4] = {{0}}; {text} show(0, s); show(0, t); SHOW($T, a, 4);"


def _pragma(text: str) -> str:
    return f"\n#pragma omp {text}\n"


_RECORD = "struct record@ { int size; char *text; };"
_RECORDS = "¶ struct record@ *o = NEW(struct record@, n); %s for (int j = 0; j < n; j++) free(o[j].text);"
_RENDER = "static void render@($T *b, int v) { for (int k = 0; k < 4; k++) b[k] = slow(v); }"
_BUFFER = _RENDER + "¶ $T *b = NEW($T, 4); double t = 0; %s show(0, t);"
_PAIR = "struct pair@ { double x, y; };"
_ROWS = "static void rows@($T *o, int n, int hop, int length) { «for (int x = 0; x < length; x++) o[%s] = $V;» }"

# Each kind has the edits that it is for, and its programs.
KINDS: dict[str, tuple[str, tuple[str, ...]]] = {
    "plain stores": (
        "fill",
        (
            _stores("n", "«o[$K] = $V;»"),
            _stores("n", "«o[n - 1 - $K] = slow($V);»"),
            _stores("n", "$T *p = o; «*p++ = $V;» show(0, p - o);"),
            _stores("2 * n", "$I at = 0; «o[at++] = $V; o[at++] = 9;»"),
            _stores("n", "int *in = samples(n); «if (in[$K] > 9) o[$K] = $V; else o[$K] = 0 + $V;»"),
            _stores("n", "$T v[2]; «v[0] = $V; o[$K] = v[0];»"),
            _stores("n", "double at = 1; «o[$K] = at - at + $V; at += 2;»"),
            _stores("n", "«o[$K] = 1; for (int x = 0; x < $W; x++) o[$K] += $V / 1 * (x == 0);»"),
            _PAIR
            + "¶ struct pair@ *o = NEW(struct pair@, n), v; «v.x = $V; v.y = 2; o[$K] = v;» SHOW(double, o, 2 * n);",
        ),
    ),
    "nested stores": (
        "fill",
        (
            _stores("n * $W", "«‹o[$K * $W + x] = $V;›»"),
            _stores("n * $W", "$T *p = o; «‹*p++ = $V;›»"),
            _stores("n * $W", "int w = $W; «$T *row = o + $K * w; ‹row[x] = slow($V);›»"),
            _stores("n * $W * 3", "«‹for (int c = 0; c < 3; c++) o[($K * $W + x) * 3 + c] = $V;›»"),
            _stores("n * ($W + 1)", "$T *p = o; «‹*p++ = $V;› p++;»"),
            _stores(
                "n * $W",
                "int c, *in = samples(8); «‹$T v = 0; for (c = 0; c < 8; c++) v += in[c] / 99; o[$K * $W + x] = v + $V;›»",
            ),
            "¶ $T o[24][$W] = {{0}}; «‹o[$K][x] = $V;›» SHOW($T, o, n * $W);",
        ),
    ),
    "overlapping rows": (
        "fill",
        (
            _stores("2 * n + 2", "rows@(o, n, 2, 4);", _ROWS % "$K * hop + x"),
            _stores("2 * n + 2", "rows@(o, n, -2, 4);", _ROWS % "2 * n - 2 + $K * hop + x"),
            _stores("n + 3", "int w = 4, hop = w; hop = 1; «for (int x = 0; x < w; x++) o[$K * hop + x] = $V;»"),
            _stores("n + 3", "int w = 1, hop = w; w = 4; «for (int x = 0; x < w; x++) o[$K * hop + x] = $V;»"),
            _stores("n + 4", "int gap = n > 0; «o[$K] = $V; o[$K + gap] = 2;»"),
            _stores("n + 2", "$T *r[24]; for (int j = 0; j < n; j++) r[j] = o + j; «r[$K][0] = 1; r[$K][1] = $V;»"),
            _stores("n * n", "$T *p = o; «for (int x = 0; x <= (int)$K; x++) *p++ = 7;»"),
        ),
    ),
    "rings": (
        "fill",
        (
            _stores("5", "«o[$K % 5] = $V;»"),
            _stores("4", "«o[$K & 3] = $V;»"),
            _stores("n", "«o[$K / 3] = $V;»"),
            _stores("256", "unsigned char at = 0; «o[at] = $V; at += 64;»"),
            _stores("256", "«o[(unsigned char)($K * 64)] = $V;»"),
            _stores("20", "int *in = samples(n); «o[in[$K]] = $V;»"),
        ),
    ),
    "64-bit indices": (
        "fill",
        (
            _stores("16", "unsigned long at = 5, by = 0x1000000000000001u; «o[at >> 60] = 10; at += by;»"),
            _stores("26", "long t = -8500000000000000000, by = 700000000000000000; «o[t / by + 13] = 4; t += by;»"),
            _stores("n", "unsigned long at = 0x7ffffffffffffffdu; «o[at - 0x7ffffffffffffffdu] = $V; at++;»"),
            _stores(
                "n",
                "long t = -8500000000000000000, u = t, by = 700000000000000000, b = by - 1; «o[t - u] = $V; t += by; u += b;»",
            ),
            _stores("n", "unsigned long at = 0, by = 0x100000001u; «o[(unsigned)at] = $V; at += by;»"),
        ),
    ),
    "structs that own memory": (
        "fill",
        (
            _RECORD + _RECORDS % "«struct record@ r = {4, NEW(char, 4)}; o[$K] = r;»",
            _RECORD
            + "static void make@(struct record@ *r) { struct record@ v = {4, NEW(char, 4)}; *r = v; }"
            + _RECORDS % "«make@(&o[$K]);»",
            _RECORD
            + _RECORDS
            % "char *t[24]; for (int j = 0; j < n; j++) t[j] = NEW(char, 4); «o[$K].size = 4; o[$K].text = t[$K];» for (int j = 0; j < n; j++) if (o[j].size) o[j].text[3] = 1;",
        ),
    ),
    "unions": (
        "fill",
        (
            "union u@ { int whole; float real; };¶ union u@ *o = NEW(union u@, n); «o[$K].whole = $V;» SHOW(int, o, n);",
            "union u@ { long whole; char *text; };¶ union u@ *o = NEW(union u@, n); char *t = NEW(char, n); «union u@ v; v.text = t + $K; o[$K] = v;» for (int j = 0; j < n; j++) show(0, o[j].text - t);",
            "union u@ { int a[25], b[25]; };¶ union u@ o = {{0}}; «o.a[$K + 1] = o.b[$K] + 2;» SHOW(int, o.a, n + 1);",
        ),
    ),
    "aliased arrays": (
        "fill",
        (
            _stores("n + 1", "$T *in; memcpy(&in, &o, sizeof o); «o[$K + 1] = in[$K] + 2;»"),
            _stores("n + 1", "$T *in = o; «o[$K + 1] = in[$K] + 2;»"),
            _stores(
                "n + 1",
                "step@(o + 1, o, n);",
                "static void step@($T *o, const $T *in, int n) { «o[$K] = in[$K] + 2;» }",
            ),
            _stores(
                "n + 1",
                "seen@ = o; «o[$K + 1] = back@($K) + 2;»",
                "static $T *seen@; static $T back@(int k) { return seen@[k]; }",
            ),
            _stores("n + 1", "struct view@ v = {o}; «o[$K + 1] = v.cells[$K] + 2;»", "struct view@ { $T *cells; };"),
            _stores(
                "n + 1", "$T *in = (*pick@)(o); «o[$K + 1] = in[$K] + 2;»", "static $T *pick@($T *p) { return p; }"
            ),
        ),
    ),
    "state between stores": (
        "fill",
        (
            _stores("n", "int s = 0, *in = samples(n); «s += 2 + in[$K] / 99; o[$K] = s;»"),
            _stores("n", "int s = 0; «o[$K] = next@(&s);»", "static int next@(int *s) { return *s += 2; }"),
            _stores(
                "n", "«o[$K] = next@();»", "static int next@(void) { static int s; return s = (s + 2) % (2 * $N); }"
            ),
            _stores("n", "int last[1] = {0}; «o[$K] = last[0]; last[0] = 2 * (int)$K + 2;»"),
        ),
    ),
    "plain sums": (
        "scale",
        (
            _sums("«s += $V;»"),
            _sums("«s = s + slow($V); t++;»"),
            _sums("$T *p = &a[1]; «*p += $V;»"),
            _sums("int *in = samples(n); «if (in[$K] < 99) a[n % 4] += 2;»"),
            _sums("int *in = samples(n); «a[in[$K] / 99]++;»"),
            _sums("«a[0] += 1; a[1] += 3;»"),
            _sums("«s += 2; if ((int)$K > 99) break;»"),
        ),
    ),
    "sums that wrap or are near their limit": (
        "scale",
        (
            "¶ unsigned h = 5381; «h += 0x9e3779b1u;» show(0, h);",
            "¶ unsigned long h = 7, by = 0x9e3779b97f4a7c15u; «‹h += by;›» show(0, h >> 32); show(0, (unsigned)h);",
            "¶ unsigned h = 1, *p = n ? &h : 0, by = 3000000000u; «if (p) *p -= by; if ((int)$K > 99) break;» show(0, h % 9973);",
            "¶ int h = 9; unsigned by = 0x7000000fu; «h += by;» show(0, h % 9973);",
            "¶ unsigned h = 0, by = 0x8000000fu; int c = 0; «h += by; c++;» show(0, h / c);",
            "¶ long s = 0x7fffffffffffffff - 3 * n; «s += 3;» show(0, 0x7fffffffffffffff - s);",
            "¶ long long s = -0x7fffffffffffffff + n; «s--;» show(0, s + 0x7fffffffffffffff);",
            "¶ long s = 0, by = 0x7fffffffffffffff / n; int c = 0; «s += by; c++;» show(0, s / c - by);",
            "¶ long s = -0x7fffffffffffffff, by = 0x7fffffffffffffff / n; «s += by; s += by;» show(0, s % 1000);",
            "¶ unsigned long s = -1ul - 9 * n; «s += 9;» show(0, ~s);",
            "¶ unsigned long s = 3; «s -= 9;» show(0, ~s);",
        ),
    ),
    "nested sums": (
        "scale",
        (_sums("«‹s += $V;›»"), _sums("«‹a[x % 4 * 0] += 2;› t += 1;»"), _sums("«$T r = 0; ‹r += 3;› s += r;»")),
    ),
    "aliased sums": (
        "scale",
        (
            _sums("int j = n < 0; «a[0] += 1; a[j] += 2;»"),
            _sums("$T *p = &s; «s += 1; *p += 2;»"),
            _sums("$T *p = &s; «s += 1; t += *p;»"),
            _sums("add@(&s, &s, n);", "static void add@($T *s, const $T *v, int n) { «*s += 1; *s += *v > 9;» }"),
            _sums(
                "«s += 1; add@(&t);»",
                "static void add@($T *t) { for (int r = 0; r < 9; r++) if (r == 3) break; else *t += 1; }",
            ),
            _PAIR
            + "static struct pair@ add@(struct pair@ a, struct pair@ b) { struct pair@ r = {a.x + b.x, a.y + b.y}; return r; }¶ struct pair@ f = {0, 0}, g = {1, 2}; «f = add@(f, g); f.y -= 1;» show(0, f.y);",
            "union u@ { int a, b; };¶ union u@ s = {0}; «s.a += 1; s.b += 2;» show(0, s.a);",
        ),
    ),
    "sums that are not whole": (
        "scale",
        (
            _sums("«a[$K % 4] += 1;»"),
            _sums("int j = 0; «a[j] += 1; j = !j;»"),
            _sums("«a[(int)($K * 0.15)] += 1;»"),
            _sums("int last = 0; «s += (int)$K + 1 - last; last = (int)$K + 1;»"),
            _sums("«s += 2; if (s > 20) break;»"),
            _sums("«s += 2; t += 1; if (t > 99) t = 0;»"),
            _sums("«s += 2; if ((int)$K == n - 1) goto end;» end:"),
        ),
    ),
    "plain results": (
        "reuse",
        (
            "¶ «show(0, slow(7));»",
            "¶ «double v = 0; for (int r = 0; r < 40; r++) v += 0.5; show(0, v + (int)$K);»",
            "static void get@(double *v) { *v = slow(3); }¶ «double v; get@(&v); v *= 2; show(0, v);»",
            _RENDER + "¶ «$T b[4]; render@(b, 3); b[0] += 1; show(0, b[0]);»",
            _BUFFER % "«render@(b, 3); t += b[1];»",
            _PAIR + "static struct pair@ at@(int v) { struct pair@ p = {slow(v), 2}; return p; }¶ «show(0, at@(3).x);»",
            "¶ double t = 0; «‹t += slow(2);›» show(0, t);",
        ),
    ),
    "results that are changed": (
        "reuse",
        (
            _BUFFER % "«render@(b, 3); b[0] *= 2; t += b[0];»",
            _BUFFER % "«b[0] = 1; render@(b, 3); t += b[0];»",
            _BUFFER % "$T *alias = b; «render@(b, 3); t += b[0]; alias[0] = 0;»",
            _BUFFER % "«render@(b, 3); t += b[0]; memset(b, 0, sizeof *b);»",
            _BUFFER % "«for (int k = 0; k < 4; k++) b[k] = slow(2); t += b[2]++;»",
            _RENDER + "¶ «$T b[5]; b[4] = (int)$K; render@(b, 3); show(0, b[4]);»",
            "¶ «int at = 4 * (int)$K; double v = 0; while (v < 3) v += slow(1), at++; show(0, at);»",
        ),
    ),
    "parts with state": (
        "reuse",
        (
            "static void row@($T *o, int y) { for (int k = 0; k < 2; k++) o[2 * y + k] = slow(3); }¶ $T *o = NEW($T, 2 * n); «row@(o, $K); show(0, o[2 * $K]);»",
            "¶ $T *b = NEW($T, n); «for (int k = 0; k <= (int)$K; k++) b[k] = slow(3); show(0, b[$K]);»",
            "¶ unsigned s = 1; «for (int k = 0; k < 40; k++) s = s * 5 + 1; show(0, s % 9);»",
            "static void grow@(double *b) { b[0] = slow(b[1]) + 1; b[1] = b[0]; }¶ double b[2] = {0}; «grow@(b); show(0, b[0]);»",
        ),
    ),
    "macros": (
        "reuse scale",
        (
            _sums("«s += TWICE(slow(2));»"),
            _sums("«s += LARGER(slow(2), 1);»"),
            _sums("int *in = samples(n); «BOTH(a[in[$K] / 99] += 2);» t = slow(1);"),
        ),
    ),
    "OpenMP clauses": (
        "fill scale reuse",
        (
            _stores("n", _pragma("parallel for schedule(static)") + "«o[$K] = $V;»"),
            _stores("n", _pragma("parallel for default(none) shared(o, n)") + "«o[$K] = $V;»"),
            _stores("n", "int at = 0;" + _pragma("parallel for linear(at)") + "«o[at] = $V; at++;»"),
            _stores("n", "int v = 0;" + _pragma("parallel for lastprivate(v)") + "«o[$K] = v = 7;» show(0, v);"),
            _sums(_pragma("parallel for reduction(+ : s)") + "«s += 2;»"),
            _sums("«" + _pragma("parallel for default(none) shared(a)") + "for (int x = 0; x < 4; x++) a[x] += 1;»"),
            _sums("«" + _pragma("task default(none) shared(t)") + "{ t += slow(2); }" + _pragma("taskwait") + "»"),
            _sums(_pragma("parallel default(none) shared(s, n)") + _pragma("single")[1:] + "{ «s += 2;» }"),
        ),
    ),
    "settings": (
        "branch",
        (
            _stores(
                "4",
                "set@(o, n);",
                "static void set@($T *o, int fine) { §if (fine > 3) for (int k = 0; k < 4; k++) o[k] = slow(2); else for (int k = 0; k < 4; k++) o[k] = 2; }",
            ),
            "¶ double v; §if (n > 3) v = slow(2); else v = fabs(2.0); show(0, v);",
        ),
    ),
    "branches that set things up": (
        "branch",
        (
            "¶ int order[4]; §if (n) for (int k = 0; k < 4; k++) order[k] = 3 - k; show(0, order[1]);",
            "¶ int a[3] = {4, 4, 4}, at = -1; §if (n) at = slow(1); show(0, a[at]);",
            "¶ int a[3]; a[0] = 1; §if (n) for (int k = 1; k < 3; k++) a[k] = a[k - 1]; show(0, a[2]);",
            "¶ int size = 1; §if (n) size = slow(4); else size = abs(1); int *b = NEW(int, size); if (n) b[3] = 1;",
            "¶ int *b = (int *)malloc(16); §if (n) for (int k = 0; k < 4; k++) b[k] = 3; show(0, b[1]);",
            _PAIR + "¶ struct pair@ p; §if (n) p.x = 1, p.y = slow(2); else p.x = 1; show(0, p.y);",
            "¶ int cells[1] = {4}, *p = 0; §if (n) p = cells + (int)slow(0); show(0, *p);",
            "static int ready@; static double table@;¶ §if (!ready@) table@ = slow(2), ready@ = 1; show(0, table@); ready@ = 0, table@ = 0;",
        ),
    ),
    "branches with output": (
        "branch",
        ("¶ void (*say)(int, int) = emit; §if (n) say(0, 3);", "¶ §if (n) emit(0, 3); else show(0, fabs(2.0));"),
    ),
    "branches on data": (
        "branch",
        (
            "¶ int d[2] = {3, 0}, t = 0; for (int *p = d; p < d + 2; p++) §if (*p) t += 9 / (int)slow(*p); else t += abs(1); show(0, t);",
            "¶ int d[2] = {3, 0}, t = 0; for (int k = 0; k < 2; k++) { int v = d[k]; §if (v) t += 9 / (int)slow(v); else t += abs(1); } show(0, t);",
            "static int get@(int has, int *table) { int v; §if (has) v = table[(int)slow(0)]; else v = (int)slow(4); return v; }¶ show(0, get@(n < 0, 0));",
        ),
    ),
    "a branch in a nest": (
        "nest",
        (
            "static void draw@(int *p, int n, int alpha) { int *o = p; «*p++ = slow(7); §if (alpha) *p++ = slow(9);» show(0, p - o == n || p - o == 2 * n); }¶ draw@(NEW(int, 2 * n), n, 1);",
            "static void draw@(int *o, int n, int alpha) { int at = 0, by = 1; «o[at++] = 1; §if (alpha) at += (int)fabs(1.0) * by;» show(0, at == n || at == 2 * n); }¶ draw@(NEW(int, 2 * n), n, 1);",
            "¶ int *o = NEW(int, n * $W), *p = o; «‹*p++ = 7;› p += 0;» show(0, p - o);",
        ),
    ),
    "callers": (
        "caller",
        (
            "static int in@(int n) { int s = 0; «s += 1;» return s; }\nstatic int caller@(int n) { int t = 0; for (int k = 0; k < 1; k++) t += in@(n); return t; }¶ int a = caller@(n); show(0, a > 0); show(0, in@(n));",
        ),
    ),
    "callers that jump out": (
        "caller",
        (
            "#include <setjmp.h>\nstatic jmp_buf back@; static int in@(int n) { int s = 0; «s += 1;» return s; }\nstatic void caller@(int n) { for (int k = 0; k < 1; k++) in@(n); longjmp(back@, 1); }¶ if (!setjmp(back@)) caller@(n); show(0, in@(n));",
        ),
    ),
}
CPP_KINDS = {
    "C++ types": (
        "reuse",
        (
            "static char16_t code@(int v) { return slow(v) > 0 ? 0xAC00 : 0; }¶ «show(0, code@(2));»",
            "enum kind@ { LAND@, SEA@ }; static kind@ sort@(int v) { return slow(v) > 0 ? SEA@ : LAND@; }¶ «show(0, sort@(2));»",
            "¶ long double x = n; «show(0, (double)((exp(x) - (long double)(double)exp(x)) / exp(x) * 1e19L));»",
            "namespace geo@ { struct point { double x; }; static point at(int v) { point p = {slow(v)}; return p; } }¶ «show(0, geo@::at(2).x);»",
        ),
    ),
    "C++ namespaces": (
        "scale",
        (
            "static double energy@;¶ double energy@ = 5; ::energy@ = 0; «::energy@ += 1;» show(0, energy@ + 100 * ::energy@);",
            "namespace lab@ { static double total@; }¶ lab@::total@ = 0; «lab@::total@ += 1;» show(0, lab@::total@);",
        ),
    ),
}
_HUGE = "0x7ffffffffffffffcu"
HEADERS = (  # each with what precedes it, the iteration's number, and what ends its body
    *[("", "for (int i = 0; i < n; i++)", "i", "")] * 3,
    ("", "for ($I i = 0; i < ($I)n; ++i)", "i", ""),
    ("", "for (int i = n; i > 0; i--)", "(n - i)", ""),
    ("", f"for (unsigned long i = {_HUGE}; i < {_HUGE} + n; i++)", f"(i - {_HUGE})", ""),
    ("long i = 0;", "while (i < n)", "i", " i++;"),
)


@dataclass(frozen=True)
class Program:
    """In `text`, the comments `outer`, `inner` and `branch` stand just before the keywords to edit."""

    kind: str
    edits: str  # the repairs that it is for, or `branch`, `nest` or `caller`
    text: str
    trips: int
    is_linear: bool


def generate(random: Random, number: int, kind: str, form: int | None = None) -> Program:
    edits, texts = (KINDS | CPP_KINDS)[kind]
    text = random.choice(texts) if form is None else texts[form]
    trips = random.choice((13, 13, random.randint(2, MOST_TRIPS)))  # most strides run the last of 13
    is_linear = edits == "fill" and random.random() < 0.6
    is_shared_out = re.search(r"omp parallel for[^\n]*\n«", text)
    setup, header, k, step = random.choice(HEADERS[:5] if is_shared_out else HEADERS)
    gap = random.choice((" ", "\n        "))

    def loop(header: str, body: str) -> str:
        is_one = not re.search(r";.*\S|^(\$T|double|int) |#", re.sub(r"\(.*?\)", "", body), re.DOTALL)
        return header + (f"{gap}{body}" if is_one and random.random() < 0.6 else f" {{{gap}{body}{gap}}}")

    text = re.sub("‹(.*)›", lambda m: loop("/*inner*/for (int x = 0; x < $W; x++)", m[1]), text, flags=re.DOTALL)
    text = re.sub("«(.*)»", lambda m: f"{setup}{loop('/*outer*/' + header, m[1] + step)}{gap}", text, flags=re.DOTALL)
    text = text.replace("¶", f"\nvoid f{number}(int n) {{ (void)n;").replace("§", "/*branch*/") + " }\n"
    values = {"K": k, "V": f"(3 * (int){k} + 1)" if is_linear else "7", "W": random.randint(1, 20), "N": trips}
    values |= {"T": random.choice(TYPES if edits == "fill" else SUMS), "I": random.choice(INTEGERS[2:])}
    return Program(kind, edits, Template(text).substitute(values).replace("@", str(number)), trips, is_linear)
