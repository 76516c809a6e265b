/* A captured graph is replayed, updated and replayed again. With the argument `kernels`, the program expects
 * the answers of `--graphs kernels`. */
#include <string.h>

#include "rig.h"

enum { REPLAYS = 20, UP = 40000, DOWN = 3000, UPDATED_UP = 70000 };
#define A_NS (4 * MS)
#define UPDATED_A_NS (7 * MS)
#define B_NS (3 * MS)

static Gpu gpu;
static CUstream stream;
static CUdeviceptr device;
static char *pinned;
static int by_kernel;

NAMED CUgraph capture(size_t up, uint64_t a_ns) {
    CUgraph graph;
    CHECK(cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    CHECK(cuMemcpyHtoDAsync_v2(device, pinned, up, stream));
    LAUNCH(gpu.a, a_ns, stream);
    LAUNCH(gpu.b, B_NS, stream);
    CHECK(cuMemcpyDtoHAsync_v2(pinned + UPDATED_UP, device, DOWN, stream));
    /* Long enough for a profiler's own thread to disturb the capture, if it is going to. */
    SPIN(30 * MS);
    CHECK(cuStreamEndCapture(stream, &graph));
    return graph;
}

#define REPLAY(graph, a_ns)                                                     \
    ({                                                                          \
        uint64_t waiting = 0;                                                   \
        for (int i = 0; i < REPLAYS; i++) {                                     \
            CHECK(cuGraphLaunch(graph, stream));                                \
            Span work = queued(a_ns + B_NS, 0);                                 \
            waiting += waited(TIMED(CHECK(cuStreamSynchronize(stream))), work); \
        }                                                                       \
        waiting;                                                                \
    })

NAMED uint64_t replay(CUgraphExec graph) { return REPLAY(graph, A_NS); }
NAMED uint64_t replay_updated(CUgraphExec graph) { return REPLAY(graph, UPDATED_A_NS); }

static void expect_replays(const char *function, size_t up, uint64_t a_ns, uint64_t waiting) {
    uint64_t busy = REPLAYS * (a_ns + B_NS);
    expect_exact("h_to_d_bytes", REPLAYS * up, "function=%s", function);
    expect_exact("d_to_h_bytes", REPLAYS * DOWN, "function=%s", function);
    expect_time("cpu_idle", waiting, waiting, "function=%s", function);
    if (by_kernel) {
        expect_exact("gpu_ops", REPLAYS, "function=%s,operation=kernel_a", function);
        expect_exact("gpu_ops", 4 * REPLAYS, "function=%s", function);
        expect_time("gpu_time", REPLAYS * a_ns, busy, "function=%s,operation=kernel_a", function);
        expect_time("gpu_time", REPLAYS * B_NS, busy, "function=%s,operation=kernel_b", function);
        expect_time("cpu_idle_cause", REPLAYS * B_NS, waiting, "function=%s,operation=kernel_b", function);
    } else {
        expect_exact("gpu_ops", REPLAYS, "function=%s,operation=graph", function);
        expect_time("gpu_time", busy, busy, "function=%s,operation=graph", function);
        expect_time("cpu_idle_cause", waiting, waiting, "function=%s,operation=graph", function);
    }
}

int main(int argc, char **argv) {
    by_kernel = argc > 1 && !strcmp(argv[1], "kernels");
    gpu = open_device(0);
    stream = new_stream(CU_STREAM_NON_BLOCKING);
    device = device_memory(UPDATED_UP);
    pinned = pinned_memory(UPDATED_UP + DOWN);
    warm_up(&gpu);
    /* Still running when the capture begins, so that a profiler has something to ask the driver about. */
    LAUNCH(gpu.c, 10 * MS, stream);

    CUgraphExec graph;
    CHECK(cuGraphInstantiateWithFlags(&graph, capture(UP, A_NS), 0));
    CHECK(cuStreamSynchronize(stream));
    pinned[0] = 42;
    expect_replays("replay", UP, A_NS, replay(graph));
    REQUIRE(pinned[UPDATED_UP] == 42, "the graph did not copy its data");

    CUgraphExecUpdateResultInfo outcome;
    CHECK(cuGraphExecUpdate_v2(graph, capture(UPDATED_UP, UPDATED_A_NS), &outcome));
    expect_replays("replay_updated", UPDATED_UP, UPDATED_A_NS, replay_updated(graph));
    CHECK(cuGraphExecDestroy(graph));

    expect_exact("gpu_ops", 0, "function=capture");
    expect_exact("h_to_d_bytes", REPLAYS * (UP + UPDATED_UP), TOTAL);
    expect_exact("d_to_h_bytes", 2 * REPLAYS * DOWN, TOTAL);
    return exit_status;
}
