#include "drive.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

double normal(double deviation) {
    double radius = sqrt(-2 * log(1 - drand48()));
    return deviation * radius * cos(2 * M_PI * drand48());
}

void simulate_drive(const char *path, Drive *d) {
    long seed;
    FILE *file = fopen(path, "r");
    if (!file || fscanf(file, " seed %ld distance-noise %lf turn-noise %lf range-noise %lf echoes %lf", &seed,
                        &d->distance_noise, &d->turn_noise, &d->range_noise, &d->echo_share) != 5) {
        fprintf(stderr, "%s: expected: seed N distance-noise X turn-noise X range-noise X echoes X\n", path);
        exit(2);
    }
    fclose(file);

    srand48(seed);
    for (int b = 0; b < BEACONS; b++) {
        double bearing = 2 * M_PI * (b + drand48()) / BEACONS;
        d->beacon_x[b] = ARENA * (1 + cos(bearing)) / 2;
        d->beacon_y[b] = ARENA * (1 + sin(bearing)) / 2;
    }
    Pose pose = d->start = (Pose){ARENA / 2, ARENA / 2, 2 * M_PI * drand48()};
    double goal_x = pose.x, goal_y = pose.y;
    for (Step *step = d->steps; step < d->steps + STEPS; step++) {
        if (hypot(goal_x - pose.x, goal_y - pose.y) < 10) {
            goal_x = ARENA * drand48();
            goal_y = ARENA * drand48();
        }
        double off_course = remainder(atan2(goal_y - pose.y, goal_x - pose.x) - pose.heading, 2 * M_PI);
        double turn = fmax(-0.3, fmin(0.3, off_course)), distance = 1.5 - 2 * fabs(turn);
        pose.heading += turn;
        pose.x += distance * cos(pose.heading);
        pose.y += distance * sin(pose.heading);
        step->truth = pose;
        step->distance = distance + normal(d->distance_noise);
        step->turn = turn + normal(d->turn_noise);
        for (int b = 0; b < BEACONS; b++) {
            double range = hypot(d->beacon_x[b] - pose.x, d->beacon_y[b] - pose.y) + normal(d->range_noise);
            step->ranges[b] = drand48() < d->echo_share ? ARENA * drand48() : range;
        }
    }
}
