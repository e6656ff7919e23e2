/* Unmasked attention in F32. Queries lie across the lanes, so the softmax never sums along a vector. */
#include "layout.h"

#define TILE_ROWS 6
#if LANES == 16 || defined(NEON)
#define PANEL_VECTORS 4
#else
#define PANEL_VECTORS 2
#endif
#define PANEL (PANEL_VECTORS * LANES)

INLINE void multiply_tiles(const float *rows, int64_t count, int64_t depth, const floats *panel, const int vectors,
                           floats *out) {
    for (int64_t first = 0; first < count; first += TILE_ROWS, out += TILE_ROWS * vectors) {
        const float *row[TILE_ROWS]; /* The last tile repeats the last row rather than read past it. */
        Sums sums;
        UNROLL for (int r = 0; r < TILE_ROWS; r++) {
            row[r] = rows + least(first + r, count - 1) * depth;
            UNROLL for (int v = 0; v < vectors; v++) sums[r][v] = (floats){0};
        }
        multiply_steps(row, TILE_ROWS, panel, vectors, 0, depth, false, sums);
        UNROLL for (int r = 0; r < TILE_ROWS; r++) {
            UNROLL for (int v = 0; v < vectors; v++) out[r * vectors + v] = sums[r][v];
        }
    }
}

/* out[count][vectors] = rows[count][depth] * panel[depth][vectors]. `out` has room for a whole number of tiles. */
__attribute__((noinline)) static void multiply(const float *rows, int64_t count, int64_t depth, const floats *panel,
                                               int64_t vectors, floats *out) {
    if (vectors == 1) multiply_tiles(rows, count, depth, panel, 1, out);
    else if (PANEL_VECTORS == 2 || vectors == 2) multiply_tiles(rows, count, depth, panel, 2, out);
    else if (vectors == 3) multiply_tiles(rows, count, depth, panel, 3, out);
    else multiply_tiles(rows, count, depth, panel, 4, out);
}

size_t KERNEL(attention_scratch)(const Attention *a) {
    const int64_t head_size = round_up(a->head_size, TILE_ROWS), keys = round_up(a->keys, TILE_ROWS);
    return 4 * (PANEL * (head_size + keys) + 2 * a->keys * a->head_size);
}

/* Turn one column of scores into softmax's numerators, and return the reciprocal of their sum. */
static floats soften(floats *scores, int64_t keys, int64_t stride, float scale) {
    floats tops[4] = {scores[0], scores[0], scores[0], scores[0]}, sum = {0}; /* Four, so that none waits. */
    for (int64_t key = 0; key < keys; key += 4) {
        UNROLL for (int i = 0; i < 4; i++) tops[i] = larger(tops[i], scores[least(key + i, keys - 1) * stride]);
    }
    const floats top = larger(larger(tops[0], tops[1]), larger(tops[2], tops[3]));
    for (int64_t key = 0; key < keys; key++) {
        sum += scores[key * stride] = exponential((scores[key * stride] - top) * scale);
    }
    return 1.0f / sum;
}

void KERNEL(attention)(const Worker *worker, const Attention *a, const Values qkv[3], float *out) {
    const Values *q = qkv, *k = qkv + 1, *v = qkv + 2;
    const int64_t size = a->head_size, width = a->heads * size, panels = groups_of(PANEL, a->queries);
    floats *panel = (floats *)worker->scratch; /* The queries, and then their results. */
    floats *scores = panel + PANEL_VECTORS * round_up(size, TILE_ROWS);
    float *keys = (float *)(scores + PANEL_VECTORS * round_up(a->keys, TILE_ROWS)), *values = keys + a->keys * size;

    for (Task task; next_part(worker, a->batch * a->heads, panels, 1, least(panels, 4), &task);) {
        const int64_t item = task.block / a->heads, head = task.block % a->heads;
        const int64_t shared = head / (a->heads / a->key_heads) * size;
        /* Close copies: tokens lie a multiple of 4 KiB apart, and would all compete for the same cache sets. */
        const float *first_key = row_of(k, item * a->keys) + shared;
        for (int64_t t = 0; t < a->keys; t++) memcpy(keys + t * size, first_key + t * k->token_stride, 4 * size);
        transpose_cells(row_of(v, item * a->keys) + shared, v->token_stride, a->keys, size, values, a->keys, a->keys);

        for (int64_t index = task.first; index < task.end; index++) {
            const int64_t start = item * a->queries + index * PANEL, count = least(PANEL, a->queries - index * PANEL);
            const int64_t vectors = groups_of(LANES, count), lanes = vectors * LANES;
            floats shares[PANEL_VECTORS];
            transpose_cells(row_of(q, start) + head * size, q->token_stride, count, size, panel, lanes, lanes);
            multiply(keys, a->keys, size, panel, vectors, scores);
            for (int64_t i = 0; i < vectors; i++) shares[i] = soften(scores + i, a->keys, vectors, 1 / sqrtf(size));
            multiply(values, size, a->keys, scores, vectors, panel);
            for (int64_t d = 0; d < size; d++) {
                for (int64_t i = 0; i < vectors; i++) panel[d * vectors + i] *= shares[i];
            }
            transpose_cells(panel, lanes, size, count, out + start * width + head * size, width, size);
        }
    }
}
