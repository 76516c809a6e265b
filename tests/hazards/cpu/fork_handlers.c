// Its atfork handlers use the loader, and run even when a signal handler forks.
#include "hazard.h"

static volatile int prepared;

static void prepare(void) {
    CHECK(dlclose(dlopen("libm.so.6", RTLD_NOW)) == 0);
    prepared++;
}

static void fork_and_wait(int signal) {
    pid_t child = fork();
    if (child == 0) _exit(0);
    CHECK(status_of(child) == 0);
}

int main(void) {
    pthread_atfork(prepare, NULL, NULL);
    fork_and_wait(0);
    CHECK(prepared == 1);
    handle(SIGUSR1, fork_and_wait, 0);
    // A starved collector looks like a locked allocator, so one fork proves nothing.
    for (int i = 0; i < 200 && prepared == 1; i++) raise(SIGUSR1);
    CHECK(prepared == 2);
}
