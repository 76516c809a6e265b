// Allocates on several threads and across a fork, for running beside another allocator.
#include "hazard.h"

NAMED void *allocate(void *unused) {
    for (long end = cpu_microseconds() + 80000; cpu_microseconds() < end;)
        for (size_t size = 1; size < 100000; size += size / 8 + 1) {
            char *volatile block = malloc(size);
            block[size - 1] = 1;
            free(block);
        }
    return NULL;
}

int main(int argc, char **argv) {
    if (argc > 1) {
        char *volatile block = malloc(8);
        return block[8];
    }
    pthread_t threads[] = {start(allocate, NULL), start(allocate, NULL)};
    join(threads[0]), join(threads[1]);
    pid_t child = fork();
    if (child == 0) allocate(NULL), _exit(0);
    CHECK(status_of(child) == 0);
}
