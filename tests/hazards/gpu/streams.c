/* 100,000 streams come and go, each with a kernel that may still be running when its stream is destroyed. */
#include "hazard.h"

enum { WAVES = 200, AT_ONCE = 500 };

NAMED void wave(CUfunction kernel) {
    CUstream streams[AT_ONCE];
    for (int i = 0; i < AT_ONCE; i++) {
        streams[i] = new_stream(i % 2 ? CU_STREAM_NON_BLOCKING : CU_STREAM_DEFAULT);
        LAUNCH(kernel, US, streams[i]);
    }
    for (int i = 0; i < AT_ONCE; i++) CHECK(cuStreamDestroy_v2(streams[i]));
    CHECK(cuCtxSynchronize());
}

int main(void) {
    Gpu gpu = open_device(0);
    uint64_t halfway = 0;
    for (int i = 0; i < WAVES; i++) {
        if (i == WAVES / 2) halfway = resident_bytes();
        wave(gpu.a);
    }
    require_flat("resident memory", halfway, resident_bytes(), 64 * MB);
    /* On a loaded machine the event clock may have run out of events by now. It must recover. */
    nap(500 * MS);
    uint64_t began = now_ns();
    run_batch(gpu.b, new_stream(CU_STREAM_DEFAULT));
    printf("%d streams\n", WAVES * AT_ONCE);

    expect_exact("gpu_ops", WAVES * AT_ONCE, "function=wave,operation=kernel_a");
    expect_batches("kernel_b", 1, began);
    return exit_status;
}
