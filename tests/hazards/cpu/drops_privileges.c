// Gives up what privileges it has, in the order that `setpriv` does.
#include "hazard.h"
#include <grp.h>
#include <linux/capability.h>

WORK(afterwards)

int main(void) {
    if (geteuid() == 0) {
        struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
        struct __user_cap_data_struct held[2];
        CHECK(syscall(SYS_capget, &header, held) == 0 && prctl(PR_SET_KEEPCAPS, 1) == 0);
        CHECK(setresuid(65534, 65534, 65534) == 0);
        held[0] = (struct __user_cap_data_struct){1 << CAP_SETGID, 1 << CAP_SETGID, 0};
        held[1] = (struct __user_cap_data_struct){0, 0, 0};
        CHECK(syscall(SYS_capset, &header, held) == 0);
        CHECK(setresgid(65534, 65534, 65534) == 0 && setgroups(0, NULL) == 0);
    }
    CHECK(prctl(PR_SET_DUMPABLE, 0) == 0);
    usleep(200000);
    afterwards();
}
