/* Each case stores a signal with slopes, flat runs and edges. It prints the cells of each iteration, and for a nest
 * those of each row. The memory is fresh and of the exact size, so a hole or a store past the end shows. */
#include <stdio.h>
#include <stdlib.h>

#define SHOW(name, n, cells, value) do { int k_, c_; printf("%s", name); \
    for (k_ = 0; k_ < (n); k_++) { printf(" |"); for (c_ = 0; c_ < (cells); c_++) printf(" %.9g", (double)(value)); } \
    printf("\n"); } while (0)
#define FLAT(name, n, cells, out) do { SHOW(name, n, cells, (out)[k_ * (cells) + c_]); free(out); } while (0)
#define NEW(type, count) ((type *)malloc(sizeof(type) * ((size_t)(count) & 0xffff)))

typedef unsigned char byte;
typedef struct { float r, g; } Colour;
typedef struct { int width; short *data; } Image;

static int signal(int k, int cell) {
    int r, sum = 0;
    for (r = 0; r < 8; r++) sum += (k * 7 + cell * 5 + r * r) % 3;
    return 100 + sum / 2 + k / 3 + ((k + 3 * cell) % 17 > 11 ? 70 : 0);
}

static void halve(int *value) { *value /= 2; }

static void shade(int k, Colour *colour) {
    int r, twice = 2 * signal(k, 0);
    for (r = 0; r < 3; r++) {
        if (r == 2) { colour->g = (float)-signal(k, 1); return; }
        if (r == 0) halve(&twice), colour->r = (float)twice;
    }
}

static void plain(int n) {
    double *out = NEW(double, n);
    int i;
    for (i = 0; i < n; i++) out[i] = signal(i, 0); /* case: plain */
    FLAT("plain", n, 1, out);
}

static void pixels(int n) {
    byte *out = NEW(byte, 2 * n), *p = out;
    int left = n, value;
    while (left--) { /* case: pixels */
        if (left % 2) value = signal(n - 1 - left, 0);
        else value = signal(n - left - 1, 0);
        *p++ = (byte)value;
        *p++ = (byte)signal(n - 1 - left, 1);
    }
    if (p != out + 2 * n || left != -1) abort();
    FLAT("pixels", n, 2, out);
}

static void in_place(int n) {
    int *out = NEW(int, n), i;
    for (i = 0; i < n; i++) out[i] = i;
    for (i = 0; i < n; i++) out[i] = signal(out[i], 0); /* case: in_place */
    FLAT("in_place", n, 1, out);
}

static void carried(int n) {
    float *out = NEW(float, n);
    double x = 0;
    int i;
    for (i = 0; i < n; i++) { /* case: carried */
        out[i] = (float)signal((int)(2 * x), 0);
        x += 0.5;
    }
    if (x < n * 0.5 || x > n * 0.5) abort();
    FLAT("carried", n, 1, out);
}

static void members(int n) {
    Colour *out = NEW(Colour, n);
    int i;
    for (i = 0; i < n; i++) { /* case: members */
        Colour colour;
        shade(i, &colour);
        out[i] = colour;
    }
    SHOW("members", n, 2, c_ ? out[k_].g : out[k_].r);
    free(out);
}

static void packed(int n) {
    unsigned *out = NEW(unsigned, n);
    int i;
    for (i = 0; i < n; i++) out[i] = (unsigned)(signal(i, 2) << 16 | signal(i, 1) << 8 | signal(i, 0)); /* case: packed */
    SHOW("packed", n, 3, out[k_] >> 8 * c_ & 255);
    free(out);
}

static void put(Image *image, int x, int y, int value) { image->data[y * image->width + x] = (short)value; }

static void by_callee(int n) {
    Image image;
    int x, y;
    image.width = n + 1, image.data = NEW(short, n * (n + 1));
    for (y = 0; y < n; y++) /* case: rows_by_callee */
        for (x = 2; x <= n + 2; x++)
            put(&image, x - 2, y, signal(y, x));
    FLAT("rows_by_callee", n, n + 1, image.data);
}

static void nest(int n) {
    int *out = NEW(int, n * n), *p = out, x, y;
    for (y = 0; y < n; y++) { /* case: rows */
        for (x = 0; x < n; x++) { /* case: columns */
            int value;
            value = signal(y, x / 4) + signal(x, 0);
            *p++ = value;
        }
    }
    FLAT("rows", n, n, out);
}

static void declaring(int n) {
    short *out = NEW(short, 6 * n);
    int x, y;
    for (y = 0; y < n; y++) { /* case: rows_declaring */
        for (x = 5; x >= 0; x--) {
            int value = signal(y, x);
            out[y * 6 + x] = (short)value;
        }
    }
    FLAT("rows_declaring", n, 6, out);
}

static void threads(int n) {
    int *out = NEW(int, n), i;
#ifdef _OPENMP
#pragma omp parallel for schedule(dynamic, 1)
#endif
    for (i = n; i > 0; i--) out[n - i] = signal(n - i, 0); /* case: threads */
    FLAT("threads", n, 1, out);
}

static void team(int n, int step) {
    short *out = NEW(short, 5 * n * step);
#ifdef _OPENMP
#pragma omp parallel
#endif
    {
        int x, y, at;
#ifdef _OPENMP
#pragma omp for schedule(dynamic, 1)
#endif
        for (y = 1; y <= n * step; y += step) { /* case: rows_by_a_team */
            at = (y - 1) * 5;
            for (x = 0; x < 5 * step; x += step, at += step) out[at] = (short)signal(y / step, x);
        }
    }
    SHOW("rows_by_a_team", n, 5, out[(k_ * 5 + c_) * step]);
    free(out);
}

int main(void) {
    static const int sizes[] = {0, 1, 2, 9, 16, 43};
    int s;
    for (s = 0; s < 6; s++) {
        int n = sizes[s];
        plain(n), pixels(n), in_place(n), carried(n), members(n), packed(n), by_callee(n), nest(n), declaring(n);
        threads(n), team(n, 1 + s % 3);
    }
    return 0;
}
