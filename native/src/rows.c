/* Work on one row at a time: unpacking stored weights, rounding to fixed point, LayerNorm and GELU. */
#include "tiles.h"

/* Run the body on each vector of a row, with `left` lanes of it in use. The compiler sees that most are whole. */
#define FOR_VECTORS(n, ...)                                                                                            \
    do {                                                                                                               \
        int64_t i = 0;                                                                                                 \
        for (const int64_t left = LANES; i + left <= (n); i += left) { __VA_ARGS__; }                                  \
        const int64_t left = (n) - i;                                                                                  \
        if (left > 0) { __VA_ARGS__; }                                                                                 \
    } while (0)

#ifdef __AVX2__
/* ggml has these too, but is built without vector extensions. */
static bool unpack_quickly(enum ggml_type type, const char *from, int64_t n, float *out) {
    if (n % 8) return false;
    switch (type) {
    case GGML_TYPE_F16:
        for (int64_t i = 0; i < n; i += 8) {
            _mm256_storeu_ps(out + i, _mm256_cvtph_ps(_mm_loadu_si128((const void *)(from + 2 * i))));
        }
        return true;
    case GGML_TYPE_BF16:
        for (int64_t i = 0; i < n; i += 8) {
            const __m256i bits = _mm256_cvtepu16_epi32(_mm_loadu_si128((const void *)(from + 2 * i)));
            _mm256_storeu_ps(out + i, _mm256_castsi256_ps(_mm256_slli_epi32(bits, 16)));
        }
        return true;
    case GGML_TYPE_Q8_0: /* Blocks of one half-float scale and 32 bytes. */
        for (int64_t i = 0; i < n; i += 32, from += 34) {
            int16_t half;
            memcpy(&half, from, 2);
            const __m256 scale = _mm256_cvtph_ps(_mm_set1_epi16(half));
            UNROLL for (int j = 0; j < 32; j += 8) {
                const __m256i values = _mm256_cvtepi8_epi32(_mm_loadl_epi64((const void *)(from + 2 + j)));
                _mm256_storeu_ps(out + i + j, _mm256_cvtepi32_ps(values) * scale);
            }
        }
        return true;
    default:
        return false;
    }
}
#endif

void KERNEL(unpack_row)(const Matrix *weights, int64_t row, float *out) {
    const char *from = (const char *)weights->data + row * ggml_row_size(weights->type, weights->depth);
#ifdef __AVX2__
    if (unpack_quickly(weights->type, from, weights->depth, out)) return;
#endif
    if (weights->type == GGML_TYPE_F32) memcpy(out, from, 4 * weights->depth);
    else ggml_get_type_traits(weights->type)->to_float(from, out, weights->depth);
}

/* Round a row to 16 bits, padded to an even length, and return the size of one step.
 *
 * The rounded row's L2 norm stays under sqrt(2^31) = 46,340. By Cauchy-Schwarz, no sum of products of two such rows
 * overflows 32 bits. Rounding adds at most sqrt(n) / 2 to the norm.
 */
float KERNEL(fix_row)(const float *x, int64_t n, int16_t *out) {
    floats squares = {0};
    ints tops = {0}; /* Magnitudes order as their bits do, and integers compare sooner. */
    FOR_VECTORS(n, {
        const floats v = load(x + i, left);
        const ints size = (ints)magnitude(v);
        squares += v * v;
        tops = (ints)choose(size > tops, (floats)size, (floats)tops);
    });
    float top = 0;
    for (int lane = 0; lane < LANES; lane++) top = ((floats)tops)[lane] > top ? ((floats)tops)[lane] : top;

    float step = sqrtf(total(squares)) / (46300 - sqrtf(n) / 2);
    if (step < top / 32767) step = top / 32767;
    const float scale = step > 1e-30f ? 1 / step : 0;
    FOR_VECTORS(n, {
        const shorts rounded = __builtin_convertvector(nearest(load(x + i, left) * scale), shorts);
        memcpy(out + i, &rounded, 2 * round_up(left, 2));
    });
    return step;
}

void KERNEL(layer_norm)(const float *x, const float *gain, const float *bias, float epsilon, int64_t n, float *out) {
    floats sums = {0}, squares = {0};
    FOR_VECTORS(n, sums += load(x + i, left));
    const float mean = total(sums) / n;
    FOR_VECTORS(n, {
        store(out + i, load(x + i, left) - mean, left);
        squares += load(out + i, left) * load(out + i, left);
    });
    const float scale = 1 / sqrtf(total(squares) / n + epsilon);
    FOR_VECTORS(n, store(out + i, load(out + i, left) * scale * load(gain + i, left) + load(bias + i, left), left));
}

/* x (1 + erf(x / sqrt 2)) / 2, with erf to 1.5e-7 by formula 7.1.26 of Abramowitz and Stegun. */
INLINE floats gelu(floats x) {
    const floats z = magnitude(x) * 0.70710678f, t = 1.0f / (1.0f + 0.3275911f * z);
    const floats series = (((1.061405429f * t - 1.453152027f) * t + 1.421413741f) * t - 0.284496736f) * t + 0.254829592f;
    const floats tail = 0.5f * t * series * exponential(-z * z);
    return x * choose(x < 0.0f, tail, 1.0f - tail);
}

void KERNEL(gelu)(const float *x, int64_t n, float *out) {
    FOR_VECTORS(n, store(out + i, gelu(load(x + i, left)), left));
}
