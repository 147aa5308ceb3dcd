/* Each case prints, for each iteration, its own number and then what its costly part gave. */
#include <math.h>
#include <stdio.h>
#include <string.h>

typedef struct { double x, y; } Vector;

static double slow(int i) {
    double sum = 0;
    for (int j = 0; j <= i; j++) sum += sqrt(j + 1.0);
    return sum;
}

static Vector turned(int i) { return (Vector){cos(i), sin(i)}; }

static int solve(int i, double *root) {
    *root = slow(i);
    return i % 3;
}

static void render(unsigned char *row, int y) {
    for (int x = 0; x < 4; x++) row[x] = (unsigned char)(slow(y) + x);
}

static void cases(int n) {
    unsigned char buffer[4], *line = buffer;
    int i, j, count;
    double total;
    printf("\nprinted");
    for (i = 0; i < n; i++) printf(" | %d %g %g", i, slow(i), slow(2 * i)); /* case: printed */
    printf("\nlocals");
    for (i = 0; i < n; i++) { /* case: locals */
        const Vector v = turned(i);
        float length = 2 * (float)slow(i);
        printf(" | %d %g %g %g", i, v.x, v.y, length);
    }
    printf("\nescape");
    for (i = 0; i < n; i++) { /* case: escape */
        double z = 0, c = 0.26 + i / 50.0;
        int steps;
        for (steps = 0; steps < 99 && z < 2; steps++) z = z * z + c;
        printf(" | %d %d %g", i, steps, z);
    }
    printf("\nouter_variables");
    for (i = 0; i < n; i++) { /* case: outer_variables */
        total = 0;
        count = 0;
        for (j = 0; j < i; j++) total += j * 0.5, count++;
        printf(" | %d %g %d", i, total, count);
    }
    printf("\nout_parameter");
    for (i = 0; i < n; i++) { /* case: out_parameter */
        double root;
        if (solve(i, &root) == 1) root = -root;
        printf(" | %d %g", i, root);
    }
    printf("\nlocal_array");
    for (i = 0; i < n; i++) { /* case: local_array */
        unsigned char row[4];
        render(row, i);
        printf(" | %d %d %d", i, row[0], row[3]);
    }
    printf("\nbuffer");
    for (i = 0; i < n; i++) { /* case: buffer */
        for (j = 0; j < 4; j++) line[j] = (unsigned char)(i * j + 1);
        printf(" | %d %d %d", i, line[1], line[3]);
    }
    printf("\nuncounted");
    i = 0;
    for (double t = 0; t < n; t += 1, i++) printf(" | %d %g", i, slow((int)t)); /* case: uncounted */
    printf("\nlate");
    for (i = 0; i < n; i++) printf(" | %d %g", i, i == 3 ? slow(i) : -1); /* case: late */
}

int main(void) {
    cases(0), cases(1), cases(2), cases(14);
    printf("\n");
    return 0;
}
