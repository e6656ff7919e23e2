/* Runs the layers of a convolutional network.
 *
 * Large maps would not fit in the cache, so layers are chained: each makes a row only when the next one needs it, into a
 * small ring. A thread takes a band of the chain's last map. A small map is made at once, and shared out by channels.
 */
#include "chains.h"

#include "team.h"

#define LONGEST_CHAIN 8 /* Also in engine/cpu/maps.py, like the next. */
#define LARGE_MAP 24    /* Rows */

typedef struct {
    const Kernels *kernels;
    const Layer *layers;
    const int64_t *starts;
    float *memory;
} Network;

typedef struct {
    const Network *network;
    const Layer *layers;
    float *scratch;
    int64_t first, end;           /* The last layer's channels. */
    int64_t made[LONGEST_CHAIN]; /* Each layer's next row. */
} Band;

static float *row_in(const Band *band, const Map *map, int64_t y) {
    if (y < 0 || y >= map->rows) return NULL;
    float *start = (map->ring ? band->scratch : band->network->memory) + map->offset;
    return start + (map->ring ? y % map->ring : y) * map->columns * map->pitch;
}

static void make_row(Band *band, int64_t link, int64_t y) {
    const Layer *l = band->layers + link;
    const int64_t top = l->kind == DOUBLE ? (y + 1) / 2 - 1 : l->kind == DEPTH_TO_SPACE ? y / 2 : y * l->stride - l->top;
    if (link) {
        int64_t *made = &band->made[link - 1];
        for (*made = most(*made, top); *made < least(top + l->size, l->in.rows); ++*made) make_row(band, link - 1, *made);
    }
    LayerRow row = {.added = row_in(band, &l->added, y), .out = row_in(band, &l->out, y), .end = l->out.pitch};
    if (!l->out.ring) row.first = band->first, row.end = band->end;
    for (int64_t i = 0; i < l->size; i++) row.in[i] = row_in(band, &l->in, top + i);
    band->network->kernels->layer_row(l, &row, y);
}

static void run_chain(const void *work, int64_t number, const Worker *worker) {
    const Network *network = work;
    const Layer *layers = network->layers + network->starts[number];
    const int64_t last = network->starts[number + 1] - network->starts[number] - 1;
    const int64_t rows = layers[last].out.rows, lanes = network->kernels->lanes, vectors = layers[last].out.pitch / lanes;
    const bool by_rows = last || rows >= LARGE_MAP;
    const int64_t tasks = least(worker->threads, by_rows ? rows : groups_of(2, vectors));
    for (int64_t task; next_task(worker, tasks, &task);) {
        Band band = {network, layers, (float *)worker->scratch, 0, vectors * lanes, {0}};
        int64_t y = 0, end = rows;
        if (by_rows) y = rows * task / tasks, end = rows * (task + 1) / tasks;
        else band.first = vectors * task / tasks * lanes, band.end = vectors * (task + 1) / tasks * lanes;
        for (; y < end; y++) make_row(&band, last, y);
    }
}

bool km_run_layers(const Kernels *kernels, int threads, const Layer *layers, const int64_t *starts, int64_t chains,
                   float *memory, float *scratch, int64_t ring_floats) {
    const Network network = {kernels, layers, starts, memory};
    return run_team(run_chain, &network, chains, threads, (char *)scratch, 4 * ring_floats);
}
