#include "client.h"

static void kernels_have_exact_times(void) {
    uint64_t before = now_ns();
    hold(NULL);
    LAUNCH(kernel, 2 * MS, NULL);
    assert(flush(0) == 0);
    release();
    assert(flush(0) == 1);
    Kernel *record = &records[0].kernel;
    assert(record->kind == KERNEL && record->correlation == last_correlation && strcmp(record->name, "kernel_a") == 0);
    assert(record->start > before && record->end <= now_ns() && record->end - record->start == 2 * MS);
}

static void copies_have_directions(CUcontext context) {
    CUdeviceptr near, far;
    CUcontext peer = gpu_open(1);
    CHECK(cuMemAlloc_v2(&far, 8));
    CHECK(cuCtxSetCurrent(context));
    CHECK(cuMemAlloc_v2(&near, 8));
    CHECK(cuMemsetD16_v2(near, 0, 4));
    CHECK(cuMemcpyPeer(far, peer, near, context, 7));
    CHECK(cuMemcpy(near, (CUdeviceptr) "text", 4));
    assert(flush(0) == 3);
    assert(records[0].kind == MEMSET && records[0].copy.bytes == 8);
    assert(records[1].kind == MEMCPY2 && records[1].copy.bytes == 7);
    assert(records[2].kind == MEMCPY && records[2].copy.direction == 1 && records[2].copy.correlation == last_correlation);
}

static void graphs_come_whole_or_by_node(void) {
    CUgraph graph;
    CUgraphExec executable;
    CUstream stream = new_stream(0);
    CHECK(cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    for (int i = 0; i < 3; i++) LAUNCH(kernel, MS, stream);
    CHECK(cuStreamEndCapture(stream, &graph));
    CHECK(cuGraphInstantiateWithFlags(&executable, graph, 0));
    CHECK(cuGraphLaunch(executable, stream));
    CHECK(cuCtxSynchronize());
    assert(flush(0) == 3);
    for (int i = 0; i < 3; i++) assert(records[i].kernel.correlation == last_correlation);
    uint64_t duration = records[2].kernel.end - records[0].kernel.start;

    CHECK(cuptiActivityEnable(GRAPH_TRACE));
    CHECK(cuGraphLaunch(executable, stream));
    CHECK(cuCtxSynchronize());
    assert(flush(0) == 1 && records[0].kind == GRAPH_TRACE && records[0].graph.correlation == last_correlation);
    assert(records[0].graph.end - records[0].graph.start == duration);
}

static void full_buffers_come_back_unasked(void) {
    for (int i = 0; i < 500; i++) LAUNCH(kernel, 0, NULL);
    while (record_count < 480) usleep(1000);
    CHECK(cuCtxSynchronize());
    assert(flush(0) == 500);
}

static void only_a_forced_flush_returns_unfinished_records(void) {
    LAUNCH(kernel, MS, NULL);
    CHECK(cuCtxSynchronize());
    LAUNCH(kernel, HOUR, NULL);
    assert(flush(0) == 0 && flush(FORCED) == 2);
    assert(records[0].kernel.end != 0 && records[1].kernel.start == 0 && records[1].kernel.end == 0);
    CHECK(cuptiActivityDisable(KERNEL));
    LAUNCH(kernel, 0, NULL);
    assert(flush(FORCED) == 0);
}

static void subscribers_take_turns(void) {
    void *other;
    assert(cuptiSubscribe(&other, note_call, NULL) == 39);
    CHECK(cuptiUnsubscribe(subscriber));
    CHECK(cuptiSubscribe(&other, note_call, NULL));
    last_correlation = 0;
    LAUNCH(kernel, 0, NULL);
    assert(last_correlation == 0);
    CHECK(cuptiFinalize());
    assert(cuptiActivityFlushAll(0) == 7);
    start_tracing();
}

int main(void) {
    start_tracing();
    CUcontext context = begin();
    kernels_have_exact_times();
    copies_have_directions(context);
    graphs_come_whole_or_by_node();
    full_buffers_come_back_unasked();
    only_a_forced_flush_returns_unfinished_records();
    subscribers_take_turns();
}
