/* Captures in each mode, and captures that get ruined, while another thread launches all along. */
#include <stdatomic.h>

#include "hazard.h"

enum { BYTES = 4096, REPLAYS = 5, MODES = 3, MOST_NODES = 32 };

/* Long enough for whyidle to read its clock more than once meanwhile. */
#define HELD_OPEN (250 * MS)

static Gpu gpu;
static CUstream origin, branch;
static CUevent forked, joined;
static CUdeviceptr device;
static unsigned char *host;
static atomic_bool finished;
static uint64_t launched_beside;

NAMED void *launch_beside(void *stream) {
    CHECK(cuCtxSetCurrent(gpu.context));
    for (; !finished; launched_beside++) {
        LAUNCH(gpu.b, 10 * US, stream);
        nap(MS);
    }
    return NULL;
}

static void describe(CUgraph graph) {
    CUgraphNode nodes[MOST_NODES];
    size_t count = MOST_NODES;
    int of_type[3] = {0};
    CHECK(cuGraphGetNodes(graph, nodes, &count));
    for (size_t i = 0; i < count; i++) {
        int type;
        CHECK(cuGraphNodeGetType(nodes[i], &type));
        if (type <= CU_GRAPH_NODE_TYPE_MEMSET) of_type[type]++;
    }
    printf("%zu nodes: %d kernels, %d copies, %d memsets\n", count, of_type[0], of_type[1], of_type[2]);
}

NAMED CUgraph capture(int mode) {
    CUgraph graph;
    CHECK(cuStreamBeginCapture_v2(origin, mode));
    CHECK(cuMemsetD8Async(device, 10 + mode, BYTES, origin));
    CHECK(cuEventRecord(forked, origin));
    CHECK(cuStreamWaitEvent(branch, forked, 0));
    LAUNCH(gpu.c, 100 * US, origin);
    nap(HELD_OPEN);
    LAUNCH(gpu.c, 100 * US, branch);
    CHECK(cuEventRecord(joined, branch));
    CHECK(cuStreamWaitEvent(origin, joined, 0));
    CHECK(cuMemcpyDtoHAsync_v2(host, device, BYTES, origin));
    CHECK(cuStreamEndCapture(origin, &graph));
    return graph;
}

NAMED void replay(CUgraph graph) {
    CUgraphExec executable;
    CHECK(cuGraphInstantiateWithFlags(&executable, graph, 0));
    for (int i = 0; i < REPLAYS; i++) CHECK(cuGraphLaunch(executable, origin));
    CHECK(cuStreamSynchronize(origin));
    printf("the graph wrote %d\n", host[BYTES - 1]);
    CHECK(cuGraphExecDestroy(executable));
    CHECK(cuGraphDestroy(graph));
}

static CUresult try_launch(CUstream stream) {
    uint64_t ns = US;
    return cuLaunchKernel(gpu.c, 1, 1, 1, 1, 1, 1, 0, stream, (void *[]){&ns}, NULL);
}

static CUresult synchronize_it(CUstream captured) { return cuStreamSynchronize(captured); }
static CUresult use_legacy_stream(CUstream captured) { return (void)captured, try_launch(NULL); }

static CUresult allocate(CUstream captured) {
    CUdeviceptr memory;
    return (void)captured, cuMemAlloc_v2(&memory, BYTES);
}

NAMED void ruin(CUresult (*mistake)(CUstream)) {
    CUstream stream = new_stream(CU_STREAM_DEFAULT);
    CUgraph graph;
    CHECK(cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    SHOW(try_launch(stream));
    SHOW(mistake(stream));
    SHOW(try_launch(stream));
    CUresult ending = cuStreamEndCapture(stream, &graph);
    SHOW(ending);
    REQUIRE(ending != CUDA_SUCCESS, "the capture was not ruined");
    run_batch(gpu.d, stream);
    CHECK(cuStreamDestroy_v2(stream));
}

int main(void) {
    gpu = open_device(0);
    origin = new_stream(CU_STREAM_NON_BLOCKING), branch = new_stream(CU_STREAM_NON_BLOCKING);
    forked = new_event(), joined = new_event();
    device = device_memory(BYTES), host = pinned_memory(BYTES);
    uint64_t began = now_ns();
    pthread_t other = start_thread(launch_beside, new_stream(CU_STREAM_NON_BLOCKING));

    for (int mode = 0; mode < MODES; mode++) {
        /* Still in flight when the capture begins. */
        LAUNCH_BATCH(gpu.a, origin);
        CUgraph graph = capture(mode);
        describe(graph);
        replay(graph);
    }
    ruin(synchronize_it);
    ruin(use_legacy_stream);
    ruin(allocate);
    finished = 1;
    pthread_join(other, NULL);
    CHECK(cuCtxSynchronize());

    expect_batches("kernel_a", MODES, began);
    expect_exact("gpu_ops", launched_beside, "function=launch_beside,operation=kernel_b");
    expect_exact("gpu_ops", 0, "operation=kernel_c");
    expect_batches("kernel_d", 3, began);
    expect_exact("gpu_ops", 0, "function=capture");
    expect_exact("gpu_ops", MODES * REPLAYS, "function=replay,operation=graph");
    expect_exact("d_to_h_bytes", MODES * REPLAYS * BYTES, TOTAL);
    return exit_status;
}
