/* Products of tokens with weights. layout.h tells how the two are laid out.
 *
 * A task takes a block of weight rows and a run of tokens. Chunk by chunk it makes the block's panels, which stay in
 * the cache while the tokens pass them a tile at a time. So stored weights are never unpacked further than that.
 */
#include "layout.h"

#define MOST_ROWS 64     /* Of a block. */
#define MOST_TOKENS 600  /* Of a task, so that its sums stay in the second-level cache. */
#define FEW_TOKENS 48    /* Up to here a block is one strip, whose panel stays in the first-level cache. */
#define PANEL_SIZE (PITCH * VECTORS) /* In vectors. */

/* A hint only, so the address may lie outside the array. */
#define FETCH(base, bytes, locality) __builtin_prefetch((const void *)((uintptr_t)(base) + (bytes)), 0, locality)

#define FOR_SUMS UNROLL for (int t = 0; t < count; t++) UNROLL for (int v = 0; v < VECTORS; v++)

/* The exact integer sums of one Q8_0 block. */
INLINE void multiply_block(const float *const row[], const int count, const floats *panel, Sums sums) {
    FOR_SUMS sums[t][v] = (floats){0};
#ifdef BYTE_PRODUCTS
    for (int part = 0; part < 2; part++) { /* The tokens' high bytes, then their low ones. */
        FOR_SUMS sums[t][v] = (floats)((bits)sums[t][v] << 8);
        for (int k = 0; k < PANEL_BLOCK_CELLS; k++) {
            FOR_SUMS {
                const int8x8_t four = vld1_s8((const int8_t *)(row[t] + part * PANEL_BLOCK_CELLS + k));
                sums[t][v] = (floats)vdotq_lane_s32((int32x4_t)sums[t][v], (int8x16_t)panel[k * VECTORS + v], four, 0);
            }
        }
    }
#else
    multiply_steps(row, count, panel, VECTORS, 0, BLOCK_CELLS, true, sums);
#endif
}

/* Add one chunk to totals [count][MOST_ROWS], and fetch the tile that follows. */
INLINE void multiply_tile(const float *tokens, const int count, const floats *panel, int64_t cells,
                          const Arithmetic arithmetic, bool fresh, floats totals[][MOST_ROWS / LANES]) {
    Sums sums;
    FOR_SUMS {
        sums[t][v] = fresh ? (floats){0} : totals[t][v];
        if (arithmetic == BLOCKS && fresh) totals[t][v] = sums[t][v];
    }
    for (int64_t k = 0; k < cells; k += BLOCK_CELLS) {
        const float *row[MOST_TILE];
        UNROLL for (int t = 0; t < count; t++) {
            row[t] = tokens + t * PITCH + k;
            FETCH(row[t], 4 * count * PITCH, 3);
        }
        if (arithmetic == BLOCKS) {
            multiply_block(row, count, panel, sums);
            const floats *scales = panel + PANEL_BLOCK_CELLS * VECTORS;
            FOR_SUMS {
                const floats scale = scales[v] * tokens[t * PITCH + CHUNK + k / BLOCK_CELLS];
                totals[t][v] += as_floats((ints)sums[t][v]) * scale;
            }
            panel = scales + VECTORS;
        } else {
            multiply_steps(row, count, panel + k * VECTORS, VECTORS, 0, least(BLOCK_CELLS, cells - k),
                           arithmetic == FIXED, sums);
        }
    }
    if (arithmetic != BLOCKS) FOR_SUMS totals[t][v] = sums[t][v];
}

typedef void Multiply(const float *tokens, const floats *panel, int64_t cells, bool fresh, void *totals);

#define DEFINE(arithmetic, count)                                                                                      \
    static void arithmetic##_##count(const float *tokens, const floats *panel, int64_t cells, bool fresh, void *to) {  \
        multiply_tile(tokens, count, panel, cells, arithmetic, fresh, to);                                             \
    }
#define NAME(arithmetic, count) arithmetic##_##count,
#define UP_TO_6(X, a) X(a, 1) X(a, 2) X(a, 3) X(a, 4) X(a, 5) X(a, 6)
#if TILE == 12
#define EACH_COUNT(X, a) UP_TO_6(X, a) X(a, 7) X(a, 8) X(a, 9) X(a, 10) X(a, 11) X(a, 12)
#else
#define EACH_COUNT UP_TO_6
#endif

EACH_COUNT(DEFINE, FLOATS)
EACH_COUNT(DEFINE, FIXED)
EACH_COUNT(DEFINE, BLOCKS)
static Multiply *const multipliers[][TILE] = {
    {EACH_COUNT(NAME, FLOATS)}, {EACH_COUNT(NAME, FIXED)}, {EACH_COUNT(NAME, BLOCKS)}};

/* Rows of weights, with `fixed` pointing at their strips where the arithmetic is FIXED. */
typedef struct {
    int64_t first, count;
    const float *fixed;
} Block;

/* The memory that one chunk of a block comes from, as evenly spaced runs. */
typedef struct {
    const void *start;
    int64_t runs, stride, lines;
} Source;

static Source source_of(const Product *p, Block block, int64_t cell) {
    const Matrix *m = &p->weights;
    const int64_t cells = least(CHUNK, cells_of(m->depth, p->arithmetic) - cell);
    if (cells <= 0) return (Source){0};
    if (block.fixed) {
        const int64_t strips = groups_of(STRIP, block.count);
        return (Source){block.fixed + cell * STRIP, strips, 4 * fixed_strip(m->depth), groups_of(16, cells * STRIP)};
    }
    const int64_t per_cell = p->arithmetic == FLOATS ? 1 : 2;
    return (Source){stored_at(m, block.first, cell * per_cell), block.count, bytes_of(m, m->depth),
                    groups_of(64, bytes_of(m, cells * per_cell)) + 1};
}

/* Ask for the next `count` cache lines of a source. `line` counts those of its present run. */
INLINE void fetch_some(Source *source, int64_t *line, int64_t count) {
    for (; count > 0 && source->runs > 0; count--) {
        FETCH(source->start, 64 * *line, 2);
        if (++*line == source->lines) {
            *line = 0, source->runs--;
            source->start = (const void *)((uintptr_t)source->start + source->stride);
        }
    }
}

/* Turn one token's totals into its results. */
INLINE void finish(const Product *p, Block block, const float *cells, const float *totals, float *out) {
    const int64_t strip = fixed_strip(p->weights.depth);
    FOR_VECTORS(block.count, {
        floats sum = load(totals + i, LANES);
        const floats bias = p->bias ? load(p->bias + block.first + i, left) : (floats){0};
        if (block.fixed) {
            const floats scales = load(block.fixed + (i / STRIP + 1) * strip - STRIP + i % STRIP, LANES);
            sum = as_floats((ints)sum) * (cells[CHUNK] * scales) + bias;
        } else {
            sum += bias;
        }
        store(out + i, sum, left);
    });
}

static bool fixes_on_the_way(const Product *p) { return p->arithmetic == FIXED && !p->kept; }

typedef struct {
    float totals[MOST_TOKENS][MOST_ROWS];
    floats panels[MOST_ROWS / STRIP][PANEL_SIZE];
    float room[STRIP * PITCH];
    char fixed[];
} Scratch;

static size_t product_scratch(const Product *p) {
    const int64_t depth = p->weights.depth;
    return sizeof(Scratch) + (fixes_on_the_way(p) ? KERNEL(fixed_size)(MOST_ROWS, depth) + KERNEL(fix_scratch)(depth) : 0);
}

static void run_task(const Product *p, Block block, Task task, const float *packed, const Steps *steps, Scratch *scratch,
                     float *out) {
    const Matrix *m = &p->weights;
    const int64_t cells = cells_of(m->depth, p->arithmetic), per_cell = p->arithmetic == FLOATS ? 1 : 2;
    const int64_t strips = groups_of(STRIP, block.count), tokens = task.end - task.first, tiles = groups_of(TILE, tokens);
    for (int64_t cell = 0; cell < cells; cell += CHUNK) {
        const int64_t n = least(CHUNK, cells - cell);
        const floats *panels[MOST_ROWS / STRIP];
        for (int64_t s = 0; s < strips; s++) {
            if (block.fixed) {
                panels[s] = (const floats *)(block.fixed + s * fixed_strip(m->depth) + cell * STRIP);
                continue;
            }
            KERNEL(fill_panel)(m, p->arithmetic, block.first + s * STRIP, least(STRIP, block.count - s * STRIP),
                               cell * per_cell, n * per_cell, scratch->room, scratch->panels[s]);
            panels[s] = scratch->panels[s];
        }

        Source next = source_of(p, block, cell + CHUNK);
        const int64_t lines_at_once = groups_of(tiles * strips, next.runs * next.lines);
        for (int64_t tile = 0, done = 0, line = 0; tile < tiles; tile++) {
            const int64_t count = tokens / tiles + (tile < tokens % tiles);
            const float *from = packed + (cell / CHUNK * p->tokens + task.first + done) * PITCH;
            for (int64_t s = 0; s < strips; s++) {
                fetch_some(&next, &line, lines_at_once);
                multipliers[p->arithmetic][count - 1](from, panels[s], n, cell == 0, scratch->totals[done] + s * STRIP);
            }
            for (int64_t t = 0; cell + n == cells && t < count; t++) {
                const int64_t token = task.first + done + t;
                float *results = out + token * m->rows + block.first;
                finish(p, block, from + t * PITCH, scratch->totals[done + t], results);
                KERNEL(steps)(steps, token, block.first, results, block.count, results);
            }
            done += count;
        }
    }
}

static void product(const Worker *worker, const Product *p, const void *packed, const Steps *steps, float *out) {
    const Matrix *m = &p->weights;
    Scratch *scratch = (Scratch *)worker->scratch;
    int64_t rows = p->tokens <= FEW_TOKENS ? STRIP : MOST_ROWS;
    while (rows > most(STRIP, 32) && m->rows < 2 * worker->threads * rows) rows /= 2;
    /* Every part of a block unpacks the weights again, so those parts must not be small. */
    const int64_t fine = least(p->kept ? 8 : 4, p->tokens / (p->kept ? 2 * TILE : FEW_TOKENS));

    for (Task task; next_part(worker, groups_of(rows, m->rows), p->tokens, groups_of(MOST_TOKENS, p->tokens), fine, &task);) {
        Block block = {task.block * rows, least(rows, m->rows - task.block * rows), NULL};
        if (fixes_on_the_way(p)) {
            KERNEL(fix)(m, block.first, block.count, scratch->fixed + KERNEL(fixed_size)(rows, m->depth), scratch->fixed);
            block.fixed = (const float *)scratch->fixed;
        } else if (p->kept) {
            block.fixed = (const float *)p->kept + block.first / STRIP * fixed_strip(m->depth);
        }
        run_task(p, block, task, packed, steps, scratch, out);
    }
}

#define TEXT_(name) #name
#define TEXT(name) TEXT_(name)

const Kernels KERNEL(kernels) = {
    .name = TEXT(KERNELS),
#if defined(__AVX2__) || defined(NEON)
    .has_fixed_point = true, /* Without a paired or widening multiply it is slower than floats. */
#endif
    .packed_size = KERNEL(packed_size),
    .pack = KERNEL(pack),
    .fixed_size = KERNEL(fixed_size),
    .fix_scratch = KERNEL(fix_scratch),
    .fix = KERNEL(fix),
    .product_scratch = product_scratch,
    .product = product,
    .attention_scratch = KERNEL(attention_scratch),
    .attention = KERNEL(attention),
    .norm = KERNEL(norm),
    .rope = KERNEL(rope),
    .steps = KERNEL(steps),
};
