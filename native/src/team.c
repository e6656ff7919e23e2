/* An operation is over when its tasks are done, not when every thread has come by. So on a busy machine nobody waits
 * for a thread that the system has not yet started, or has put aside between two tasks.
 */
#include "team.h"

#include <stdlib.h>

#ifdef _WIN32
#define WIN32_LEAN_AND_MEAN
#define NOGDI /* It has a FIXED of its own. */
#include <windows.h>
#else
#include <pthread.h>
#include <sched.h>
#include <time.h>
#endif

#define CLAIMED (1 << 30) /* All of an operation's tasks are. */
#define SPINS 1000        /* Before a thread gives way: the one that it waits for may need its core. */
#define YIELDS 500        /* Before it naps: by now, the system has put that one aside. Windows's naps are too long. */
#define NAP 20000         /* Nanoseconds */

/* A late helper may outlive the call, but then finds every operation claimed and touches only this. */
typedef struct {
    Operation *operation;
    const void *work;
    int64_t count;
    int threads;
    char *scratch;
    size_t scratch_size;
    atomic_int joined, holders;
    struct {
        atomic_int tickets, busy; /* `busy` counts the threads at work, and has the flag CLAIMED. */
        char apart[ALIGNMENT - 2 * sizeof(atomic_int)];
    } each[];
} Team;

static void wait_for(atomic_int *busy) {
    for (unsigned spins = 0; atomic_load(busy) != CLAIMED; spins++) {
#if defined(_WIN32)
        if (spins > SPINS) SwitchToThread();
#else
        if (spins > SPINS + YIELDS) nanosleep(&(struct timespec){0, NAP}, NULL);
        else if (spins > SPINS) sched_yield();
#endif
#if defined(__x86_64__)
        __builtin_ia32_pause();
#elif defined(__aarch64__)
        __asm__ volatile("yield");
#endif
    }
}

static void take_part(Team *team) {
    const int thread = atomic_fetch_add(&team->joined, 1);
    for (int64_t number = 0; number < team->count; number++) {
        atomic_int *busy = &team->each[number].busy;
        int seen = atomic_load(busy);
        while (!(seen & CLAIMED) && !atomic_compare_exchange_weak(busy, &seen, seen + 1)) {}
        if (!(seen & CLAIMED)) {
            const Worker worker = {team->threads, &team->each[number].tickets, team->scratch + thread * team->scratch_size};
            team->operation(team->work, number, &worker);
            atomic_fetch_or(busy, CLAIMED);
            atomic_fetch_sub(busy, 1);
        }
        wait_for(busy);
    }
    if (atomic_fetch_sub(&team->holders, 1) == 1) free(team);
}

#ifdef _WIN32
static DWORD WINAPI help(void *team) { return take_part(team), 0; }

static bool start_helper(Team *team) {
    const HANDLE thread = CreateThread(NULL, 0, help, team, 0, NULL);
    if (thread) CloseHandle(thread);
    return thread;
}
#else
static void *help(void *team) { return take_part(team), NULL; }

static bool start_helper(Team *team) {
    pthread_t thread;
    if (pthread_create(&thread, NULL, help, team)) return false;
    return pthread_detach(thread), true;
}
#endif

bool run_team(Operation *operation, const void *work, int64_t count, int threads, char *scratch, size_t scratch_size) {
    Team *team = calloc(1, sizeof *team + count * sizeof *team->each);
    if (!team) return false;
    *team = (Team){operation, work, count, threads, scratch, scratch_size, 0, threads};
    for (int helper = 1; helper < threads; helper++) {
        if (!start_helper(team)) atomic_fetch_sub(&team->holders, 1); /* The others take its tasks. */
    }
    take_part(team);
    return true;
}
