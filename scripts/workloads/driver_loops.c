/* Empty launches through the driver API, on a real driver or the simulated one. */
#include "../../tests/include/gpu.h"
#include "serve.h"

static CUfunction counted, uncounted;

static void wake(void) {
    LAUNCH(uncounted, 0, NULL);
    CHECK(cuCtxSynchronize());
}

static void launch(long operations) {
    for (long i = 0; i < operations; i++) LAUNCH(counted, 0, NULL);
    CHECK(cuCtxSynchronize());
}

int main(int argc, char **argv) {
    gpu_open(0);
    counted = gpu_kernel("kernel_a");
    uncounted = gpu_kernel("kernel_b");
    const Loop loops[] = {{"launch", launch}, {NULL, NULL}};
    return serve(argc, argv, loops, wake);
}
