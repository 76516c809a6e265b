// Resets every signal in each way that the C library offers.
#include "hazard.h"
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

WORK(after_sigaction) WORK(after_signal) WORK(after_sigset) WORK(after_sigignore) WORK(after_syscall)

#define FOR_EACH_SIGNAL for (int n = 1; n < NSIG; n++) if (n != SIGKILL && n != SIGSTOP && n != 32 && n != 33)

int main(void) {
    FOR_EACH_SIGNAL {
        struct sigaction old;
        CHECK(sigaction(n, NULL, &old) == 0 && (old.sa_handler == SIG_DFL || old.sa_handler == SIG_IGN));
        handle(n, SIG_DFL, 0);
    }
    after_sigaction();
    FOR_EACH_SIGNAL CHECK(signal(n, SIG_IGN) == SIG_DFL);
    after_signal();
    FOR_EACH_SIGNAL CHECK(sigset(n, SIG_DFL) == SIG_IGN);
    after_sigset();
    FOR_EACH_SIGNAL CHECK(sigignore(n) == 0);
    after_sigignore();
    FOR_EACH_SIGNAL {
        long action[4] = {(long)SIG_DFL}, old[4];
        CHECK(syscall(SYS_rt_sigaction, n, action, old, 8) == 0 && old[0] == (long)SIG_IGN);
    }
    after_syscall();
}
