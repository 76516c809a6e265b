/* Built once for each fault switch, with that switch defined. */
#include "client.h"

int main(void) {
    begin();
#ifdef SIMULATED_CUPTI_MISMATCH
    assert(cuptiSubscribe(&subscriber, note_call, NULL) == 15 && cuptiActivityEnable(KERNEL) == 15);
#else
    start_tracing();
    for (int i = 0; i < 8; i++) LAUNCH(kernel, 0, NULL);
    CHECK(cuCtxSynchronize());
    int count = flush(0);
    size_t dropped;
    CHECK(cuptiActivityGetNumDroppedRecords(NULL, 0, &dropped));
#if defined SIMULATED_CUPTI_DROP_EVERY
    assert(count == 6 && dropped == 2);
#elif defined SIMULATED_CUPTI_GARBLE_EVERY
    assert(count == 8 && dropped == 0 && records[2].kernel.end <= now_ns() && records[3].kernel.end > now_ns() + HOUR);
#else
    assert(count == 10 && dropped == 0 && strcmp(records[9].kernel.name, "unseen_kernel") == 0);
    assert(records[8].kernel.correlation == last_correlation && records[9].kernel.correlation != last_correlation);
#endif
#endif
}
