/* Each round loads, launches a long kernel on a stream and a short one on stream 0, and waits for stream 0.
 * The legacy stream runs its kernel after the other; a per-thread stream does not, which leaves cudaFree to wait. */
#include "runtime.h"

enum { ROUNDS = 20 };
#define LONG_NS (10 * MS)
#define SHORT_NS (4 * MS)

#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
static const bool per_thread = true;
#else
static const bool per_thread = false;
#endif

__global__ void spin(uint64_t ns) {
    uint64_t start, now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
    do asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    while (now - start < ns);
}

NAMED void load() { SPIN(dithered(15 * MS)); }

NAMED Span launch_long(cudaStream_t stream) {
    spin<<<1, 1, 0, stream>>>(LONG_NS);
    return queued(LONG_NS, 0);
}

NAMED Span launch_short(Span other) {
    spin<<<1, 1>>>(SHORT_NS);
    return queued(SHORT_NS, per_thread ? 0 : other.to);
}

NAMED void synchronize() { CHECK(cudaStreamSynchronize(0)); }
NAMED void release(void *memory) { CHECK(cudaFree(memory)); }

int main() {
    cudaStream_t stream;
    void *memory[ROUNDS];
    CHECK(cudaStreamCreate(&stream));
    for (void *&each : memory) CHECK(cudaMalloc(&each, 4 << 20));
    spin<<<1, 1>>>(100 * US);
    CHECK(cudaDeviceSynchronize());

    uint64_t drained = now_ns(), idle = 0, loading = 0, in_synchronize = 0, in_release = 0, by_short = 0;
    for (void *each : memory) {
        loading += length(TIMED(load()));
        Span first = launch_long(stream), second = launch_short(first);
        Span wait = TIMED(synchronize());
        in_synchronize += waited(wait, second);
        by_short += overlap(wait, second);
        in_release += waited(TIMED(release(each)), first);
        idle += length(span(drained, first.from));
        drained = later(first.to, second.to);
    }
    uint64_t waiting = in_synchronize + in_release, busy = ROUNDS * (LONG_NS + SHORT_NS);
    expect_time("gpu_time", ROUNDS * LONG_NS, busy, "function=launch_long,operation=spin");
    expect_time("gpu_time", ROUNDS * SHORT_NS, busy, "function=launch_short,operation=spin");
    expect_time("gpu_idle_cause", idle, idle, TOTAL);
    /* Too few samples to split the gaps between load and cudaFree to 5%. */
    expect_at_least("gpu_idle_cause", loading / 4 * 3, "function=load");
    expect_time("cpu_idle", in_synchronize, waiting, "function=synchronize");
    expect_time("cpu_idle", in_release, waiting, "function=release");
    expect_time("cpu_idle_cause", by_short, waiting, "function=launch_short");
    expect_time("cpu_idle_cause", waiting - by_short, waiting, "function=launch_long");
    return exit_status;
}
