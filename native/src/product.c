/* Matrix products, in F32 and in 16-bit fixed point. tiles.h tells how the operands are laid out. */
#include "tiles.h"

#ifndef BLOCK_BYTES
#define BLOCK_BYTES (LANES == 16 ? 400000 : 200000) /* Weights that stay in the second-level cache beside a panel. */
#endif

/* Add one cell of depth to a tile's sums. In fixed point the lanes of `sums` hold integers. */
INLINE void multiply_step(const float *const row[TILE_ROWS], int64_t k, const floats *tokens, const int vectors,
                          const bool fixed, floats sums[TILE_ROWS][PANEL_VECTORS]) {
    UNROLL for (int r = 0; r < TILE_ROWS; r++) {
        float cell;
        memcpy(&cell, row[r] + k, 4);
        const floats weight = broadcast(cell);
        if (fixed) add_pair_products(sums[r], weight, tokens + k * vectors, vectors);
        else UNROLL for (int v = 0; v < vectors; v++) sums[r][v] += weight * tokens[k * vectors + v];
    }
}

INLINE void multiply_tiles(Rows rows, const floats *panel, const int vectors, const bool fixed, floats *out) {
    for (int64_t first = 0; first < rows.count; first += TILE_ROWS, out += TILE_ROWS * vectors) {
        const float *row[TILE_ROWS]; /* The last tile repeats the last row rather than read past it. */
        floats sums[TILE_ROWS][PANEL_VECTORS];
        UNROLL for (int r = 0; r < TILE_ROWS; r++) {
            row[r] = rows.cells + least(first + r, rows.count - 1) * rows.stride;
            UNROLL for (int v = 0; v < vectors; v++) sums[r][v] = (floats){0};
        }
        int64_t k = 0;
        for (; k + 4 <= rows.depth; k += 4) {
            UNROLL for (int ahead = 0; ahead < 4; ahead++) multiply_step(row, k + ahead, panel, vectors, fixed, sums);
        }
        for (; k < rows.depth; k++) multiply_step(row, k, panel, vectors, fixed, sums);
        UNROLL for (int r = 0; r < TILE_ROWS; r++) {
            UNROLL for (int v = 0; v < vectors; v++) out[r * vectors + v] = sums[r][v];
        }
    }
}

#define WITH_VECTORS(n)                                                                                                \
    case n:                                                                                                            \
        if (HAS_FIXED_POINT && fixed) multiply_tiles(rows, panel, n, true, out);                                       \
        else multiply_tiles(rows, panel, n, false, out);                                                               \
        break;

__attribute__((noinline)) void KERNEL(multiply)(Rows rows, const floats *panel, int64_t vectors, bool fixed,
                                                floats *out) {
    switch (vectors) {
        WITH_VECTORS(1)
        WITH_VECTORS(2)
#if PANEL_VECTORS == 4
        WITH_VECTORS(3)
        WITH_VECTORS(4)
#endif
    }
}

/* Packed tokens are one scale for each token, then the panels. Only the last panel may be narrower than PANEL. */

static int64_t cells_of(int64_t depth, bool fixed) { return fixed ? groups_of(2, depth) : depth; }

static size_t packed_size(int64_t tokens, int64_t depth, bool fixed) {
    return 4 * round_up(tokens, LANES) * (1 + cells_of(depth, fixed));
}

static size_t pack_scratch(int64_t depth) { return 4 * LANES * cells_of(depth, true); }

static void pack(const Worker *worker, const float *x, int64_t tokens, int64_t depth, bool fixed, void *packed) {
    const int64_t padded = round_up(tokens, LANES), cells = cells_of(depth, fixed);
    float *scales = packed, *panels = scales + padded;
    for (int64_t task; next_task(worker, groups_of(PANEL, tokens), &task);) {
        const int64_t start = task * PANEL, width = least(PANEL, padded - start);
        for (int64_t first = start; first < start + width; first += LANES) {
            const int64_t count = least(LANES, tokens - first);
            const void *rows = x + first * depth;
            store(scales + first, broadcast(1), LANES);
            if (fixed) {
                int16_t *values = (int16_t *)worker->scratch;
                for (int64_t t = 0; t < count; t++) {
                    scales[first + t] = KERNEL(fix_row)(x + (first + t) * depth, depth, values + 2 * t * cells);
                }
                rows = values;
            }
            transpose_cells(rows, cells, count, cells, panels + start * cells + first - start, width, LANES);
        }
    }
}

static void fix(const Matrix *weights, float *row, int16_t *values, float *scales) {
    for (int64_t r = 0; r < weights->rows; r++) {
        KERNEL(unpack_row)(weights, r, row);
        scales[r] = KERNEL(fix_row)(row, weights->depth, values + r * round_up(weights->depth, 2));
    }
}

/* A task multiplies one block of weight rows with some panels. The block is whole tiles and whole vectors. */
static int64_t block_rows(const Product *p) {
    const int64_t step = LANES == 16 ? 48 : 24;
    return step * least(most(BLOCK_BYTES / (4 * cells_of(p->weights.depth, p->fixed) * step), 1), 96 / step);
}

static bool needs_unpacking(const Product *p) {
    return !p->weights.scales && (p->fixed || p->weights.type != GGML_TYPE_F32);
}

static size_t product_scratch(const Product *p) {
    const int64_t depth = p->weights.depth, unpacked = needs_unpacking(p) ? cells_of(depth, p->fixed) : 0;
    return 4 * (block_rows(p) * (PANEL + 1 + unpacked) + depth);
}

/* Return weight rows in the product's arithmetic, and their scales if that is fixed point. */
static Rows block_of(const Product *p, int64_t first, int64_t count, float *room, const float **scales) {
    const Matrix *weights = &p->weights;
    const int64_t cells = cells_of(weights->depth, p->fixed);
    *scales = weights->scales ? weights->scales + first : NULL;
    if (!needs_unpacking(p)) return (Rows){(const float *)weights->data + first * cells, count, cells, cells};

    Matrix part = *weights;
    part.data = (const char *)weights->data + first * ggml_row_size(weights->type, weights->depth);
    part.rows = count;
    if (p->fixed) {
        float *made_scales = room + count * cells;
        fix(&part, made_scales + count, (int16_t *)room, made_scales);
        *scales = made_scales;
    } else {
        for (int64_t r = 0; r < count; r++) KERNEL(unpack_row)(&part, r, room + r * cells);
    }
    return (Rows){room, count, cells, cells};
}

static void product(const Worker *worker, const Product *p, const void *packed, float *out) {
    const int64_t rows = p->weights.rows, block = block_rows(p), blocks = groups_of(block, rows);
    const int64_t padded = round_up(p->tokens, LANES), panels = groups_of(PANEL, p->tokens);
    /* Split the tokens too where the blocks alone are too few to keep all threads busy until the end. */
    const int64_t wanted = worker->threads > 1 ? groups_of(blocks, 16 * worker->threads) : 1;
    const int64_t parts = least(wanted, groups_of(64, p->tokens));
    const float *token_scales = packed, *cells = token_scales + padded;
    floats *sums = (floats *)worker->scratch;

    for (int64_t task; next_task(worker, blocks * parts, &task);) {
        const int64_t first = task / parts * block, count = least(block, rows - first), part = task % parts;
        const float *scales;
        const Rows weights = block_of(p, first, count, (float *)sums + block * PANEL, &scales);
        for (int64_t panel = panels * part / parts; panel < panels * (part + 1) / parts; panel++) {
            const int64_t start = panel * PANEL, width = least(PANEL, padded - start), vectors = width / LANES;
            KERNEL(multiply)(weights, (const floats *)(cells + start * weights.depth), vectors, p->fixed, sums);
            for (int64_t v = 0; v < vectors; v++) {
                const floats token_scale = load(token_scales + start + v * LANES, LANES);
                for (int64_t r = 0; r < count; r++) {
                    floats *sum = sums + r * vectors + v;
                    if (p->fixed) *sum = __builtin_convertvector((ints)*sum, floats);
                    *sum = *sum * (token_scale * (scales ? scales[r] : 1)) + (p->bias ? p->bias[first + r] : 0);
                }
            }
            const int64_t tokens = least(width, p->tokens - start);
            transpose_cells(sums, width, count, tokens, out + start * rows + first, rows, count);
        }
    }
}

#define TEXT_(name) #name
#define TEXT(name) TEXT_(name)

const Kernels KERNEL(kernels) = {
    .name = TEXT(KERNELS),
    .has_fixed_point = HAS_FIXED_POINT,
    .packed_size = packed_size,
    .pack_scratch = pack_scratch,
    .pack = pack,
    .product_scratch = product_scratch,
    .product = product,
    .fix = fix,
    .attention_scratch = KERNEL(attention_scratch),
    .attention = KERNEL(attention),
    .layer_norm = KERNEL(layer_norm),
    .gelu = KERNEL(gelu),
};
