/* Gaps of a tenth of a sampling period, with two causes, beside hot code that hides behind the kernel.
 * The run is long because a share needs some 700 samples inside gaps to be good to 5%. */
#include "rig.h"

#define RUN_NS (4000 * MS)
#define KERNEL_NS (150 * US)

static Gpu gpu;

NAMED void parse(void) { SPIN(dithered(320 * US)); }
NAMED void pack(void) { SPIN(dithered(80 * US)); }
NAMED Span launch(void) { return RUN(gpu.a, KERNEL_NS, NULL, 0); }
NAMED void hidden(void) { SPIN(110 * US); }
NAMED void synchronize(void) { CHECK(cuCtxSynchronize()); }

int main(void) {
    uint64_t rounds = 0, parsing = 0, packing = 0, hidden_in_gaps = 0, waking = 0;
    gpu = open_device(0);
    uint64_t start = warm_up(&gpu);
    for (; now_ns() < start + RUN_NS; rounds++) {
        parsing += length(TIMED(parse()));
        packing += length(TIMED(pack()));
        Span kernel = launch(), hiding = TIMED(hidden());
        hidden_in_gaps += length(span(kernel.to, hiding.to));
        waking += overlap(TIMED(synchronize()), span(kernel.to, UINT64_MAX));
    }
    uint64_t busy = rounds * KERNEL_NS, idle = now_ns() - start - busy;

    expect_exact("gpu_ops", rounds, "function=launch");
    expect_time("gpu_time", busy, busy, "function=launch");
    expect_time("gpu_idle_cause", idle, idle, TOTAL);
    expect_share("gpu_idle_cause", parsing, idle, "function=parse");
    expect_share("gpu_idle_cause", packing, idle, "function=pack");
    expect_share("gpu_idle_cause", hidden_in_gaps, idle, "function=hidden");
    expect_share("gpu_idle_cause", waking, idle, "function=synchronize");
    return exit_status;
}
