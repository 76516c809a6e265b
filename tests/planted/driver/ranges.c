/* Every form of NVTX range, each around a known number of launches. */
#include <pthread.h>
#include <unistd.h>

#include "../../include/nvtx.h"
#include "rig.h"

enum { STEPS = 100 };
static Gpu gpu;

NAMED void launch(int count) {
    for (int i = 0; i < count; i++) LAUNCH(gpu.a, 100 * US, NULL);
}

static void expect_range(const char *name, uint64_t count, uint64_t ops) {
    expect_exact("range_count", count, "name=%s", name);
    expect_exact("range_gpu_ops", ops, "name=%s", name);
}

static void steps(void) {
    for (int step = 0; step < STEPS; step++) {
        char name[32];
        snprintf(name, sizeof name, "step %d", step);
        REQUIRE(nvtxRangePushA(name) == 0, "a first push is not at level 0");
        REQUIRE(nvtxRangePushA("load") == 1, "a second push is not at level 1");
        usleep(3000);
        REQUIRE(nvtxRangePop() == 1, "a pop does not give its range's level");
        nvtxRangePushW(L"f\u00f6rward");
        launch(2);
        nvtxRangePop();
        nvtxRangePushEx(MESSAGE(ASCII, ascii, "backward"));
        launch(3);
        CHECK(cuCtxSynchronize());
        nvtxRangePop();
        nvtxRangePop();
    }
    REQUIRE(nvtxRangePop() < 0, "a pop with no push succeeded");
    expect_range("step #", STEPS, 5 * STEPS);
    expect_range("load", STEPS, 0);
    expect_range("f\u00f6rward", STEPS, 2 * STEPS);
    expect_range("backward", STEPS, 3 * STEPS);
    expect_at_least("range_wall_time", STEPS * 3 * MS, "name=load");
    expect_at_least("range_gpu_idle_cause", 1, "name=load");
    expect_at_least("range_gpu_time", STEPS * 150 * US, "name=backward");
}

/* Each domain has a stack of its own, so their ranges may overlap. */
static void domains(void) {
    nvtxDomainHandle_t one = nvtxDomainCreateA("one"), two = nvtxDomainCreateW(L"two");
    nvtxDomainRangePushEx(one, MESSAGE(REGISTERED, registered, nvtxDomainRegisterStringA(one, "early")));
    launch(1);
    nvtxDomainRangePushEx(two, MESSAGE(REGISTERED, registered, nvtxDomainRegisterStringW(two, L"late")));
    launch(2);
    REQUIRE(nvtxDomainRangePop(nvtxDomainCreateA("one")) == 0, "one name gave two domains");
    launch(4);
    nvtxDomainRangePop(two);
    nvtxRangeId_t started = nvtxDomainRangeStartEx(two, MESSAGE(UNICODE, unicode, L"started"));
    launch(5);
    nvtxDomainRangeEnd(two, started);
    expect_range("early@one", 1, 3);
    expect_range("late@two", 1, 6);
    expect_range("started@two", 1, 5);
}

static void *end_range(void *id) {
    nvtxRangeEnd(*(nvtxRangeId_t *)id);
    return NULL;
}

static void requests(void) {
    nvtxRangeId_t first = nvtxRangeStartA("request"), second = nvtxRangeStartW(L"request");
    nvtxRangeId_t other = nvtxRangeStartEx(MESSAGE(ASCII, ascii, "other"));
    launch(1);
    nvtxRangeEnd(first);
    launch(2);
    pthread_t thread;
    pthread_create(&thread, NULL, end_range, &second);
    pthread_join(thread, NULL);
    launch(4);
    nvtxRangeEnd(other);
    nvtxRangeEnd(other);
    expect_range("request", 2, 3);
    expect_range("other", 1, 7);
}

int main(void) {
    gpu = open_device(0);
    warm_up(&gpu);
    steps();
    domains();
    requests();
    for (int depth = 0; depth < 3; depth++) nvtxRangePushA("left open");
    launch(1);
    CHECK(cuCtxSynchronize());
    expect_range("left open", 3, 1);
    return exit_status;
}
