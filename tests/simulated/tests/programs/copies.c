#include "check.h"
#include "runtime.h"

static CUdeviceptr device;
static char *pinned;

static int holds(CUdeviceptr address, const char *expected) {
    char actual[64] = "";
    CHECK(cuMemcpyDtoH_v2(actual, address, strlen(expected)));
    return strcmp(actual, expected) == 0;
}

static void memsets(void) {
    CHECK(cuMemsetD32_v2(device, 0x2e2e2e2e, 16));
    CHECK(cuMemsetD2D16Async(device + 2, 4, 0x7878, 1, 2, NULL));
    assert(holds(device, "..xx..xx...."));
    assert(cuMemsetD8_v2(device + 1, 0, 64) == CUDA_ERROR_INVALID_VALUE);
}

static void shaped_copies(void) {
    CHECK(cuMemsetD8_v2(device, '.', 64));
    CUDA_MEMCPY2D flat = {.srcMemoryType = CU_MEMORYTYPE_HOST, .srcHost = "abcd", .srcPitch = 2, .dstXInBytes = 1,
                          .dstMemoryType = CU_MEMORYTYPE_DEVICE, .dstDevice = device, .dstPitch = 4,
                          .WidthInBytes = 2, .Height = 2};
    CHECK(cuMemcpy2D_v2(&flat));
    assert(holds(device, ".ab..cd."));

    CUarray array;
    CUDA_ARRAY3D_DESCRIPTOR shape = {2, 2, 2, CU_AD_FORMAT_UNSIGNED_INT8, 1, 0};
    CHECK(cuArray3DCreate_v2(&array, &shape));
    CUDA_MEMCPY3D deep = {.srcMemoryType = CU_MEMORYTYPE_HOST, .srcHost = "12-34----56-78-", .srcPitch = 3,
                          .srcHeight = 3, .dstMemoryType = CU_MEMORYTYPE_ARRAY, .dstArray = array,
                          .WidthInBytes = 2, .Height = 2, .Depth = 2};
    CHECK(cuMemcpy3D_v2(&deep));
    CUDA_MEMCPY3D_BATCH_OP item = {.src = {CU_MEMCPY_OPERAND_TYPE_ARRAY, {.array = {.array = array}}},
                                   .dst = {CU_MEMCPY_OPERAND_TYPE_POINTER, {.ptr = {.ptr = device}}},
                                   .extent = {2, 2, 2}};
    CHECK(cuMemcpy3DBatchAsync_v2(1, &item, 0, CU_STREAM_PER_THREAD));
    assert(holds(device, "12345678"));

    CUdeviceptr to[] = {device, device + 4}, from[] = {(CUdeviceptr) "ab", (CUdeviceptr) "cde"};
    size_t bytes[] = {2, 3}, first = 0;
    CUmemcpyAttributes attributes = {.srcAccessOrder = CU_MEMCPY_SRC_ACCESS_ORDER_STREAM};
    CHECK(cuMemcpyBatchAsync_v2(to, from, bytes, 2, &attributes, &first, 1, CU_STREAM_PER_THREAD));
    assert(holds(device, "ab34cde8"));
}

static void bytes_wait_for_host_functions(void) {
    char reused[] = "old";
    hold(NULL);
    CHECK(cuMemcpyHtoDAsync_v2(device, pinned, 3, NULL));
    CHECK(cuMemcpyHtoDAsync_v2(device + 3, reused, 3, NULL));
    strcpy(pinned, "new");
    strcpy(reused, "new");
    release();
    assert(holds(device, "newold"));
}

static void pointers_have_kinds(void) {
    unsigned type = 9, ordinal = 9;
    CHECK(cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, (CUdeviceptr)pinned + 1));
    assert(type == CU_MEMORYTYPE_HOST);
    int attributes[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL};
    void *values[] = {&type, &ordinal};
    CHECK(cuPointerGetAttributes(2, attributes, values, device + 63));
    assert(type == CU_MEMORYTYPE_DEVICE && ordinal == 0);
    CHECK(cuPointerGetAttributes(2, attributes, values, (CUdeviceptr)&type));
    assert(type == 0);
    assert(cuPointerGetAttribute(&type, attributes[0], (CUdeviceptr)&type) == CUDA_ERROR_INVALID_VALUE);
}

static void the_runtime_copies(void) {
    void *memory;
    char back[4] = "";
    CHECK(cudaMalloc(&memory, 3));
    CHECK(cudaMemcpy(pinned, "run", 3, cudaMemcpyHostToHost));
    CHECK(cudaMemcpyAsync(memory, pinned, 3, cudaMemcpyHostToDevice, NULL));
    CHECK(cudaDeviceSynchronize());
    CHECK(cudaMemcpy(back, memory, 3, cudaMemcpyDefault));
    CHECK(cudaFree(memory));
    assert(strcmp(back, "run") == 0);
}

int main(void) {
    CHECK(cudaMallocHost((void **)&pinned, 64));
    begin();
    CHECK(cuMemAlloc_v2(&device, 64));
    memsets();
    shaped_copies();
    bytes_wait_for_host_functions();
    pointers_have_kinds();
    the_runtime_copies();
}
