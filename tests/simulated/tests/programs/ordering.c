#include "check.h"

static void streams_overlap_unless_an_event_joins_them(void) {
    CUstream a = new_stream(0), b = new_stream(0);
    CUevent start = hold(a);
    CHECK(cuStreamWaitEvent(b, start, 0));
    LAUNCH(kernel, 10 * MS, a);
    LAUNCH(kernel, 4 * MS, b);
    CUevent a_done = mark(a), b_done = mark(b);
    CHECK(cuStreamWaitEvent(b, a_done, 0));
    LAUNCH(kernel, 4 * MS, b);
    CUevent joined = mark(b);
    float elapsed;
    assert(cuEventQuery(joined) == CUDA_ERROR_NOT_READY && cuStreamQuery(b) == CUDA_ERROR_NOT_READY);
    assert(cuEventElapsedTime(&elapsed, start, joined) == CUDA_ERROR_NOT_READY);
    release();
    assert(is_apart(start, a_done, 10) && is_apart(start, b_done, 4) && is_apart(start, joined, 14));
    assert(is_apart(joined, start, -14));
}

static void the_legacy_stream_takes_turns_with_blocking_ones(void) {
    CUstream blocking = new_stream(0), apart = new_stream(CU_STREAM_NON_BLOCKING);
    CUevent start = hold(blocking);
    CHECK(cuStreamWaitEvent(apart, start, 0));
    LAUNCH(kernel, 1 * MS, blocking);
    LAUNCH(kernel, 2 * MS, CU_STREAM_LEGACY);
    LAUNCH(kernel, 4 * MS, CU_STREAM_PER_THREAD);
    LAUNCH(kernel, 8 * MS, apart);
    CUevent in_turn = mark(CU_STREAM_PER_THREAD), alone = mark(apart);
    release();
    assert(is_apart(start, in_turn, 7) && is_apart(start, alone, 8));
}

static void *wait_for_own_stream(void *context) {
    CHECK(cuCtxSetCurrent(context));
    CHECK(cuStreamSynchronize(CU_STREAM_PER_THREAD));
    return NULL;
}

static void the_null_stream_follows_the_symbol(CUcontext context) {
    LAUNCH(kernel, HOUR, NULL);
    CUresult other = cuStreamQuery(new_stream(0));
#ifdef PER_THREAD_STREAMS
    assert(other == CUDA_SUCCESS);
    on_another_thread(wait_for_own_stream, context);
#else
    assert(other == CUDA_ERROR_NOT_READY);
    (void)context, (void)wait_for_own_stream;
#endif
}

int main(void) {
    CUcontext context = begin();
    streams_overlap_unless_an_event_joins_them();
    the_legacy_stream_takes_turns_with_blocking_ones();
    the_null_stream_follows_the_symbol(context);
    gpu_open(1);
    CHECK(cuCtxSynchronize());
}
