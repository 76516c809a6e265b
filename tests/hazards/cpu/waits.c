// Blocking calls with no retry loop, between bursts of work.
#include "hazard.h"
#include <poll.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/un.h>

static char buffer[8 << 20];

static void *answer(void *listener) {
    for (int i = 0; i < 40; i++) {
        usleep(2000);
        int peer = accept((long)listener, NULL, NULL);
        CHECK(write(peer, buffer, 1 << 20) == 1 << 20 && close(peer) == 0);
    }
    return NULL;
}

NAMED void wait_in_every_way(int epoll, struct sockaddr_un *address) {
    struct timespec pause = {0, 2000000};
    struct epoll_event event;
    spin(1);
    CHECK(poll(NULL, 0, 2) == 0);
    spin(1);
    CHECK(select(0, NULL, NULL, NULL, &(struct timeval){0, 2000}) == 0);
    spin(1);
    CHECK(epoll_wait(epoll, &event, 1, 2) == 0);
    spin(1);
    CHECK(nanosleep(&pause, NULL) == 0 && syscall(SYS_nanosleep, &pause, NULL) == 0);
    int client = socket(AF_UNIX, SOCK_STREAM, 0);
    CHECK(connect(client, (void *)address, sizeof *address) == 0);
    CHECK(recv(client, buffer + (1 << 20), 1 << 20, MSG_WAITALL) == 1 << 20 && close(client) == 0);
}

int main(void) {
    struct sockaddr_un address = {AF_UNIX, "socket"};
    long listener = socket(AF_UNIX, SOCK_STREAM, 0);
    CHECK(bind(listener, (void *)&address, sizeof address) == 0 && listen(listener, 0) == 0);
    pthread_t server = start(answer, (void *)listener);
    for (int i = 0, epoll = epoll_create1(0); i < 40; i++) wait_in_every_way(epoll, &address);
    join(server);
    // These stop short if a signal becomes pending while they run.
    for (int i = 0, zero = open("/dev/zero", O_RDONLY); i < 100; i++)
        CHECK(read(zero, buffer, sizeof buffer) == sizeof buffer);
    CHECK(unlink("socket") == 0);
}
