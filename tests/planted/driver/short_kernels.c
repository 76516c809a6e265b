/* Kernels of 100 us, the shortest that both clocks must time well: on an idle stream, then back to back. */
#include "rig.h"

enum { LAUNCHES = 500 };
#define KERNEL_NS (100 * US)

static Gpu gpu;

NAMED void one_by_one(void) {
    for (int i = 0; i < LAUNCHES; i++) {
        LAUNCH(gpu.a, KERNEL_NS, NULL);
        CHECK(cuCtxSynchronize());
    }
}

NAMED void back_to_back(void) {
    for (int i = 0; i < LAUNCHES; i++) LAUNCH(gpu.b, KERNEL_NS, NULL);
    CHECK(cuCtxSynchronize());
}

int main(void) {
    gpu = open_device(0);
    warm_up(&gpu);
    one_by_one();
    back_to_back();
    uint64_t each = LAUNCHES * KERNEL_NS;
    expect_time("gpu_time", each, each, "function=one_by_one");
    expect_time("gpu_time", each, each, "function=back_to_back");
    return exit_status;
}
