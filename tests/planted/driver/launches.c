/* Each way to reach the driver and launch a kernel is seen once, at its own line. */
#include <dlfcn.h>

#include "rig.h"

static uint64_t kernel_ns = 100 * US;
static void *parameters[] = {&kernel_ns};
static int launches;

#define ONCE(kernel, ...) \
    (CHECK(__VA_ARGS__), launches++, expect_exact("gpu_ops", 1, "operation=" kernel ",line=%d", __LINE__))

typedef __typeof__(cuLaunchKernel) *Launch;

static Launch from_driver(uint64_t flags) {
    void *function;
    CHECK(cuGetProcAddress_v2("cuLaunchKernel", &function, 12000, flags, NULL));
    return (Launch)function;
}

NAMED void launch(const Gpu *gpu, CUstream stream) {
    CUlaunchConfig config = {1, 1, 1, 1, 1, 1, .hStream = stream};
    ONCE("kernel_a", cuLaunchKernel(gpu->a, 1, 1, 1, 1, 1, 1, 0, stream, parameters, NULL));
    ONCE("kernel_b", cuLaunchKernelEx(&config, gpu->b, parameters, NULL));
    ONCE("kernel_c", cuLaunchCooperativeKernel(gpu->c, 1, 1, 1, 1, 1, 1, 0, stream, parameters));

    Launch by_name = (Launch)dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuLaunchKernel");
    Launch legacy = from_driver(CU_GET_PROC_ADDRESS_LEGACY_STREAM);
    Launch per_thread = from_driver(CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM);
    ONCE("kernel_a", by_name(gpu->a, 1, 1, 1, 1, 1, 1, 0, NULL, parameters, NULL));
    ONCE("kernel_b", legacy(gpu->b, 1, 1, 1, 1, 1, 1, 0, NULL, parameters, NULL));
    ONCE("kernel_c", per_thread(gpu->c, 1, 1, 1, 1, 1, 1, 0, NULL, parameters, NULL));

    /* A library's kernel belongs to no context, and is launched as if it were a function. */
    CUlibrary library;
    CUkernel kernel;
    CHECK(cuLibraryLoadData(&library, GPU_PTX, NULL, NULL, 0, NULL, NULL, 0));
    CHECK(cuLibraryGetKernel(&kernel, library, "kernel_d"));
    ONCE("kernel_d", cuLaunchKernel((CUfunction)kernel, 1, 1, 1, 1, 1, 1, 0, stream, parameters, NULL));

    CUresult empty_grid = cuLaunchKernel(gpu->a, 0, 1, 1, 1, 1, 1, 0, stream, parameters, NULL);
    REQUIRE(empty_grid == CUDA_ERROR_INVALID_VALUE, "a launch of no blocks gave %d", empty_grid);
    expect_exact("gpu_ops", launches, "function=launch");
}

int main(void) {
    Gpu gpu = open_device(0);
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    warm_up(&gpu);
    launch(&gpu, stream);
    CHECK(cuCtxSynchronize());
    return exit_status;
}
