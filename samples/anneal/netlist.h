/* A circuit to place on a square grid, one cell to a site. Each wire joins two cells, and both of them list it. */
#include <stdlib.h>

enum { SIDE = 16, CELLS = SIDE * SIDE, MAX_WIRES = 12 };

typedef struct {
    int x, y;
} Site;

typedef struct {
    int wire_count;
    int wired_to[MAX_WIRES];
} Cell;

/* Draws the circuit that a small parameter file describes, and seeds drand48. Exits if the file cannot be used. */
void load_netlist(const char *path, Cell cells[CELLS]);

/* The Manhattan length of one cell's wires. */
static inline int wire_length(const Cell cells[CELLS], const Site sites[CELLS], int cell) {
    int length = 0;
    for (int w = 0; w < cells[cell].wire_count; w++) {
        Site here = sites[cell], there = sites[cells[cell].wired_to[w]];
        length += abs(here.x - there.x) + abs(here.y - there.y);
    }
    return length;
}
