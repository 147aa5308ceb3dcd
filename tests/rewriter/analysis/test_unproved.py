"""Edits that would be wrong are refused, and the nearest right ones are not."""

import pytest
from rewriter.workbench import Workbench

from looppunch.rewriter.errors import Refused
from looppunch.rewriter.transforms.spec import parse_spec

HEAD = """\
long strtol(const char *, char **, int); char *strtok(char *, const char *);
void use(double), send(const void *, int), (*hook)(void);
static double cost(int m) { double v = 1; for (int j = 0; j < m * 50; j++) v += j * 0.5; return v; }
static int length(const char *s) { int k = 0; while (s[k] && cost(2) > 0) k++; return k; }
static double total(double *b, int m) { double v = 0; for (int j = 0; j < m; j++) v += b[j]; return v; }
static void clamp(int *a) { for (int j = 0; j < 3; j++) if (a[j] > 2) a[j] = 2; }
static void bump(int **p) { ++**p; }
static char *first(int n, ...) {
    __builtin_va_list a; __builtin_va_start(a, n); return __builtin_va_arg(a, char *);
}
static int divisor, table[99];
static void copy(void *to, const void *from, int n) { char *a = to; const char *b = from; while (n--) *a++ = *b++; }
void move(void *, const void *);
struct view { char *cells; int size; }; struct twin { char *first; int count; };
char one[99], labelled[99], weakly[99];
extern char two[99] __attribute__((alias("one"))), renamed[99] __asm__("labelled"), weaker[99];
#pragma weak weaker = weakly
#include <stdlib.h>
#include <string.h>
static char *saved;
static int keep(const void *a, const void *b) { saved = (char *)a; return 0; }
typedef union { char *text; int *numbers; } __attribute__((transparent_union)) either;
static char *unwrap(either e) { return e.text; }
"""
FILL, SCALE, REUSE = "stride:0.5+fill", "stride:0.5+scale", "stride:0.5+reuse"
LOOP = "@for (int i = 0; i < n; i++)"
SHIFT = f"{LOOP} q[i] = o[i] + 1;"
ADD = "for (int x = 0; x < 99; x++) s += cost(i); use(s);"
WRONG = [
    (FILL, f"q = first(1, o + 1); {SHIFT}"),
    (FILL, f"strtol(o, &q, 10); {SHIFT}"),
    (FILL, f'strtok(o, ","); q = strtok(0, ","); {SHIFT}'),
    (FILL, f'__asm__("" : "=r"(q) : "0"(o + 1)); {SHIFT}'),
    (FILL, f"__atomic_store_n(&q, o + 1, 5); {SHIFT}"),
    (FILL, f"char *p = o + 1; copy(&q, &p, sizeof p); {SHIFT}"),
    (FILL, f"char *p = o + 1; move(&q, &p); {SHIFT}"),
    (FILL, f"char *p = o + 1; for (k = 0; k < 8; k++) ((char *)&q)[k] = ((char *)&p)[k]; {SHIFT}"),
    (FILL, f"char *p = o + 1, raw[8]; __builtin_memcpy(raw, &p, 8); q = *(char **)raw; {SHIFT}"),
    (FILL, f"union {{ char *p; long bits; }} u; u.bits = (long)(o + 1); q = u.p; {SHIFT}"),
    (FILL, f"struct view s = {{o + 1}}; struct twin t, u; __builtin_memcpy(&t, &s, 16); u = t; q = u.first; {SHIFT}"),
    (FILL, f'char text[32]; __builtin_sprintf(text, "%p", o + 1); __builtin_sscanf(text, "%p", &q); {SHIFT}'),
    (FILL, f"long far = (long)(o + 1) - (long)b; q = (char *)((long)b + far); {SHIFT}"),
    (FILL, f"q = (o + 1) ?: (char *)b; {SHIFT}"),
    (FILL, f'char *p = o + 1; q = strsep(&p, ","); {SHIFT}'),
    (FILL, f'putenv(o); q = getenv("A") - 1; {SHIFT}'),
    (FILL, f"qsort(o + 1, 2, 1, keep); q = saved; {SHIFT}"),
    (FILL, f"struct view s; *(char **)&s = o + 1; q = s.cells; {SHIFT}"),
    (FILL, f"struct view s = {{o + 1}}; q = ((struct twin *)(void *)&s)->first; {SHIFT}"),
    (FILL, f"q = unwrap(o + 1); {SHIFT}"),
    (FILL, f"{LOOP} two[i + 1] = one[i] + 1;"),
    (FILL, f"q = renamed + 1; {LOOP} q[i] = labelled[i] + 1;"),
    (FILL, f"{LOOP} weaker[i + 1] = weakly[i] + 1;"),
    (FILL, f"{LOOP} {{ int *z __attribute__((cleanup(bump))) = &k; o[i] = k; }}"),
    (FILL, f"{LOOP} {{ int t[++k]; o[i] = k * k; }}"),
    (SCALE, f"int *p = (int *)first(1, &k); {LOOP} {{ k += 1; v += *p; }}"),
    (SCALE, f"k = -3; {LOOP} k += 0.5; use(k);"),
    (REUSE, f"{LOOP} {{ double s = 0; if (i & 1) s = 5; {ADD} }}"),
    (REUSE, f"{LOOP} {{ double s = 0; switch (i & 1) {{ case 1: s = 5; }} {ADD} }}"),
    (REUSE, f"{LOOP} {{ double s = 0; i & 1 && (s = 5); {ADD} }}"),
    (REUSE, f"{LOOP} {{ double s = 0; do {{ if (i & 1) break; s = 5; }} while (0); {ADD} }}"),
    (REUSE, f"{LOOP} {{ const char *s = words[i]; use(s[length(s)]); }}"),
    (REUSE, f"{LOOP} {{ int m = length(words[i]); use(b[i + m]); }}"),
    (REUSE, f"{LOOP} {{ int m = length(words[i]); send(words[i], m); }}"),
    (REUSE, f"{LOOP} {{ int m = length(words[i]); for (int j = 0; j < m; j++) use(words[i][j]); }}"),
    ("else", "@if (slow) k += length(o); use(n / k);"),
    ("else", "@if (slow) k += length(o); n = k - 1; use(b[n]);"),
    ("else", "int at[3] = {9, 9, 9}; @if (slow) clamp(at); use(b[at[0]]);"),
    ("else", "while (v > 0.1) { @if (slow) v /= cost(2); }"),
    ("else", "@if (slow) v += cost(2) * b[0]; else v += b[0] + b[1];"),
    ("else", "@if (slow) for (int j = 0; j < 3; j++) v += b[j]; else for (int j = 0; j < 6; j++) v += b[j];"),
    ("else", "@if (slow) v += total(b, n / 2); else v += total(b, n);"),
    ("else", "@if (slow) v += cost(2); else v += n / divisor;"),
    ("else", "@if (slow) v += cost(n); else hook();"),
    ("then", "@if (slow) __builtin_unreachable(); else v += cost(2);"),
    ("then", "@if (slow) for (;;); else v += cost(2);"),
]
RIGHT = [
    (FILL, f"struct view s; __builtin_memset((char *)&s, 0, sizeof s); s.cells = words[0]; q = s.cells; {SHIFT}"),
    (FILL, f"q = (char *)(((long)words[0] + 15) & ~15L); {SHIFT}"),
    (FILL, f"strtol(words[0], &q, 10); {SHIFT}"),
    (REUSE, f"{LOOP} {{ double s = 0; if (slow) s = 5; {ADD} }}"),
    (REUSE, f"{LOOP} {{ int m = length(words[i]); b[i] = table[m]; }}"),
    ("else", "@if (slow) v += total(b, n); use(v / n);"),
    ("else", "@if (slow) for (int j = 0; j < n; j++) v += cost(b[j]); else for (int j = 0; j < n; j++) v += b[j];"),
]


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    text = HEAD
    for number, (_, code) in enumerate(WRONG + RIGHT):
        before, after = code.split("@")
        text += f"void f{number}(int n, int slow, double *b, char **words) {{ char o[99] = {{0}}, *q; int k = 0;\n"
        text += f"double v = 1; {before}\n{after} /* case: c{number} */\nuse(v); }}\n"
    return Workbench(tmp_path_factory.mktemp("unproved"), text)


def checked(bench, case):
    line = bench.cases[f"c{(WRONG + RIGHT).index(case)}"].line
    target = next(each for each in bench.catalog.targets.values() if (each.line, each.column) == (line, 1))
    return bench.catalog.check(parse_spec(f"{target.id}={case[0]}"))


@pytest.mark.parametrize("case", WRONG)
def test_a_wrong_edit_is_refused(bench, case):
    with pytest.raises(Refused):
        checked(bench, case)


@pytest.mark.parametrize("case", RIGHT)
def test_a_right_edit_of_that_kind_is_taken(bench, case):
    assert checked(bench, case).setting == case[0]
