"""`+skip` and `+omit` against a program that leaves the same statements out by hand."""

import re

import pytest
from rewriter.workbench import SANITIZE, STRICT, Workbench, run, thinned

from looppunch.driver.search.space import ladders_of
from looppunch.rewriter.applied import read_applied
from looppunch.rewriter.edit import describe
from looppunch.rewriter.switchable import switchable

# `@K` marks the statement that is left out, and names the iteration's number.
PROGRAM = """#include <stdio.h>
#include <stdlib.h>
#define N 11
struct link { struct link *next; int k; };
static void swap(float *a, float *b) { float t = *a; *a = *b; *b = t; }
static void polish(float *field, int n) {
    int i;
    for (i = 1; i + 1 < n; i++) field[i] = (field[i - 1] + field[i] + field[i + 1]) / 3;
    if (field[1] > field[2]) swap(&field[1], &field[2]);
}
static int order(const void *a, const void *b) { return *(const int *)a - *(const int *)b; }
static void tidy(int *list, int n) { int i; for (i = 0; i < n; i += 2) qsort(list + i, 2, sizeof *list, order); }
int main(void) {
    float field[6] = {0, 9, 1, 7, 2, 5};
    struct link links[N], *at;
    int k, j, best, list[4] = {4, 3, 2, 1}, out[N], *p = out;
    for (k = 0; k < N; k++) { /* case: call */
        field[k % 6] += (float)k;
        @k polish(field, 6);
        printf("%g ", field[2]);
    }
    for (k = 0; k < N; k++) { /* case: inner_loop */
        best = 100 - k;
        @k for (j = 0; j < 5; j++)
            if (best > k * j % 7 + 50) best = k * j % 7 + 50;
        *p++ = best;
    }
    for (k = 0; k < N; k++) links[k].k = k, links[k].next = k + 1 < N ? links + k + 1 : NULL;
    for (at = links; at; at = at->next) { /* case: in_a_branch */
        list[at->k % 4] = out[at->k] % 9;
        if (at->k != 4)
            @at->k (void)tidy(list, 4);
        else
            printf("- ");
        printf("%d %d ", out[at->k], list[0]);
    }
    return 0;
}
"""
SETTINGS = {
    "stride:2/3+skip": thinned(range(11), "stride:2/3"),
    "stride:0.25+skip": thinned(range(11), "stride:0.25"),
    "once+omit": [],
}


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    made = Workbench(tmp_path_factory.mktemp("skip"), re.sub(r"@\S+ ", "", PROGRAM), "-std=c89")
    by_hand = re.sub(r"@(\S+) ", r'if (!(atoi(getenv("RUNS")) >> \1 & 1)) ; else ', PROGRAM)
    reference = made.build({"main.c": by_hand.encode()})
    made.running = lambda iterations: run(reference, RUNS=str(sum(1 << k for k in iterations)))
    return made


@pytest.mark.parametrize("setting", SETTINGS)
def test_only_the_refining_statement_is_left_out(bench, setting):
    edited, exact = bench.edit(setting, list(bench.cases)), bench.running(range(11))
    assert bench.output(edited, *SANITIZE, *STRICT, "-Wshadow") == bench.running(SETTINGS[setting]) != exact
    assert bench.output(edited, "-DLOOPPUNCH_OFF", "-O2", *STRICT, compiler="clang") == exact
    applied = read_applied("main.c", edited["main.c"])
    assert applied.original == bench.files["main.c"]
    assert list(applied.perforations) == bench.perforations(setting, list(bench.cases))


def test_the_switchable_binary_leaves_out_the_same(bench):
    tree = switchable(bench.catalog, [loop.id for loop in bench.cases.values()])
    program = bench.build(tree.files, "-std=gnu99")
    assert run(program) == bench.running(range(11))
    for setting, iterations in SETTINGS.items():
        assert run(program, **tree.environment(bench.perforations(setting, list(bench.cases)))) == bench.running(
            iterations
        )
    reused = bench.perforations("stride:0.5+reuse", ["inner_loop"])
    assert run(program, **tree.environment(reused)) == bench.output(bench.edit("stride:0.5+reuse", ["inner_loop"]))


def test_both_share_one_ladder_that_ends_with_the_statement_gone(bench):
    for loop in bench.cases.values():
        ladders = ladders_of(loop.id, loop.offers, 11)
        (ladder,) = (each for each in ladders if {"skip", "omit"} & set(each.rungs[0].repairs))
        assert ladder.rungs[0].repairs == ("skip",) and ladder.rungs[-1].setting == "once+omit"
    assert describe(bench.catalog, *bench.perforations("once+omit", ["call"])) == "leaves out the call of polish"


NEEDED = """#include <stdio.h>
#include <stdlib.h>
struct ring { int at, cells[8]; };
void unseen(float *);
static void clear(float *a) { for (int j = 0; j < 9; j++) a[j] = (float)(j * j); }
static void wrap(struct ring *r) { for (int j = 0; j < 9; j++) { int *at = &r->at; if (*at >= 8) *at -= 8; } }
static void say(float *a) { for (int j = 0; j < 9; j++) printf("%g", a[j] *= 2); }
static void drop(float **a) { for (int j = 0; j < 9; j++) free(a[j + 1]); }
static void blur(float *a) { for (int j = 1; j < 9; j++) a[j] = a[j] + a[j - 1]; }
static void renumber(int *a, const int *to) { for (int j = 0; j < 9; j++) a[j] = to[a[j]]; }
#define SEARCH(v) for (int j = 0; j < n; j++) if (a[j] > i) v
void needed(int n, float *a, float **rows, struct ring *r) {
    int i;
    for (i = 0; i < n; i++) { clear(a); rows[0][i] = a[i]; } /* case: stores */
    for (i = 0; i < n; i++) { wrap(r); a[i] = (float)r->cells[r->at]; } /* case: position */
    for (i = 0; i < n; i++) { renumber(r->cells, &n); a[i]++; } /* case: subscripts */
    for (i = 0; i < n; i++) { say(a); rows[0][i] = a[i]; } /* case: output */
    for (i = 0; i < n; i++) { drop(rows); a[i]++; } /* case: frees */
    for (i = 0; i < n; i++) { unseen(a); a[i]++; } /* case: unseen */
    for (i = 0; i < n; i++) blur(a); /* case: all_of_it */
    for (i = 0; i < n; i++) { int at = i - 1; SEARCH(at = j); a[at]++; } /* case: subscript */
    for (i = 0; i < n; i++) { int by = i; SEARCH(by = j + 1); a[i] = (float)(n / by); } /* case: divisor */
    for (i = 0; i < n; i++) { float *p = rows[i]; SEARCH(p = a + j); a[i] = *p; } /* case: pointer */
    for (i = 0; i < n; i++) { float v, w = a[i]; SEARCH(v = w = a[j]); rows[0][i] = v + w; } /* case: unset */
    for (i = 0; i < n; i++) { float s = 0; SEARCH(s += a[j]); rows[0][i] = s; } /* case: the_result */
    for (i = 0; i < n; i++) { float s = a[i]; SEARCH(return); rows[0][i] = s; } /* case: jumps */
    for (i = 0; i < n; i++) { blur(a); rows[0][i] = a[i]; } /* case: fits */
}
"""


def test_a_statement_that_the_rest_needs_is_never_left_out(tmp_path):
    cases = Workbench(tmp_path, NEEDED).cases
    reasons = {name: loop.analysis.misfits.get("skip") for name, loop in cases.items()}
    words = {
        "stores": "stores what it has not read",
        "position": "moves a position",
        "subscripts": "moves a position",
        "output": "does input or output",
        "frees": "frees memory",
        "unseen": "not in this unit",
        "all_of_it": "all of its work",
        "subscript": "sets `at`",
        "divisor": "sets `by`",
        "pointer": "sets `p`",
        "unset": "give `v` its first value",
        "the_result": "does not improve",
        "jumps": "jumps out",
    }
    assert reasons.pop("fits") is None
    assert {name: reason for name, reason in reasons.items() if words[name] not in (reason or "")} == {}
