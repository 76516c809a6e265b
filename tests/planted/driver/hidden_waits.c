/* Calls that wait for a kernel without saying so, and calls that look as if they might but do not. */
#include "rig.h"

enum { ROUNDS = 3, SMALL = 4096, LARGE = 128 << 20, LARGE_COPIES = 8 };
#define KERNEL_NS (20 * MS)

static Gpu gpu;
static CUevent event;
static CUdeviceptr device, doomed_device;
static void *pinned, *doomed_pinned;
static char pageable[SMALL];

static void allocate_device(void) { doomed_device = device_memory(4 << 20); }
static void allocate_pinned(void) { doomed_pinned = pinned_memory(SMALL); }

NAMED void free_device(void) { CHECK(cuMemFree_v2(doomed_device)); }
NAMED void free_pinned(void) { CHECK(cuMemFreeHost(doomed_pinned)); }
NAMED void async_to_pageable(void) { CHECK(cuMemcpyDtoHAsync_v2(pageable, device, SMALL, NULL)); }
NAMED void blocking_to_host(void) { CHECK(cuMemcpyDtoH_v2(pageable, device, SMALL)); }
NAMED void blocking_to_device(void) { CHECK(cuMemcpyHtoD_v2(device, pinned, SMALL)); }

NAMED void poll_stream(void) {
    while (cuStreamQuery(NULL) == CUDA_ERROR_NOT_READY) continue;
}

NAMED void poll_event(void) {
    CHECK(cuEventRecord(event, NULL));
    while (cuEventQuery(event) == CUDA_ERROR_NOT_READY) continue;
}

NAMED void wait_for_event(void) {
    CHECK(cuEventRecord(event, NULL));
    CHECK(cuEventSynchronize(event));
}

NAMED void lone_queries(void) {
    for (int i = 0; i < 5; i++) {
        CUresult result = cuStreamQuery(NULL);
        if (result != CUDA_ERROR_NOT_READY) CHECK(result);
        SPIN(MS);
    }
}

NAMED void async_from_pageable(void) { CHECK(cuMemcpyHtoDAsync_v2(device, pageable, SMALL, NULL)); }
NAMED void async_to_pinned(void) { CHECK(cuMemcpyDtoHAsync_v2(pinned, device, SMALL, NULL)); }
NAMED void blocking_on_device(void) { CHECK(cuMemcpyDtoD_v2(device + SMALL, device, SMALL)); }

typedef struct {
    const char *name;
    void (*call)(void), (*prepare)(void);
    int waits;
} Call;

#define WAITS(call, prepare) {#call, call, prepare, 1}
#define RETURNS(call) {#call, call, NULL, 0}

static const Call calls[] = {
    WAITS(free_device, allocate_device),
    WAITS(free_pinned, allocate_pinned),
    WAITS(async_to_pageable, NULL),
    WAITS(blocking_to_host, NULL),
    WAITS(blocking_to_device, NULL),
    WAITS(poll_stream, NULL),
    WAITS(poll_event, NULL),
    WAITS(wait_for_event, NULL),
    RETURNS(lone_queries),
    RETURNS(async_from_pageable),
    RETURNS(async_to_pinned),
    RETURNS(blocking_on_device),
};

NAMED Span launch(CUfunction kernel) { return RUN(kernel, KERNEL_NS, NULL, 0); }

/* Returns the time that the call waited. Only calls that wait are put behind kernel_a. */
static uint64_t play(const Call *call) {
    uint64_t waiting = 0;
    int outlasted = 0, rounds = call->waits ? ROUNDS : 1;
    for (int round = 0; round < rounds; round++) {
        if (call->prepare) call->prepare();
        Span kernel = launch(call->waits ? gpu.a : gpu.b);
        Span inside = TIMED(call->call());
        outlasted += length(inside) > KERNEL_NS / 4;
        waiting += call->waits ? waited(inside, kernel) : 0;
        CHECK(cuCtxSynchronize());
    }
    REQUIRE(!call->waits || outlasted > 0, "%s did not wait for the kernel on this driver", call->name);
    if (call->waits) expect_time("cpu_idle", waiting, waiting, "function=%s", call->name);
    else expect_exact("cpu_idle", 0, "function=%s", call->name);
    return waiting;
}

NAMED void copy_alone(void) { CHECK(cuMemcpyDtoH_v2(pinned, device, LARGE)); }

int main(void) {
    gpu = open_device(0);
    event = new_event();
    device = device_memory(LARGE);
    pinned = pinned_memory(LARGE);
    warm_up(&gpu);
    /* The driver sets up its staging buffers at the first copy in each direction. */
    CHECK(cuMemcpyHtoD_v2(device, pageable, SMALL));
    CHECK(cuMemcpyDtoH_v2(pageable, device, SMALL));
    CHECK(cuMemcpyDtoD_v2(device + SMALL, device, SMALL));

    uint64_t waiting = 0, copying = 0;
    for (size_t i = 0; i < sizeof calls / sizeof *calls; i++) waiting += play(&calls[i]);
    expect_time("cpu_idle_cause", waiting, waiting, "function=launch,operation=kernel_a");

    /* With nothing ahead of it, a blocking copy waits on itself. */
    for (int i = 0; i < LARGE_COPIES; i++) copying += length(TIMED(copy_alone()));
    expect_time("cpu_idle", copying, copying, "function=copy_alone");
    expect_time("cpu_idle_cause", copying, copying, "function=copy_alone,operation=memcpy DtoH");
    return exit_status;
}
