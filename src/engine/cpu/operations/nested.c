#include "engine/cpu/operations/nested.h"

#include "check/words.h"
#include "engine/cpu/access/site_cache.h"
#include "engine/cpu/access/transfer.h"
#include "engine/cpu/operations/heap.h"
#include "engine/cpu/schedule/warp.h"

#include <string.h>

enum { INVALID_VALUE = 1, NO_MEMORY = 2, INVALID_CONFIGURATION = 9 }; // of cudaError_t
enum { FIRST_HANDLE = 16, MOST_THREADS = 1024, STREAM_PER_THREAD = 2 };

typedef struct NestedCalls {
    Map prepared;    // a Request for each parameter buffer that is being filled
    Map last_errors; // by thread
} NestedCalls;

// A stream or an event may be handed from one launch to another.
static _Atomic u64 handles = FIRST_HANDLE;

// One lane's call.
typedef struct DeviceCall {
    Warp *warp;
    const Insn *insn;
    u32 lane;
    NestedCalls *all;
} DeviceCall;

static u32 word(const DeviceCall *call, u32 at) {
    return source_word(call->warp, call->insn, at, call->lane);
}
static u64 wide(const DeviceCall *call, u32 at) {
    return source_wide(call->warp, call->insn, at, call->lane);
}

static u64 thread_key(const DeviceCall *call) {
    return hash_mix(call->warp->block->index, call->warp->index * WARP_SIZE + call->lane + 1);
}

// Each block has its own stream 0.
static u64 stream_at(const DeviceCall *call, u32 at) {
    u64 stream = wide(call, at);
    if (stream == STREAM_PER_THREAD) return thread_key(call);
    return stream ? stream : ~call->warp->block->index;
}

static u32 give(const DeviceCall *call, u64 value, u32 size) {
    Site site = *(const Site *)call->insn->detail;
    site.size = site.element_size = (u8)size;
    Reference reference = {.site = &site, .lanes = 1U << call->lane};
    reference.addresses[call->lane] = wide(call, 0);
    Cargo cargo;
    cargo_define(&cargo);
    cargo.words[0][call->lane] = (u32)value;
    cargo.words[1][call->lane] = (u32)(value >> 32);
    transfer_store(call->warp, &reference, &cargo);
    return 0;
}

static u32 queue(const DeviceCall *call, Request request) {
    request.place = warp_place(call->warp, call->insn);
    const Run *run = call->warp->run;
    site_cache_close(run, call->warp->worker);
    run->launch->on_request(run->launch, &request);
    return 0;
}

// (kernel, grid, block, dynamic shared memory) gives the buffer for the arguments.
static u64 prepare(const DeviceCall *call) {
    Module *module = call->warp->run->launch->kernel->module;
    const PtxFunction *function = module_function_at(module, wide(call, 0));
    Error error;
    const Kernel *kernel = function ? module_kernel(module, function->name, &error) : NULL;
    u64 buffer = kernel ? heap_allocate(call->warp, call->insn, kernel->param_bytes) : 0;
    if (!buffer) {
        warp_report_unsupported(call->warp, call->insn,
                                kernel ? "a launch while the device heap is full"
                                       : "a launch of an unknown kernel");
        return 0;
    }
    Request *request = xalloc(sizeof *request);
    *request = (Request){.kind = REQUEST_LAUNCH, .kernel = kernel, .dynamic_shared = word(call, 8)};
    for (u32 axis = 0; axis < 3; axis++) {
        request->grid[axis] = word(call, 2 + axis);
        request->block[axis] = word(call, 5 + axis);
    }
    map_put(&call->all->prepared, buffer, request);
    return buffer;
}

// The API layer reports an invalid shape; the thread gets only the status.
static u32 launch(const DeviceCall *call) {
    u64 buffer = wide(call, 0);
    Request *request = map_get(&call->all->prepared, buffer);
    if (!request || request->params) return INVALID_VALUE;
    u32 size = request->kernel->param_bytes;
    request->params = memcpy(xalloc(size + 1), memory_near(buffer)->data, size);
    request->stream = stream_at(call, 2);
    queue(call, *request);
    heap_free(call->warp, call->insn, call->lane, buffer);
    u64 threads = volume(request->block);
    return threads && threads <= MOST_THREADS && volume(request->grid) ? 0 : INVALID_CONFIGURATION;
}

static u32 status_of(const DeviceCall *call) {
    switch (call->insn->mode) {
    case NESTED_LAUNCH: return launch(call);
    case NESTED_CREATE: return give(call, handles++, 8);
    case NESTED_GET_DEVICE: return give(call, (u64)call->warp->run->launch->device, 4);
    case NESTED_RECORD:
        return queue(call, (Request){REQUEST_RECORD, stream_at(call, 2), .event = wide(call, 0)});
    case NESTED_WAIT:
        return queue(call, (Request){REQUEST_WAIT, stream_at(call, 0), .event = wide(call, 2)});
    case NESTED_COPY:
        return queue(call, (Request){REQUEST_COPY, stream_at(call, 7), .to = wide(call, 0),
                                     .from = wide(call, 2), .size = wide(call, 4)});
    case NESTED_FILL:
        return queue(call, (Request){REQUEST_FILL, stream_at(call, 5), .to = wide(call, 0),
                                     .from = word(call, 2), .size = wide(call, 3)});
    case NESTED_MALLOC: {
        u64 address = heap_allocate(call->warp, call->insn, wide(call, 2));
        return address ? give(call, address, 8) : NO_MEMORY;
    }
    case NESTED_FREE: heap_free(call->warp, call->insn, call->lane, wide(call, 0)); return 0;
    default: return 0;
    }
}

static u64 serve(const DeviceCall *call) {
    Builtin builtin = call->insn->mode;
    if (builtin == NESTED_PREPARE) return prepare(call);
    bool asks = builtin == NESTED_GET_ERROR || builtin == NESTED_PEEK_ERROR;
    u32 status =
        asks ? (u32)(uintptr_t)map_get(&call->all->last_errors, thread_key(call)) : status_of(call);
    if (builtin == NESTED_GET_ERROR)
        map_remove(&call->all->last_errors, thread_key(call));
    else if (status)
        map_put(&call->all->last_errors, thread_key(call), memory_pointer(status));
    return status;
}

u64 nested_call(Warp *warp, const Insn *insn, u32 lane) {
    Run *run = warp->run;
    pthread_mutex_lock(&run->lock);
    if (!run->nested) run->nested = xalloc(sizeof(NestedCalls));
    u64 result = serve(&(DeviceCall){warp, insn, lane, run->nested});
    pthread_mutex_unlock(&run->lock);
    return result;
}

void nested_end_launch(Run *run) {
    NestedCalls *all = run->nested;
    if (!all) return;
    for (size_t i = 0; i < all->prepared.capacity; i++) free(all->prepared.entries[i].value);
    map_free(&all->prepared);
    map_free(&all->last_errors);
    free(all);
    run->nested = NULL;
}
