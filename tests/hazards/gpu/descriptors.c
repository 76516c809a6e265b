/* Closes every descriptor with CUDA up, the driver's among them, and opens its own in their place. */
#include "hazard.h"

enum { FILES = 128 };

static const char CONTENT[] = "the program's own";

int main(void) {
    Gpu gpu = open_device(0);
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    run_batch(gpu.a, stream);
    nap(300 * MS);

    int files[FILES], untouched = 0;
    for (int descriptor = 3; descriptor < 1024; descriptor++) close(descriptor);
    for (int i = 0; i < FILES; i++) {
        files[i] = memfd_create("own", 0);
        REQUIRE(pwrite(files[i], CONTENT, sizeof CONTENT, 0) == sizeof CONTENT, "cannot write file %d", i);
    }
    run_batch(gpu.a, stream);
    /* Past the next save. */
    nap(1200 * MS);
    for (int i = 0; i < FILES; i++) {
        char found[2 * sizeof CONTENT];
        untouched += read(files[i], found, sizeof found) == sizeof CONTENT && strcmp(found, CONTENT) == 0;
    }
    printf("%d files from descriptor %d on are untouched\n", untouched, files[0]);
    REQUIRE(untouched == FILES, "%d files were touched", FILES - untouched);

    expect_exact("gpu_ops", 2 * BATCH, TOTAL);
    expect_at_least("gpu_time", BATCH * BATCH_KERNEL_NS / 2, TOTAL);
    return exit_status;
}
