/* Records our kernels as the operations of a graph.
 *
 * Tensors are F32 [batch, tokens, width]. Nothing here checks a shape: engine/cpu/recording.py has done that. Python also
 * owns all inputs and weights, which are used where they lie.
 */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "graph.h"

#define NO_PACKING -1

typedef struct Node Node;
typedef void Row(const Node *, const Tensor *out, int64_t row);

/* What an operation knows beyond its tensors. */
struct Node {
    Graph *graph;
    atomic_int tickets;
    Row *each_row; /* For those that go row by row. */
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
_Static_assert(sizeof(Node) + 64 <= sizeof(Tensor), "km_graph_new leaves room for a Node beside each tensor");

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

/* Read x as if it had `tokens` tokens, by repeating its axes of length 1. */
static Values values_of(const Tensor *x, int64_t tokens) {
    return (Values){x->data, tokens, x->ne[2] > 1 ? x->nb[2] / 4 : 0, x->ne[1] > 1 ? x->nb[1] / 4 : 0};
}

static const float *input_row(const Tensor *out, int input, int64_t row) {
    const Values values = values_of(out->src[input], out->src[0]->ne[1]);
    return row_of(&values, row);
}

static float *output_row(const Tensor *out, int64_t row) { return (float *)out->data + row * out->ne[0]; }

static void share_rows(Node *node, const Tensor *out, int64_t rows, int threads) {
    const Worker worker = {threads, &node->tickets, NULL};
    const int64_t tasks = least(rows, 3 * threads);
    for (int64_t task; next_task(&worker, tasks, &task);) {
        for (int64_t row = rows * task / tasks; row < rows * (task + 1) / tasks; row++) node->each_row(node, out, row);
    }
}

static void run_rows(Tensor *out, int thread, int threads, void *node) {
    (void)thread;
    share_rows(node, out, out->ne[1] * out->ne[2], threads);
}

KM_API Tensor *km_array(Graph *graph, void *data, int64_t batch, int64_t tokens, int64_t width) {
    Tensor *x = ggml_new_tensor_3d(graph->context, GGML_TYPE_F32, width, tokens, batch);
    x->data = data;
    return x;
}

KM_API Tensor *km_part(Graph *graph, Tensor *x, int64_t item, int64_t items, int64_t token, int64_t tokens,
                       int64_t column, int64_t columns) {
    const size_t offset = item * x->nb[2] + token * x->nb[1] + column * x->nb[0];
    return ggml_view_3d(graph->context, x, columns, tokens, items, x->nb[1], x->nb[2], offset);
}

static void join_row(const Node *node, const Tensor *out, int64_t row) {
    int64_t place[3] = {0, row % out->ne[1], row / out->ne[1]};
    float *to = output_row(out, row);
    for (Tensor *const *part = out->src; *part; part++) {
        const Tensor *x = *part;
        if (node->axis == 0 || (place[node->axis] >= 0 && place[node->axis] < x->ne[node->axis])) {
            memcpy(to, (const char *)x->data + place[1] * x->nb[1] + place[2] * x->nb[2], 4 * x->ne[0]);
            to += x->ne[0];
        }
        place[node->axis] -= x->ne[node->axis];
    }
}

/* Takes fewer parts than GGML_MAX_SRC. */
KM_API Tensor *km_join(Graph *graph, Tensor **parts, int count, int axis) {
    const Node node = {.each_row = join_row, .axis = 2 - axis};
    int64_t shape[3] = {parts[0]->ne[0], parts[0]->ne[1], parts[0]->ne[2]};
    for (int i = 1; i < count; i++) shape[node.axis] += parts[i]->ne[node.axis];
    return custom(graph, run_rows, node, 0, shape, parts, count);
}

static void arctan2_row(const Node *node, const Tensor *out, int64_t row) {
    (void)node;
    const float *y = input_row(out, 0, row), *x = input_row(out, 1, row);
    for (int64_t i = 0; i < out->ne[0]; i++) output_row(out, row)[i] = atan2f(y[i], x[i]);
}

KM_API Tensor *km_arctan2(Graph *graph, Tensor *y, Tensor *x) {
    return custom(graph, run_rows, (Node){.each_row = arctan2_row}, 0, x->ne, (Tensor *[]){y, x}, 2);
}

static void rope_row(const Node *node, const Tensor *out, int64_t row) {
    node->graph->kernels->rope(input_row(out, 0, row), input_row(out, 1, row), input_row(out, 2, row),
                               out->src[1]->ne[0], out->ne[0], output_row(out, row));
}

KM_API Tensor *km_rope(Graph *graph, Tensor *x, Tensor *cos, Tensor *sin) {
    return custom(graph, run_rows, (Node){.each_row = rope_row}, 0, x->ne, (Tensor *[]){x, cos, sin}, 3);
}

/* Steps. An operation's first input is its own, and the others belong to those steps that add or multiply. */

static Node with_steps(Node node, const int *kinds, int count) {
    for (int i = 0; i < count; i++) node.step_kinds[node.step_count++] = kinds[i];
    return node;
}

static Steps steps_of(const Node *node, const Tensor *out) {
    Steps steps = {.count = node->step_count};
    Tensor *const *other = out->src + 1;
    for (int i = 0; i < steps.count; i++) {
        steps.each[i].kind = node->step_kinds[i];
        if (steps.each[i].kind > MULTIPLY) continue;
        steps.each[i].other = values_of(*other, out->ne[1]);
        steps.each[i].one_column = (*other++)->ne[0] == 1;
    }
    return steps;
}

static void steps_row(const Node *node, const Tensor *out, int64_t row) {
    const Steps steps = steps_of(node, out);
    node->graph->kernels->steps(&steps, row, 0, input_row(out, 0, row), out->ne[0], output_row(out, row));
}

KM_API Tensor *km_steps(Graph *graph, Tensor **inputs, int count, const int *kinds, int steps) {
    return custom(graph, run_rows, with_steps((Node){.each_row = steps_row}, kinds, steps), 0, inputs[0]->ne, inputs, count);
}

/* Norms and packing. The result is flat: the normed tokens if there are any, and then the packed ones. */

static void prepare_row(const Node *node, const Tensor *out, int64_t row) {
    const Kernels *kernels = node->graph->kernels;
    const int64_t n = out->src[0]->ne[0], rows = out->src[0]->ne[1] * out->src[0]->ne[2];
    const float *x = input_row(out, 0, row);
    float *free_room = out->data;
    if (node->gain) {
        kernels->norm(x, node->gain, node->bias, node->epsilon, n, free_room + row * n);
        x = free_room + row * n, free_room += rows * n;
    }
    if (node->packing != NO_PACKING) kernels->pack(x, row, rows, n, node->packing, aligned(free_room));
}

static void run_prepare(Tensor *out, int thread, int threads, void *node) {
    (void)thread;
    share_rows(node, out, out->src[0]->ne[1] * out->src[0]->ne[2], threads);
}

/* Norm x if there is a gain, and lay that out for km_linear unless `packing` is negative. */
KM_API Tensor *km_prepare(Graph *graph, Tensor *x, const float *gain, const float *bias, float epsilon, int packing) {
    const Node node = {.each_row = prepare_row, .gain = gain, .bias = bias, .epsilon = epsilon, .packing = packing};
    int64_t size = gain ? ggml_nelements(x) : 0;
    if (packing != NO_PACKING) size += (graph->kernels->packed_size(ggml_nrows(x), x->ne[0], packing) + ALIGNMENT) / 4;
    return custom(graph, run_prepare, node, 0, (int64_t[]){size, 1, 1}, &x, 1);
}

KM_API Tensor *km_normed(Graph *graph, Tensor *prepared) {
    const int64_t *shape = prepared->src[0]->ne;
    return ggml_view_3d(graph->context, prepared, shape[0], shape[1], shape[2], 4 * shape[0], 4 * shape[0] * shape[1], 0);
}

/* Products */

static Matrix matrix_of(const void *data, enum ggml_type type, int64_t rows, int64_t depth) {
    const struct ggml_type_traits *traits = ggml_get_type_traits(type);
    return (Matrix){data, type, rows, depth, traits->blck_size, traits->type_size, traits->to_float};
}

KM_API size_t km_fixed_size(const Kernels *kernels, int64_t rows, int64_t depth) {
    return kernels->fixed_size(rows, depth) + ALIGNMENT;
}

/* Round stored weights for the FIXED arithmetic, once for many runs. False if memory is short. */
KM_API bool km_fix(const Kernels *kernels, const void *data, int type, int64_t rows, int64_t depth, void *kept) {
    const Matrix weights = matrix_of(data, type, rows, depth);
    void *scratch = malloc(kernels->fix_scratch(depth));
    if (!scratch) return false;
    kernels->fix(&weights, 0, rows, scratch, aligned(kept));
    free(scratch);
    return true;
}

static void run_linear(Tensor *out, int thread, int threads, void *data) {
    Node *node = data;
    const Worker worker = worker_of(node, thread, threads);
    const Steps steps = steps_of(node, out);
    const Product *p = &node->product;
    /* The packed tokens end their tensor, but for some of the slack that aligned them. */
    const size_t size = node->graph->kernels->packed_size(p->tokens, p->weights.depth, p->arithmetic) + ALIGNMENT;
    const char *packed = aligned((char *)out->src[0]->data + 4 * out->src[0]->ne[0] - size);
    node->graph->kernels->product(&worker, p, packed, &steps, out->data);
}

/* The first input comes from km_prepare. The weights are either `stored` rows of `type`, or `kept` by km_fix. */
KM_API Tensor *km_linear(Graph *graph, Tensor **inputs, int count, const int *kinds, int steps, int arithmetic,
                         const void *stored, void *kept, int type, int64_t rows, const float *bias) {
    const Tensor *x = inputs[0]->src[0];
    const Product product = {matrix_of(stored, type, rows, x->ne[0]), kept ? aligned(kept) : NULL, bias, ggml_nrows(x), arithmetic};
    return custom(graph, run_linear, with_steps((Node){.product = product}, kinds, steps),
                  graph->kernels->product_scratch(&product), (int64_t[]){rows, x->ne[1], x->ne[2]}, inputs, count);
}

static void run_attention(Tensor *out, int thread, int threads, void *data) {
    Node *node = data;
    const Worker worker = worker_of(node, thread, threads);
    Values qkv[3];
    for (int i = 0; i < 3; i++) qkv[i] = values_of(out->src[i], out->src[i]->ne[1]);
    node->graph->kernels->attention(&worker, &node->attention, qkv, out->data);
}

KM_API Tensor *km_attention(Graph *graph, Tensor *q, Tensor *k, Tensor *v, int64_t head_size) {
    const Attention attention = {q->ne[2], q->ne[1], k->ne[1], q->ne[0] / head_size, k->ne[0] / head_size, head_size};
    return custom(graph, run_attention, (Node){.attention = attention}, graph->kernels->attention_scratch(&attention),
                  q->ne, (Tensor *[]){q, k, v}, 3);
}
