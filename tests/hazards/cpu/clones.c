// Makes processes without `fork`.
#include "hazard.h"

WORK(unseen) WORK(after_exec) WORK(in_parent)

static char stack[1 << 16] __attribute__((aligned(16)));

static int run_again(void *program) {
    unseen();
    return execl(program, program, "again", NULL);
}

int main(int argc, char **argv) {
    if (argc > 1) return after_exec(), 0;
    pid_t child = syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
    if (child == 0) unseen(), exit(0);
    CHECK(status_of(child) == 0);
    CHECK(status_of(clone(run_again, stack + sizeof stack, SIGCHLD, argv[0])) == 0);
    CHECK(status_of(clone(run_again, stack + sizeof stack, CLONE_VM | CLONE_VFORK | SIGCHLD, argv[0])) == 0);
    in_parent();
}
