"""What counts as bookkeeping, what is refused and why, and the comments that protect code."""

import pytest
from rewriter.workbench import Workbench

from looppunch.rewriter.edit import rewrite
from looppunch.rewriter.errors import Refused, SpecError
from looppunch.rewriter.transforms.spec import parse_spec

LOOPS = """
struct node { struct node *next; };
int work(int), limit;
void release(struct node *);
#define EACH(i) for (i = 0; i < 9; i++) /* case: different_advances */
#define WALK(at) for (; at; at = at->next) /* case: dangling */
void f(int n, int *p, int *out, struct node *at, double error, unsigned char c) {
    int i = 0, k = 0, count = 0;
    for (i = 0; i < n; i++) { work(i); count++; } /* case: tally */
    for (i = 0; i < n; i++) { if (work(i)) out[k++] = i; } /* case: conditional */
    for (i = 0; i < n; i++) { if (work(i)) continue; p++; } /* case: after_continue */
    for (i = 0; i < n; i++) { if (work(i)) break; p++; } /* case: after_break */
    for (i = 0; i < n; i++) { if (work(i)) goto over; p++; over: out++; } /* case: jumped_over */
    for (i = 0; i < n; i++) p += work(i); /* case: varying */
    for (i = 0; i < n; i++) n && *p++; /* case: short_circuit */
    for (i = 0; i < n; i++) { int *q = p; work(*q++ + (int)sizeof(*out++)); } /* case: local */
    for (i = 0; i < n; i++) { out[k++] = i; if (k == 8) k = 0; } /* case: ring */
    for (i = 0; i < n; i++) if (work(i)) n--; /* case: shrinking */
    for (i = 0; i < n; i++) if (work(i)) i++; /* case: jumping_index */
    for (i = 0; i < work(n); i++) count++; /* case: call_in_bound */
    for (c = 0; c < n; c++) if (work(c)) break; /* case: wrapping */
    while (error > 1e-9) error = work(error); /* case: converging */
    while (at) { struct node *next = at->next; release(at); at = next; } /* case: freeing */
    for (i = 0; i < n; i++); /* case: empty */
    if (n) goto middle;
    for (i = 0; i < n; i++) { work(0); middle: work(1); } /* case: entered */
    switch (n) { case 0: do { work(0); case 1: work(1); } while (--n); } /* case: duff */
    for (i = 0; i < n; i++) { /* case: under_if */
        work(*p);
#ifndef PACKED
        p++;
#endif
    }
    EACH(i) work(*p++);
    EACH(i) work(*out++);
    if (n) WALK(at) work(0);
    do { work(0); } while (0);
    for (;;) if (work(0)) return; /* case: endless */
}
#define UNUSED for (;;)
"""

PROTECTED = """
int work(int);
#define USED_BOTH_WAYS(n) for (int i = 0; i < n; i++) work(i); /* case: no_macro_used */
#define IN_REGION(n) for (int i = 0; i < n; i++) work(i); /* case: no_macro_in_region */
/* looppunch: protect */
#define GUARDED(n) for (int i = 0; i < n; i++) work(i); /* case: no_macro */

// looppunch: protect, since it is a checksum
static void whole(int n) {
    for (int i = 0; i < n; i++) work(i); /* case: no_function */
    USED_BOTH_WAYS(n)
}
void parts(int n) {
    whole(n);
    for (int i = 0; i < n; i++) work(i); /* case: yes_first */
    /* looppunch: protect */
#pragma omp parallel for
    for (int i = 0; i < n; i++) /* case: no_loop */
        while (work(i)) work(0); /* case: no_nested */
    for (int i = 0; i < n; i++) { /* case: yes_outer */
        while (work(i)) work(0); /* case: no_trailing */ // looppunch: protect
        while (work(i)) work(0); /* case: yes_after_trailing */
    }
    /* looppunch: off */
    while (work(n)) work(0); /* case: no_region */
    IN_REGION(n)
    /* looppunch: on */
    while (work(n)) work(0); /* case: yes_after_region */
    GUARDED(n) USED_BOTH_WAYS(n)
    while (work("looppunch: protect"[0])) work(0); /* case: yes_string */
}
"""


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    return Workbench(tmp_path_factory.mktemp("refusals"), LOOPS)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        *((name, ()) for name in ("tally", "conditional", "after_continue", "varying", "local")),
        ("short_circuit", ("n && *p++;",)),
        ("after_break", ("p++;",)),
        ("jumped_over", ("out++;",)),
    ],
)
def test_advances_that_the_work_does_not_decide_are_bookkeeping(bench, name, expected):
    assert bench.catalog.shape(bench.cases[name].id).bookkeeping == expected


@pytest.mark.parametrize(
    ("name", "setting", "reason"),
    [
        ("shrinking", "drop-last:0.5", "not known on entry"),
        ("jumping_index", "drop-last:0.5", "not known on entry"),
        ("call_in_bound", "drop-first:0.5", "not known on entry"),
        ("wrapping", "drop-first:0.5", "not known on entry"),
        ("converging", "stride:0.5", "would save nothing. It can take: once, cap"),
        ("freeing", "stride:0.5", "would save nothing"),
        ("empty", "once", "no work to skip"),
        ("entered", "once", "`goto middle` jumps into its body"),
        ("duff", "stride:0.5", "case label of an outer switch"),
        ("under_if", "stride:0.5", "stands under an #if"),
        ("different_advances", "stride:0.5", "different things in different uses"),
        ("dangling", "stride:0.5", "would be ambiguous"),
        ("endless", "cap:5", "no condition and no break"),
        ("tally", "cap:5", "drop-last does what a cap would"),
        ("converging", "once+fill", r"\+fill does not fit"),
    ],
)
def test_a_refusal_gives_its_reason(bench, name, setting, reason):
    with pytest.raises(Refused, match=reason):
        bench.edit(setting, [name])


def test_a_do_while_zero_is_no_loop_and_an_unused_macro_is_named_as_such(bench):
    assert len(bench.catalog.loops) == len(bench.cases) == LOOPS.count("case: ")
    place = f"main.c:{LOOPS.count(chr(10))}"
    assert bench.catalog.uncompiled == (place,)
    with pytest.raises(SpecError, match="its macro is unused"):
        bench.catalog.find(place)


def test_one_loop_cannot_have_two_settings(bench):
    loop = bench.cases["tally"].id
    with pytest.raises(SpecError, match="two settings"):
        rewrite(bench.catalog, [parse_spec(f"{loop}=once"), parse_spec(f"./{loop}=0.5")])


def test_comments_protect_loops_functions_macros_and_regions(tmp_path):
    cases = Workbench(tmp_path, PROTECTED).cases
    assert len(cases) == PROTECTED.count("case: ")
    refusals = {name: loop.refused for name, loop in cases.items()}
    assert refusals == {name: "a looppunch comment protects it" if name.startswith("no") else None for name in cases}


@pytest.mark.parametrize(
    ("code", "dead"),
    [
        ("LOOP", True),
        ("LOOP use(i);", False),
        ("LOOP i = 0; use(i);", True),
        ("LOOP i = i + 1; use(i);", False),
        ("LOOP if (n) i = 0; use(i);", False),
        ("LOOP for (i = 0; use(i); i++); use(i);", True),
        ("LOOP for (; i < n; i++) use(0);", False),
        ("while (use(0)) { use(i); LOOP }", False),
        ("while (use(0)) { LOOP if (n) break; i = 0; } use(i);", False),
        ("while (use(i)) { { LOOP if (n) continue; } i = 0; }", False),
        ("while (use(i)) { LOOP i = 0; }", True),
        ("switch (n) { case 0: LOOP case 1: use(i); }", False),
        ("LOOP switch (n) { case 0: i = 0; case 1: use(i); }", False),
        ("LOOP if (n) goto out; i = 0; out: use(i);", False),
        ("again: use(i); LOOP if (n) goto again;", False),
        ("use(({ LOOP 0; }) + 1); use(0);", False),
        ("int *p = &i; LOOP use(*p);", False),
    ],
)
def test_an_index_may_pass_its_bound_only_if_nothing_reads_it_afterwards(tmp_path, code, dead):
    loop = "\nfor (i = 0; i < 9; i++) n++; /* case: a */\n"
    bench = Workbench(tmp_path, "int use(int); void f(int n, int i) {" + code.replace("LOOP", loop) + "}")
    assert bench.catalog.shape(bench.cases["a"].id).count.dead_after == dead


def test_a_bound_that_a_callee_changes_is_still_obeyed(tmp_path):
    text = """#include <stdio.h>
int bound = 12, change;
static void visit(int i) { printf("%d ", i); if (i == 2) bound += change; }
int main(void) {
    int i;
    for (change = -8; change <= 8; change += 16, bound = 12) {
        for (i = 0; i < bound; i++) visit(i); /* case: a */
        printf("| %d\\n", i);
    }
}"""
    bench = Workbench(tmp_path, text)
    assert bench.output(bench.edit("stride:0.5")) == "0 2 | 4\n0 2 4 6 8 10 12 14 16 18 | 20\n"
    assert bench.output(bench.edit("drop-last:0.5")) == "0 1 2 3 | 4\n0 1 2 3 4 5 | 20\n"
    assert bench.output(bench.edit("drop-last:0.5"), "-DLOOPPUNCH_OFF") == bench.output({})
