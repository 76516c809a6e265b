/* Does what its arguments say, in order. `in_a`, `in_b` and `in_c` each run and then sleep, so that a profile
 * shows whether capture was open. */
#define _GNU_SOURCE
#include <pthread.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../../include/whyidle.h"
#include "gpu.h"
#include "nvtx.h"
#include "runtime.h"

#define STAGE(name)                                                       \
    static __attribute__((noipa)) void name(void) {                       \
        for (clock_t end = clock() + CLOCKS_PER_SEC / 20; clock() < end;) \
            SPIN(100000);                                                 \
        usleep(100000);                                                   \
    }
STAGE(in_a)
STAGE(in_b)
STAGE(in_c)

static void run(char **words);

static void *run_thread(void *words) {
    run(words);
    return NULL;
}

/* Each name is new. One with `letters` has no digits to fold. */
static void flood(long count, int letters) {
    static long serial;
    for (; count > 0; count--) {
        char name[32];
        snprintf(name, sizeof name, "step %ld", serial++);
        for (char *c = name + 5; letters && *c; c++) *c += 'a' - '0';
        nvtxRangePushEx(MESSAGE(REGISTERED, registered, nvtxDomainRegisterStringA(NULL, name)));
        nvtxRangeStartA(name);
    }
}

static __attribute__((noipa)) void launch(uint64_t ns) { LAUNCH(gpu_kernel("kernel_a"), ns, NULL); }

static void say(const char *word) {
    puts(word);
    fflush(stdout);
}

/* `thread` and `fork` give the words up to the next `end` to a thread or a child, and wait for it. */
static void run(char **words) {
    for (char *word; (word = *words++) && strcmp(word, "end");) {
#define ON(name) if (!strcmp(word, name))
        ON("in_a") in_a();
        ON("in_b") in_b();
        ON("in_c") in_c();
        ON("start") whyidle_start();
        ON("stop") whyidle_stop();
        ON("cudaProfilerStart") cudaProfilerStart();
        ON("cudaProfilerStop") cudaProfilerStop();
        ON("push") nvtxRangePushA(*words++);
        ON("pop") nvtxRangePop();
        ON("numbered") flood(atol(*words++), 0);
        ON("lettered") flood(atol(*words++), 1);
        ON("gpu") gpu_open(0);
        ON("launch") launch(atol(*words++) * 1000000);
        ON("synchronize") CHECK(cuCtxSynchronize());
        ON("sleep") usleep(atol(*words++) * 1000);
        ON("say") say(*words++);
        ON("await") for (word = *words++; access(word, F_OK);) usleep(10000);
        ON("exec") execv("/proc/self/exe", words - 1);
        ON("memory") {
            struct rusage usage;
            getrusage(RUSAGE_SELF, &usage);
            printf("%ld\n", usage.ru_maxrss);
        }
        ON("thread") {
            pthread_t thread;
            pthread_create(&thread, NULL, run_thread, words);
            pthread_join(thread, NULL);
            while (strcmp(*words++, "end")) continue;
        }
        ON("fork") {
            if (!fork()) {
                run(words);
                exit(0);
            }
            wait(NULL);
            while (strcmp(*words++, "end")) continue;
        }
    }
}

int main(int argc, char **argv) {
    run(argv + (argc > 0));
    return 0;
}
