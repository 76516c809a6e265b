/* The hottest thread feeds no GPU, so it gets none of the blame. */
#include <pthread.h>
#include <stdatomic.h>

#include "rig.h"

enum { ROUNDS = 50 };
static atomic_int finished;
static uint64_t burnt;

NAMED void *burn(void *unused) {
    while (!finished) SPIN(MS);
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    burnt = TIMESPEC_NS(used);
    return unused;
}

NAMED void load(void) { SPIN(dithered(7 * MS)); }

int main(void) {
    pthread_t thread;
    uint64_t idle = 0, loading = 0;
    Gpu gpu = open_device(0);
    if (pthread_create(&thread, NULL, burn, NULL)) return 1;
    uint64_t drained = warm_up(&gpu);
    for (int round = 0; round < ROUNDS; round++) {
        loading += length(TIMED(load()));
        Span kernel = RUN(gpu.a, 2 * MS, NULL, 0);
        CHECK(cuCtxSynchronize());
        idle += kernel.from - drained;
        drained = kernel.to;
    }
    finished = 1;
    pthread_join(thread, NULL);

    expect_share("cpu_time", burnt, burnt, "function=burn");
    expect_time("gpu_idle_cause", idle, idle, TOTAL);
    expect_share("gpu_idle_cause", loading, idle, "function=load");
    expect_exact("gpu_idle_cause", 0, "function=burn");
    /* The feeder never blocks, so nothing is upstream of it. */
    expect_share("gpu_idle_upstream", 0, idle, TOTAL);
    return exit_status;
}
