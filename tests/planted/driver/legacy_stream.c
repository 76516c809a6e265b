/* The legacy stream is ordered both ways with blocking streams, and not at all with the others. */
#include "rig.h"

enum { ROUNDS = 15 };
static Gpu gpu;
static CUstream blocking, apart;

/* Runs A on `first`, and waits for B on `second`, while C runs on a stream apart. */
NAMED void play(CUstream first, CUstream second, const char *name, Span (*launch)(CUfunction, CUstream, uint64_t)) {
    uint64_t by_a = 0, by_b = 0;
    for (int round = 0; round < ROUNDS; round++) {
        launch(gpu.c, apart, 0);
        Span a = launch(gpu.a, first, 0), b = launch(gpu.b, second, a.to);
        Span wait = TIMED(CHECK(cuStreamSynchronize(second)));
        by_a += overlap(wait, a);
        by_b += overlap(wait, b);
    }
    expect_time("cpu_idle_cause", by_a, by_a + by_b, "function=%s,operation=kernel_a", name);
    expect_time("cpu_idle_cause", by_b, by_a + by_b, "function=%s,operation=kernel_b", name);
    expect_exact("cpu_idle_cause", 0, "function=%s,operation=kernel_c", name);
}

/* Two copies, so that the profile tells the two orders apart. */
NAMED Span legacy_last(CUfunction kernel, CUstream on, uint64_t after) { return RUN(kernel, 5 * MS, on, after); }
NAMED Span legacy_first(CUfunction kernel, CUstream on, uint64_t after) { return RUN(kernel, 5 * MS, on, after); }

int main(void) {
    gpu = open_device(0);
    blocking = new_stream(CU_STREAM_DEFAULT);
    apart = new_stream(CU_STREAM_NON_BLOCKING);
    warm_up(&gpu);
    play(blocking, NULL, "legacy_last", legacy_last);
    play(CU_STREAM_LEGACY, blocking, "legacy_first", legacy_first);
    return exit_status;
}
