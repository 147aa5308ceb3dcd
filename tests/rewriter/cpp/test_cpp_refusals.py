"""What the front end for C++ does not take for proved. Nothing here is compiled."""

import pytest
from rewriter.workbench import Workbench

from looppunch.rewriter.cpp import survey

SOURCE = """#include <stdlib.h>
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
struct Copier { void row(const char *, int), mix(const char *, int), stir(const char *, int); };
struct Mover { void mix(const char *&, int); void (*stir)(const char *&, int); };
template <class... A> void forward_all(int, A &&...);
template <class T> void rows(T &sink, const char *p, int n) {
    for (int y = 0; y < n; y++) { sink.row(p, y); p += n; } /* case: copied_by_all */
    for (int y = 0; y < n; y++) { sink.mix(p, y); p += n; } /* case: moved_by_one */
    for (int y = 0; y < n; y++) { sink.stir(p, y); p += n; } /* case: moved_by_field */
    for (int y = 0; y < n; y++) { forward_all(y, sink, p); p += n; } /* case: moved_by_pack */
    for (int y = 0; y < n; y++) { sink(p, y); p += n; } /* case: moved_by_functor */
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
template <class T> T first_sum(T n) { T s = 0; for (T i = 0; i < n; i++) s += i; return s; } /* case: instantiated */
template <class T> T later_sum(T n);
template <class T> T later_sum(T n) { T s = 0; for (T i = 0; i < n; i++) s += i; return s; } /* case: declared_first */
auto terse_sum(auto n) { auto s = n; for (auto i = n - n; i < n; i++) s += i; return s; } /* case: abbreviated */
template <class T> T inner_sum(T n) {
    return [n] { T s = 0; for (T i = 0; i < n; i++) s += i; return s; }(); /* case: in_its_lambda */
}
template <> long later_sum(long n) { long s = 0; for (long i = 0; i < n; i++) s += i; return s; } /* case: special */
int sums(int n) { return first_sum(n) + later_sum(n) + terse_sum(n) + inner_sum(n); }
int shared_at, shared_length, table[99], compare(const void *, const void *);
struct Scope { int n; ~Scope() { shared_at++; } };
struct Reader {
    int length;
    void read() { length = table[0]; }
    void advance() { read(); }
    static int step() { return shared_length; }
    void run(int *p, const Scope *scopes, int n) {
        for (int i = 0; i < n; i++) { advance(); *p = 1; p += length; } /* case: set_by_member */
        for (int i = 0; i < n; i++) { shared_length = table[i]; *p = 1; p += step(); } /* case: read_by_getter */
        for (int i = 0; i < n; i++) { table[shared_at++] = 1; Scope scope{1}; } /* case: by_destructor */
        for (int i = 0; i < n; i++) { table[shared_at++] = 1; qsort(p, 9, 4, compare); } /* case: by_callback */
        for (int i = 0; i < n; i++) { auto [by] = scopes[i]; *p = 1; p += by; } /* case: by_binding */
        for (int i = 0; i < n; i++) /* case: hidden_clause */
            for (int *q = p++; int x : table) *q = x;
    }
};
int spelled(int n) {
    for (int i = 0; i < n; i++) { use(i); i or_eq 1; } /* case: written_in_words */
    for (int i = 0; i < n; i++) { int *at = bitand i; use(*at); } /* case: address_in_words */
    constexpr int folded = [] { int s = 0; for (int i = 0; i < 9; i++) s += i; return s; }(); /* case: folded_lambda */
    struct Local { static constexpr int f(int m) { while (m > 9) m--; return m; } }; /* case: constant_local */
    static_assert([] { int i = 0; while (i < 3) i++; return i; }() == 3); /* case: asserted */
    if constexpr (folded > 3) { for (int i = 0; i < n; i++) use(i); } /* case: beside_constant */
    while (!0) { if (table[n--]) return n; } /* case: never_false */
}
auto triangle_of = [](int n) { int s = 0; while (n) s += n--; return s; }; /* case: folded_by_use */
constexpr int ten = triangle_of(4);
const int count = [] { int s = 0; for (int i = 0; i < 9; i++) s += i; return s; }(); /* case: folded_into_const */
template <class... B> struct Joined : B... { constexpr Joined(int n) : B{}... { while (n) n--; } }; /* case: pack */
constexpr bool forever() { return true; }
template <class F> struct Holder {};
struct Derived : Holder<void(int)> {
    constexpr static int size() { return 8; }
    void run() { for (int i = 0; i < size(); i++) use(i); } /* case: after_base */
};
template <int N, class = Holder<char[N < 10]>, bool = N < 3> Holder<int(int)> make(int n) {
    struct Own { constexpr int f() { return 8; } void g() { for (int i = 0; i < f(); i++) use(i); } }; /* case: own */
    auto run = [](int m) { for (int i = 0; i < m; i++) use(i); return m; }; /* case: run_time_lambda */
    const int result = run(n);
    while (forever()) { if (table[n--]) return {}; } /* case: folded_condition */
}
struct Items { int *at, &operator[](int); void push_back(int), operator<<(int); };
int need(bool), has_more(Items *), take(Items *);
template <class T> void tied(T &source, Items &items, char *p, char *last, int n, int k) {
    while (source.more()) use(source.next()); /* case: asked_and_moved */
    while (has_more(&items)) *p++ = take(&items); /* case: asked_by_pointer */
    for (int i = 0; i < n; i++) { items << i; items.at++; } /* case: streamed */
    for (int i = 0; i < n; i++) { items.push_back(i); items[i] *= 2; } /* case: grown */
    for (int i = 0; i < n; i++) { need(p != last); use(*p++); } /* case: tested_by_call */
    for (int i = 0; i < n; i++) { long v = i; *p = v; p += sizeof v; } /* case: size_of_local */
    for (int i = 0; i < n; i++) { typedef long Wide; *p = i; p += sizeof(Wide); } /* case: local_type */
    for (int i = 0; i < n; i++) { int &at = k; table[at++] = i; } /* case: inner_reference */
    int &other = k;
    for (int i = 0; i < n; i++) { table[k] = i; ++other; } /* case: outer_reference */
    for (int i = 0; i < n; i++) switch (i) { case 0: *p++ = 0; break; default: *p++ = 1; } /* case: switched */
}
int left;
bool any_left() { use(left); return left; }
int take_one() { return left--; }
template <class At> void stepped(At at, At end) { while (at != end) { use(*at); at = next(at); } } /* case: by_next */
void drained(Queue &queue, int *p, int n) {
    while (any_left()) *p++ = take_one(); /* case: shared_global */
    for (int i = 0; i < n; i++) { if (queue.empty()) break; p[i] = 1; queue.pop(); } /* case: exit_by_work */
    for (int i = 0; i < n; i++) { struct R { int a; } r{i}; *p = r.a; p += sizeof(R); } /* case: local_struct */
    int first[8], known[8] = {}, *to = first;
    for (int i = 0; i < 8; i++) *to++ = take_one(); /* case: first_values */
    for (int i = 0; i < 8; i++) known[i] = take_one(); /* case: later_values */
    use(first[n] + known[n]);
}
struct Growing {
    Items items;
    void add(int x) { items.push_back(x); }
    void run(int n) { for (int i = 0; i < n; i++) { add(i); items[i]++; } } /* case: grown_by_member */
};
constexpr int same_name(int run) { return run; }
struct Totals {
    double total, &view;
    int narrow : 6;
    void add(const Totals &other, const double *terms, int n, int whole) {
        for (int i = 0; i < n; i++) total += 2; /* case: member_sum */
        for (int i = 0; i < n; i++) { total += 1; this->total += 2; } /* case: two_spellings */
        for (int i = 0; i < n; i++) total += other.total; /* case: same_member */
        for (int i = 0; i < n; i++) total += view; /* case: reference_member */
        for (int i = 0; i < n; i++) narrow += 1; /* case: bit_field */
        for (int i = 0; i < n; i++) whole += terms[i]; /* case: cut_terms */
    }
    void operator()(float *o, float *in) { for (int i = 1; i < 9; i++) o[i] = in[i - 1]; } /* case: unnamed_calls */
};
void inner(float *o, const float *in) { for (int i = 1; i < 9; i++) o[i] = in[i - 1]; } /* case: passed_twice_above */
void outer(float *o, const float *in) { inner(o, in); }
void rows(float (&m)[2][9]) {
    outer(m[0], m[0]);
    for (auto &row : m)
        for (int i = 1; i < 9; i++) row[i] = m[0][i - 1]; /* case: range_variable */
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
    return Workbench(tmp_path_factory.mktemp("cpp"), {"a.cpp": SOURCE}, "-std=c++20", compiler="g++").cases


@pytest.mark.parametrize(
    ("case", "reason"),
    [
        ("member_reset", "needs `at`, which a call or an alias may set"),
        ("by_reference", "needs `p`, which a call or an alias may set"),
        *((f"moved_by_{each}", "needs `p`, which a call or") for each in ("one", "field", "pack", "functor")),
        ("asked_and_moved", "only the body's work brings it nearer to its end"),
        ("asked_by_pointer", "only the body's work brings it nearer to its end"),
        ("streamed", "needs `items.at`, which a call or an alias may set"),
        ("shared_global", "only the body's work brings it nearer to its end"),
        ("exit_by_work", "its work decides `queue.empty()`"),
        ("local_struct", "needs `R`, whose declaration it cannot repeat"),
        ("grown_by_member", "would run ahead of the elements"),
        ("grown", "`items[i]` would run ahead of the elements that the work adds"),
        ("tested_by_call", "makes a call when `p` reaches a mark"),
        ("size_of_local", "needs `v`, whose declaration it cannot repeat"),
        ("local_type", "needs `Wide`, whose declaration it cannot repeat"),
        ("inner_reference", "moves a position under another name"),
        ("outer_reference", "moves a position under another name"),
        ("switched", "would have to repeat `switch"),
        ("by_work", "would have to repeat `decode(text)`"),
        ("no_progress", "only the body's work brings it nearer to its end"),
        ("returns", "could pass the exit at `return`"),
        ("set_by_member", "needs `length`, which the body's work sets"),
        ("read_by_getter", "needs `step()`, which the body's work sets"),
        ("by_destructor", "needs `shared_at`, which a call or an alias may set"),
        ("by_callback", "needs `shared_at`, which a call or an alias may set"),
        ("by_binding", "needs `by`, whose declaration it cannot repeat"),
    ],
)
def test_iterations_are_not_skipped_where_their_bookkeeping_is_hidden(cases, case, reason):
    assert "stride" not in cases[case].strategies
    assert reason in cases[case].shape.unskippable


@pytest.mark.parametrize("case", ["instantiated", "declared_first", "abbreviated", "in_its_lambda"])
def test_a_template_is_not_read_as_one_of_its_instances(cases, case):
    assert "stride" in cases[case].strategies and not cases[case].counted and not cases[case].repairs
    assert cases["special"].counted and "scale" in cases["special"].repairs


@pytest.mark.parametrize(
    "case",
    [
        "dependent_call",
        "local_reference",
        "index_passed",
        "captured_index",
        "narrow",
        "written_in_words",
        "address_in_words",
    ],
)
def test_an_index_that_may_change_unseen_gives_no_count(cases, case):
    assert not cases[case].counted and "once" in cases[case].strategies


@pytest.mark.parametrize("case", ["captured_bound", "viewed_bound"])
def test_a_bound_that_changes_under_another_name_is_not_taken_for_fixed(cases, case):
    assert not cases[case].shape.count.proven


def test_only_a_free_function_named_next_is_taken_to_have_no_effect(cases):
    assert cases["by_next"].shape.bookkeeping == ("at = next(at);",) and cases["asked_and_moved"].shape.unskippable


@pytest.mark.parametrize(
    ("case", "reason"),
    [
        ("constant", "constexpr"),
        ("folded_lambda", "constexpr"),
        ("constant_local", "constexpr"),
        ("asserted", "constexpr"),
        ("folded_by_use", "constexpr"),
        ("folded_into_const", "constexpr"),
        ("pack", "constexpr"),
        ("first_values", "would leave `*to++` without a value"),
        ("folded_condition", "leaving it would reach code that cannot be reached now"),
        ("never_false", "leaving it would reach code that cannot be reached now"),
        ("hidden_clause", "the first clause of a range-based `for`"),
        ("entered", "a case label"),
        ("unread", "clang cannot read it: use of undeclared identifier"),
        ("collapsed", "OpenMP collapses it"),
        ("collapsed_inner", "OpenMP collapses it"),
    ],
)
def test_a_refusal_names_its_reason(cases, case, reason):
    assert reason in cases[case].refused


@pytest.mark.parametrize(
    "case", ["beside_unread", "beside_constant", "global_lambda", "shared", "copied_by_all", "later_values"]
)
def test_a_loop_is_refused_only_for_what_is_in_it(cases, case):
    assert "drop-last" in cases[case].strategies


@pytest.mark.parametrize(
    ("case", "name"), [("after_base", "Derived::run"), ("own", "make"), ("run_time_lambda", "make")]
)
def test_a_constant_beside_a_loop_or_a_type_with_parentheses_changes_nothing(cases, case, name):
    assert "stride" in cases[case].strategies and cases[case].function == name


@pytest.mark.parametrize("case", ["two_spellings", "same_member", "reference_member", "bit_field", "cut_terms"])
def test_only_a_plain_sum_with_one_name_is_scaled(cases, case):
    assert not cases[case].repairs and "scale" in cases["member_sum"].repairs


@pytest.mark.parametrize(
    "case",
    [
        "unnamed_calls",
        "passed_twice_above",
        "range_variable",
        "passed_twice",
        "in_union",
        "callee_reads",
        "hidden_pointer",
        "element_reference",
        "sum_reference",
    ],
)
def test_memory_that_may_have_another_name_is_not_repaired(cases, case):
    assert not cases[case].repairs and "fill" in cases["apart"].repairs


def test_without_the_extra_loops_are_listed_with_the_remedy(tmp_path, monkeypatch):
    monkeypatch.setattr(survey, "has_extra", lambda: False)
    bench = Workbench(tmp_path, {"a.cpp": SOURCE}, "-std=c++20", compiler="g++")
    assert "pip install 'looppunch[cpp]'" in bench.cases["member_reset"].refused
    assert bench.cases["member_reset"].id in {span.loop for span in bench.found.layouts[bench.units[0]].loops}
