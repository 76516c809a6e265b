/* A runtime copy and the driver calls beneath it count once. */
#include <string.h>

#include "../copies.h"
#include "runtime.h"

enum { SIZE = 1 << 20, PITCH = 512, ROWS = 16, WIDTH = 100, HEIGHT = 7, DEPTH = 3 };
enum { AREA = WIDTH * HEIGHT, VOLUME = AREA * DEPTH };

__device__ char symbol[4096];

static cudaStream_t stream;
static char *device, *other_device, *pinned, pageable[SIZE], other_pageable[SIZE];

NAMED void copies() {
    memset(pageable, 7, 1001);
    COPY(H_TO_D, 1001, cudaMemcpy(device, pageable, 1001, cudaMemcpyHostToDevice));
    COPY(D_TO_D, 1002, cudaMemcpy(other_device, device, 1002, cudaMemcpyDeviceToDevice));
    COPY(D_TO_H, 1003, cudaMemcpy(other_pageable, other_device, 1003, cudaMemcpyDeviceToHost));
    REQUIRE(other_pageable[1000] == 7, "the data did not come back");
    COPY(H_TO_D, 1004, cudaMemcpyAsync(device, pinned, 1004, cudaMemcpyHostToDevice, stream));
    COPY(H_TO_D + UVA, 1005, cudaMemcpy(device, pageable, 1005, cudaMemcpyDefault));
    COPY(D_TO_H + UVA, 1006, cudaMemcpyAsync(pinned, device, 1006, cudaMemcpyDefault, stream));
    COPY(H_TO_D, 1007, cudaMemcpyToSymbol(symbol, pageable, 1007));
    COPY(D_TO_H, 1008, cudaMemcpyFromSymbol(pageable, symbol, 1008));
    COPY(D_TO_D, 1009, cudaMemcpyPeer(other_device, 0, device, 0, 1009));
    COPY(H_TO_D, AREA, cudaMemcpy2D(device, PITCH, pageable, PITCH, WIDTH, HEIGHT, cudaMemcpyHostToDevice));

    cudaMemcpy3DParms box = {};
    box.srcPtr = make_cudaPitchedPtr(device, PITCH, WIDTH, ROWS);
    box.dstPtr = make_cudaPitchedPtr(pinned, PITCH, WIDTH, ROWS);
    box.extent = make_cudaExtent(WIDTH, HEIGHT, DEPTH);
    box.kind = cudaMemcpyDeviceToHost;
    COPY(D_TO_H, VOLUME, cudaMemcpy3DAsync(&box, stream));
    expect_exact("gpu_ops", 11, "function=copies");
}

#ifdef SHARED_CUDART
/* Only a shared runtime can be interposed, and the driver alone cannot tell these. */
NAMED void host_to_host() {
    COPY(H_TO_H, 2001, cudaMemcpy(other_pageable, pageable, 2001, cudaMemcpyHostToHost));
    COPY(H_TO_H, 2002, cudaMemcpyAsync(pinned, pageable, 2002, cudaMemcpyHostToHost, stream));
    COPY(H_TO_H + UVA, 2003, cudaMemcpy(other_pageable, pageable, 2003, cudaMemcpyDefault));
    COPY(H_TO_H, AREA, cudaMemcpy2D(other_pageable, PITCH, pageable, PITCH, WIDTH, HEIGHT, cudaMemcpyHostToHost));
}
#endif

NAMED void no_bytes() {
    CHECK(cudaMemset(device, 1, 3001));
    CHECK(cudaMemsetAsync(device, 2, 3002, stream));
    CHECK(cudaMemset2D(device, PITCH, 3, WIDTH, HEIGHT));
    REQUIRE(cudaMemcpy(nullptr, pinned, 3003, cudaMemcpyHostToDevice) != cudaSuccess, "a copy to null did not fail");
    expect_exact("gpu_ops", 3, "function=no_bytes");
}

int main() {
    CHECK(cudaStreamCreate(&stream));
    CHECK(cudaMalloc(&device, SIZE));
    CHECK(cudaMalloc(&other_device, SIZE));
    CHECK(cudaMallocHost(&pinned, SIZE));
    copies();
#ifdef SHARED_CUDART
    host_to_host();
#endif
    no_bytes();
    CHECK(cudaDeviceSynchronize());
    expect_no_other_bytes();
    return exit_status;
}
