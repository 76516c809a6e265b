/* Forks with CUDA up, work in flight and another thread launching. A child gets a profile, and no CUDA call of ours. */
#include <stdatomic.h>
#include <sys/wait.h>

#include "hazard.h"

enum { EXIT, EXIT_AT_ONCE, EXEC, CALL_CUDA, WAYS };

static Gpu gpu;
static atomic_bool finished;
static uint64_t launched_beside;

NAMED void *launch_beside(void *stream) {
    CHECK(cuCtxSetCurrent(gpu.context));
    for (; !finished; launched_beside++) {
        LAUNCH(gpu.b, 10 * US, stream);
        nap(200 * US);
    }
    return NULL;
}

NAMED void compute_in_child(void) {
    struct timespec used;
    do {
        SPIN(MS);
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    } while (TIMESPEC_NS(used) < 100 * MS);
}

static void be_child(int way) {
    /* The simulated driver complains of each call in a child, and so makes it part of the output. */
    dup2(STDOUT_FILENO, STDERR_FILENO);
    compute_in_child();
    if (way == EXIT) exit(10);
    if (way == EXEC) execlp("sh", "sh", "-c", "exit 11", NULL);
    if (way == CALL_CUDA) {
        SHOW(cuInit(0));
        SHOW(cuCtxSynchronize());
        fflush(stdout);
    }
    _exit(12);
}

int main(void) {
    gpu = open_device(0);
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    uint64_t began = now_ns();
    pthread_t other = start_thread(launch_beside, new_stream(CU_STREAM_NON_BLOCKING));
    for (int way = 0; way < WAYS; way++) {
        LAUNCH_BATCH(gpu.a, stream);
        fflush(stdout);
        int status = -1;
        pid_t child = fork();
        if (child == 0) be_child(way);
        waitpid(child, &status, 0);
        printf("child %d ended with status %#x\n", way, status);
    }
    SHOW(system("exit 13"));
    finished = 1;
    pthread_join(other, NULL);
    run_batch(gpu.a, stream);
    CHECK(cuCtxSynchronize());

    expect_batches("kernel_a", WAYS + 1, began);
    expect_exact("gpu_ops", launched_beside, "function=launch_beside");
    expect_at_least("cpu_time", WAYS * 50 * MS, "function=compute_in_child");
    return exit_status;
}
