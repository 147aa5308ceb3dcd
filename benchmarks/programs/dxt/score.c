/* Decode BC1 blocks and print their root mean square error against the texture. */
#include <math.h>

#include "pnm.h"

static void make_palette(const unsigned char block[8], int palette[4][3]) {
    int ends[2] = {block[0] | block[1] << 8, block[2] | block[3] << 8};
    for (int e = 0; e < 2; e++) {
        int red = ends[e] >> 11, green = ends[e] >> 5 & 63, blue = ends[e] & 31;
        palette[e][0] = red << 3 | red >> 2;
        palette[e][1] = green << 2 | green >> 4;
        palette[e][2] = blue << 3 | blue >> 2;
    }
    for (int c = 0; c < 3; c++) {
        int a = palette[0][c], b = palette[1][c];
        palette[2][c] = ends[0] > ends[1] ? (2 * a + b) / 3 : (a + b) / 2;
        palette[3][c] = ends[0] > ends[1] ? (a + 2 * b) / 3 : 0;
    }
}

int main(int argc, char **argv) {
    FILE *f = argc == 3 ? fopen(argv[2], "rb") : NULL;
    if (!f) return 2;
    int w, h, palette[4][3];
    unsigned char *texture = read_ppm(argv[1], &w, &h), block[8];
    long long sum = 0;
    for (int n = 0; n < w * h / 16; n++) {
        if (fread(block, sizeof block, 1, f) != 1) {
            fprintf(stderr, "block %d is missing\n", n);
            return 1;
        }
        make_palette(block, palette);
        for (int i = 0; i < 16; i++) {
            const int *colour = palette[block[4 + i / 4] >> i % 4 * 2 & 3];
            size_t x = n % (w / 4) * 4 + i % 4, y = n / (w / 4) * 4 + i / 4;
            const unsigned char *pixel = texture + (y * w + x) * 3;
            for (int c = 0; c < 3; c++) sum += (colour[c] - pixel[c]) * (colour[c] - pixel[c]);
        }
    }
    printf("%.6f\n", sqrt(sum / (3.0 * w * h)));
    free(texture);
    return fclose(f) != 0;
}
