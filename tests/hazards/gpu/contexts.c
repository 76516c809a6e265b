/* Contexts end in each way with work in flight, and the program carries on. Handles and addresses get reused. */
#include "hazard.h"

enum { OWN_CONTEXTS = 2 };

static void leave_work_in_flight(void) {
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    run_batch(gpu_kernel("kernel_a"), stream);
    CUfunction doomed = gpu_kernel("kernel_b");
    LAUNCH_BATCH(doomed, stream);
    LAUNCH_BATCH(doomed, NULL);
}

int main(void) {
    uint64_t began = now_ns();
    gpu_open(0);
    leave_work_in_flight();
    SHOW(cuDevicePrimaryCtxRelease_v2(0));

    gpu_open(0);
    leave_work_in_flight();
    SHOW(cuDevicePrimaryCtxReset_v2(0));

    CUcontext primary = gpu_open(0);
    CUfunction survivor = gpu_kernel("kernel_c");
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    for (int i = 0; i < OWN_CONTEXTS; i++) {
        CUcontext own;
        LAUNCH_BATCH(survivor, stream);
        CHECK(cuCtxCreate_v2(&own, 0, 0));
        gpu_load();
        leave_work_in_flight();
        SHOW(cuCtxDestroy_v2(own));
        CHECK(cuCtxSetCurrent(primary));
    }

    /* This release is not the last, so the context lives on. */
    CHECK(cuDevicePrimaryCtxRetain(&primary, 0));
    SHOW(cuDevicePrimaryCtxRelease_v2(0));
    run_batch(survivor, stream);

    expect_batches("kernel_a", 2 + OWN_CONTEXTS, began);
    expect_exact("gpu_ops", (2 + OWN_CONTEXTS) * 2 * BATCH, "operation=kernel_b");
    expect_at_most("gpu_time", 2 * (now_ns() - began), "operation=kernel_b");
    expect_batches("kernel_c", OWN_CONTEXTS + 1, began);
    return exit_status;
}
