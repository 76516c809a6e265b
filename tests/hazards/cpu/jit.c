// Spins in generated code, with garbage in the frame pointer.
#include "hazard.h"

int main(void) {
    // push rbp; mov rbp, rsi; again: dec rdi; jnz again; pop rbp; ret
    const unsigned char code[] = {0x55, 0x48, 0x89, 0xf5, 0x48, 0xff, 0xcf, 0x75, 0xfb, 0x5d, 0xc3};
    void *page = mmap(NULL, sizeof code, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(mprotect(memcpy(page, code, sizeof code), sizeof code, PROT_READ | PROT_EXEC) == 0);
    long loop[2] = {(long)loop, (long)page + 5};
    long garbage[] = {0, 1, -1, 0xdeadbeef000, (long)page, (long)loop};
    for (int i = 0; cpu_microseconds() < 300000; i++) ((void (*)(long, long))page)(3000000, garbage[i % 6]);
}
