/* Launches faster than the GPU works, until it is killed. Prints its process id, then the time after each launch. */
#include "hazard.h"

int main(int argc, char **argv) {
    uint64_t kernel_ns = argc > 1 ? strtoull(argv[1], NULL, 10) : 50 * MS;
    setlinebuf(stdout);
    printf("%d\n", getpid());
    Gpu gpu = open_device(0);
    for (uint64_t end = now_ns() + HUNG_NS; now_ns() < end; nap(kernel_ns / 5)) {
        LAUNCH(gpu.a, kernel_ns, NULL);
        printf("%" PRIu64 "\n", now_ns());
    }
    return 1;
}
