/* C that never uses a GPU. */
#include <pthread.h>
#include <stdlib.h>

#include "serve.h"

enum { WORDS = 2000, WORD_BYTES = 16 };

static int compare(const void *left, const void *right) { return strcmp(*(char *const *)left, *(char *const *)right); }

/* It allocates as it goes, since a profiler's threads take glibc off its single-thread paths. */
static void sort(long operations) {
    static char *words[WORDS];
    for (long i = 0; i < operations; i++) {
        unsigned seed = i;
        for (int word = 0; word < WORDS; word++) {
            if (!(words[word] = malloc(WORD_BYTES))) abort();
            snprintf(words[word], WORD_BYTES, "%x", rand_r(&seed));
        }
        qsort(words, WORDS, sizeof *words, compare);
        for (int word = 0; word < WORDS; word++) free(words[word]);
    }
}

static void work(long milliseconds) {
    for (long end = serve_ns(CLOCK_MONOTONIC) + milliseconds * 1000000; serve_ns(CLOCK_MONOTONIC) < end;) sort(1);
}

static void *sleep_for_good(void *unused) {
    for (;;) pause();
    return unused;
}

static void add_sleepers(long count) {
    pthread_t thread;
    for (long i = 0; i < count; i++)
        if (pthread_create(&thread, NULL, sleep_for_good, NULL)) abort();
}

static void wake(void) { sort(1); }

int main(int argc, char **argv) {
    const Loop loops[] = {{"sort", sort}, {"work", work}, {"add-sleepers", add_sleepers}, {NULL, NULL}};
    return serve(argc, argv, loops, wake);
}
