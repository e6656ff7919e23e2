/* The life of a graph. operations.c records what is in it. */
#include "graph.h"

#include <stdlib.h>

#define INTERFACE_VERSION 3 /* Raise it, here and in engine/cpu/native.py, with any change to a km_ function. */

KM_API int km_interface_version(void) { return INTERFACE_VERSION; }

KM_API void km_graph_free(Graph *graph) {
    ggml_gallocr_free(graph->allocator);
    ggml_free(graph->context);
    free(graph->plan.work_data);
    free(graph->scratch);
    free(graph);
}

/* `operations` is the most calls of operations.c that will follow. Each makes one tensor and one Node at most. */
KM_API Graph *km_graph_new(const Kernels *kernels, int threads, int64_t operations) {
    Graph *graph = calloc(1, sizeof *graph);
    if (!graph) return NULL;
    const size_t tensors = operations + 1;
    const size_t size = 2 * tensors * ggml_tensor_overhead() + ggml_graph_overhead_custom(tensors, false);
    graph->kernels = kernels;
    graph->threads = threads;
    graph->context = ggml_init((struct ggml_init_params){.mem_size = size, .no_alloc = true});
    graph->nodes = ggml_new_graph_custom(graph->context, tensors, false);
    graph->allocator = ggml_gallocr_new(ggml_backend_cpu_buffer_type());
    return graph;
}

/* End the recording. Returns where each run will leave its result, or NULL if memory is short. */
KM_API const float *km_graph_finish(Graph *graph, Tensor *result) {
    if (result->op != GGML_OP_CUSTOM) result = ggml_cont(graph->context, result);
    ggml_set_output(result);
    ggml_build_forward_expand(graph->nodes, result);
    graph->plan = ggml_graph_plan(graph->nodes, graph->threads, NULL);
    graph->plan.work_data = malloc(graph->plan.work_size + 1);
    graph->scratch = malloc(graph->threads * graph->scratch_size + ALIGNMENT);
    const bool ready = graph->plan.work_data && graph->scratch && ggml_gallocr_alloc_graph(graph->allocator, graph->nodes);
    return ready ? result->data : NULL;
}

KM_API bool km_graph_run(Graph *graph) { return ggml_graph_compute(graph->nodes, &graph->plan) == GGML_STATUS_SUCCESS; }
