/* Windows of capture, with work in flight at their edges and a long sleep between them. The first argument
 * picks the switch: `profiler`, `regions` or `range`. With a second, a graph is built before the first window. */
#include <unistd.h>

#include "../../../include/whyidle.h"
#include "../../include/nvtx.h"
#include "rig.h"

enum { WINDOWS = 6, LAUNCHES = 20, BYTES = 4096 };
static Gpu gpu;
static const char *how;

static void open_window(void) {
    if (!strcmp(how, "regions")) {
        whyidle_start();
    } else if (!strcmp(how, "range")) {
        nvtxRangePushA("window");
    } else {
        /* These do not nest, so one stop will do. */
        CHECK(cuProfilerStart());
        CHECK(cuProfilerStart());
    }
}

static void close_window(void) {
    if (!strcmp(how, "regions")) {
        whyidle_stop();
    } else if (!strcmp(how, "range")) {
        nvtxRangePop();
    } else {
        CHECK(cuProfilerStop());
    }
}

static int has_cupti(void) {
    char line[1024];
    int found = 0;
    FILE *maps = fopen("/proc/self/maps", "r");
    while (fgets(line, sizeof line, maps)) found |= strstr(line, "/libcupti.so") != NULL;
    fclose(maps);
    return found;
}

NAMED void captured(CUstream stream) {
    for (int i = 0; i < LAUNCHES; i++) LAUNCH(gpu.a, 200 * US, stream);
}

NAMED void left_out(CUstream stream) {
    for (int i = 0; i < LAUNCHES; i++) LAUNCH(gpu.b, 500 * US, stream);
}

int main(int argc, char **argv) {
    how = argv[1];
    gpu = open_device(0);
    CUdeviceptr device = device_memory(BYTES);
    void *host = pinned_memory(BYTES);
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    warm_up(&gpu);
    REQUIRE(!has_cupti(), "CUPTI was loaded before capture first opened");
    CUgraphExec replay = NULL;
    if (argc > 2) {
        CUgraph graph;
        CHECK(cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
        CHECK(cuMemcpyDtoHAsync_v2(host, device, BYTES, stream));
        LAUNCH(gpu.c, MS, stream);
        /* A window that opens within a stream capture must still know of it. */
        whyidle_start();
        LAUNCH(gpu.c, MS, stream);
        whyidle_stop();
        CHECK(cuStreamEndCapture(stream, &graph));
        CHECK(cuGraphInstantiateWithFlags(&replay, graph, 0));
    }
    for (int window = 0; window < WINDOWS; window++) {
        left_out(stream);
        CHECK(cuMemcpyHtoDAsync_v2(device, host, BYTES, stream));
        if (replay) CHECK(cuGraphLaunch(replay, stream));
        open_window();
        CHECK(cuMemcpyHtoDAsync_v2(device, host, BYTES, stream));
        if (replay) CHECK(cuGraphLaunch(replay, stream));
        captured(stream);
        close_window();
        if (window % 3 != 2) continue;
        CHECK(cuStreamSynchronize(stream));
        CHECK(cuStreamDestroy_v2(stream));
        stream = new_stream(CU_STREAM_NON_BLOCKING);
        usleep(300000);
    }
    expect_exact("gpu_ops", WINDOWS * LAUNCHES, "function=captured,operation=kernel_a");
    expect_exact("gpu_ops", WINDOWS * (LAUNCHES + 1 + !!replay), TOTAL);
    expect_exact("h_to_d_bytes", WINDOWS * BYTES, TOTAL);
    expect_exact("d_to_h_bytes", replay ? WINDOWS * BYTES : 0, TOTAL);
    expect_exact("wall_time", 0, "function=left_out");
    expect_at_least("gpu_time", replay ? WINDOWS * MS : 0, "operation=graph");
    expect_at_least("paused_ns", 290 * MS, "device=0");
    return exit_status;
}
