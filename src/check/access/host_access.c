#include "check/access/host_access.h"

#include "check/words.h"
#include "memory/pattern.h"

static StackId (*script_stack)(void);

void host_access_watch_scripts(StackId (*stack)(void)) { script_stack = stack; }

StackId host_access_stack(const HostAccess *access) {
    StackId script = access->faulted && script_stack ? script_stack() : 0;
    if (script) return script;
    return access->faulted ? stack_capture_signal() : stack_capture();
}

static Finding *describe_overrun(const Allocation *allocation, Touch touch, i64 offset) {
    Finding *finding =
        finding_new(FINDING_OUT_OF_BOUNDS, SEVERITY_ERROR, "the host %s %s of %s",
                    words_verb(touch), offset < 0 ? "before the start" : "past the end",
                    words_sized(allocation->size, 0, words_memory_kind(allocation->kind)).text);
    finding_help(finding, "guard the index, and check that the size was given in bytes");
    return finding;
}

static Finding *describe_crash(const Allocation *allocation, Touch touch, i64 offset) {
    Finding *finding;
    if (!memory_host_visible(allocation)) {
        finding = finding_new(
            FINDING_DEVICE_POINTER, SEVERITY_ERROR,
            "the host %s through " MARK_NAME(0, "a pointer") ", which points to device memory",
            words_verb(touch));
        finding_help(finding,
                     "only kernels can use this pointer. Move the data with cudaMemcpy, or "
                     "allocate it with cudaMallocManaged; release it with cudaFree");
    } else if (!allocation->live) {
        finding = finding_new(FINDING_USE_AFTER_FREE, SEVERITY_ERROR,
                              "the host %s a %s after it was freed", words_verb(touch),
                              words_memory_kind(allocation->kind));
        finding_help(finding, "free the buffer after its last use");
    } else {
        finding = describe_overrun(allocation, touch, offset);
    }
    return finding;
}

static void send(Finding *finding, const Allocation *allocation, Touch touch, i64 offset, u64 key) {
    finding_string(finding, "space", "global");
    finding_string(finding, "access", words_role(touch));
    finding_number(finding, "object_size", (i64)allocation->size);
    finding_number(finding, "offset", offset);
    finding_send(finding, key, 1);
}

// So that an overrun which is seen in the act is not reported again from its traces.
static u64 key_of_overrun(const Allocation *allocation, Touch touch) {
    return hash_occasion(hash_mix(hash_mix(FINDING_OUT_OF_BOUNDS, touch), PATTERN_WORD),
                         allocation->allocated);
}

void host_access_report_crash(const Allocation *allocation, const HostAccess *access) {
    StackId stack = host_access_stack(access);
    i64 offset = (i64)(access->address - allocation->base);
    u64 key = hash_mix(FINDING_DEVICE_POINTER, stack);
    if (finding_repeat(key, 1)) return;
    Finding *finding = describe_crash(allocation, access->touch, offset);
    finding_at_host(finding, words_role(access->touch), stack,
                    "the host %s byte %" PRId64 " here, and crashes", words_verb(access->touch),
                    offset);
    finding_at_allocation(finding, allocation);
    send(finding, allocation, access->touch, offset, key);
}

// The C library searches strings in whole vectors, past their ends.
void host_access_check_bounds(const Allocation *allocation, const HostAccess *access) {
    u64 offset = access->address - allocation->base;
    if (allocation->kind == MEMORY_REGISTERED || offset + access->size <= allocation->size ||
        (access->touch == TOUCH_READ && access->faulted && !access->is_scalar))
        return;
    offset = MAX(offset, allocation->size);
    u64 key = key_of_overrun(allocation, access->touch);
    if (finding_repeat(key, 1)) return;
    Finding *finding = describe_overrun(allocation, access->touch, (i64)offset);
    finding_at_host(finding, words_role(access->touch), host_access_stack(access),
                    "the host %s byte %s here", words_verb(access->touch),
                    words_number(offset).text);
    finding_at_allocation(finding, allocation);
    send(finding, allocation, access->touch, (i64)offset, key);
}

void host_access_check_slack(const Allocation *allocation, Occasion occasion) {
    if (!memory_has_pattern(allocation)) return;
    Range changed = pattern_changed_slack(allocation);
    u64 key = key_of_overrun(allocation, TOUCH_WRITE);
    if (changed.begin == changed.end || finding_repeat(key, 1)) return;
    Finding *finding = describe_overrun(allocation, TOUCH_WRITE, (i64)changed.begin);
    finding_at_allocation(finding, allocation);
    if (occasion.call) finding_at_occasion(finding, "call", occasion, "noticed here");
    finding_note(finding, "host code changed bytes %s to %s, at a line that is not known",
                 words_number(changed.begin).text, words_number(changed.end - 1).text);
    send(finding, allocation, TOUCH_WRITE, (i64)changed.begin, key);
}
