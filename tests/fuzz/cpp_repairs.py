"""Generates C++ loops for the repairs: sums of equal terms, and stores of values that lie on a line.

`+scale` and `+fill` restore those exactly, so any repair that is offered must leave the output as it was. Many of the
loops reach their sum or their array under a second name too, where a repair would not.
"""

from random import Random

from fuzz.cpp_loops import PLACES, PRELUDE

HELPERS = """#include <array>
#include <functional>
#include <memory>
template <class N> struct View { N *at; N &operator[](long k) const { return at[k]; } };
template <class N> struct Row { N cells[64]; N total; N get(long k) const { return cells[k]; } };
template <class N> N *same(N *at) { return at; }
template <class N> N twice(N x) { return 2 * x; }
template <class A> long digest(A &a) {
    long sum = 0;
    for (int k = 0; k < 64; k++) sum += (k * k + 1) * (long)a[k];
    return sum + memory[0];
}
"""
PLAIN = 5  # so many statements of each kind, from the first, can be repaired
LENGTHS = (0, 1, 5, 21)  # a stride of 2 or of 4 computes the last element of each

# Each makes n iterations, in which i has the values from 1 to n.
HEADERS = [
    "for (INT i = 1; i <= (INT)n; i++) { BODY }",
    "for (INT i = 1; i < (INT)n + 1; ++i) { BODY }",
    "for (INT i = (INT)n; i > 0; i--) { BODY }",
    "std::vector<int> v = numbers(n + 1);\nfor (size_t i = 1; i < v.size(); i++) { BODY }",
    "INT i = 1;\nwhile (i <= (INT)n) { BODY ++i; }",
    "for (int e : numbers(n)) { const int i = e + 1; (void)i; BODY }",
]

# A declaration, and the array that it gives.
ARRAYS = [
    ("NUM a[64] = {};", "a"),
    ("std::vector<NUM> a(64);", "a"),
    ("std::array<NUM, 64> a = {{}};", "a"),
    ("std::vector<NUM> own(64); NUM *a = own.data();", "a"),
    ("std::vector<NUM> own(64); auto &a = own;", "a"),
    ("std::vector<NUM> own(64); auto a = own.begin();", "a"),
    ("std::unique_ptr<NUM[]> a(new NUM[64]());", "a"),
    ("Row<NUM> row = {{}, 0};", "row.cells"),
    ("Row<NUM> own = {{}, 0}, *row = &own;", "row->cells"),
    ("std::vector<std::vector<NUM>> rows(3, std::vector<NUM>(64));", "rows[1]"),
    ("NUM own[64] = {}; View<NUM> a = {own};", "a"),
]
# More declarations, and a statement that stores in the array `@`.
STORES = [
    ("", "@[i] = (NUM)(2 * i + 1);"),
    ("", "@[i + 3] = twice((NUM)i);"),
    ("", "@[40 - i] = (NUM)i;"),
    ("int offset = n / 2;", "@[offset + i] = (NUM)(3 * i);"),
    ("std::vector<int> in = numbers(64);", "@[i] = (NUM)in[i];"),
    ("", "const NUM value = (NUM)(4 * i); @[i] = value;"),
    ("NUM value = 0;", "value += 2; @[i] = value;"),
    ("", "@[i] = @[i - 1] + 2;"),
    ("", "@[i] = (NUM)i; @[i + 1] = 99;"),
    ("", "if (i % 2) @[i] = (NUM)i;"),
    ("NUM *b = &@[0];", "@[i] = b[i - 1] + 2;"),
    ("NUM *b = &@[0];", "b[i] = @[i - 1] + 2;"),
    ("NUM *b = same(&@[0]);", "@[i] = *(b + i - 1) + 2;"),
    ("NUM *b = nullptr, **c = &b; *c = &@[0];", "@[i] = b[i - 1] + 2;"),
    ("NUM *b = nullptr, *&c = b; c = &@[0];", "@[i] = b[i - 1] + 2;"),
    ("NUM *b = nullptr; [&] { b = &@[0]; }();", "@[i] = b[i - 1] + 2;"),
    ("std::vector<NUM *> b; b.push_back(&@[0]);", "@[i] = b[0][i - 1] + 2;"),
    ("std::vector<NUM *> b; b.push_back(&@[0]);", "@[i] = b.front()[i - 1] + 2;"),
    ("auto &b = @;", "@[i] = b[i - 1] + 2;"),
    ("auto b = std::ref(@);", "@[i] = b.get()[i - 1] + 2;"),
    ("View<NUM> b = {&@[0]};", "@[i] = b[i - 1] + 2;"),
    ("View<NUM> b; b.at = &@[0];", "@[i] = b.at[i - 1] + 2;"),
    ("auto before = [&](long k) { return @[k - 1]; };", "@[i] = before(i) + 2;"),
    ("", "const NUM &before = @[i - 1]; @[i] = before + 2;"),
]
# The same for a sum.
SUMS = [
    ("NUM s = 5;", "s"),
    ("static NUM s = 5;", "s"),
    ("Row<NUM> row = {{}, 5};", "row.total"),
    ("NUM own = 5, &s = own;", "s"),
    ("NUM own = 5, *s = &own;", "(*s)"),
    ("NUM s[2] = {1, 5};", "s[1]"),
    ("std::vector<NUM> s(2, 5);", "s[1]"),
]
TERMS = [
    ("", "@ += 3;"),
    ("", "@++;"),
    ("", "@ += 4; @ -= 1;"),
    ("", "if (n > 1) @ += twice((NUM)n);"),
    ("", "for (int k = 0; k < 3; k++) @ += (NUM)k;"),
    ("", "@ += @ > 9 ? 0 : 1;"),
    ("", "@ += 2; if (@ > 12) break;"),
    ("NUM &t = @;", "@ += 2; t += 1;"),
    ("NUM *t = &@;", "@ += *t > 9 ? 0 : 1;"),
    ("auto t = [&] { return @; };", "@ += t() > 9 ? 0 : 1;"),
    ("auto t = std::ref(@);", "@ += t > 9 ? 0 : 1;"),
    ("std::vector<NUM *> t(1, &@);", "@ += *t[0] > 9 ? 0 : 1;"),
    ("NUM last = 0;", "@ += 2 - last; last = 1;"),
]


def generate(random: Random, size: int) -> str:
    cases = [_case(random, f"case{number}") for number in range(size)]
    texts, calls = zip(*cases, strict=True)
    return "\n".join([PRELUDE, HELPERS, *texts, "int main() {", *calls, "}\n"])


def _case(random: Random, name: str) -> tuple[str, str]:
    (place, call), is_sum = random.choice(PLACES), random.random() < 0.4
    declared, target = random.choice(SUMS if is_sum else ARRAYS)
    statements = (TERMS if is_sum else STORES)[: random.choice([PLAIN, None])]
    more, body = (text.replace("@", target) for text in random.choice(statements))
    loop = random.choice(HEADERS).replace("BODY", body) + f" /* case: {name} */"
    result = f"(long)({target} + 0.5)" if is_sum else f"digest({target})"
    code = "\n".join(["", declared, more, loop, f'report("{name}", {result});', ""])
    code = code.replace("INT", random.choice(["int", "long", "size_t"]))
    code = code.replace("NUM", random.choice(["int", "unsigned", "long", "float", "double"]))
    calls = (call.replace("NAME", name).replace("N", str(n)) for n in LENGTHS)
    return place.replace("NAME", name).replace("CODE", code), " ".join(calls)
