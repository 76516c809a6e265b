// Forks, and can write no file larger than its argument.
#include "hazard.h"

WORK(afterwards)

int main(int argc, char **argv) {
    struct rlimit limit = {atoi(argv[1]), atoi(argv[1])};
    CHECK(setrlimit(RLIMIT_FSIZE, &limit) == 0);
    // A failed exec is a failed save.
    CHECK(execl("/missing", "missing", NULL) == -1);
    for (int i = 0; i < 3; i++) {
        pid_t child = fork();
        afterwards();
        if (child == 0) exit(0);
        CHECK(status_of(child) == 0);
    }
}
