/* The program traces itself with CUPTI twice, starting `before` or `after` its first use of CUDA. */
#include <dlfcn.h>
#include <stdatomic.h>

#include "hazard.h"

enum { CONCURRENT_KERNEL = 10, FLUSH_FORCED = 1, BUFFER_BYTES = 1 << 20, SESSIONS = 2 };

/* CUPTI matches the GPU's clock to its own no better than this. */
#define SKEW (20 * MS)

typedef struct {
    uint32_t kind, unused[3];
    uint64_t start, end, completed;
    uint32_t device, more[12], correlation;
    int64_t grid;
    const char *name;
} Kernel;

static void *cupti, *subscriber;
static uint64_t session_began;
static atomic_int seen, plausible;

/* Every argument fits a register, so no function needs declaring. */
#define CUPTI(name, ...) ((int (*)(void *, ...))dlsym(cupti, #name))((void *)__VA_ARGS__)

static void open_cupti(void) {
    const char *toolkit = getenv("CUDA_HOME") ? getenv("CUDA_HOME") : "/usr/local/cuda";
    const char *places[] = {"%.0slibcupti.so.%d", "%s/lib64/libcupti.so.%d", "%s/extras/CUPTI/lib64/libcupti.so.%d"};
    int version;
    CHECK(cuDriverGetVersion(&version));
    for (int i = 0; i < 3 && !cupti; i++) {
        char path[4096];
        snprintf(path, sizeof path, places[i], toolkit, version / 1000);
        cupti = dlopen(path, RTLD_NOW);
    }
    if (!cupti) skip("needs libcupti on LD_LIBRARY_PATH or under CUDA_HOME");
}

static uint64_t cupti_now(void) {
    uint64_t now = 0;
    CUPTI(cuptiGetTimestamp, &now);
    return now;
}

static void ignore_call(void) {}

static void lend(void **buffer, size_t *bytes, size_t *most_records) {
    *buffer = malloc(BUFFER_BYTES), *bytes = BUFFER_BYTES, *most_records = 0;
}

static void take_back(void *context, uint32_t stream, void *buffer, size_t bytes, size_t filled) {
    (void)context, (void)stream, (void)bytes;
    for (Kernel *kernel = NULL; CUPTI(cuptiActivityGetNextRecord, buffer, filled, &kernel) == 0; seen++) {
        plausible += kernel->kind == CONCURRENT_KERNEL && strcmp(kernel->name, "kernel_b") == 0 &&
                     kernel->start + SKEW > session_began && kernel->end > kernel->start + BATCH_KERNEL_NS / 2 &&
                     kernel->end < cupti_now() + SKEW;
    }
    free(buffer);
}

static void start_tracing(void) {
    SHOW(CUPTI(cuptiSubscribe, &subscriber, ignore_call, NULL));
    SHOW(CUPTI(cuptiActivityRegisterCallbacks, lend, take_back));
    SHOW(CUPTI(cuptiActivityEnable, CONCURRENT_KERNEL));
    session_began = cupti_now();
}

static void stop_tracing(void) {
    SHOW(CUPTI(cuptiActivityDisable, CONCURRENT_KERNEL));
    SHOW(CUPTI(cuptiActivityFlushAll, FLUSH_FORCED));
    SHOW(CUPTI(cuptiUnsubscribe, subscriber));
    printf("the tool has seen %d records, %d of them as they should be\n", seen, plausible);
}

int main(int argc, char **argv) {
    int early = argc > 1 && strcmp(argv[1], "before") == 0;
    open_cupti();
    if (early) start_tracing();
    Gpu gpu = open_device(0);
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    uint64_t began = now_ns();

    for (int session = 0; session < SESSIONS; session++) {
        if (session > 0 || !early) {
            /* In flight at the handover. */
            LAUNCH_BATCH(gpu.a, stream);
            start_tracing();
        }
        run_batch(gpu.b, stream);
        stop_tracing();
        run_batch(gpu.c, stream);
    }
    REQUIRE(plausible == SESSIONS * BATCH, "the tool saw %d of its %d kernels", plausible, SESSIONS * BATCH);

    expect_batches("kernel_a", SESSIONS - early, began);
    expect_batches("kernel_b", SESSIONS, began);
    expect_batches("kernel_c", SESSIONS, began);
    return exit_status;
}
