/* The inner loop of every product.
 *
 * One side lies across the lanes, in a panel [depth][vectors]. The other is plain rows, whose cells are broadcast one
 * at a time. Each result is one sum in the order of depth, so it depends neither on how the work was divided nor on
 * the other tokens in a batch.
 */
#pragma once

#include "simd.h"

#define MOST_VECTORS 4
#define MOST_TILE 12
typedef floats Sums[MOST_TILE][MOST_VECTORS]; /* In registers. In fixed point the lanes hold integers. */

/* Add a[0] b[0] + a[1] b[1] to each lane of n sums. x86 needs assembly, or compilers reorder the sums and spill them. */
INLINE void add_pair_products(floats *sums, const float *cell, const floats *b, const int n) {
#if defined(NEON)
    const int16x4_t a = vld1_s16((const int16_t *)cell);
    UNROLL for (int v = 0; v < n; v += 2) {
        const int16x8_t even = vuzp1q_s16((int16x8_t)b[v], (int16x8_t)b[v + 1]);
        const int16x8_t odd = vuzp2q_s16((int16x8_t)b[v], (int16x8_t)b[v + 1]);
        const int32x4_t low = vmlal_lane_s16((int32x4_t)sums[v], vget_low_s16(even), a, 0);
        const int32x4_t high = vmlal_high_lane_s16((int32x4_t)sums[v + 1], even, a, 0);
        sums[v] = (floats)vmlal_lane_s16(low, vget_low_s16(odd), a, 1);
        sums[v + 1] = (floats)vmlal_high_lane_s16(high, odd, a, 1);
    }
#else
    float both;
    memcpy(&both, cell, 4);
    floats a = broadcast(both);
    UNROLL for (int v = 0; v < n; v += 2) {
#if defined(__AVX512VNNI__)
        UNROLL for (int w = v; w < v + 2; w++) __asm__("vpdpwssd %2, %1, %0" : "+v"(sums[w]) : "v"(a), "v"(b[w]));
#elif defined(__AVXVNNI__)
        UNROLL for (int w = v; w < v + 2; w++) {
            __asm__("%{vex%} vpdpwssd %2, %1, %0" : "+x"(sums[w]) : "x"(a), "x"(b[w]));
        }
#elif defined(__AVX2__)
        floats first, second = a;
        __asm__ volatile( /* Or Clang moves later loads above it, and runs out of registers. */
                "vpmaddwd %4, %3, %2\n\tvpmaddwd %5, %3, %3\n\tvpaddd %2, %0, %0\n\tvpaddd %3, %1, %1"
                : "+v"(sums[v]), "+v"(sums[v + 1]), "=&v"(first), "+&v"(second)
                : "v"(b[v]), "v"(b[v + 1]));
#else
        for (int w = v; w < v + 2; w++) {
            const ints low = ((ints)((bits)a << 16) >> 16) * ((ints)((bits)b[w] << 16) >> 16);
            sums[w] = (floats)((bits)sums[w] + (bits)low + (bits)(((ints)a >> 16) * ((ints)b[w] >> 16)));
        }
#endif
    }
#endif
}

/* Add one cell of `count` rows, which lie `pitch` apart, times one cell of the panel, to the sums. */
INLINE void multiply_step(const float *cell, const int64_t pitch, const int count, const floats *panel,
                          const int vectors, const bool fixed, Sums sums) {
    floats b[MOST_VECTORS];
    UNROLL for (int v = 0; v < vectors; v++) b[v] = panel[v];
    UNROLL for (int r = 0; r < count; r++) {
        if (fixed) add_pair_products(sums[r], cell + r * pitch, b, vectors);
        else UNROLL for (int v = 0; v < vectors; v++) sums[r][v] += broadcast(cell[r * pitch]) * b[v];
    }
}

/* The same for n cells of each row. */
INLINE void multiply_steps(const float *cell, const int64_t pitch, const int count,
                           const floats *panel, const int vectors, int64_t n, const bool fixed, Sums sums) {
    _Pragma("GCC unroll 1") for (; n > 0; n--, cell++, panel += vectors) {
        multiply_step(cell, pitch, count, panel, vectors, fixed, sums);
    }
}

/* The same for 4 n cells. */
INLINE void multiply_fours(const float *cell, const int64_t pitch, const int count,
                           const floats *panel, const int vectors, int64_t n, const bool fixed, Sums sums) {
    _Pragma("GCC unroll 1") for (; n > 0; n--) {
        __asm__("" : "+r"(cell)); /* Or compilers keep a pointer for each row, and run out of registers. */
        UNROLL for (int i = 0; i < 4; i++, cell++, panel += vectors) {
            multiply_step(cell, pitch, count, panel, vectors, fixed, sums);
        }
    }
}

/* Copy 32-bit cells [rows, columns] to [columns, rows], with `rows` padded by zeros to `written` cells. */
INLINE void transpose_cells(const void *from, int64_t from_stride, int64_t rows, int64_t columns, void *to,
                            int64_t to_stride, int64_t written) {
    for (int64_t r = 0; r < written; r += LANES) {
        for (int64_t c = 0; c < columns; c += LANES) {
            const float *source = (const float *)from + least(r, rows - 1) * from_stride + c;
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

/* A share of an operation: of one block's pieces, those from `first` up to `end`. */
typedef struct {
    int64_t block, first, end;
} Task;

/* Claim the next task. Blocks go in `parts` parts, but the last few in `fine` ones, so that the threads end together. */
static inline bool next_part(const Worker *worker, int64_t blocks, int64_t pieces, int64_t parts, int64_t fine,
                             Task *task) {
    const int64_t late = worker->threads > 1 ? least(blocks, worker->threads) : 0, early = blocks - late;
    int64_t number, block = 0;
    fine = most(fine, parts);
    if (!next_task(worker, early * parts + late * fine, &number)) return false;
    if (number >= early * parts) number -= early * parts, block = early, parts = fine;
    *task = (Task){block + number / parts, pieces * (number % parts) / parts, pieces * (number % parts + 1) / parts};
    return true;
}
