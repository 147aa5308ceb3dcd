// Compresses a photo to DXT1, and writes what a GPU would decode: roundtrip IN.ppm OUT.ppm cluster|range
#include <cstdio>
#include <cstring>
#include <vector>

#include "squish.h"

int main(int argc, char **argv) {
    int width, height;
    std::FILE *in = argc == 4 ? std::fopen(argv[1], "rb") : NULL;
    if (!in || std::fscanf(in, "P6 %d %d 255", &width, &height) != 2 || std::fgetc(in) == EOF) return 2;
    std::vector<squish::u8> rgb(3 * width * height), rgba(4 * width * height, 255);
    if (std::fread(&rgb[0], 1, rgb.size(), in) != rgb.size() || std::fclose(in)) return 2;
    for (int i = 0; i < width * height; i++) std::memcpy(&rgba[4 * i], &rgb[3 * i], 3);

    std::vector<squish::u8> blocks(squish::GetStorageRequirements(width, height, squish::kDxt1));
    int fit = std::strcmp(argv[3], "range") ? squish::kColourClusterFit : squish::kColourRangeFit;
    squish::CompressImage(&rgba[0], width, height, &blocks[0], squish::kDxt1 | fit);
    squish::DecompressImage(&rgba[0], width, height, &blocks[0], squish::kDxt1);

    for (int i = 0; i < width * height; i++) std::memcpy(&rgb[3 * i], &rgba[4 * i], 3);
    std::FILE *out = std::fopen(argv[2], "wb");
    if (!out) return 2;
    std::fprintf(out, "P6\n%d %d\n255\n", width, height);
    std::fwrite(&rgb[0], 1, rgb.size(), out);
    return std::fclose(out) != 0;
}
