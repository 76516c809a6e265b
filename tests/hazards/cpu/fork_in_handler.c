// Has one thread, and forks in a handler that interrupts the allocator.
#include "hazard.h"
#include <sys/time.h>

static volatile sig_atomic_t forks;

WORK(afterwards)

static void set_alarm(void) { setitimer(ITIMER_REAL, &(struct itimerval){{0, 0}, {0, 500}}, NULL); }

static void fork_and_wait(int signal) {
    pid_t child = fork();
    if (child == 0) _exit(0);
    CHECK(status_of(child) == 0);
    if (++forks < 20) set_alarm();
}

int main(void) {
    handle(SIGALRM, fork_and_wait, 0);
    set_alarm();
    while (forks < 20) {
        void *volatile block = malloc(5000);
        free(block);
    }
    afterwards();
}
