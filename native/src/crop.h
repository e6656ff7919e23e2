/* Cuts a turned square out of a picture. */
#pragma once

#include "kernels.h"

/* Also in engine/cpu/crop.py. */
typedef struct {
    const uint8_t *pixels; /* RGB, with strides in bytes. */
    int64_t rows, columns, row_stride, column_stride;
    double centre[2], across[2], down[2]; /* The square's, in pixels. */
    int64_t size, repeat_edges;
    const float *levels; /* What each of the 256 values of a colour becomes. */
    float *out;          /* [size, size, 3] */
} Crop;

/* False if memory is short. */
KM_API bool km_crop(const Crop *, int threads);
