/* Decode BC1 blocks and print their root mean square error against the texture. */
#include <math.h>

#include "bc1.h"
#include "pnm.h"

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
