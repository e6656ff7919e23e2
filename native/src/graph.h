/* A list of operations on F32 tensors [batch, tokens, width], which run in the order in which they were recorded. */
#pragma once

#include "kernels.h"

#define MOST_INPUTS 8 /* Also in engine/cpu/recording.py. */

typedef struct Tensor Tensor;
typedef struct Graph Graph;

/* Values, and the operation that makes them. An array of the caller's has none, nor has a part of another tensor. */
struct Tensor {
    const Graph *graph;
    int64_t shape[3], strides[2]; /* A stride counts floats. */
    float *data;
    Tensor *whole; /* For a part: the tensor that holds it, `offset` floats in. */
    int64_t offset;

    void (*run)(const Tensor *, const Worker *);
    void (*each_row)(const Tensor *, int64_t row); /* For those that go row by row. */
    int64_t number;                                /* Among the operations. */
    Tensor *inputs[MOST_INPUTS + 1];               /* NULL after the last. */
    int step_count, step_kinds[MOST_STEPS];
    union {
        struct {
            const float *gain, *bias;
            float epsilon;
            int packing; /* An Arithmetic, or NO_PACKING. */
        };
        int axis;
        Product product;
        Attention attention;
    };
};

enum { BATCH, TOKENS, WIDTH };

struct Graph {
    const Kernels *kernels;
    int threads;
    int64_t tensor_count, operation_count;
    size_t scratch_size; /* For each thread: the most that any operation needs. */
    char *memory, *scratch;
    Tensor **operations;
    Tensor tensors[];
};

KM_API Tensor *km_join(Graph *, Tensor **parts, int count, int axis);
