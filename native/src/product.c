/* Products of tokens with weights. layout.h tells how the two are laid out.
 *
 * A task takes a block of weight rows and a run of tokens. Chunk by chunk it makes the block's panels, which stay in
 * the cache while the tokens pass them a tile at a time. So stored weights are never unpacked further than that.
 */
#include "layout.h"

#define MOST_ROWS 64     /* Of a block. */
#define MOST_TOKENS 600  /* Of a task, so that its sums stay in the second-level cache. */
#define FEW_TOKENS 48    /* Up to here a block is one strip, whose panel stays in the first-level cache. */
#define MAPPED_AT_ONCE 65536 /* Bytes of a cached file, for each page fault on Linux. */
#define PANEL_SIZE (PITCH * VECTORS) /* In vectors. */

/* A hint only, so the address may lie outside the array. */
#define FETCH(base, bytes, locality) __builtin_prefetch((const void *)((uintptr_t)(base) + (bytes)), 0, locality)

#define FOR_SUMS UNROLL for (int t = 0; t < count; t++) UNROLL for (int v = 0; v < VECTORS; v++)

/* Weights that will soon be needed: evenly spaced runs of memory, of which `at_once` cache lines are fetched at a time.
 * A processor waits for only a few lines at once, so asking for many together would stall it. */
typedef struct {
    const void *run;
    int64_t runs, stride, lines, line, at_once;
} Ahead;

INLINE void fetch_some(Ahead *ahead) {
    if (ahead->runs <= 0) return;
    const int64_t end = least(ahead->line + ahead->at_once, ahead->lines);
    _Pragma("GCC unroll 1") for (; ahead->line < end; ahead->line++) FETCH(ahead->run, 64 * ahead->line, 2);
    if (end < ahead->lines) return;
    ahead->line = 0, ahead->runs--;
    ahead->run = (const void *)((uintptr_t)ahead->run + ahead->stride);
}

/* The exact integer sums of one Q8_0 block. */
INLINE void multiply_block(const float *tokens, const int count, const floats *panel, Sums sums) {
    FOR_SUMS sums[t][v] = (floats){0};
#ifdef BYTE_PRODUCTS
    for (int part = 0; part < 2; part++) { /* The tokens' high bytes, then their low ones. */
        FOR_SUMS sums[t][v] = (floats)((bits)sums[t][v] << 8);
        for (int k = 0; k < PANEL_BLOCK_CELLS; k++) {
            FOR_SUMS {
                const int8x8_t four = vld1_s8((const int8_t *)(tokens + t * PITCH + part * PANEL_BLOCK_CELLS + k));
                sums[t][v] = (floats)vdotq_lane_s32((int32x4_t)sums[t][v], (int8x16_t)panel[k * VECTORS + v], four, 0);
            }
        }
    }
#else
    multiply_fours(tokens, PITCH, count, panel, VECTORS, BLOCK_CELLS / 4, true, sums);
#endif
}

/* Add one chunk to totals [count][MOST_ROWS]. Meanwhile fetch the tile that follows, and some of the next weights. */
INLINE void multiply_tile(const float *tokens, const int count, const floats *panel, int64_t cells,
                          const Arithmetic arithmetic, bool fresh, floats totals[][MOST_ROWS / LANES], Ahead *weights) {
    Sums sums;
    FOR_SUMS {
        sums[t][v] = fresh ? (floats){0} : totals[t][v];
        if (arithmetic == BLOCKS && fresh) totals[t][v] = sums[t][v];
    }
    Ahead ahead = *weights;
    int64_t k = 0;
    for (; k + BLOCK_CELLS <= cells; k += BLOCK_CELLS) {
        fetch_some(&ahead);
        UNROLL for (int t = 0; t < count; t++) FETCH(tokens + k, 4 * (count + t) * PITCH, 3);
        if (arithmetic == BLOCKS) {
            multiply_block(tokens + k, count, panel, sums);
            const floats *scales = panel + PANEL_BLOCK_CELLS * VECTORS;
            FOR_SUMS {
                const floats scale = scales[v] * tokens[t * PITCH + CHUNK + k / BLOCK_CELLS];
                totals[t][v] += as_floats((ints)sums[t][v]) * scale;
            }
            panel = scales + VECTORS;
        } else {
            multiply_fours(tokens + k, PITCH, count, panel, VECTORS, BLOCK_CELLS / 4, arithmetic == FIXED, sums);
            panel += BLOCK_CELLS * VECTORS;
        }
    }
    *weights = ahead;
    if (arithmetic == BLOCKS) return;
    multiply_steps(tokens + k, PITCH, count, panel, VECTORS, cells - k, arithmetic == FIXED, sums);
    FOR_SUMS totals[t][v] = sums[t][v];
}

typedef void Multiply(const float *tokens, const floats *panel, int64_t cells, bool fresh, void *totals, Ahead *);

#define DEFINE(arithmetic, count)                                                                                      \
    static void arithmetic##_##count(const float *tokens, const floats *panel, int64_t cells, bool fresh,              \
                                     void *totals, Ahead *weights) {                                                   \
        multiply_tile(tokens, count, panel, cells, arithmetic, fresh, totals, weights);                                \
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

static Block block_at(const Product *p, int64_t first, int64_t rows) {
    const float *fixed = p->kept ? (const float *)p->kept + first / STRIP * fixed_strip(p->weights.depth) : NULL;
    return (Block){first, least(rows, p->weights.rows - first), fixed};
}

/* Plan to fetch one chunk of a block in so many goes. */
static Ahead ahead_of(const Product *p, Block block, int64_t cell, int64_t goes) {
    const Matrix *m = &p->weights;
    const int64_t cells = least(CHUNK, cells_of(m->depth, p->arithmetic) - cell);
    Ahead ahead = {0};
    if (block.count <= 0) return ahead;
    if (block.fixed) {
        ahead.run = block.fixed + cell * STRIP, ahead.runs = groups_of(STRIP, block.count);
        ahead.stride = 4 * fixed_strip(m->depth), ahead.lines = groups_of(16, cells * STRIP);
    } else {
        const int64_t per_cell = p->arithmetic == FLOATS ? 1 : 2;
        ahead.run = stored_at(m, block.first, cell * per_cell), ahead.runs = block.count;
        ahead.stride = bytes_of(m, m->depth), ahead.lines = groups_of(64, bytes_of(m, cells * per_cell)) + 1;
    }
    ahead.at_once = groups_of(most(goes / ahead.runs, 1), ahead.lines);
    return ahead;
}

/* Have the system map a block's part of the file, since a fetch from a page that is not mapped does nothing. */
static void touch(const Matrix *m, Block block) {
    const volatile char *start = stored_at(m, block.first, 0);
    const int64_t size = bytes_of(m, block.count * m->depth);
    for (int64_t done = 0; done < size; done += MAPPED_AT_ONCE) (void)start[least(done + MAPPED_AT_ONCE, size) - 1];
}

/* Fetch the place of one strip of a token's results, and what the steps will add to it or multiply it by. */
INLINE void fetch_for_results(const Steps *steps, int64_t token, int64_t column, const float *results) {
    UNROLL for (int i = 0; i < STRIP; i += 16) FETCH(results, 4 * (column + i), 2);
    for (int number = 0; number < steps->count; number++) {
        if (steps->each[number].kind > MULTIPLY || steps->each[number].one_column) continue;
        const float *other = row_of(&steps->each[number].other, token);
        UNROLL for (int i = 0; i < STRIP; i += 16) FETCH(other, 4 * (column + i), 2);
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
    if (!fixes_on_the_way(p)) return sizeof(Scratch);
    return sizeof(Scratch) + KERNEL(fixed_size)(MOST_ROWS, p->weights.depth) + KERNEL(fix_scratch)(p->weights.depth);
}

static void run_task(const Product *p, Block block, Block following, Task task, const float *packed,
                     const Steps *steps, Scratch *scratch, float *out) {
    const Matrix *m = &p->weights;
    const int64_t cells = cells_of(m->depth, p->arithmetic), per_cell = p->arithmetic == FLOATS ? 1 : 2;
    const int64_t strips = groups_of(STRIP, block.count), tokens = task.end - task.first;
    const int64_t tiles = groups_of(TILE, tokens);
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

        const int64_t goes = tiles * strips * (n / BLOCK_CELLS);
        const bool last_chunk = cell + n == cells;
        Ahead ahead = last_chunk ? ahead_of(p, following, 0, goes) : ahead_of(p, block, cell + n, goes);
        for (int64_t tile = 0, done = 0; tile < tiles; tile++) {
            const int64_t first = task.first + done, count = tokens / tiles + (tile < tokens % tiles);
            const float *from = packed + (cell / CHUNK * p->tokens + first) * PITCH;
            for (int64_t s = 0; s < strips; s++) {
                float *totals = scratch->totals[done] + s * STRIP;
                for (int64_t token = first; last_chunk && token < first + count; token++) {
                    fetch_for_results(steps, token, block.first + s * STRIP, out + token * m->rows);
                }
                multipliers[p->arithmetic][count - 1](from, panels[s], n, cell == 0, totals, &ahead);
            }
            for (int64_t t = 0; last_chunk && t < count; t++) {
                float *results = out + (first + t) * m->rows + block.first;
                finish(p, block, from + t * PITCH, scratch->totals[done + t], results);
                KERNEL(steps)(steps, first + t, block.first, results, block.count, results);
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
    const int64_t blocks = groups_of(rows, m->rows), parts = groups_of(MOST_TOKENS, p->tokens);

    Task task, next = {0};
    for (bool more = next_part(worker, blocks, p->tokens, parts, fine, &task); more; task = next) {
        /* While there are tasks to spare, the next one is claimed early, so that its weights can be fetched. */
        const bool early = task.block + 3 * (worker->threads - 1) < blocks;
        if (early) more = next_part(worker, blocks, p->tokens, parts, fine, &next);
        const Block following = early && more ? block_at(p, next.block * rows, rows) : (Block){0};
        Block block = block_at(p, task.block * rows, rows);
        if (fixes_on_the_way(p)) {
            char *room = scratch->fixed + KERNEL(fixed_size)(rows, m->depth);
            KERNEL(fix)(m, block.first, block.count, room, scratch->fixed);
            block.fixed = (const float *)scratch->fixed;
        }
        if (!p->kept) touch(m, following);
        run_task(p, block, following, task, packed, steps, scratch, out);
        if (!early) more = next_part(worker, blocks, p->tokens, parts, fine, &next);
    }
}

#define TEXT_(name) #name
#define TEXT(name) TEXT_(name)

const Kernels KERNEL(kernels) = {
    .name = TEXT(KERNELS),
#if defined(__AVX2__) || defined(NEON)
    .has_fixed_point = true, /* Without a paired or widening multiply it is slower than floats. */
#endif
    .lanes = LANES,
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
    .layer_row = KERNEL(layer_row),
};
