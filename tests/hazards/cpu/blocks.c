// Blocks every signal, looks for one in each way, and execs with one pending.
#include "hazard.h"
#include <poll.h>
#include <sys/signalfd.h>

WORK(while_blocked) WORK(after_exec)

static void expect_no_signal(const sigset_t *all) {
    struct timespec moment = {0, 1000000};
    struct signalfd_siginfo info;
    sigset_t none;
    sigemptyset(&none);
    CHECK(read(signalfd(-1, all, SFD_NONBLOCK), &info, sizeof info) == -1 && errno == EAGAIN);
    CHECK(ppoll(NULL, 0, &moment, &none) == 0 && pselect(0, NULL, NULL, NULL, &moment, &none) == 0);
    CHECK(sigtimedwait(all, NULL, &moment) == -1 && errno == EAGAIN);
}

static void *expect_all_blocked(void *unused) {
    sigset_t mask;
    CHECK(pthread_sigmask(SIG_BLOCK, NULL, &mask) == 0);
    for (int n = 1; n < 32; n++) CHECK(sigismember(&mask, n) == (n != SIGKILL && n != SIGSTOP));
    return NULL;
}

int main(int argc, char **argv) {
    sigset_t all, pending;
    int received;
    sigfillset(&all);
    if (argc > 1) {
        CHECK(sigwait(&all, &received) == 0 && received == SIGUSR2);
        CHECK(sigprocmask(SIG_UNBLOCK, &all, NULL) == 0);
        after_exec();
        return 0;
    }
    CHECK(sigprocmask(SIG_SETMASK, &all, NULL) == 0);
    join(start(expect_all_blocked, NULL));
    while_blocked();
    CHECK(sigpending(&pending) == 0 && !sigismember(&pending, SIGSTKFLT));
    expect_no_signal(&all);
    // No other thread may take it.
    CHECK(kill(getpid(), SIGTERM) == 0 && usleep(20000) == 0);
    CHECK(sigwait(&all, &received) == 0 && received == SIGTERM);

    CHECK(syscall(SYS_rt_sigprocmask, SIG_SETMASK, &all, NULL, 8) == 0);
    spin(30);
    expect_no_signal(&all);
    spin(30);
    raise(SIGUSR2);
    CHECK(execl(argv[0], argv[0], "again", NULL) == 0);
}
