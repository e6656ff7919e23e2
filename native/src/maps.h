/* The layers of a convolutional network. engine/cpu/maps.py declares the same, and has checked every shape. */
#pragma once

#include <stdint.h>

#define LARGEST_WINDOW 7

/* Floats [rows, columns, pitch]. A pixel that a layer writes is whole vectors, with zeros after its last channel. */
typedef struct {
    int64_t offset, rows, columns, pitch;
    int64_t ring; /* If not 0, only the last so many rows exist, in the thread's scratch, for the next layer alone. */
} Map;

enum { CONVOLVE, CONVOLVE_EACH, MAX_POOL, DOUBLE, DEPTH_TO_SPACE };

/* out = activation(kind(in) + added). The window of an output pixel starts `top` and `left` before its place. */
typedef struct {
    int64_t kind, size, stride, top, left;
    int64_t channels; /* Of `in` for CONVOLVE, and of `out` for DEPTH_TO_SPACE. */
    int64_t relu6;    /* Of a convolution, before the addition. */
    Map in, added, out; /* `added` may have any pitch, and with 0 there is none. */
    const float *weights; /* [vectors, size, size, channels, lanes] for CONVOLVE, else [vectors, size, size, lanes]. */
    const float *bias;
    const float *slopes; /* The activation, unless NULL: values below 0 are multiplied by these, and then capped. */
    float cap;
} Layer;

/* One row of a layer's work, for the channels from `first` up to `end`, which are whole vectors. */
typedef struct {
    const float *in[LARGEST_WINDOW]; /* NULL above and below the map. */
    const float *added;
    float *out;
    int64_t first, end;
} LayerRow;
