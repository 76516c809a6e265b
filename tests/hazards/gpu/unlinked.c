/* Loads the driver by itself, as frameworks do, and finds its functions by `dlsym` or by `cuGetProcAddress`. */
#include "hazard.h"

#include <dlfcn.h>

static void *driver;
static __typeof__(cuGetProcAddress_v2) *ask_driver;

static void *find(const char *name) {
    void *function = NULL;
    if (!ask_driver) return dlsym(driver, name);
    ask_driver(name, &function, 12000, CU_GET_PROC_ADDRESS_DEFAULT, NULL);
    return function;
}

#define CALL(name, ...) REQUIRE(((__typeof__(name) *)find(#name))(__VA_ARGS__) == CUDA_SUCCESS, #name " failed")

int main(int argc, char **argv) {
    REQUIRE(!dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD), "the driver is loaded already");
    driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
    if (argc > 1 && strcmp(argv[1], "cuGetProcAddress") == 0) {
        ask_driver = dlsym(driver, "cuGetProcAddress_v2");
        ask_driver = find("cuGetProcAddress");
    }
    CUcontext context;
    CUmodule module;
    CUfunction kernel;
    uint64_t ns = 20 * MS;
    CALL(cuInit, 0);
    CALL(cuDevicePrimaryCtxRetain, &context, 0);
    CALL(cuCtxSetCurrent, context);
    CALL(cuModuleLoadData, &module, GPU_PTX);
    CALL(cuModuleGetFunction, &kernel, module, "kernel_a");
    for (int i = 0; i < BATCH; i++) CALL(cuLaunchKernel, kernel, 1, 1, 1, 1, 1, 1, 0, NULL, (void *[]){&ns}, NULL);
    CALL(cuCtxSynchronize);
    return exit_status;
}
