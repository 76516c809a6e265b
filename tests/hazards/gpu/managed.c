/* Managed memory moves back and forth with no copy to show for it. */
#include "hazard.h"

#define BYTES (4 * MB)

enum { ROUNDS = 3 };

int main(void) {
    Gpu gpu = open_device(0);
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    CUdeviceptr managed;
    CHECK(cuMemAllocManaged(&managed, BYTES, CU_MEM_ATTACH_GLOBAL));
    unsigned char *bytes = (unsigned char *)managed;
    uint64_t began = now_ns();

    for (int round = 1; round <= ROUNDS; round++) {
        memset(bytes, 0, BYTES);
        CHECK(cuMemsetD8Async(managed, round, BYTES, stream));
        run_batch(gpu.a, stream);
        uint64_t sum = 0;
        for (uint64_t i = 0; i < BYTES; i++) sum += bytes[i];
        printf("round %d adds up to %" PRIu64 "\n", round, sum);
    }

    expect_batches("kernel_a", ROUNDS, began);
    expect_exact("gpu_ops", ROUNDS, "operation=memset");
    return exit_status;
}
