/* Each round loads, runs A on one device, and then B on another behind an event.
 * Idle time is in device-seconds: both devices sit through the load. */
#include "rig.h"

enum { ROUNDS = 60 };
#define A_NS (6 * MS)
#define B_NS (3 * MS)

static Gpu first, second;
static CUevent after_a;

NAMED void load(void) { SPIN(dithered(10 * MS)); }

NAMED Span launch_first(void) {
    CHECK(cuCtxSetCurrent(first.context));
    Span a = RUN(first.a, A_NS, NULL, 0);
    CHECK(cuEventRecord(after_a, NULL));
    return a;
}

NAMED Span launch_second(Span a) {
    CHECK(cuCtxSetCurrent(second.context));
    CHECK(cuStreamWaitEvent(NULL, after_a, 0));
    return RUN(second.b, B_NS, NULL, a.to);
}

NAMED void synchronize(void) { CHECK(cuStreamSynchronize(NULL)); }

int main(void) {
    int count;
    CHECK(cuInit(0));
    CHECK(cuDeviceGetCount(&count));
    if (count < 2) skip("needs two devices");
    first = open_device(0);
    after_a = new_event();
    second = open_device(1);
    Span b = span(0, warm_up(&second));
    CHECK(cuCtxSetCurrent(first.context));
    Span a = span(0, warm_up(&first)), wait = {0, 0};

    uint64_t idle[2] = {0, 0}, loading = 0, behind_a = 0, idle_in_wait = 0, by_a = 0, by_b = 0;
    for (int round = 0; round < ROUNDS; round++) {
        uint64_t drained[2] = {a.to, b.to};
        loading += length(TIMED(load()));
        a = launch_first();
        b = launch_second(a);
        behind_a += length(span(now_ns(), a.to));
        idle[0] += a.from - drained[0];
        idle[1] += b.from - drained[1];
        for (int device = 0; device < 2; device++) idle_in_wait += overlap(wait, span(drained[device], a.from));
        wait = TIMED(synchronize());
        by_a += overlap(wait, a);
        by_b += overlap(wait, b);
    }
    uint64_t all = idle[0] + idle[1];
    expect_time("busy_ns", ROUNDS * A_NS, ROUNDS * A_NS, "device=0");
    expect_time("busy_ns", ROUNDS * B_NS, ROUNDS * B_NS, "device=1");
    expect_time("idle_ns", idle[0], idle[0], "device=0");
    expect_time("idle_ns", idle[1], idle[1], "device=1");
    expect_share("gpu_idle_cause", 2 * loading, all, "function=load");
    expect_share("gpu_idle_cause", idle_in_wait, all, "function=synchronize");
    expect_time("gpu_idle_cause", behind_a, all, "function=launch_first,operation=kernel_a");
    expect_time("cpu_idle_cause", by_a, by_a + by_b, "function=launch_first");
    expect_time("cpu_idle_cause", by_b, by_a + by_b, "function=launch_second");
    return exit_status;
}
