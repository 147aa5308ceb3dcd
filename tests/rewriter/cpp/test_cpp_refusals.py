"""What the front end for C++ does not take for proved. Nothing here is compiled."""

import pytest
from rewriter.workbench import Workbench

from looppunch.rewriter.cpp import survey

SOURCE = """
void use(int), refill(int *&), bump(int &);
int decode(const char *);
struct Queue { bool empty() const { return n == 0; } void pop(); int n; };
struct Writer {
    int at, size, data[64];
    void flush();
    void write(int n) {
        for (int i = 0; i < n; i++) { data[at++] = i; if (at == size) flush(); } /* case: member_reset */
    }
};
template <class T> void generic(T &items, int n) {
    for (int i = 0; i < n; i++) items.next(i); /* case: dependent_call */
}
constexpr int triangle(int n) { int s = 0; for (int i = 0; i < n; i++) s += i; return s; } /* case: constant */
auto global = [](int n) { for (int i = 0; i < n; i++) use(i); }; /* case: global_lambda */
void others(int *p, const char *text, Queue &queue, int n, int m, int k) {
    for (int i = 0; i < n; i++) { *p++ = i; refill(p); } /* case: by_reference */
    for (int i = 0; i < n; i++) { use(*text); text += decode(text); } /* case: by_work */
    while (!queue.empty()) queue.pop(); /* case: no_progress */
    for (int i = 0; i < n; i++) { int &alias = i; alias++; } /* case: local_reference */
    for (int i = 0; i < n; i++) { bump(i); } /* case: index_passed */
    auto shrink = [&] { m--; };
    for (int i = 0; i < m; i++) shrink(); /* case: captured_bound */
    for (int i = 0; i < n; i++) { auto step = [&] { i++; }; step(); } /* case: captured_index */
    int limit = n;
    const int &view = limit;
    for (int i = 0; i < view; i++) limit--; /* case: viewed_bound */
    for (unsigned char c = 0; c < n; c++) use(c); /* case: narrow */
    for (int i = 0;; i++) { use(text[i]); if (i == n) return; } /* case: returns */
    switch (k) { for (; k < n; k++) { case 1: use(k); } } /* case: entered */
}
union Both { int a, b; };
static float *seen;
static float back(int k) { return seen[k]; }
void step(float *o, const float *in, int n) { for (int i = 0; i < n; i++) o[i] = in[i]; } /* case: passed_twice */
void copy(float *o, const float *in, int n) { for (int i = 0; i < n; i++) o[i] = in[i]; } /* case: apart */
void aliases(float *o, float *other, int n, Both both, float &total) {
    float *next = o + 1, *copied, &first = other[0];
    float row[9];
    step(next, o, n), copy(other, row, n);
    __builtin_memcpy(&copied, &next, sizeof o);
    for (int i = 0; i < n; i++) { both.a += 1; both.b += 2; } /* case: in_union */
    for (int i = 0; i < n; i++) other[i + 1] = back(i); /* case: callee_reads */
    for (int i = 0; i < n; i++) other[i + 1] = copied[i]; /* case: hidden_pointer */
    for (int i = 0; i < n; i++) other[i] = first + 1; /* case: element_reference */
    for (int i = 0; i < n; i++) total += other[i]; /* case: sum_reference */
}
void broken(int n) {
    for (int i = 0; i < n; i++) use(__builtin_unknown_to_clang(i)); /* case: unread */
    for (int i = 0; i < 9; i++) use(i); /* case: beside_unread */
}
void parallel(int *a, int n) {
#pragma omp parallel for collapse(2)
    for (int i = 0; i < n; i++) /* case: collapsed */
        for (int j = 0; j < n; j++) a[i * n + j] = 0; /* case: collapsed_inner */
#pragma omp parallel for
    for (int i = 0; i < n; i++) a[i] = 0; /* case: shared */
}
"""


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    return Workbench(tmp_path_factory.mktemp("cpp"), {"a.cpp": SOURCE}, "-std=c++17", compiler="g++").cases


@pytest.mark.parametrize(
    ("case", "reason"),
    [
        ("member_reset", "needs `at`, which a call or an alias may set"),
        ("by_reference", "needs `p`, which a call or an alias may set"),
        ("by_work", "would have to repeat `decode(text)`"),
        ("no_progress", "only the body's work brings it nearer to its end"),
        ("returns", "could pass the exit at `return`"),
    ],
)
def test_iterations_are_not_skipped_where_their_bookkeeping_is_hidden(cases, case, reason):
    assert "stride" not in cases[case].strategies
    assert reason in cases[case].shape.unskippable


@pytest.mark.parametrize("case", ["dependent_call", "local_reference", "index_passed", "captured_index", "narrow"])
def test_an_index_that_may_change_unseen_gives_no_count(cases, case):
    assert not cases[case].counted and "once" in cases[case].strategies


@pytest.mark.parametrize("case", ["captured_bound", "viewed_bound"])
def test_a_bound_that_changes_under_another_name_is_not_taken_for_fixed(cases, case):
    assert not cases[case].shape.count.proven


@pytest.mark.parametrize(
    ("case", "reason"),
    [
        ("constant", "constexpr"),
        ("entered", "a case label"),
        ("unread", "clang cannot read it: use of undeclared identifier"),
        ("collapsed", "OpenMP collapses it"),
        ("collapsed_inner", "OpenMP collapses it"),
    ],
)
def test_a_refusal_names_its_reason(cases, case, reason):
    assert reason in cases[case].refused


@pytest.mark.parametrize("case", ["beside_unread", "global_lambda", "shared"])
def test_a_loop_is_refused_only_for_what_is_in_it(cases, case):
    assert "drop-last" in cases[case].strategies


@pytest.mark.parametrize(
    "case", ["passed_twice", "in_union", "callee_reads", "hidden_pointer", "element_reference", "sum_reference"]
)
def test_memory_that_may_have_another_name_is_not_repaired(cases, case):
    assert not cases[case].repairs and "fill" in cases["apart"].repairs


def test_without_the_extra_loops_are_listed_with_the_remedy(tmp_path, monkeypatch):
    monkeypatch.setattr(survey, "has_extra", lambda: False)
    bench = Workbench(tmp_path, {"a.cpp": SOURCE}, compiler="g++")
    assert "pip install 'looppunch[cpp]'" in bench.cases["member_reset"].refused
    assert bench.cases["member_reset"].id in {span.loop for span in bench.found.layouts[bench.units[0]].loops}
