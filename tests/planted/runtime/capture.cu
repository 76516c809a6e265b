/* cudaProfilerStart and cudaProfilerStop, which a static runtime shows only through the driver. */
#include "../expect.h"

/* Their header is in a package of its own. */
extern "C" cudaError_t cudaProfilerStart(void);
extern "C" cudaError_t cudaProfilerStop(void);

enum { WINDOWS = 3, LAUNCHES = 10 };

__global__ void nothing() {}

static void launch() {
    for (int i = 0; i < LAUNCHES; i++) nothing<<<1, 1>>>();
    REQUIRE(cudaDeviceSynchronize() == cudaSuccess, "a launch failed");
}

int main() {
    for (int window = 0; window < WINDOWS; window++) {
        launch();
        REQUIRE(cudaProfilerStart() == cudaSuccess, "cudaProfilerStart failed");
        launch();
        REQUIRE(cudaProfilerStop() == cudaSuccess, "cudaProfilerStop failed");
    }
    launch();
    expect_exact("gpu_ops", WINDOWS * LAUNCHES, TOTAL);
    return exit_status;
}
