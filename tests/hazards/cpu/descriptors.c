// Closes every descriptor and opens its own, then leaves its directory and its environment.
#include "hazard.h"

WORK(afterwards)

int main(void) {
    for (int fd = 3; fd < 64; fd++) close(fd);
    usleep(20000);
    for (int fd = 0; fd < 64; fd++) CHECK(close(fd) == (fd < 3 ? 0 : -1));
    CHECK(mkdir("mine", 0700) == 0 || errno == EEXIST);
    CHECK(chdir("mine") == 0 && clearenv() == 0);
    for (int fd = 0; fd < 64; fd++) CHECK(open("file", O_RDWR | O_CREAT | O_TRUNC, 0600) == fd);
    for (long end = cpu_microseconds() + 100000; cpu_microseconds() < end;)
        CHECK(close(5) == 0 && dup(0) == 5);
    afterwards();
    CHECK(lseek(0, 0, SEEK_END) == 0 && unlink("file") == 0 && rmdir("../mine") == 0);
}
