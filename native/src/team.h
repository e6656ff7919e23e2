/* Runs a list of operations on several threads. */
#pragma once

#include "kernels.h"

/* One thread's part in operation `number`. It claims its tasks with next_task, and does nothing without one. */
typedef void Operation(const void *work, int64_t number, const Worker *);

/* Each thread gets `scratch_size` bytes of `scratch`. False if memory is short. */
bool run_team(Operation *, const void *work, int64_t count, int threads, char *scratch, size_t scratch_size);
