#include "check.h"

static CUstream stream, side;
static CUevent old_event;

/* Two kernels side by side, then one more. */
static CUgraph capture_diamond(uint64_t longest) {
    CUgraph graph;
    CHECK(cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    CHECK(cuStreamWaitEvent(side, mark(stream), 0));
    LAUNCH(kernel, 2 * MS, stream);
    LAUNCH(kernel, longest, side);
    CHECK(cuStreamWaitEvent(stream, mark(side), 0));
    LAUNCH(kernel, 1 * MS, stream);
    CHECK(cuStreamEndCapture(stream, &graph));
    return graph;
}

static int replay_takes(CUgraphExec executable, double milliseconds) {
    CUevent start = hold(stream);
    CHECK(cuGraphLaunch(executable, stream));
    CUevent end = mark(stream);
    release();
    return is_apart(start, end, milliseconds);
}

static void replays_follow_edges_and_updates(void) {
    CUgraphExec executable;
    CUgraphExecUpdateResultInfo outcome;
    CUgraph graph = capture_diamond(5 * MS);
    CHECK(cuGraphInstantiateWithFlags(&executable, graph, 0));
    CHECK(cuGraphDestroy(graph));
    assert(replay_takes(executable, 6));
    CHECK(cuGraphExecUpdate_v2(executable, capture_diamond(3 * MS), &outcome));
    assert(replay_takes(executable, 4));
    CHECK(cuGraphCreate(&graph, 0));
    assert(cuGraphExecUpdate_v2(executable, graph, &outcome) == CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE);
    CHECK(cuGraphExecDestroy(executable));
    assert(cuGraphLaunch(executable, stream) == CUDA_ERROR_INVALID_HANDLE);
}

static void increment(void *counter) {
    ++*(char *)counter;
}

static void child_graphs_can_be_read_and_run(void) {
    char *counter;
    CUdeviceptr device;
    CUgraph inner, outer;
    CHECK(cuMemAllocHost_v2((void **)&counter, 1));
    CHECK(cuMemAlloc_v2(&device, 1));
    CHECK(cuMemsetD8Async(device, 40, 1, stream));
    CHECK(cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    CHECK(cuMemcpyDtoHAsync_v2(counter, device, 1, stream));
    CHECK(cuLaunchHostFunc(stream, increment, counter));
    CHECK(cuMemcpyHtoDAsync_v2(device, counter, 1, stream));
    CHECK(cuStreamEndCapture(stream, &inner));

    CUgraphNode child, nodes[4];
    CUDA_MEMCPY3D copy;
    size_t count = 4;
    int type;
    CHECK(cuGraphCreate(&outer, 0));
    CHECK(cuGraphAddChildGraphNode(&child, outer, NULL, 0, inner));
    CHECK(cuGraphDestroy(inner));
    CHECK(cuGraphNodeGetType(child, &type));
    CHECK(cuGraphChildGraphNodeGetGraph(child, &inner));
    CHECK(cuGraphGetNodes(inner, nodes, &count));
    CHECK(cuGraphMemcpyNodeGetParams(nodes[2], &copy));
    assert(type == CU_GRAPH_NODE_TYPE_GRAPH && count == 3 && copy.dstDevice == device && copy.WidthInBytes == 1);

    CUgraphExec executable;
    CHECK(cuGraphInstantiateWithFlags(&executable, outer, 0));
    CHECK(cuGraphLaunch(executable, stream));
    CHECK(cuGraphLaunch(executable, side));
    CHECK(cuStreamSynchronize(side));
    assert(*counter == 42);
}

static void *query(void *mode) {
    CHECK(cuThreadExchangeStreamCaptureMode(mode));
    *(int *)mode = cuEventQuery(old_event);
    return NULL;
}

static int survives_a_query(int capture_mode, int querying_mode) {
    CUgraph graph;
    int result = querying_mode;
    CHECK(cuStreamBeginCapture_v2(stream, capture_mode));
    on_another_thread(query, &result);
    CUresult ending = cuStreamEndCapture(stream, &graph);
    if (result == CUDA_SUCCESS) CHECK(ending);
    else assert(result == CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED && ending == CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
    return result == CUDA_SUCCESS;
}

#define RUINS(call, error, ending)                                              \
    do {                                                                        \
        CUgraph graph;                                                          \
        CHECK(cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_RELAXED)); \
        assert((call) == (error));                                              \
        assert(cuStreamEndCapture(stream, &graph) == (ending) && !graph);       \
    } while (0)

static CUresult fork_and_never_join(void) {
    CHECK(cuStreamWaitEvent(side, mark(stream), 0));
    LAUNCH(kernel, 0, side);
    return CUDA_SUCCESS;
}

int main(void) {
    begin();
    stream = new_stream(0);
    side = new_stream(0);
    old_event = mark(stream);
    replays_follow_edges_and_updates();
    child_graphs_can_be_read_and_run();
    assert(!survives_a_query(CU_STREAM_CAPTURE_MODE_GLOBAL, CU_STREAM_CAPTURE_MODE_GLOBAL));
    assert(survives_a_query(CU_STREAM_CAPTURE_MODE_GLOBAL, CU_STREAM_CAPTURE_MODE_RELAXED));
    assert(survives_a_query(CU_STREAM_CAPTURE_MODE_THREAD_LOCAL, CU_STREAM_CAPTURE_MODE_GLOBAL));
    assert(survives_a_query(CU_STREAM_CAPTURE_MODE_RELAXED, CU_STREAM_CAPTURE_MODE_GLOBAL));
    RUINS(cuCtxSynchronize(), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
    RUINS(cuEventQuery(mark(stream)), CUDA_ERROR_CAPTURED_EVENT, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
    RUINS(cuEventRecord(old_event, NULL), CUDA_ERROR_STREAM_CAPTURE_IMPLICIT, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
    RUINS(fork_and_never_join(), CUDA_SUCCESS, CUDA_ERROR_STREAM_CAPTURE_UNJOINED);
}
