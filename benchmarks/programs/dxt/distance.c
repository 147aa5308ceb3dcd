/* Decode two BC1 textures and print their root mean square difference as a share of the peak: 0.01 is 40 dB. */
#include <math.h>
#include <stdio.h>

#include "bc1.h"

int main(int argc, char **argv) {
    FILE *first = argc == 3 ? fopen(argv[1], "rb") : NULL, *second = first ? fopen(argv[2], "rb") : NULL;
    if (!second) return 2;
    unsigned char blocks[2][8];
    long long sum = 0, count = 0;
    for (; fread(blocks[0], 8, 1, first) == 1; count += 48) {
        int palettes[2][4][3];
        if (fread(blocks[1], 8, 1, second) != 1) return 1;
        for (int t = 0; t < 2; t++) make_palette(blocks[t], palettes[t]);
        for (int i = 0; i < 16; i++) {
            const int *a = palettes[0][blocks[0][4 + i / 4] >> i % 4 * 2 & 3];
            const int *b = palettes[1][blocks[1][4 + i / 4] >> i % 4 * 2 & 3];
            for (int c = 0; c < 3; c++) sum += (a[c] - b[c]) * (a[c] - b[c]);
        }
    }
    printf("%.6f\n", sqrt((double)sum / count) / 255);
    return 0;
}
