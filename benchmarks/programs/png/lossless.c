/* Succeed only if libpng reads the whole PNG with no warning, checksums included, and it holds the photo's pixels. */
#include <png.h>
#include <string.h>

#include "pnm.h"

static void refuse(png_structp png, png_const_charp reason) {
    (void)png;
    fprintf(stderr, "%s\n", reason);
    exit(1);
}

int main(int argc, char **argv) {
    FILE *file = argc == 3 ? fopen(argv[2], "rb") : NULL;
    if (!file) refuse(NULL, "usage: lossless PHOTO.ppm PHOTO.png");
    int w, h;
    unsigned char *photo = read_ppm(argv[1], &w, &h);
    png_structp png = png_create_read_struct(PNG_LIBPNG_VER_STRING, NULL, refuse, refuse);
    png_infop info = png_create_info_struct(png);
    png_init_io(png, file);
    png_read_png(png, info, PNG_TRANSFORM_IDENTITY, NULL);
    size_t row = (size_t)w * 3;
    if ((int)png_get_image_height(png, info) != h || png_get_rowbytes(png, info) != row)
        refuse(png, "the size differs from the photo's");
    for (int y = 0; y < h; y++)
        if (memcmp(png_get_rows(png, info)[y], photo + y * row, row)) refuse(png, "the pixels differ from the photo's");
    png_destroy_read_struct(&png, &info, NULL);
    free(photo);
    return fclose(file) != 0;
}
