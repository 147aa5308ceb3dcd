/* Decode a stream and print its PSNR against the scene, in dB. Fails on a stream that breaks the format. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "codec.h"

static FILE *stream;

static void require(int holds, const char *otherwise) {
    if (holds) return;
    fprintf(stderr, "%s\n", otherwise);
    exit(1);
}

static int get_bit(void) {
    static int byte, left;
    if (left == 0) {
        require((byte = getc(stream)) != EOF, "the stream ends early");
        left = 8;
    }
    return byte >> --left & 1;
}

static int get_unsigned(void) {
    int zeros = 0, value = 1;
    while (!get_bit()) require(++zeros < 16, "a code is too long");
    while (zeros--) value = value << 1 | get_bit();
    return value - 1;
}

static int get_signed(void) {
    int code = get_unsigned();
    return code % 2 ? (code + 1) / 2 : -code / 2;
}

static void decode_macroblock(Frame *decoded, const Frame *reference, int x, int y, Vector *v) {
    v->x += get_signed();
    v->y += get_signed();
    require(inside_frame(x + v->x, y + v->y), "a vector points outside the frame");
    for (int block = 0; block < 4; block++) {
        int levels[COEFFICIENTS] = {0}, position = 0;
        for (int count = get_unsigned(); count > 0; count--) {
            position += get_unsigned();
            require(position < COEFFICIENTS, "a block has too many coefficients");
            levels[position++] = get_signed();
        }
        rebuild_block(decoded, reference, x + block % 2 * BLOCK, y + block / 2 * BLOCK, *v, levels);
    }
}

int main(int argc, char **argv) {
    static Frame clip[FRAMES], reference, decoded;
    require(argc == 3 && (stream = fopen(argv[2], "rb")), "usage: score SCENE STREAM");
    render_scene(argv[1], clip);
    init_codec();
    memset(&reference, 128, sizeof reference);
    double squared_error = 0;
    for (int n = 0; n < FRAMES; n++) {
        Vector v = {0, 0};
        for (int y = 0; y < HEIGHT; y += MACROBLOCK)
            for (int x = 0; x < WIDTH; x += MACROBLOCK) decode_macroblock(&decoded, &reference, x, y, &v);
        for (int y = 0; y < HEIGHT; y++)
            for (int x = 0; x < WIDTH; x++) squared_error += pow(decoded.pixels[y][x] - clip[n].pixels[y][x], 2);
        reference = decoded;
    }
    require(getc(stream) == EOF, "the stream goes on after its last frame");
    fclose(stream);
    printf("%.4f\n", 10 * log10(255.0 * 255 * FRAMES * WIDTH * HEIGHT / squared_error));
    return 0;
}
