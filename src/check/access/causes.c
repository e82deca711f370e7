// Names the cause of a bad access where the numbers show one. The launcher may know better from the
// source: see tool/report/hints.c.
#include "check/access/diagnosis.h"

#include "check/init/pitch.h"
#include "check/words.h"
#include "code/module/module.h"
#include "finding/question.h"
#include "memory/blocks.h"

#include <string.h>

enum { LARGEST_NODE = 64 };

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
        (found->object_size == threads || threads - elements >= block) &&
        (found->spread.threads > 1 || threads - elements == 1)) {
        finding_string(finding, "cause", "elements-for-bytes");
        finding_help(finding,
                     "the buffer has %s for %s, so its size looks like a count of "
                     "elements. Multiply it by the size of one element",
                     words_count(found->object_size, "byte").text,
                     words_count(threads, "thread").text);
    } else if (index == elements && found->spread.farthest == found->offset &&
               found->spread.threads == found->spread.blocks &&
               (index == thread + 1 || (index == thread && found->thread + 1 < block))) {
        finding_string(finding, "cause", "off-by-one");
        finding_help(finding, "the last valid index is %s, and one thread goes one further. %s",
                     words_number(elements - 1).text,
                     index == thread ? "Look for <= where < was meant"
                                     : "Guard the i + 1, or make the array one element longer");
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

static bool help_with_descriptor(Finding *finding, const Diagnosis *found) {
    if (!found->access->by_descriptor) return false;
    finding_note(finding, "the elements are counted in the %u-byte pieces that it reads",
                 found->element_size);
    finding_help(finding, "the matrix descriptor gives this address. Check its start and its two "
                          "offsets, which are in units of 16 bytes, against the product's shape");
    return true;
}

void causes_of_overrun(Finding *finding, const Diagnosis *found) {
    const BadAccess *access = found->access;
    bool past = found->offset >= 0;
    if (help_with_wrap(finding, found)) return;
    if (past && found->allocation &&
        pitch_explain_overrun(finding, found->allocation, access->launch, access->instruction,
                              found->element_size, (u64)found->offset, (u64)found->spread.farthest))
        return;
    if (help_with_descriptor(finding, found) && !access->dynamic_shared) return;
    if (past && access->dynamic_shared)
        help_with_dynamic_shared(finding, found);
    else if (!past || !found->object_size || !help_with_shape(finding, found))
        finding_help(finding,
                     "guard the index%s. On a GPU this %s may crash or go unnoticed, so "
                     "any change, even a printf, can make the fault come and go",
                     past ? ", or make the array larger" : "",
                     access->touch == TOUCH_ATOMIC ? "update" : words_role(access->touch));
}

// 0 if it cannot be read.
static u64 host_word(u64 address) {
    u64 word = 0;
    if (address % sizeof word == 0 && memory_range_is_host(address, sizeof word))
        memcpy(&word, memory_pointer(address), sizeof word);
    return word;
}

// Whether the word that was read, or another at the start of its heap block, points into the heap.
static bool holds_host_pointers(const Diagnosis *found) {
    Range block = blocks_around(found->address),
          words = {found->address, found->address + found->access->size};
    if (found->address < MIN(block.end, block.begin + LARGEST_NODE))
        words = (Range){block.begin, MIN(block.end, block.begin + LARGEST_NODE)};
    for (u64 at = words.begin; at + sizeof(u64) <= words.end; at += sizeof(u64))
        if (host_word(at) && host_word(at) < blocks_around(host_word(at)).end) return true;
    return false;
}

// The launcher can tell whether the address, or the pointer there, is in a table of virtual
// functions.
static void ask_about_table(Finding *finding, const Diagnosis *found) {
    HostFrame place = stack_place_in_module(host_word(found->address));
    HostFrame own = stack_place_in_module(found->address);
    if (own.module && !found->host_argument) place = own;
    if (!place.module) return;
    finding_string(finding, QUESTION_MODULE, place.module);
    finding_number(finding, QUESTION_ADDRESS, (i64)place.address);
}

void causes_of_host_pointer(Finding *finding, const Diagnosis *found) {
    const Kernel *kernel = launch_code(found->access->launch);
    bool reads = found->access->touch == TOUCH_READ;
    if (reads && found->access->size == sizeof(u64)) ask_about_table(finding, found);
    if (!found->host_argument && kernel && kernel->param_bytes <= SHOWN_PARAM_BYTES) {
        finding_string(finding, "cause", "shallow-copy");
        finding_help(finding,
                     "no argument is a host pointer, so the kernel found this one in device "
                     "memory. Copying a struct or a list's node copies its pointers, and not what "
                     "they point to. Copy that too and store its device address in the pointer, or "
                     "allocate every part with cudaMallocManaged");
    } else if (reads && holds_host_pointers(found)) {
        finding_string(finding, "cause", "linked-host-data");
        finding_help(finding,
                     "a kernel cannot reach memory from malloc or new, and this holds further host "
                     "pointers, as a list, a tree or an array of rows does. So one cudaMemcpy is "
                     "not enough: allocate every part with cudaMallocManaged, or keep the data in "
                     "one array and link it by indices");
    } else {
        finding_help(finding,
                     "a kernel cannot reach memory from malloc, new, a std::vector or the "
                     "host's stack. Copy the data to a cudaMalloc buffer and pass that, or "
                     "use cudaMallocManaged. Pointers inside a struct need the same");
    }
}
