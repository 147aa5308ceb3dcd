/* A risk slide: reprice a book of European options by the Black-Scholes formula under each shock to the spot price
 * and to volatility, and print the profit or loss as a table with a row for each spot shock.
 *
 * The book is a market maker's: a position in every listed call and put, drawn from a small parameter file. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { EXPIRIES = 12, STRIKES = 60, POSITIONS = 2 * EXPIRIES * STRIKES };
enum { SPOT_RANGE = 25, VOLATILITY_RANGE = 10 }; /* in percent, and in points */

typedef struct {
    double strike, years, volatility, quantity;
    int is_call;
} Position;

typedef struct {
    double spot, rate;
    Position positions[POSITIONS];
} Book;

static double normal_cdf(double x) {
    return erfc(-x * M_SQRT1_2) / 2;
}

static double black_scholes(const Position *p, double spot, double rate, double volatility) {
    double deviation = volatility * sqrt(p->years), discounted = p->strike * exp(-rate * p->years);
    double d1 = log(spot / discounted) / deviation + deviation / 2, d2 = d1 - deviation;
    double call = spot * normal_cdf(d1) - discounted * normal_cdf(d2);
    return p->is_call ? call : call - spot + discounted;
}

static double book_value(const Book *book, int spot_shock, int volatility_shock) {
    double spot = book->spot * (1 + spot_shock / 100.0), value = 0;
    for (int i = 0; i < POSITIONS; i++) {
        const Position *p = &book->positions[i];
        value += p->quantity * black_scholes(p, spot, book->rate, fmax(p->volatility + volatility_shock / 100.0, 0.01));
    }
    return value;
}

static int load_book(const char *path, Book *book) {
    double level, skew;
    long seed;
    FILE *file = fopen(path, "r");
    if (!file) return 0;
    int found = fscanf(file, " spot %lf rate %lf volatility %lf skew %lf seed %ld", &book->spot, &book->rate, &level,
                       &skew, &seed);
    fclose(file);
    if (found != 5) return 0;
    srand48(seed);
    for (int i = 0; i < POSITIONS; i++) {
        double moneyness = 0.7 + 0.01 * (i / 2 % STRIKES);
        book->positions[i] = (Position){
            .strike = book->spot * moneyness,
            .years = (1 + i / (2 * STRIKES)) / 12.0,
            .volatility = level - skew * log(moneyness),
            .quantity = round(200 * drand48() - 110), /* long and short, but short on the whole */
            .is_call = i % 2,
        };
    }
    return 1;
}

int main(int argc, char **argv) {
    static Book book;
    static double profit[2 * SPOT_RANGE + 1][2 * VOLATILITY_RANGE + 1];
    if (argc != 2 || !load_book(argv[1], &book)) {
        fprintf(stderr, "usage: risk BOOK, a file that holds: spot X rate X volatility X skew X seed N\n");
        return 2;
    }
    double today = book_value(&book, 0, 0);
    for (int row = 0; row <= 2 * SPOT_RANGE; row++)
        for (int column = 0; column <= 2 * VOLATILITY_RANGE; column++)
            profit[row][column] = book_value(&book, row - SPOT_RANGE, column - VOLATILITY_RANGE) - today;

    for (int row = 0; row <= 2 * SPOT_RANGE; row++)
        for (int column = 0; column <= 2 * VOLATILITY_RANGE; column++)
            printf("%.2f%c", profit[row][column], column < 2 * VOLATILITY_RANGE ? ',' : '\n');
    return 0;
}
