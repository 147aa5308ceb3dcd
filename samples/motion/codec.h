/* What the encoder and the decoder share.
 *
 * A stream is its frames' macroblocks in raster order, in Exp-Golomb codes. A macroblock is a motion vector, less the
 * one before it, and four 8x8 blocks of residual. A block is a count, and that many (run of zeros, level) pairs of
 * quantised DCT coefficients in zigzag order. The first frame is predicted from flat grey. */
#include "scene.h"

enum { MACROBLOCK = 16, BLOCK = 8, COEFFICIENTS = BLOCK * BLOCK, QUANTISER = 12 };

typedef struct {
    int x, y;
} Vector;

void init_codec(void);

static inline int inside_frame(int x, int y) {
    return x >= 0 && y >= 0 && x <= WIDTH - MACROBLOCK && y <= HEIGHT - MACROBLOCK;
}

/* The quantised residual of the block at (x, y), predicted from `reference` moved by `v`. */
void quantise_block(const Frame *source, const Frame *reference, int x, int y, Vector v, int levels[COEFFICIENTS]);

/* The inverse: write the prediction plus the residual into `decoded`. */
void rebuild_block(Frame *decoded, const Frame *reference, int x, int y, Vector v, const int levels[COEFFICIENTS]);
