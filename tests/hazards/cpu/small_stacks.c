// Works with less room left than a signal frame needs, on a thread's stack and on a coroutine's.
#include "hazard.h"
#include <alloca.h>
#include <ucontext.h>

enum { GUARD = 1 << 16, SPARE = 700 };
static ucontext_t outside, inside;

WORK(nearly_full) WORK(in_coroutine)

static char *guarded(size_t size) {
    char *guard = mmap(NULL, GUARD + size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(mprotect(guard, GUARD, PROT_NONE) == 0);
    return guard + GUARD;
}

NAMED void *fill(void *bottom) {
    char here;
    volatile char *rest = alloca(&here - (char *)bottom - SPARE);
    nearly_full();
    rest[0] = 1;
    return NULL;
}

int main(void) {
    pthread_attr_t attributes;
    pthread_t thread;
    char *bottom = guarded(16 << 10);
    CHECK(pthread_attr_init(&attributes) == 0 && pthread_attr_setstack(&attributes, bottom, 16 << 10) == 0);
    CHECK(pthread_create(&thread, &attributes, fill, bottom) == 0);
    join(thread);

    CHECK(getcontext(&inside) == 0);
    inside.uc_stack = (stack_t){guarded(SPARE), 0, SPARE};
    inside.uc_link = &outside;
    makecontext(&inside, in_coroutine, 0);
    CHECK(swapcontext(&outside, &inside) == 0);
}
