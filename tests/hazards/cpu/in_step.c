/* A loop locked to the clock with the sampler's own period: a quarter of it in one function, the rest in another. */
#include <linux/perf_event.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define PERIOD_NS 4000000

static uint64_t read_clock(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000000000ull + now.tv_nsec;
}

static int in_first_quarter(void) {
    for (volatile int turn = 0; turn < 500; turn++) {}
    return read_clock(CLOCK_MONOTONIC) % PERIOD_NS < PERIOD_NS / 4;
}

__attribute__((noipa)) static void quarter(void) {
    while (in_first_quarter()) {}
}

__attribute__((noipa)) static void rest(void) {
    while (!in_first_quarter()) {}
}

int main(void) {
    struct perf_event_attr clock = {
        .type = PERF_TYPE_SOFTWARE, .size = sizeof clock, .config = PERF_COUNT_SW_TASK_CLOCK, .exclude_kernel = 1};
    int allowed = prctl(PR_GET_SECCOMP) == 0 && syscall(SYS_perf_event_open, &clock, 0, -1, -1, 0) >= 0;
    while (read_clock(CLOCK_THREAD_CPUTIME_ID) < 3000000000) {
        quarter();
        rest();
    }
    puts(allowed ? "perf allowed" : "perf denied");
}
