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
#define PANEL_VECTORS 4
#elif defined(__AVX2__)
#define LANES 8
#define PANEL_VECTORS 2
#else
#define LANES 4
#define PANEL_VECTORS 2
#endif

#ifdef __AVX2__
#include <immintrin.h>
#define HAS_FIXED_POINT true
#else
#define HAS_FIXED_POINT false /* Without a paired multiply it would be slower than floats. */
#endif

typedef float floats __attribute__((vector_size(4 * LANES), may_alias));
typedef int32_t ints __attribute__((vector_size(4 * LANES), may_alias));
typedef int16_t shorts __attribute__((vector_size(2 * LANES)));

/* Copy a lane's bits, which need not be a number, to all lanes. */
INLINE floats broadcast(float x) {
#if LANES == 16
    return _mm512_set1_ps(x);
#elif LANES == 8
    return _mm256_set1_ps(x);
#else
    return (floats){x, x, x, x};
#endif
}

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
INLINE ints nearest(floats x) { return (ints)(x + 12582912.0f) - 0x4b400000; }

/* e^x for x <= 0. Results under 1e-26 are zero, which keeps slow subnormal numbers out of later products. */
INLINE floats exponential(floats x) {
    ints tiny = x < -60.0f;
    x = choose(tiny, broadcast(0), x);
    ints twos = nearest(x * 1.44269504f);
    floats whole = __builtin_convertvector(twos, floats);
    floats r = x - whole * 0.693359375f + whole * 2.12194440e-4f; /* ln 2 in two parts */
    floats series = broadcast(1.0f / 5040);
    series = ((series * r + 1.0f / 720) * r + 1.0f / 120) * r + 1.0f / 24;
    series = (((series * r + 1.0f / 6) * r + 0.5f) * r + 1.0f) * r + 1.0f;
    return choose(tiny, broadcast(0), series * (floats)((((twos & 0xff) + 127) & 0xff) << 23));
}

/* Add a[0] b[0] + a[1] b[1] to each lane of n sums. In assembly, or compilers reorder the sums and spill them. */
INLINE void add_pair_products(floats *sums, floats a, const floats *b, const int n) {
#if defined(__AVX512VNNI__)
    UNROLL for (int v = 0; v < n; v++) __asm__("vpdpwssd %2, %1, %0" : "+v"(sums[v]) : "v"(a), "v"(b[v]));
#elif defined(__AVX2__)
    UNROLL for (int v = 0; v < n; v++) {
        floats products;
        __asm__("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0" : "+v"(sums[v]), "=&v"(products) : "v"(a), "v"(b[v]));
    }
#else
    (void)sums, (void)a, (void)b, (void)n;
#endif
}

INLINE void transpose(floats rows[LANES]) {
    floats t[LANES];
#if LANES == 16
    const __m512i low = _mm512_setr_epi32(0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
    const __m512i high = _mm512_add_epi32(low, _mm512_set1_epi32(8));
    UNROLL for (int round = 0; round < 4; round++) {
        UNROLL for (int i = 0; i < 8; i++) {
            t[2 * i] = _mm512_permutex2var_ps(rows[i], low, rows[i + 8]);
            t[2 * i + 1] = _mm512_permutex2var_ps(rows[i], high, rows[i + 8]);
        }
        UNROLL for (int i = 0; i < 16; i++) rows[i] = t[i];
    }
#elif LANES == 8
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
#else
    for (int i = 0; i < 4; i++) t[i] = (floats){rows[0][i], rows[1][i], rows[2][i], rows[3][i]};
    for (int i = 0; i < 4; i++) rows[i] = t[i];
#endif
}
