#include "check/streams/report.h"

#include "base/text.h"
#include "check/words.h"

static Phrase actor_text(Party party) {
    const Operation *operation = party.operation;
    if (operation->kind == OPERATION_LAUNCH) return words_symbol(operation->launch.kernel);
    return phrase("%s", operation->occasion.call);
}

static const char *verb_of(Party party) {
    if (party.operation->kind == OPERATION_ALLOCATE) return "allocates";
    return party.operation->kind == OPERATION_FREE ? "frees" : words_verb(party.touch);
}

static const char *queue_text(Party party) {
    static const char *const texts[] = {
        [QUEUE_LEGACY] = "in the default stream",
        [QUEUE_BLOCKING] = "in a stream",
        [QUEUE_NON_BLOCKING] = "in a non-blocking stream",
        [QUEUE_GRAPH_NODE] = "in a graph",
        [QUEUE_IN_KERNEL] = "on the device",
        [QUEUE_HOST] = "at once",
    };
    return texts[party.operation->queue_kind];
}

// The name in the source is that of location 0, which means something only for a plain access.
static Phrase object_text(const Allocation *allocation, bool named_in_source) {
    if (allocation->name) return words_symbol(allocation->name);
    if (named_in_source) return phrase(MARK_NAME(0, "a buffer"));
    return phrase("a %s", words_memory_kind(allocation->kind));
}

static void add_access(Finding *finding, Party party, const char *remark) {
    Phrase label =
        phrase("%s %s it %s%s", actor_text(party).text, verb_of(party), queue_text(party), remark);
    const char *role = party.operation->kind == OPERATION_FREE ? "free" : words_role(party.touch);
    if (party.place)
        finding_at_device(finding, role, party.place, "%s", label.text);
    else
        finding_at_host(finding, role, party.operation->occasion.stack, "%s", label.text);
}

static void add_launch(Finding *finding, Party party) {
    const Operation *operation = party.operation;
    if (operation->kind == OPERATION_LAUNCH) finding_at_launch(finding, &operation->launch);
    if (operation->queue_kind == QUEUE_GRAPH_NODE && operation->queue_created &&
        operation->queue_created != operation->occasion.stack)
        finding_at_host(finding, "call", operation->queue_created, "its graph node was made here");
}

static u64 hash_party(Party party) {
    u64 hash = hash_mix(party.operation->occasion.stack, touch_stores(party.touch));
    return hash_mix(hash, (uintptr_t)party.operation->launch.kernel);
}

// Both come from one launch by the host. A parent's own queue was created nowhere.
static bool is_family(const Operation *earlier, const Operation *later) {
    return earlier->queue_kind == QUEUE_IN_KERNEL && later->queue_kind == QUEUE_IN_KERNEL &&
           earlier->occasion.stack == later->occasion.stack;
}

// The call that gives a library's routine its stream, if the operation is such a routine.
static const char *stream_setter(const Operation *operation) {
    const char *call = operation->kind == OPERATION_LAUNCH ? NULL : operation->occasion.call;
    if (!call || operation->queue_kind == QUEUE_GRAPH_NODE) return NULL;
    if (starts_with(call, "curand")) return "curandSetStream";
    if (starts_with(call, "cufft")) return "cufftSetStream";
    if (starts_with(call, "cusolver")) return "cusolverDnSetStream";
    if (starts_with(call, "cusparse")) return "cusparseSetStream";
    bool copies = starts_with(call, "cublasSet") || starts_with(call, "cublasGet");
    return starts_with(call, "cublas") && !starts_with(call, "cublasLt") && !copies
               ? "cublasSetStream"
               : NULL;
}

// Of two routines, the one in the default stream is the more likely to have been forgotten.
static bool help_with_library(Finding *finding, const Operation *one, const Operation *other) {
    if (!stream_setter(one) || (stream_setter(other) && other->queue_kind == QUEUE_LEGACY))
        one = other;
    if (!stream_setter(one)) return false;
    finding_string(finding, "cause", "library-stream");
    finding_help(
        finding,
        "%s runs in the stream of its handle%s. Call %s first, with the stream of the other work%s",
        one->occasion.call, one->queue_kind == QUEUE_LEGACY ? ", which is the default stream" : "",
        stream_setter(one),
        one->queue_kind == QUEUE_LEGACY ? "" : ", or order the two with an event");
    return true;
}

static void add_help(Finding *finding, const Operation *earlier, const Operation *later) {
    bool legacy = earlier->queue_kind == QUEUE_LEGACY || later->queue_kind == QUEUE_LEGACY;
    bool apart =
        earlier->queue_kind == QUEUE_NON_BLOCKING || later->queue_kind == QUEUE_NON_BLOCKING;
    if (later->unrecorded_wait) {
        finding_at_host(finding, "call", later->unrecorded_wait,
                        "this waits for an event that was never recorded, so for nothing");
        finding_help(finding,
                     "call cudaEventRecord after the earlier work and before cudaStreamWaitEvent");
    } else if (earlier->kind == OPERATION_STAGED_UPLOAD) {
        finding_help(finding, "a copy from pageable memory may return before its data has arrived, "
                              "and a non-blocking stream does not wait for it. Synchronise after "
                              "the copy, or use cudaMemcpyAsync in the stream that needs the data");
    } else if (later->queue_kind == QUEUE_HOST) {
        finding_help(finding,
                     "%s does not wait when the memory is from a pool. Free it with "
                     "cudaFreeAsync in the stream that uses it last, or synchronise first",
                     later->occasion.call);
    } else if (is_family(earlier, later) && (!earlier->queue_created || !later->queue_created)) {
        finding_help(finding,
                     "a child grid may run at any time after its launch, and its parent cannot "
                     "wait for it. Touch the data before the launch, or move that part to a "
                     "kernel that is launched in cudaStreamTailLaunch");
    } else if (is_family(earlier, later)) {
        finding_help(finding,
                     "work that kernels issue is ordered only within one stream of one block. "
                     "Issue both there, or the later one to cudaStreamTailLaunch");
    } else if (later->kind == OPERATION_FREE) {
        finding_help(finding, "free it in the stream that uses it last, or let the freeing stream "
                              "wait for an event recorded after that use");
    } else if (earlier->queue_kind == QUEUE_GRAPH_NODE && later->queue_kind == QUEUE_GRAPH_NODE) {
        finding_help(finding, "nodes with no path between them may run at the same time. Make one "
                              "depend on the other; while capturing, do so with an event");
    } else if (help_with_library(finding, later, earlier)) {
        return;
    } else if (legacy && apart) {
        finding_help(finding,
                     "a non-blocking stream and the default stream do not wait for each "
                     "other. Put both operations in one stream, or order them with an event");
    } else {
        finding_help(finding, "work in different streams may run at the same time. Put both in one "
                              "stream, or call cudaEventRecord after the first and "
                              "cudaStreamWaitEvent before the second");
    }
}

static void add_facts(Finding *finding, const Allocation *allocation, Range bytes, Touch touch,
                      Touch other) {
    finding_string(finding, "space", "global");
    finding_string(finding, "access", words_role(touch));
    finding_string(finding, "other_access", words_role(other));
    finding_number(finding, "object_size", (i64)allocation->size);
    finding_number(finding, "offset", (i64)bytes.begin);
    finding_number(finding, "offset_last", (i64)bytes.end - 1);
}

static void report_reuse(const Allocation *allocation, Party user, const Operation *reuse,
                         u64 key) {
    bool is_cupy = starts_with(reuse->occasion.call, "CuPy");
    const char *noun = is_cupy ? "array" : "tensor";
    Finding *finding =
        finding_new(FINDING_STREAM_RACE, SEVERITY_ERROR,
                    "%s may still be using %s when its memory is given to a new %s",
                    actor_text(user).text, object_text(allocation, user.place).text, noun);
    add_access(finding, user, "");
    add_launch(finding, user);
    finding_at_allocation(finding, allocation);
    finding_at_occasion(finding, "free", allocation->freed, "freed here, which waits for nothing");
    finding_at_occasion(finding, "write", reuse->occasion,
                        phrase("this %s may be given its memory", noun).text);
    finding_string(finding, "cause", "tensor-reused");
    finding_help(
        finding,
        is_cupy ? "CuPy reuses a freed array's memory at once in the stream that allocated it. "
                  "Keep a reference to the array until the other stream has been waited for"
                : "PyTorch reuses a freed tensor's memory at once in the stream that allocated it. "
                  "Call tensor.record_stream(other) when another stream uses it, or let the first "
                  "stream wait_stream(other) before the tensor is freed");
    finding_send(finding, key, 1);
}

static void report_condition(Party setter, Party other, u64 key) {
    bool tests = !touch_stores(other.touch);
    Finding *finding = finding_new(
        FINDING_STREAM_RACE, SEVERITY_ERROR,
        "%s sets the handle of a conditional node while %s %s it, with nothing ordering them",
        actor_text(setter).text, tests ? "the node" : actor_text(other).text,
        tests ? "tests" : "sets");
    add_access(finding, setter, "");
    add_access(finding, other, ", perhaps at the same time");
    add_launch(finding, setter);
    add_launch(finding, other);
    finding_help(finding, "nodes with no path between them may run at the same time. Make %s",
                 tests ? "the conditional node depend on the kernel's node"
                       : "one depend on the other");
    finding_send(finding, key, 1);
}

void stream_race_report(const Allocation *allocation, Range bytes, Party earlier, Party later) {
    u64 key = hash_mix(FINDING_STREAM_RACE, hash_party(earlier) + hash_party(later));
    key = hash_occasion(hash_mix(key, (uintptr_t)allocation->name), allocation->allocated);
    if (finding_repeat(key, 1)) return;
    if (later.operation->kind == OPERATION_REUSE) {
        report_reuse(allocation, earlier, later.operation, key);
        return;
    }

    // The kernel's side leads, since its line has the name.
    Party first = later.place || !earlier.place ? later : earlier;
    Party second = first.operation == later.operation ? earlier : later;
    if (allocation->holds_conditions) return report_condition(first, second, key);
    bool staged = earlier.operation->kind == OPERATION_STAGED_UPLOAD;
    Finding *finding =
        finding_new(FINDING_STREAM_RACE, staged ? SEVERITY_WARNING : SEVERITY_ERROR,
                    "%s %s %s while %s %s it, with nothing ordering them", actor_text(first).text,
                    verb_of(first), object_text(allocation, first.place).text,
                    actor_text(second).text, verb_of(second));
    add_access(finding, first, "");
    add_access(finding, second, ", perhaps at the same time");
    add_launch(finding, first);
    add_launch(finding, second);
    finding_at_allocation(finding, allocation);
    finding_note(finding, "they first meet at byte %s of %s", words_number(bytes.begin).text,
                 words_number(allocation->size).text);
    add_help(finding, earlier.operation, later.operation);
    add_facts(finding, allocation, bytes, first.touch, second.touch);
    finding_send(finding, key, 1);
}

void stream_race_report_early(const Allocation *allocation, Range bytes, Party earlier,
                              Party later) {
    u64 key = hash_place(hash_mix(FINDING_STREAM_RACE, hash_party(earlier)), later.place);
    if (finding_repeat(key, 1)) return;
    bool triggers = earlier.operation->triggers;
    Finding *finding = finding_new(
        FINDING_STREAM_RACE, triggers ? SEVERITY_ERROR : SEVERITY_WARNING,
        "%s %s %s before it has waited for %s, which %s it", actor_text(later).text, verb_of(later),
        object_text(allocation, true).text, actor_text(earlier).text, verb_of(earlier));
    add_access(finding, later, ", with no cudaGridDependencySynchronize before");
    add_access(finding, earlier,
               triggers ? ", and may still be running" : ", and its stores may not be visible yet");
    finding_string(finding, "cause", "early-start");
    add_launch(finding, later);
    add_launch(finding, earlier);
    finding_help(finding,
                 "a programmatic dependent launch may start before the kernel ahead of it has "
                 "ended. Call cudaGridDependencySynchronize() before this access");
    add_facts(finding, allocation, bytes, later.touch, earlier.touch);
    finding_send(finding, key, 1);
}

void stream_report_escape(const Allocation *allocation, Party escaped, Party node) {
    u64 key =
        hash_mix(hash_mix(FINDING_API_ERROR, QUEUE_GRAPH_NODE), escaped.operation->occasion.stack);
    if (finding_repeat(key, 1)) return;
    Finding *finding = finding_new(FINDING_API_ERROR, SEVERITY_WARNING,
                                   "%s ran during a capture, but is missing from the graph whose "
                                   "data it %s",
                                   actor_text(escaped).text, verb_of(escaped));
    finding_at_host(finding, escaped.place ? "launch" : "call", escaped.operation->occasion.stack,
                    "issued %s, which was not being captured", queue_text(escaped));
    add_access(finding, node, "");
    finding_at_allocation(finding, allocation);
    const char *setter = stream_setter(escaped.operation);
    finding_help(finding,
                 "issue it to the stream that is being captured%s%s. If it is meant to run only "
                 "once, move it before cudaStreamBeginCapture",
                 setter ? ", with " : "", setter ? setter : "");
    finding_send(finding, key, 1);
}

static void finish_host_report(Finding *finding, const Allocation *allocation, Party device,
                               u64 key) {
    add_launch(finding, device);
    finding_at_allocation(finding, allocation);
    finding_help(finding,
                 "%s returns before its work is done. Call cudaStreamSynchronize or "
                 "cudaDeviceSynchronize before the host touches the memory",
                 device.place ? "a launch" : device.operation->occasion.call);
    finding_send(finding, key, 1);
}

void stream_race_report_host(const Allocation *allocation, u64 offset, Party device,
                             const HostAccess *access) {
    Touch touch = access->touch;
    StackId stack = host_access_stack(access);
    u64 key = hash_mix(hash_mix(FINDING_STREAM_RACE, stack), hash_party(device));
    if (finding_repeat(key, 1)) return;
    Finding *finding = finding_new(
        FINDING_STREAM_RACE, SEVERITY_ERROR, "the host %s %s without waiting for %s, which %s it",
        words_verb(touch), object_text(allocation, access->is_scalar).text, actor_text(device).text,
        verb_of(device));
    finding_at_host(finding, words_role(touch), stack, "the host %s byte %s here",
                    words_verb(touch), words_number(offset).text);
    add_access(finding, device, ", and may not have finished");
    add_facts(finding, allocation, (Range){offset, offset + 1}, touch, device.touch);
    finish_host_report(finding, allocation, device, key);
}

void stream_race_report_change(const Allocation *allocation, Party device) {
    u64 key = hash_mix(FINDING_STREAM_RACE, hash_party(device));
    if (finding_repeat(key, 1)) return;
    Finding *finding = finding_new(FINDING_STREAM_RACE, SEVERITY_ERROR,
                                   "the host writes %s without waiting for %s, which %s it",
                                   object_text(allocation, device.place).text,
                                   actor_text(device).text, verb_of(device));
    add_access(finding, device, "");
    finding_at_host(finding, "call", stack_capture(),
                    "the host had changed it by the time of this call");
    finish_host_report(finding, allocation, device, key);
}
