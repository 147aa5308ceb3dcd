/* The four colours of a BC1 block. */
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
