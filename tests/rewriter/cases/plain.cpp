// C-like C++. The first functions can be edited; each later one has something that C has not.
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <iostream>
#include <string>
#include <vector>

using namespace std;
using real = double;
struct Point { real x, y; };
enum Side { LEFT, RIGHT };

namespace shapes {
const int COUNT = 8;
real area(const Point &corner, bool twice) {
    real sum = 0;
    for (int i = 0; i < COUNT; i++) sum += std::sqrt(corner.x * corner.y) * real(twice ? 2 : 1); /* case: sum */
    return sum;
}
}

extern "C" void ramp(int *to, int n) noexcept {
    for (int i = 0; i < n; i++) to[i] = static_cast<int>(std::min(2.0 * i, 99.0)); /* case: ramp */
}

static void shrink(int &limit) { limit--; }
static int shrinking(int n) {
    int runs = 0;
    for (int i = 0; i < n; i++) { shrink(n); runs++; } /* case: shrinking */
    return runs;
}

static int aliased(const int &n, int &other) {
    int runs = 0;
    for (int i = 0; i < n; i++) { other--; runs++; } /* case: aliased */
    return runs;
}

static real heap(int n) {
    Point *points = new Point[n]();
    for (int i = 0; i < ::shapes::COUNT; i++) points[i].x = i; /* case: heap */
    real last = points[5].x;
    delete[] points;
    return last;
}

struct Counter { int n; Counter() : n{1} {} ~Counter() { puts("gone"); } int total(); };
int Counter::total() {
    for (int i = 0; i < 3; i++) n += i; /* case: member */
    return n;
}
class Meter { public: int level = 0; void rise() { while (level < 3) level++; } }; /* case: inline_member */

template <class T> T doubled(T x) {
    for (int i = 0; i < 2; i++) x += x; /* case: template */
    return x;
}
int uses_template() {
    int x = 1;
    for (int i = 0; i < 2; i++) x = doubled(x); /* case: uses_template */
    return x;
}
void constructs() {
    for (int i = 0; i < 2; i++) { Counter each; } /* case: constructor */
}
Point operator+(Point a, Point b) { a.x += b.x; return a; }
real adds(Point a) {
    for (int i = 0; i < 2; i++) a = a + a; /* case: operator */
    return a.x;
}
int over(int x) { return x; }
int over(double &x) { return x++; }
int overloads(double x) {
    for (int i = 0; i < x; i++) over(x); /* case: overload */
    return 0;
}
int refers(int *a) {
    int &first = a[0];
    for (int i = 0; i < first; i++) a[i]--; /* case: reference */
    return first;
}
int swaps(int a, int b) {
    for (int i = 0; i < a; i++) swap(a, b); /* case: swap */
    return a;
}
int contains(int n) {
    std::vector<int> all(n);
    for (int i = 0; i < n; i++) all[i] = i; /* case: vector */
    return n;
}
int spells(int n) {
    string text;
    for (int i = 0; i < n; i++) text += "a"s; /* case: string */
    return n;
}
void prints() {
    for (int i = 0; i < 2; i++) cout << i; /* case: stream */
}
int ranges() {
    int all[] = {1, 2}, sum = 0;
    for (int each : all) sum += each; /* case: range */
    return sum;
}
int captures(int n) {
    auto less = [&] { n--; };
    for (int i = 0; i < n; i++) less(); /* case: lambda */
    return n;
}
int throws(int n) {
    for (int i = 0; i < n; i++) try { if (i) throw i; } catch (int) { n--; } /* case: throw */
    return n;
}
constexpr int folded(int n) {
    for (int i = 0; i < 3; i++) n += i; /* case: constexpr */
    return n;
}

int main() {
    int cells[5] = {}, n = 6;
    ramp(cells, 5);
    printf("%g %d %d %d %g\n", shapes::area({2, 2}, true), cells[3], shrinking(6), aliased(n, n), heap(8));
    return folded(0) - 3;
}
