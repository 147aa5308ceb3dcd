/* Place a circuit by simulated annealing, so that its wires are short. Prints each cell's x and y. */
#include <math.h>
#include <stdio.h>

#include "netlist.h"

/* Ten times CELLS^(4/3) moves at each temperature is the customary effort. */
enum { TEMPERATURES = 60, MOVES = 16000 };
static const double HOTTEST = 15, COLDEST = 0.2;

static Cell cells[CELLS];
static Site sites[CELLS];

static void swap_sites(int a, int b) {
    Site site = sites[a];
    sites[a] = sites[b];
    sites[b] = site;
}

static void try_move(double temperature) {
    int a = lrand48() % CELLS, b = lrand48() % CELLS;
    int before = wire_length(cells, sites, a) + wire_length(cells, sites, b);
    swap_sites(a, b);
    int growth = wire_length(cells, sites, a) + wire_length(cells, sites, b) - before;
    if (growth > 0 && drand48() >= exp(-growth / temperature)) swap_sites(a, b);
}

int main(int argc, char **argv) {
    if (argc != 2) {
        fprintf(stderr, "usage: anneal CIRCUIT\n");
        return 2;
    }
    load_netlist(argv[1], cells);
    for (int cell = 0; cell < CELLS; cell++) {
        sites[cell] = (Site){cell % SIDE, cell / SIDE};
        swap_sites(cell, lrand48() % (cell + 1));
    }
    for (int step = 0; step < TEMPERATURES; step++) {
        double temperature = HOTTEST * pow(COLDEST / HOTTEST, step / (TEMPERATURES - 1.0));
        for (int move = 0; move < MOVES; move++) try_move(temperature);
    }
    for (int cell = 0; cell < CELLS; cell++) printf("%d %d\n", sites[cell].x, sites[cell].y);
    return 0;
}
