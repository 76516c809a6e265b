// Cancels threads at arbitrary instructions, and in the waits that whyidle wraps.
#include "hazard.h"
#include <poll.h>

static _Atomic int cleaned;

static void clean(void *unused) { cleaned++; }

static void *victim(void *kind) {
    sigset_t none;
    int received;
    sigemptyset(&none);
    pthread_cleanup_push(clean, NULL);
    if ((long)kind == 0) ppoll(NULL, 0, NULL, &none);
    if ((long)kind == 1) sigwait(&none, &received);
    pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, NULL);
    for (;;) {}
    pthread_cleanup_pop(0);
}

int main(void) {
    for (long i = 0; i < 60; i++) {
        pthread_t thread = start(victim, (void *)(i % 3));
        usleep(i * 100);
        CHECK(pthread_cancel(thread) == 0 && join(thread) == PTHREAD_CANCELED);
    }
    CHECK(cleaned == 60);
}
