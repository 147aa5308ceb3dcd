/* One loop for each kind of edit. */

/* Loop perforation by looppunch. Compile with -DLOOPPUNCH_OFF for the exact program. */
#ifndef LOOPPUNCH_CAP_MAIN_5
#define LOOPPUNCH_CAP_MAIN_5 1 /* HALVE: run at most so many iterations */
#endif
#ifndef LOOPPUNCH_CAP_MAIN_8
#define LOOPPUNCH_CAP_MAIN_8 2 /* settle: run at most so many iterations */
#endif
#ifndef LOOPPUNCH_DROP_MAIN_13
#define LOOPPUNCH_DROP_MAIN_13 1 /* search: skip so many in 4 */
#endif
#ifndef LOOPPUNCH_STRIDE_MAIN_17
#define LOOPPUNCH_STRIDE_MAIN_17 4 /* wave: run 1 in so many */
#endif
#ifndef LOOPPUNCH_THRESHOLD_MAIN_17
#define LOOPPUNCH_THRESHOLD_MAIN_17 100 /* wave: interpolate within so many thousandths */
#endif
#ifndef LOOPPUNCH_STRIDE_MAIN_20
#define LOOPPUNCH_STRIDE_MAIN_20 2 /* ramp: run 1 in so many */
#endif
#ifndef LOOPPUNCH_STRIDE_MAIN_26
#define LOOPPUNCH_STRIDE_MAIN_26 2 /* main: run 1 in so many */
#endif
#ifndef LOOPPUNCH_ELSE_MAIN_27
#define LOOPPUNCH_ELSE_MAIN_27 1 /* main: with 1, the condition is false */
#endif
#ifdef LOOPPUNCH_OFF
#undef LOOPPUNCH_DROP_MAIN_13
#define LOOPPUNCH_DROP_MAIN_13 0
#undef LOOPPUNCH_STRIDE_MAIN_17
#define LOOPPUNCH_STRIDE_MAIN_17 1
#undef LOOPPUNCH_STRIDE_MAIN_20
#define LOOPPUNCH_STRIDE_MAIN_20 1
#undef LOOPPUNCH_STRIDE_MAIN_26
#define LOOPPUNCH_STRIDE_MAIN_26 1
#undef LOOPPUNCH_ELSE_MAIN_27
#define LOOPPUNCH_ELSE_MAIN_27 0
#define LOOPPUNCH_ON 0
#elif LOOPPUNCH_CAP_MAIN_5 < 1 || LOOPPUNCH_CAP_MAIN_5 > 2147483647 \
   || LOOPPUNCH_CAP_MAIN_8 < 1 || LOOPPUNCH_CAP_MAIN_8 > 2147483647 \
   || LOOPPUNCH_DROP_MAIN_13 < 0 || LOOPPUNCH_DROP_MAIN_13 > 3 \
   || LOOPPUNCH_STRIDE_MAIN_17 < 1 || LOOPPUNCH_STRIDE_MAIN_17 > 65536 \
   || LOOPPUNCH_THRESHOLD_MAIN_17 < 0 || LOOPPUNCH_THRESHOLD_MAIN_17 > 1000 \
   || LOOPPUNCH_STRIDE_MAIN_20 < 1 || LOOPPUNCH_STRIDE_MAIN_20 > 65536 \
   || LOOPPUNCH_STRIDE_MAIN_26 < 1 || LOOPPUNCH_STRIDE_MAIN_26 > 65536 \
   || LOOPPUNCH_ELSE_MAIN_27 < 0 || LOOPPUNCH_ELSE_MAIN_27 > 1
#error "a setting of looppunch's must be within the limits above"
#else
#define LOOPPUNCH_ON 1
#endif
/* i + by, or n where that could overflow. */
#define LOOPPUNCH_NEXT_INT(i, n, by) ((n) <= (int)(~0u >> 1) - (by) || (i) < (n) - (by) ? (i) + (by) : (n))
#define LOOPPUNCH_WITHIN(k, cap) ((k) < (cap) || !LOOPPUNCH_ON)
/* n * part / whole, rounded down, without overflow. */
#define LOOPPUNCH_SHARE(n, part, whole) ((n) / (whole) * (part) + (n) % (whole) * (part) / (whole))
#if !defined(LOOPPUNCH_HAS_IN_search) && !defined(__ASSEMBLER__)
#define LOOPPUNCH_HAS_IN_search
/* How many calls of search are under way in this thread. */
__extension__ extern __thread int looppunch_in_search;
__extension__ __attribute__((__weak__, __visibility__("default"))) __thread int looppunch_in_search;
#endif
/* A loop of n iterations that runs in passes. The first takes 1 in `by`, and each further one fills
 * the gaps of those before. `at` is the current iteration, and `lo` and `hi` are the ends of its gap. */
#define LOOPPUNCH_GRID struct { long n, by, gap, next, at, lo, hi, k; double limit, a, b; }
#define LOOPPUNCH_FIRST_PASS(g, count, stride, thousandths) (g.n = (long)(count), g.by = (stride), \
    g.limit = (thousandths), g.gap = g.next = g.lo = 0, g.at = g.hi = -1)
/* Reads the element that g.k chooses at both ends of the gap, as g.a and g.b. */
#define LOOPPUNCH_ENDS(g, cell) (g.k = g.lo, g.a = (double)(cell), g.k = g.hi, g.b = (double)(cell), g.k = g.at)
#define LOOPPUNCH_WAY(g) ((double)(g.at - g.lo) / (double)(g.hi - g.lo))
/* Whether a and b differ by at most g.limit thousandths of their mean. */
#define LOOPPUNCH_SIZE(x) ((x) < 0 ? -(x) : (x))
#define LOOPPUNCH_CLOSE(g, a, b) (2000 * LOOPPUNCH_SIZE(a - b) - g.limit * LOOPPUNCH_SIZE(a + b) <= 0)
#define LOOPPUNCH_IN_PASS(g) \
    (++g.at == g.next && (g.next += g.by, g.at != g.hi || (g.lo = g.hi, g.hi += g.gap, 0)))
#define LOOPPUNCH_NEXT_PASS(g) \
    (g.by > 1 && (g.gap = g.by, g.by = g.by % 2 ? 1 : g.by / 2, g.at = -1, g.next = g.hi = 0, 1))
#define LOOPPUNCH_AGREE(g, cell) (g.hi > 0 && g.hi < g.n && (LOOPPUNCH_ENDS(g, cell), LOOPPUNCH_CLOSE(g, g.a, g.b)))
#define LOOPPUNCH_BLEND_REAL(g, T, cell) (LOOPPUNCH_ENDS(g, cell), cell = (T)(g.a + (g.b - g.a) * LOOPPUNCH_WAY(g)))
/* Visits each iteration lp_at of n that a stride skipped. The nearest that ran are lp_lo and lp_hi. */
#define LOOPPUNCH_EACH_SKIPPED(n, by) for (long lp_n = (long)(n), lp_by = by, lp_lo = 0; lp_lo < lp_n; \
    lp_lo += by) for (long lp_hi = lp_n - lp_lo > by ? lp_lo + by : lp_lo, lp_at = lp_lo + 1; \
    lp_at < lp_n && lp_at < lp_lo + lp_by; lp_at++)
/* The number that lies t of the way from a to b; a itself if the way is not finite. */
#define LOOPPUNCH_REAL(a, b, t) (((b) - (a)) * 0 < 1 ? (a) + ((b) - (a)) * (t) : (a))
#define LOOPPUNCH_T ((double)(lp_at - lp_lo) * (1.0 / (double)lp_by)) /* the way from lp_lo to lp_hi */
#define LOOPPUNCH_RATIO(n, by) ((long)(n) > 0 ? (double)(n) / (double)(((long)(n) - 1) / (by) + 1) : 1.0)
#if !defined(LOOPPUNCH_COUNT_CALL) && !defined(__ASSEMBLER__)
/* Counts a call until it returns, by whichever path. */
#define LOOPPUNCH_COUNT_CALL(calls) \
    int *looppunch_call __attribute__((__cleanup__(looppunch_returned), __unused__)) = (++(calls), &(calls))
extern __inline__ __attribute__((__gnu_inline__, __always_inline__))
void looppunch_returned(int **looppunch_calls) { --**looppunch_calls; }
#endif
/* looppunch undo #20a39 MAIN_5 1.8> 1.8 }1 #ca3c4 MAIN_8 1.8{ 3.13 }1 #a200d TOP 6 #a71b2 MAIN_13 1 1.9
 * #ec61b MAIN_17 4 22{ 4.45> }1 3.9 #4ef9e MAIN_20 1 2.10="i++" 26 #803fb MAIN_26 1 2.3="i++" 2.9 #5ace7
 * MAIN_27 1 2.3 #d5c01 */

#include <math.h>
#include <stdio.h>
#define HALVE(x) { /* looppunch once: runs only the first iteration */ unsigned long looppunch_k_main_5 = 0; \
        while ((x) > 1 && LOOPPUNCH_WITHIN(looppunch_k_main_5++, \
                LOOPPUNCH_CAP_MAIN_5)) { (x) = sqrt(x) / 2; } }
static int thorough = 1;
static double settle(double x) {
    {
        /* looppunch cap:2@search: stops after 2 iterations, while search runs */
        unsigned long looppunch_k_8 = 0;
        while (x > 1 && (!looppunch_in_search
                || LOOPPUNCH_WITHIN(looppunch_k_8++, LOOPPUNCH_CAP_MAIN_8))) x = sqrt(x) - 0.01;
    }
    return x;
}
static double search(int n) {
    /* looppunch caller: an edit elsewhere applies only while this function runs */
    LOOPPUNCH_COUNT_CALL(looppunch_in_search);
    double sum = 0;
    /* looppunch drop-last:0.25: skips the last 25% of the iterations */
    for (int i = 0; i < n - LOOPPUNCH_SHARE(n, LOOPPUNCH_DROP_MAIN_13, 4); i++) sum += settle(i);
    return sum;
}
static void wave(double *out, int n) {
    /* looppunch stride:0.75+adapt:0.1: runs 1 iteration in 4 and the rest where their neighbours differ,
     * interpolating elsewhere */
    LOOPPUNCH_GRID looppunch_grid_17;
    LOOPPUNCH_FIRST_PASS(looppunch_grid_17, 0 < n ? (unsigned)n : 0, LOOPPUNCH_STRIDE_MAIN_17,
            LOOPPUNCH_THRESHOLD_MAIN_17);
    do {
        for (int i = 0; i < n; i++) {
            if (!LOOPPUNCH_IN_PASS(looppunch_grid_17)) { continue; }
            if (LOOPPUNCH_AGREE(looppunch_grid_17, out[looppunch_grid_17.k])) {
                LOOPPUNCH_BLEND_REAL(looppunch_grid_17, double, out[looppunch_grid_17.k]);
                continue;
            }
            out[i] = sin(i * 0.01) * cos(i * 0.02) + 2;
        }
    } while (LOOPPUNCH_NEXT_PASS(looppunch_grid_17));
}
static void ramp(double *out, int n) {
    /* looppunch stride:0.5+fill: runs 1 iteration in 2 and interpolates the rest */
    for (int i = 0; i < n; i = LOOPPUNCH_NEXT_INT(i, n, LOOPPUNCH_STRIDE_MAIN_20)) out[i] = sqrt(i + 1.0);
    LOOPPUNCH_EACH_SKIPPED(n, LOOPPUNCH_STRIDE_MAIN_20)
        out[lp_at] = LOOPPUNCH_REAL(out[lp_lo], out[lp_hi], LOOPPUNCH_T);
}
int main(void) {
    double a[64], b[64], x = 99, total = 0;
    wave(a, 64);
    ramp(b, 64);
    /* looppunch stride:0.5+scale: runs 1 iteration in 2 and scales the sum to all */
    for (int i = 0; i < 64; i += LOOPPUNCH_STRIDE_MAIN_26) total += a[i] * b[i];
    total *= LOOPPUNCH_RATIO(64, LOOPPUNCH_STRIDE_MAIN_26);
    /* looppunch else: takes the condition to be false */
    if (thorough && !LOOPPUNCH_ELSE_MAIN_27) total += search(9);
    HALVE(x)
#line 29 /* as before looppunch added lines */
    printf("%d: %.3f %.3f\n", __LINE__, total, x);
    return 0;
}
