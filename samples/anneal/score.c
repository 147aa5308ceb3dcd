/* Print a placement's total wire length. Fails unless every cell has a site of its own on the grid. */
#include <stdio.h>

#include "netlist.h"

int main(int argc, char **argv) {
    static Cell cells[CELLS];
    static Site sites[CELLS];
    static char taken[SIDE][SIDE];
    FILE *placement = argc == 3 ? fopen(argv[2], "r") : NULL;
    if (!placement) {
        fprintf(stderr, "usage: score CIRCUIT PLACEMENT\n");
        return 2;
    }
    load_netlist(argv[1], cells);
    for (Site *s = sites; s < sites + CELLS; s++) {
        int found = fscanf(placement, "%d %d", &s->x, &s->y) == 2;
        int on_grid = found && s->x >= 0 && s->x < SIDE && s->y >= 0 && s->y < SIDE;
        if (!on_grid || taken[s->y][s->x]++) {
            fprintf(stderr, "cell %td has no site of its own\n", s - sites);
            return 1;
        }
    }
    fclose(placement);
    int both_ends = 0;
    for (int cell = 0; cell < CELLS; cell++) both_ends += wire_length(cells, sites, cell);
    printf("%d\n", both_ends / 2);
    return 0;
}
