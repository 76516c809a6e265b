/* Each kind of launch is charged to the line that made it, not to the stubs that nvcc generates beneath it. */
#include "runtime.h"

#define ONCE(kernel) expect_exact("gpu_ops", 1, "function=launch,operation=" kernel ",line=%d", __LINE__ - 1)

__global__ void add(int *sum, int amount) { atomicAdd(sum, amount); }

namespace maths {
template <int Factor> __global__ void scale(int *sum) { *sum *= Factor; }
}

NAMED void launch(int *sum, cudaStream_t stream) {
    int amount = 100;
    void *arguments[] = {&sum, &amount};
    cudaLaunchConfig_t config = {dim3(1), dim3(1), 0, stream, nullptr, 0};

    add<<<2, 3>>>(sum, 1);
    ONCE("add");
    CHECK(cudaDeviceSynchronize());
    maths::scale<7><<<1, 1, 0, stream>>>(sum);
    ONCE("maths::scale<7>");
    CHECK(cudaLaunchKernel((void *)add, 1, 1, arguments, 0, stream));
    ONCE("add");
    CHECK(cudaLaunchCooperativeKernel((void *)add, 2, 1, arguments, 0, stream));
    ONCE("add");
    CHECK(cudaLaunchKernelEx(&config, add, sum, 1000));
    ONCE("add");

    add<<<1, 4096>>>(sum, 1);
    REQUIRE(cudaGetLastError() != cudaSuccess, "a block of 4096 threads was launched");
    expect_exact("gpu_ops", 5, "function=launch");
}

NAMED void replay(int *sum, cudaStream_t stream) {
    cudaGraph_t graph;
    cudaGraphExec_t ready;
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    for (int i = 0; i < 2; i++) add<<<1, 1, 0, stream>>>(sum, 10000);
    CHECK(cudaStreamEndCapture(stream, &graph));
    CHECK(cudaGraphInstantiate(&ready, graph));
    for (int i = 0; i < 3; i++) CHECK(cudaGraphLaunch(ready, stream));
    expect_exact("gpu_ops", 3, "function=replay,operation=graph,line=%d", __LINE__ - 1);
    expect_exact("gpu_ops", 3, "function=replay");
}

int main() {
    int *sum, result;
    cudaStream_t stream;
    CHECK(cudaStreamCreate(&stream));
    CHECK(cudaMalloc(&sum, sizeof *sum));
    CHECK(cudaMemset(sum, 0, sizeof *sum));
    launch(sum, stream);
    replay(sum, stream);
    CHECK(cudaDeviceSynchronize());
    CHECK(cudaMemcpy(&result, sum, sizeof result, cudaMemcpyDeviceToHost));
    REQUIRE(result == 6 * 7 + 100 + 200 + 1000 + 60000, "the kernels computed %d", result);
    return exit_status;
}
