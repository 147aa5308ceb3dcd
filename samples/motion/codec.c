#include "codec.h"

#include <math.h>

typedef float Matrix[BLOCK][BLOCK];

static Matrix basis, inverse_basis;
static int zigzag[BLOCK][BLOCK]; /* each coefficient's position in the scan */

void init_codec(void) {
    for (int k = 0; k < BLOCK; k++)
        for (int n = 0; n < BLOCK; n++)
            basis[k][n] = inverse_basis[n][k] = sqrt((k ? 2.0 : 1.0) / BLOCK) * cos(M_PI * (n + 0.5) * k / BLOCK);
    int position = 0;
    for (int diagonal = 0; diagonal < 2 * BLOCK - 1; diagonal++) {
        for (int i = 0; i <= diagonal; i++) {
            int row = diagonal % 2 ? i : diagonal - i, column = diagonal - row;
            if (row < BLOCK && column < BLOCK) zigzag[row][column] = position++;
        }
    }
}

static void multiply(Matrix a, Matrix b, float product[restrict BLOCK][BLOCK]) {
    for (int i = 0; i < BLOCK; i++) {
        for (int j = 0; j < BLOCK; j++) {
            float sum = 0;
            for (int k = 0; k < BLOCK; k++) sum += a[i][k] * b[k][j];
            product[i][j] = sum;
        }
    }
}

void quantise_block(const Frame *source, const Frame *reference, int x, int y, Vector v, int levels[COEFFICIENTS]) {
    Matrix residual, half, spectrum;
    for (int i = 0; i < BLOCK; i++)
        for (int j = 0; j < BLOCK; j++)
            residual[i][j] = source->pixels[y + i][x + j] - reference->pixels[y + v.y + i][x + v.x + j];
    multiply(basis, residual, half);
    multiply(half, inverse_basis, spectrum);
    for (int i = 0; i < BLOCK; i++)
        for (int j = 0; j < BLOCK; j++) /* rounding at a third leaves a dead zone around zero */
            levels[zigzag[i][j]] = (int)(spectrum[i][j] / QUANTISER + copysignf(1.f / 3, spectrum[i][j]));
}

void rebuild_block(Frame *decoded, const Frame *reference, int x, int y, Vector v, const int levels[COEFFICIENTS]) {
    Matrix spectrum, half, residual;
    for (int i = 0; i < BLOCK; i++)
        for (int j = 0; j < BLOCK; j++) spectrum[i][j] = (float)levels[zigzag[i][j]] * QUANTISER;
    multiply(inverse_basis, spectrum, half);
    multiply(half, basis, residual);
    for (int i = 0; i < BLOCK; i++) {
        for (int j = 0; j < BLOCK; j++) {
            float value = reference->pixels[y + v.y + i][x + v.x + j] + residual[i][j] + 0.5f;
            decoded->pixels[y + i][x + j] = value < 0 ? 0 : value > 255 ? 255 : (uint8_t)value;
        }
    }
}
