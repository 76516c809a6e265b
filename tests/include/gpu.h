/* Helpers for small programs with known timings, on a real driver or the simulated one.
 * What takes time is a macro, so that a profile shows the caller's line and not this file. */
#ifndef WHYIDLE_GPU_H
#define WHYIDLE_GPU_H

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "driver.h"

/* Exits, naming the call and the error, unless a driver call succeeds. */
#define CHECK(call) gpu_check((call), #call, __FILE__, __LINE__)

/* Queues one of the kernels below, to run for `ns` nanoseconds. */
#define LAUNCH(function, ns, stream)                                                            \
    do {                                                                                        \
        uint64_t launch_ns_ = (ns);                                                             \
        void *launch_parameters_[] = {&launch_ns_};                                             \
        CHECK(cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, stream, launch_parameters_, NULL)); \
    } while (0)

/* Burns CPU until `ns` nanoseconds of wall time have passed. */
#define SPIN(ns)                                                                               \
    do {                                                                                       \
        struct timespec spin_now_;                                                             \
        clock_gettime(CLOCK_MONOTONIC, &spin_now_);                                            \
        uint64_t spin_end_ = TIMESPEC_NS(spin_now_) + (uint64_t)(ns);                          \
        while (TIMESPEC_NS(spin_now_) < spin_end_) {                                           \
            for (int spin_turn_ = 0; spin_turn_ < 500; spin_turn_++) __asm__ __volatile__(""); \
            clock_gettime(CLOCK_MONOTONIC, &spin_now_);                                        \
        }                                                                                      \
    } while (0)

#define TIMESPEC_NS(time) ((uint64_t)(time).tv_sec * 1000000000u + (uint64_t)(time).tv_nsec)

/* PTX for a kernel that runs for as many nanoseconds as its one parameter says. */
#define GPU_TIMED_KERNEL(name)                     \
    ".visible .entry " name "(.param .u64 ns) {\n" \
    "  .reg .u64 %end, %now;\n"                    \
    "  .reg .pred %early;\n"                       \
    "  mov.u64 %now, %globaltimer;\n"              \
    "  ld.param.u64 %end, [ns];\n"                 \
    "  add.u64 %end, %end, %now;\n"                \
    "again:\n"                                     \
    "  mov.u64 %now, %globaltimer;\n"              \
    "  setp.lt.u64 %early, %now, %end;\n"          \
    "  @%early bra again;\n"                       \
    "  ret;\n"                                     \
    "}\n"

/* Old enough for any driver to compile, for any GPU. */
#define GPU_PTX_HEADER ".version 6.0\n.target sm_50\n.address_size 64\n"

/* Define GPU_PTX before including this file to have kernels with other names. */
#ifndef GPU_PTX
#define GPU_PTX                                                              \
    GPU_PTX_HEADER GPU_TIMED_KERNEL("kernel_a") GPU_TIMED_KERNEL("kernel_b") \
    GPU_TIMED_KERNEL("kernel_c") GPU_TIMED_KERNEL("kernel_d")
#endif

static __thread CUmodule gpu_module;

static inline uint64_t now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return TIMESPEC_NS(now);
}

static inline void gpu_check(CUresult result, const char *call, const char *file, int line) {
    if (result == CUDA_SUCCESS) return;
    const char *name = NULL;
    cuGetErrorName(result, &name);
    fprintf(stderr, "%s:%d: %s: %s (%d)\n", file, line, call, name ? name : "unknown error", result);
    exit(1);
}

/* Loads the kernels into the current context. */
static inline void gpu_load(void) {
    CHECK(cuModuleLoadData(&gpu_module, GPU_PTX));
}

/* Makes a device's primary context current on this thread, and loads the kernels into it. */
static inline CUcontext gpu_open(int ordinal) {
    CUdevice device;
    CUcontext context;
    CHECK(cuInit(0));
    CHECK(cuDeviceGet(&device, ordinal));
    CHECK(cuDevicePrimaryCtxRetain(&context, device));
    CHECK(cuCtxSetCurrent(context));
    gpu_load();
    return context;
}

/* A kernel of this thread's latest gpu_open or gpu_load. Any thread in that context may launch it. */
static inline CUfunction gpu_kernel(const char *name) {
    CUfunction function;
    CHECK(cuModuleGetFunction(&function, gpu_module, name));
    return function;
}

#endif
