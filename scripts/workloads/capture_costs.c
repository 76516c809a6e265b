/* Prints what ranges, regions and launches cost, in the best of many rounds. docs/capture.md gives the commands. */
#include "../../include/whyidle.h"
#include "../../tests/include/gpu.h"
#include "../../tests/include/nvtx.h"

enum { ROUNDS = 200, TURNS = 500 };

#define MEASURE(name, ...)                                            \
    do {                                                              \
        uint64_t best = UINT64_MAX;                                   \
        for (int round = 0; round < ROUNDS; round++) {                \
            uint64_t began = now_ns();                                \
            for (int turn = 0; turn < TURNS; turn++) {                \
                __VA_ARGS__;                                          \
            }                                                         \
            uint64_t took = now_ns() - began;                         \
            best = took < best ? took : best;                         \
            CHECK(cuCtxSynchronize());                                \
        }                                                             \
        printf("%-32s %6.0f ns\n", name, (double)best / TURNS);       \
    } while (0)

int main(void) {
    gpu_open(0);
    CUfunction kernel = gpu_kernel("kernel_a");
    nvtxDomainHandle_t domain = nvtxDomainCreateA("domain");
    nvtxEventAttributes_t event = *MESSAGE(REGISTERED, registered, nvtxDomainRegisterStringA(domain, "forward"));
    static char numbered[TURNS][16];
    for (int turn = 0; turn < TURNS; turn++) snprintf(numbered[turn], sizeof *numbered, "step %d", turn);
    MEASURE("push and pop", nvtxRangePushA("forward"), nvtxRangePop());
    MEASURE("the same, registered", nvtxDomainRangePushEx(domain, &event), nvtxDomainRangePop(domain));
    MEASURE("the same, with a folded number", nvtxRangePushA(numbered[turn]), nvtxRangePop());
    MEASURE("start and end", nvtxRangeEnd(nvtxRangeStartA("request")));
    MEASURE("launch", LAUNCH(kernel, 0, NULL));
    MEASURE("whyidle_start and whyidle_stop", whyidle_start(), whyidle_stop());
    MEASURE("launch, paused after a window", LAUNCH(kernel, 0, NULL));
    return 0;
}
