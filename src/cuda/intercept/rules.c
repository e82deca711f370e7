// Which calls are wrapped. The first pattern that matches counts.
//
// A form has a letter for each argument up to the last that matters: s is a stream, e an event, n a
// size and - anything else.
#include "cuda/intercept/intercept.h"

#include <fnmatch.h>

static const Rule rules[] = {
    {"cuGetProcAddress*", wrap_get_address, ""},

    {"cuStreamCreate*", wrap_create, "s"},
    {"cuEventCreate", wrap_create, "e"},
    {"cuStreamDestroy_v2", wrap_destroy, "s"},
    {"cuEventDestroy_v2", wrap_destroy, "e"},
    {"cuEventRecord*", wrap_alike, "es"},
    {"cuStreamWaitEvent", wrap_alike, "se"},
    {"cuStreamSynchronize", wrap_if_done, "s"},
    {"cuStreamQuery", wrap_if_done, "s"},
    {"cuEventSynchronize", wrap_if_done, "e"},
    {"cuEventQuery", wrap_if_done, "e"},
    {"cuCtxSynchronize", wrap_if_done, ""},
    {"cuStreamBeginCapture*", wrap_capture, ""},
    {"cuCtxSynchronize_v2", wrap_unknown_order, ""},
    {"cuCtxWaitEvent", wrap_unknown_order, ""},
    {"cuLaunchHostFunc", wrap_unknown_order, ""},
    {"cuStreamAddCallback", wrap_unknown_order, ""},
    {"cuStreamWaitValue*", wrap_unknown_order, ""},
    {"cuStreamBatchMemOp*", wrap_unknown_order, ""},
    {"cuWaitExternalSemaphoresAsync", wrap_unknown_order, ""},

    {"cuMemAlloc_v2", wrap_allocate, "-n"},
    {"cuMemAllocManaged", wrap_allocate, "-n"},
    {"cuMemAllocHost_v2", wrap_allocate, "-n"},
    {"cuMemHostAlloc", wrap_allocate, "-n"},
    {"cuMemAllocAsync", wrap_allocate, "-ns"},
    {"cuMemAllocFromPoolAsync", wrap_allocate, "-n-s"},
    {"cuMemFree_v2", wrap_free, ""},
    {"cuMemFreeHost", wrap_free, ""},
    {"cuMemFreeAsync", wrap_free, "-s"},
    {"cuMemHostUnregister", wrap_free, ""},
    {"cuMemHostRegister_v2", wrap_alike, ""},
    {"cuMemUnmap", wrap_unmap, "-n"},
    {"cuIpcCloseMemHandle", wrap_unmap, ""},
    {"cuDevicePrimaryCtxReset*", wrap_reset, ""},
    {"cuCtxDestroy_v2", wrap_reset, ""},

    {"cuMemcpy", wrap_alike, ""},
    {"cuMemcpyAsync", wrap_alike, "---s"},
    {"cuMemcpy[DH]to[DH]_v2", wrap_alike, ""},
    {"cuMemcpy[DH]to[DH]Async_v2", wrap_alike, "---s"},
    {"cuMemcpy[23]DAsync_v2", wrap_pitched_copy, "-s"},
    {"cuMemcpy[23]D_v2", wrap_pitched_copy, ""},
    {"cuMemcpy2DUnaligned_v2", wrap_pitched_copy, ""},
    {"cuMemsetD2D*Async", wrap_alike, "-----s"},
    {"cuMemsetD*Async", wrap_alike, "---s"},
    {"cuMemsetD*_v2", wrap_alike, ""},
    {"cuMemcpy*", wrap_unchecked, ""},
    {"cuStreamWriteValue*", wrap_unchecked, ""},

    {"cuModuleLoad*", wrap_load, ""},
    {"cuLibraryLoad*", wrap_load, ""},
    {"cuModuleUnload", wrap_unload, ""},
    {"cuLibraryUnload", wrap_unload, ""},
    {"cuLibraryGetModule", wrap_get_module, ""},
    {"cuLibraryGetKernel", wrap_get_kernel, ""},
    {"cuModuleGetFunction", wrap_get_kernel, ""},
    {"cuKernelGetFunction", wrap_get_function, ""},
    {"cuModuleGetGlobal_v2", wrap_global, ""},
    {"cuLibraryGetGlobal", wrap_global, ""},
    {"cuLinkAdd*", wrap_link, ""},
    {"cuLinkComplete", wrap_link, ""},

    {"cuLaunchKernel", wrap_launch, ""},
    {"cuLaunchKernelEx", wrap_launch, ""},
    {"cuLaunchCooperativeKernel", wrap_launch, ""},
    {"cuGraphInstantiate*", wrap_instantiate, ""},
    {"cuGraphExec*SetParams*", wrap_change_graph, ""},
    {"cuGraphExec*SetEvent", wrap_change_graph, ""},
    {"cuGraphExecUpdate*", wrap_change_graph, ""},
    {"cuGraphExecDestroy", wrap_change_graph, ""},
    {"cuGraphNodeSetEnabled", wrap_change_graph, ""},
    {"cuGraphLaunch", wrap_launch_graph, ""},

    // These are wrapped only so that earlier launches are settled first.
    {"cuDevicePrimaryCtxRelease*", wrap_plain, ""},
    {"cuGraphicsUnmapResources", wrap_plain, ""},
    {"cuSignalExternalSemaphoresAsync", wrap_plain, ""},
    {"cuMemSetAccess", wrap_plain, ""},
    {"cuLaunch*", wrap_plain, ""},
};

bool rule_settles(const Rule *rule) {
    Wrapper *wrapper = rule->wrapper;
    return wrapper != wrap_launch && wrapper != wrap_get_address && wrapper != wrap_get_module &&
           wrapper != wrap_get_kernel && wrapper != wrap_get_function;
}

const Rule *rule_for(const char *symbol) {
    for (const Rule *rule = rules; rule < rules + COUNT_OF(rules); rule++)
        if (!fnmatch(rule->pattern, symbol, 0)) return rule;
    return NULL;
}
