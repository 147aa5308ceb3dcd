/* Windows whose taps move pointers. Each prints "name: <values visited> | <state after the loop>". */
#include <stdio.h>
#include <stdlib.h>

#define RADIUS 4
static void begin(const char *name) { printf("%s:", name); }
static void visit(long value) { printf(" %ld", value); }
static void end(long state) { printf(" | %ld\n", state); }

/* Exactly so long, so that a pointer that went too far would be seen. */
static long *numbers(int count) {
    long *all = count > 0 ? malloc((size_t)count * sizeof *all) : NULL;
    int i;
    for (i = 0; i < count; i++) all[i] = i;
    return all;
}

static void windows(int r) {
    int side = 2 * r + 1, pitch = side + 3, x, y, k;
    long *const first = numbers(r < 0 ? 0 : side * pitch + 81), *p, *q;

    begin("taps");
    p = first;
    for (x = -r; x <= r; x++) visit(*p++); /* case: taps */
    end(p ? p - first : 0);

    begin("rows");
    p = q = first;
    for (y = -r; y <= r; y++) { /* case: rows */
        visit(*p + 1000 * *q);
        for (x = -r; x <= r; x++) p++, q++;
        p += pitch - side;
    }
    end(p ? (p - first) + 1000 * (q - first) : 0);

    begin("subscript");
    k = 0;
    for (y = 0; y < 2 * r; y++) { /* case: subscript */
        visit(first[k]);
        for (x = 1; x < r; x++) k += 2;
        k -= 1 - 2;
    }
    end(k + 1000 * y);

    begin("backwards");
    p = r < 0 ? first : first + side * pitch;
    for (y = r; y >= -r; y--) { /* case: backwards */
        visit(*p);
        for (x = 0; x < side; x++) p--;
        p -= 3;
    }
    end(p ? p - first : 0);

    begin("wide_start");
    for (x = -(long)r; x <= r; x++) visit(x); /* case: wide_start */
    end(x);

    begin("constant");
    p = numbers(2 * RADIUS + 1);
    q = p;
    for (x = -RADIUS; x <= RADIUS; x++) visit(*p++); /* case: constant */
    end(p - q);
}

int main(void) {
    int r;
    for (r = -1; r < 9; r++) windows(r);
    return 0;
}
