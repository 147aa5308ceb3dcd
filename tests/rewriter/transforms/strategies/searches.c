/* Searches for the least of the same costs. Each prints "name: <costs tried> | <the least>". */
#include <math.h>
#include <stdio.h>

#define COUNT 14
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define KEEP_LESS(best, value) if ((value) < (best)) (best) = (value)
static const int costs[COUNT + 1] = {50, 40, 45, 30, 30, 35, 20, 25, 26, 27, 10, 11, 12, 13, 0};
static int cost(int i) { return printf(" %d", costs[i]), costs[i]; }
static void begin(const char *name) { printf("%s:", name); }
static void end(double best) { printf(" | %g\n", best); }

static void given(int least, int n) {
    begin("parameter");
    for (const int *p = costs; p != costs + n; p++) { /* case: parameter */
        int c = cost((int)(p - costs));
        KEEP_LESS(least, c);
    }
    end(least);
}

int main(int argc, char **argv) {
    int i, c, least = 99;
    unsigned char small;
    double real;
    (void)argv;

    begin("counted");
    for (i = 0; i < COUNT; i++) { /* case: counted */
        c = cost(i);
        if (c < least) least = c;
    }
    end(least);

    begin("greatest");
    real = -99;
    for (i = 0; costs[i] || argc < 0; i++) { /* case: greatest */
        double gain = -cost(i);
        if (gain <= real) continue;
        real = gain;
    }
    end(-real);

    begin("in_first_clause");
    for (small = 99, i = 0; i < COUNT; i++) { /* case: in_first_clause */
        c = cost(i);
        small = (unsigned char)MIN(small, c);
    }
    end(small);

    begin("do_while");
    real = 99, i = 0;
    do { /* case: do_while */
        real = fmin(real, cost(i));
    } while (costs[++i]);
    end(real);

    begin("rings");
    least = 99;
    switch (argc) {
    case 0:
        break;
    default:
#pragma GCC unroll 2
        for (int ring = 0; ring < COUNT; ring++) { /* case: rings */
            c = cost(ring);
            for (i = 3; i--;)
                if (c + i < least) least = c + i;
        }
    }
    end(least);

    given(99, COUNT);
    return 0;
}
