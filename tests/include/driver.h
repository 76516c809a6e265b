/* The part of the CUDA driver API that the tests use, so that they build with no toolkit.
 * Names are the exported ones. Link with -l:libcuda.so.1.
 * With PER_THREAD_STREAMS defined, the same names bind to the _ptds and _ptsz symbols. */
#ifndef WHYIDLE_DRIVER_H
#define WHYIDLE_DRIVER_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef int CUresult;
typedef int CUdevice;
typedef unsigned long long CUdeviceptr;
typedef struct CUarray_st *CUarray;
typedef struct CUctx_st *CUcontext;
typedef struct CUevent_st *CUevent;
typedef struct CUfunc_st *CUfunction;
typedef struct CUgraph_st *CUgraph;
typedef struct CUgraphExec_st *CUgraphExec;
typedef struct CUgraphNode_st *CUgraphNode;
typedef struct CUkern_st *CUkernel;
typedef struct CUlib_st *CUlibrary;
typedef struct CUmod_st *CUmodule;
typedef struct CUstream_st *CUstream;
typedef struct { char bytes[16]; } CUuuid;
typedef void (*CUhostFn)(void *data);
typedef void (*CUstreamCallback)(CUstream stream, CUresult status, void *data);

#define CU_STREAM_LEGACY ((CUstream)1)
#define CU_STREAM_PER_THREAD ((CUstream)2)

enum {
    CUDA_SUCCESS = 0,
    CUDA_ERROR_INVALID_VALUE = 1,
    CUDA_ERROR_OUT_OF_MEMORY = 2,
    CUDA_ERROR_NOT_INITIALIZED = 3,
    CUDA_ERROR_NO_DEVICE = 100,
    CUDA_ERROR_INVALID_DEVICE = 101,
    CUDA_ERROR_INVALID_CONTEXT = 201,
    CUDA_ERROR_INVALID_HANDLE = 400,
    CUDA_ERROR_ILLEGAL_STATE = 401,
    CUDA_ERROR_NOT_FOUND = 500,
    CUDA_ERROR_NOT_READY = 600,
    CUDA_ERROR_CONTEXT_IS_DESTROYED = 709,
    CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED = 900,
    CUDA_ERROR_STREAM_CAPTURE_INVALIDATED = 901,
    CUDA_ERROR_STREAM_CAPTURE_UNJOINED = 904,
    CUDA_ERROR_STREAM_CAPTURE_IMPLICIT = 906,
    CUDA_ERROR_CAPTURED_EVENT = 907,
    CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE = 910
};
enum { CU_STREAM_DEFAULT, CU_STREAM_NON_BLOCKING };
enum { CU_EVENT_DEFAULT, CU_EVENT_BLOCKING_SYNC, CU_EVENT_DISABLE_TIMING };
enum { CU_CTX_SCHED_SPIN = 1, CU_CTX_SCHED_YIELD = 2, CU_CTX_SCHED_BLOCKING_SYNC = 4 };
enum { CU_MEM_ATTACH_GLOBAL = 1 };
enum { CU_MEMORYTYPE_HOST = 1, CU_MEMORYTYPE_DEVICE, CU_MEMORYTYPE_ARRAY, CU_MEMORYTYPE_UNIFIED };
enum { CU_AD_FORMAT_UNSIGNED_INT8 = 1, CU_AD_FORMAT_FLOAT = 0x20 };
enum { CU_MEMCPY_SRC_ACCESS_ORDER_STREAM = 1 };
enum { CU_MEMCPY_OPERAND_TYPE_POINTER = 1, CU_MEMCPY_OPERAND_TYPE_ARRAY };
enum { CU_STREAM_CAPTURE_MODE_GLOBAL, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL, CU_STREAM_CAPTURE_MODE_RELAXED };
enum { CU_STREAM_CAPTURE_STATUS_NONE, CU_STREAM_CAPTURE_STATUS_ACTIVE, CU_STREAM_CAPTURE_STATUS_INVALIDATED };
enum {
    CU_GET_PROC_ADDRESS_DEFAULT,
    CU_GET_PROC_ADDRESS_LEGACY_STREAM,
    CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM
};
enum {
    CU_POINTER_ATTRIBUTE_CONTEXT = 1,
    CU_POINTER_ATTRIBUTE_MEMORY_TYPE = 2,
    CU_POINTER_ATTRIBUTE_IS_MANAGED = 8,
    CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL = 9
};
enum {
    CU_GRAPH_NODE_TYPE_KERNEL,
    CU_GRAPH_NODE_TYPE_MEMCPY,
    CU_GRAPH_NODE_TYPE_MEMSET,
    CU_GRAPH_NODE_TYPE_HOST,
    CU_GRAPH_NODE_TYPE_GRAPH,
    CU_GRAPH_NODE_TYPE_EMPTY
};

typedef struct {
    size_t srcXInBytes, srcY;
    int srcMemoryType;
    const void *srcHost;
    CUdeviceptr srcDevice;
    CUarray srcArray;
    size_t srcPitch;
    size_t dstXInBytes, dstY;
    int dstMemoryType;
    void *dstHost;
    CUdeviceptr dstDevice;
    CUarray dstArray;
    size_t dstPitch;
    size_t WidthInBytes, Height;
} CUDA_MEMCPY2D;

/* The contexts are for peer copies, and null otherwise. */
typedef struct {
    size_t srcXInBytes, srcY, srcZ, srcLOD;
    int srcMemoryType;
    const void *srcHost;
    CUdeviceptr srcDevice;
    CUarray srcArray;
    CUcontext srcContext;
    size_t srcPitch, srcHeight;
    size_t dstXInBytes, dstY, dstZ, dstLOD;
    int dstMemoryType;
    void *dstHost;
    CUdeviceptr dstDevice;
    CUarray dstArray;
    CUcontext dstContext;
    size_t dstPitch, dstHeight;
    size_t WidthInBytes, Height, Depth;
} CUDA_MEMCPY3D, CUDA_MEMCPY3D_PEER;

typedef struct { int type, id; } CUmemLocation;
typedef struct { int srcAccessOrder; CUmemLocation srcLocHint, dstLocHint; unsigned flags; } CUmemcpyAttributes;
typedef struct {
    int type;
    union {
        struct { CUdeviceptr ptr; size_t rowLength, layerHeight; CUmemLocation locHint; } ptr;
        struct { CUarray array; struct { size_t x, y, z; } offset; } array;
    } op;
} CUmemcpy3DOperand;
typedef struct {
    CUmemcpy3DOperand src, dst;
    struct { size_t width, height, depth; } extent;
    int srcAccessOrder;
    unsigned flags;
} CUDA_MEMCPY3D_BATCH_OP;
typedef struct { size_t Width, Height; int Format; unsigned NumChannels; } CUDA_ARRAY_DESCRIPTOR;
typedef struct { size_t Width, Height, Depth; int Format; unsigned NumChannels, Flags; } CUDA_ARRAY3D_DESCRIPTOR;

typedef struct {
    unsigned gridDimX, gridDimY, gridDimZ, blockDimX, blockDimY, blockDimZ, sharedMemBytes;
    CUstream hStream;
    void *attrs;
    unsigned numAttrs;
} CUlaunchConfig;
typedef struct {
    CUfunction func;
    unsigned gridDimX, gridDimY, gridDimZ, blockDimX, blockDimY, blockDimZ, sharedMemBytes;
    void **kernelParams, **extra;
    CUkernel kern;
    CUcontext ctx;
} CUDA_KERNEL_NODE_PARAMS;
typedef struct { CUdeviceptr dst; size_t pitch; unsigned value, elementSize; size_t width, height; } CUDA_MEMSET_NODE_PARAMS;
typedef struct { CUhostFn fn; void *userData; } CUDA_HOST_NODE_PARAMS;
typedef struct { int result; CUgraphNode errorNode, errorFromNode; } CUgraphExecUpdateResultInfo;
typedef struct { uint64_t flags; CUstream hUploadStream; CUgraphNode hErrNode_out; int result_out; } CUDA_GRAPH_INSTANTIATE_PARAMS;

#ifdef PER_THREAD_STREAMS
#define PTDS(name, ...) CUresult name(__VA_ARGS__) __asm__(#name "_ptds")
#define PTSZ(name, ...) CUresult name(__VA_ARGS__) __asm__(#name "_ptsz")
#else
#define PTDS(name, ...) CUresult name(__VA_ARGS__)
#define PTSZ(name, ...) CUresult name(__VA_ARGS__)
#endif

CUresult cuInit(unsigned flags);
CUresult cuDriverGetVersion(int *version);
CUresult cuGetErrorName(CUresult error, const char **name);
CUresult cuGetProcAddress(const char *symbol, void **function, int version, uint64_t flags);
CUresult cuGetProcAddress_v2(const char *symbol, void **function, int version, uint64_t flags, int *status);
CUresult cuProfilerStart(void);
CUresult cuProfilerStop(void);

CUresult cuDeviceGet(CUdevice *, int ordinal);
CUresult cuDeviceGetCount(int *count);
CUresult cuDeviceGetName(char *name, int capacity, CUdevice);
CUresult cuDeviceGetUuid_v2(CUuuid *, CUdevice);
CUresult cuDevicePrimaryCtxRetain(CUcontext *, CUdevice);
CUresult cuDevicePrimaryCtxRelease_v2(CUdevice);
CUresult cuDevicePrimaryCtxReset_v2(CUdevice);
CUresult cuDevicePrimaryCtxSetFlags_v2(CUdevice, unsigned flags);
CUresult cuDevicePrimaryCtxGetState(CUdevice, unsigned *flags, int *active);
CUresult cuCtxCreate_v2(CUcontext *, unsigned flags, CUdevice);
CUresult cuCtxDestroy_v2(CUcontext);
CUresult cuCtxGetCurrent(CUcontext *);
CUresult cuCtxSetCurrent(CUcontext);
CUresult cuCtxPushCurrent_v2(CUcontext);
CUresult cuCtxPopCurrent_v2(CUcontext *);
CUresult cuCtxGetDevice(CUdevice *);
CUresult cuCtxSynchronize(void);
CUresult cuCtxSynchronize_v2(CUcontext);

CUresult cuModuleLoadData(CUmodule *, const void *image);
CUresult cuModuleUnload(CUmodule);
CUresult cuModuleGetFunction(CUfunction *, CUmodule, const char *name);
CUresult cuLibraryLoadData(CUlibrary *, const void *image, int *jit_options, void **jit_values, unsigned jit_count,
                           int *options, void **values, unsigned count);
CUresult cuLibraryGetKernel(CUkernel *, CUlibrary, const char *name);
CUresult cuKernelGetFunction(CUfunction *, CUkernel);
CUresult cuKernelGetName(const char **name, CUkernel);
CUresult cuFuncGetName(const char **name, CUfunction);
PTSZ(cuLaunchKernel, CUfunction, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
     unsigned block_y, unsigned block_z, unsigned shared_bytes, CUstream, void **parameters, void **extra);
PTSZ(cuLaunchCooperativeKernel, CUfunction, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
     unsigned block_y, unsigned block_z, unsigned shared_bytes, CUstream, void **parameters);
PTSZ(cuLaunchKernelEx, const CUlaunchConfig *, CUfunction, void **parameters, void **extra);
PTSZ(cuLaunchHostFunc, CUstream, CUhostFn, void *data);
PTSZ(cuStreamAddCallback, CUstream, CUstreamCallback, void *data, unsigned flags);

CUresult cuStreamCreate(CUstream *, unsigned flags);
CUresult cuStreamCreateWithPriority(CUstream *, unsigned flags, int priority);
CUresult cuStreamDestroy_v2(CUstream);
PTSZ(cuStreamGetCtx, CUstream, CUcontext *);
PTSZ(cuStreamGetFlags, CUstream, unsigned *flags);
PTSZ(cuStreamQuery, CUstream);
PTSZ(cuStreamSynchronize, CUstream);
PTSZ(cuStreamWaitEvent, CUstream, CUevent, unsigned flags);
CUresult cuEventCreate(CUevent *, unsigned flags);
CUresult cuEventDestroy_v2(CUevent);
CUresult cuEventQuery(CUevent);
CUresult cuEventSynchronize(CUevent);
CUresult cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end);
PTSZ(cuEventRecord, CUevent, CUstream);
PTSZ(cuEventRecordWithFlags, CUevent, CUstream, unsigned flags);

CUresult cuMemGetInfo_v2(size_t *available, size_t *total);
CUresult cuMemAlloc_v2(CUdeviceptr *, size_t bytes);
CUresult cuMemAllocPitch_v2(CUdeviceptr *, size_t *pitch, size_t width, size_t height, unsigned element_bytes);
CUresult cuMemAllocManaged(CUdeviceptr *, size_t bytes, unsigned flags);
CUresult cuMemFree_v2(CUdeviceptr);
CUresult cuMemAllocHost_v2(void **, size_t bytes);
CUresult cuMemHostAlloc(void **, size_t bytes, unsigned flags);
CUresult cuMemFreeHost(void *);
CUresult cuMemHostRegister_v2(void *, size_t bytes, unsigned flags);
CUresult cuMemHostUnregister(void *);
PTSZ(cuMemAllocAsync, CUdeviceptr *, size_t bytes, CUstream);
PTSZ(cuMemFreeAsync, CUdeviceptr, CUstream);
CUresult cuArrayCreate_v2(CUarray *, const CUDA_ARRAY_DESCRIPTOR *);
CUresult cuArray3DCreate_v2(CUarray *, const CUDA_ARRAY3D_DESCRIPTOR *);
CUresult cuArrayDestroy(CUarray);
CUresult cuPointerGetAttribute(void *value, int attribute, CUdeviceptr);
CUresult cuPointerGetAttributes(unsigned count, int *attributes, void **values, CUdeviceptr);

PTDS(cuMemcpy, CUdeviceptr to, CUdeviceptr from, size_t bytes);
PTDS(cuMemcpyHtoD_v2, CUdeviceptr to, const void *from, size_t bytes);
PTDS(cuMemcpyDtoH_v2, void *to, CUdeviceptr from, size_t bytes);
PTDS(cuMemcpyDtoD_v2, CUdeviceptr to, CUdeviceptr from, size_t bytes);
PTDS(cuMemcpyHtoA_v2, CUarray to, size_t offset, const void *from, size_t bytes);
PTDS(cuMemcpyAtoH_v2, void *to, CUarray from, size_t offset, size_t bytes);
PTDS(cuMemcpyDtoA_v2, CUarray to, size_t offset, CUdeviceptr from, size_t bytes);
PTDS(cuMemcpyAtoD_v2, CUdeviceptr to, CUarray from, size_t offset, size_t bytes);
PTDS(cuMemcpyAtoA_v2, CUarray to, size_t to_offset, CUarray from, size_t from_offset, size_t bytes);
PTDS(cuMemcpyPeer, CUdeviceptr to, CUcontext, CUdeviceptr from, CUcontext, size_t bytes);
PTDS(cuMemcpy2D_v2, const CUDA_MEMCPY2D *);
PTDS(cuMemcpy2DUnaligned_v2, const CUDA_MEMCPY2D *);
PTDS(cuMemcpy3D_v2, const CUDA_MEMCPY3D *);
PTDS(cuMemcpy3DPeer, const CUDA_MEMCPY3D_PEER *);
PTSZ(cuMemcpyAsync, CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream);
PTSZ(cuMemcpyHtoDAsync_v2, CUdeviceptr to, const void *from, size_t bytes, CUstream);
PTSZ(cuMemcpyDtoHAsync_v2, void *to, CUdeviceptr from, size_t bytes, CUstream);
PTSZ(cuMemcpyDtoDAsync_v2, CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream);
PTSZ(cuMemcpyHtoAAsync_v2, CUarray to, size_t offset, const void *from, size_t bytes, CUstream);
PTSZ(cuMemcpyAtoHAsync_v2, void *to, CUarray from, size_t offset, size_t bytes, CUstream);
PTSZ(cuMemcpyPeerAsync, CUdeviceptr to, CUcontext, CUdeviceptr from, CUcontext, size_t bytes, CUstream);
PTSZ(cuMemcpy2DAsync_v2, const CUDA_MEMCPY2D *, CUstream);
PTSZ(cuMemcpy3DAsync_v2, const CUDA_MEMCPY3D *, CUstream);
PTSZ(cuMemcpy3DPeerAsync, const CUDA_MEMCPY3D_PEER *, CUstream);
/* Batches need a stream other than the legacy one. */
PTSZ(cuMemcpyBatchAsync, CUdeviceptr *to, CUdeviceptr *from, size_t *bytes, size_t count, CUmemcpyAttributes *,
     size_t *attribute_starts, size_t attribute_count, size_t *failed, CUstream);
PTSZ(cuMemcpyBatchAsync_v2, CUdeviceptr *to, CUdeviceptr *from, size_t *bytes, size_t count, CUmemcpyAttributes *,
     size_t *attribute_starts, size_t attribute_count, CUstream);
PTSZ(cuMemcpy3DBatchAsync, size_t count, CUDA_MEMCPY3D_BATCH_OP *, size_t *failed, unsigned long long flags, CUstream);
PTSZ(cuMemcpy3DBatchAsync_v2, size_t count, CUDA_MEMCPY3D_BATCH_OP *, unsigned long long flags, CUstream);

PTDS(cuMemsetD8_v2, CUdeviceptr, unsigned char value, size_t count);
PTDS(cuMemsetD16_v2, CUdeviceptr, unsigned short value, size_t count);
PTDS(cuMemsetD32_v2, CUdeviceptr, unsigned value, size_t count);
PTDS(cuMemsetD2D8_v2, CUdeviceptr, size_t pitch, unsigned char value, size_t width, size_t height);
PTDS(cuMemsetD2D16_v2, CUdeviceptr, size_t pitch, unsigned short value, size_t width, size_t height);
PTDS(cuMemsetD2D32_v2, CUdeviceptr, size_t pitch, unsigned value, size_t width, size_t height);
PTSZ(cuMemsetD8Async, CUdeviceptr, unsigned char value, size_t count, CUstream);
PTSZ(cuMemsetD16Async, CUdeviceptr, unsigned short value, size_t count, CUstream);
PTSZ(cuMemsetD32Async, CUdeviceptr, unsigned value, size_t count, CUstream);
PTSZ(cuMemsetD2D8Async, CUdeviceptr, size_t pitch, unsigned char value, size_t width, size_t height, CUstream);
PTSZ(cuMemsetD2D16Async, CUdeviceptr, size_t pitch, unsigned short value, size_t width, size_t height, CUstream);
PTSZ(cuMemsetD2D32Async, CUdeviceptr, size_t pitch, unsigned value, size_t width, size_t height, CUstream);

PTSZ(cuStreamBeginCapture_v2, CUstream, int mode);
PTSZ(cuStreamEndCapture, CUstream, CUgraph *);
PTSZ(cuStreamIsCapturing, CUstream, int *status);
CUresult cuThreadExchangeStreamCaptureMode(int *mode);
CUresult cuGraphCreate(CUgraph *, unsigned flags);
CUresult cuGraphDestroy(CUgraph);
CUresult cuGraphAddKernelNode_v2(CUgraphNode *, CUgraph, const CUgraphNode *after, size_t count,
                                 const CUDA_KERNEL_NODE_PARAMS *);
CUresult cuGraphAddMemcpyNode(CUgraphNode *, CUgraph, const CUgraphNode *after, size_t count, const CUDA_MEMCPY3D *,
                              CUcontext);
CUresult cuGraphAddMemsetNode(CUgraphNode *, CUgraph, const CUgraphNode *after, size_t count,
                              const CUDA_MEMSET_NODE_PARAMS *, CUcontext);
CUresult cuGraphAddHostNode(CUgraphNode *, CUgraph, const CUgraphNode *after, size_t count,
                            const CUDA_HOST_NODE_PARAMS *);
CUresult cuGraphAddChildGraphNode(CUgraphNode *, CUgraph, const CUgraphNode *after, size_t count, CUgraph child);
CUresult cuGraphAddEmptyNode(CUgraphNode *, CUgraph, const CUgraphNode *after, size_t count);
CUresult cuGraphGetNodes(CUgraph, CUgraphNode *nodes, size_t *count);
CUresult cuGraphNodeGetType(CUgraphNode, int *type);
CUresult cuGraphMemcpyNodeGetParams(CUgraphNode, CUDA_MEMCPY3D *);
CUresult cuGraphChildGraphNodeGetGraph(CUgraphNode, CUgraph *);
CUresult cuGraphInstantiateWithFlags(CUgraphExec *, CUgraph, unsigned long long flags);
PTSZ(cuGraphInstantiateWithParams, CUgraphExec *, CUgraph, CUDA_GRAPH_INSTANTIATE_PARAMS *);
CUresult cuGraphExecUpdate_v2(CUgraphExec, CUgraph, CUgraphExecUpdateResultInfo *);
CUresult cuGraphExecMemcpyNodeSetParams(CUgraphExec, CUgraphNode, const CUDA_MEMCPY3D *, CUcontext);
CUresult cuGraphExecDestroy(CUgraphExec);
PTSZ(cuGraphUpload, CUgraphExec, CUstream);
PTSZ(cuGraphLaunch, CUgraphExec, CUstream);

#undef PTDS
#undef PTSZ

#ifdef __cplusplus
}
#endif
#endif
