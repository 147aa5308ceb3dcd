/* Print the root mean square distance between an estimated track and the robot's true one. */
#include <math.h>
#include <stdio.h>

#include "drive.h"

int main(int argc, char **argv) {
    static Drive drive;
    FILE *track = argc == 3 ? fopen(argv[2], "r") : NULL;
    if (!track) {
        fprintf(stderr, "usage: score DRIVE TRACK\n");
        return 2;
    }
    simulate_drive(argv[1], &drive);
    double sum = 0, x, y;
    for (int t = 0; t < STEPS; t++) {
        if (fscanf(track, "%lf %lf", &x, &y) != 2) {
            fprintf(stderr, "the track ends before step %d\n", t + 1);
            return 1;
        }
        sum += pow(x - drive.steps[t].truth.x, 2) + pow(y - drive.steps[t].truth.y, 2);
    }
    fclose(track);
    printf("%.6f\n", sqrt(sum / STEPS));
    return 0;
}
