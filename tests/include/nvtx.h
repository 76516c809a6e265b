/* As much of NVTX as the tests use, finding its tool as NVIDIA's headers do.
 * With -DREAL_NVTX and their directory on the include path, those are used instead. */
#ifndef WHYIDLE_NVTX_H
#define WHYIDLE_NVTX_H

#ifdef REAL_NVTX
#include <nvtx3/nvToolsExt.h>
#else
#include <dlfcn.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <wchar.h>

typedef uint64_t nvtxRangeId_t;
typedef void *nvtxDomainHandle_t, *nvtxStringHandle_t;

enum { NVTX_VERSION = 3, NVTX_MESSAGE_TYPE_ASCII = 1, NVTX_MESSAGE_TYPE_UNICODE, NVTX_MESSAGE_TYPE_REGISTERED };

typedef struct {
    uint16_t version, size;
    uint32_t category_and_colour[3];
    uint64_t payload[2];
    int32_t messageType;
    union {
        const char *ascii;
        const wchar_t *unicode;
        nvtxStringHandle_t registered;
    } message;
} nvtxEventAttributes_t;

enum { NVTX_MODULES = 7, NVTX_SLOTS = 16 };
static void *nvtx_functions[NVTX_MODULES][NVTX_SLOTS];

static int nvtx_module(unsigned module, void ****table, unsigned *length) {
    static void **slots[NVTX_MODULES][NVTX_SLOTS];
    for (int slot = 1; slot < NVTX_SLOTS; slot++) slots[module][slot] = &nvtx_functions[module][slot];
    *table = slots[module];
    *length = NVTX_SLOTS;
    return 1;
}

static const void *nvtx_export(uint32_t table) {
    static const struct {
        size_t size;
        void *module;
    } callbacks = {sizeof callbacks, nvtx_module};
    return table == 1 ? &callbacks : NULL;
}

static void nvtx_attach(void) {
    const char *path = getenv("NVTX_INJECTION64_PATH");
    void *tool = path ? dlopen(path, RTLD_LAZY) : NULL;
    int (*initialize)(void *) = tool ? dlsym(tool, "InitializeInjectionNvtx2") : NULL;
    if (tool && !(initialize && initialize(nvtx_export))) dlclose(tool);
}

static inline void *nvtx_function(int module, int slot) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, nvtx_attach);
    return nvtx_functions[module][slot];
}

#define NVTX(module, slot, type, name, absent, parameters, arguments) \
    static inline type name parameters {                              \
        type(*function) parameters = nvtx_function(module, slot);     \
        return function ? function arguments : (type)(absent);        \
    }
#define NVTX_EVENT const nvtxEventAttributes_t *event
#define NVTX_DOMAIN nvtxDomainHandle_t domain

NVTX(1, 4, nvtxRangeId_t, nvtxRangeStartEx, 0, (NVTX_EVENT), (event))
NVTX(1, 5, nvtxRangeId_t, nvtxRangeStartA, 0, (const char *name), (name))
NVTX(1, 6, nvtxRangeId_t, nvtxRangeStartW, 0, (const wchar_t *name), (name))
NVTX(1, 7, void, nvtxRangeEnd, 0, (nvtxRangeId_t id), (id))
NVTX(1, 8, int, nvtxRangePushEx, -2, (NVTX_EVENT), (event))
NVTX(1, 9, int, nvtxRangePushA, -2, (const char *name), (name))
NVTX(1, 10, int, nvtxRangePushW, -2, (const wchar_t *name), (name))
NVTX(1, 11, int, nvtxRangePop, -2, (void), ())
NVTX(5, 2, nvtxRangeId_t, nvtxDomainRangeStartEx, 0, (NVTX_DOMAIN, NVTX_EVENT), (domain, event))
NVTX(5, 3, void, nvtxDomainRangeEnd, 0, (NVTX_DOMAIN, nvtxRangeId_t id), (domain, id))
NVTX(5, 4, int, nvtxDomainRangePushEx, -2, (NVTX_DOMAIN, NVTX_EVENT), (domain, event))
NVTX(5, 5, int, nvtxDomainRangePop, -2, (NVTX_DOMAIN), (domain))
NVTX(5, 10, nvtxStringHandle_t, nvtxDomainRegisterStringA, 0, (NVTX_DOMAIN, const char *name), (domain, name))
NVTX(5, 11, nvtxStringHandle_t, nvtxDomainRegisterStringW, 0, (NVTX_DOMAIN, const wchar_t *name), (domain, name))
NVTX(5, 12, nvtxDomainHandle_t, nvtxDomainCreateA, 0, (const char *name), (name))
NVTX(5, 13, nvtxDomainHandle_t, nvtxDomainCreateW, 0, (const wchar_t *name), (name))
#endif

/* The attributes of a range, as in MESSAGE(ASCII, ascii, "load"). */
#define MESSAGE(kind, field, value)                                \
    (&(nvtxEventAttributes_t){.version = NVTX_VERSION,             \
                              .size = sizeof(nvtxEventAttributes_t), \
                              .messageType = NVTX_MESSAGE_TYPE_##kind, \
                              .message.field = (value)})

#endif
