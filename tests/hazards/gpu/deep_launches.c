/* One short kernel, launched in a fixed rhythm from two lines that differ only far up a deep stack. */
#include "gpu.h"

enum { ROUNDS = 100000, DEPTH = 30 };

static CUfunction kernel;

__attribute__((noipa)) static void descend(int depth) {
    if (depth == 0) {
        LAUNCH(kernel, 500, NULL);
    } else {
        descend(depth - 1);
    }
    __asm__ __volatile__("");
}

__attribute__((noipa)) static void often(void) {
    descend(DEPTH);
    __asm__ __volatile__("");
}

__attribute__((noipa)) static void seldom(void) {
    descend(DEPTH);
    __asm__ __volatile__("");
}

int main(void) {
    gpu_open(0);
    kernel = gpu_kernel("kernel_a");
    for (int round = 0; round < ROUNDS; round++) {
        often(), often(), often(), seldom();
        SPIN(4000);
    }
    CHECK(cuCtxSynchronize());
}
