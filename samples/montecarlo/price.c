/* Price a book of path-dependent options by Monte Carlo simulation of geometric Brownian motion.
 *
 * Each line of the book is: kind spot strike rate volatility years. Fixings are weekly. */
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "gaussian.h"

enum { PATHS = 16000, FIXINGS_A_YEAR = 52 };

typedef enum { ASIAN_CALL, ASIAN_PUT, LOOKBACK_CALL, LOOKBACK_PUT, KINDS } Kind;

static const char *const kind_names[KINDS] = {"asian-call", "asian-put", "lookback-call", "lookback-put"};

typedef struct {
    Kind kind;
    double spot, strike, rate, volatility, years;
} Option;

typedef struct {
    double price, standard_error;
} Estimate;

static double simulate_payoff(const Option *option, int fixings, double drift, double diffusion, Gaussian *noise) {
    double level = option->spot, total = 0, high = level, low = level;
    for (int week = 0; week < fixings; week++) {
        level *= exp(drift + diffusion * gaussian_next(noise));
        total += level;
        if (level > high) high = level;
        if (level < low) low = level;
    }
    switch (option->kind) {
    case ASIAN_CALL: return fmax(total / fixings - option->strike, 0);
    case ASIAN_PUT: return fmax(option->strike - total / fixings, 0);
    case LOOKBACK_CALL: return fmax(high - option->strike, 0);
    default: return fmax(option->strike - low, 0);
    }
}

static Estimate price_option(const Option *option, uint64_t seed) {
    Gaussian noise = gaussian_seeded(seed);
    int fixings = (int)ceil(option->years * FIXINGS_A_YEAR);
    double dt = option->years / fixings;
    double drift = (option->rate - option->volatility * option->volatility / 2) * dt;
    double diffusion = option->volatility * sqrt(dt);

    double sum = 0, sum_of_squares = 0;
    for (int path = 0; path < PATHS; path++) {
        double payoff = simulate_payoff(option, fixings, drift, diffusion, &noise);
        sum += payoff;
        sum_of_squares += payoff * payoff;
    }
    double mean = sum / PATHS;
    double variance = fmax(sum_of_squares / PATHS - mean * mean, 0);
    double discount = exp(-option->rate * option->years);
    return (Estimate){discount * mean, discount * sqrt(variance / PATHS)};
}

static bool parse_option(const char *line, Option *o) {
    char name[16];
    if (sscanf(line, "%15s %lf %lf %lf %lf %lf", name, &o->spot, &o->strike, &o->rate, &o->volatility, &o->years) != 6)
        return false;
    for (o->kind = 0; o->kind < KINDS; o->kind++)
        if (strcmp(name, kind_names[o->kind]) == 0) return o->years > 0 && o->years <= 100;
    return false;
}

int main(int argc, char **argv) {
    FILE *book = argc == 2 ? fopen(argv[1], "r") : NULL;
    if (!book) {
        fprintf(stderr, "usage: price BOOK\n");
        return 2;
    }
    char line[256];
    int status = 0;
    puts("kind,strike,price,standard error");
    for (int number = 1; fgets(line, sizeof line, book); number++) {
        Option option;
        if (line[0] == '#' || line[0] == '\n') continue;
        if (!parse_option(line, &option)) {
            fprintf(stderr, "%s:%d: expected: kind spot strike rate volatility years\n", argv[1], number);
            status = 2;
            break;
        }
        Estimate estimate = price_option(&option, (uint64_t)number);
        printf("%s,%.2f,%.4f,%.4f\n", kind_names[option.kind], option.strike, estimate.price, estimate.standard_error);
    }
    fclose(book);
    return status;
}
