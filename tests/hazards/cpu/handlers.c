// Has its own handlers for the signals that profilers like to take, and for ours.
#include "hazard.h"
#include <setjmp.h>
#include <sys/time.h>

static volatile sig_atomic_t received[NSIG];
static sigjmp_buf recovery;
static char alternate[1 << 16];

WORK(in_handler) WORK(afterwards)

static void count(int signal) { received[signal]++; }
static void work(int signal) { in_handler(); }

static void count_with_others_open(int signal) {
    sigset_t mask;
    CHECK(sigprocmask(SIG_BLOCK, NULL, &mask) == 0 && !sigismember(&mask, SIGTERM));
    count(signal);
}

static void recover(int signal) {
    char here;
    CHECK(&here > alternate && &here < alternate + sizeof alternate);
    siglongjmp(recovery, 1);
}

int main(void) {
    handle(SIGPROF, count, SA_RESTART);
    CHECK(setitimer(ITIMER_PROF, &(struct itimerval){{0, 1000}, {0, 1000}}, NULL) == 0);
    while (received[SIGPROF] < 10) spin(1);
    for (int signal = SIGRTMIN; signal <= SIGRTMAX; signal++) handle(signal, count, 0), raise(signal);
    handle(SIGSTKFLT, count_with_others_open, 0);
    raise(SIGSTKFLT);

    CHECK(sigaltstack(&(stack_t){alternate, 0, sizeof alternate}, NULL) == 0);
    handle(SIGSEGV, recover, SA_ONSTACK);
    volatile char *sealed = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (volatile int i = 0; i < 20000; i++)
        if (!sigsetjmp(recovery, 1)) CHECK(*sealed == 1);

    handle(SIGUSR1, work, 0);
    raise(SIGUSR1);
    afterwards();
    CHECK(received[SIGSTKFLT] == 1);
    for (int signal = SIGRTMIN; signal <= SIGRTMAX; signal++) CHECK(received[signal] == 1);
}
