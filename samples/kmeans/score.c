/* Print what k-means minimises: the mean squared distance from each point to the nearest of the given centres. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "points.h"

int main(int argc, char **argv) {
    FILE *file = argc == 3 ? fopen(argv[2], "r") : NULL;
    if (!file) {
        fprintf(stderr, "usage: score DATA CENTRES\n");
        return 2;
    }
    Points p = load_points(argv[1]);
    int dims = p.dimensions;
    float centres[p.clusters * dims];
    for (int i = 0; i < p.clusters * dims; i++) {
        if (fscanf(file, "%f", &centres[i]) != 1 || !isfinite(centres[i])) {
            fprintf(stderr, "centre %d is missing or not finite\n", i / dims + 1);
            return 1;
        }
    }
    fclose(file);

    double total = 0;
    for (int i = 0; i < p.count; i++) {
        float least = INFINITY;
        for (int c = 0; c < p.clusters; c++)
            least = fminf(least, squared_distance(&p.coordinates[i * dims], &centres[c * dims], dims));
        total += least;
    }
    printf("%.6f\n", total / p.count);
    free(p.coordinates);
    return 0;
}
