// Enters an empty root, and forks there. It needs root or user namespaces.
#include "hazard.h"

WORK(outside) WORK(inside)

int main(void) {
    CHECK(geteuid() == 0 || unshare(CLONE_NEWUSER) == 0);
    outside();
    CHECK(chroot("jail") == 0 && chdir("/") == 0);
    pid_t child = fork();
    inside();
    if (child == 0) close(2);
    else CHECK(status_of(child) == 0);
}
