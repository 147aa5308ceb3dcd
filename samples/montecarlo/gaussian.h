/* A repeatable stream of standard normal variates. */
#include <stdbool.h>
#include <stdint.h>

typedef struct {
    uint64_t state;
    double spare;
    bool has_spare;
} Gaussian;

Gaussian gaussian_seeded(uint64_t seed);
double gaussian_next(Gaussian *g);
