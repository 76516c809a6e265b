// Makes calls that a process with a second thread cannot, and prints their results.
#include "hazard.h"

WORK(afterwards)

int main(void) {
    printf("%d\n", unshare(CLONE_THREAD | CLONE_VM));
    printf("%ld\n", syscall(SYS_unshare, CLONE_THREAD | CLONE_VM));
    printf("%ld\n", syscall(SYS_unshare, -1));
    printf("%d\n", unshare(CLONE_NEWUSER));
    afterwards();
}
