/* Calls that fail at once, and with `trap`, a kernel whose fault then sticks to the context. */
#define GPU_PTX GPU_PTX_HEADER GPU_TIMED_KERNEL("kernel_a") ".visible .entry faulting() {\n  trap;\n}\n"
#include "hazard.h"

static CUresult launch(CUfunction kernel, unsigned blocks, unsigned threads, CUstream stream) {
    uint64_t ns = US;
    return cuLaunchKernel(kernel, blocks, 1, 1, threads, 1, 1, 0, stream, (void *[]){&ns}, NULL);
}

NAMED void make_mistakes(CUfunction kernel, CUstream stream) {
    char bytes[64] = {0};
    CUdeviceptr memory;
    SHOW(launch(kernel, 0, 1, stream));
    SHOW(launch(kernel, 1, 1 << 20, stream));
    SHOW(launch(NULL, 1, 1, stream));
    SHOW(cuMemcpyHtoD_v2(0, bytes, sizeof bytes));
    SHOW(cuMemsetD8Async(0, 0, sizeof bytes, stream));
    SHOW(cuMemAlloc_v2(&memory, UINT64_C(1) << 50));
    SHOW(cuEventRecord(NULL, stream));
    SHOW(cuEventSynchronize(NULL));
    SHOW(cuGraphLaunch(NULL, stream));
    CUcontext context;
    CHECK(cuCtxPopCurrent_v2(&context));
    SHOW(cuCtxSynchronize());
    CHECK(cuCtxPushCurrent_v2(context));
}

NAMED void fault(CUfunction kernel, CUstream stream) {
    CUdeviceptr memory;
    CUfunction faulting = gpu_kernel("faulting");
    /* Holds the fault back until its launch has returned. */
    LAUNCH(kernel, 200 * MS, stream);
    CHECK(cuLaunchKernel(faulting, 1, 1, 1, 1, 1, 1, 0, stream, NULL, NULL));
    CUresult waited = cuStreamSynchronize(stream);
    SHOW(waited);
    REQUIRE(waited != CUDA_SUCCESS, "the kernel did not fault");
    /* whyidle meets the fault too, when it reads its clock. */
    nap(300 * MS);
    SHOW(launch(kernel, 1, 1, stream));
    SHOW(cuMemAlloc_v2(&memory, 64));
    SHOW(cuCtxSynchronize());
    SHOW(cuDevicePrimaryCtxReset_v2(0));
}

int main(int argc, char **argv) {
    gpu_open(0);
    CUfunction kernel = gpu_kernel("kernel_a");
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    uint64_t began = now_ns();
    run_batch(kernel, stream);
    if (argc > 1 && strcmp(argv[1], "trap") == 0) {
        fault(kernel, stream);
        expect_exact("gpu_ops", BATCH + 2, TOTAL);
        expect_exact("gpu_ops", 1, "function=fault,operation=faulting");
        expect_at_most("gpu_time", 2 * (now_ns() - began), TOTAL);
    } else {
        make_mistakes(kernel, stream);
        run_batch(kernel, stream);
        expect_batches("kernel_a", 2, began);
        expect_exact("gpu_ops", 2 * BATCH, TOTAL);
        expect_exact("h_to_d_bytes", 0, TOTAL);
    }
    return exit_status;
}
