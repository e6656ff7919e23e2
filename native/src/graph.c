/* The life of a graph. operations.c records what is in it. */
#include "graph.h"

#include <stdlib.h>

#include "memory.h"
#include "team.h"

#define INTERFACE_VERSION 3 /* Raise it, here and in engine/cpu/native.py, when a km_ function's arguments change. */

KM_API int km_interface_version(void) { return INTERFACE_VERSION; }

KM_API void km_graph_free(Graph *graph) {
    free(graph->memory);
    free(graph->scratch);
    free(graph);
}

/* `calls` is the most calls of operations.c that will follow. Each makes one tensor. */
KM_API Graph *km_graph_new(const Kernels *kernels, int threads, int64_t calls) {
    const int64_t tensors = calls + 1; /* The result may have to be copied. */
    Graph *graph = calloc(1, sizeof *graph + tensors * (sizeof(Tensor) + sizeof(Tensor *)));
    if (graph) *graph = (Graph){kernels, threads, .operations = (Tensor **)(graph->tensors + tensors)};
    return graph;
}

/* Give each operation's result a place, which it keeps until its last reader has run. */
static bool place_results(Graph *graph, const Tensor *result) {
    const int64_t count = graph->operation_count;
    Lease *leases = calloc(count, sizeof *leases);
    if (!leases) return false;
    for (int64_t number = 0; number < count; number++) {
        const Tensor *x = graph->operations[number];
        leases[number] = (Lease){4 * x->shape[BATCH] * x->strides[BATCH], number, .last = number};
        for (Tensor *const *input = x->inputs; *input; input++) {
            const Tensor *whole = (*input)->whole ? (*input)->whole : *input;
            if (whole->run) leases[whole->number].last = number;
        }
    }
    leases[result->number].last = count;
    graph->memory = malloc(km_plan_memory(leases, count) + ALIGNMENT);
    for (Tensor *x = graph->tensors; graph->memory && x < graph->tensors + graph->tensor_count; x++) {
        if (x->run) x->data = (float *)(aligned(graph->memory) + leases[x->number].offset);
        else if (x->whole) x->data = x->whole->data + x->offset;
    }
    free(leases);
    return graph->memory;
}

/* End the recording. Returns where each run will leave its result, or NULL if memory is short. */
KM_API const float *km_graph_finish(Graph *graph, Tensor *result) {
    if (!result->run) result = km_join(graph, &result, 1, BATCH);
    graph->scratch = malloc(graph->threads * graph->scratch_size + ALIGNMENT);
    return graph->scratch && place_results(graph, result) ? result->data : NULL;
}

static void run_operation(const void *graph, int64_t number, const Worker *worker) {
    const Tensor *out = ((const Graph *)graph)->operations[number];
    out->run(out, worker);
}

KM_API bool km_graph_run(const Graph *graph) {
    return run_team(run_operation, graph, graph->operation_count, graph->threads, aligned(graph->scratch), graph->scratch_size);
}
