#include "check/words.h"
#include "check/values.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

Phrase phrase(const char *format, ...) {
    Phrase result;
    va_list args;
    va_start(args, format);
    vsnprintf(result.text, sizeof result.text, format, args);
    va_end(args);
    return result;
}

Phrase words_number(u64 number) {
    if (number < 1000) return phrase("%" PRIu64, number);
    return phrase("%s,%03" PRIu64, words_number(number / 1000).text, number % 1000);
}

Phrase words_count(u64 count, const char *noun) {
    return phrase("%s %s%s", words_number(count).text, noun, count == 1 ? "" : "s");
}

Phrase words_symbol(const char *mangled) {
    // A name that was cut would leave its mark open.
    bool fits = strlen(mangled) < sizeof(Phrase) / 4;
    return fits ? phrase(MARK_SYMBOL, mangled) : phrase(MARK_KEPT_SYMBOL, finding_symbol(mangled));
}

Phrase words_index(u64 linear, const u32 shape[3]) {
    u64 width = MAX(shape[0], 1), height = MAX(shape[1], 1);
    u64 x = linear % width, y = linear / width % height, z = linear / width / height;
    if (shape[2] > 1) return phrase("(%" PRIu64 ", %" PRIu64 ", %" PRIu64 ")", x, y, z);
    if (shape[1] > 1) return phrase("(%" PRIu64 ", %" PRIu64 ")", x, y);
    return phrase("%" PRIu64, linear);
}

Phrase words_array(const char *variable) {
    // Numba makes up the names of shared arrays.
    if (variable && !strncmp(variable, "_cudapy_", 8)) return phrase(MARK_NAME(0, "an array"));
    return variable ? words_symbol(variable) : phrase(MARK_NAME(0, "buffer"));
}

// As the number is spoken: "an 8", "an 11,000", "a 110".
static const char *article_of(u64 number) {
    while (number >= 1000) number /= 1000;
    bool vowel =
        number == 8 || number == 11 || number == 18 || number / 10 == 8 || number / 100 == 8;
    return vowel ? "an" : "a";
}

Phrase words_sized(u64 size, u32 element_size, const char *noun) {
    bool elements = element_size > 1 && size % element_size == 0;
    u64 count = elements ? size / element_size : size;
    return phrase("%s %s-%s %s", article_of(count), words_number(count).text,
                  elements ? "element" : "byte", noun);
}

const char *words_memory_kind(MemoryKind kind) {
    static const char *const names[] = {
        [MEMORY_DEVICE] = "buffer",
        [MEMORY_MANAGED] = "managed buffer",
        [MEMORY_PINNED] = "pinned buffer",
        [MEMORY_REGISTERED] = "registered buffer",
        [MEMORY_VARIABLE] = "__device__ variable",
        [MEMORY_CONSTANT] = "__constant__ variable",
        [MEMORY_HEAP] = "block of the device heap",
    };
    return names[kind];
}

const char *words_role(Touch touch) {
    return touch == TOUCH_WRITE ? "write" : touch == TOUCH_ATOMIC ? "atomic" : "read";
}

const char *words_verb(Touch touch) {
    return touch == TOUCH_WRITE ? "writes" : touch == TOUCH_ATOMIC ? "updates" : "reads";
}

const char *words_space(Storage storage) {
    switch (storage) {
    case STORAGE_GLOBAL: return "global";
    case STORAGE_SHARED: return "shared";
    case STORAGE_LOCAL: return "local";
    case STORAGE_PARAM: return "param";
    case STORAGE_TENSOR:
    case STORAGE_SUMS: return "tensor";
    default: return "register";
    }
}

const char *words_freed_for_graph(const Allocation *allocation, bool used_in_graph) {
    if (!used_in_graph || allocation->freed.in_graph) return NULL;
    return "a graph keeps the addresses that it was built with. Keep the buffer until the graph's "
           "last launch; if it must be replaced, update the graph or build it again";
}

void finding_at_occasion(Finding *finding, const char *role, Occasion occasion, const char *label) {
    if (occasion.tensors) finding_string(finding, "tensors", occasion.tensors);
    if (occasion.place)
        finding_at_device(finding, role, occasion.place, "%s", label);
    else if (occasion.call)
        finding_at_host(finding, role, occasion.stack, "%s", label);
}

void finding_at_allocation(Finding *finding, const Allocation *allocation) {
    const char *verb = allocation->kind == MEMORY_REGISTERED ? "registered" : "allocated";
    if (!allocation->live) finding_at_occasion(finding, "free", allocation->freed, "freed here");
    finding_at_occasion(
        finding, "allocation", allocation->allocated,
        phrase("%s %s here", words_count(allocation->size, "byte").text, verb).text);
    if (allocation->reserved)
        finding_note(finding, "a reserved range holds memory only where cuMemMap has mapped some "
                              "and cuMemSetAccess has opened it");
    finding_value(finding, VALUE_BASE, "", "", allocation->base);
}

static Phrase shape_text(const u32 shape[3]) {
    if (shape[2] != 1) return phrase("dim3(%u, %u, %u)", shape[0], shape[1], shape[2]);
    if (shape[1] != 1) return phrase("dim3(%u, %u)", shape[0], shape[1]);
    return phrase("%u", shape[0]);
}

void finding_at_launch(Finding *finding, const LaunchInfo *launch) {
    if (launch_is_operator(launch)) return;
    Phrase shared = launch->dynamic_shared ? phrase(", %u", launch->dynamic_shared) : (Phrase){""};
    Phrase label = phrase("launched here as <<<%s, %s%s>>>", shape_text(launch->grid).text,
                          shape_text(launch->block).text, shared.text);
    if (launch->place)
        finding_at_device(finding, "launch", launch->place, "%s", label.text);
    else
        finding_at_host(finding, "launch", launch->stack, "%s", label.text);
    finding_arguments(finding, launch);
    if (launch->place)
        finding_at_host(finding, "launch", launch->stack, "the outermost grid was launched here");
}

u64 hash_place(u64 hash, const Place *place) {
    for (; place; place = place->caller) {
        hash = hash_mix(hash, place->line);
        hash = hash_mix(hash, (uintptr_t)(place->file ? place->file : place->function));
    }
    return hash;
}

u64 hash_occasion(u64 hash, Occasion occasion) {
    return hash_place(hash_mix(hash, occasion.stack), occasion.place);
}

Phrase words_thread(const LaunchInfo *launch, u64 block, u32 thread) {
    return phrase("thread %s of block %s", words_index(thread, launch->block).text,
                  words_index(block, launch->grid).text);
}
