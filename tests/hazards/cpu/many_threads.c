// Starts 10,000 short threads, and checks that nothing piles up.
#include "hazard.h"

static int lines(const char *path) {
    FILE *file = fopen(path, "r");
    int count = 0;
    for (int c; file && (c = getc(file)) != EOF;) count += c == '\n';
    return count;
}

NAMED void *brief(void *works) {
    if (works) spin(20);
    return NULL;
}

int main(void) {
    CHECK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){32, 32}) == 0);
    for (int i = 0; i < 2500; i++) {
        pthread_t threads[4];
        for (int j = 0; j < 4; j++) threads[j] = start(brief, (void *)(long)(i % 1000 == 0));
        for (int j = 0; j < 4; j++) join(threads[j]);
    }
    struct rusage usage;
    CHECK(getrusage(RUSAGE_SELF, &usage) == 0 && usage.ru_maxrss < 64 << 10);
    CHECK(lines("/proc/self/maps") < 2000 && lines("/proc/self/timers") < 20);
}
