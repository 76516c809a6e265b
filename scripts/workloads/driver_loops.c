/* Empty launches through the driver API, on a real driver or the simulated one. */
#include "../../tests/include/gpu.h"
#include "serve.h"

enum { PACE_NS = 5000 };

static CUfunction counted, uncounted;

static void wake(void) {
    LAUNCH(uncounted, 0, NULL);
    CHECK(cuCtxSynchronize());
}

static void launch(long operations) {
    for (long i = 0; i < operations; i++) LAUNCH(counted, 0, NULL);
    CHECK(cuCtxSynchronize());
}

static void launch_at_pace(long operations) {
    uint64_t start = now_ns();
    for (long i = 0; i < operations; i++) {
        while (now_ns() < start + i * PACE_NS) continue;
        LAUNCH(counted, 0, NULL);
    }
    CHECK(cuCtxSynchronize());
}

int main(int argc, char **argv) {
    gpu_open(0);
    counted = gpu_kernel("kernel_a");
    uncounted = gpu_kernel("kernel_b");
    const Loop loops[] = {{"launch", launch}, {"paced", launch_at_pace}, {NULL, NULL}};
    return serve(argc, argv, loops, wake);
}
