// Allocations that device code may reach. They lie far apart, so an overrun never lands in a
// neighbour, and freed ones stay findable for a while. Thread-safe.
#pragma once
#include "base/base.h"
#include "finding/finding.h"

enum { LINE_BYTES = 128, RACE_BYTES_PER_LINE = 64, PAGE_BYTES = 4096 };

// Addresses from here up are never allocated: engines put their own windows there.
#define MEMORY_ENGINE_WINDOWS (UINT64_C(1) << 56)

typedef enum MemoryKind {
    MEMORY_DEVICE,     // cudaMalloc and its kin
    MEMORY_MANAGED,    // also __managed__ variables
    MEMORY_PINNED,     // cudaMallocHost
    MEMORY_REGISTERED, // the program's own memory, after cudaHostRegister
    MEMORY_VARIABLE,   // __device__
    MEMORY_CONSTANT,   // __constant__
    MEMORY_HEAP,       // malloc in a kernel
} MemoryKind;

// An event in an allocation's life, in host code or in a kernel.
typedef struct Occasion {
    const char *call; // "cudaMalloc"
    StackId stack;
    const Place *place; // in device code, else NULL
    // Of an allocation, the tensors that are known to lie in it, or NULL. Each is a line such as
    // "x float32 4 0 8 100 100 1": its name or "-", its type, the bytes of an element, its offset
    // in elements, and the size and the stride of each axis.
    const char *tensors;
    bool in_graph; // the call made a node, which a launch of its graph now runs
} Occasion;

// The rows of a pitched allocation, in bytes. Both are 0 for any other.
typedef struct Pitch {
    u64 step, width;
} Pitch;

// A record's address stays valid for ever, though it may be reused long after the free.
typedef struct Allocation {
    u64 base, size; // as the program sees it
    u8 *data;       // the bytes at `base`, for warpgrind's own use; 16 bytes of slack follow
    // Shadows. Line i covers the addresses whose address / LINE_BYTES is base / LINE_BYTES + i.
    u8 *line_defined; // a byte a line; see defined.h
    u8 *race_lines;   // RACE_BYTES_PER_LINE a line, aligned; zero or as an earlier launch left them
    bool all_defined; // true only if every byte is defined; see defined.h
    bool live;
    bool excused; // a fault that was reported has kept it from being filled
    bool partial; // its contents depend on blocks that --blocks left out
    MemoryKind kind;
    int device;
    const char *name; // a variable's, mangled; else NULL
    Occasion allocated, freed;
    // Scratch for the engine, which runs one launch at a time.
    u64 written_by_launch;
    const char *raced_in; // the kernel whose race may have spoiled it; see check/fix/spoiled.h
    // The API layer's own, zero at first: allocation flags, and a pool or the like.
    u32 api_flags;
    void *api_owner;
    Pitch pitch;
    bool holds_conditions; // the values of a graph's conditional nodes
    bool keeps_address;    // a graph's allocation, which memory_revive brings back after a free
    // A range of addresses that memory is mapped into; see cuda/driver/virtual.c. Its `api_flags`
    // have a bit for each device that may access it.
    bool reserved;
    u32 element_size; // for --perf: the engine keeps that of a recent load here; 0 if unknown

    u64 serial; // differs between any two allocations, so it shows that a record was reused
    // The check layer's own. They outlive the allocation, and carry the serial they belong to.
    struct History *history;
    struct Pending *pending;
    struct Pieces *pieces; // NULL unless the program has announced a pool in it; ends with it
    // The memory layer's own.
    const struct MemoryBackend *backend;
    u64 *defined_bytes; // a bit a byte, valid in mixed lines
    u8 *defined_detail; // exact bits and origins, made on demand
    u64 defined_lines;  // so many leading lines are known to be defined
    u64 fetched;        // of a remote one: the round in which `data` was last renewed
    u64 looked_at;  // likewise: how many closed kernels had run when its writes were last sought
    bool guardable; // the program's view of it may be protected
    struct Allocation *next; // in the quarantine
} Allocation;

typedef void AllocationVisitor(Allocation *allocation, void *context);

// False if the bytes are on a GPU, which then performs the program's copies and memsets itself.
bool memory_holds_bytes(void);

// NULL if it is larger than any card could give. Variables start zeroed and defined.
Allocation *memory_allocate(MemoryKind kind, int device, u64 size, const char *name,
                            Occasion occasion);
// MEMORY_REGISTERED. NULL if the range overlaps one that is registered.
Allocation *memory_register(u64 address, u64 size, int device, Occasion occasion);
// MEMORY_DEVICE that is `reserved`, and does not count as in use. NULL if it is too large.
Allocation *memory_reserve(int device, u64 size, Occasion occasion);
void memory_count_use(int device, i64 bytes); // of device memory that is no allocation
// Unchecked; the program's own frees go through check/access/lifetime.h.
void memory_free(Allocation *allocation, Occasion occasion);

bool memory_revive(Allocation *allocation);

// The sum of the sizes of live MEMORY_DEVICE or MEMORY_HEAP allocations on a device.
u64 memory_in_use(MemoryKind kind, int device);

// The allocation, live or freed, that an address belongs to or has strayed from; NULL if the
// address is not near any. The caller checks `live` and the bounds. Fast and lock-free.
Allocation *memory_near(u64 address);

// The same, but only among the allocations whose pages warpgrind chose. It asks no driver.
Allocation *memory_own_near(u64 address);
// False if no allocation that the host reaches can lie at or after the address. It takes no lock.
bool memory_may_be_guarded(u64 address);

// Finds out which of its bytes have been written by work on a GPU that could not be watched.
void memory_refresh(Allocation *allocation);

// Whether it is pinned or managed memory that starts out filled with a pattern; see pattern.h.
bool memory_has_pattern(const Allocation *allocation);

// Whether the address, or the whole range, is in memory of the process that is not ours. Slow.
bool memory_is_host(u64 address);
bool memory_range_is_host(u64 address, u64 size);

// Visits every live allocation but registered ones. The visitor may free it.
void memory_each(AllocationVisitor *visit, void *context);

// An address of the program as a pointer of ours.
static inline u8 *memory_pointer(u64 address) {
    return (u8 *)(uintptr_t)address; // NOLINT(performance-no-int-to-ptr)
}

static inline bool memory_holds(const Allocation *allocation, u64 address, u64 size) {
    u64 offset = address - allocation->base;
    return allocation->live && offset <= allocation->size && size <= allocation->size - offset;
}

static inline bool memory_host_visible(const Allocation *allocation) {
    return allocation->kind == MEMORY_MANAGED || allocation->kind == MEMORY_PINNED ||
           allocation->kind == MEMORY_REGISTERED;
}

static inline bool memory_is_read_only(const Allocation *allocation) {
    enum { REGISTER_READ_ONLY = 8 }; // cudaHostRegisterReadOnly
    return allocation->kind == MEMORY_REGISTERED && allocation->api_flags & REGISTER_READ_ONLY;
}
