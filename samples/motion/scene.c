#include "scene.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { TILE = 256 };

typedef struct {
    int width, height;
    float x, y, dx, dy; /* where it starts, and its speed in pixels a frame */
} Layer;

static uint8_t texture[TILE][TILE];
static uint32_t state;

static int random_below(int limit) {
    state = state * 1664525u + 1013904223u;
    return (int)((state >> 16) * (uint32_t)limit >> 16);
}

static uint8_t *texel(int x, int y) {
    return &texture[y & (TILE - 1)][x & (TILE - 1)];
}

static void displace(int x, int y, int mean, int amplitude) {
    int value = mean + random_below(2 * amplitude + 1) - amplitude;
    *texel(x, y) = value < 4 ? 4 : value > 251 ? 251 : value;
}

/* Midpoint displacement gives a tiling texture with detail at every scale. */
static void make_texture(void) {
    texture[0][0] = 128;
    for (int step = TILE; step > 1; step /= 2) {
        int half = step / 2, amplitude = (int)fmin(60, 12 * sqrt(half));
        for (int y = 0; y < TILE; y += step) {
            for (int x = 0; x < TILE; x += step) {
                int here = *texel(x, y), right = *texel(x + step, y), below = *texel(x, y + step);
                displace(x + half, y, (here + right) / 2, amplitude);
                displace(x, y + half, (here + below) / 2, amplitude);
                displace(x + half, y + half, (here + right + below + *texel(x + step, y + step)) / 4, amplitude);
            }
        }
    }
}

/* Layers move by fractions of a pixel and carry sensor noise, so no block ever matches exactly. */
static void draw(Frame *frame, const Layer *layer, int time, int origin) {
    float at_x = layer->x + layer->dx * time, at_y = layer->y + layer->dy * time;
    int left = (int)ceilf(at_x), top = (int)ceilf(at_y);
    int fx = (int)(16 * (left - at_x)), fy = (int)(16 * (top - at_y));
    int right = (int)fmin(left + layer->width, WIDTH), bottom = (int)fmin(top + layer->height, HEIGHT);
    for (int y = top < 0 ? 0 : top; y < bottom; y++) {
        for (int x = left < 0 ? 0 : left; x < right; x++) {
            int u = x - left + origin, v = y - top + 3 * origin;
            int upper = (16 - fx) * *texel(u, v) + fx * *texel(u + 1, v);
            int lower = (16 - fx) * *texel(u, v + 1) + fx * *texel(u + 1, v + 1);
            frame->pixels[y][x] = (((16 - fy) * upper + fy * lower) >> 8) + random_below(5) - 2;
        }
    }
}

void render_scene(const char *path, Frame clip[FRAMES]) {
    Layer l = {.width = 4000, .height = 4000, .x = -2000, .y = -2000};
    FILE *file = fopen(path, "r");
    if (!file || fscanf(file, " seed %u pan %f %f", &state, &l.dx, &l.dy) != 3) {
        fprintf(stderr, "%s: expected: seed N, pan DX DY, and lines of: object WIDTH HEIGHT X Y DX DY\n", path);
        exit(2);
    }
    make_texture();
    do {
        int origin = random_below(TILE);
        for (int time = 0; time < FRAMES; time++) draw(&clip[time], &l, time, origin);
    } while (fscanf(file, " object %d %d %f %f %f %f", &l.width, &l.height, &l.x, &l.y, &l.dx, &l.dy) == 6);
    fclose(file);
}
