/* Renders drifting lights in fog, and writes the frames as one stream of PGM images.
 *
 *     frames SCENE                   four frames, to stdout
 *     frames SCENE RATE SECONDS      plays at RATE frames a second, and prints a line for each second
 *
 * In a tree from `looppunch generate --switchable`, playing keeps its rate by changing level.
 */
#define _POSIX_C_SOURCE 200809L
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#ifndef LOOPPUNCH_LEVELS
#define looppunch_begin_item() ((void)0)
#define looppunch_end_item(seconds) 0
#endif

enum { WIDTH = 320, HEIGHT = 180, LIGHTS = 24 };
struct light { double x, y, speed, size; };

static void render(unsigned char *pixels, const struct light *lights, double time) {
    double xs[LIGHTS];
    for (int k = 0; k < LIGHTS; k++) xs[k] = lights[k].x + 40 * sin(lights[k].speed * time);
    for (int y = 0; y < HEIGHT; y++) {
        for (int x = 0; x < WIDTH; x++) {
            double glow = 0;
            for (int k = 0; k < LIGHTS; k++)
                glow += exp(-hypot(x - xs[k], y - lights[k].y) / lights[k].size);
            pixels[y * WIDTH + x] = (unsigned char)(255 * glow / (glow + 0.5));
        }
    }
}

static double now(void) {
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return (double)t.tv_sec + (double)t.tv_nsec / 1e9;
}

static void play(unsigned char *pixels, const struct light *lights, double rate, int seconds) {
    double start = now(), due = start;
    for (int second = 1; second <= seconds; second++) {
        int frames = 0, levels = 0;
        for (; now() < start + second; frames++) {
            looppunch_begin_item();
            render(pixels, lights, now() - start);
            levels += looppunch_end_item(1 / rate);
            due = fmax(due + 1 / rate, now());
            struct timespec until = {(time_t)due, (long)(fmod(due, 1) * 1e9)};
            clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
        }
        printf("second %d: %d frames, mean level %.1f\n", second, frames, frames ? (double)levels / frames : 0);
        fflush(stdout);
    }
}

int main(int argc, char **argv) {
    static unsigned char pixels[WIDTH * HEIGHT];
    struct light lights[LIGHTS];
    unsigned seed;
    FILE *scene = argc == 2 || argc == 4 ? fopen(argv[1], "r") : NULL;
    if (!scene || fscanf(scene, "seed %u", &seed) != 1 || fclose(scene) || (argc == 4 && !(atof(argv[2]) > 0))) {
        fprintf(stderr, "usage: frames SCENE [RATE SECONDS]\n");
        return 2;
    }
    srand(seed);
    for (int k = 0; k < LIGHTS; k++) {
        lights[k].x = rand() % WIDTH;
        lights[k].y = rand() % HEIGHT;
        lights[k].speed = 0.5 + rand() % 100 / 50.0;
        lights[k].size = 5 + rand() % 12;
    }
    if (argc == 4) {
        play(pixels, lights, atof(argv[2]), atoi(argv[3]));
        return 0;
    }
    for (int frame = 0; frame < 4; frame++) {
        render(pixels, lights, frame);
        printf("P5\n%d %d\n255\n", WIDTH, HEIGHT);
        fwrite(pixels, 1, sizeof pixels, stdout);
    }
    return 0;
}
