/* Launches far more than a ring holds while whyidle's collector is `slow` or `stopped`. Link with -rdynamic. */
#include "hazard.h"

#include <stdatomic.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

enum { LAUNCHES = 40000 };

static atomic_bool hindering;
static _Atomic uint64_t rounds;
static int stops;

static int is_collector(void) {
    char name[16];
    return prctl(PR_GET_NAME, name) == 0 && strcmp(name, "whyidle") == 0;
}

/* The collector reads its own CPU time once a round, holding no lock that a hook needs. */
int clock_gettime(clockid_t clock, struct timespec *time) {
    if (clock == CLOCK_THREAD_CPUTIME_ID && is_collector()) {
        rounds++;
        if (hindering) do nap(50 * MS); while (hindering && stops);
    }
    return syscall(SYS_clock_gettime, clock, time);
}

static void await_rounds(uint64_t count) {
    for (uint64_t enough = rounds + count; rounds < enough;) nap(MS);
}

int main(int argc, char **argv) {
    stops = argc > 1 && strcmp(argv[1], "stopped") == 0;
    Gpu gpu = open_device(0);
    run_batch(gpu.a, NULL);
    hindering = 1;
    nap(100 * MS);
    for (int i = 0; i < LAUNCHES; i++) LAUNCH(gpu.b, US, NULL);
    CHECK(cuCtxSynchronize());
    hindering = 0;
    await_rounds(2);
    run_batch(gpu.c, NULL);
}
