/* The process ends while a kernel hangs: by `return`, `_exit`, `exit` from another `thread`, or a `kill`. */
#include <signal.h>

#include "hazard.h"

enum { STATUS = 7 };

/* A kill may lose the last two seconds. */
#define KILLED_AFTER (4 * SECOND)

static void *exit_soon(void *unused) {
    (void)unused;
    nap(300 * MS);
    exit(STATUS);
}

static void *kill_later(void *unused) {
    nap(KILLED_AFTER);
    kill(getpid(), SIGKILL);
    return unused;
}

NAMED void hang(CUfunction kernel, CUstream stream) { LAUNCH(kernel, HUNG_NS, stream); }

/* A driver that is shutting down may end the wait with an error. */
NAMED void await_hung(CUstream stream) {
    fflush(stdout);
    cuStreamSynchronize(stream);
    for (;;) pause();
}

int main(int argc, char **argv) {
    const char *how = argc > 1 ? argv[1] : "return";
    Gpu gpu = open_device(0);
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    uint64_t began = now_ns();
    run_batch(gpu.a, stream);
    expect_batches("kernel_a", 1, began);
    hang(gpu.b, stream);
    /* These never start. */
    LAUNCH_BATCH(gpu.b, stream);
    expect_exact("gpu_ops", 1, "function=hang,operation=kernel_b");
    expect_exact("gpu_ops", 2 * BATCH + 1, TOTAL);
    expect_at_most("gpu_time", HUNG_NS, TOTAL);
    printf("ending by %s\n", how);

    if (strcmp(how, "_exit") == 0) {
        fflush(stdout);
        _exit(STATUS);
    } else if (strcmp(how, "thread") == 0) {
        start_thread(exit_soon, NULL);
        await_hung(stream);
    } else if (strcmp(how, "kill") == 0) {
        expect_at_least("cpu_idle", KILLED_AFTER - 2 * SECOND, "function=await_hung");
        expect_at_least("cpu_idle_cause", KILLED_AFTER - 2 * SECOND, "function=hang,operation=kernel_b");
        start_thread(kill_later, NULL);
        await_hung(stream);
    }
    return STATUS;
}
