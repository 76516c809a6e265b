/* A preloaded library that stands in front of the driver, and finds it in both of the usual ways. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>

#include "../../include/driver.h"

static int launches, copies;

CUresult cuLaunchKernel(CUfunction kernel, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                        unsigned block_y, unsigned block_z, unsigned shared_bytes, CUstream stream, void **parameters,
                        void **extra) {
    __typeof__(cuLaunchKernel) *next = dlsym(RTLD_NEXT, "cuLaunchKernel");
    launches++;
    return next(kernel, grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_bytes, stream, parameters, extra);
}

CUresult cuMemcpyHtoD_v2(CUdeviceptr to, const void *from, size_t bytes) {
    __typeof__(cuMemcpyHtoD_v2) *real = dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuMemcpyHtoD_v2");
    copies++;
    return real(to, from, bytes);
}

__attribute__((destructor)) static void tell(void) {
    printf("the shim saw %d launches and %d copies\n", launches, copies);
}
