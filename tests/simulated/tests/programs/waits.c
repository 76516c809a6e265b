#include "check.h"

#define WAITS(call)                                 \
    do {                                            \
        LAUNCH(kernel, 20 * MS, stream);            \
        CUevent done = mark(stream);                \
        SPIN(MS / 100); /* The mark's latency. */   \
        call;                                       \
        assert(cuEventQuery(done) == CUDA_SUCCESS); \
    } while (0)

static char pageable[2 << 20];

int main(void) {
    begin();
    CUstream stream = new_stream(0);
    CUdeviceptr device, spare;
    void *pinned, *spare_pinned;
    CHECK(cuMemAlloc_v2(&device, sizeof pageable));
    CHECK(cuMemAlloc_v2(&spare, 1));
    CHECK(cuMemAllocHost_v2(&pinned, sizeof pageable));
    CHECK(cuMemAllocHost_v2(&spare_pinned, 1));

    WAITS(CHECK(cuEventSynchronize(done)));
    WAITS(CHECK(cuStreamSynchronize(stream)));
    WAITS(CHECK(cuMemFree_v2(spare)));
    WAITS(CHECK(cuMemFreeHost(spare_pinned)));
    WAITS(CHECK(cuMemcpyHtoD_v2(device, pinned, 1)));
    WAITS(CHECK(cuMemcpyDtoHAsync_v2(pageable, device, 1, stream)));
    WAITS(CHECK(cuMemcpyHtoDAsync_v2(device, pageable, sizeof pageable, stream)));
    WAITS(for (int i = 0; i < 1020; i++) LAUNCH(kernel, 0, stream));

    CHECK(cuCtxSynchronize());
    LAUNCH(kernel, HOUR, stream);
    for (int i = 0; i < 1000; i++) LAUNCH(kernel, 0, stream);
    CHECK(cuMemAlloc_v2(&spare, 1));
    CHECK(cuMemcpyHtoDAsync_v2(device, pageable, 1 << 20, stream));
    CHECK(cuMemcpyDtoHAsync_v2(pinned, device, sizeof pageable, stream));
    CHECK(cuMemcpyDtoD_v2(spare, device, 1));
    CHECK(cuMemsetD8_v2(device, 0, 1));
    CHECK(cuMemFreeAsync(spare, stream));
    assert(cuStreamQuery(stream) == CUDA_ERROR_NOT_READY);
    CHECK(cuStreamDestroy_v2(stream));
}
