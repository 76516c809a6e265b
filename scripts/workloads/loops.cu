/* The cheapest operations that CUDA has, where a profiler's cost shows most. */
#include <thread>
#include <vector>

#include "../../tests/planted/runtime/runtime.h"
#include "serve.h"

enum { COPY_BYTES = 4096, GRAPH_KERNELS = 200, THREADS = 8 };

static cudaStream_t streams[THREADS];
static cudaGraphExec_t graph;
static void *device, *pinned;

__global__ void empty() {}

static void launch_on(cudaStream_t stream, long operations) {
    for (long i = 0; i < operations; i++) empty<<<1, 1, 0, stream>>>();
    CHECK(cudaGetLastError());
}

static void finish() { CHECK(cudaStreamSynchronize(streams[0])); }

static void launch(long operations) {
    launch_on(streams[0], operations);
    finish();
}

static void launch_and_sync(long operations) {
    for (long i = 0; i < operations; i++) launch(1);
}

static void copy(long operations) {
    for (long i = 0; i < operations; i++)
        CHECK(cudaMemcpyAsync(device, pinned, COPY_BYTES, cudaMemcpyHostToDevice, streams[0]));
    finish();
}

static void replay(long operations) {
    for (long i = 0; i < operations; i++) CHECK(cudaGraphLaunch(graph, streams[0]));
    finish();
}

/* The threads last, so that a step measures launches and not a profiler's set-up of each new thread. */
static pthread_barrier_t barrier;
static long share;

static void launch_shares(cudaStream_t stream) {
    while (pthread_barrier_wait(&barrier), share >= 0) {
        launch_on(stream, share);
        CHECK(cudaStreamSynchronize(stream));
        pthread_barrier_wait(&barrier);
    }
}

static void launch_from_threads(long operations) {
    share = operations / THREADS;
    pthread_barrier_wait(&barrier);
    pthread_barrier_wait(&barrier);
}

int main(int argc, char **argv) {
    for (cudaStream_t &stream : streams) CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    CHECK(cudaMalloc(&device, COPY_BYTES));
    CHECK(cudaMallocHost(&pinned, COPY_BYTES));
    launch(1);

    cudaGraph_t captured;
    CHECK(cudaStreamBeginCapture(streams[0], cudaStreamCaptureModeGlobal));
    launch_on(streams[0], GRAPH_KERNELS);
    CHECK(cudaStreamEndCapture(streams[0], &captured));
    CHECK(cudaGraphInstantiate(&graph, captured));

    std::vector<std::thread> threads;
    pthread_barrier_init(&barrier, nullptr, THREADS + 1);
    for (cudaStream_t stream : streams) threads.emplace_back(launch_shares, stream);

    const Loop loops[] = {
        {"launch", launch}, {"launch-sync", launch_and_sync}, {"copy", copy},
        {"graph", replay},  {"threads", launch_from_threads}, {nullptr, nullptr},
    };
    int status = serve(argc, argv, loops, [] { launch(1); });
    share = -1;
    pthread_barrier_wait(&barrier);
    for (std::thread &thread : threads) thread.join();
    return status;
}
