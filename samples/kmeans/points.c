#include "points.h"

#include <stdio.h>
#include <stdlib.h>

Points load_points(const char *path) {
    Points p;
    int blobs;
    float spread;
    long seed;
    FILE *file = fopen(path, "r");
    if (!file ||
        fscanf(file, " points %d dimensions %d clusters %d blobs %d spread %f seed %ld", &p.count, &p.dimensions,
               &p.clusters, &blobs, &spread, &seed) != 6 ||
        p.dimensions < 1 || p.clusters < 1 || p.count < p.clusters || blobs < 1) {
        fprintf(stderr, "%s: expected: points N dimensions N clusters N blobs N spread X seed N\n", path);
        exit(2);
    }
    fclose(file);

    srand48(seed);
    float *middles = malloc(sizeof(float) * blobs * p.dimensions);
    p.coordinates = malloc(sizeof(float) * p.count * p.dimensions);
    if (!middles || !p.coordinates) exit(1);
    for (int i = 0; i < blobs * p.dimensions; i++) middles[i] = 100 * drand48();
    for (int i = 0; i < p.count; i++) {
        double pick = drand48();
        int blob = (int)(pick * pick * blobs); /* a few large blobs and many small ones */
        for (int d = 0; d < p.dimensions; d++) {
            long bits = lrand48(); /* the sum of three 10-bit fields is close to normal */
            float deviation = ((bits & 1023) + (bits >> 10 & 1023) + (bits >> 20 & 1023) - 1534.5f) / 512;
            p.coordinates[i * p.dimensions + d] = middles[blob * p.dimensions + d] + spread * deviation;
        }
    }
    free(middles);
    return p;
}
