/* The set-up that the driver API programs share. */
#ifndef WHYIDLE_RIG_H
#define WHYIDLE_RIG_H

#include <string.h>

#include "../expect.h"
#include "../span.h"

/* Launches a kernel and yields when it will run, if what it follows ends at `after`. */
#define RUN(kernel, ns, stream, after) \
    ({                                 \
        LAUNCH(kernel, ns, stream);    \
        queued(ns, after);             \
    })

typedef struct {
    CUcontext context;
    CUfunction a, b, c, d;
} Gpu;

static inline Gpu open_device(int ordinal) {
    Gpu gpu = {.context = gpu_open(ordinal)};
    gpu.a = gpu_kernel("kernel_a");
    gpu.b = gpu_kernel("kernel_b");
    gpu.c = gpu_kernel("kernel_c");
    gpu.d = gpu_kernel("kernel_d");
    return gpu;
}

static inline CUstream new_stream(unsigned flags) {
    CUstream stream;
    CHECK(cuStreamCreate(&stream, flags));
    return stream;
}

static inline CUevent new_event(void) {
    CUevent event;
    CHECK(cuEventCreate(&event, CU_EVENT_DISABLE_TIMING));
    return event;
}

static inline CUdeviceptr device_memory(size_t bytes) {
    CUdeviceptr memory;
    CHECK(cuMemAlloc_v2(&memory, bytes));
    return memory;
}

static inline void *pinned_memory(size_t bytes) {
    void *memory;
    CHECK(cuMemAllocHost_v2(&memory, bytes));
    memset(memory, 0, bytes);
    return memory;
}

/* Runs each kernel once, as a first launch is slow, and returns when the device fell idle.
 * The device's span opens here, so all other set-up comes first. */
NAMED __attribute__((unused)) uint64_t warm_up(const Gpu *gpu) {
    CUfunction kernels[] = {gpu->a, gpu->b, gpu->c, gpu->d};
    for (int i = 0; i < 4; i++) LAUNCH(kernels[i], 100 * US, NULL);
    CHECK(cuCtxSynchronize());
    return now_ns();
}

#endif
