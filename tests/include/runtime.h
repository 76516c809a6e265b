/* The part of the CUDA runtime API that the simulated libcudart has. Link with -l:libcudart.so.13. */
#ifndef WHYIDLE_RUNTIME_H
#define WHYIDLE_RUNTIME_H

#include "driver.h"

#ifdef __cplusplus
extern "C" {
#endif

enum { cudaMemcpyHostToHost, cudaMemcpyHostToDevice, cudaMemcpyDeviceToHost, cudaMemcpyDeviceToDevice, cudaMemcpyDefault };

#ifdef PER_THREAD_STREAMS
#define cudaMemcpy cudaMemcpy_ptds
#define cudaMemcpyAsync cudaMemcpyAsync_ptsz
#define cudaStreamSynchronize cudaStreamSynchronize_ptsz
#endif

int cudaSetDevice(int device);
int cudaMalloc(void **, size_t bytes);
int cudaMallocHost(void **, size_t bytes);
int cudaFree(void *);
int cudaFreeHost(void *);
int cudaMemcpy(void *to, const void *from, size_t bytes, int kind);
int cudaMemcpyAsync(void *to, const void *from, size_t bytes, int kind, CUstream);
int cudaDeviceSynchronize(void);
int cudaStreamSynchronize(CUstream);
int cudaProfilerStart(void);
int cudaProfilerStop(void);

#ifdef __cplusplus
}
#endif
#endif
