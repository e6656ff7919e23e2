/* Plans one block of memory for values that are each needed for a while. */
#pragma once

#include "kernels.h"

/* Also in engine/cpu/maps.py. */
typedef struct {
    int64_t size, first, last; /* Its bytes, and the first and last operation that use it. */
    int64_t offset, above;     /* Filled in: its aligned place, and the next lease up while it was in use. */
} Lease;

/* The leases come in the order of `first`. Returns the size of the block. */
KM_API int64_t km_plan_memory(Lease *leases, int64_t count);
