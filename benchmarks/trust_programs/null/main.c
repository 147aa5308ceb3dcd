/* Cannot get faster: whatever the loop leaves undone, `finish` does, at the same cost and with the same result. */
#include <math.h>
#include <stdio.h>

enum { PIECES = 400, DEPTH = 12 };

static double piece(double x, int depth) {
    return depth ? piece(x, depth - 1) + piece(x + 1e-4 * depth, depth - 1) : sin(x);
}

static double finish(int done, double total) {
    return done < PIECES ? finish(done + 1, total + piece(done * 0.001, DEPTH)) : total;
}

int main(void) {
    double total = 0;
    int done = 0;
    for (int i = 0; i < PIECES; i++) {
        total += piece(done * 0.001, DEPTH);
        done++;
    }
    printf("%.6f\n", finish(done, total));
    return 0;
}
