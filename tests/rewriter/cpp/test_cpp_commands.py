"""The profile, `doctor` and `tune` on a C++ project."""

import pytest
from support import looppunch_json, work_project

import looppunch
from looppunch.rewriter.cpp import survey

WORK = """#include <vector>
struct Term { double value; Term operator+(Term other) const { return Term{value + other.value}; } };
template <int SHIFT> double series(int n) {
    Term sum{0};
    for (int i = 0; i < n; i++) sum = sum + Term{1.0 / (i + SHIFT)};
    return sum.value;
}
double other(int n);
"""
MAIN = """#include <cstdio>
#include "series.h"
int main(int argc, char **) {
    int n = 300000 * argc;
    std::printf("%.9f\\n", 1000 + series<1>(n) + series<2>(n) + series<3>(n) + other(n));
}
"""
OTHER = """#include "series.h"
double other(int n) {
    double sum = series<1>(n);
    for (int i = 0; i < 4 * n; i++) sum += 1.0 / (i + 1);
    return sum;
}
"""


def project(folder, compiler="g++", other=OTHER):
    files = {"series.h": WORK, "main.cpp": MAIN, "other.cpp": other}
    return work_project(folder, f"{compiler} -O2 main.cpp other.cpp -o prog", files)


@pytest.mark.slow
@pytest.mark.parametrize("compiler", ["g++", "clang++", "clang++ -std=c++17"])
def test_a_template_with_half_of_the_iterations_has_half_of_the_cost(tmp_path, compiler):
    loops = {each["loop"]: each for each in looppunch_json(project(tmp_path, compiler), "profile")["candidates"]}
    assert loops["series.h:5"]["trips"] == 300000
    assert loops["series.h:5"]["share"] == pytest.approx(0.5, abs=0.15)


@pytest.mark.slow
def test_a_tune_edits_a_template(tmp_path):
    result = looppunch_json(project(tmp_path), "tune", "--paper", "--max-loops", "2")
    best = next(each for each in result["variants"] if each["id"] == result["best"])
    assert any(each.startswith("series.h:5=") for each in best["perforations"])


@pytest.mark.slow
def test_without_the_extra_doctor_and_tune_say_so_first(tmp_path, monkeypatch):
    monkeypatch.setattr(survey, "has_extra", lambda: False)
    root = project(tmp_path)
    diagnosis = looppunch.doctor(root=root)
    assert diagnosis.status
    for first in (diagnosis.checks[0].message, looppunch.tune(root=root).advice[0]):
        assert "% of the instructions are in C++ loops" in first and "pip install 'looppunch[cpp]'" in first


FOLDED = """#include "series.h"
constexpr double half(int n) {
    double sum = 0;
    for (int i = 0; i < n; i++) sum += 0.5 / (i + 1);
    return sum;
}
auto count = [](int n) { int m = 0; while (n--) m++; return m; };
double other(int n) { static_assert(half(1) == 0.5 && count(2) == 2); return half(40 * n); }
"""


@pytest.mark.slow
@pytest.mark.parametrize("compiler", ["g++ -std=c++17 -pedantic-errors", "clang++ -std=c++17 -Werror"])
def test_time_in_constexpr_loops_is_profiled_and_named_first(tmp_path, compiler):
    first = looppunch.doctor(root=project(tmp_path, compiler, FOLDED)).checks[0].message
    assert "in C++ loops that are refused" in first and "other.cpp:4" in first and "constexpr" in first


@pytest.mark.slow
def test_where_most_time_is_in_refused_loops_tune_says_so_first(tmp_path):
    other = OTHER.replace("4 * n", "40 * n").replace("double other", "/* looppunch: protect */ double other")
    warning = looppunch_json(project(tmp_path, other=other), "tune", "--paper")["warnings"][0]
    assert "in C++ loops that are refused" in warning and "other.cpp:4" in warning
