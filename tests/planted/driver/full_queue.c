/* More launches than the driver will queue: the later ones wait for a slot, and no longer. */
#include "rig.h"

enum { LAUNCHES = 1500 };
#define HEAD_NS (150 * MS)
#define KERNEL_NS (400 * US)

static Gpu gpu;

NAMED Span launch_head(void) { return RUN(gpu.a, HEAD_NS, NULL, 0); }
NAMED void launch_more(void) { LAUNCH(gpu.b, KERNEL_NS, NULL); }
NAMED void drain(void) { CHECK(cuCtxSynchronize()); }

int main(void) {
    gpu = open_device(0);
    warm_up(&gpu);
    Span head = launch_head();
    uint64_t blocked = 0, behind_head = 0;
    for (int i = 0; i < LAUNCHES; i++) {
        Span call = TIMED(launch_more());
        if (length(call) < KERNEL_NS / 4) continue;
        blocked += length(call);
        behind_head += overlap(call, head);
    }
    uint64_t draining = length(TIMED(drain()));
    REQUIRE(blocked > HEAD_NS / 2, "%d launches did not fill this driver's queue", LAUNCHES);

    uint64_t all = blocked + draining;
    expect_exact("gpu_ops", LAUNCHES, "function=launch_more");
    expect_time("cpu_idle", blocked, all, "function=launch_more");
    expect_time("cpu_idle", draining, all, "function=drain");
    expect_time("cpu_idle_cause", behind_head, all, "function=launch_head");
    expect_time("cpu_idle_cause", all - behind_head, all, "function=launch_more");
    return exit_status;
}
