/* A ggml graph whose operations are our kernels. ggml orders them, plans their memory and runs the threads. */
#pragma once

#include "ggml-alloc.h"
#include "ggml-cpu.h"
#include "kernels.h"

typedef struct ggml_tensor Tensor;

typedef struct {
    const Kernels *kernels;
    int threads;
    struct ggml_context *context;
    struct ggml_cgraph *nodes;
    ggml_gallocr_t allocator;
    struct ggml_cplan plan;
    size_t scratch_size; /* For each thread: the most that any operation needs. */
    char *scratch;
} Graph;
