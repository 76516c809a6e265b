// Starts children in every way.
#include "hazard.h"
#include <spawn.h>

WORK(forked) WORK(vforked) WORK(spawned) WORK(by_system) WORK(after_failed_exec) WORK(as_daemon)

int main(int argc, char **argv) {
    if (argc > 1) {
        (argv[1][0] == 'v' ? vforked : argv[1][0] == 'p' ? spawned : by_system)();
        return 0;
    }
    size_t size = 1ul << 30;
    char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    CHECK(memory != MAP_FAILED);
    pid_t child = fork();
    if (child == 0) forked(), _exit(0);
    CHECK(status_of(child) == 0 && munmap(memory, size) == 0);

    if ((child = vfork()) == 0) execl(argv[0], argv[0], "vfork", NULL), _exit(1);
    CHECK(status_of(child) == 0);
    if ((child = vfork()) == 0) execl("/missing", "missing", NULL), _exit(0);
    CHECK(status_of(child) == 0);
    CHECK(posix_spawn(&child, argv[0], NULL, NULL, (char *[]){argv[0], "posix_spawn", NULL}, environ) == 0);
    CHECK(status_of(child) == 0 && system("./children system") == 0);
    CHECK(execl("/missing", "missing", NULL) == -1 && errno == ENOENT);
    after_failed_exec();

    int alive[2];
    CHECK(pipe(alive) == 0);
    if ((child = fork()) == 0) CHECK(daemon(0, 0) == 0), as_daemon(), exit(0);
    CHECK(status_of(child) == 0 && close(alive[1]) == 0 && read(alive[0], &child, 1) == 0);
}
