"""Generates C++ loops from a header, some bookkeeping and a place to stand.

Each iteration records its number and its positions, and the loop's state is printed after it. So an edit is right if it
records just the iterations that its strategy keeps, with the positions that they had, and leaves the same state.
"""

from random import Random

PRELUDE = """#include <cstdio>
#include <list>
#include <vector>
static std::vector<long> seen;
static int alive;
struct Guard { Guard() { alive++; } ~Guard() { alive--; } };
struct Link { int value; Link *next; };
struct Size { int n; int get() const { return n; } };
struct Walker {
    int *at;
    int &operator*() { return *at; }
    Walker &operator++() { ++at; return *this; }
    Walker operator++(int) { Walker old = *this; ++at; return old; }
    bool operator!=(const Walker &other) const { return at != other.at; }
};
static void report(const char *name, long state) {
    std::printf("%s:", name);
    for (size_t i = 0; i < seen.size(); i++) std::printf(" %ld", seen[i]);
    std::printf(" | %ld %d\\n", state, alive);
    seen.clear();
}
static std::vector<int> numbers(int n) { std::vector<int> v; for (int i = 0; i < n; i++) v.push_back(i); return v; }
static int memory[4096];
static std::vector<int> cells(4096);
template <class T> void put(int *at, T value) { *at = (int)value; }
template <class T> void put_and_move(int *&at, T value) { *at++ = (int)value; }
enum { SOME = 13 };
template <int W, int H> struct Area { static const int value = W * H; };
"""

# Declarations, a loop with BODY in it, the iteration's own value, and what is left afterwards. INT is an integer type.
HEADERS = [
    ("", "for (INT i = 0; i < (INT)n; i++) BODY", "i", "0"),
    ("", "for (INT i = 1; i <= (INT)n; ++i) BODY", "i", "0"),
    ("", "for (INT i = 2; (INT)n > i; i += 3) BODY", "i", "0"),
    ("", "for (INT i = (INT)n; i > 0; --i) BODY", "i", "0"),
    ("", "for (INT i{0}; i != (INT)n; i++) BODY", "i", "0"),
    ("", "for (int i = n - 1; i >= 0; i -= 2) BODY", "i", "0"),
    ("", "for (int i = -n; i <= n; i++) BODY", "i", "0"),
    ("", "for (int i = 0; i < 12; i++) BODY", "i", "0"),
    ("", "for (INT i = 1; i <= 22; i += 3) BODY", "i", "0"),
    ("", "for (int i = 0; i < SOME; i++) BODY", "i", "0"),
    ("", "for (int i = 0; i < Area<3, 4>::value; i++) BODY", "i", "0"),
    ("", "for (int i = 0; i < n or i < 3; i++) BODY", "i", "0"),
    ("", "for (int i = int{0}; i < int(n); i++) BODY", "i", "0"),
    ("", "for (long i = long(n) / 4; i < (n bitand 15); i++) BODY", "i", "0"),
    ("", "for (int i = 0; i not_eq n; i++) BODY", "i", "0"),
    ("std::vector<bool> v(n, true); int i = 0;", "for (auto bit : v) { BODY cells[i++] = bit; }", "i", "i"),
    ("", "for (int i = 2147483647 - n; i < 2147483647; i++) BODY", "i % 100", "0"),
    ("int by = n % 3 + 1;", "for (int i = 0; i < n; i += by) BODY", "i", "0"),
    ("INT i;", "for (i = 0; i < (INT)n; i++) BODY", "i", "i"),
    ("int j = 5;", "for (int i = 0; i < n; i++, j += 2) BODY", "i + j", "j"),
    ("Size size = {n};", "for (int i = 0; i < size.get(); i++) BODY", "i", "0"),
    ("int &limit = n;", "for (int i = 0; i < limit; i++) BODY", "i", "0"),
    ("auto v = numbers(n);", "for (size_t i = 0; i < v.size(); i++) BODY", "v[i]", "0"),
    ("auto v = numbers(n);", "for (size_t i = 0, m = v.size(); i < m; ++i) BODY", "v.at(i)", "0"),
    ("auto v = numbers(n);", "for (const int *s = v.data(); s != v.data() + n; ++s) BODY", "*s", "0"),
    ("auto v = numbers(n);", "for (auto it = v.begin(); it != v.end(); ++it) BODY", "*it", "0"),
    ("auto v = numbers(n);", "for (auto it = v.rbegin(); it != v.rend(); it++) BODY", "*it", "0"),
    ("auto v = numbers(n);", "for (const auto &e : v) BODY", "e", "0"),
    ("", "for (int e : numbers(n)) BODY", "e", "0"),
    ("int *s = memory, *last = s + n;", "while (s < last) { BODY s++; }", "s - memory", "s - memory"),
    ("INT i = 0;", "while (i < (INT)n) { BODY ++i; }", "i", "i"),
    ("int i = n;", "while (i--) BODY", "i", "i"),
    ("int i = 0;", "do { BODY i += 2; } while (i < n);", "i", "i"),
    ("int i = 0;", "for (;;) { BODY if (i == n) break;\n    ++i; }", "i", "i"),
    ("int i = 0;", "while (true) { if (i >= n) { break; } BODY i = i + 1; }", "i", "i"),
    ("auto v = numbers(n + 1); int i = 0;", "for (;;) { BODY if (i == n) break;\n    ++i; }", "v[i]", "i"),
    ("auto v = numbers(n + 1); int *s = v.data();", "while (true) { if (*s == n) { break; } BODY s++; }", "*s", "*s"),
    ("unsigned bits = 1u << n;", "while (bits) { BODY bits >>= 1; }", "bits % 97", "bits"),
    ("Walker s = {memory}, last = {memory + n};", "while (s != last) { BODY ++s; }", "&*s - memory", "s.at - memory"),
    (
        "auto v = numbers(n); std::list<int> l(v.begin(), v.end()); auto it = l.begin();",
        "while (it != l.end()) { BODY if (*it % 3) it = l.erase(it); else ++it; }",
        "*it",
        "l.size()",
    ),
    (
        "Link c = {3, nullptr}, b = {2, &c}, a = {1, &b}, *link = &a;",
        "while (link) { Link *next = link->next; BODY link = next; }",
        "link->value",
        "!link",
    ),
]

# A declaration, statements that move the position `@`, and its value.
POSITIONS = [
    ("int *@ = memory;", "*@++ = 1;", "@ - memory"),
    ("int *@ = memory;", "@[0] = 1; @[1] = 2; @ += 2;", "@ - memory"),
    ("int *@ = memory;", "put(@, INT(1)); @ += 2;", "@ - memory"),
    ("int *@ = memory;", "put_and_move(@, INT(1)); @ += 2;", "@ - memory"),
    ("int *@ = memory + 999;", "*--@ = 1; *--@ = 2;", "@ - memory"),
    ("int *@ = memory;", "*@ = 1; @ = @ + n;", "@ - memory"),
    ("INT @ = 0;", "cells[@++] = 1;", "@"),
    ("INT @ = 0;", "memory[@] = 1; @ += 3;", "@"),
    ("auto @ = cells.begin();", "*@++ = 1;", "@ - cells.begin()"),
    ("auto @ = cells.begin();", "*@ = 1; std::advance(@, 2);", "@ - cells.begin()"),
    ("Walker @ = {memory};", "*@++ = 1;", "@.at - memory"),
    ("int *@ = memory;", "for (int x = 0; x < n; x++) *@++ = x;", "@ - memory"),
    ("int *@ = memory; int @x;", "for (@x = 0; @x < 3; @x++) { if (@x == 1) continue; *@++ = @x; }", "@ - memory"),
    ("int *@ = memory; int @s[2] = {1, 2};", "for (int x : @s) *@++ = x;", "@ - memory"),
    ("int *@ = memory;", "if (seen.size() % 2) *@++ = 1; else *@++ = 2;", "@ - memory"),
    ("int @ = 0;", "memory[@] = 1; if (++@ == 3) @ = 0;", "@"),
    ("int @ = 0, @x = 0;", "memory[@ * 4 + @x] = 1; @x++; if (@x == 4) { @x = 0; @++; }", "@ * 4 + @x"),
    ("int *@ = memory;", "{ const int width = n % 2 + 1; *@ = 1; @ += width; }", "@ - memory"),
    ("int @x = 0; int &@ = @x;", "cells[@++] = 1;", "@x"),
    ("Size @ = {0};", "cells[@.n++] = 1;", "@.n"),
    ("int @x = 0, *@ = &@x;", "cells[(*@)++] = 1;", "*@"),
    ("int *@ = memory;", "(void)(n > 3 and *@++);", "@ - memory"),
    ("int *@ = memory;", "if (int odd = n % 2) *@++ = odd; else *@++ = 2;", "@ - memory"),
    ("double @ = 0;", "@ += 0.5;", "2 * @"),
]
WORK = ["", "", "Guard guard;", "try { Guard guard; throw 1; } catch (int) {}", "[&] { seen.reserve(9); }();"]
PLACES = [
    ("void NAME(int n) { CODE }", "NAME(N);"),
    ("struct NAME { int n; void run(); };\nvoid NAME::run() { CODE }", "NAME{N}.run();"),
    ("struct NAME { explicit NAME(int n) { CODE } };", "(void)NAME(N);"),
    ("namespace ns { struct NAME { void operator()(int n) const { CODE } }; }", "ns::NAME()(N);"),
    ("template <class T> void NAME(int n) { CODE }", "NAME<int>(N); NAME<unsigned long>(N);"),
    ("template <class T> struct NAME { int n; void run() { CODE } };", "NAME<long>{N}.run(); NAME<unsigned>{N}.run();"),
    ("void NAME(int n) { auto run = [&]() { CODE }; run(); }", "NAME(N);"),
    ("auto NAME = [](int n) { CODE };", "NAME(N);"),
]


def generate(random: Random, size: int) -> str:
    cases = [_case(random, f"case{number}") for number in range(size)]
    return "\n".join([PRELUDE, *(text for text, _ in cases), "int main() {", *(calls for _, calls in cases), "}\n"])


def _case(random: Random, name: str) -> tuple[str, str]:
    (place, call), (declared, loop, value, state) = random.choice(PLACES), random.choice(HEADERS)
    moves = [[text.replace("@", f"p{n}") for text in random.choice(POSITIONS)] for n in range(random.randrange(3))]
    where = "".join(f" + {1000 ** (n + 1)} * (long)({at})" for n, (_, _, at) in enumerate(moves))
    body = [f"seen.push_back((long)({value}){where});", *(move for _, move, _ in moves)]
    body.insert(random.randint(1, len(body)), random.choice(WORK))
    statements = "".join(f"\n    {each}" for each in body if each)
    is_whole, is_bare = loop.endswith("BODY"), statements.count("\n") == 1
    loop = loop.replace(
        "BODY", statements + "\n   " if not is_whole else statements if is_bare else f"{{{statements}\n}}"
    )
    lines = ["(void)n;", declared, *(each for each, _, _ in moves), loop.replace("\n", f" /* case: {name} */\n", 1)]
    code = "\n".join(["", *lines, f'report("{name}", (long)({state}){where});', ""])
    integer = (
        "T" if "template" in place and random.random() < 0.5 else random.choice(["int", "long", "unsigned", "size_t"])
    )
    calls = (
        call.replace("NAME", name).replace("N", str(n)) for n in (0, 1, random.randint(2, 9), random.randint(10, 25))
    )
    return place.replace("NAME", name).replace("CODE", code.replace("INT", integer)), " ".join(calls)
