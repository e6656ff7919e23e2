/* The inner loop of every product.
 *
 * Tokens lie across the lanes, in panels [depth][tokens], and weights are broadcast one at a time from plain rows.
 * So F32 weights are used where the file is mapped, with no packed copy. Each result is one sum in the order of
 * depth, so it does not depend on the thread count or on the other tokens in a batch.
 */
#pragma once

#include "simd.h"

#define TILE_ROWS 6
#define PANEL (PANEL_VECTORS * LANES)

/* Copy 32-bit cells [rows, columns] to [columns, rows], with `rows` padded by zeros to `written` cells. */
INLINE void transpose_cells(const void *from, int64_t from_stride, int64_t rows, int64_t columns, void *to,
                            int64_t to_stride, int64_t written) {
    for (int64_t r = 0; r < written; r += LANES) {
        for (int64_t c = 0; c < columns; c += LANES) {
            const float *source = (const float *)from + r * from_stride + c;
            float *target = (float *)to + c * to_stride + r;
            floats square[LANES];
            if (rows - r >= LANES && columns - c >= LANES) {
                UNROLL for (int i = 0; i < LANES; i++) square[i] = load(source + i * from_stride, LANES);
                transpose(square);
                UNROLL for (int i = 0; i < LANES; i++) store(target + i * to_stride, square[i], LANES);
            } else {
                floats edge[LANES] = {0};
                for (int i = 0; i < least(LANES, rows - r); i++) edge[i] = load(source + i * from_stride, columns - c);
                transpose(edge);
                for (int i = 0; i < least(LANES, columns - c); i++) store(target + i * to_stride, edge[i], written - r);
            }
        }
    }
}

/* Rows of 32-bit cells: floats, or pairs of 16-bit integers. */
typedef struct {
    const float *cells;
    int64_t count, stride, depth;
} Rows;

/* out[rows][vectors] = rows * panel[depth][vectors]. `out` has room for a whole number of tiles. */
void KERNEL(multiply)(Rows rows, const floats *panel, int64_t vectors, bool fixed, floats *out);
void KERNEL(unpack_row)(const Matrix *, int64_t row, float *out);
float KERNEL(fix_row)(const float *x, int64_t n, int16_t *out);
size_t KERNEL(attention_scratch)(const Attention *);
void KERNEL(attention)(const Worker *, const Attention *, const float *q, const float *k, const float *v, float *out);
void KERNEL(layer_norm)(const float *x, const float *gain, const float *bias, float epsilon, int64_t n, float *out);
void KERNEL(gelu)(const float *x, int64_t n, float *out);
