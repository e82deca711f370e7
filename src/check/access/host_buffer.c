#include "check/access/host_buffer.h"

#include "base/settings.h"
#include "base/spare_stack.h"
#include "check/access/region.h"
#include "check/streams/watch.h"
#include "check/words.h"
#include "finding/question.h"
#include "memory/blocks.h"
#include <string.h>

// One call is asked about for so many addresses and sizes, and then only for those that go further.
enum { FREE_QUESTIONS = 16, MOST_QUESTIONS = 512 };

// Tells whether a block or a frame still exists. It is never freed.
typedef struct Lifeline {
    // A frame lasts while its return address does.
    u64 return_slot, return_address;
    _Atomic bool freed;
    StackId freed_at;
    VEC(Allocation *) registered; // in the block
} Lifeline;

typedef struct CallRecord {
    u32 questions;
    u64 furthest;
} CallRecord;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Map lifeline_by_block;

static Finding *begin_overrun(const Region *region, Occasion occasion, Severity severity,
                              const char *object, const char *label) {
    u64 span = region_span(region);
    Finding *finding =
        finding_new(FINDING_OUT_OF_BOUNDS, severity, "%s %s %s, past the end of %s", occasion.call,
                    words_verb(region->touch), words_count(span, "byte").text, object);
    finding_at_occasion(finding, words_role(region->touch), occasion,
                        phrase("%s %s", region->name, label).text);
    finding_string(finding, "call", occasion.call);
    finding_string(finding, "access", words_role(region->touch));
    finding_number(finding, "access_size", (i64)span);
    return finding;
}

// A std::vector is three pointers into one block: its start, its end, and the end of its room.
static bool help_with_vector(Finding *finding, u64 address) {
    u64 words[3];
    if (address % sizeof(u64) || !memory_range_is_host(address, sizeof words)) return false;
    memcpy(words, memory_pointer(address), sizeof words);
    Range block = words[0] ? blocks_around(words[0]) : (Range){0, 0};
    if (range_is_empty(block) || words[0] != block.begin || words[1] < words[0] ||
        words[2] < words[1] || words[2] != block.end)
        return false;
    finding_string(finding, "cause", "address-of-container");
    finding_help(finding, "this is the address of a std::vector itself, whose elements lie "
                          "elsewhere. Pass v.data() rather than &v");
    return true;
}

static u64 key_of_overrun(const Region *region, Occasion occasion) {
    return hash_occasion(hash_mix(FINDING_OUT_OF_BOUNDS, (uintptr_t)region->name), occasion);
}

static u64 inspect_block(const Region *region, Occasion occasion) {
    u64 address = region->where.address, span = region_span(region);
    Range block = blocks_around(address);
    u64 room = block.end - MIN(address, block.end), size = block.end - block.begin;
    if (!size || span <= room) return 0;
    u64 key = key_of_overrun(region, occasion);
    if (finding_repeat(key, 1)) return span - room;
    Finding *finding = begin_overrun(
        region, occasion, SEVERITY_ERROR, words_sized(size, 0, "host buffer").text,
        phrase("starts at byte %s and has room for %s", words_number(address - block.begin).text,
               words_count(room, "byte").text)
            .text);
    finding_note(finding, "the buffer is from malloc, new or a container such as std::vector");
    if (!help_with_vector(finding, address)) region_help_with_size(finding, region, size, room);
    finding_number(finding, "object_size", (i64)size);
    finding_number(finding, "offset", (i64)(address - block.begin));
    finding_send(finding, key, 1);
    return span - room;
}

static bool may_ask(const Region *region, StackId stack) {
    static Map by_call;
    u64 key = hash_mix(stack, region->touch), end = region->where.address + region_span(region);
    CallRecord *record = map_get(&by_call, key);
    if (!record) map_put(&by_call, key, record = xalloc(sizeof *record));
    bool further = end > record->furthest && thread_stack_holds(region->where.address);
    if (record->questions >= (further ? MOST_QUESTIONS : FREE_QUESTIONS)) return false;
    record->questions++;
    record->furthest = MAX(record->furthest, end);
    return true;
}

// Only the launcher knows where variables end. But none reaches as far as its function's return
// address, and a copy is stopped there.
static u64 inspect_variable(const Region *region, Occasion occasion) {
    static Map excess_by_copy; // plus one
    u64 address = region->where.address, span = region_span(region);
    u64 key = hash_mix(hash_mix(key_of_overrun(region, occasion), address), span);
    uintptr_t known = (uintptr_t)map_get(&excess_by_copy, key);
    if (known || !may_ask(region, occasion.stack)) return known ? known - 1 : 0;
    VariableSite site;
    u64 excess = 0;
    if (variable_site_find(address, &site)) {
        if (site.return_slot) excess = span - MIN(span, site.return_slot - address);
        Finding *finding = begin_overrun(region, occasion, excess ? SEVERITY_ERROR : SEVERITY_NOTE,
                                         "a variable on the host's stack", "is too small");
        if (span <= 3 * sizeof(u64) || !help_with_vector(finding, address))
            finding_help(finding, "sizes are in bytes, and adding to a pointer counts in elements. "
                                  "Compare this call with the variable's declaration");
        question_send(finding, &site, key);
    }
    map_put(&excess_by_copy, key, memory_pointer(excess + 1));
    return excess;
}

static bool is_ordinary(u64 address) {
    const Allocation *near = memory_near(address);
    return address &&
           (!near || (near->kind == MEMORY_REGISTERED && !memory_holds(near, address, 1)));
}

HostBuffer host_buffer_inspect(const Region *region, Occasion occasion) {
    u64 address = region->where.address, span = region_span(region);
    if (region->needs_device || !(settings()->checks & CHECK_MEMORY) || !is_ordinary(address))
        return (HostBuffer){0};
    if (!thread_stack_holds(address) && blocks_meet_edge(address, span))
        return (HostBuffer){.excess = inspect_block(region, occasion)};
    return (HostBuffer){.excess = inspect_variable(region, occasion)};
}

// With the lock held. NULL outside the heap.
static Lifeline *lifeline_of_block(u64 address) {
    Range block = blocks_around(address);
    if (address >= block.end) return NULL;
    Lifeline *lifeline = map_get(&lifeline_by_block, block.begin);
    if (!lifeline) map_put(&lifeline_by_block, block.begin, lifeline = xalloc(sizeof *lifeline));
    blocks_mark(block.begin);
    return lifeline;
}

void host_buffer_keep(HostBuffer *buffer, u64 address) {
    static Lifeline unknown;
    VariableSite site;
    if (buffer->owner || !is_ordinary(address)) return;
    if (!thread_stack_holds(address)) {
        pthread_mutex_lock(&lock);
        buffer->owner = lifeline_of_block(address);
        pthread_mutex_unlock(&lock);
    } else if (variable_site_find(address, &site)) {
        buffer->owner = xalloc(sizeof(Lifeline));
        buffer->owner->return_slot = site.return_slot;
        buffer->owner->return_address = *(const u64 *)memory_pointer(site.return_slot);
    }
    if (!buffer->owner) buffer->owner = &unknown;
}

// A fault in a protected stack could not be handled, and a read-only mapping must stay so.
void host_buffer_registered(Allocation *allocation) {
    allocation->guardable =
        !memory_is_read_only(allocation) && !thread_stack_holds(allocation->base);
    pthread_mutex_lock(&lock);
    Lifeline *lifeline = allocation->guardable ? lifeline_of_block(allocation->base) : NULL;
    while (lifeline && lifeline->registered.count && !VEC_LAST(&lifeline->registered)->live)
        lifeline->registered.count--;
    if (lifeline) VEC_PUSH(&lifeline->registered, allocation);
    pthread_mutex_unlock(&lock);
}

// The allocator is about to use the pages, and then to give them to others.
static void end_watch(Allocation *allocation, bool is_freed) {
    HostAccess access = {allocation->base, allocation->size, .touch = TOUCH_WRITE};
    if (is_freed) watch_judge(&access);
    allocation->guardable = false;
    watch_forget(allocation);
}

static void release_registered(u64 start, bool is_freed) {
    pthread_mutex_lock(&lock);
    Lifeline *lifeline = map_get(&lifeline_by_block, start), taken = {0};
    if (lifeline) {
        taken.registered = lifeline->registered;
        lifeline->registered = (Lifeline){0}.registered;
    }
    pthread_mutex_unlock(&lock);
    VEC_EACH (allocation, &taken.registered)
        if ((*allocation)->live) end_watch(*allocation, is_freed);
    VEC_FREE(&taken.registered);
}

void host_buffer_may_move(u64 start) { release_registered(start, false); }

void host_buffer_freed(u64 start) {
    release_registered(start, true);
    StackId stack = stack_capture();
    pthread_mutex_lock(&lock);
    Lifeline *lifeline = map_remove(&lifeline_by_block, start);
    pthread_mutex_unlock(&lock);
    if (!lifeline) return;
    lifeline->freed_at = stack;
    lifeline->freed = true;
}

static bool has_returned(const Lifeline *frame) {
    return frame->return_slot &&
           (!memory_is_host(frame->return_slot) ||
            *(const u64 *)memory_pointer(frame->return_slot) != frame->return_address);
}

bool host_buffer_check_alive(const HostBuffer *buffer, const Region *region, Occasion occasion) {
    const Lifeline *owner = buffer->owner;
    if (!owner || !(settings()->checks & CHECK_MEMORY) || !(owner->freed || has_returned(owner)))
        return true;
    u64 key = hash_occasion(hash_mix(FINDING_USE_AFTER_FREE, region->touch), occasion);
    if (finding_repeat(key, 1)) return false;
    Finding *finding = finding_new(
        FINDING_USE_AFTER_FREE, SEVERITY_ERROR, "a graph's copy %s %s", words_verb(region->touch),
        owner->freed ? "a host buffer after it was freed"
                     : "a local variable of a function that has returned");
    finding_at_occasion(finding, words_role(region->touch), occasion,
                        phrase("the graph keeps only the address of %s", region->name).text);
    if (owner->freed) finding_at_host(finding, "free", owner->freed_at, "freed here");
    finding_help(finding, "a graph copies at each launch, not when it is built. Keep the buffer "
                          "until the last launch has finished");
    finding_string(finding, "call", occasion.call);
    finding_send(finding, key, 1);
    return false;
}
