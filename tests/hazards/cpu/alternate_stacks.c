// Reads back the alternate stacks that it sets, and gives them no more room than it needs itself.
#include "hazard.h"
#include <alloca.h>

WORK(with_tiny_stack) WORK(afterwards)

static char *bottom;

static void expect(void *base, size_t size, int flags) {
    stack_t now;
    CHECK(sigaltstack(NULL, &now) == 0 && now.ss_sp == base && now.ss_size == size && now.ss_flags == flags);
}

static void fill_and_work(int signal) {
    char here;
    volatile char *rest = alloca(&here - bottom - 1000);
    rest[0] = 1;
    spin(80);
}

int main(void) {
    expect(NULL, 0, SS_DISABLE);
    char *guard = mmap(NULL, 1 << 17, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(mprotect(guard, 1 << 16, PROT_NONE) == 0);
    bottom = guard + (1 << 16);
    // The old MINSIGSTKSZ, which a kernel may refuse.
    if (sigaltstack(&(stack_t){bottom, 0, 2048}, NULL) == 0) expect(bottom, 2048, 0);
    with_tiny_stack();
    CHECK(sigaltstack(&(stack_t){bottom, 0, 1 << 16}, NULL) == 0);
    expect(bottom, 1 << 16, 0);
    handle(SIGUSR1, fill_and_work, SA_ONSTACK);
    raise(SIGUSR1);
    CHECK(sigaltstack(&(stack_t){NULL, SS_DISABLE, 0}, NULL) == 0 && munmap(guard, 1 << 17) == 0);
    expect(NULL, 0, SS_DISABLE);
    afterwards();
}
