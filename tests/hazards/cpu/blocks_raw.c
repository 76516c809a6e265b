// Blocks every signal behind the C library's back, so that no sample can be taken.
#include "hazard.h"

int main(void) {
    CHECK(syscall(SYS_rt_sigprocmask, SIG_SETMASK, &(long){-1}, NULL, 8) == 0);
    spin(300);
}
