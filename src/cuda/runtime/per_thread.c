// With --default-stream per-thread, nvcc calls these twins, in which stream 0 is the thread's own.
#include "device/call.h"

// Every argument is made of integers, so six registers and some of the stack carry them all.
typedef struct Stacked {
    u64 words[10];
} Stacked;

#define TWIN(name, suffix)                                                                         \
    Status plain_##name(u64, u64, u64, u64, u64, u64, Stacked) __asm__(#name);                     \
    EXPORT Status name##suffix(u64 a, u64 b, u64 c, u64 d, u64 e, u64 f, Stacked rest) {           \
        bool before = call_set_per_thread(true);                                                   \
        Status status = plain_##name(a, b, c, d, e, f, rest);                                      \
        call_set_per_thread(before);                                                               \
        return status;                                                                             \
    }

TWIN(__cudaLaunchKernel, _ptsz)
TWIN(cudaEventRecordWithFlags, _ptsz)
TWIN(cudaEventRecord, _ptsz)
TWIN(cudaFreeAsync, _ptsz)
TWIN(cudaGraphInstantiateWithParams, _ptsz)
TWIN(cudaGraphLaunch, _ptsz)
TWIN(cudaGraphUpload, _ptsz)
TWIN(cudaLaunchCooperativeKernel, _ptsz)
TWIN(cudaLaunchHostFunc, _ptsz)
TWIN(cudaLaunchKernelExC, _ptsz)
TWIN(cudaLaunchKernel, _ptsz)
TWIN(cudaMallocAsync, _ptsz)
TWIN(cudaMallocFromPoolAsync, _ptsz)
TWIN(cudaMemPrefetchAsync, _ptsz)
TWIN(cudaMemPrefetchAsync_v2, _ptsz)
TWIN(cudaMemcpy2DArrayToArray, _ptds)
TWIN(cudaMemcpy2DAsync, _ptsz)
TWIN(cudaMemcpy2DFromArrayAsync, _ptsz)
TWIN(cudaMemcpy2DFromArray, _ptds)
TWIN(cudaMemcpy2DToArrayAsync, _ptsz)
TWIN(cudaMemcpy2DToArray, _ptds)
TWIN(cudaMemcpy2D, _ptds)
TWIN(cudaMemcpy3DAsync, _ptsz)
TWIN(cudaMemcpy3DPeerAsync, _ptsz)
TWIN(cudaMemcpy3DPeer, _ptds)
TWIN(cudaMemcpy3D, _ptds)
TWIN(cudaMemcpyAsync, _ptsz)
TWIN(cudaMemcpyFromArrayAsync, _ptsz)
TWIN(cudaMemcpyFromArray, _ptds)
TWIN(cudaMemcpyFromSymbolAsync, _ptsz)
TWIN(cudaMemcpyFromSymbol, _ptds)
TWIN(cudaMemcpyToArrayAsync, _ptsz)
TWIN(cudaMemcpyToArray, _ptds)
TWIN(cudaMemcpyToSymbolAsync, _ptsz)
TWIN(cudaMemcpyToSymbol, _ptds)
TWIN(cudaMemcpy, _ptds)
TWIN(cudaMemset2DAsync, _ptsz)
TWIN(cudaMemset2D, _ptds)
TWIN(cudaMemset3DAsync, _ptsz)
TWIN(cudaMemset3D, _ptds)
TWIN(cudaMemsetAsync, _ptsz)
TWIN(cudaMemset, _ptds)
TWIN(cudaStreamAddCallback, _ptsz)
TWIN(cudaStreamAttachMemAsync, _ptsz)
TWIN(cudaStreamBeginCaptureToGraph, _ptsz)
TWIN(cudaStreamBeginCapture, _ptsz)
TWIN(cudaStreamCopyAttributes, _ptsz)
TWIN(cudaStreamEndCapture, _ptsz)
TWIN(cudaStreamGetAttribute, _ptsz)
TWIN(cudaStreamGetCaptureInfo, _ptsz)
TWIN(cudaStreamGetCaptureInfo_v2, _ptsz)
TWIN(cudaStreamGetCaptureInfo_v3, _ptsz)
TWIN(cudaStreamGetDevice, _ptsz)
TWIN(cudaStreamGetFlags, _ptsz)
TWIN(cudaStreamGetId, _ptsz)
TWIN(cudaStreamGetPriority, _ptsz)
TWIN(cudaStreamIsCapturing, _ptsz)
TWIN(cudaStreamQuery, _ptsz)
TWIN(cudaStreamSetAttribute, _ptsz)
TWIN(cudaStreamSynchronize, _ptsz)
TWIN(cudaStreamUpdateCaptureDependencies, _ptsz)
TWIN(cudaStreamUpdateCaptureDependencies_v2, _ptsz)
TWIN(cudaStreamWaitEvent, _ptsz)
