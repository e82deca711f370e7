// Finds what is wrong with a bad device access, and describes it.
#include "check/access/diagnosis.h"

#include "check/access/pieces.h"
#include "check/init/history.h"
#include "check/words.h"

#include <string.h>

// An address this small came from a null pointer and an index.
#define NULL_REACH (UINT64_C(1) << 32)

static const FindingKind kind_of_fault[] = {
    [FAULT_BOUNDS] = FINDING_OUT_OF_BOUNDS, [FAULT_NULL] = FINDING_OUT_OF_BOUNDS,
    [FAULT_WILD] = FINDING_OUT_OF_BOUNDS,   [FAULT_READ_ONLY] = FINDING_OUT_OF_BOUNDS,
    [FAULT_ALIGNMENT] = FINDING_MISALIGNED, [FAULT_DEAD] = FINDING_USE_AFTER_FREE,
    [FAULT_HOST] = FINDING_HOST_POINTER,    [FAULT_FOREIGN] = FINDING_OUT_OF_BOUNDS,
};

// The system is slow to ask, and the next warp's address is likely to lie in the same page.
static bool is_host(const BadAccess *access, u64 address) {
    static _Thread_local struct {
        u64 page, first_thread;
        bool is_host;
    } last;
    u64 first_thread = access->block * volume(access->launch->block) + access->first_thread;
    // A new launch starts from the first thread again, and the host may have changed its pages.
    if (address / PAGE_BYTES != last.page || first_thread < last.first_thread || !first_thread)
        last.is_host = memory_is_host(address);
    last.page = address / PAGE_BYTES;
    last.first_thread = first_thread;
    return last.is_host;
}

static Fault fault_outside_allocations(const BadAccess *access, u64 address) {
    if (-address < NULL_REACH) return FAULT_NULL;
    return is_host(access, address) ? FAULT_HOST : address < NULL_REACH ? FAULT_NULL : FAULT_WILD;
}

static Fault fault_of(const Diagnosis *found) {
    const BadAccess *access = found->access;
    const Allocation *allocation = found->allocation;
    if (access->storage == STORAGE_GLOBAL && !allocation)
        return fault_outside_allocations(access, found->address);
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

// The closest below the address, if it is a host pointer; else 0.
static u64 host_argument_for(const LaunchInfo *launch, u64 address) {
    enum { SLACK = 4096 }; // for an index a little below 0
    u64 best = 0;
    for (u64 at = 0, word; at < SHOWN_PARAM_BYTES; at += sizeof word) {
        memcpy(&word, launch->first_params + at, sizeof word);
        if (address + SLACK - word >= NULL_REACH) continue;
        if (!best || address - word < address - best) best = word;
    }
    return best;
}

// Of the first of these lanes. `piece` is room for a stand-in for the allocation.
static Diagnosis diagnose(const BadAccess *access, u32 lanes, Allocation *piece) {
    u32 lane = lowest_bit(lanes);
    Diagnosis found = {.access = access,
                       .variable = access->variable,
                       .address = access->addresses[lane],
                       .object_size = access->object_size,
                       .thread = access->first_thread + lane,
                       .element_size = access->element_size ? access->element_size : access->size};
    u64 base = 0;
    if (access->storage == STORAGE_GLOBAL && (found.allocation = memory_near(found.address))) {
        u64 offset = found.address - found.allocation->base;
        if (pieces_have_payload(found.allocation) ||
            (found.allocation->live && offset < found.allocation->size &&
             !pieces_allow(found.allocation, offset, access->size))) {
            *piece = pieces_nearest(found.allocation, offset);
            found.allocation = piece;
        }
        base = found.allocation->base;
        found.object_size = found.allocation->size;
        found.variable = found.allocation->name;
    }
    found.offset = (i64)(found.address - base);
    found.fault = fault_of(&found);
    if (found.fault == FAULT_HOST)
        found.host_argument = host_argument_for(access->launch, found.address);
    FOR_EACH_BIT (other, lanes)
        found.lanes |= (u32)(((i64)(access->addresses[other] - base) < 0) == (found.offset < 0))
                       << other;
    return found;
}

static bool is_one_run(const FaultSpread *spread) {
    return spread->blocks == 1 && spread->highest - spread->lowest + 1 == spread->threads;
}

static Phrase threads_text(const Diagnosis *found) {
    const LaunchInfo *launch = found->access->launch;
    const FaultSpread *spread = &found->spread;
    u64 size = volume(launch->block), block = found->access->block;
    Phrase example = words_thread(launch, block, found->thread),
           count = words_count(spread->threads, "thread");
    if (spread->threads == 1) return example;
    if (spread->threads == size * volume(launch->grid)) return phrase("all %s", count.text);
    if (!is_one_run(spread))
        return phrase("%s%s of %s, such as %s,", spread->capped ? "over " : "", count.text,
                      words_count(spread->blocks, "block").text, example.text);
    Phrase first = words_index(spread->lowest % size, launch->block);
    return phrase("threads %s%s%s of block %s", first.text, first.text[0] == '(' ? " to " : "-",
                  words_index(spread->highest % size, launch->block).text,
                  words_index(block, launch->grid).text);
}

// "threads 0-2 of block 0 read"
static Phrase subject_text(const Diagnosis *found) {
    const char *verb = words_verb(found->access->touch);
    int length = (int)strlen(verb) - (found->spread.threads > 1);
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
    u64 first = distance_of(found, found->spread.nearest),
        last = distance_of(found, found->spread.farthest);
    const char *side = found->offset < 0 ? "before it" : "past it";
    if (first == last) return phrase("%s %s", words_count(first, "byte").text, side);
    return phrase("%s to %s bytes %s", words_number(MIN(first, last)).text,
                  words_number(MAX(first, last)).text, side);
}

static Finding *begin(const Diagnosis *found, Phrase object, Phrase label) {
    const BadAccess *access = found->access;
    Finding *finding =
        finding_new(kind_of_fault[found->fault], SEVERITY_ERROR, MARK_SYMBOL " %s %s",
                    access->launch->kernel, words_verb(access->touch), object.text);
    finding_at_device(finding, words_role(access->touch), access->place, "%s %s",
                      subject_text(found).text, label.text);
    finding_testimony(finding, &found->testimony);
    for (u32 i = 0; i < MOST_OTHER_PLACES && found->other_places[i]; i++)
        finding_at_device(finding, "access", found->other_places[i], "it happens here too");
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
    if (found->spread.both_sides)
        finding_note(finding, "this line also reaches %s",
                     found->offset < 0 ? "past the end" : "before the start");
    causes_of_overrun(finding, found);
    return finding;
}

static Finding *describe_dead(const Diagnosis *found) {
    Finding *finding;
    if (found->allocation) {
        finding = begin(found, phrase("%s after it was freed", element_text(found).text),
                        phrase("freed memory"));
        finding_help(finding, "%s",
                     words_freed_for_graph(found->allocation, found->access->launch->in_graph)
                         ?: "free the buffer after its last use. If a destructor frees it, look "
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
        causes_of_host_pointer(finding, found);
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
    finding_number(finding, "threads", (i64)found->spread.threads);
    if (is_one_run(&found->spread)) {
        u64 size = volume(access->launch->block);
        finding_number(finding, "thread_first", (i64)(found->spread.lowest % size));
        finding_number(finding, "thread_last", (i64)(found->spread.highest % size));
    }
    finding_number(finding, "block_threads", (i64)volume(access->launch->block));
    if (access->storage == STORAGE_GLOBAL && !found->allocation) return;
    finding_number(finding, "object_size", (i64)found->object_size);
    finding_number(finding, "element_size", found->element_size);
    finding_number(finding, "offset", found->offset);
    finding_number(finding, "offset_last", found->spread.farthest);
}

Finding *diagnosis_describe(const Diagnosis *found) {
    Finding *finding = describe(found);
    add_facts(finding, found);
    return finding;
}

// All the uses of one argument that is a host pointer have one cause, and so have those of all the
// host pointers that a kernel finds in memory.
static u64 key_of(const Diagnosis *found) {
    const BadAccess *access = found->access;
    u64 key = hash_mix(kind_of_fault[found->fault], found->fault);
    if (found->fault == FAULT_HOST)
        return hash_mix(hash_mix(key, found->host_argument), (uintptr_t)access->launch->kernel);
    // So have all the overruns of a launch that gives no bytes, or a count of elements.
    bool is_misgiven = !found->object_size || found->object_size == volume(access->launch->block);
    if (found->fault == FAULT_BOUNDS && access->dynamic_shared && found->offset >= 0 && is_misgiven)
        return hash_mix(hash_mix(key, access->launch->stack), (uintptr_t)access->launch->kernel);
    key = hash_mix(hash_place(key, access->place), (uintptr_t)found->variable);
    return found->allocation ? hash_occasion(key, found->allocation->allocated) : key;
}

bool access_report(const BadAccess *access) {
    bool astray = false;
    for (u32 rest = access->lanes; rest;) {
        Allocation piece;
        Diagnosis found = diagnose(access, rest, &piece);
        // The store is skipped, and what it should have written is not worth a second finding.
        if (found.allocation && found.allocation->live && access->touch == TOUCH_WRITE)
            history_excuse(memory_near(found.address));
        astray |= access->storage == STORAGE_GLOBAL && !found.allocation;
        spread_report(key_of(&found), &found);
        rest &= ~found.lanes;
    }
    return astray;
}
