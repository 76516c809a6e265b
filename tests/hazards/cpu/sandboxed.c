// Allows itself only `write` and `exit_group`, on pain of death.
#include "hazard.h"
#include <linux/filter.h>
#include <linux/seccomp.h>

WORK(before)

static void *spin_for_ever(void *started) {
    for (;;) *(volatile int *)started = 1;
    return NULL;
}

int main(int argc, char **argv) {
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_write, 2, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {sizeof rules / sizeof *rules, rules};
    // As libseccomp probes.
    CHECK(syscall(SYS_seccomp, SECCOMP_SET_MODE_STRICT, 1, NULL) == -1);
    before();
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    if (!strcmp(argv[1], "every_thread")) {
        static volatile int started;
        for (start(spin_for_ever, (void *)&started); !started;) usleep(1000);
        CHECK(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &filter) == 0);
    } else {
        CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0);
    }
    for (volatile int i = 0; i < 100000000; i++) {}
    CHECK(write(1, "alive\n", 6) == 6);
}
