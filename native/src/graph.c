/* Records a ggml graph, with our kernels as its custom operations, and runs it.
 *
 * Tensors are F32 [batch, tokens, width]. ggml aborts on a wrong shape, so engine/ggml_backend.py checks each call
 * before it comes here. It also owns all inputs and weights, which are used where they lie.
 */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "ggml-alloc.h"
#include "ggml-cpu.h"
#include "kernels.h"

#define INTERFACE_VERSION 2 /* Raise it, here and in engine/native.py, with any change to a km_ function. */
#define MOST_TENSORS 16384
#define ALIGNMENT 64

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

/* What a custom operation knows beyond its tensors. */
typedef struct {
    Graph *graph;
    atomic_int tickets;
    union {
        bool fixed;
        float epsilon;
        Product product;
        Attention attention;
    };
} Node;

static char *aligned(void *memory) { return (char *)round_up((intptr_t)memory, ALIGNMENT); }

static Worker worker_of(Node *node, int thread, int threads) {
    return (Worker){threads, &node->tickets, aligned(node->graph->scratch) + thread * node->graph->scratch_size};
}

static Tensor *custom(Graph *graph, ggml_custom_op_t run, Node node, size_t scratch, const int64_t shape[3],
                      Tensor **inputs, int count) {
    node.graph = graph;
    graph->scratch_size = most(graph->scratch_size, round_up(scratch, ALIGNMENT));
    Node *kept = memcpy(ggml_new_buffer(graph->context, sizeof node), &node, sizeof node);
    return ggml_custom_4d(graph->context, GGML_TYPE_F32, shape[0], shape[1], shape[2], 1, inputs, count, run,
                          GGML_N_TASKS_MAX, kept);
}

static Tensor *contiguous(Graph *graph, Tensor *x) { return ggml_is_contiguous(x) ? x : ggml_cont(graph->context, x); }

/* The life of a graph */

KM_API int km_interface_version(void) { return INTERFACE_VERSION; }

KM_API void km_graph_free(Graph *graph) {
    ggml_gallocr_free(graph->allocator);
    ggml_free(graph->context);
    free(graph->plan.work_data);
    free(graph->scratch);
    free(graph);
}

KM_API Graph *km_graph_new(const Kernels *kernels, int threads) {
    Graph *graph = calloc(1, sizeof *graph);
    if (!graph) return NULL;
    const size_t size = MOST_TENSORS * (2 * ggml_tensor_overhead()) + ggml_graph_overhead_custom(MOST_TENSORS, false);
    graph->kernels = kernels;
    graph->threads = threads;
    graph->context = ggml_init((struct ggml_init_params){.mem_size = size, .no_alloc = true});
    graph->nodes = ggml_new_graph_custom(graph->context, MOST_TENSORS, false);
    graph->allocator = ggml_gallocr_new(ggml_backend_cpu_buffer_type());
    return graph;
}

/* Whether one more operation fits. Tensors are the smallest things in the context, so this bounds their count too. */
KM_API bool km_graph_has_room(const Graph *graph) {
    const size_t used = ggml_used_mem(graph->context) - ggml_graph_overhead_custom(MOST_TENSORS, false);
    return used / ggml_tensor_overhead() + 16 < MOST_TENSORS;
}

/* End the recording. Returns where each run will leave its result, or NULL if memory is short. */
KM_API const float *km_graph_finish(Graph *graph, Tensor *result) {
    result = ggml_cont(graph->context, result);
    ggml_set_output(result);
    ggml_build_forward_expand(graph->nodes, result);
    graph->plan = ggml_graph_plan(graph->nodes, graph->threads, NULL);
    graph->plan.work_data = malloc(graph->plan.work_size + 1);
    graph->scratch = malloc(graph->threads * graph->scratch_size + ALIGNMENT);
    const bool ready = graph->plan.work_data && graph->scratch && ggml_gallocr_alloc_graph(graph->allocator, graph->nodes);
    return ready ? result->data : NULL;
}

KM_API bool km_graph_run(Graph *graph) { return ggml_graph_compute(graph->nodes, &graph->plan) == GGML_STATUS_SUCCESS; }

/* ggml's own operations */

KM_API Tensor *km_array(Graph *graph, void *data, int64_t batch, int64_t tokens, int64_t width) {
    Tensor *x = ggml_new_tensor_3d(graph->context, GGML_TYPE_F32, width, tokens, batch);
    x->data = data;
    return x;
}

KM_API Tensor *km_add(Graph *graph, Tensor *a, Tensor *b) { return ggml_add(graph->context, a, b); }

KM_API Tensor *km_multiply(Graph *graph, Tensor *a, Tensor *b) { return ggml_mul(graph->context, a, b); }

KM_API Tensor *km_join(Graph *graph, Tensor *a, Tensor *b, int axis) { return ggml_concat(graph->context, a, b, 2 - axis); }

KM_API Tensor *km_relu(Graph *graph, Tensor *x) { return ggml_relu(graph->context, contiguous(graph, x)); }

KM_API Tensor *km_silu(Graph *graph, Tensor *x) { return ggml_silu(graph->context, contiguous(graph, x)); }

KM_API Tensor *km_rms_norm(Graph *graph, Tensor *x, float epsilon) {
    return ggml_rms_norm(graph->context, contiguous(graph, x), epsilon);
}

KM_API Tensor *km_part(Graph *graph, Tensor *x, int64_t item, int64_t items, int64_t token, int64_t tokens,
                       int64_t column, int64_t columns) {
    const size_t offset = item * x->nb[2] + token * x->nb[1] + column * x->nb[0];
    return ggml_view_3d(graph->context, x, columns, tokens, items, x->nb[1], x->nb[2], offset);
}

/* Our operations */

static const float *row_of(const Tensor *x, int64_t row) {
    return (const float *)((const char *)x->data + row / x->ne[1] % x->ne[2] * x->nb[2] + row % x->ne[1] * x->nb[1]);
}

static void run_arctan2(Tensor *out, int thread, int threads, void *data) {
    (void)data;
    const int64_t rows = ggml_nrows(out), n = out->ne[0];
    for (int64_t row = rows * thread / threads; row < rows * (thread + 1) / threads; row++) {
        const float *y = row_of(out->src[0], row), *x = row_of(out->src[1], row);
        for (int64_t i = 0; i < n; i++) ((float *)out->data)[row * n + i] = atan2f(y[i], x[i]);
    }
}

KM_API Tensor *km_arctan2(Graph *graph, Tensor *y, Tensor *x) {
    return custom(graph, run_arctan2, (Node){0}, 0, x->ne, (Tensor *[]){y, x}, 2);
}

static void run_rope(Tensor *out, int thread, int threads, void *data) {
    (void)data;
    const int64_t rows = ggml_nrows(out), n = out->ne[0], half = out->src[1]->ne[0];
    for (int64_t row = rows * thread / threads; row < rows * (thread + 1) / threads; row++) {
        const float *x = row_of(out->src[0], row), *cos = row_of(out->src[1], row), *sin = row_of(out->src[2], row);
        float *y = (float *)out->data + row * n;
        for (int64_t head = 0; head < n; head += 2 * half) {
            for (int64_t i = 0; i < half; i++) {
                y[head + i] = x[head + i] * cos[i] - x[head + half + i] * sin[i];
                y[head + half + i] = x[head + half + i] * cos[i] + x[head + i] * sin[i];
            }
        }
    }
}

KM_API Tensor *km_rope(Graph *graph, Tensor *x, Tensor *cos, Tensor *sin) {
    return custom(graph, run_rope, (Node){0}, 0, x->ne, (Tensor *[]){x, cos, sin}, 3);
}

static void run_pack(Tensor *out, int thread, int threads, void *data) {
    Node *node = data;
    const Tensor *x = out->src[0];
    const Worker worker = worker_of(node, thread, threads);
    node->graph->kernels->pack(&worker, x->data, ggml_nrows(x), x->ne[0], node->fixed, aligned(out->data));
}

/* Lay tokens out for km_linear. Several products can share the result. */
KM_API Tensor *km_pack(Graph *graph, Tensor *x, bool fixed) {
    const int64_t shape[3] = {(graph->kernels->packed_size(ggml_nrows(x), x->ne[0], fixed) + ALIGNMENT) / 4, 1, 1};
    x = contiguous(graph, x);
    return custom(graph, run_pack, (Node){.fixed = fixed}, graph->kernels->pack_scratch(x->ne[0]), shape, &x, 1);
}

static void run_linear(Tensor *out, int thread, int threads, void *data) {
    Node *node = data;
    const Worker worker = worker_of(node, thread, threads);
    node->graph->kernels->product(&worker, &node->product, aligned(out->src[0]->data), out->data);
}

/* With `scales`, the weights are those of km_fix; without, they are stored rows of `type`. */
KM_API Tensor *km_linear(Graph *graph, Tensor *packed, bool fixed, int64_t batch, int64_t tokens, const void *weights,
                         const float *scales, enum ggml_type type, int64_t rows, int64_t depth, const float *bias) {
    const Node node = {.product = {{weights, scales, type, rows, depth}, bias, batch * tokens, fixed}};
    const size_t scratch = graph->kernels->product_scratch(&node.product);
    return custom(graph, run_linear, node, scratch, (int64_t[]){rows, tokens, batch}, &packed, 1);
}

static void run_attention(Tensor *out, int thread, int threads, void *data) {
    Node *node = data;
    Tensor *const *in = out->src;
    const Worker worker = worker_of(node, thread, threads);
    node->graph->kernels->attention(&worker, &node->attention, in[0]->data, in[1]->data, in[2]->data, out->data);
}

KM_API Tensor *km_attention(Graph *graph, Tensor *q, Tensor *k, Tensor *v, int64_t head_size) {
    Tensor *inputs[3] = {q, k, v};
    Node node = {.attention = {q->ne[2], q->ne[1], k->ne[1], q->ne[0] / head_size, k->ne[0] / head_size, head_size, {0}}};
    for (int i = 0; i < 3; i++) { /* Some columns of a wider tensor will do, but not some of its tokens. */
        if (inputs[i]->nb[2] != inputs[i]->ne[1] * inputs[i]->nb[1]) inputs[i] = ggml_cont(graph->context, inputs[i]);
        node.attention.strides[i] = inputs[i]->nb[1] / sizeof(float);
    }
    return custom(graph, run_attention, node, graph->kernels->attention_scratch(&node.attention), q->ne, inputs, 3);
}

static void run_layer_norm(Tensor *out, int thread, int threads, void *data) {
    const Node *node = data;
    const int64_t rows = ggml_nrows(out), n = out->ne[0];
    const float *x = out->src[0]->data, *gain = out->src[1]->data, *bias = out->src[2]->data;
    for (int64_t row = rows * thread / threads; row < rows * (thread + 1) / threads; row++) {
        node->graph->kernels->layer_norm(x + row * n, gain, bias, node->epsilon, n, (float *)out->data + row * n);
    }
}

KM_API Tensor *km_layer_norm(Graph *graph, Tensor *x, Tensor *gain, Tensor *bias, float epsilon) {
    Tensor *inputs[3] = {contiguous(graph, x), gain, bias};
    return custom(graph, run_layer_norm, (Node){.epsilon = epsilon}, 0, x->ne, inputs, 3);
}

static void run_gelu(Tensor *out, int thread, int threads, void *data) {
    const Node *node = data;
    const int64_t rows = ggml_nrows(out), n = out->ne[0];
    for (int64_t row = rows * thread / threads; row < rows * (thread + 1) / threads; row++) {
        node->graph->kernels->gelu((const float *)out->src[0]->data + row * n, n, (float *)out->data + row * n);
    }
}

KM_API Tensor *km_gelu(Graph *graph, Tensor *x) {
    x = contiguous(graph, x);
    return custom(graph, run_gelu, (Node){0}, 0, x->ne, &x, 1);
}
