#include <sys/wait.h>

#include "check.h"

int main(void) {
    assert(cuCtxSynchronize() == CUDA_ERROR_NOT_INITIALIZED);
    CUcontext primary = begin(), created, current;
    CUdevice device;
    assert(cuDeviceGet(&device, 2) == CUDA_ERROR_INVALID_DEVICE);

    CHECK(cuCtxCreate_v2(&created, 0, 1));
    CHECK(cuCtxGetDevice(&device));
    CUstream stream = new_stream(0);
    CUevent event = mark(stream);
    CHECK(cuCtxPushCurrent_v2(primary));
    assert(cuEventRecord(event, NULL) == CUDA_ERROR_INVALID_HANDLE);
    CHECK(cuStreamGetCtx(stream, &current));
    assert(device == 1 && current == created);
    CHECK(cuCtxPopCurrent_v2(NULL));
    CHECK(cuCtxDestroy_v2(created));
    CHECK(cuCtxGetCurrent(&current));
    assert(current == primary);
    assert(cuEventQuery(event) == CUDA_ERROR_INVALID_HANDLE && cuStreamQuery(stream) == CUDA_ERROR_INVALID_HANDLE);
    assert(mark(NULL) == event);

    CHECK(cuDevicePrimaryCtxReset_v2(0));
    assert(cuCtxSynchronize() == CUDA_ERROR_CONTEXT_IS_DESTROYED && cuEventQuery(event) == CUDA_ERROR_INVALID_HANDLE);
    assert(gpu_open(0) == primary);
    LAUNCH(gpu_kernel("kernel_a"), 0, NULL);

    int status;
    if (fork() == 0) _exit(cuCtxSynchronize());
    assert(wait(&status) > 0 && WEXITSTATUS(status) == CUDA_ERROR_NOT_INITIALIZED);
    CHECK(cuCtxSynchronize());
}
