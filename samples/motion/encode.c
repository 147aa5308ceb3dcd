/* Encode a clip with full-search block motion compensation. codec.h describes the stream. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "codec.h"

enum { SEARCH_RANGE = 16, LAMBDA = 4 };

typedef struct {
    FILE *file;
    uint64_t pending;
    int count;
} Bits;

static void put_bits(Bits *bits, uint32_t value, int count) {
    bits->pending = bits->pending << count | value;
    for (bits->count += count; bits->count >= 8; bits->count -= 8)
        putc((int)(bits->pending >> (bits->count - 8) & 255), bits->file);
}

static void put_unsigned(Bits *bits, uint32_t value) {
    int zeros = 31 - __builtin_clz(value + 1);
    put_bits(bits, value + 1, 2 * zeros + 1);
}

static void put_signed(Bits *bits, int value) {
    put_unsigned(bits, value > 0 ? 2 * value - 1 : -2 * value);
}

static void put_block(Bits *bits, const int levels[COEFFICIENTS]) {
    int count = 0, run = 0;
    for (int i = 0; i < COEFFICIENTS; i++) count += levels[i] != 0;
    put_unsigned(bits, count);
    for (int i = 0; i < COEFFICIENTS; i++) {
        if (levels[i] == 0) {
            run++;
        } else {
            put_unsigned(bits, run);
            put_signed(bits, levels[i]);
            run = 0;
        }
    }
}

/* The sum of absolute differences, plus a charge for a vector that is costly to code. */
static int match_cost(const Frame *source, const Frame *reference, int x, int y, Vector v, Vector predicted) {
    int sum = 0;
    for (int row = 0; row < MACROBLOCK; row++) {
        const uint8_t *a = &source->pixels[y + row][x], *b = &reference->pixels[y + v.y + row][x + v.x];
        for (int column = 0; column < MACROBLOCK; column++) sum += abs(a[column] - b[column]);
    }
    return sum + LAMBDA * (abs(v.x - predicted.x) + abs(v.y - predicted.y));
}

static Vector search_motion(const Frame *source, const Frame *reference, int x, int y, Vector predicted) {
    Vector best = inside_frame(x + predicted.x, y + predicted.y) ? predicted : (Vector){0, 0};
    int least = match_cost(source, reference, x, y, best, predicted);
    for (int dy = -SEARCH_RANGE; dy <= SEARCH_RANGE; dy++) {
        for (int dx = -SEARCH_RANGE; dx <= SEARCH_RANGE; dx++) {
            if (!inside_frame(x + dx, y + dy)) continue;
            int cost = match_cost(source, reference, x, y, (Vector){dx, dy}, predicted);
            if (cost < least) {
                least = cost;
                best = (Vector){dx, dy};
            }
        }
    }
    return best;
}

static void encode_frame(Bits *bits, const Frame *source, const Frame *reference, Frame *decoded, int is_first) {
    Vector previous = {0, 0};
    for (int y = 0; y < HEIGHT; y += MACROBLOCK) {
        for (int x = 0; x < WIDTH; x += MACROBLOCK) {
            Vector v = is_first ? previous : search_motion(source, reference, x, y, previous);
            put_signed(bits, v.x - previous.x);
            put_signed(bits, v.y - previous.y);
            previous = v;
            for (int block = 0; block < 4; block++) {
                int levels[COEFFICIENTS], left = x + block % 2 * BLOCK, top = y + block / 2 * BLOCK;
                quantise_block(source, reference, left, top, v, levels);
                put_block(bits, levels);
                rebuild_block(decoded, reference, left, top, v, levels);
            }
        }
    }
}

int main(int argc, char **argv) {
    static Frame clip[FRAMES], reference, decoded;
    Bits bits = {.file = argc == 3 ? fopen(argv[2], "wb") : NULL};
    if (!bits.file) {
        fprintf(stderr, "usage: encode SCENE STREAM\n");
        return 2;
    }
    render_scene(argv[1], clip);
    init_codec();
    memset(&reference, 128, sizeof reference);
    for (int n = 0; n < FRAMES; n++) {
        encode_frame(&bits, &clip[n], &reference, &decoded, n == 0);
        reference = decoded;
    }
    put_bits(&bits, 0, 7);
    return fclose(bits.file) != 0;
}
