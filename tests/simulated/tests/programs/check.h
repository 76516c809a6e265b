/* What the checks share. None of them depends on how fast the machine is. */
#include <assert.h>
#include <pthread.h>
#include <semaphore.h>
#include <string.h>
#include <unistd.h>

#include "gpu.h"

#define MS 1000000ull
/* Longer than any test may take: a call that wrongly waits for this is ended by the alarm. */
#define HOUR (3600000 * MS)

static CUfunction kernel;
static sem_t gate;

static inline CUcontext begin(void) {
    alarm(120);
    sem_init(&gate, 0, 0);
    CUcontext context = gpu_open(0);
    kernel = gpu_kernel("kernel_a");
    return context;
}

static inline CUstream new_stream(unsigned flags) {
    CUstream stream;
    CHECK(cuStreamCreate(&stream, flags));
    return stream;
}

static inline CUevent mark(CUstream stream) {
    CUevent event;
    CHECK(cuEventCreate(&event, 0));
    CHECK(cuEventRecord(event, stream));
    return event;
}

static inline void wait_at_gate(void *unused) {
    (void)unused;
    sem_wait(&gate);
}

/* Holds a stream until `release`, so that what is queued meanwhile runs back to back. */
static inline CUevent hold(CUstream stream) {
    CHECK(cuLaunchHostFunc(stream, wait_at_gate, NULL));
    return mark(stream);
}

static inline void release(void) {
    SPIN(MS / 10); /* Past the last submission's latency. */
    sem_post(&gate);
    CHECK(cuCtxSynchronize());
}

static inline int is_apart(CUevent start, CUevent end, double milliseconds) {
    float elapsed;
    CHECK(cuEventElapsedTime(&elapsed, start, end));
    return elapsed > milliseconds - 0.01 && elapsed < milliseconds + 0.01;
}

static inline void on_another_thread(void *(*function)(void *), void *argument) {
    pthread_t thread;
    assert(pthread_create(&thread, NULL, function, argument) == 0 && pthread_join(thread, NULL) == 0);
}
