/* Brings tokens and weights into the layouts of layout.h, and rounds them where the arithmetic asks for that. */
#include "layout.h"

/* Magnitudes order as their bits do. Unlike a comparison of floats, this lets no NaN slip by. */
INLINE float largest(const float *x, int64_t n) {
    ints tops = {0};
    FOR_VECTORS(n, {
        const ints size = (ints)magnitude(load(x + i, left));
        tops = (ints)choose(size > tops, (floats)size, (floats)tops);
    });
    int32_t top = 0;
    UNROLL for (int lane = 0; lane < LANES; lane++) top = tops[lane] > top ? tops[lane] : top;
    float value;
    return *(float *)memcpy(&value, &top, 4);
}

/* The size of one step for a row in 16 bits.
 *
 * The rounded row's L2 norm stays under sqrt(2^31) = 46,340. By Cauchy-Schwarz, no sum of products of two such rows
 * overflows 32 bits. Rounding adds at most sqrt(n) / 2 to the norm.
 */
static float fixed_step(const float *x, int64_t n) {
    floats squares = {0};
    FOR_VECTORS(n, squares += load(x + i, left) * load(x + i, left));
    const float step = sqrtf(total(squares)) / (46300 - sqrtf(n) / 2), finest = largest(x, n) / 32767;
    return step < finest ? finest : step;
}

/* Write whole steps in 16 bits, padded to an even count. */
INLINE void round_values(const float *x, int64_t n, float step, void *out) {
    const float scale = step > 1e-30f ? 1 / step : 0;
    FOR_VECTORS(n, {
        const shorts rounded = __builtin_convertvector(nearest(load(x + i, left) * scale), shorts);
        memcpy((char *)out + 2 * i, &rounded, 2 * round_up(left, 2));
    });
}

/* Round the values that meet one Q8_0 block, into the order that its panel has. Returns the size of a step. */
static float round_block(const float *x, void *out) {
    const float step = largest(x, BLOCK_VALUES) / (127 * 256 + 127); /* The most that two signed bytes hold. */
    int16_t values[BLOCK_VALUES];
    round_values(x, BLOCK_VALUES, step, values);
#ifdef BYTE_PRODUCTS
    int8_t ordered[2][BLOCK_VALUES];
    for (int i = 0; i < BLOCK_VALUES; i++) ordered[0][i] = (values[i] + 128) >> 8, ordered[1][i] = (int8_t)values[i];
#else
    int16_t ordered[BLOCK_VALUES];
    for (int i = 0; i < BLOCK_VALUES; i += 4) {
        memcpy(ordered + i, (int16_t[]){values[i], values[i + 2], values[i + 1], values[i + 3]}, 8);
    }
#endif
    memcpy(out, ordered, sizeof ordered);
    return step;
}

size_t KERNEL(packed_size)(int64_t tokens, int64_t depth, Arithmetic arithmetic) {
    return 4 * PITCH * tokens * groups_of(CHUNK, cells_of(depth, arithmetic));
}

void KERNEL(pack)(const float *row, int64_t token, int64_t tokens, int64_t depth, Arithmetic arithmetic, void *packed) {
    const int64_t span = arithmetic == FLOATS ? CHUNK : 2 * CHUNK;
    const float step = arithmetic == FIXED ? fixed_step(row, depth) : 0;
    for (int64_t column = 0; column < depth; column += span) {
        const float *x = row + column;
        const int64_t n = least(span, depth - column);
        float *cells = (float *)packed + (column / span * tokens + token) * PITCH;
        if (arithmetic == FLOATS) {
            memcpy(cells, x, 4 * n);
        } else if (arithmetic == FIXED) {
            round_values(x, n, step, cells);
            cells[CHUNK] = step;
        } else {
            for (int64_t block = 0; block < n / BLOCK_VALUES; block++) {
                cells[CHUNK + block] = round_block(x + block * BLOCK_VALUES, cells + block * BLOCK_CELLS);
            }
        }
    }
}

INLINE floats widen(const char *from, int64_t n, const bool brain) {
    shorts stored = {0};
    memcpy(&stored, from, 2 * n);
#if defined(__AVX512F__)
    if (!brain) return _mm512_cvtph_ps((__m256i)stored);
    return (floats)_mm512_slli_epi32(_mm512_cvtepu16_epi32((__m256i)stored), 16);
#elif defined(__AVX2__)
    if (!brain) return _mm256_cvtph_ps((__m128i)stored);
    return (floats)_mm256_slli_epi32(_mm256_cvtepu16_epi32((__m128i)stored), 16);
#else
    const ints wide = __builtin_convertvector(stored, ints);
    return brain ? (floats)((bits)wide << 16) : from_halves(wide);
#endif
}

/* Return n stored values as floats: where they lie if they are that already, else in `room`. Not for Q8_0. */
static const float *unpack(const Matrix *m, const char *from, int64_t n, float *room) {
    if (m->type == TYPE_F32) return (const float *)from;
    if (m->type == TYPE_F16) FOR_VECTORS(n, store(room + i, widen(from + 2 * i, left, false), left));
    else if (m->type == TYPE_BF16) FOR_VECTORS(n, store(room + i, widen(from + 2 * i, left, true), left));
    else KERNEL(unpack_k)(m, from, n, room);
    return room;
}

size_t KERNEL(fixed_size)(int64_t rows, int64_t depth) { return 4 * groups_of(STRIP, rows) * fixed_strip(depth); }

size_t KERNEL(fix_scratch)(int64_t depth) { return 4 * (depth + fixed_strip(depth)); }

void KERNEL(fix)(const Matrix *m, int64_t first, int64_t count, void *scratch, void *fixed) {
    const int64_t depth = m->depth, cells = cells_of(depth, FIXED);
    float *rounded = scratch, *room = rounded + STRIP * cells;
    for (int64_t start = 0; start < count; start += STRIP) {
        const int64_t rows = least(STRIP, count - start);
        float *panel = (float *)fixed + start / STRIP * fixed_strip(depth), *scales = panel + STRIP * cells;
        memset(scales, 0, 4 * STRIP);
        for (int64_t r = 0; r < rows; r++) {
            const float *row = unpack(m, stored_at(m, first + start + r, 0), depth, room);
            round_values(row, depth, scales[r] = fixed_step(row, depth), rounded + r * cells);
        }
        transpose_cells(rounded, cells, rows, cells, panel, STRIP, STRIP);
    }
}

/* Spread a lane's four weights over the cells of a panel, and return where the next ones go. */
INLINE floats *spread(floats four, floats scale, const Arithmetic arithmetic, floats *out) {
    if (arithmetic == FLOATS) {
        const ints raised = (ints)four ^ 0x808080; /* Unsigned bytes need no shifting. All of this is exact. */
        UNROLL for (int i = 0; i < 3; i++) {
            out[i * VECTORS] = as_floats(raised & (0xff << 8 * i)) * (scale * (1.0f / (1 << 8 * i))) - scale * 128;
        }
        out[3 * VECTORS] = as_floats(raised >> 24) * scale;
        return out + 4 * VECTORS;
    }
#ifdef BYTE_PRODUCTS
    *out = four;
    return out + VECTORS;
#else
    out[0] = (floats)((pairs)((bits)four << 8) >> 8), out[VECTORS] = (floats)((pairs)four >> 8);
    return out + 2 * VECTORS;
#endif
}

/* Q8_0 is turned across the lanes while it is still bytes, which takes a quarter of the shuffles. */
INLINE void fill_from_blocks(const char *from, int64_t stride, int64_t blocks, const Arithmetic arithmetic,
                             floats *panel) {
    for (int v = 0; v < VECTORS; v++, from += LANES * stride) {
        uint16_t halves[CHUNK / BLOCK_CELLS][LANES];
        for (int64_t block = 0; block < blocks; block++) {
            UNROLL for (int r = 0; r < LANES; r++) {
                uint16_t half;
                memcpy(&half, from + r * stride + block * BLOCK_BYTES, 2);
                *(volatile uint16_t *)&halves[block][r] = half; /* Or compilers spend shuffles on it. */
            }
        }
        floats *out = panel + v, fours[8];
        for (int64_t block = 0; block < blocks; block++) {
            const floats scale = widen((const char *)halves[block], LANES, false);
            load_columns(from + block * BLOCK_BYTES + 2, stride, fours);
            UNROLL for (int i = 0; i < 8; i++) out = spread(fours[i], scale, arithmetic, out);
            if (arithmetic == BLOCKS) *out = scale, out += VECTORS;
        }
    }
}

void KERNEL(fill_panel)(const Matrix *m, Arithmetic arithmetic, int64_t first, int64_t count, int64_t column, int64_t n,
                        float *room, floats *panel) {
    const char *from = stored_at(m, first, column);
    int64_t stride = bytes_of(m, m->depth);
    if (m->type == TYPE_Q8_0) {
        if (count < STRIP) { /* A short strip repeats its last row rather than read past it. */
            const int64_t size = bytes_of(m, n);
            for (int r = 0; r < STRIP; r++) memcpy(room + r * PITCH, from + least(r, count - 1) * stride, size);
            from = (const char *)room, stride = 4 * PITCH;
        }
        if (arithmetic == BLOCKS) fill_from_blocks(from, stride, n / BLOCK_VALUES, BLOCKS, panel);
        else fill_from_blocks(from, stride, n / BLOCK_VALUES, FLOATS, panel);
    } else if (m->type == TYPE_F32) {
        transpose_cells(from, m->depth, count, n, panel, STRIP, STRIP);
    } else {
        for (int64_t r = 0; r < count; r++) unpack(m, from + r * stride, n, room + r * PITCH);
        transpose_cells(room, PITCH, count, n, panel, STRIP, STRIP);
    }
}
