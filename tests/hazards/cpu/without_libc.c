// Dynamic but without the C library, as Go's position-independent programs are. It resets every signal.
#include <sys/syscall.h>

static void call(long number, long first, void *second) {
    register long size __asm__("r10") = 8;
    __asm__ volatile("syscall" : "+a"(number) : "D"(first), "S"(second), "d"(0), "r"(size) : "rcx", "r11", "memory");
}

void _start(void) {
    static long by_default[4];
    for (int signal = 1; signal <= 64; signal++) call(SYS_rt_sigaction, signal, by_default);
    for (volatile int i = 0; i < 100000000; i++) {}
    call(SYS_exit_group, 0, 0);
}
