/* The mean height of a rising curve, from samples. Skipping them saves time and moves the mean a little. */
#include <math.h>
#include <stdio.h>

enum { SAMPLES = 100 };

static double height(double x, int depth) {
    return depth ? (height(x, depth - 1) + height(x + 1e-6 * depth, depth - 1)) / 2 : sqrt(x) * sqrt(x + 1);
}

int main(int argc, char **argv) {
    double start, sum = 0;
    int count = 0;
    FILE *file = argc == 2 ? fopen(argv[1], "r") : NULL;
    if (!file || fscanf(file, "%lf", &start) != 1 || fclose(file)) return 2;
    for (int i = 0; i < SAMPLES; i++) {
        sum += height(start + i, 16);
        count++;
    }
    printf("%.9f\n", sum / count);
    return 0;
}
