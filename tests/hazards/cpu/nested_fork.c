// As a library, a `forkpty` that calls `fork`, like the one in glibc before 2.34. Otherwise its caller.
#include "hazard.h"

#ifdef LIBRARY
int forkpty(int *master, char *name, const void *modes, const void *size) {
    return fork();
}
#else
int forkpty(int *master, char *name, const void *modes, const void *size);

NAMED void in_child(void) {
    spin(100);
}

int main(void) {
    int master;
    pid_t child = forkpty(&master, NULL, NULL, NULL);
    if (child == 0) {
        in_child();
        exit(0);
    }
    CHECK(status_of(child) == 0);
}
#endif
