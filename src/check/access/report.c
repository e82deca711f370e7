// Describes a bad device access, and names its cause where the numbers show one.
#include "check/access/report.h"

#include "check/access/pieces.h"
#include "check/init/history.h"
#include "check/words.h"

#include <string.h>

// An address this small came from a null pointer and an index.
#define NULL_REACH (UINT64_C(1) << 32)

typedef enum Fault {
    FAULT_BOUNDS,
    FAULT_NULL,
    FAULT_WILD,
    FAULT_READ_ONLY,
    FAULT_ALIGNMENT,
    FAULT_DEAD,
    FAULT_HOST,
    FAULT_FOREIGN,
} Fault;

static const FindingKind kind_of_fault[] = {
    [FAULT_BOUNDS] = FINDING_OUT_OF_BOUNDS, [FAULT_NULL] = FINDING_OUT_OF_BOUNDS,
    [FAULT_WILD] = FINDING_OUT_OF_BOUNDS,   [FAULT_READ_ONLY] = FINDING_OUT_OF_BOUNDS,
    [FAULT_ALIGNMENT] = FINDING_MISALIGNED, [FAULT_DEAD] = FINDING_USE_AFTER_FREE,
    [FAULT_HOST] = FINDING_HOST_POINTER,    [FAULT_FOREIGN] = FINDING_OUT_OF_BOUNDS,
};

// The first bad lane, and those after it that went wrong in the same way.
typedef struct Diagnosis {
    const BadAccess *access;
    Fault fault;
    Allocation *allocation; // or NULL
    const char *variable;
    u64 address, object_size;
    i64 offset, last_offset;
    u32 thread, last_thread, element_size;
} Diagnosis;

static Fault fault_outside_allocations(u64 address) {
    if (address < NULL_REACH && !memory_is_host(address)) return FAULT_NULL;
    if (-address < NULL_REACH) return FAULT_NULL;
    return memory_is_host(address) ? FAULT_HOST : FAULT_WILD;
}

static Fault fault_of(const Diagnosis *found) {
    const BadAccess *access = found->access;
    const Allocation *allocation = found->allocation;
    if (access->storage == STORAGE_GLOBAL && !allocation)
        return fault_outside_allocations(found->address);
    if (allocation ? !allocation->live : access->dead) return FAULT_DEAD;
    if (access->foreign) return FAULT_FOREIGN;
    u64 offset = (u64)found->offset;
    if (offset < found->object_size && found->object_size >= access->size && offset % access->size)
        return FAULT_ALIGNMENT;
    if (offset > found->object_size || access->size > found->object_size - offset)
        return FAULT_BOUNDS;
    bool constant =
        allocation ? allocation->kind == MEMORY_CONSTANT : access->storage == STORAGE_PARAM;
    bool stores = access->touch == TOUCH_WRITE || access->touch == TOUCH_ATOMIC;
    return constant && stores ? FAULT_READ_ONLY : FAULT_ALIGNMENT;
}

// `piece` is room for a stand-in for the allocation.
static Diagnosis diagnose(const BadAccess *access, Allocation *piece) {
    u32 lane = (u32)__builtin_ctz(access->lanes);
    Diagnosis found = {.access = access,
                       .variable = access->variable,
                       .address = access->addresses[lane],
                       .object_size = access->object_size,
                       .thread = access->first_thread + lane,
                       .element_size = access->element_size ? access->element_size : access->size};
    u64 base = 0;
    if (access->storage == STORAGE_GLOBAL && (found.allocation = memory_near(found.address))) {
        u64 offset = found.address - found.allocation->base;
        if (found.allocation->live && offset < found.allocation->size &&
            !pieces_allow(found.allocation, offset, access->size)) {
            *piece = pieces_nearest(found.allocation, offset);
            found.allocation = piece;
        }
        base = found.allocation->base;
        found.object_size = found.allocation->size;
        found.variable = found.allocation->name;
    }
    found.offset = found.last_offset = (i64)(found.address - base);
    found.last_thread = found.thread;
    found.fault = fault_of(&found);
    while (++lane < 32 && access->lanes >> lane & 1) {
        i64 offset = (i64)(access->addresses[lane] - base);
        if ((offset < 0) != (found.offset < 0)) break;
        if (found.allocation && memory_near(access->addresses[lane]) != memory_near(found.address))
            break;
        found.last_offset = offset;
        found.last_thread++;
    }
    return found;
}

static Phrase threads_text(const Diagnosis *found) {
    const LaunchInfo *launch = found->access->launch;
    Phrase first = words_index(found->thread, launch->block);
    Phrase block = words_index(found->access->block, launch->grid);
    if (found->thread == found->last_thread)
        return phrase("thread %s of block %s", first.text, block.text);
    return phrase("threads %s%s%s of block %s", first.text, first.text[0] == '(' ? " to " : "-",
                  words_index(found->last_thread, launch->block).text, block.text);
}

// "threads 0-2 of block 0 read"
static Phrase subject_text(const Diagnosis *found) {
    const char *verb = words_verb(found->access->touch);
    int length = (int)strlen(verb) - (found->thread != found->last_thread);
    return phrase("%s %.*s", threads_text(found).text, length, verb);
}

static const char *noun_of(const Diagnosis *found) {
    if (found->allocation) return words_memory_kind(found->allocation->kind);
    switch (found->access->storage) {
    case STORAGE_SHARED:
        return found->access->dynamic_shared ? "dynamic shared array" : "shared array";
    case STORAGE_PARAM: return "parameter list";
    default: return "local array";
    }
}

static Phrase element_text(const Diagnosis *found) {
    i64 size = found->element_size;
    i64 index = found->offset / size - (found->offset % size < 0);
    return phrase("%s[%" PRId64 "]", words_array(found->variable).text, index);
}

// How far the access starts before the object, or ends after it.
static u64 distance_of(const Diagnosis *found, i64 offset) {
    return offset < 0 ? -(u64)offset : (u64)offset + found->access->size - found->object_size;
}

static Phrase distance_text(const Diagnosis *found) {
    u64 first = distance_of(found, found->offset), last = distance_of(found, found->last_offset);
    const char *side = found->offset < 0 ? "before it" : "past it";
    if (first == last) return phrase("%s %s", words_count(first, "byte").text, side);
    return phrase("%s to %s bytes %s", words_number(MIN(first, last)).text,
                  words_number(MAX(first, last)).text, side);
}

// A negative index taken as unsigned lands 2^32 elements high; one that overflowed, as far low.
static bool help_with_wrap(Finding *finding, const Diagnosis *found) {
    const u64 units[] = {found->element_size, found->access->size, 1};
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        i64 index = found->offset / (i64)units[i], wrap = INT64_C(1) << 32;
        if (index < wrap && wrap - index <= 1 << 20 && found->object_size / units[i] < 1U << 31) {
            finding_string(finding, "cause", "unsigned-wrap");
            finding_help(finding,
                         "the index is %" PRId64 " taken as an unsigned 32-bit number, as "
                         "in threadIdx.x - 1. Convert to int first, and guard the index",
                         index - wrap);
            return true;
        }
        if (index < 0 && index >= -wrap / 2 &&
            (u64)(index + wrap) * units[i] < found->object_size) {
            finding_string(finding, "cause", "index-overflow");
            finding_help(finding,
                         "the index %s does not fit an int and wrapped to %" PRId64
                         ". Compute it in size_t, from the first multiplication on",
                         words_number((u64)(index + wrap)).text, index);
            return true;
        }
    }
    return false;
}

static void help_with_dynamic_shared(Finding *finding, const Diagnosis *found) {
    u64 threads = volume(found->access->launch->block);
    finding_string(finding, "cause", "dynamic-shared-too-small");
    if (!found->object_size)
        finding_help(finding, "an extern __shared__ array gets its size from the launch, which "
                              "gives none. Add it in bytes: <<<blocks, threads, bytes>>>");
    else if (found->object_size == threads && found->element_size > 1)
        finding_help(finding,
                     "the third launch argument is in bytes, and %s looks like a count of "
                     "elements. Multiply it by the size of one element",
                     words_number(threads).text);
    else
        finding_help(finding,
                     "the launch gives %s of dynamic shared memory. Raise its third "
                     "argument, which is in bytes, or guard the index",
                     words_count(found->object_size, "byte").text);
}

// Causes that show in how the launch's threads map to the elements.
static bool help_with_shape(Finding *finding, const Diagnosis *found) {
    const LaunchInfo *launch = found->access->launch;
    u64 block = volume(launch->block), size = found->access->size;
    bool global = found->access->storage == STORAGE_GLOBAL;
    if (!global && found->access->storage != STORAGE_SHARED) return false;
    u64 threads = global ? volume(launch->grid) * block : block;
    u64 thread = global ? found->access->block * block + found->thread : found->thread;
    u64 elements = found->object_size / size, index = (u64)found->offset / size;

    if (global && size > 1 && index == thread && found->object_size <= threads &&
        threads - found->object_size < block &&
        (found->object_size == threads || threads - elements >= block)) {
        finding_string(finding, "cause", "elements-for-bytes");
        finding_help(finding,
                     "the buffer has %s for %s, so its size looks like a count of "
                     "elements. Multiply it by the size of one element",
                     words_count(found->object_size, "byte").text,
                     words_count(threads, "thread").text);
    } else if (index == elements && found->thread == found->last_thread &&
               (index == thread + 1 || (index == thread && found->thread + 1 < block))) {
        finding_string(finding, "cause", "off-by-one");
        finding_help(finding,
                     "the last valid index is %s, and one thread goes one further. Look "
                     "for <= where < was meant, or an i + 1 without a guard",
                     words_number(elements - 1).text);
    } else if (index == thread && threads > elements) {
        finding_string(finding, "cause", "more-threads-than-elements");
        finding_help(finding, "the %s has %s for %s. %s", global ? "launch" : "block",
                     words_count(threads, "thread").text, words_count(elements, "element").text,
                     global ? "Guard the access with if (i < n)"
                            : "Size the array for the block, or guard the access");
    } else {
        return false;
    }
    return true;
}

static Finding *begin(const Diagnosis *found, Phrase object, Phrase label) {
    const BadAccess *access = found->access;
    Finding *finding =
        finding_new(kind_of_fault[found->fault], SEVERITY_ERROR, MARK_SYMBOL " %s %s",
                    access->launch->kernel, words_verb(access->touch), object.text);
    finding_at_device(finding, words_role(access->touch), access->place, "%s %s",
                      subject_text(found).text, label.text);
    if (found->allocation) finding_at_allocation(finding, found->allocation);
    finding_at_launch(finding, access->launch);
    return finding;
}

static Finding *describe_bounds(const Diagnosis *found) {
    Finding *finding =
        begin(found,
              phrase("%s, %s of %s", element_text(found).text,
                     found->offset < 0 ? "before the start" : "past the end",
                     words_sized(found->object_size, found->element_size, noun_of(found)).text),
              distance_text(found));
    if (help_with_wrap(finding, found)) return finding;
    if (found->offset >= 0 && found->access->dynamic_shared)
        help_with_dynamic_shared(finding, found);
    else if (found->offset < 0 || !found->object_size || !help_with_shape(finding, found))
        finding_help(finding,
                     "guard the index%s. On a GPU this %s may crash or go unnoticed, so "
                     "any change, even a printf, can make the fault come and go",
                     found->offset < 0 ? "" : ", or make the array larger",
                     found->access->touch == TOUCH_ATOMIC ? "update"
                                                          : words_role(found->access->touch));
    return finding;
}

static Finding *describe_dead(const Diagnosis *found) {
    Finding *finding;
    if (found->allocation) {
        finding = begin(found, phrase("%s after it was freed", element_text(found).text),
                        phrase("freed memory"));
        finding_help(finding, "free the buffer after its last use. If a destructor frees it, look "
                              "for a copy of its owner, such as one passed by value");
    } else if (found->access->storage == STORAGE_SHARED) {
        finding = begin(
            found, phrase("the shared memory of a block that has finished, or of another block"),
            phrase("through a stale pointer"));
        finding_help(finding,
                     "shared memory lasts only as long as its block. Pass the data through "
                     "global memory; in a cluster, call cluster.sync() before a block exits");
    } else {
        finding = begin(
            found, phrase("a local variable of a function that has returned, or of another thread"),
            phrase("through a stale pointer"));
        finding_help(finding, "a local variable belongs to one thread and lasts until its function "
                              "returns. Return it by value, or let the caller provide the storage");
    }
    return finding;
}

static Finding *describe(const Diagnosis *found) {
    Phrase name = words_array(found->variable), at = phrase("address 0x%" PRIx64, found->address);
    u32 size = found->access->size;
    Finding *finding = NULL;
    switch (found->fault) {
    case FAULT_BOUNDS: return describe_bounds(found);
    case FAULT_DEAD: return describe_dead(found);
    case FAULT_NULL:
        finding = begin(found, phrase("through " MARK_NAME(0, "a pointer") ", which is null"), at);
        finding_help(finding, "allocate it before the launch, and test what cudaMalloc or malloc "
                              "returned. A function that allocates for its caller needs the "
                              "pointer's address, not its value");
        break;
    case FAULT_WILD:
        finding = begin(
            found, phrase("through " MARK_NAME(0, "a pointer") ", far from any allocation"), at);
        finding_help(finding,
                     "the pointer was never set or was overwritten, or the index is garbage");
        break;
    case FAULT_HOST:
        finding = begin(
            found, phrase("through " MARK_NAME(0, "a pointer") ", which points to host memory"),
            phrase("host %s", at.text));
        finding_help(finding,
                     "a kernel cannot reach memory from malloc, new, a std::vector or the "
                     "host's stack. Copy the data to a cudaMalloc buffer and pass that, or "
                     "use cudaMallocManaged. Pointers inside a struct need the same");
        break;
    case FAULT_FOREIGN:
        finding = begin(found,
                        phrase("%s, which is on device %d", element_text(found).text,
                               found->allocation->device),
                        phrase("another device's memory"));
        if (found->allocation->reserved) {
            finding_help(finding, "grant this device access with cuMemSetAccess");
            break;
        }
        if (found->allocation->api_owner) {
            finding_help(finding, "peer access does not cover memory from a pool. Grant the access "
                                  "with cudaMemPoolSetAccess, or launch on that device");
            break;
        }
        finding_help(finding,
                     "launch on that device, copy the data with cudaMemcpyPeer, or first call "
                     "cudaDeviceEnablePeerAccess(%d, 0)",
                     found->allocation->device);
        break;
    case FAULT_READ_ONLY:
        finding = begin(found, phrase("%s, which is read-only", element_text(found).text),
                        phrase("constant memory"));
        finding_help(finding, "only the host can set constant memory. Declare the variable "
                              "__device__, or work on a copy");
        break;
    case FAULT_ALIGNMENT:
        finding = begin(found,
                        phrase("%u bytes of %s at an address that is not a multiple of %u", size,
                               name.text, size),
                        phrase("at byte %" PRId64 " of %s", found->offset,
                               words_sized(found->object_size, 0, noun_of(found)).text));
        finding_help(finding,
                     "a pointer cast to a wider type must be aligned for that type. Round "
                     "the offset up to a multiple of %u, declare the array alignas(%u), or "
                     "access the elements one by one",
                     size, size);
        break;
    }
    return finding;
}

static void add_facts(Finding *finding, const Diagnosis *found) {
    const BadAccess *access = found->access;
    finding_string(finding, "space", words_space(access->storage));
    finding_string(finding, "access", words_role(access->touch));
    finding_number(finding, "access_size", access->size);
    finding_number(finding, "address", (i64)found->address);
    finding_number(finding, "block", (i64)access->block);
    finding_number(finding, "thread", found->thread);
    finding_number(finding, "thread_last", found->last_thread);
    finding_number(finding, "block_threads", (i64)volume(access->launch->block));
    if (access->storage == STORAGE_GLOBAL && !found->allocation) return;
    finding_number(finding, "object_size", (i64)found->object_size);
    finding_number(finding, "element_size", found->element_size);
    finding_number(finding, "offset", found->offset);
    finding_number(finding, "offset_last", found->last_offset);
}

u64 access_report(const BadAccess *access) {
    Allocation piece;
    Diagnosis found = diagnose(access, &piece);
    u64 count = (u64)__builtin_popcount(access->lanes);
    u64 key = hash_place(hash_mix(kind_of_fault[found.fault], found.fault), access->place);
    key = hash_mix(key, (uintptr_t)found.variable);
    if (found.allocation) key = hash_occasion(key, found.allocation->allocated);
    // The store is skipped, and what it should have written is not worth a second finding.
    if (found.allocation && found.allocation->live && access->touch == TOUCH_WRITE)
        history_excuse(memory_near(found.address));
    if (finding_repeat(key, count)) return key;

    Finding *finding = describe(&found);
    add_facts(finding, &found);
    finding_send(finding, key, count);
    return key;
}
