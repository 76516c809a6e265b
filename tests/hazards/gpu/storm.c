/* `storm SECONDS` does everything at once, with the library that STORM_PLUGIN names. scripts/storm runs it. */
#include "hazard.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <sys/wait.h>

enum { BURST = 32, BYTES = 16384, REPLAYS = 3, READINGS = 12 };

#define STUCK_AFTER (60 * SECOND)

typedef struct {
    const char *name;
    void (*round)(CUstream);
    uint64_t pause_ns;
    /* What each round puts on the GPU, and the function that a profile names for it. */
    int operations;
    const char *submitter;
    _Atomic uint64_t rounds, last_heard;
    pthread_t thread;
} Worker;

static Gpu gpu;
static atomic_bool finished;
static CUdeviceptr device;
static uint64_t *host;

NAMED void launch_burst(CUstream stream) {
    for (int i = 0; i < BURST; i++) LAUNCH(gpu.a, 2 * US, stream);
}

NAMED void use_new_stream(CUstream stream) {
    CUstream brief = new_stream(CU_STREAM_NON_BLOCKING);
    CUevent done = new_event();
    LAUNCH(gpu.b, 10 * US, brief);
    CHECK(cuEventRecord(done, brief));
    CHECK(cuStreamWaitEvent(stream, done, 0));
    CHECK(cuStreamDestroy_v2(brief));
    CHECK(cuEventDestroy_v2(done));
}

NAMED void use_new_graph(CUstream stream) {
    CUgraph graph;
    CUgraphExec executable;
    /* A global capture would forbid the other threads their waits. */
    CHECK(cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
    for (int i = 0; i < 4; i++) LAUNCH(gpu.c, 2 * US, stream);
    CHECK(cuStreamEndCapture(stream, &graph));
    CHECK(cuGraphInstantiateWithFlags(&executable, graph, 0));
    for (int i = 0; i < REPLAYS; i++) CHECK(cuGraphLaunch(executable, stream));
    CHECK(cuStreamSynchronize(stream));
    CHECK(cuGraphExecDestroy(executable));
    CHECK(cuGraphDestroy(graph));
}

NAMED void copy_both_ways(CUstream stream) {
    uint64_t *back = host + BYTES / sizeof *host;
    host[0]++;
    CHECK(cuMemcpyHtoDAsync_v2(device, host, BYTES, stream));
    CHECK(cuMemcpyDtoHAsync_v2(back, device, BYTES, stream));
    CHECK(cuStreamSynchronize(stream));
    REQUIRE(back[0] == host[0], "a copy came back wrong");
}

NAMED void *live_briefly(void *unused) {
    CHECK(cuCtxSetCurrent(gpu.context));
    LAUNCH(gpu.d, 10 * US, CU_STREAM_PER_THREAD);
    CHECK(cuStreamSynchronize(CU_STREAM_PER_THREAD));
    return unused;
}

NAMED void use_new_thread(CUstream stream) {
    (void)stream;
    pthread_join(start_thread(live_briefly, NULL), NULL);
}

NAMED void use_new_process(CUstream stream) {
    static int turn;
    int status = -1, execs = turn++ % 2;
    (void)stream;
    pid_t child = fork();
    if (child == 0) {
        if (execs) execlp("true", "true", NULL);
        _exit(execs);
    }
    REQUIRE(waitpid(child, &status, 0) == child && status == 0, "a child ended with status %#x", status);
}

NAMED void use_plugin(CUstream stream) {
    void *plugin = dlopen(getenv("STORM_PLUGIN"), RTLD_NOW);
    void (*launch)(CUfunction, CUstream) = plugin ? dlsym(plugin, "launch_in_plugin") : NULL;
    if (!launch) exit((fprintf(stderr, "%s\n", dlerror()), 1));
    launch(gpu.d, stream);
    dlclose(plugin);
}

static Worker workers[] = {
    {.name = "bursts", launch_burst, MS, BURST, "launch_burst"},
    {.name = "streams", use_new_stream, MS, 1, "use_new_stream"},
    {.name = "graphs", use_new_graph, 2 * MS, REPLAYS, "use_new_graph"},
    {.name = "copies", copy_both_ways, MS, 2, "copy_both_ways"},
    {.name = "threads", use_new_thread, 2 * MS, 1, "live_briefly"},
    {.name = "forks", use_new_process, 50 * MS, 0, "use_new_process"},
    {.name = "dlopens", use_plugin, 2 * MS, 1, "launch_in_plugin"},
};

#define EACH_WORKER(worker) for (Worker *worker = workers; worker < workers + sizeof workers / sizeof *workers; worker++)

static void *work(void *argument) {
    Worker *worker = argument;
    CHECK(cuCtxSetCurrent(gpu.context));
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    do {
        worker->round(stream);
        CHECK(cuStreamSynchronize(stream));
        worker->rounds++;
        worker->last_heard = now_ns();
        nap(worker->pause_ns);
    } while (!finished);
    return NULL;
}

static void watch_until(uint64_t end) {
    while (now_ns() < end) {
        nap(20 * MS);
        EACH_WORKER(worker) {
            if (now_ns() < worker->last_heard + STUCK_AFTER) continue;
            fprintf(stderr, "the %s hang after %" PRIu64 " rounds\n", worker->name, worker->rounds);
            _exit(1);
        }
    }
}

/* Memory comes and goes with the queues, so the least of a third of the run is what counts. */
static void judge(const char *what, const uint64_t *readings, uint64_t slack) {
    uint64_t least[3] = {UINT64_MAX, UINT64_MAX, UINT64_MAX};
    printf("%s, MB:", what);
    for (int i = 0; i < READINGS; i++) {
        printf(" %.1f", (double)readings[i] / MB);
        if (readings[i] < least[3 * i / READINGS]) least[3 * i / READINGS] = readings[i];
    }
    putchar('\n');
    require_flat(what, least[1], least[2], slack);
}

int main(int argc, char **argv) {
    uint64_t duration = (argc > 1 ? strtoull(argv[1], NULL, 10) : 1) * SECOND;
    gpu = open_device(0);
    device = device_memory(BYTES), host = pinned_memory(2 * BYTES);
    uint64_t began = now_ns(), resident[READINGS], on_device[READINGS], operations = 0;
    EACH_WORKER(worker) worker->last_heard = began, worker->thread = start_thread(work, worker);
    for (int i = 0; i < READINGS; i++) {
        watch_until(began + duration / READINGS * (i + 1));
        resident[i] = resident_bytes(), on_device[i] = device_bytes_used();
    }
    finished = 1;

    EACH_WORKER(worker) pthread_join(worker->thread, NULL);
    EACH_WORKER(worker) printf("%s%" PRIu64 " %s", worker == workers ? "" : ", ", worker->rounds, worker->name);
    putchar('\n');
    judge("resident memory", resident, 8 * MB);
    judge("device memory", on_device, 16 * MB);
    EACH_WORKER(worker) {
        expect_exact("gpu_ops", worker->rounds * worker->operations, "function=%s", worker->submitter);
        operations += worker->rounds * worker->operations;
    }
    expect_exact("gpu_ops", operations, TOTAL);
    expect_exact("h_to_d_bytes", host[0] * BYTES, TOTAL);
    expect_exact("d_to_h_bytes", host[0] * BYTES, TOTAL);
    return exit_status;
}
