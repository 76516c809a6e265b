/* A minimal CUPTI client that keeps the records it is given. */
#include "check.h"

enum { MEMCPY = 1, MEMSET = 2, KERNEL = 10, MEMCPY2 = 22, GRAPH_TRACE = 51 };
enum { DRIVER_DOMAIN = 1, FORCED = 1, BUFFER_BYTES = 4096 };

typedef struct { uint32_t site; const char *function; void *unused[4]; uint32_t context; uint64_t *data; uint32_t correlation; } Call;
typedef struct { uint32_t kind, unused[3]; uint64_t start, end, completed; uint32_t device, more[12], correlation; int64_t grid; const char *name; } Kernel;
typedef struct { uint32_t kind; uint8_t direction; uint64_t bytes, start, end; uint32_t device, context, stream, correlation; } Copy;
typedef struct { uint32_t kind, correlation; uint64_t start, end; } Graph;
typedef union { uint32_t kind; Kernel kernel; Copy copy; Graph graph; } Record;

int cuptiSubscribe(void **subscriber, void (*)(void *, int domain, uint32_t id, const Call *), void *);
int cuptiUnsubscribe(void *subscriber);
int cuptiGetCallbackName(int domain, uint32_t id, const char **name);
int cuptiEnableCallback(uint32_t enable, void *subscriber, int domain, uint32_t id);
int cuptiActivityRegisterTimestampCallback(uint64_t (*)(void));
int cuptiActivityRegisterCallbacks(void (*)(uint8_t **, size_t *, size_t *), void (*)(void *, uint32_t, uint8_t *, size_t, size_t));
int cuptiActivityEnable(int kind);
int cuptiActivityDisable(int kind);
int cuptiActivityFlushAll(uint32_t flags);
int cuptiActivityGetNextRecord(uint8_t *buffer, size_t valid, Record **);
int cuptiActivityGetNumDroppedRecords(void *, uint32_t, size_t *);
int cuptiFinalize(void);

static void *subscriber;
static Record records[1000];
static _Atomic int record_count;
static uint32_t last_correlation;

static void note_call(void *data, int domain, uint32_t id, const Call *call) {
    (void)data, (void)domain, (void)id;
    if (call->site == 0) last_correlation = call->correlation;
}

static void lend(uint8_t **buffer, size_t *bytes, size_t *most_records) {
    *buffer = malloc(BUFFER_BYTES + sizeof(Record)); /* Spare room, since records are copied as the largest kind. */
    *bytes = BUFFER_BYTES;
    *most_records = 0;
}

static void take_back(void *context, uint32_t stream, uint8_t *buffer, size_t bytes, size_t valid) {
    (void)context, (void)stream, (void)bytes;
    for (Record *record = NULL; cuptiActivityGetNextRecord(buffer, valid, &record) == 0; record_count++)
        records[record_count] = *record;
    free(buffer);
}

static inline void start_tracing(void) {
    const char *name;
    CHECK(cuptiSubscribe(&subscriber, note_call, NULL));
    for (uint32_t id = 1; cuptiGetCallbackName(DRIVER_DOMAIN, id, &name) == 0; id++)
        if (strstr(name, "Launch") || strstr(name, "Memcpy")) CHECK(cuptiEnableCallback(1, subscriber, DRIVER_DOMAIN, id));
    CHECK(cuptiActivityRegisterTimestampCallback(now_ns));
    CHECK(cuptiActivityRegisterCallbacks(lend, take_back));
    for (const int *kind = (int[]){MEMCPY, MEMSET, KERNEL, MEMCPY2, 0}; *kind; kind++) CHECK(cuptiActivityEnable(*kind));
}

/* Flushes, and returns how many records have come since the last time. */
static inline int flush(uint32_t flags) {
    CHECK(cuptiActivityFlushAll(flags));
    int count = record_count;
    record_count = 0;
    return count;
}
