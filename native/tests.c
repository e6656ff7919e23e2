/* Checks every set of kernels that the processor can run against plain loops in double precision, on odd shapes.
 *
 * It needs no Python, so it also runs under an emulator and under sanitizers: see tests/engine/test_kernels.py.
 * Every buffer is exactly as large as the kernels ask for.
 */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "src/kernels.h"

static void *buffers[32];
static int buffer_count, failures;
static uint64_t state;

static int pick(int count) {
    state = state * 6364136223846793005u + 1442695040888963407u;
    return (state >> 33) % count;
}

static void *room(size_t size) {
    if (posix_memalign(&buffers[buffer_count], ALIGNMENT, size)) abort();
    return memset(buffers[buffer_count++], 0xff, size); /* NaN, wherever a kernel reads what it has not written. */
}

static float *noise(int64_t count) {
    float *values = room(4 * count);
    for (int64_t i = 0; i < count; i++) values[i] = pick(20001) / 10000.0f - 1;
    return values;
}

static void expect(const char *what, double found, double truth, double limit) {
    if (!(fabs(found - truth) <= limit) && failures++ < 10) printf("%s: %g, not %g\n", what, found, truth);
}

static double from_half(uint16_t half) {
    const int exponent = half >> 10 & 31;
    return (half >> 15 ? -1 : 1) * ldexp((half & 1023) + (exponent ? 1024 : 0), most(exponent, 1) - 25);
}

/* Random weights of a type, and in `truth` what they stand for. Half floats go down to the subnormal ones. */
static Matrix random_matrix(int type, int64_t rows, int64_t depth, float *truth) {
    Matrix m = matrix_of(NULL, type, rows, depth);
    char *to = room(rows * depth / m.block_values * m.block_bytes);
    m.data = to;
    for (int64_t i = 0; i < rows * depth; i += m.block_values, to += m.block_bytes) {
        const uint16_t half = pick(type == TYPE_Q8_0 ? 0x2000 : 0x3c00) | pick(2) << 15;
        if (type == TYPE_F32) {
            memcpy(to, truth + i, 4);
        } else if (type == TYPE_BF16) {
            memset(truth + i, 0, 2), memcpy(to, (char *)(truth + i) + 2, 2);
        } else {
            memcpy(to, &half, 2), truth[i] = from_half(half);
            for (int j = 0; type == TYPE_Q8_0 && j < 32; j++) {
                truth[i + j] = from_half(half) * (int8_t)(to[2 + j] = (char)pick(256));
            }
        }
    }
    return m;
}

/* One thread that is told of others takes all their tasks, in the sizes that they would have had. */
static Worker lone_worker(size_t scratch) {
    return (Worker){1 + pick(2) * pick(16), memset(room(sizeof(atomic_int)), 0, sizeof(atomic_int)), room(scratch)};
}

static void check_product(const Kernels *kernels, int round) {
    const int type = (int[]){TYPE_F32, TYPE_F16, TYPE_BF16, TYPE_Q8_0}[round % 4], shape = round / 8 % 3;
    const Arithmetic arithmetic = round / 4 % 2 ? FLOATS : type == TYPE_Q8_0 ? BLOCKS : FIXED;
    const int64_t tokens = 1 + pick((int[]){26, 14, 1300}[shape]), rows = 1 + pick((int[]){140, 40, 70}[shape]);
    const int64_t depth = round_up(1 + pick((int[]){70, 1300, 9}[shape]), type == TYPE_Q8_0 ? 32 : 1);
    float *x = noise(tokens * depth), *truth = noise(rows * depth), *added = noise(tokens * rows), *out = noise(tokens * rows);
    Product p = {random_matrix(type, rows, depth, truth), NULL, pick(2) ? noise(rows) : NULL, tokens, arithmetic};
    if (arithmetic == FIXED && pick(2)) {
        void *kept = room(kernels->fixed_size(rows, depth));
        kernels->fix(&p.weights, 0, rows, room(kernels->fix_scratch(depth)), kept);
        p.kept = kept;
    }
    void *packed = room(kernels->packed_size(tokens, depth, arithmetic));
    for (int64_t t = 0; t < tokens; t++) kernels->pack(x + t * depth, t, tokens, depth, arithmetic, packed);
    const Worker worker = lone_worker(kernels->product_scratch(&p));
    kernels->product(&worker, &p, packed, &(Steps){1, {{ADD, {added, tokens, 0, rows}, false}}}, out);

    const double limit = 2e-6 + (arithmetic == FLOATS ? 2e-6 : arithmetic == BLOCKS ? 4e-5 : 6e-5 + 2e-5 * sqrt(depth)) * sqrt(depth);
    for (int64_t i = 0; i < tokens * rows; i++) {
        double sum = added[i] + (p.bias ? p.bias[i % rows] : 0);
        for (int64_t k = 0; k < depth; k++) sum += (double)x[i / rows * depth + k] * truth[i % rows * depth + k];
        expect((char *[]){"FLOATS", "FIXED", "BLOCKS"}[arithmetic], out[i], sum, limit);
    }
}

static void check_attention(const Kernels *kernels) {
    Attention a = {1 + pick(2), 0, 0, 0, 0, 0};
    a.queries = 1 + pick(80), a.keys = 1 + pick(23), a.key_heads = 1 + pick(2), a.head_size = 1 + pick(20);
    a.heads = a.key_heads * (1 + pick(2));
    const int64_t size = a.head_size, width = a.heads * size, shared = a.key_heads * size;
    Values qkv[3] = {{noise(a.batch * a.queries * width), a.queries, a.queries * width, width}};
    for (int i = 1; i < 3; i++) qkv[i] = (Values){noise(a.batch * a.keys * shared), a.keys, a.keys * shared, shared};
    float *out = noise(a.batch * a.queries * width);
    const Worker worker = lone_worker(kernels->attention_scratch(&a));
    kernels->attention(&worker, &a, qkv, out);

    for (int64_t i = 0; i < a.batch * a.queries * a.heads; i++) {
        const int64_t first = i / a.heads / a.queries * a.keys, column = i % a.heads / (a.heads / a.key_heads) * size;
        double sum = 0, mixed[20] = {0};
        for (int64_t key = first; key < first + a.keys; key++) {
            double score = 0;
            for (int64_t d = 0; d < size; d++) score += qkv[0].data[i * size + d] * row_of(qkv + 1, key)[column + d];
            sum += score = exp(score / sqrt(size));
            for (int64_t d = 0; d < size; d++) mixed[d] += score * row_of(qkv + 2, key)[column + d];
        }
        for (int64_t d = 0; d < size; d++) expect("attention", out[i * size + d], mixed[d] / sum, 2e-6);
    }
}

static void check_rows(const Kernels *kernels) {
    const int64_t half = 1 + pick(20), n = 2 * half * (1 + pick(3));
    const float *x = noise(n), *gain = noise(n), *bias = pick(2) ? noise(n) : NULL, *cos = noise(half), *sin = noise(half);
    float *out = noise(n);
    double mean = 0, squares = 0;
    for (int64_t i = 0; bias && i < n; i++) mean += (double)x[i] / n;
    for (int64_t i = 0; i < n; i++) squares += (x[i] - mean) * (x[i] - mean) / n;
    kernels->norm(x, gain, bias, 1e-3f, n, out);
    for (int64_t i = 0; i < n; i++) {
        expect("norm", out[i], (x[i] - mean) / sqrt(squares + 1e-3) * gain[i] + (bias ? bias[i] : 0), 1e-5);
    }
    kernels->rope(x, cos, sin, half, n, out);
    for (int64_t i = 0; i < n; i++) {
        expect("rope", out[i], x[i] * cos[i % half] + (i / half % 2 ? x[i - half] : -x[i + half]) * sin[i % half], 1e-6);
    }
    for (int kind = GELU; kind <= RELU; kind++) {
        kernels->steps(&(Steps){2, {{MULTIPLY, {&(float){8}, 1, 0, 0}, true}, {.kind = kind}}}, 0, 0, x, n, out);
        for (int64_t i = 0; i < n; i++) {
            const double v = 8 * x[i], share = kind == GELU ? erfc(-v / sqrt(2)) / 2 : kind == SILU ? 1 / (1 + exp(-v)) : v > 0;
            expect("steps", out[i], v * share, 3e-6);
        }
    }
}

int main(void) {
    const Kernels *kernels;
    for (int index = 0; (kernels = km_kernels(index)); index++) {
        state = 0;
        for (int round = 0; round < 72; round++) {
            check_product(kernels, round);
            if (round % 4 == 0) check_attention(kernels), check_rows(kernels);
            while (buffer_count) free(buffers[--buffer_count]);
        }
        printf("%s %s\n", kernels->name, failures ? "FAILED" : "ok");
    }
    return failures > 0;
}
