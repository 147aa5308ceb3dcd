/* Cluster points with Lloyd's algorithm, seeded by k-means++, and print the centres. */
#include <float.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "points.h"

enum { MAX_ROUNDS = 50 };

static void *zeroed(size_t count, size_t size) {
    void *memory = calloc(count, size);
    if (!memory) exit(1);
    return memory;
}

/* Each new centre is a point, drawn in proportion to its squared distance from the centres so far. */
static void seed_centres(const Points *p, float *centres) {
    int dims = p->dimensions, chosen = 0;
    float *gap = zeroed(p->count, sizeof *gap);
    for (int c = 0; c < p->clusters; c++) {
        memcpy(&centres[c * dims], &p->coordinates[chosen * dims], sizeof(float) * dims);
        double total = 0;
        for (int i = 0; i < p->count; i++) {
            float distance = squared_distance(&p->coordinates[i * dims], &centres[c * dims], dims);
            if (c == 0 || distance < gap[i]) gap[i] = distance;
            total += gap[i];
        }
        double target = drand48() * total;
        for (chosen = 0; chosen < p->count - 1 && target > gap[chosen]; chosen++) target -= gap[chosen];
    }
    free(gap);
}

static int nearest_centre(const float *point, const float *centres, int clusters, int dims) {
    int nearest = 0;
    float least = FLT_MAX;
    for (int c = 0; c < clusters; c++) {
        float distance = squared_distance(point, &centres[c * dims], dims);
        if (distance < least) {
            least = distance;
            nearest = c;
        }
    }
    return nearest;
}

/* One round: give each point to its nearest centre, and move each centre to the mean of its points.
 * Returns how many points changed cluster. */
static int refine(const Points *p, float *centres, int *labels) {
    int dims = p->dimensions, changed = 0;
    double *sums = zeroed((size_t)p->clusters * dims, sizeof *sums);
    int *sizes = zeroed(p->clusters, sizeof *sizes);
    for (int i = 0; i < p->count; i++) {
        const float *point = &p->coordinates[i * dims];
        int c = nearest_centre(point, centres, p->clusters, dims);
        if (c != labels[i]) changed++;
        labels[i] = c;
        sizes[c]++;
        for (int d = 0; d < dims; d++) sums[c * dims + d] += point[d];
    }
    for (int c = 0; c < p->clusters; c++) {
        if (sizes[c] == 0) continue;
        for (int d = 0; d < dims; d++) centres[c * dims + d] = sums[c * dims + d] / sizes[c];
    }
    free(sizes);
    free(sums);
    return changed;
}

int main(int argc, char **argv) {
    if (argc != 2) {
        fprintf(stderr, "usage: kmeans DATA\n");
        return 2;
    }
    Points p = load_points(argv[1]);
    float *centres = zeroed((size_t)p.clusters * p.dimensions, sizeof *centres);
    int *labels = zeroed(p.count, sizeof *labels);

    seed_centres(&p, centres);
    for (int round = 0; round < MAX_ROUNDS; round++) {
        if (refine(&p, centres, labels) == 0) break;
    }

    for (int c = 0; c < p.clusters; c++)
        for (int d = 0; d < p.dimensions; d++)
            printf("%.4f%c", centres[c * p.dimensions + d], d + 1 < p.dimensions ? ' ' : '\n');
    free(labels);
    free(centres);
    free(p.coordinates);
    return 0;
}
