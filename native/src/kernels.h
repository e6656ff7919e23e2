/* What each set of kernels offers. The kernels are compiled once for every instruction set. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "maps.h"

#ifdef _WIN32
#define KM_API __declspec(dllexport)
#else
#define KM_API __attribute__((visibility("default")))
#endif

#define ALIGNMENT 64
#define MOST_STEPS 6 /* Also in engine/cpu/fusion.py. */

static inline int64_t least(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t most(int64_t a, int64_t b) { return a > b ? a : b; }
static inline int64_t groups_of(int64_t size, int64_t count) { return (count + size - 1) / size; }
static inline int64_t round_up(int64_t count, int64_t step) { return groups_of(step, count) * step; }
static inline char *aligned(void *memory) { return (char *)memory + (-(uintptr_t)memory & (ALIGNMENT - 1)); }

/* One thread's part in one operation. */
typedef struct {
    int threads;
    atomic_int *tickets; /* Shared by the operation's threads. */
    char *scratch;       /* This thread's own, and aligned. */
} Worker;

/* Claim the next of `count` tasks. Every thread asks until it is refused. */
static inline bool next_task(const Worker *worker, int64_t count, int64_t *task) {
    *task = atomic_fetch_add_explicit(worker->tickets, 1, memory_order_relaxed);
    return *task < count;
}

/* Floats [batch, tokens, width], which may be part of a larger tensor. An axis that is repeated has a stride of 0. */
typedef struct {
    const float *data;
    int64_t tokens, item_stride, token_stride;
} Values;

/* Rows are counted through the whole batch. */
static inline const float *row_of(const Values *x, int64_t row) {
    return x->data + row / x->tokens * x->item_stride + row % x->tokens * x->token_stride;
}

/* Operations on each value by itself, done one after another while the values are at hand. */
typedef struct {
    int count;
    struct {
        enum { ADD, MULTIPLY, GELU, SILU, RELU } kind;
        Values other;
        bool one_column;
    } each[MOST_STEPS];
} Steps;

typedef enum {
    FLOATS, /* F32. */
    FIXED,  /* Both sides in 16 bits, with a scale for each row. */
    BLOCKS, /* Q8_0 weights as they are, and tokens in 16 bits with a scale for every 32 values. */
} Arithmetic;

/* As GGUF numbers them. */
enum { TYPE_F32 = 0, TYPE_F16 = 1, TYPE_Q8_0 = 8, TYPE_Q4_K = 12, TYPE_Q5_K, TYPE_Q6_K, TYPE_BF16 = 30 };

/* Weights [rows, depth] as a file holds them, in blocks of up to 256 values. */
typedef struct {
    const char *data;
    int type;
    int64_t rows, depth, block_values, block_bytes;
} Matrix;

static inline Matrix matrix_of(const void *data, int type, int64_t rows, int64_t depth) {
    static const int blocks[][2] = {[TYPE_F32] = {1, 4},      [TYPE_F16] = {1, 2},      [TYPE_BF16] = {1, 2},
                                    [TYPE_Q8_0] = {32, 34},   [TYPE_Q4_K] = {256, 144}, [TYPE_Q5_K] = {256, 176},
                                    [TYPE_Q6_K] = {256, 210}};
    return (Matrix){data, type, rows, depth, blocks[type][0], blocks[type][1]};
}

/* out[tokens, rows] = steps(x[tokens, depth] * transpose(weights) + bias), with x given as `pack` left it. */
typedef struct {
    Matrix weights;
    const void *kept;  /* What `fix` made of the weights, or NULL to make it on the way. */
    const float *bias; /* May be NULL. */
    int64_t tokens;
    Arithmetic arithmetic;
} Product;

/* Unmasked attention. */
typedef struct {
    int64_t batch, queries, keys, heads, key_heads, head_size;
} Attention;

typedef struct {
    const char *name;
    bool has_fixed_point;
    int lanes;

    size_t (*packed_size)(int64_t tokens, int64_t depth, Arithmetic);
    void (*pack)(const float *row, int64_t token, int64_t tokens, int64_t depth, Arithmetic, void *packed);
    size_t (*fixed_size)(int64_t rows, int64_t depth);
    size_t (*fix_scratch)(int64_t depth);
    void (*fix)(const Matrix *, int64_t first, int64_t count, void *scratch, void *fixed);
    size_t (*product_scratch)(const Product *);
    void (*product)(const Worker *, const Product *, const void *packed, const Steps *, float *out);

    size_t (*attention_scratch)(const Attention *);
    void (*attention)(const Worker *, const Attention *, const Values qkv[3], float *out);

    /* These take n values of one row. Without a bias, the norm is RMSNorm. */
    void (*norm)(const float *x, const float *gain, const float *bias, float epsilon, int64_t n, float *out);
    void (*rope)(const float *x, const float *cos, const float *sin, int64_t half, int64_t n, float *out);
    void (*steps)(const Steps *, int64_t row, int64_t column, const float *x, int64_t n, float *out);

    void (*layer_row)(const Layer *, const LayerRow *, int64_t y);
} Kernels;

/* The sets that this processor can run, the quickest first; NULL after the last. */
KM_API const Kernels *km_kernels(int index);
