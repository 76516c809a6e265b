/* A mock training loop that leaves the GPU idle 40% of the time. scripts/demo profiles it.
 *
 * A hot-spot profile points at update_statistics, which costs nothing: the GPU is busy meanwhile.
 * The loss is in read_batch and decode_batch, because a needless synchronize keeps them from
 * overlapping with the previous step. Pass --no-sync to leave it out and compare. */
#include <string.h>
#include <unistd.h>

/* Stand-ins for real work: these kernels, like SPIN on the CPU, just take the time they are given. */
#define GPU_PTX GPU_PTX_HEADER GPU_TIMED_KERNEL("forward") GPU_TIMED_KERNEL("backward")
#include "../tests/include/gpu.h"

enum { STEPS = 100, MS = 1000000 };

static char batch[64 * 1024];

static void read_batch(void) {
    usleep(3000); /* A slow disk: no CPU time at all. */
}

static void decode_batch(void) {
    SPIN(5 * MS);
}

static void update_statistics(void) {
    SPIN(7 * MS);
}

int main(int argc, char **argv) {
    int synchronize = argc == 1;
    if (!synchronize && (argc > 2 || strcmp(argv[1], "--no-sync") != 0)) {
        fprintf(stderr, "usage: %s [--no-sync]\n", argv[0]);
        return 2;
    }

    gpu_open(0);
    CUfunction forward = gpu_kernel("forward"), backward = gpu_kernel("backward");
    CUstream stream;
    CUdeviceptr input;
    CHECK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    CHECK(cuMemAlloc_v2(&input, sizeof batch));

    uint64_t start = now_ns();
    for (int step = 0; step < STEPS; step++) {
        read_batch();
        decode_batch();
        CHECK(cuMemcpyHtoDAsync_v2(input, batch, sizeof batch, stream));
        LAUNCH(forward, 3 * MS, stream);
        LAUNCH(backward, 9 * MS, stream);
        update_statistics();
        if (synchronize) CHECK(cuStreamSynchronize(stream)); /* Nothing needs the result yet. */
    }
    CHECK(cuStreamSynchronize(stream));
    printf("%d steps, %.1f ms each\n", STEPS, (double)(now_ns() - start) / STEPS / MS);
}
