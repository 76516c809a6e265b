/* Culprits so plain that they rank first however loaded the machine is. */
#include "hazard.h"

#include <semaphore.h>

enum { ROUNDS = 3 };
static Gpu gpu;
static CUstream first, second, third;
static CUevent after_a;
static sem_t wanted, ready;

NAMED void read_file(void) { usleep(200000); }
NAMED void next_batch(void) { sem_post(&wanted), sem_wait(&ready); }

NAMED void *loader(void *unused) {
    for (int round = 0; round < ROUNDS; round++) sem_wait(&wanted), read_file(), sem_post(&ready);
    return unused;
}

/* The hottest code, and harmless. */
NAMED void write_log(void) { SPIN(60 * MS); }

/* B waits for A. C runs beside them, and nothing waits for it. */
NAMED void launch(void) {
    LAUNCH(gpu.a, 250 * MS, first);
    CHECK(cuEventRecord(after_a, first));
    CHECK(cuStreamWaitEvent(second, after_a, 0));
    LAUNCH(gpu.b, 20 * MS, second);
    LAUNCH(gpu.c, 240 * MS, third);
}

NAMED void synchronize(void) { CHECK(cuStreamSynchronize(second)); }

int main(void) {
    CHECK(cuInit(0));
    CHECK(cuDevicePrimaryCtxSetFlags_v2(0, CU_CTX_SCHED_BLOCKING_SYNC));
    gpu = open_device(0);
    first = new_stream(CU_STREAM_NON_BLOCKING), second = new_stream(CU_STREAM_NON_BLOCKING);
    third = new_stream(CU_STREAM_NON_BLOCKING);
    after_a = new_event();
    sem_init(&wanted, 0, 0), sem_init(&ready, 0, 0);
    pthread_t thread = start_thread(loader, NULL);
    /* Opens the device's span. */
    LAUNCH(gpu.d, US, first);
    for (int round = 0; round < ROUNDS; round++) {
        next_batch();
        launch();
        write_log();
        synchronize();
    }
    pthread_join(thread, NULL);
    CHECK(cuCtxSynchronize());
}
