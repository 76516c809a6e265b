#include <dlfcn.h>

#include "check.h"

static int finds(const char *name, int version, int flags, const char *symbol) {
    void *function;
    CHECK(cuGetProcAddress_v2(name, &function, version, flags, NULL));
    return function && function == dlsym(dlopen("libcuda.so.1", RTLD_NOW), symbol);
}

int main(void) {
    const int per_thread = CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM;
    assert(finds("cuGetProcAddress", 11030, 0, "cuGetProcAddress"));
    assert(finds("cuGetProcAddress", 13000, 0, "cuGetProcAddress_v2"));
    assert(finds("cuCtxSynchronize", 12080, 0, "cuCtxSynchronize"));
    assert(finds("cuCtxSynchronize", 13000, per_thread, "cuCtxSynchronize_v2"));
    assert(finds("cuMemcpyHtoD", 12000, per_thread, "cuMemcpyHtoD_v2_ptds"));
    assert(finds("cuLaunchKernel", 12000, per_thread, "cuLaunchKernel_ptsz"));
    assert(finds("cuLaunchKernel", 12000, CU_GET_PROC_ADDRESS_LEGACY_STREAM, "cuLaunchKernel"));

    void *function;
    int status;
    CHECK(cuGetProcAddress_v2("cuNothing", &function, 13000, 0, &status));
    assert(!function && status == 1);
    CHECK(cuGetProcAddress_v2("cuMemcpyBatchAsync", &function, 12000, 0, &status));
    assert(!function && status == 2);

    begin();
    CUlibrary library;
    CUkernel unbound;
    CUfunction bound;
    const char *name;
    CHECK(cuLibraryLoadData(&library, GPU_PTX, NULL, NULL, 0, NULL, NULL, 0));
    assert(cuLibraryGetKernel(&unbound, library, "kernel_z") == CUDA_ERROR_NOT_FOUND);
    CHECK(cuLibraryGetKernel(&unbound, library, "kernel_b"));
    LAUNCH((CUfunction)unbound, 0, NULL);
    assert(cuFuncGetName(&name, (CUfunction)unbound) == CUDA_ERROR_INVALID_HANDLE);
    CHECK(cuKernelGetName(&name, unbound));
    assert(strcmp(name, "kernel_b") == 0);
    CHECK(cuKernelGetFunction(&bound, unbound));
    CHECK(cuFuncGetName(&name, bound));
    assert(strcmp(name, "kernel_b") == 0);
}
