/* How the two sides of a product with weights are laid out, and what the kernels' files offer each other.
 *
 * Depth is counted in cells of 32 bits, and is worked through a chunk at a time. Weights lie across the lanes, in
 * panels [cells][STRIP rows]. Packed tokens are [chunks][tokens][PITCH]: a chunk's cells, and then their scales.
 */
#pragma once

#include "tiles.h"

#ifdef NEON
#define VECTORS 4
#else
#define VECTORS 2
#endif
#define TILE (LANES == 16 ? 12 : 6) /* Tokens whose sums fit in the registers. */
#define STRIP (VECTORS * LANES)
#define CHUNK 256
#define PITCH (CHUNK + CHUNK / BLOCK_CELLS)

#define BLOCK_VALUES 32 /* Of Q8_0, which stores a half-float scale and then a byte for each. */
#define BLOCK_BYTES 34
#define BLOCK_CELLS 16

/* In a panel for BLOCKS, each block is these cells and then its scale. Arm's dot product takes the bytes as they are. */
#if defined(NEON) && defined(__ARM_FEATURE_DOTPROD)
#define BYTE_PRODUCTS
#define PANEL_BLOCK_CELLS 8
#else
#define PANEL_BLOCK_CELLS BLOCK_CELLS
#endif

static inline int64_t cells_of(int64_t depth, Arithmetic arithmetic) {
    return arithmetic == FLOATS ? depth : groups_of(2, depth);
}

static inline int64_t bytes_of(const Matrix *m, int64_t values) { return values / m->block_values * m->block_bytes; }

static inline const char *stored_at(const Matrix *m, int64_t row, int64_t column) {
    return m->data + bytes_of(m, row * m->depth + column);
}

/* A strip of weights in fixed point is one panel of its whole depth, and then its rows' scales. This counts floats. */
static inline int64_t fixed_strip(int64_t depth) { return STRIP * (cells_of(depth, FIXED) + 1); }

/* Make the panel of `count` rows, at most a strip, and n of their values. `room` holds STRIP * PITCH floats. */
void KERNEL(fill_panel)(const Matrix *, Arithmetic, int64_t first, int64_t count, int64_t column, int64_t n, float *room,
                        floats *panel);

void KERNEL(unpack_k)(const Matrix *, const char *from, int64_t n, float *out);
void KERNEL(layer_row)(const Layer *, const LayerRow *, int64_t y);
size_t KERNEL(packed_size)(int64_t tokens, int64_t depth, Arithmetic);
void KERNEL(pack)(const float *row, int64_t token, int64_t tokens, int64_t depth, Arithmetic, void *packed);
size_t KERNEL(fixed_size)(int64_t rows, int64_t depth);
size_t KERNEL(fix_scratch)(int64_t depth);
void KERNEL(fix)(const Matrix *, int64_t first, int64_t count, void *scratch, void *fixed);
size_t KERNEL(attention_scratch)(const Attention *);
void KERNEL(attention)(const Worker *, const Attention *, const Values qkv[3], float *out);
void KERNEL(norm)(const float *x, const float *gain, const float *bias, float epsilon, int64_t n, float *out);
void KERNEL(rope)(const float *x, const float *cos, const float *sin, int64_t half, int64_t n, float *out);
void KERNEL(steps)(const Steps *, int64_t row, int64_t column, const float *x, int64_t n, float *out);
