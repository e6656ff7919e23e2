/* Unmasked attention in F32. Queries lie across the lanes, so the softmax never sums along a vector. */
#include "tiles.h"

size_t KERNEL(attention_scratch)(const Attention *a) {
    const int64_t head_size = round_up(a->head_size, TILE_ROWS), tokens = round_up(a->tokens, TILE_ROWS);
    return 4 * (PANEL * (head_size + tokens) + 2 * a->tokens * a->head_size);
}

/* Turn one column of scores into softmax's numerators, and return the reciprocal of their sum. */
static floats soften(floats *scores, int64_t keys, int64_t stride, float scale) {
    floats top = scores[0], sum = {0};
    for (int64_t key = 1; key < keys; key++) top = larger(top, scores[key * stride]);
    for (int64_t key = 0; key < keys; key++) {
        sum += scores[key * stride] = exponential((scores[key * stride] - top) * scale);
    }
    return 1.0f / sum;
}

void KERNEL(attention)(const Worker *worker, const Attention *a, const float *q, const float *k, const float *v,
                       float *out) {
    const int64_t tokens = a->tokens, size = a->head_size, width = a->heads * size, heads = a->batch * a->heads;
    const int64_t panels = groups_of(PANEL, a->queries), parts = least(panels, groups_of(heads, 4 * worker->threads));
    floats *panel = (floats *)worker->scratch; /* The queries, and then their results. */
    floats *scores = panel + PANEL_VECTORS * round_up(size, TILE_ROWS);
    float *keys = (float *)(scores + PANEL_VECTORS * round_up(tokens, TILE_ROWS)), *values = keys + tokens * size;

    for (int64_t task; next_task(worker, heads * parts, &task);) {
        const int64_t part = task % parts, head = task / parts % a->heads, item = task / parts / a->heads;
        const int64_t first = item * tokens;
        const int64_t key_column = head / (a->heads / a->key_heads) * size;
        /* Close copies: tokens lie a multiple of 4 KiB apart, and would all compete for the same cache sets. */
        for (int64_t t = 0; t < tokens; t++) {
            memcpy(keys + t * size, k + (first + t) * a->strides[1] + key_column, 4 * size);
        }
        transpose_cells(v + first * a->strides[2] + key_column, a->strides[2], tokens, size, values, tokens, tokens);

        for (int64_t index = panels * part / parts; index < panels * (part + 1) / parts; index++) {
            const int64_t start = item * a->queries + index * PANEL, count = least(PANEL, a->queries - index * PANEL);
            const int64_t vectors = groups_of(LANES, count), lanes = vectors * LANES;
            floats shares[PANEL_VECTORS];
            transpose_cells(q + start * a->strides[0] + head * size, a->strides[0], count, size, panel, lanes, lanes);
            KERNEL(multiply)((Rows){keys, tokens, size, size}, panel, vectors, false, scores);
            for (int64_t i = 0; i < vectors; i++) shares[i] = soften(scores + i, tokens, vectors, 1 / sqrtf(size));
            KERNEL(multiply)((Rows){values, size, tokens, tokens}, scores, vectors, false, panel);
            for (int64_t d = 0; d < size; d++) {
                for (int64_t i = 0; i < vectors; i++) panel[d * vectors + i] *= shares[i];
            }
            transpose_cells(panel, lanes, size, count, out + start * width + head * size, width, size);
        }
    }
}
