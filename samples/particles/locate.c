/* Track a robot from wheel odometry and ranges to beacons with a bootstrap particle filter. Prints x and y a step. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "drive.h"

enum { PARTICLES = 1000 };

static Drive drive;
static Pose particles[PARTICLES];
static double weights[PARTICLES];

static void move(Pose *pose, const Step *step) {
    double distance = step->distance + normal(drive.distance_noise);
    pose->heading += step->turn + normal(drive.turn_noise);
    pose->x += distance * cos(pose->heading);
    pose->y += distance * sin(pose->heading);
}

/* Each range is either normal around the true distance, or an echo that could be anything. */
static double likelihood(const Pose *pose, const Step *step) {
    double peak = (1 - drive.echo_share) / (drive.range_noise * sqrt(2 * M_PI)), product = 1;
    for (int b = 0; b < BEACONS; b++) {
        double dx = drive.beacon_x[b] - pose->x, dy = drive.beacon_y[b] - pose->y;
        double z = (sqrt(dx * dx + dy * dy) - step->ranges[b]) / drive.range_noise;
        product *= peak * exp(-z * z / 2) + drive.echo_share / ARENA;
    }
    return product;
}

/* Systematic resampling: evenly spaced picks along the cumulative weight. */
static void resample(double total) {
    static Pose survivors[PARTICLES];
    double offset = drand48(), reached = weights[0];
    int source = 0;
    for (int i = 0; i < PARTICLES; i++) {
        double mark = (i + offset) * total / PARTICLES;
        while (reached < mark && source < PARTICLES - 1) reached += weights[++source];
        survivors[i] = particles[source];
    }
    memcpy(particles, survivors, sizeof particles);
}

int main(int argc, char **argv) {
    if (argc != 2) {
        fprintf(stderr, "usage: locate DRIVE\n");
        return 2;
    }
    simulate_drive(argv[1], &drive);
    for (int i = 0; i < PARTICLES; i++) {
        particles[i] = drive.start;
        particles[i].x += normal(1);
        particles[i].y += normal(1);
        particles[i].heading += normal(0.2);
    }
    for (int t = 0; t < STEPS; t++) {
        double total = 0, x = 0, y = 0;
        for (int i = 0; i < PARTICLES; i++) {
            move(&particles[i], &drive.steps[t]);
            weights[i] = likelihood(&particles[i], &drive.steps[t]);
            total += weights[i];
            x += weights[i] * particles[i].x;
            y += weights[i] * particles[i].y;
        }
        printf("%.4f %.4f\n", x / total, y / total);
        resample(total);
    }
    return 0;
}
