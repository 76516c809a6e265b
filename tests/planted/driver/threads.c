/* Two threads feed one GPU. First they take turns, and each gap belongs to the thread that ends it.
 * Then they run side by side, and each waits only for its own stream. */
#include <pthread.h>
#include <semaphore.h>

#include "rig.h"

enum { TURNS = 25, ROUNDS = 15 };

typedef struct Feeder {
    const char *prepare_name, *kernel_name;
    void (*prepare)(void);
    CUfunction kernel;
    uint64_t kernel_ns;
    CUstream stream;
    sem_t turn;
    struct Feeder *next;
    uint64_t preparing, waiting;
} Feeder;

static Gpu gpu;
static pthread_barrier_t together;

NAMED void prepare_slowly(void) { SPIN(dithered(13 * MS)); }
NAMED void prepare_quickly(void) { SPIN(dithered(6 * MS)); }

NAMED void take_turns(Feeder *self) {
    for (int turn = 0; turn < TURNS; turn++) {
        REQUIRE(sem_wait(&self->turn) == 0, "a wait on a semaphore was interrupted");
        self->preparing += length(TIMED(self->prepare()));
        LAUNCH(self->kernel, MS, self->stream);
        CHECK(cuStreamSynchronize(self->stream));
        sem_post(&self->next->turn);
    }
}

NAMED void side_by_side(Feeder *self) {
    for (int round = 0; round < ROUNDS; round++) {
        Span kernel = RUN(self->kernel, self->kernel_ns, self->stream, 0);
        self->waiting += waited(TIMED(CHECK(cuStreamSynchronize(self->stream))), kernel);
    }
}

static void *feed(void *feeder) {
    CHECK(cuCtxSetCurrent(gpu.context));
    take_turns(feeder);
    pthread_barrier_wait(&together);
    side_by_side(feeder);
    return NULL;
}

int main(void) {
    gpu = open_device(0);
    Feeder feeders[] = {
        {"prepare_slowly", "kernel_a", prepare_slowly, gpu.a, .kernel_ns = 10 * MS, .next = &feeders[1]},
        {"prepare_quickly", "kernel_b", prepare_quickly, gpu.b, .kernel_ns = 4 * MS, .next = &feeders[0]},
    };
    pthread_t threads[2];
    if (pthread_barrier_init(&together, NULL, 2)) return 1;
    for (int i = 0; i < 2; i++) {
        feeders[i].stream = new_stream(CU_STREAM_NON_BLOCKING);
        if (sem_init(&feeders[i].turn, 0, 0) || pthread_create(&threads[i], NULL, feed, &feeders[i])) return 1;
    }
    warm_up(&gpu);
    sem_post(&feeders[0].turn);
    for (int i = 0; i < 2; i++) pthread_join(threads[i], NULL);

    uint64_t idle = feeders[0].preparing + feeders[1].preparing, waiting = feeders[0].waiting + feeders[1].waiting;
    for (Feeder *feeder = feeders; feeder < feeders + 2; feeder++) {
        expect_exact("gpu_ops", TURNS, "function=take_turns,operation=%s", feeder->kernel_name);
        expect_share("gpu_idle_cause", feeder->preparing, idle, "function=%s", feeder->prepare_name);
        expect_time("cpu_idle_cause", feeder->waiting, waiting, "function=side_by_side,operation=%s",
                    feeder->kernel_name);
    }
    expect_time("cpu_idle", waiting, waiting, "function=side_by_side");
    return exit_status;
}
