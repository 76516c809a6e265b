/* Under CUDA_LAUNCH_BLOCKING=1 the wait moves into the launch, and the stream is idle afterwards. */
#include "hazard.h"

NAMED int launch(CUfunction kernel, CUstream stream) {
    LAUNCH(kernel, 5 * MS, stream);
    return cuStreamQuery(stream) == CUDA_SUCCESS;
}

int main(void) {
    Gpu gpu = open_device(0);
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    int idle = 0;
    for (int i = 0; i < BATCH; i++) idle += launch(gpu.a, stream);
    printf("the stream was idle after %d launches\n", idle);
    REQUIRE(idle == BATCH, "launches do not block");

    expect_exact("gpu_ops", BATCH, "function=launch,operation=kernel_a");
    expect_at_least("gpu_time", BATCH * 5 * MS / 2, "operation=kernel_a");
    expect_at_least("cpu_idle", BATCH * 5 * MS / 2, "function=launch,call=cuLaunchKernel");
    expect_at_least("cpu_idle_cause", BATCH * 5 * MS / 2, "operation=kernel_a");
    return exit_status;
}
