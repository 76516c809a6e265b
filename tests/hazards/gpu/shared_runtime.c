/* Copies of each kind through a shared runtime. Each has a bit of its own in the totals. */
#include "hazard.h"

#include "../../include/runtime.h"

int main(void) {
    static char pageable[2][1024];
    char *device, *pinned;
    CHECK(cudaMalloc((void **)&device, 2048));
    CHECK(cudaMallocHost((void **)&pinned, 1024));
    CHECK(cudaMemcpy(device, pageable[0], 1, cudaMemcpyHostToDevice));
    CHECK(cudaMemcpyAsync(device, pinned, 2, cudaMemcpyDefault, NULL));
    CHECK(cudaMemcpy(pageable[0], device, 4, cudaMemcpyDeviceToHost));
    CHECK(cudaMemcpyAsync(pinned, device, 8, cudaMemcpyDeviceToHost, NULL));
    CHECK(cudaMemcpy(device + 1024, device, 16, cudaMemcpyDeviceToDevice));
    CHECK(cudaMemcpy(pageable[1], pageable[0], 32, cudaMemcpyHostToHost));
    CHECK(cudaMemcpyAsync(pageable[1], pinned, 64, cudaMemcpyHostToHost, NULL));
    CHECK(cudaMemcpy(pageable[1], pageable[0], 128, cudaMemcpyDefault));
    SHOW(cudaMemcpy(pageable[1], pageable[0], 256, 99));
    CHECK(cudaDeviceSynchronize());
}
