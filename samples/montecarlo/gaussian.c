/* The Box-Muller transform over a 64-bit linear congruential generator. */
#include "gaussian.h"

#include <math.h>

Gaussian gaussian_seeded(uint64_t seed) {
    return (Gaussian){.state = (seed + 1) * 0x9e3779b97f4a7c15u};
}

static double open_unit(Gaussian *g) {
    g->state = g->state * 6364136223846793005u + 1442695040888963407u;
    return ((double)(g->state >> 12) + 0.5) / 0x1p52;
}

double gaussian_next(Gaussian *g) {
    if (g->has_spare) {
        g->has_spare = false;
        return g->spare;
    }
    double radius = sqrt(-2 * log(open_unit(g)));
    double angle = 2 * M_PI * open_unit(g);
    g->spare = radius * sin(angle);
    g->has_spare = true;
    return radius * cos(angle);
}
