/* The workload's side of the exchange that scripts/hardware/resident.py describes. */
#ifndef WHYIDLE_SERVE_H
#define WHYIDLE_SERVE_H

#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

typedef struct {
    const char *name;
    /* Returns once the device has finished. */
    void (*run)(long operations);
} Loop;

static inline long serve_ns(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

static inline long other_threads_ns(void) {
    long own = serve_ns(CLOCK_THREAD_CPUTIME_ID);
    return serve_ns(CLOCK_PROCESS_CPUTIME_ID) - own;
}

/* `wake` runs before the clock starts: the GPU has been serving other processes since the last step. */
static int serve(int argc, char **argv, const Loop *loops, void (*wake)(void)) {
    FILE *requests = argc == 3 ? fopen(argv[1], "r") : NULL, *replies = requests ? fopen(argv[2], "w") : NULL;
    if (!replies) {
        fprintf(stderr, "usage: %s REQUESTS REPLIES\n", argv[0]);
        return 2;
    }
    setlinebuf(replies);
    wake();
    fprintf(replies, "%d\n", getpid());

    char name[64];
    long operations;
    while (fscanf(requests, "%63s %ld", name, &operations) == 2) {
        const Loop *loop = loops;
        while (loop->name && strcmp(loop->name, name)) loop++;
        if (!loop->name) {
            fprintf(stderr, "no loop is named %s\n", name);
            return 2;
        }
        wake();
        long others = other_threads_ns(), start = serve_ns(CLOCK_MONOTONIC);
        loop->run(operations);
        long took = serve_ns(CLOCK_MONOTONIC) - start;
        fprintf(replies, "%ld %ld\n", took, other_threads_ns() - others);
    }
    return 0;
}

#endif
