/* The feeder sleeps through most of each gap, which no sampler of running code would see. */
#include "rig.h"

enum { ROUNDS = 60 };
static Gpu gpu;

NAMED void nap(void) {
    struct timespec pause = {0, (long)dithered(11 * MS)};
    REQUIRE(nanosleep(&pause, NULL) == 0, "the sleep was interrupted");
}

NAMED void prepare(void) { SPIN(dithered(6 * MS)); }

int main(void) {
    uint64_t idle = 0, napping = 0, preparing = 0;
    gpu = open_device(0);
    uint64_t start = warm_up(&gpu), drained = start;
    for (int round = 0; round < ROUNDS; round++) {
        napping += length(TIMED(nap()));
        preparing += length(TIMED(prepare()));
        Span kernel = RUN(gpu.a, 2 * MS, NULL, 0);
        CHECK(cuCtxSynchronize());
        idle += kernel.from - drained;
        drained = kernel.to;
    }
    expect_time("gpu_idle_cause", idle, idle, TOTAL);
    expect_share("gpu_idle_cause", napping, idle, "function=nap");
    expect_share("gpu_idle_cause", preparing, idle, "function=prepare");
    expect_share("wall_time", napping, drained - start, "function=nap");
    expect_share("cpu_time", 0, drained - start, "function=nap");
    return exit_status;
}
