/* A host function between two kernels holds up both the stream and the thread that waits, but is not device time. */
#include "rig.h"

enum { ROUNDS = 20 };
#define KERNEL_NS (4 * MS)

static Gpu gpu;
static CUstream stream;

NAMED void on_host(void *end) {
    SPIN(15 * MS);
    *(uint64_t *)end = now_ns();
}

NAMED Span submit(uint64_t *host_end) {
    Span before = RUN(gpu.a, KERNEL_NS, stream, 0);
    CHECK(cuLaunchHostFunc(stream, on_host, host_end));
    LAUNCH(gpu.b, KERNEL_NS, stream);
    return before;
}

NAMED void synchronize(void) { CHECK(cuStreamSynchronize(stream)); }

int main(void) {
    uint64_t waiting = 0, held = 0, by_a = 0, by_host = 0;
    gpu = open_device(0);
    stream = new_stream(CU_STREAM_NON_BLOCKING);
    warm_up(&gpu);
    for (int round = 0; round < ROUNDS; round++) {
        uint64_t host_end = 0;
        Span before = submit(&host_end), wait = TIMED(synchronize()), host = span(before.to, host_end);
        waiting += waited(wait, span(host_end, host_end + KERNEL_NS));
        held += length(host);
        by_a += overlap(wait, before);
        by_host += overlap(wait, host);
    }
    uint64_t busy = ROUNDS * 2 * KERNEL_NS;
    expect_time("busy_ns", busy, busy, "device=0");
    expect_exact("gpu_time", 0, "operation=host function");
    expect_time("cpu_idle", waiting, waiting, "function=synchronize");
    expect_time("cpu_idle_cause", by_a, waiting, "function=submit,operation=kernel_a");
    expect_time("cpu_idle_cause", by_host, waiting, "function=submit,operation=host function");
    expect_time("cpu_idle_cause", waiting - by_a - by_host, waiting, "function=submit,operation=kernel_b");
    expect_time("gpu_idle_cause", held, held, "function=submit,operation=host function");
    return exit_status;
}
