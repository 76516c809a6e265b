/* Every kind of copy, each on a line of its own. Rows and slices are padded, and padding is not copied. */
#include <string.h>

#include "../copies.h"
#include "rig.h"

enum { SIZE = 1 << 20, PITCH = 512, ROWS = 16, WIDTH = 100, HEIGHT = 7, DEPTH = 3 };
enum { AREA = WIDTH * HEIGHT, VOLUME = AREA * DEPTH };
enum { HOST = CU_MEMORYTYPE_HOST, DEVICE = CU_MEMORYTYPE_DEVICE, UNIFIED = CU_MEMORYTYPE_UNIFIED };

static CUcontext context;
static CUstream stream;
static CUdeviceptr device, other_device;
static char *pinned, *other_pinned, pageable[SIZE];

#define AT(pointer) ((CUdeviceptr)(pointer))

/* The driver reads the host or the device field, as the type says. */
#define RECTANGLE(to_type, to, from_type, from)                                                                  \
    .dstMemoryType = to_type, .dstHost = (void *)(to), .dstDevice = AT(to), .dstPitch = PITCH,                   \
    .srcMemoryType = from_type, .srcHost = (void *)(from), .srcDevice = AT(from), .srcPitch = PITCH,             \
    .WidthInBytes = WIDTH, .Height = HEIGHT
#define SLICES .dstHeight = ROWS, .srcHeight = ROWS, .Depth = DEPTH
#define PLANE(...) (&(CUDA_MEMCPY2D){RECTANGLE(__VA_ARGS__)})
#define BOX(...) (&(CUDA_MEMCPY3D){RECTANGLE(__VA_ARGS__), SLICES})

NAMED void linear(void) {
    memset(pageable, 7, 1001);
    COPY(H_TO_D, 1001, cuMemcpyHtoD_v2(device, pageable, 1001));
    COPY(D_TO_D, 1002, cuMemcpyDtoD_v2(other_device, device, 1002));
    COPY(D_TO_H, 1003, cuMemcpyDtoH_v2(pinned, other_device, 1003));
    REQUIRE(pinned[1000] == 7, "the data did not come back");
    COPY(H_TO_D, SIZE, cuMemcpyHtoDAsync_v2(device, pageable, SIZE, stream));
    COPY(D_TO_D, 1005, cuMemcpyDtoDAsync_v2(other_device, device, 1005, stream));
    COPY(D_TO_H, 1006, cuMemcpyDtoHAsync_v2(pinned, device, 1006, stream));
    COPY(D_TO_H, 1007, cuMemcpyDtoHAsync_v2(pageable, device, 1007, stream));
    expect_exact("gpu_ops", 7, "function=linear");
    expect_exact("d_to_h_bytes", 1007, "function=linear,operation=memcpy DtoH (pageable)");
}

NAMED void unified(void) {
    COPY(H_TO_D + UVA, 2001, cuMemcpy(device, AT(pageable), 2001));
    COPY(D_TO_H + UVA, 2002, cuMemcpy(AT(pinned), device, 2002));
    COPY(D_TO_D + UVA, 2003, cuMemcpy(other_device + 64, device + 64, 2003));
    COPY(H_TO_H + UVA, 2004, cuMemcpy(AT(pinned), AT(pageable), 2004));
    COPY(H_TO_D + UVA, 2005, cuMemcpyAsync(device, AT(pinned), 2005, stream));
    COPY(D_TO_H + UVA, 2006, cuMemcpyAsync(AT(pageable), device, 2006, stream));
    COPY(H_TO_H + UVA, 2007, cuMemcpyAsync(AT(other_pinned), AT(pinned), 2007, stream));
}

NAMED void planes(void) {
    COPY(H_TO_D, AREA, cuMemcpy2D_v2(PLANE(DEVICE, device, HOST, pageable)));
    COPY(H_TO_H, AREA, cuMemcpy2D_v2(PLANE(HOST, other_pinned, HOST, pinned)));
    COPY(D_TO_D, AREA, cuMemcpy2DUnaligned_v2(PLANE(DEVICE, other_device, DEVICE, device)));
    COPY(D_TO_H, AREA, cuMemcpy2DAsync_v2(PLANE(HOST, pinned, DEVICE, device), stream));
    COPY(D_TO_H + UVA, AREA, cuMemcpy2D_v2(PLANE(UNIFIED, pinned, UNIFIED, device)));
}

NAMED void boxes(void) {
    COPY(H_TO_D, VOLUME, cuMemcpy3D_v2(BOX(DEVICE, device, HOST, pageable)));
    COPY(D_TO_H, VOLUME, cuMemcpy3DAsync_v2(BOX(HOST, pinned, DEVICE, device), stream));
    COPY(D_TO_D + UVA, VOLUME, cuMemcpy3D_v2(BOX(UNIFIED, other_device, UNIFIED, device)));
}

NAMED void arrays(void) {
    CUarray array, other;
    CUDA_ARRAY_DESCRIPTOR shape = {4096, 0, CU_AD_FORMAT_UNSIGNED_INT8, 1};
    CHECK(cuArrayCreate_v2(&array, &shape));
    CHECK(cuArrayCreate_v2(&other, &shape));
    COPY(H_TO_D, 3001, cuMemcpyHtoA_v2(array, 0, pageable, 3001));
    COPY(D_TO_H, 3002, cuMemcpyAtoH_v2(pageable, array, 0, 3002));
    COPY(D_TO_D, 3003, cuMemcpyDtoA_v2(array, 0, device, 3003));
    COPY(D_TO_D, 3004, cuMemcpyAtoD_v2(device, array, 0, 3004));
    COPY(D_TO_D, 3005, cuMemcpyAtoA_v2(other, 0, array, 0, 3005));
    COPY(H_TO_D, 3006, cuMemcpyHtoAAsync_v2(array, 0, pinned, 3006, stream));
    COPY(D_TO_H, 3007, cuMemcpyAtoHAsync_v2(pinned, array, 0, 3007, stream));
}

/* To a second device where there is one, and otherwise to a second context. */
NAMED void peers(void) {
    int count;
    CUdevice last;
    CUcontext peer;
    CHECK(cuDeviceGetCount(&count));
    CHECK(cuDeviceGet(&last, count - 1));
    CHECK(cuCtxCreate_v2(&peer, 0, last));
    CUdeviceptr far = device_memory(SIZE);
    CHECK(cuCtxSetCurrent(context));
    CUDA_MEMCPY3D_PEER box = {RECTANGLE(DEVICE, far, DEVICE, device), SLICES, .dstContext = peer, .srcContext = context};
    COPY(D_TO_D, 4001, cuMemcpyPeer(far, peer, device, context, 4001));
    COPY(D_TO_D, 4002, cuMemcpyPeerAsync(device, context, far, peer, 4002, stream));
    COPY(D_TO_D, VOLUME, cuMemcpy3DPeer(&box));
    COPY(D_TO_D, VOLUME, cuMemcpy3DPeerAsync(&box, stream));
}

/* A batch names no directions. */
NAMED void batches(void) {
    CUdeviceptr to[] = {device, device + 8192, AT(other_pinned)}, from[] = {AT(pinned), AT(pinned), other_device};
    size_t bytes[] = {5001, 5002, 5003}, first = 0;
    CUmemcpyAttributes order = {.srcAccessOrder = CU_MEMCPY_SRC_ACCESS_ORDER_STREAM};
    COPY(H_TO_D + UVA, 10003, cuMemcpyBatchAsync_v2(to, from, bytes, 2, &order, &first, 1, stream));
    COPY(D_TO_H + UVA, 5003, cuMemcpyBatchAsync_v2(to + 2, from + 2, bytes + 2, 1, &order, &first, 1, stream));

    CUDA_MEMCPY3D_BATCH_OP box = {
        .src = {CU_MEMCPY_OPERAND_TYPE_POINTER, .op.ptr = {.ptr = AT(pinned), PITCH, ROWS}},
        .dst = {CU_MEMCPY_OPERAND_TYPE_POINTER, .op.ptr = {.ptr = device, PITCH, ROWS}},
        .extent = {WIDTH, HEIGHT, DEPTH},
        .srcAccessOrder = CU_MEMCPY_SRC_ACCESS_ORDER_STREAM,
    };
    COPY(H_TO_D + UVA, VOLUME, cuMemcpy3DBatchAsync_v2(1, &box, 0, stream));
}

NAMED void failures(void) {
    REQUIRE(cuMemcpyHtoD_v2(0, pinned, 6001) == CUDA_ERROR_INVALID_VALUE, "a copy to null did not fail");
    REQUIRE(cuMemcpyDtoHAsync_v2(pinned, 0, 6002, stream) == CUDA_ERROR_INVALID_VALUE, "a copy from null did not fail");
    expect_exact("gpu_ops", 0, "function=failures");
}

NAMED void memsets(void) {
    CHECK(cuMemsetD8_v2(device, 1, 1000));
    CHECK(cuMemsetD16_v2(device, 2, 1000));
    CHECK(cuMemsetD32_v2(device, 3, 1000));
    CHECK(cuMemsetD2D8_v2(device, PITCH, 4, WIDTH, HEIGHT));
    CHECK(cuMemsetD2D16_v2(device, PITCH, 5, WIDTH, HEIGHT));
    CHECK(cuMemsetD2D32_v2(device, PITCH, 6, WIDTH, HEIGHT));
    CHECK(cuMemsetD8Async(device, 7, 1000, stream));
    CHECK(cuMemsetD16Async(device, 8, 1000, stream));
    CHECK(cuMemsetD32Async(device, 9, 1000, stream));
    CHECK(cuMemsetD2D8Async(device, PITCH, 10, WIDTH, HEIGHT, stream));
    CHECK(cuMemsetD2D16Async(device, PITCH, 11, WIDTH, HEIGHT, stream));
    CHECK(cuMemsetD2D32Async(device, PITCH, 12, WIDTH, HEIGHT, stream));
    expect_exact("gpu_ops", 12, "function=memsets,operation=memset");
}

int main(void) {
    Gpu gpu = open_device(0);
    context = gpu.context;
    stream = new_stream(CU_STREAM_DEFAULT);
    device = device_memory(SIZE);
    other_device = device_memory(SIZE);
    pinned = pinned_memory(SIZE);
    other_pinned = pinned_memory(SIZE);
    warm_up(&gpu);
    void (*const groups[])(void) = {linear, unified, planes, boxes, arrays, memsets, failures, batches, peers};
    for (size_t i = 0; i < sizeof groups / sizeof *groups; i++) {
        groups[i]();
        CHECK(cuCtxSynchronize());
    }
    expect_no_other_bytes();
    return exit_status;
}
