/* What the runtime API programs share. */
#ifndef WHYIDLE_PLANTED_RUNTIME_H
#define WHYIDLE_PLANTED_RUNTIME_H

#include <cuda.h>
#include <cuda_runtime.h>

/* The toolkit's cuda.h takes the place of the tests' own declarations, which would clash with it. */
#define WHYIDLE_DRIVER_H

#include "../expect.h"
#include "../span.h"

#undef CHECK
#define CHECK(...) runtime_check((__VA_ARGS__), #__VA_ARGS__, __LINE__)

static inline void runtime_check(cudaError_t result, const char *call, int line) {
    if (result == cudaSuccess) return;
    fprintf(stderr, "line %d: %s: %s\n", line, call, cudaGetErrorName(result));
    exit(1);
}

#endif
