/* A (10 ms) and B (4 ms) on two streams, under three kinds of wait. */
#include "rig.h"

enum { ROUNDS = 15 };
static Gpu gpu;
static CUstream first, second;
static CUevent after_a;

typedef struct {
    uint64_t a, b;
} Blame;

/* While both run, each takes half. */
NAMED void wait_for_device(Blame *blame) {
    Span a = RUN(gpu.a, 10 * MS, first, 0), b = RUN(gpu.b, 4 * MS, second, 0);
    Span wait = TIMED(CHECK(cuCtxSynchronize()));
    uint64_t half = overlap(wait, common(a, b)) / 2;
    blame->a += overlap(wait, a) - half;
    blame->b += overlap(wait, b) - half;
}

/* A runs too, but the wait does not depend on it. */
NAMED void wait_for_stream(Blame *blame) {
    Span a = RUN(gpu.a, 10 * MS, first, 0), b = RUN(gpu.b, 4 * MS, second, 0);
    blame->b += waited(TIMED(CHECK(cuStreamSynchronize(second))), b);
    SPIN(length(span(now_ns(), a.to + MS)));
}

NAMED void wait_behind_event(Blame *blame) {
    Span a = RUN(gpu.a, 10 * MS, first, 0);
    CHECK(cuEventRecord(after_a, first));
    CHECK(cuStreamWaitEvent(second, after_a, 0));
    Span b = RUN(gpu.b, 4 * MS, second, a.to);
    Span wait = TIMED(CHECK(cuStreamSynchronize(second)));
    blame->a += overlap(wait, a);
    blame->b += overlap(wait, b);
}

static void play(void (*round)(Blame *), const char *name) {
    Blame blame = {0, 0};
    for (int i = 0; i < ROUNDS; i++) round(&blame);
    CHECK(cuCtxSynchronize());
    uint64_t all = blame.a + blame.b;
    expect_time("cpu_idle", all, all, "function=%s", name);
    expect_time("cpu_idle_cause", blame.a, all, "function=%s,operation=kernel_a", name);
    expect_time("cpu_idle_cause", blame.b, all, "function=%s,operation=kernel_b", name);
    expect_time("gpu_time", ROUNDS * 14 * MS, ROUNDS * 14 * MS, "function=%s", name);
}

int main(void) {
    gpu = open_device(0);
    first = new_stream(CU_STREAM_NON_BLOCKING);
    second = new_stream(CU_STREAM_NON_BLOCKING);
    after_a = new_event();
    warm_up(&gpu);
    play(wait_for_device, "wait_for_device");
    play(wait_for_stream, "wait_for_stream");
    play(wait_behind_event, "wait_behind_event");
    /* Kernels that overlap keep the device busy only once. */
    uint64_t busy = ROUNDS * (10 + 10 + 14) * MS;
    expect_time("busy_ns", busy, busy, "device=0");
    return exit_status;
}
