/* Checks every set of kernels that the processor can run against plain loops in double precision, on odd shapes.
 *
 * It needs no Python, so it also runs under an emulator and under sanitizers: see tests/engine/test_kernels.py.
 * Every buffer is exactly as large as the kernels ask for.
 */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "src/chains.h"
#include "src/crop.h"
#include "src/memory.h"

static void *buffers[64];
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

/* Value i of a block in one of the K formats. */
static double k_value(int type, const uint8_t *block, int i) {
    uint16_t halves[2] = {0};
    memcpy(halves, type == TYPE_Q6_K ? block + 208 : block, type == TYPE_Q6_K ? 2 : 4);
    if (type == TYPE_Q6_K) {
        const int low = block[i / 128 * 64 + i % 64] >> i / 64 % 2 * 4 & 15, high = block[128 + i / 128 * 32 + i % 32] >> i / 32 % 4 * 2 & 3;
        return from_half(halves[0]) * (int8_t)block[192 + i / 16] * (16 * high + low - 32);
    }
    const int run = i / 32, fifth = type == TYPE_Q5_K ? block[16 + i % 32] >> run & 1 : 0;
    const int low = block[(type == TYPE_Q5_K ? 48 : 16) + i / 64 * 32 + i % 32] >> run % 2 * 4 & 15;
    const int scale = run < 4 ? block[4 + run] % 64 : block[8 + run] % 16 + block[run] / 64 * 16;
    const int minimum = run < 4 ? block[8 + run] % 64 : block[8 + run] / 16 + block[4 + run] / 64 * 16;
    return from_half(halves[0]) * scale * (16 * fifth + low) - from_half(halves[1]) * minimum;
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
        } else if (m.block_values == 256) {
            for (int j = 0; j < m.block_bytes; j++) to[j] = (char)pick(256);
            if (type == TYPE_Q6_K) to[209] &= 0x8b; /* Small units keep the weights below 1. */
            else to[1] &= 0x8b, to[3] &= 0x8b;
            for (int j = 0; j < 256; j++) truth[i + j] = k_value(type, (const uint8_t *)to, j);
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

static void check_product(const Kernels *kernels, int type, bool in_floats, int shape) {
    const Arithmetic arithmetic = in_floats ? FLOATS : type == TYPE_Q8_0 ? BLOCKS : FIXED;
    const int64_t tokens = 1 + pick((int[]){26, 14, 1300}[shape]), rows = 1 + pick((int[]){140, 40, 70}[shape]);
    const int64_t depth = round_up(1 + pick((int[]){70, 1300, 9}[shape]), matrix_of(NULL, type, 0, 0).block_values);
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

/* One result of a layer, from its source [rows, columns, pitch]. */
static double layer_value(const Layer *l, int64_t lanes, const float *in, int64_t y, int64_t x, int64_t c) {
    const Map m = l->in;
    if (l->kind == DEPTH_TO_SPACE) {
        return c < l->channels ? in[(y / 2 * m.columns + x / 2) * m.pitch + (y % 2 * 2 + x % 2) * l->channels + c] : 0;
    }
    double sum = l->bias ? l->bias[c] : l->kind == MAX_POOL ? -INFINITY : 0;
    for (int64_t i = 0; i < l->size * l->size; i++) {
        int64_t row = y * l->stride - l->top + i / l->size, column = x * l->stride - l->left + i % l->size;
        if (l->kind == DOUBLE) {
            row = least(most(y / 2 + i / 2 * (y % 2 * 2 - 1), 0), m.rows - 1);
            column = least(most(x / 2 + i % 2 * (x % 2 * 2 - 1), 0), m.columns - 1);
        }
        if (row < 0 || row >= m.rows || column < 0 || column >= m.columns) continue;
        const float *pixel = in + (row * m.columns + column) * m.pitch;
        const int64_t tap = c / lanes * l->size * l->size + i;
        if (l->kind == MAX_POOL) sum = fmax(sum, pixel[c]);
        if (l->kind == DOUBLE) sum += (i / 2 ? 0.25 : 0.75) * (i % 2 ? 0.25 : 0.75) * pixel[c];
        if (l->kind == CONVOLVE_EACH) sum += pixel[c] * l->weights[tap * lanes + c % lanes];
        for (int64_t k = 0; l->kind == CONVOLVE && k < l->channels; k++) {
            sum += pixel[k] * l->weights[(tap * l->channels + k) * lanes + c % lanes];
        }
    }
    return l->relu6 ? fmin(fmax(sum, 0), 6) : sum;
}

static int64_t floats_of(Map m) { return m.rows * m.columns * m.pitch; }

static Layer random_layer(int kind, int64_t lanes, Map in) {
    Layer l = {kind, 2, 1, .channels = in.pitch, .in = in, .out = {0, 2 * in.rows, 2 * in.columns, in.pitch, 0}, .cap = 2};
    if (kind == MAX_POOL) l.stride = 2, l.out.rows = in.rows / 2, l.out.columns = in.columns / 2;
    if (kind == DEPTH_TO_SPACE) l.size = 1, l.channels = 1 + pick(in.pitch / 4), l.out.pitch = round_up(l.channels, lanes);
    if (kind <= CONVOLVE_EACH) {
        l.size = kind == CONVOLVE ? 1 + pick(3) : 1 + 2 * pick(3), l.stride = l.size > 1 ? 1 + pick(2) : 1;
        l.top = pick(l.size), l.left = pick(l.size), l.relu6 = pick(2);
        l.out.rows = groups_of(l.stride, in.rows), l.out.columns = groups_of(l.stride, in.columns);
        if (kind == CONVOLVE) l.out.pitch = lanes * (1 + pick(5));
        l.weights = noise(l.out.pitch * l.size * l.size * (kind == CONVOLVE ? in.pitch : 1)), l.bias = noise(l.out.pitch);
    }
    return l;
}

/* A convolution of a picture, and then a layer of this kind: in one chain or in two, on real threads. */
static void check_layers(const Kernels *kernels, int kind) {
    const int64_t lanes = kernels->lanes, threads = 1 + pick(3), is_chained = pick(2);
    Layer l[2] = {random_layer(CONVOLVE, lanes, (Map){0, 4 + pick(5), 4 + pick(kind == CONVOLVE_EACH ? 40 : 12), 3, 0})};
    l[0].out.offset = floats_of(l[0].in);
    l[1] = random_layer(kind, lanes, l[0].out);
    l[1].added = (Map){l[0].out.offset + floats_of(l[0].out), l[1].out.rows, l[1].out.columns, lanes * pick(3), 0};
    l[1].out.offset = l[1].added.offset + floats_of(l[1].added), l[1].slopes = pick(2) ? noise(l[1].out.pitch) : NULL;
    float *memory = noise(l[1].out.offset + floats_of(l[1].out)), *middle = room(4 * floats_of(l[0].out));
    if (is_chained) l[0].out.offset = 0, l[0].out.ring = l[1].size, l[1].in = l[0].out;
    const int64_t ring_floats = l[0].out.ring * l[0].out.columns * l[0].out.pitch, starts[] = {0, 1 + is_chained, 2};
    km_run_layers(kernels, threads, l, starts, 2 - is_chained, memory, room(4 * threads * ring_floats), ring_floats);

    for (int n = 0; n < 2; n++) {
        const Map out = l[n].out, added = l[n].added;
        for (int64_t i = 0; i < floats_of(out); i++) {
            const int64_t pixel = i / out.pitch, c = i % out.pitch;
            double value = layer_value(l + n, lanes, n ? middle : memory, pixel / out.columns, pixel % out.columns, c);
            if (c < added.pitch) value += memory[added.offset + pixel * added.pitch + c];
            if (l[n].slopes) value = fmin(value < 0 ? value * l[n].slopes[c] : value, l[n].cap);
            if (n) expect("layers", memory[out.offset + i], value, 2e-4);
            else middle[i] = value;
        }
    }
}

/* The square reaches outside the picture, which may be mirrored. Its places are whole 32nds, so none is rounded. */
static void check_crop(void) {
    const int64_t rows = 1 + pick(20), columns = 1 + pick(20), way = pick(2) ? 3 : -3, size = 32;
    uint8_t *pixels = room(3 * rows * columns);
    for (int64_t i = 0; i < 3 * rows * columns; i++) pixels[i] = pick(256);
    const double cos = pick(61) - 30, sin = pick(61) - 30;
    const Crop c = {pixels + (way < 0) * 3 * (columns - 1), rows, columns, 3 * columns, way, {pick(20), pick(20)},
                    {cos, sin}, {-sin, cos}, size, pick(2), noise(256), noise(3 * size * size)};
    km_crop(&c, 1 + pick(3));
    for (int64_t i = 0; i < 3 * size * size; i++) {
        const double across = i / 3 % size / 32.0 - 0.5, down = i / 3 / size / 32.0 - 0.5;
        const double x = c.centre[0] + cos * across - sin * down, y = c.centre[1] + sin * across + cos * down;
        double sum = 0.5;
        for (int corner = 0; corner < 4; corner++) {
            const int64_t column = floor(x) + corner % 2, row = floor(y) + corner / 2;
            const int64_t u = least(most(column, 0), columns - 1), v = least(most(row, 0), rows - 1);
            if (!c.repeat_edges && (u != column || v != row)) continue;
            sum += (1 - fabs(x - column)) * (1 - fabs(y - row)) * c.pixels[v * c.row_stride + u * way + i % 3];
        }
        expect("crop", c.out[i], c.levels[(int)sum], 0);
    }
}

static void check_memory_plan(void) {
    Lease leases[40];
    int64_t total = 0;
    for (int i = 0; i < 40; i++) leases[i] = (Lease){1 + pick(1000), i, .last = i + pick(6)}, total += leases[i].size;
    const int64_t size = km_plan_memory(leases, 40);
    expect("memory is used again", size < total / 2, true, 0);
    for (const Lease *new = leases; new < leases + 40; new++) {
        expect("a lease is aligned and inside", new->offset % ALIGNMENT == 0 && new->offset + new->size <= size, true, 0);
        for (const Lease *old = leases; old < new; old++) {
            const bool overlap = old->offset < new->offset + new->size && new->offset < old->offset + old->size;
            expect("leases overlap", overlap && old->last >= new->first, false, 0);
        }
    }
}

int main(void) {
    const Kernels *kernels;
    for (int index = 0; (kernels = km_kernels(index)); index++) {
        state = 0;
        for (int round = 0; round < 72; round++) {
            check_product(kernels, (int[]){TYPE_F32, TYPE_F16, TYPE_BF16, TYPE_Q8_0}[round % 4], round / 4 % 2, round / 8 % 3);
            if (round < 6) check_product(kernels, TYPE_Q4_K + round % 3, round / 3, 1);
            if (round < 45) check_layers(kernels, round % 5);
            if (round < 8) check_crop(), check_memory_plan();
            if (round % 4 == 0) check_attention(kernels), check_rows(kernels);
            while (buffer_count) free(buffers[--buffer_count]);
        }
        printf("%s %s\n", kernels->name, failures ? "FAILED" : "ok");
    }
    return failures > 0;
}
