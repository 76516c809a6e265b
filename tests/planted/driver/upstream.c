/* The feeder waits on a queue for a worker, which reads (asleep) and decodes. The worker tidies up only while the
 * GPU is busy, and a spare worker never gets a job. */
#include <pthread.h>
#include <semaphore.h>

#include "rig.h"

enum { ROUNDS = 55 };
static sem_t wanted, ready, finished;
static uint64_t reading, decoding;

#define TAKE(semaphore) REQUIRE(sem_wait(semaphore) == 0, "a wait on a semaphore was interrupted")

NAMED void read_file(void) {
    struct timespec pause = {0, (long)dithered(6 * MS)};
    REQUIRE(nanosleep(&pause, NULL) == 0, "the sleep was interrupted");
}

NAMED void decode(void) { SPIN(dithered(11 * MS)); }
NAMED void tidy(void) { SPIN(3 * MS); }
NAMED void next_batch(void) { TAKE(&ready); }

NAMED void *worker(void *unused) {
    for (int round = 0; round < ROUNDS; round++) {
        TAKE(&wanted);
        reading += length(TIMED(read_file()));
        decoding += length(TIMED(decode()));
        sem_post(&ready);
        tidy();
    }
    return unused;
}

NAMED void *spare_worker(void *unused) {
    TAKE(&finished);
    return unused;
}

int main(void) {
    pthread_t busy, spare;
    uint64_t idle = 0, blocked = 0;
    Gpu gpu = open_device(0);
    if (sem_init(&wanted, 0, 0) || sem_init(&ready, 0, 0) || sem_init(&finished, 0, 0)) return 1;
    if (pthread_create(&busy, NULL, worker, NULL) || pthread_create(&spare, NULL, spare_worker, NULL)) return 1;
    uint64_t drained = warm_up(&gpu);
    for (int round = 0; round < ROUNDS; round++) {
        blocked += length(TIMED(sem_post(&wanted), next_batch()));
        Span kernel = RUN(gpu.a, 4 * MS, NULL, 0);
        CHECK(cuCtxSynchronize());
        idle += kernel.from - drained;
        drained = kernel.to;
    }
    sem_post(&finished);
    pthread_join(busy, NULL);
    pthread_join(spare, NULL);

    expect_time("gpu_idle_cause", idle, idle, TOTAL);
    expect_share("gpu_idle_cause", blocked, idle, "function=next_batch");
    expect_exact("gpu_idle_cause", 0, "function=decode");
    expect_share("gpu_idle_upstream", reading, blocked, "function=read_file");
    expect_share("gpu_idle_upstream", decoding, blocked, "function=decode");
    expect_share("gpu_idle_upstream", 0, blocked, "function=tidy");
    expect_exact("gpu_idle_upstream", 0, "function=spare_worker");
    return exit_status;
}
