/* An ordinary program, for the hazards that lie in its surroundings. */
#include "hazard.h"

enum { BYTES = 4096 };

int main(void) {
    Gpu gpu = open_device(0);
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    CUdeviceptr device = device_memory(BYTES);
    static char sent[BYTES] = "there and back", received[BYTES];
    uint64_t began = now_ns();

    CHECK(cuMemcpyHtoD_v2(device, sent, BYTES));
    run_batch(gpu.a, stream);
    CHECK(cuMemcpyDtoH_v2(received, device, BYTES));
    puts(received);

    expect_batches("kernel_a", 1, began);
    expect_exact("gpu_ops", BATCH + 2, TOTAL);
    expect_exact("h_to_d_bytes", BYTES, TOTAL);
    expect_exact("d_to_h_bytes", BYTES, TOTAL);
    return exit_status;
}
