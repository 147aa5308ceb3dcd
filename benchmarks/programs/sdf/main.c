/* Bake a font's printable ASCII glyphs into a signed-distance-field atlas, as games do for text at any size. */
#define STB_TRUETYPE_IMPLEMENTATION
#include "stb_truetype.h"
#include "pnm.h"

enum { HEIGHT = 48, PADDING = 6, EDGE = 128, CELL = 64, COLUMNS = 12, ROWS = 8 };

int main(int argc, char **argv) {
    static unsigned char ttf[1 << 22], atlas[ROWS * CELL][COLUMNS * CELL];
    stbtt_fontinfo font;
    FILE *f = argc == 3 ? fopen(argv[1], "rb") : NULL;
    if (!f || !fread(ttf, 1, sizeof ttf, f) || !feof(f) || !stbtt_InitFont(&font, ttf, 0)) return 2;
    fclose(f);
    float scale = stbtt_ScaleForPixelHeight(&font, HEIGHT);
    for (int i = 0; i <= '~' - '!'; i++) {
        int w, h, left, top;
        unsigned char *field =
            stbtt_GetCodepointSDF(&font, scale, '!' + i, PADDING, EDGE, (float)EDGE / PADDING, &w, &h, &left, &top);
        if (!field) continue;
        if (w > CELL || h > CELL) return 1;
        for (int y = 0; y < h; y++) memcpy(&atlas[i / COLUMNS * CELL + y][i % COLUMNS * CELL], field + y * w, w);
        stbtt_FreeSDF(field, NULL);
    }
    write_pnm(argv[2], &atlas[0][0], COLUMNS * CELL, ROWS * CELL, 1);
    return 0;
}
