#include "netlist.h"

#include <stdio.h>
#include <string.h>

/* Circuits are hierarchical: a wire stays within a module, or with chance `reach` climbs to the module above. */
void load_netlist(const char *path, Cell cells[CELLS]) {
    int wires;
    double reach;
    long seed;
    FILE *file = fopen(path, "r");
    if (!file || fscanf(file, " wires %d reach %lf seed %ld", &wires, &reach, &seed) != 3) {
        fprintf(stderr, "%s: expected: wires N reach X seed N\n", path);
        exit(2);
    }
    fclose(file);

    srand48(seed);
    memset(cells, 0, sizeof(Cell) * CELLS);
    for (int w = 0; w < wires; w++) {
        int from = w % CELLS, module = 4;
        while (module < CELLS && drand48() < reach) module *= 2;
        int to = from ^ (1 + (int)(drand48() * (module - 1)));
        if (cells[from].wire_count == MAX_WIRES || cells[to].wire_count == MAX_WIRES) continue;
        cells[from].wired_to[cells[from].wire_count++] = to;
        cells[to].wired_to[cells[to].wire_count++] = from;
    }
}
