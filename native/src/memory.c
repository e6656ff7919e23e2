#include "memory.h"

#define NONE -1

/* Each takes the lowest gap that holds it, since low addresses are the likeliest to be in the cache still. */
int64_t km_plan_memory(Lease *leases, int64_t count) {
    int64_t lowest = NONE, size = 0;
    for (Lease *new = leases; new < leases + count; new++) {
        int64_t *link = &lowest;
        new->offset = 0;
        while (*link != NONE) {
            Lease *old = leases + *link;
            if (old->last < new->first) *link = old->above;
            else if (old->offset >= new->offset + new->size) break;
            else new->offset = round_up(old->offset + old->size, ALIGNMENT), link = &old->above;
        }
        new->above = *link, *link = new - leases;
        size = most(size, new->offset + new->size);
    }
    return size;
}
