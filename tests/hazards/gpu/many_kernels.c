/* `many_kernels MILLIONS [each]` runs that many kernels in graphs. With `each`, the profile must count them one by one. */
#define GPU_PTX GPU_PTX_HEADER ".visible .entry empty() {\n  ret;\n}\n"
#include "hazard.h"

/* Chains run side by side, which is quicker than one. */
enum { CHAINS = 8, LINKS = 125, KERNELS = CHAINS * LINKS, QUEUED = 50 };

static CUgraphExec build(void) {
    CUDA_KERNEL_NODE_PARAMS kernel = {.func = gpu_kernel("empty"), 1, 1, 1, 1, 1, 1};
    CUgraph graph;
    CUgraphExec executable;
    CHECK(cuGraphCreate(&graph, 0));
    for (int chain = 0; chain < CHAINS; chain++) {
        CUgraphNode last = NULL, next;
        for (int link = 0; link < LINKS; link++, last = next)
            CHECK(cuGraphAddKernelNode_v2(&next, graph, last ? &last : NULL, last != NULL, &kernel));
    }
    CHECK(cuGraphInstantiateWithFlags(&executable, graph, 0));
    return executable;
}

NAMED void replay(CUgraphExec graph, CUstream stream, uint64_t times) {
    for (uint64_t i = 1; i <= times; i++) {
        CHECK(cuGraphLaunch(graph, stream));
        if (i % QUEUED == 0 || i == times) CHECK(cuStreamSynchronize(stream));
    }
}

int main(int argc, char **argv) {
    uint64_t replays = (argc > 1 ? strtoull(argv[1], NULL, 10) : 1) * 1000000 / KERNELS;
    gpu_open(0);
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    CUgraphExec graph = build();

    uint64_t began = now_ns();
    replay(graph, stream, replays / 2);
    uint64_t host = resident_bytes(), device = device_bytes_used();
    replay(graph, stream, replays - replays / 2);
    uint64_t took = now_ns() - began;
    require_flat("resident memory", host, resident_bytes(), (argc > 2 ? 128 : 16) * MB);
    require_flat("device memory", device, device_bytes_used(), 16 * MB);
    fprintf(stderr, "%" PRIu64 " kernels took %.1f s\n", replays * KERNELS, took / 1e9);

    if (argc > 2) {
        expect_exact("gpu_ops", replays * KERNELS, "function=replay,operation=empty");
    } else {
        expect_exact("gpu_ops", replays, "function=replay,operation=graph");
    }
    /* No GPU gets through a chain at 100 ns a kernel. */
    expect_at_least("busy_ns", replays * LINKS * 100, "device=0");
    expect_at_most("busy_ns", took + took / 20, "device=0");
    return exit_status;
}
