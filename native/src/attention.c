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
        Sums sums;
        UNROLL for (int r = 0; r < TILE_ROWS; r++) UNROLL for (int v = 0; v < vectors; v++) sums[r][v] = (floats){0};
        multiply_steps(rows + first * depth, depth, TILE_ROWS, panel, vectors, depth, false, sums);
        UNROLL for (int r = 0; r < TILE_ROWS; r++) {
            UNROLL for (int v = 0; v < vectors; v++) out[r * vectors + v] = sums[r][v];
        }
    }
}

/* out[count][vectors] = rows[count][depth] * panel[depth][vectors]. `rows` and `out` hold a whole number of tiles. */
__attribute__((noinline)) static void multiply(const float *rows, int64_t count, int64_t depth, const floats *panel,
                                               int64_t vectors, floats *out) {
    if (vectors == 1) multiply_tiles(rows, count, depth, panel, 1, out);
    else if (PANEL_VECTORS == 2 || vectors == 2) multiply_tiles(rows, count, depth, panel, 2, out);
    else if (vectors == 3) multiply_tiles(rows, count, depth, panel, 3, out);
    else multiply_tiles(rows, count, depth, panel, 4, out);
}

size_t KERNEL(attention_scratch)(const Attention *a) {
    const int64_t head_size = round_up(a->head_size, TILE_ROWS), keys = round_up(a->keys, TILE_ROWS);
    return 4 * (PANEL * (head_size + keys) + 2 * keys * head_size);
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

/* Copy a head's keys, and its values transposed, padded to whole tiles. In place, tokens lie a multiple of 4 KiB apart,
 * and would all compete for the same cache sets. */
static void gather(const Attention *a, const Values *k, const Values *v, int64_t item, int64_t head, float *keys,
                   float *values) {
    const int64_t size = a->head_size, column = head / (a->heads / a->key_heads) * size;
    const float *key = row_of(k, item * a->keys) + column, *value = row_of(v, item * a->keys) + column;
    for (int64_t t = 0; t < a->keys; t++) {
        FOR_VECTORS(size, {
            store(keys + t * size + i, load(key + t * k->token_stride + i, left), left);
            __builtin_prefetch(value + t * v->token_stride + i, 0, 2);
        });
    }
    transpose_cells(value, v->token_stride, a->keys, size, values, a->keys, a->keys);
    memset(keys + a->keys * size, 0, 4 * (round_up(a->keys, TILE_ROWS) - a->keys) * size);
    memset(values + size * a->keys, 0, 4 * (round_up(size, TILE_ROWS) - size) * a->keys);
}

void KERNEL(attention)(const Worker *worker, const Attention *a, const Values qkv[3], float *out) {
    const int64_t size = a->head_size, width = a->heads * size, all_keys = round_up(a->keys, TILE_ROWS);
    const int64_t panels = groups_of(PANEL, a->queries), all_vectors = groups_of(LANES, a->queries);
    floats *panel = (floats *)worker->scratch; /* The queries, and then their results. */
    floats *scores = panel + PANEL_VECTORS * round_up(size, TILE_ROWS);
    float *keys = (float *)(scores + PANEL_VECTORS * all_keys), *values = keys + all_keys * size;

    /* Each part of a head gathers it again, so heads stay whole where each thread gets just one. */
    const int64_t heads = a->batch * a->heads, fine = heads == worker->threads ? 1 : least(panels, 4);
    for (Task task; next_part(worker, heads, panels, 1, fine, &task);) {
        const int64_t item = task.block / a->heads, head = task.block % a->heads;
        gather(a, qkv + 1, qkv + 2, item, head, keys, values);
        for (int64_t index = task.first; index < task.end; index++) {
            const int64_t first = all_vectors * index / panels, vectors = all_vectors * (index + 1) / panels - first;
            const int64_t lanes = vectors * LANES, count = least(lanes, a->queries - first * LANES);
            const int64_t start = item * a->queries + first * LANES;
            floats shares[PANEL_VECTORS];
            transpose_cells(row_of(qkv, start) + head * size, qkv->token_stride, count, size, panel, lanes, lanes);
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
