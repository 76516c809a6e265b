/* Under CUDA_LAUNCH_BLOCKING=1, a call that lasts for seconds while its own kernel keeps the GPU busy. */
#include "hazard.h"

int main(void) {
    Gpu gpu = open_device(0);
    LAUNCH(gpu.b, 5 * MS, NULL);
    LAUNCH(gpu.a, 2500ull * MS, NULL);
    LAUNCH(gpu.b, 5 * MS, NULL);
    return exit_status;
}
