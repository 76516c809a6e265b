/* Jacobi iteration on a periodic grid, with a test for convergence now and then. */
#include <initializer_list>
#include <utility>

#include "../../tests/planted/runtime/runtime.h"
#include "serve.h"

enum { SIDE = 8192, PITCH = SIDE + 2, BLOCK_X = 128, BLOCK_Y = 4, SWEEPS_PER_TEST = 20 };

static float *grid, *next;
static int *unsettled;

__global__ void heat_middle(float *cells) { cells[SIDE / 2 * PITCH + SIDE / 2] = 1e6f; }

__global__ void wrap_edges(float *cells) {
    int i = 1 + blockIdx.x * blockDim.x + threadIdx.x;
    cells[i] = cells[SIDE * PITCH + i];
    cells[(SIDE + 1) * PITCH + i] = cells[PITCH + i];
    cells[i * PITCH] = cells[i * PITCH + SIDE];
    cells[i * PITCH + SIDE + 1] = cells[i * PITCH + 1];
}

__device__ int own_cell() {
    return (1 + blockIdx.y * BLOCK_Y + threadIdx.y) * PITCH + 1 + blockIdx.x * BLOCK_X + threadIdx.x;
}

__global__ void sweep(const float *from, float *to) {
    int i = own_cell();
    to[i] = 0.25f * (from[i - 1] + from[i + 1] + from[i - PITCH] + from[i + PITCH]);
}

__global__ void find_change(const float *before, const float *after, int *found) {
    if (fabsf(after[own_cell()] - before[own_cell()]) > 1e-3f) *found = 1;
}

static void solve(long sweeps) {
    const dim3 blocks(SIDE / BLOCK_X, SIDE / BLOCK_Y), threads(BLOCK_X, BLOCK_Y);
    for (long done = 1; done <= sweeps; done++) {
        wrap_edges<<<SIDE / BLOCK_X, BLOCK_X>>>(grid);
        sweep<<<blocks, threads>>>(grid, next);
        std::swap(grid, next);
        if (done % SWEEPS_PER_TEST) continue;
        int found;
        CHECK(cudaMemsetAsync(unsettled, 0, sizeof found));
        find_change<<<blocks, threads>>>(next, grid, unsettled);
        CHECK(cudaMemcpy(&found, unsettled, sizeof found, cudaMemcpyDeviceToHost));
        if (!found) heat_middle<<<1, 1>>>(grid);
    }
    CHECK(cudaGetLastError());
    CHECK(cudaDeviceSynchronize());
}

int main(int argc, char **argv) {
    for (float **cells : {&grid, &next}) {
        CHECK(cudaMalloc(cells, sizeof(float) * PITCH * PITCH));
        CHECK(cudaMemset(*cells, 0, sizeof(float) * PITCH * PITCH));
    }
    CHECK(cudaMalloc(&unsettled, sizeof *unsettled));
    const Loop loops[] = {{"solve", solve}, {nullptr, nullptr}};
    return serve(argc, argv, loops, [] { solve(1); });
}
