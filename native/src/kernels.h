/* What each set of kernels offers. product.c, attention.c and rows.c are compiled once for every instruction set. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "ggml.h"

#define KM_API __attribute__((visibility("default")))

/* One thread's part in one operation. */
typedef struct {
    int threads;
    atomic_int *tickets; /* Shared by the operation's threads; zero between two runs. */
    char *scratch;       /* This thread's own, aligned to 64 bytes. */
} Worker;

/* Claim the next of `count` tasks. Every thread asks until it is refused, and the last refusal resets the count. */
static inline bool next_task(const Worker *worker, int64_t count, int64_t *task) {
    *task = atomic_fetch_add_explicit(worker->tickets, 1, memory_order_relaxed);
    if (*task == count + worker->threads - 1) atomic_store_explicit(worker->tickets, 0, memory_order_relaxed);
    return *task < count;
}

static inline int64_t least(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t most(int64_t a, int64_t b) { return a > b ? a : b; }
static inline int64_t groups_of(int64_t size, int64_t count) { return (count + size - 1) / size; }
static inline int64_t round_up(int64_t count, int64_t step) { return groups_of(step, count) * step; }

/* Weights [rows, depth], as a file holds them or as `fix` made them. */
typedef struct {
    const void *data;
    const float *scales; /* One for each row of fixed-point weights, else NULL. */
    enum ggml_type type;
    int64_t rows, depth;
} Matrix;

/* out[tokens, rows] = x[tokens, depth] * transpose(weights) + bias, with x given as `pack` left it. */
typedef struct {
    Matrix weights;
    const float *bias; /* May be NULL. */
    int64_t tokens;
    bool fixed; /* Multiply in 16-bit fixed point. */
} Product;

/* Unmasked attention. Strides are in floats, from one token to the next, in q, k and v. */
typedef struct {
    int64_t batch, queries, tokens, heads, key_heads, head_size, strides[3];
} Attention;

typedef struct {
    const char *name;
    bool has_fixed_point;
    size_t (*packed_size)(int64_t tokens, int64_t depth, bool fixed);
    size_t (*pack_scratch)(int64_t depth);
    void (*pack)(const Worker *, const float *x, int64_t tokens, int64_t depth, bool fixed, void *packed);
    size_t (*product_scratch)(const Product *);
    void (*product)(const Worker *, const Product *, const void *packed, float *out);
    /* Write weights [rows, depth rounded up to even] in fixed point. `row` has room for one row of floats. */
    void (*fix)(const Matrix *, float *row, int16_t *values, float *scales);
    size_t (*attention_scratch)(const Attention *);
    void (*attention)(const Worker *, const Attention *, const float *q, const float *k, const float *v, float *out);
    void (*layer_norm)(const float *x, const float *gain, const float *bias, float epsilon, int64_t n, float *out);
    void (*gelu)(const float *x, int64_t n, float *out);
} Kernels;

/* The sets that this processor can run, the quickest first; NULL after the last. */
KM_API const Kernels *km_kernels(int index);
