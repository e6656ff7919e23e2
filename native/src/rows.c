/* Work on one row at a time: norms, RoPE, and the steps that take each value by itself. */
#include "layout.h"

void KERNEL(norm)(const float *x, const float *gain, const float *bias, float epsilon, int64_t n, float *out) {
    floats sums = {0}, squares = {0};
    if (bias) FOR_VECTORS(n, sums += load(x + i, left));
    const float mean = total(sums) / n;
    FOR_VECTORS(n, {
        store(out + i, load(x + i, left) - mean, left);
        squares += load(out + i, left) * load(out + i, left);
    });
    const float scale = 1 / sqrtf(total(squares) / n + epsilon);
    FOR_VECTORS(n, {
        const floats shift = bias ? load(bias + i, left) : (floats){0};
        store(out + i, load(out + i, left) * scale * load(gain + i, left) + shift, left);
    });
}

void KERNEL(rope)(const float *x, const float *cos, const float *sin, int64_t half, int64_t n, float *out) {
    for (int64_t head = 0; head < n; head += 2 * half) {
        FOR_VECTORS(half, {
            const floats first = load(x + head + i, left), second = load(x + head + half + i, left);
            store(out + head + i, first * load(cos + i, left) - second * load(sin + i, left), left);
            store(out + head + half + i, second * load(cos + i, left) + first * load(sin + i, left), left);
        });
    }
}

/* x (1 + erf(x / sqrt 2)) / 2, with erf to 1.5e-7 by formula 7.1.26 of Abramowitz and Stegun. */
INLINE floats gelu(floats x) {
    const floats z = magnitude(x) * 0.70710678f, t = 1.0f / (1.0f + 0.3275911f * z);
    const floats series = (((1.061405429f * t - 1.453152027f) * t + 1.421413741f) * t - 0.284496736f) * t + 0.254829592f;
    const floats tail = 0.5f * t * series * exponential(-z * z);
    return x * choose(x < 0.0f, tail, 1.0f - tail);
}

INLINE floats silu(floats x) {
    const floats small = exponential(-magnitude(x));
    return x * choose(x < 0.0f, small, broadcast(1)) / (1.0f + small);
}

#define MAP(result)                                                                                                    \
    FOR_VECTORS(n, {                                                                                                   \
        const floats v = load(x + i, left);                                                                            \
        store(out + i, result, left);                                                                                  \
    })

/* Each step rounds its result to F32, so that it is the same whatever the step was fused with. x may be `out`. */
void KERNEL(steps)(const Steps *steps, int64_t row, int64_t column, const float *x, int64_t n, float *out) {
    for (int number = 0; number < steps->count; number++, x = out) {
        const int kind = steps->each[number].kind;
        if (kind == GELU) MAP(gelu(v));
        else if (kind == SILU) MAP(silu(v));
        else if (kind == RELU) MAP(choose(v < 0.0f, broadcast(0), v));
        else {
            const float *other = row_of(&steps->each[number].other, row);
            if (steps->each[number].one_column) MAP(kind == ADD ? v + *other : v * *other);
            else if (kind == ADD) MAP(v + load(other + column + i, left));
            else MAP(v * load(other + column + i, left));
        }
    }
}
