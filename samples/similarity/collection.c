#include "collection.h"

#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

/* Triangular on (-1, 1), from the two halves of a xorshift word. */
static float scatter(uint32_t *state) {
    *state ^= *state << 13;
    *state ^= *state >> 17;
    *state ^= *state << 5;
    return ((int)(*state >> 16) - (int)(*state & 0xffff)) / 65536.f;
}

Collection load_collection(const char *path) {
    Collection c;
    int subjects;
    float spread;
    uint32_t state;
    FILE *file = fopen(path, "r");
    if (!file ||
        fscanf(file, " items %d queries %d subjects %d spread %f seed %u", &c.item_count, &c.query_count, &subjects,
               &spread, &state) != 5 ||
        c.item_count < 1 || c.query_count < 1 || subjects < 1 || state == 0) {
        fprintf(stderr, "%s: expected, all above 0: items N queries N subjects N spread X seed N\n", path);
        exit(2);
    }
    fclose(file);

    Item *typical = malloc(sizeof(Item) * subjects);
    c.items = malloc(sizeof(Item) * (c.item_count + c.query_count));
    if (!typical || !c.items) exit(1);
    c.queries = c.items + c.item_count;
    float strength[FEATURES]; /* variances fall as 1/rank, as those of natural images roughly do */
    for (int f = 0; f < FEATURES; f++) strength[f] = 1 / sqrtf(f + 1);
    for (int s = 0; s < subjects; s++)
        for (int f = 0; f < FEATURES; f++) typical[s].features[f] = scatter(&state);
    for (int i = 0; i < c.item_count + c.query_count; i++) {
        const Item *subject = &typical[state % subjects];
        for (int f = 0; f < FEATURES; f++)
            c.items[i].features[f] = strength[f] * (subject->features[f] + spread * scatter(&state));
    }
    free(typical);
    return c;
}
