/* Loops that a careless edit gets wrong. Each function prints one line, which starts with its name. */
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void show(const char *name, const int *values, int n) {
    printf("%s:", name);
    for (int i = 0; i < n; i++) printf(" %d", values[i]);
    printf("\n");
}

static void padded_rows(int width) {
    int image[12] = {0}, *at = image;
    for (int row = 0; row < 4; row++) { /* case: padded_rows */
        int left = width;
        while (left-- > 0) *at++ = row + 1;
        at += 3 - width;
    }
    show("padded_rows", image, 12);
}

struct link { struct link *rest; int value; };
static void list(void) {
    struct link c = {0, 100}, b = {&c, 10}, a = {&b, 1}, *rest;
    int total = 0;
    for (struct link *each = &a; each; each = rest) { /* case: list */
        rest = each->rest;
        total += each->value;
    }
    show("list", &total, 1);
}

static void ring(void) {
    int slots[3] = {0}, head = 0;
    for (int i = 1; i <= 8; i++) { /* case: ring */
        slots[head++] = i;
        if (head == 3) head = 0;
    }
    show("ring", slots, 3);
}

struct queue { int items[2], used; };
static void drain(struct queue *q) { printf("%d", q->items[0]); q->used = 0; }
static void flushed(struct queue *q) {
    for (int i = 0; i < 6; i++) { /* case: flushed */
        q->items[q->used++] = i;
        if (q->used == 2) drain(q);
    }
}

static void wiped(char **blocks, int n) {
    for (int i = 0; i < n; i++) { /* case: wiped */
        blocks[i][0] = 0;
        free(blocks[i]);
    }
}

static void checked(int *to, int room, int n) {
    for (int i = 0; i < n; i++) { /* case: checked */
        if (i == room) abort();
        to[i] = i;
    }
}

void complain(void) __attribute__((weak));
int nearest(int value, int hint) __attribute__((weak));
static void guarded(int *to, int room, int n) {
    for (int i = 0; i < n; i++) { /* case: guarded */
        if (i >= room) complain();
        to[i] = i;
    }
}

static void hinted(int *to, const int *palette, int noisy, int n) {
    int match = 0;
    for (int i = 0; i < n; i++) { /* case: hinted */
        match = nearest(i, match);
        if (noisy) complain();
        to[i] = palette[match];
    }
}

static void convolved(int *to, const int *taps, int n) {
    for (int i = 0; i < n; i++) /* case: convolved */
        for (int t = 0; t < 3; t++) to[i + t] += taps[t];
}

static void backwards(unsigned width) {
    int image[6] = {0};
    for (int row = 0; row < 3; row++) /* case: backwards */
        for (unsigned x = width; x != 0; x--) image[row * 2 + x - 1] = 4 * row;
    show("backwards", image, 6);
}

static void copied_floats(void *to, int rows) {
    for (int row = 0; row < rows; row++) { /* case: copied_floats */
        float pair[2] = {row, -row};
        memcpy((char *)to + 8 * row, pair, 8);
    }
}

static int pitch = 2;
static void plot(int *image, int row) { image[row * pitch] = 6; }
static void shadowed(int *image, int pitch) {
    for (int row = 0; row < pitch; row++) plot(image, row); /* case: shadowed */
}

static void tasks(int *to, int n) {
    for (int i = 0; i < n; i++) { /* case: tasks */
#pragma omp task
        to[i] = i;
    }
#pragma omp taskwait
}

static void span(int *at, int *end) {
    for (; at < end; at++) *at = 7; /* case: span */
}

struct owned { double *data; };
static struct owned computed(int i) {
    struct owned made = {malloc(80)};
    for (int k = 0; k < 10; k++) made.data[k] = exp(i + k);
    return made;
}
static double freed(int n) {
    double total = 0;
    for (int i = 0; i < n; i++) { /* case: freed */
        struct owned each = computed(i);
        total += each.data[1];
        free(each.data);
    }
    return total;
}

static unsigned state;
static double drawn(void) { state = state * 5 + 1; return exp(state % 7) + log(state + 1.0); }
static void stateful(int n) {
    for (int i = 0; i < n; i++) printf("%g", drawn()); /* case: stateful */
}

struct fixed { const int tag; double value; };
static struct fixed solved(int i) { struct fixed made = {i, exp(i) + log(i + 1.0)}; return made; }
static void constant(int n) {
    for (int i = 0; i < n; i++) printf("%g", solved(i).value); /* case: constant */
}

static long shared;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void locked(int n) {
    for (int i = 0; i < n; i++) { /* case: locked */
        pthread_mutex_lock(&lock);
        shared += 2;
        pthread_mutex_unlock(&lock);
    }
}

static void atomic(_Atomic int *hits, int n) {
    for (int i = 0; i < n; i++) *hits += 2; /* case: atomic */
}

static void infinite(double start) {
    for (int i = 0; i < 6; i++) start += 1; /* case: infinite */
    printf("infinite: %g\n", start);
}

static void falling(unsigned level, int change) {
    for (int i = 0; i < 6; i++) level += change; /* case: falling */
    printf("falling: %d\n", (int)level);
}

static void signed_cells(int amount) {
    int cells[2] = {0}, halves[8] = {0, 0, 0, 0, 1, 1, 1, 1};
    for (int i = 0; i < 8; i++) cells[halves[i]] += amount; /* case: signed_cells */
    show("signed_cells", cells, 2);
}

static void team(int n) {
    int total = 0;
#pragma omp parallel
#pragma omp for reduction(+ : total)
    for (int i = 0; i < n; i++) total += 1; /* case: team */
}

static void triangle(int n) {
    int cells[9] = {0};
#pragma omp parallel for collapse(2)
    for (int y = 0; y < n; y++)
        for (int x = 0; x <= y; x++) cells[y * 3 + x] = 1; /* case: triangle */
    show("triangle", cells, 9);
}

static void scanned(int *to, int n) {
    int total = 0;
#pragma omp simd reduction(inscan, + : total)
    for (int i = 0; i < n; i++) { /* case: scanned */
        total += i;
#pragma omp scan inclusive(total)
        to[i] = total;
    }
}

static void ordered(int *to, int n) {
#pragma omp parallel for ordered(1)
    for (int i = 1; i < n; i++) { /* case: ordered */
#pragma omp ordered depend(sink : i - 1)
        to[i] = to[i - 1];
#pragma omp ordered depend(source)
    }
}

#define LOGGED(code) do { puts(#code); code; } while (0)
static void quoted(int *to) {
    LOGGED(for (int i = 0; i < 4; i++) to[i] = i); /* case: quoted */
}

int main(void) {
    int four[4] = {0};
    padded_rows(2);
    list();
    ring();
    backwards(2);
    span(four, four + 4);
    show("span", four, 4);
    infinite(INFINITY);
    falling(1, -3);
    signed_cells(-5);
    triangle(3);
}
