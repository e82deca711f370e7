#include "check/access/lifetime.h"

#include "base/settings.h"
#include "check/access/host_access.h"
#include "check/access/pieces.h"
#include "check/init/unwritten.h"
#include "check/perf/traffic.h"
#include "check/streams/operation.h"
#include "check/words.h"

#include <string.h>

// So that of two threads that free one allocation, exactly one succeeds.
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static const char *proper_free(const Allocation *allocation) {
    if (allocation->reserved) return "cuMemUnmap and cuMemAddressFree";
    switch (allocation->kind) {
    case MEMORY_PINNED: return "cudaFreeHost";
    case MEMORY_REGISTERED: return "cudaHostUnregister";
    case MEMORY_HEAP: return "free in a kernel";
    default: return "cudaFree";
    }
}

static Finding *begin_invalid_free(Occasion occasion, Phrase what, const char *label) {
    Finding *finding = finding_new(FINDING_INVALID_FREE, SEVERITY_ERROR, "%s is given %s",
                                   occasion.call, what.text);
    finding_at_occasion(finding, "free", occasion, label);
    finding_string(finding, "call", occasion.call);
    return finding;
}

static Finding *describe_invalid_free(const Allocation *allocation, u64 address,
                                      Occasion occasion) {
    Finding *finding;
    if (!allocation) {
        bool host = memory_is_host(address);
        finding = begin_invalid_free(occasion,
                                     phrase(host ? "a pointer to ordinary host memory"
                                                 : "a pointer that was never allocated"),
                                     phrase("address 0x%" PRIx64, address).text);
        finding_help(finding, host ? "pass the pointer that CUDA returned, not its address. Memory "
                                     "from malloc or new is released with free or delete"
                                   : "start pointers as null, which is safe to free");
        return finding;
    }
    const char *noun = words_memory_kind(allocation->kind);
    if (allocation->name) {
        finding = begin_invalid_free(
            occasion, phrase("the variable %s", words_symbol(allocation->name).text), "freed here");
        finding_help(finding, "a variable lasts as long as the program; remove the call");
    } else if (address != allocation->base) {
        finding = begin_invalid_free(
            occasion, phrase("a pointer that is not the start of its %s", noun),
            phrase("it is at byte %" PRId64, (i64)(address - allocation->base)).text);
        finding_help(finding, "keep the pointer that the allocation returned, and free that");
    } else if (!allocation->live) {
        finding = begin_invalid_free(occasion, phrase("a %s that was already freed", noun),
                                     "freed again here");
        finding_help(finding,
                     "free it once, and set the pointer to null. If a destructor frees it, "
                     "look for a copy of its owner or a second free by hand");
    } else {
        finding = begin_invalid_free(
            occasion, phrase("a %s from %s", noun, allocation->allocated.call), "freed here");
        finding_help(finding, "release it with %s", proper_free(allocation));
    }
    finding_at_allocation(finding, allocation);
    return finding;
}

// NULL after a report.
static Allocation *find_freeable(u64 address, u32 kinds, Occasion occasion) {
    Allocation *allocation = memory_near(address);
    if (allocation && allocation->live && allocation->base == address && !allocation->name &&
        !allocation->reserved && kinds & MEMORY_KIND_BIT(allocation->kind))
        return allocation;
    u64 key = hash_occasion(FINDING_INVALID_FREE, occasion);
    if (!finding_repeat(key, 1))
        finding_send(describe_invalid_free(allocation, address, occasion), key, 1);
    return NULL;
}

static void report_leaked_pieces(const Allocation *allocation);

static void release(Allocation *allocation, Occasion occasion) {
    if (settings()->perf) traffic_close(allocation);
    unwritten_check_discard(allocation);
    host_access_check_slack(allocation, occasion);
    if (allocation->pieces) report_leaked_pieces(allocation);
    pieces_forget(allocation);
    order_forget(allocation);
    memory_free(allocation, occasion);
}

bool lifetime_free(u64 address, u32 kinds, Occasion occasion) {
    pthread_mutex_lock(&lock);
    Allocation *allocation = find_freeable(address, kinds, occasion);
    if (allocation) release(allocation, occasion);
    pthread_mutex_unlock(&lock);
    return allocation;
}

void lifetime_end(Allocation *allocation, Occasion occasion) {
    allocation->freed = occasion;
    __atomic_store_n(&allocation->live, false, __ATOMIC_RELEASE);
}

Allocation *lifetime_free_in_kernel(u64 address, Occasion occasion) {
    pthread_mutex_lock(&lock);
    Allocation *allocation = find_freeable(address, MEMORY_KIND_BIT(MEMORY_HEAP), occasion);
    if (allocation) lifetime_end(allocation, occasion);
    pthread_mutex_unlock(&lock);
    return allocation;
}

void lifetime_release(Allocation *allocation) { release(allocation, allocation->freed); }

static void touch_whole(Queue *queue, OperationKind kind, Allocation *allocation,
                        Occasion occasion) {
    Footprint *footprint = order_begin(queue, kind, occasion);
    footprint_add(footprint, 0, allocation, 0, allocation->size, TOUCH_WRITE, NULL);
    order_end(footprint);
}

void lifetime_allocated_on(Queue *queue, Allocation *allocation) {
    touch_whole(queue, OPERATION_ALLOCATE, allocation, allocation->allocated);
}

void lifetime_reused_on(Queue *queue, Allocation *allocation, Occasion occasion) {
    allocation->live = true; // a footprint leaves out the dead
    touch_whole(queue, OPERATION_REUSE, allocation, occasion);
    allocation->live = false;
}

bool lifetime_free_on(Queue *queue, u64 address, Occasion occasion) {
    pthread_mutex_lock(&lock);
    Allocation *allocation = find_freeable(
        address, MEMORY_KIND_BIT(MEMORY_DEVICE) | MEMORY_KIND_BIT(MEMORY_MANAGED), occasion);
    if (allocation) {
        touch_whole(queue, OPERATION_FREE, allocation, occasion);
        release(allocation, occasion);
    }
    pthread_mutex_unlock(&lock);
    return allocation;
}

typedef struct Leak {
    Occasion allocated;
    const char *proper_free;
    u64 count, bytes, address; // of the first
} Leak;

// A walk over the allocations of one device, or of all.
typedef struct Sweep {
    bool resets;
    int device;
    Occasion occasion;
    VEC(Leak *) leaks;
    Map leak_by_call;
} Sweep;

static void count_leak(Allocation *allocation, void *context) {
    Sweep *sweep = context;
    u64 key = hash_occasion(FINDING_LEAK, allocation->allocated);
    Leak *leak = map_get(&sweep->leak_by_call, key);
    if (!leak) {
        map_put(&sweep->leak_by_call, key, leak = xalloc(sizeof *leak));
        *leak = (Leak){.allocated = allocation->allocated,
                       .proper_free = proper_free(allocation),
                       .address = allocation->base};
        VEC_PUSH(&sweep->leaks, leak);
    }
    leak->count++;
    leak->bytes += allocation->size;
}

static void sweep_one(Allocation *allocation, void *context) {
    Sweep *sweep = context;
    if (allocation->name || (sweep->resets && allocation->device != sweep->device)) return;
    if (sweep->resets && allocation->reserved) return; // it belongs to no context
    if (allocation->allocated.call) count_leak(allocation, sweep);
    if (sweep->resets) {
        release(allocation, sweep->occasion);
    } else {
        pieces_each(allocation, count_leak, sweep);
        unwritten_check_discard(allocation);
        host_access_check_slack(allocation, (Occasion){0});
    }
}

static void report_leak(const Leak *leak) {
    Finding *finding = finding_new(FINDING_LEAK, SEVERITY_ERROR, "%s from %s %s never freed",
                                   words_count(leak->bytes, "byte").text, leak->allocated.call,
                                   leak->bytes == 1 ? "is" : "are");
    finding_at_occasion(finding, "allocation", leak->allocated,
                        phrase("%s made here", words_count(leak->count, "allocation").text).text);
    bool piece = !strncmp(leak->allocated.call, "nvtx", 4);
    finding_help(finding, "release the memory with %s", piece ? "its pool" : leak->proper_free);
    finding_number(finding, "object_size", (i64)leak->bytes);
    finding_number(finding, "address", (i64)leak->address);
    finding_send(finding, hash_occasion(FINDING_LEAK, leak->allocated), leak->count);
}

static void end_sweep(Sweep *sweep) {
    VEC_EACH (leak, &sweep->leaks) {
        if (settings()->checks & CHECK_LEAK) report_leak(*leak);
        free(*leak);
    }
    VEC_FREE(&sweep->leaks);
    map_free(&sweep->leak_by_call);
}

static void report_leaked_pieces(const Allocation *allocation) {
    Sweep sweep = {0};
    pieces_each(allocation, count_leak, &sweep);
    end_sweep(&sweep);
}

static void run_sweep(Sweep sweep) {
    pthread_mutex_lock(&lock);
    memory_each(sweep_one, &sweep);
    pthread_mutex_unlock(&lock);
    end_sweep(&sweep);
}

void lifetime_reset_device(int device, Occasion occasion) {
    run_sweep((Sweep){.resets = true, .device = device, .occasion = occasion});
}

void lifetime_report_leaks(void) { run_sweep((Sweep){0}); }
