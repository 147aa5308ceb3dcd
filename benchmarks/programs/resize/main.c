/* Shrink a photo to the width of a web page, filtering in linear light. */
#define STB_IMAGE_RESIZE_IMPLEMENTATION
#include "stb_image_resize.h"
#include "pnm.h"

enum { WIDTH = 1200 };

int main(int argc, char **argv) {
    if (argc != 3) return 2;
    int w, h;
    unsigned char *photo = read_ppm(argv[1], &w, &h);
    int new_w = WIDTH, new_h = (h * WIDTH + w - 1) / w;
    unsigned char *scaled = malloc((size_t)new_w * new_h * 3);
    int ok = scaled && stbir_resize_uint8_srgb(photo, w, h, 0, scaled, new_w, new_h, 0, 3, STBIR_ALPHA_CHANNEL_NONE, 0);
    if (ok) write_pnm(argv[2], scaled, new_w, new_h, 3);
    free(scaled);
    free(photo);
    return !ok;
}
