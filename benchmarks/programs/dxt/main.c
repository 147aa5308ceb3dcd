/* Compress a texture to BC1 (DXT1) for a GPU: eight bytes for each block of 4x4 pixels, in raster order. */
#include <string.h>

#define STB_DXT_IMPLEMENTATION
#include "stb_dxt.h"
#include "pnm.h"

int main(int argc, char **argv) {
    if (argc != 3) return 2;
    int w, h;
    unsigned char *texture = read_ppm(argv[1], &w, &h);
    size_t size = (size_t)w * h / 2;
    unsigned char *blocks = malloc(size);
    FILE *f = fopen(argv[2], "wb");
    if (!blocks || !f || w % 4 || h % 4) return 2;
    for (int y = 0; y < h; y += 4) {
        for (int x = 0; x < w; x += 4) {
            unsigned char rgba[16][4];
            memset(rgba, 255, sizeof rgba);
            for (int i = 0; i < 16; i++) memcpy(rgba[i], texture + ((size_t)(y + i / 4) * w + x + i % 4) * 3, 3);
            stb_compress_dxt_block(blocks + ((size_t)y / 4 * (w / 4) + x / 4) * 8, &rgba[0][0], 0, STB_DXT_HIGHQUAL);
        }
    }
    fwrite(blocks, 1, size, f);
    free(blocks);
    free(texture);
    return fclose(f) != 0;
}
