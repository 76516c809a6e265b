/* What the CUDA hazards share. Whatever they print, expectations apart, must be the same with and without whyidle. */
#ifndef WHYIDLE_GPU_HAZARD_H
#define WHYIDLE_GPU_HAZARD_H

#define _GNU_SOURCE
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include "../../planted/driver/rig.h"

#define SECOND (1000 * MS)
#define MB (UINT64_C(1) << 20)

/* Far longer than any hazard waits for it, yet a real GPU comes free by itself. */
#define HUNG_NS (20 * SECOND)

enum { BATCH = 20 };
#define BATCH_KERNEL_NS (500 * US)

/* Prints a call's result, whatever it is. */
#define SHOW(call) printf("%s: %d\n", #call, call)

static inline void nap(uint64_t ns) { usleep(ns / US); }

static inline pthread_t start_thread(void *(*body)(void *), void *argument) {
    pthread_t thread;
    if (pthread_create(&thread, NULL, body, argument) == 0) return thread;
    fputs("no thread could be started\n", stderr);
    exit(1);
}

static inline uint64_t resident_bytes(void) {
    uint64_t pages = 0;
    FILE *statm = fopen("/proc/self/statm", "r");
    REQUIRE(statm && fscanf(statm, "%*u %" SCNu64, &pages) == 1, "cannot read /proc/self/statm");
    if (statm) fclose(statm);
    return pages * sysconf(_SC_PAGESIZE);
}

/* By every process, so a program that asks needs the GPU to itself. */
static inline uint64_t device_bytes_used(void) {
    size_t available, total;
    CHECK(cuMemGetInfo_v2(&available, &total));
    return total - available;
}

static inline void require_flat(const char *what, uint64_t before, uint64_t after, uint64_t slack) {
    fprintf(stderr, "%s went from %" PRIu64 " to %" PRIu64 " MB\n", what, before / MB, after / MB);
    REQUIRE(after <= before + slack, "%s grew by more than %" PRIu64 " MB", what, slack / MB);
}

#define LAUNCH_BATCH(kernel, stream) \
    for (int batch_turn_ = 0; batch_turn_ < BATCH; batch_turn_++) LAUNCH(kernel, BATCH_KERNEL_NS, stream)

NAMED __attribute__((unused)) void run_batch(CUfunction kernel, CUstream stream) {
    LAUNCH_BATCH(kernel, stream);
    CHECK(cuStreamSynchronize(stream));
}

/* That many batches ran one after another since `began`. The bounds on their time hold on a loaded or shared machine. */
static inline void expect_batches(const char *kernel, uint64_t batches, uint64_t began) {
    expect_exact("gpu_ops", batches * BATCH, "operation=%s", kernel);
    expect_at_least("gpu_time", batches * BATCH * BATCH_KERNEL_NS / 2, "operation=%s", kernel);
    expect_at_most("gpu_time", 2 * (now_ns() - began), "operation=%s", kernel);
}

#endif
