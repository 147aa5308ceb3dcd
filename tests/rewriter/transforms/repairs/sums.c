/* Each case prints a sum's first value, its last one, and the term that each iteration would have added to it. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#define SHOW(name, start, sum, n, term) do { int k; printf("%s %.17g %.17g |", name, (double)(start), (double)(sum)); \
    for (k = 0; k < (n); k++) { printf(" %.17g", (double)(term)); } printf("\n"); } while (0)

typedef struct { long total; float peak; } Totals;
typedef struct Link { int value; struct Link *next; } Link;

static int data[64];
static double grand;

static void several(int n) {
    double real = 1000;
    float single = 0.5f;
    int whole = -70, i;
    long long wide = 1LL << 40;
    for (i = 0; i < n; i++) { /* case: several */
        real += data[i] * 0.25;
        single = (float)data[i] + single;
        whole = whole - data[i] + 2;
        wide -= data[i];
    }
    SHOW("several.real", 1000, real, n, data[k] * 0.25);
    SHOW("several.real", 0.5, single, n, data[k]);
    SHOW("several.int", -70, whole, n, 2 - data[k]);
    SHOW("several.int", 1LL << 40, wide, n, -data[k]);
}

static void conditional(int n) {
    int above = 3;
    grand = 5;
    for (int i = 0; i < n; i++) { /* case: conditional */
        if (data[i] < 20) continue;
        above++;
        grand += data[i];
    }
    SHOW("conditional.int", 3, above, n, data[k] >= 20);
    printf("%s", grand >= 5 ? "" : "lost\n");
}

static void through_pointers(int n, double *out, Totals *totals, int *optional) {
    for (int i = 0; i < n; i++) { /* case: pointers */
        *out += data[i];
        totals->total += 2 * data[i];
        if (optional) *optional += i;
    }
}

static void pointers(int n) {
    double out = 9;
    Totals totals = {11, 0};
    int optional = 4;
    through_pointers(0, NULL, NULL, NULL);
    through_pointers(n, &out, &totals, n % 2 ? &optional : NULL);
    SHOW("pointers.real", 9, out, n, data[k]);
    SHOW("pointers.int", 11, totals.total, n, 2 * data[k]);
    SHOW("pointers.int", 4, optional, n, n % 2 ? k : 0);
}

static void aliased(int n, int one, int other) {
    double cells[2] = {1, 2}, *p = cells;
    for (int i = 0; i < n; i++) p[one] += data[i], p[other] += 1; /* case: aliased */
    SHOW("aliased.real", 2, cells[1], n, data[k] + 1);
}

static void cells(int n, int width) {
    double columns[3] = {7, 8, 9};
    for (int i = 0; i < n; i++) /* case: cells */
        for (int c = 0; c < width; c++) columns[c] += data[i] + c;
    SHOW("cells.real", 9, columns[2], n, data[k] + 2);
}

static void integral(int n, double dx) {
    double area = 0, x = 1;
    for (int i = 0; i < n; i++) { /* case: integral */
        area += x * x;
        x += dx;
    }
    SHOW("integral.real", 0, area, n, (1 + k * dx) * (1 + k * dx));
}

static void linked(int n) {
    Link links[64], *head = NULL;
    long sum = 6, *into = &sum;
    for (int i = n; i-- > 0; head = &links[i]) links[i] = (Link){data[i], head};
    for (Link *p = head; p; p = p->next) *into += p->value; /* case: linked */
    SHOW("linked.int", 6, sum, n, data[k]);
}

static void with_fill(int n) {
    double *weights = malloc(sizeof *weights * (size_t)n), total = 0, check = 0;
    for (int i = 0; i < n; i++) { /* case: with_fill */
        weights[i] = data[i];
        total += weights[i];
    }
    SHOW("with_fill.real", 0, total, n, data[k]);
    for (int i = 0; getenv("FILLED") && i < n; i++) check += weights[i];
    printf("%s", check < 0 ? "negative\n" : "");
    free(weights);
}

/* These print what must come out the same however many iterations are skipped. */
static void invariants(int n) {
    double sum = 0, weighted = 0, weight = 0;
    int count = 0, histogram[4] = {0}, nested[2] = {0}, near = INT_MAX - 100 * (n > 0), steps = 0, i;
    for (i = 0; i < n; i++) /* case: mean */
        if (data[i] % 3 != 1 || i % 2 == 0) sum += 12, count++;
    for (i = 0; i < n; i++) weighted += 5.0 * (data[i] + 1), weight += data[i] + 1; /* case: weighted */
    for (i = 0; i < n; i++) ++histogram[data[i] % 4]; /* case: histogram */
    for (i = 0; i < n; i++) /* case: rows */
        for (int j = 0; j < n; j++) nested[data[i + j] % 2]++; /* case: within_rows */
    for (i = 0; i < n; i++) near += i == 0 || i == n - 1 ? 100 / (n > 1 ? 2 : 1) : 0; /* case: near_limit */
    for (i = 0; i < 1000; i++) { /* case: early */
        steps++;
        if (i >= n) break;
    }
    printf("same %.6f %.6f %d %d %d %d\n", count ? sum / count : 12, n ? weighted / weight : 5,
           histogram[0] + histogram[1] + histogram[2] + histogram[3], nested[0] + nested[1], near > 0, steps > n);
}

/* So do these, whose terms are all alike. */
static void limits(int n, unsigned term, unsigned *optional) {
    unsigned hash = 5381, early = 0, few = UINT_MAX - 9;
    unsigned long long wide = 1;
    long long near = LLONG_MAX - 3 * n, big = 0;
    int i;
    for (i = 0; i < n; i++) hash += term, wide -= term * 0x9e3779b97f4a7c15u; /* case: hash */
    for (i = 0; i < 1000; i++) { /* case: hash_early */
        early += term;
        if (optional) *optional += term;
        if (i == n && term == 0) break;
    }
    for (i = 0; i < 9; i++) few += (unsigned char)term; /* case: few */
    for (i = 0; i < n; i++) near += 3, big -= LLONG_MAX / 31; /* case: near_wide_limit */
    printf("same %u %llu %u %u %lld %lld\n", hash, wide, early, few, near, big);
}

int main(void) {
    static const int sizes[] = {0, 1, 2, 9, 16, 31};
    for (int i = 0; i < 64; i++) data[i] = (i * i * 7 + 21) % 47;
    for (int s = 0; s < 6; s++) {
        int n = sizes[s];
        several(n), conditional(n), pointers(n), aliased(n, 1, 1), cells(n, 3), linked(n), with_fill(n);
        integral(n, 0.5), invariants(n), limits(n, 0x9e3779b1u, NULL);
    }
    return 0;
}
