/* Vectors of 32-bit lanes for the instruction set being compiled. A lane holds a float, or two 16-bit integers. */
#pragma once

#include <math.h>
#include <string.h>

#include "kernels.h"

#define JOIN_(a, b) a##_##b
#define JOIN(a, b) JOIN_(a, b)
#define KERNEL(name) JOIN(KERNELS, name)
#define INLINE static inline __attribute__((always_inline))
#define UNROLL _Pragma("GCC unroll 16")

#if defined(__AVX512F__)
#define LANES 16
#define X86(name) _mm512_##name
#elif defined(__AVX2__)
#define LANES 8
#define X86(name) _mm256_##name
#elif !defined(LANES) /* Tests set it, to try the widest layout on any processor. */
#define LANES 4
#endif

#ifdef __AVX2__
#include <immintrin.h>
#elif defined(NEON)
#include <arm_neon.h>
#endif

typedef float floats __attribute__((vector_size(4 * LANES), may_alias));
typedef int32_t ints __attribute__((vector_size(4 * LANES), may_alias));
typedef uint32_t bits __attribute__((vector_size(4 * LANES), may_alias));
typedef int16_t pairs __attribute__((vector_size(4 * LANES), may_alias));
typedef int16_t shorts __attribute__((vector_size(2 * LANES)));

/* Run the body on each vector of a row, with `left` lanes of it in use. The compiler sees that most are whole. */
#define FOR_VECTORS(n, ...)                                                                                            \
    do {                                                                                                               \
        int64_t i = 0;                                                                                                 \
        for (const int64_t left = LANES; i + left <= (n); i += left) { __VA_ARGS__; }                                  \
        const int64_t left = (n) - i;                                                                                  \
        if (left > 0) { __VA_ARGS__; }                                                                                 \
    } while (0)

/* Copy a lane's bits, which need not be a number, to all lanes. */
INLINE floats broadcast(float x) {
#ifdef __AVX2__
    return X86(set1_ps)(x);
#else
    floats v = {0};
    UNROLL for (int lane = 0; lane < LANES; lane++) v[lane] = x;
    return v;
#endif
}

INLINE floats as_floats(ints x) { return __builtin_convertvector(x, floats); }

/* Read n lanes, at most LANES, from any address. The others are zero. */
INLINE floats load(const void *from, int64_t n) {
    floats v = {0};
    if (n >= LANES) memcpy(&v, from, sizeof v);
    else memcpy(&v, from, 4 * n);
    return v;
}

INLINE void store(void *to, floats v, int64_t n) {
    if (n >= LANES) memcpy(to, &v, sizeof v);
    else memcpy(to, &v, 4 * n);
}

INLINE floats choose(ints mask, floats yes, floats no) { return (floats)((mask & (ints)yes) | (~mask & (ints)no)); }
INLINE floats larger(floats a, floats b) { return choose(a > b, a, b); }
INLINE floats magnitude(floats x) { return (floats)((ints)x & 0x7fffffff); }

INLINE float total(floats v) {
    float sum = 0;
    UNROLL for (int lane = 0; lane < LANES; lane++) sum += v[lane];
    return sum;
}

/* Round values below 2^22 to the nearest integer: adding 1.5 * 2^23 leaves it in the lowest bits. */
INLINE ints nearest(floats x) { return (ints)((bits)(x + 12582912.0f) - 0x4b400000); }

/* e^x for x <= 0. Results under 1e-26 are zero, which keeps slow subnormal numbers out of later products. */
INLINE floats exponential(floats x) {
    ints tiny = x < -60.0f;
    x = choose(tiny, broadcast(0), x);
    ints twos = nearest(x * 1.44269504f);
    floats whole = as_floats(twos);
    floats r = x - whole * 0.693359375f + whole * 2.12194440e-4f; /* ln 2 in two parts */
    floats series = broadcast(1.0f / 5040);
    series = ((series * r + 1.0f / 720) * r + 1.0f / 120) * r + 1.0f / 24;
    series = (((series * r + 1.0f / 6) * r + 0.5f) * r + 1.0f) * r + 1.0f;
    return choose(tiny, broadcast(0), series * (floats)((((twos & 0xff) + 127) & 0xff) << 23));
}

/* The half floats in the lower 16 bits of the lanes. No step makes a subnormal number, which would be slow. */
INLINE floats from_halves(ints x) {
    const ints size = x & 0x7fff, normal = ((size << 13) + (112 << 23)) | ((size >= 0x7c00) & 0x7f800000);
    const floats value = choose(size < 0x400, as_floats(size) * 0x1p-24f, (floats)normal);
    return (floats)((bits)value | ((bits)x & 0x8000) << 16);
}

INLINE void transpose(floats rows[LANES]) {
    floats t[LANES];
#if defined(__AVX512F__)
    const __m512i low = _mm512_setr_epi32(0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
    const __m512i high = _mm512_add_epi32(low, _mm512_set1_epi32(8));
    UNROLL for (int round = 0; round < 4; round++) {
        UNROLL for (int i = 0; i < 8; i++) {
            t[2 * i] = _mm512_permutex2var_ps(rows[i], low, rows[i + 8]);
            t[2 * i + 1] = _mm512_permutex2var_ps(rows[i], high, rows[i + 8]);
        }
        UNROLL for (int i = 0; i < 16; i++) rows[i] = t[i];
    }
#elif defined(__AVX2__)
    UNROLL for (int i = 0; i < 4; i++) {
        t[i] = _mm256_permute2f128_ps(rows[i], rows[i + 4], 0x20);
        t[i + 4] = _mm256_permute2f128_ps(rows[i], rows[i + 4], 0x31);
    }
    UNROLL for (int i = 0; i < 8; i += 4) {
        floats a = _mm256_unpacklo_ps(t[i], t[i + 1]), b = _mm256_unpacklo_ps(t[i + 2], t[i + 3]);
        floats c = _mm256_unpackhi_ps(t[i], t[i + 1]), d = _mm256_unpackhi_ps(t[i + 2], t[i + 3]);
        rows[i] = _mm256_shuffle_ps(a, b, 0x44), rows[i + 1] = _mm256_shuffle_ps(a, b, 0xee);
        rows[i + 2] = _mm256_shuffle_ps(c, d, 0x44), rows[i + 3] = _mm256_shuffle_ps(c, d, 0xee);
    }
#elif defined(NEON)
    UNROLL for (int round = 0; round < 2; round++) {
        UNROLL for (int i = 0; i < 2; i++) {
            t[2 * i] = vzip1q_f32(rows[i], rows[i + 2]), t[2 * i + 1] = vzip2q_f32(rows[i], rows[i + 2]);
        }
        UNROLL for (int i = 0; i < 4; i++) rows[i] = t[i];
    }
#else
    for (int i = 0; i < LANES * LANES; i++) t[i / LANES][i % LANES] = rows[i % LANES][i / LANES];
    memcpy(rows, t, sizeof t);
#endif
}

/* Read eight cells from each of LANES rows, so that each row lies in one lane of the eight results. */
INLINE void load_columns(const char *from, int64_t stride, floats out[8]) {
#ifdef __AVX2__
    floats v[8], t[8];
    UNROLL for (int i = 0; i < 8; i++) {
#ifdef __AVX512F__
        const float *first = (const float *)(from + (i + i / 4 * 4) * stride);
        const __m256 second = _mm256_loadu_ps((const float *)((const char *)first + 4 * stride));
        v[i] = _mm512_insertf32x8(_mm512_castps256_ps512(_mm256_loadu_ps(first)), second, 1);
#else
        const char *first = from + i % 4 * stride + i / 4 * 16;
        v[i] = _mm256_loadu2_m128((const float *)(first + 4 * stride), (const float *)first);
#endif
    }
    UNROLL for (int i = 0; i < 8; i += 4) {
        const floats a = X86(unpacklo_ps)(v[i], v[i + 1]), b = X86(unpacklo_ps)(v[i + 2], v[i + 3]);
        const floats c = X86(unpackhi_ps)(v[i], v[i + 1]), d = X86(unpackhi_ps)(v[i + 2], v[i + 3]);
        t[i] = X86(shuffle_ps)(a, b, 0x44), t[i + 1] = X86(shuffle_ps)(a, b, 0xee);
        t[i + 2] = X86(shuffle_ps)(c, d, 0x44), t[i + 3] = X86(shuffle_ps)(c, d, 0xee);
    }
    UNROLL for (int i = 0; i < 4; i++) {
#ifdef __AVX512F__
        out[i] = _mm512_shuffle_f32x4(t[i], t[i + 4], 0x88), out[i + 4] = _mm512_shuffle_f32x4(t[i], t[i + 4], 0xdd);
#else
        out[i] = t[i], out[i + 4] = t[i + 4];
#endif
    }
#else
    UNROLL for (int half = 0; half < 2; half++) {
        floats square[LANES];
        UNROLL for (int r = 0; r < LANES; r++) square[r] = load(from + r * stride + 16 * half, 4);
        transpose(square);
        UNROLL for (int i = 0; i < 4; i++) out[4 * half + i] = square[i];
    }
#endif
}
