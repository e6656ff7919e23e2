/* What the native library offers for convolutional networks. */
#pragma once

#include "kernels.h"

/* `starts` has each chain's first layer, and the end of the last. Each thread gets `ring_floats` of `scratch`. False if
 * memory is short. */
KM_API bool km_run_layers(const Kernels *, int threads, const Layer *layers, const int64_t *starts, int64_t chains,
                          float *memory, float *scratch, int64_t ring_floats);
