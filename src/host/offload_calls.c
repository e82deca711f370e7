// GCC's runtime puts all the arrays that one construct of OpenMP or OpenACC maps into one
// allocation, where an overrun lands in a neighbour. So each array is first mapped by a data region
// of its own, around the construct. That then finds the array present, and the outer region makes
// the copies. The numbers are those of GCC's gomp-constants.h.
#include "base/vec.h"
#include "check/access/pieces.h"
#include "device/call.h"
#include "host/interpose.h"

// The low byte of a map's kind; the high one is an alignment.
enum {
    MAP_TO_AND_FROM = 3,         // those up to here are plain arrays
    MAP_VALUE = 13,              // its "address" is no address
    MAP_USE_DEVICE_ADDRESS = 14, // the runtime puts that in place of the host's
    MAP_EMPTY_SECTION = 15,
    MAP_STRUCTURE = 0x1c, // the members that follow must lie together; later GCCs add further bits
};
enum { TARGET_NO_WAIT = 1 };
enum { LAUNCH_CODE_SHIFT = 28, LAUNCH_DIMENSIONS = 1 };

#define MAPS size_t count, void **addresses, size_t *sizes, unsigned short *kinds
#define SAME_MAPS count, addresses, sizes, kinds

typedef void DataBegins(int device, MAPS);
typedef void DataEnds(void);

// A library that was opened with dlopen may be the only one that sees the runtime.
static void *in_runtime(const char *name, const void *caller) {
    void *function = dlsym(RTLD_NEXT, name);
    Dl_info object;
    if (function || !dladdr(caller, &object)) return function;
    void *library = dlopen(object.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
    function = dlsym(library, name);
    dlclose(library);
    return function;
}
#define RUNTIME(name) in_runtime(name, __builtin_return_address(0))

static bool stands_alone(size_t chosen, MAPS) {
    uintptr_t begin = (uintptr_t)addresses[chosen], end = begin + sizes[chosen];
    if ((u8)kinds[chosen] > MAP_TO_AND_FROM || !begin || end <= begin) return false;
    for (size_t i = 0; i < count; i++) {
        u8 kind = (u8)kinds[i];
        uintptr_t other = (uintptr_t)addresses[i];
        if ((kind & 0x1f) == MAP_STRUCTURE) return false;
        if (i != chosen && kind != MAP_VALUE && kind != MAP_EMPTY_SECTION && other < end &&
            other + MAX(sizes[i], 1) > begin)
            return false;
    }
    return true;
}

typedef struct DataCalls {
    DataBegins *begins;
    DataEnds *ends;
} DataCalls;
#define DATA_CALLS(begins, ends) ((DataCalls){RUNTIME(#begins), RUNTIME(#ends)})

// The runtime allocates a few bytes more, in case it has to align the array.
static void forbid_padding(DataCalls calls, int device, void *array, size_t size) {
    calls.begins(device, 1, &array, &(size_t){0}, &(unsigned short){MAP_USE_DEVICE_ADDRESS});
    calls.ends();
    PLAIN_CALL();
    Allocation *allocation = memory_near((uintptr_t)array);
    if (allocation && allocation->kind == MEMORY_DEVICE && allocation->base == (uintptr_t)array &&
        allocation->size == size + sizeof(void *) - 1 && !allocation->pieces)
        pieces_set_payload(allocation, (Range){0, size}, allocation->allocated);
}

// Returns how many regions it has begun.
static u32 map_apart(DataCalls calls, int device, MAPS) {
    u32 regions = 0;
    for (size_t i = 0; i < count; i++) {
        if (!stands_alone(i, SAME_MAPS)) continue;
        calls.begins(device, 1, &addresses[i], &sizes[i], &(unsigned short){(u8)kinds[i]});
        forbid_padding(calls, device, addresses[i], sizes[i]);
        regions++;
    }
    return regions;
}

static void end_regions(DataEnds *ends, u32 regions) {
    while (regions--) ends();
}

// A region that waits for others, or runs later, maps its arrays only then, and is left alone.
IN_PLACE_OF_LIBC void GOMP_target_ext(int device, void *code, MAPS, unsigned flags, void **depends,
                                      void **arguments) {
    __typeof__(GOMP_target_ext) *run = RUNTIME("GOMP_target_ext");
    DataCalls calls = DATA_CALLS(GOMP_target_data_ext, GOMP_target_end_data);
    bool is_now = !depends && !(flags & TARGET_NO_WAIT);
    u32 regions = is_now ? map_apart(calls, device, SAME_MAPS) : 0;
    run(device, code, SAME_MAPS, flags, depends, arguments);
    end_regions(calls.ends, regions);
}

// The function's further arguments are a list of tags that ends with 0. Six have taken the
// registers, so they lie on the stack as this would.
typedef struct LaunchTags {
    u64 words[64];
} LaunchTags;

static bool has_only_dimensions(const LaunchTags *tags) {
    u32 first = (u32)tags->words[0];
    if (first >> LAUNCH_CODE_SHIFT != LAUNCH_DIMENSIONS) return !first;
    return !(u32)tags->words[1 + count_bits(first & 0xffff)];
}

IN_PLACE_OF_LIBC void GOACC_parallel_keyed(int flags, void *code, MAPS, LaunchTags tags) {
    __typeof__(GOACC_parallel_keyed) *run = RUNTIME("GOACC_parallel_keyed");
    DataCalls calls = DATA_CALLS(GOACC_data_start, GOACC_data_end);
    u32 regions = has_only_dimensions(&tags) ? map_apart(calls, flags, SAME_MAPS) : 0;
    run(flags, code, SAME_MAPS, tags);
    end_regions(calls.ends, regions);
}

// For each data region of the program's that the thread is in, how many stand for it.
static _Thread_local VEC(u32) open_regions;

#define DATA_REGION(opens, closes)                                                                 \
    IN_PLACE_OF_LIBC void opens(int device, MAPS) {                                                \
        DataCalls calls = DATA_CALLS(opens, closes);                                               \
        u32 regions = map_apart(calls, device, SAME_MAPS) + 1;                                     \
        VEC_PUSH(&open_regions, regions);                                                          \
        calls.begins(device, SAME_MAPS);                                                           \
    }                                                                                              \
    IN_PLACE_OF_LIBC void closes(void) {                                                           \
        end_regions(RUNTIME(#closes),                                                              \
                    open_regions.count ? open_regions.items[--open_regions.count] : 1);            \
    }

DATA_REGION(GOMP_target_data_ext, GOMP_target_end_data)
DATA_REGION(GOACC_data_start, GOACC_data_end)
