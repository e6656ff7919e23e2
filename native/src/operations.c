/* Records our kernels as the operations of a graph.
 *
 * Nothing here checks a shape: engine/cpu/recording.py has done that. Python also owns all inputs and weights, which are
 * used where they lie.
 */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "graph.h"

#define NO_PACKING -1

static int64_t rows_of(const Tensor *x) { return x->shape[BATCH] * x->shape[TOKENS]; }

static Tensor *tensor(Graph *graph, Tensor x, const int64_t shape[3]) {
    x.graph = graph;
    memcpy(x.shape, shape, sizeof x.shape);
    x.strides[BATCH] = shape[TOKENS] * shape[WIDTH], x.strides[TOKENS] = shape[WIDTH];
    return memcpy(graph->tensors + graph->tensor_count++, &x, sizeof x);
}

static Tensor *operation(Graph *graph, Tensor out, size_t scratch, const int64_t shape[3], Tensor **inputs, int count) {
    graph->scratch_size = most(graph->scratch_size, round_up(scratch, ALIGNMENT));
    memcpy(out.inputs, inputs, count * sizeof *inputs);
    out.number = graph->operation_count++;
    return graph->operations[out.number] = tensor(graph, out, shape);
}

/* Read x as if it had `tokens` tokens, by repeating its axes of length 1. */
static Values values_of(const Tensor *x, int64_t tokens) {
    return (Values){x->data, tokens, x->shape[BATCH] > 1 ? x->strides[BATCH] : 0, x->shape[TOKENS] > 1 ? x->strides[TOKENS] : 0};
}

static const float *input_row(const Tensor *out, int input, int64_t row) {
    const Values values = values_of(out->inputs[input], out->inputs[0]->shape[TOKENS]);
    return row_of(&values, row);
}

static float *output_row(const Tensor *out, int64_t row) { return out->data + row * out->shape[WIDTH]; }

static void share_rows(const Tensor *out, const Worker *worker, int64_t rows) {
    const int64_t tasks = least(rows, 3 * worker->threads);
    for (int64_t task; next_task(worker, tasks, &task);) {
        for (int64_t row = rows * task / tasks; row < rows * (task + 1) / tasks; row++) out->each_row(out, row);
    }
}

static void run_rows(const Tensor *out, const Worker *worker) { share_rows(out, worker, rows_of(out)); }

static Tensor by_rows(void (*each_row)(const Tensor *, int64_t)) { return (Tensor){.run = run_rows, .each_row = each_row}; }

KM_API Tensor *km_array(Graph *graph, void *data, int64_t batch, int64_t tokens, int64_t width) {
    return tensor(graph, (Tensor){.data = data}, (int64_t[]){batch, tokens, width});
}

KM_API Tensor *km_part(Graph *graph, Tensor *x, int64_t item, int64_t items, int64_t token, int64_t tokens,
                       int64_t column, int64_t columns) {
    const int64_t offset = x->offset + item * x->strides[BATCH] + token * x->strides[TOKENS] + column;
    Tensor *part = tensor(graph, (Tensor){.whole = x->whole ? x->whole : x, .offset = offset}, (int64_t[]){items, tokens, columns});
    memcpy(part->strides, x->strides, sizeof x->strides);
    return part;
}

static void join_row(const Tensor *out, int64_t row) {
    int64_t place[3] = {row / out->shape[TOKENS], row % out->shape[TOKENS], 0};
    float *to = output_row(out, row);
    for (Tensor *const *part = out->inputs; *part; part++) {
        const Tensor *x = *part;
        if (out->axis == WIDTH || (place[out->axis] >= 0 && place[out->axis] < x->shape[out->axis])) {
            memcpy(to, x->data + place[BATCH] * x->strides[BATCH] + place[TOKENS] * x->strides[TOKENS], 4 * x->shape[WIDTH]);
            to += x->shape[WIDTH];
        }
        place[out->axis] -= x->shape[out->axis];
    }
}

Tensor *km_join(Graph *graph, Tensor **parts, int count, int axis) {
    int64_t shape[3];
    memcpy(shape, parts[0]->shape, sizeof shape);
    for (int i = 1; i < count; i++) shape[axis] += parts[i]->shape[axis];
    return operation(graph, (Tensor){.run = run_rows, .each_row = join_row, .axis = axis}, 0, shape, parts, count);
}

static void arctan2_row(const Tensor *out, int64_t row) {
    const float *y = input_row(out, 0, row), *x = input_row(out, 1, row);
    for (int64_t i = 0; i < out->shape[WIDTH]; i++) output_row(out, row)[i] = atan2f(y[i], x[i]);
}

KM_API Tensor *km_arctan2(Graph *graph, Tensor *y, Tensor *x) {
    return operation(graph, by_rows(arctan2_row), 0, x->shape, (Tensor *[]){y, x}, 2);
}

static void rope_row(const Tensor *out, int64_t row) {
    out->graph->kernels->rope(input_row(out, 0, row), input_row(out, 1, row), input_row(out, 2, row),
                              out->inputs[1]->shape[WIDTH], out->shape[WIDTH], output_row(out, row));
}

KM_API Tensor *km_rope(Graph *graph, Tensor *x, Tensor *cos, Tensor *sin) {
    return operation(graph, by_rows(rope_row), 0, x->shape, (Tensor *[]){x, cos, sin}, 3);
}

/* Steps. An operation's first input is its own, and the others belong to those steps that add or multiply. */

static Tensor with_steps(Tensor out, const int *kinds, int count) {
    for (int i = 0; i < count; i++) out.step_kinds[out.step_count++] = kinds[i];
    return out;
}

static Steps steps_of(const Tensor *out) {
    Steps steps = {.count = out->step_count};
    Tensor *const *other = out->inputs + 1;
    for (int i = 0; i < steps.count; i++) {
        steps.each[i].kind = out->step_kinds[i];
        if (steps.each[i].kind > MULTIPLY) continue;
        steps.each[i].other = values_of(*other, out->shape[TOKENS]);
        steps.each[i].one_column = (*other++)->shape[WIDTH] == 1;
    }
    return steps;
}

static void steps_row(const Tensor *out, int64_t row) {
    const Steps steps = steps_of(out);
    out->graph->kernels->steps(&steps, row, 0, input_row(out, 0, row), out->shape[WIDTH], output_row(out, row));
}

KM_API Tensor *km_steps(Graph *graph, Tensor **inputs, int count, const int *kinds, int steps) {
    return operation(graph, with_steps(by_rows(steps_row), kinds, steps), 0, inputs[0]->shape, inputs, count);
}

/* Norms and packing. The result is flat: the normed tokens if there are any, and then the packed ones. */

static void *packed_in(const Tensor *prepared) {
    const Tensor *x = prepared->inputs[0];
    return aligned(prepared->data + (prepared->gain ? rows_of(x) * x->shape[WIDTH] : 0));
}

static void prepare_row(const Tensor *out, int64_t row) {
    const Kernels *kernels = out->graph->kernels;
    const int64_t n = out->inputs[0]->shape[WIDTH];
    const float *x = input_row(out, 0, row);
    if (out->gain) {
        kernels->norm(x, out->gain, out->bias, out->epsilon, n, out->data + row * n);
        x = out->data + row * n;
    }
    if (out->packing != NO_PACKING) kernels->pack(x, row, rows_of(out->inputs[0]), n, out->packing, packed_in(out));
}

static void run_prepare(const Tensor *out, const Worker *worker) { share_rows(out, worker, rows_of(out->inputs[0])); }

/* Norm x if there is a gain, and lay that out for km_linear unless `packing` is negative. */
KM_API Tensor *km_prepare(Graph *graph, Tensor *x, const float *gain, const float *bias, float epsilon, int packing) {
    const Tensor out = {.run = run_prepare, .each_row = prepare_row, .gain = gain, .bias = bias, .epsilon = epsilon, .packing = packing};
    int64_t size = gain ? rows_of(x) * x->shape[WIDTH] : 0;
    if (packing != NO_PACKING) size += (graph->kernels->packed_size(rows_of(x), x->shape[WIDTH], packing) + ALIGNMENT) / 4;
    return operation(graph, out, 0, (int64_t[]){1, 1, size}, &x, 1);
}

KM_API Tensor *km_normed(Graph *graph, Tensor *prepared) {
    return tensor(graph, (Tensor){.whole = prepared}, prepared->inputs[0]->shape);
}

/* Products */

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

static void run_linear(const Tensor *out, const Worker *worker) {
    const Steps steps = steps_of(out);
    out->graph->kernels->product(worker, &out->product, packed_in(out->inputs[0]), &steps, out->data);
}

/* The first input comes from km_prepare. The weights are either `stored` rows of `type`, or `kept` by km_fix. */
KM_API Tensor *km_linear(Graph *graph, Tensor **inputs, int count, const int *kinds, int steps, int arithmetic,
                         const void *stored, void *kept, int type, int64_t rows, const float *bias) {
    const Tensor *x = inputs[0]->inputs[0];
    const Product product = {matrix_of(stored, type, rows, x->shape[WIDTH]), kept ? aligned(kept) : NULL, bias, rows_of(x), arithmetic};
    return operation(graph, with_steps((Tensor){.run = run_linear, .product = product}, kinds, steps),
                     graph->kernels->product_scratch(&product), (int64_t[]){x->shape[BATCH], x->shape[TOKENS], rows}, inputs, count);
}

static void run_attention(const Tensor *out, const Worker *worker) {
    Values qkv[3];
    for (int i = 0; i < 3; i++) qkv[i] = values_of(out->inputs[i], out->inputs[i]->shape[TOKENS]);
    out->graph->kernels->attention(worker, &out->attention, qkv, out->data);
}

KM_API Tensor *km_attention(Graph *graph, Tensor *q, Tensor *k, Tensor *v, int64_t head_size) {
    const Attention attention = {q->shape[BATCH], q->shape[TOKENS], k->shape[TOKENS], q->shape[WIDTH] / head_size,
                                 k->shape[WIDTH] / head_size, head_size};
    return operation(graph, (Tensor){.run = run_attention, .attention = attention},
                     graph->kernels->attention_scratch(&attention), q->shape, (Tensor *[]){q, k, v}, 3);
}
