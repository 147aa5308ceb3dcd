/* Exact nearest-neighbour search. Prints a line a query: the numbers of its nearest items, the nearest first. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "collection.h"

enum { RESULTS = 10 };

typedef struct {
    int item;
    float distance;
} Match;

static float distance_between(const Item *a, const Item *b) {
    float sum = 0;
    for (int f = 0; f < FEATURES; f++) {
        float difference = a->features[f] - b->features[f];
        sum += difference * difference;
    }
    return sum;
}

static void find_nearest(const Collection *c, const Item *query, Match best[RESULTS]) {
    for (int rank = 0; rank < RESULTS; rank++) best[rank] = (Match){-1, INFINITY};
    for (int i = 0; i < c->item_count; i++) {
        float distance = distance_between(query, &c->items[i]);
        if (distance >= best[RESULTS - 1].distance) continue;
        int rank = RESULTS - 1;
        for (; rank > 0 && best[rank - 1].distance > distance; rank--) best[rank] = best[rank - 1];
        best[rank] = (Match){i, distance};
    }
}

int main(int argc, char **argv) {
    if (argc != 2) {
        fprintf(stderr, "usage: search COLLECTION\n");
        return 2;
    }
    Collection c = load_collection(argv[1]);
    for (int q = 0; q < c.query_count; q++) {
        Match best[RESULTS];
        find_nearest(&c, &c.queries[q], best);
        for (int rank = 0; rank < RESULTS; rank++) printf("%d%c", best[rank].item, rank + 1 < RESULTS ? ' ' : '\n');
    }
    free(c.items);
    return 0;
}
