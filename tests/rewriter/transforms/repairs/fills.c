/* Each case stores ramps: values that are linear in the iteration's number k. It prints a row of cells for each k.
 * The memory is fresh and of the exact size, so a hole or a store past the end shows. */
#include <stdio.h>
#include <stdlib.h>

#define W 5
#define RAMP(k, cell) (8 * (k) + 3 * (cell) + 1)
#define SHOW(name, n, cells, value) do { int k_, c_; printf("%s", name); \
    for (k_ = 0; k_ < (n); k_++) { printf(" |"); for (c_ = 0; c_ < (cells); c_++) printf(" %.9g", (double)(value)); } \
    printf("\n"); } while (0)
#define FLAT(name, n, cells, out) do { SHOW(name, n, cells, (out)[k_ * (cells) + c_]); free(out); } while (0)
#define NEW(type, count) ((type *)malloc(sizeof(type) * ((size_t)(count) & 0xffff)))

typedef unsigned char byte;
typedef struct { float x, y; } Point;
typedef struct { int width, channels; byte *data; } Image;

static void plain(int n) {
    double *out = NEW(double, n);
    for (int i = 0; i < n; i++) out[i] = RAMP(i, 0); /* case: plain */
    FLAT("plain", n, 1, out);
}

static void long_body(int n) {
    int *out = NEW(int, n), i, j;
    for (i = 0; i < n; ++i) { /* case: long_body */
        int total = -100;
        for (j = 0; j < 8; j++) total += i;
        if (total > 1000) total = 0;
        out[i] = total;
    }
    FLAT("long_body", n, 1, out);
}

static void window(int n, int x0, int y0, int w) {
    byte *out = NEW(byte, n * w);
    for (int y = y0; y < y0 + n; y++) /* case: window */
        for (int x = x0; x < x0 + w; x++) out[(y - y0) * w + (x - x0)] = (byte)RAMP(y - y0, x - x0);
    FLAT("window", n, w, out);
}

static void grid(int n) {
    float out[32][W];
    for (int y = 0; y < n; y++) { /* case: grid */
        for (int x = 0; x < W; x++) out[y][x] = (float)RAMP(y, x);
    }
    SHOW("grid", n, W, out[k_][c_]);
}

static void downward(int n) {
    short *out = NEW(short, n);
    for (int i = n - 1; i >= 0; i--) out[i] = (short)-RAMP(i, 0); /* case: downward */
    SHOW("downward", n, 1, out[n - 1 - k_]);
    free(out);
}

static void branches(int n) {
    int *out = NEW(int, 2 * n);
    for (int i = 0; i < n; i++) { /* case: branches */
        int noise = rand();
        if (noise % 3 == 0) {
            out[2 * i] = RAMP(i, 0);
            out[2 * i + 1] = RAMP(i, 1);
            continue;
        }
        switch (noise % 2) {
        case 0: out[i * 2] = RAMP(i, 0); out[i * 2 + 1] = RAMP(i, 1); break;
        default: out[1 + i + i] = RAMP(i, 1), out[i * 2] = RAMP(i, 0);
        }
    }
    FLAT("branches", n, 2, out);
}

static void pixel_pointer(int n) {
    byte *out = NEW(byte, n * W * 3);
    for (int y = 0; y < n; y++) { /* case: pixel_pointer */
        byte *row = out + y * W * 3;
        for (int x = 0; x < W; x++) {
            byte *p = &row[x * 3];
            p[0] = (byte)RAMP(y, x), p[1] = (byte)y, *(p + 2) = (byte)(255 - y);
        }
    }
    FLAT("pixel_pointer", n, W * 3, out);
}

static void advancing(int n, int w) {
    byte *out = NEW(byte, n * (2 * w + 2)), *p = out;
    for (int y = 0; y < n; y++) { /* case: advancing */
        *p++ = (byte)y;
        for (int x = 0; x < w; x++) {
            *p++ = (byte)RAMP(y, x);
            *p++ = (byte)(200 - y);
        }
        *p++ = 7;
    }
    FLAT("advancing", n, 2 * w + 2, out);
}

static void subscript(int n) {
    unsigned *out = NEW(unsigned, 2 * n);
    size_t used = 0;
    for (size_t i = 0; i < (size_t)n; i++) { /* case: subscript */
        out[used++] = 4000000u * (unsigned)i;
        out[used++] = (unsigned)i;
    }
    FLAT("subscript", n, 2, out);
}

static void pointer_index(int n) {
    float *out = NEW(float, n);
    for (float *p = out; p != out + n; p++) *p = (float)(p - out); /* case: pointer_index */
    FLAT("pointer_index", n, 1, out);
}

static void countdown(int n) {
    int *out = NEW(int, n), *p = out, left = n;
    while (left--) *p++ = RAMP(left, 0); /* case: countdown */
    FLAT("countdown", n, 1, out);
}

static int more(int *left) { return (*left)-- > 0; }

static void uncounted(int n) {
    int *out = NEW(int, n), used = 0, left = n;
    while (more(&left)) out[used++] = RAMP(left, 0); /* case: uncounted */
    FLAT("uncounted", n, 1, out);
}

static void channels(int n, int count, int alpha) {
    Image image = {1, count + alpha, NEW(byte, n * (count + alpha))}, *im = &image;
    for (int i = 0; i < n; i++) { /* case: channels */
        if (alpha == 1) for (int c = 0; c < im->channels; c++) im->data[i * im->channels + c] = (byte)i;
        else for (int c = 0; c < im->channels; c++) im->data[i * im->channels + c] = (byte)RAMP(i, c);
    }
    FLAT("channels", n, count + alpha, image.data);
}

static void members(int n) {
    Point *out = NEW(Point, n), *whole = NEW(Point, n);
    for (int i = 0; i < n; i++) { /* case: members */
        out[i].x = (float)i;
        (out + i)->y = 2 * out[i].x;
        whole[i] = (Point){(float)-i, 4};
    }
    SHOW("members", n, 4, c_ == 0 ? out[k_].x : c_ == 1 ? out[k_].y : c_ == 2 ? whole[k_].x : whole[k_].y);
    free(out), free(whole);
}

static void accumulated(int n, int terms) {
    double *out = calloc((size_t)n, sizeof *out);
    for (int i = 0; i < n; i++) /* case: accumulated */
        for (int t = 0; t < terms; t++) out[i] += i + t;
    FLAT("accumulated", n, 1, out);
}

static void packed(int n) {
    unsigned *out = NEW(unsigned, n);
    for (unsigned i = 0; i < (unsigned)n; i++) out[i] = 255u << 24 | 5 * i << 16 | (200 - 3 * i) << 8 | i; /* case: packed */
    SHOW("packed", n, 4, out[k_] >> 8 * c_ & 255);
    free(out);
}

static void carried(int n, double step) {
    double *out = NEW(double, n), position = 2;
    for (int i = 0; i < n; i++) { /* case: carried */
        out[i] = position;
        position += step;
        if (position > 1000) position -= 1000;
    }
    FLAT("carried", n, 1, out);
}

static void wide_rows(int n, int w, int count) {
    byte *out = NEW(byte, n * w * count);
    for (int y = 0; y < n; y++) /* case: wide_rows */
        for (int x = 0; x < w; x++)
            for (int c = 0; c < count; c++) out[(y * w + x) * count + c] = (byte)(RAMP(y, x) + c);
    FLAT("wide_rows", n, w * count, out);
}

static void nested(int n) {
    byte *out = NEW(byte, n * n);
    for (int y = 0; y < n; y++) /* outer */
        for (int x = 0; x < n; x++) out[y * n + x] = (byte)(6 * y + 3 * x); /* inner */
    FLAT("nested", n, n, out);
}

int main(void) {
    static const int sizes[] = {0, 1, 2, 8, 13, 22};
    for (int s = 0; s < 6; s++) {
        int n = sizes[s];
        plain(n), long_body(n), window(n, -2, -3, 6), grid(n), downward(n), branches(n), pixel_pointer(n);
        advancing(n, 6), subscript(n), pointer_index(n), countdown(n), uncounted(n), channels(n, 3, s % 2), members(n);
        accumulated(n, 3), packed(n), nested(n);
        carried(n, 0.25), wide_rows(n, 13, 3);
    }
    return 0;
}
