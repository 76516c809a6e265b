/* With -DENGINE, a stand-in for the two functions of PyTorch's autograd engine that whyidle follows. Without, a
 * program that runs backward passes from two places, on the engine's thread. */
#include <pthread.h>
#include <semaphore.h>

#include "gpu.h"

void execute(int launches)
    __asm__("_ZN5torch8autograd6Engine7executeERKSt6vectorINS0_4EdgeESaIS3_EERKS2_IN2at6TensorESaIS9_EEbbbS7_");
void *thread_init(void *unused) __asm__("_ZN5torch8autograd6Engine11thread_initEiRKSt10shared_ptrINS0_10ReadyQueueEEb");

#ifdef ENGINE
static sem_t asked, done;
static int wanted;

__attribute__((constructor)) static void prepare(void) {
    sem_init(&asked, 0, 0);
    sem_init(&done, 0, 0);
}

void execute(int launches) {
    wanted = launches;
    sem_post(&asked);
    sem_wait(&done);
}

void *thread_init(void *unused) {
    gpu_open(0);
    CUfunction kernel = gpu_kernel("kernel_a");
    while (sem_wait(&asked) == 0 && wanted > 0) {
        for (int launch = 0; launch < wanted; launch++) LAUNCH(kernel, 10000, NULL);
        CHECK(cuCtxSynchronize());
        sem_post(&done);
    }
    sem_post(&done);
    return unused;
}
#else
static void *worker(void *unused) {
    thread_init(unused);
    return NULL;
}

__attribute__((noipa)) static void generator(void) { execute(3); __asm__ __volatile__(""); }
__attribute__((noipa)) static void critic(void) { execute(5); __asm__ __volatile__(""); }

int main(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, worker, NULL);
    for (int step = 0; step < 50; step++) generator(), critic();
    execute(0);
    pthread_join(thread, NULL);
}
#endif
