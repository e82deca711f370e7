// PTX does not say what type a store has, so a difference counts as rounding if the kernel computes
// with floats of that size, and both values are close when they are read as such.
#include "engine/gpu/batch/compare.h"

#include "check/streams/extents.h"
#include "check/words.h"
#include "code/decode/decode.h"
#include "engine/cpu/operations/arith/format.h"
#include "engine/gpu/batch/nvidia.h"
#include "finding/kind.h"
#include "memory/defined.h"

#include <math.h>
#include <pthread.h>
#include <string.h>

// The hull of what one place stored to one allocation.
typedef struct StoreHull {
    Allocation *allocation;
    Range bytes;
    u32 element_size;
    const Place *place;
} StoreHull;

typedef struct Difference {
    const StoreHull *store;
    u64 offset, cpu, gpu, count;
} Difference;

static const FindingKind explanations[] = {FINDING_RACE, FINDING_UNINITIALIZED};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static VEC(StoreHull) stores;
static LaunchInfo info;
static u64 launches, totals[COUNT_OF(explanations)];
static u32 float_types;  // a bit for each PtxType that the kernel computes with
static bool takes_turns; // it has atomics whose results depend on their order
static bool told_real, told_rounding;

static void on_store(Allocation *allocation, u64 begin, u64 end, u32 element_size,
                     const Place *place) {
    pthread_mutex_lock(&lock);
    StoreHull *store = NULL;
    VEC_EACH (old, &stores)
        if (old->allocation == allocation && old->place == place) store = old;
    if (store)
        store->bytes = (Range){MIN(store->bytes.begin, begin), MAX(store->bytes.end, end)};
    else
        VEC_PUSH(&stores, (StoreHull){allocation, {begin, end}, MIN(element_size, 8), place});
    pthread_mutex_unlock(&lock);
}

static void survey(const PtxInstruction *instruction) {
    Opcode opcode = decode(instruction)->opcode;
    if (opcode == OPCODE_LD || opcode == OPCODE_ST || opcode == OPCODE_MOV) return;
    for (u32 i = 0; i < instruction->type_count; i++) {
        PtxType type = instruction->types[i];
        type = type == PTX_F16X2 ? PTX_F16 : type == PTX_BF16X2 ? PTX_BF16 : type;
        if (type == PTX_F16 || type == PTX_BF16 || type == PTX_F32 || type == PTX_F64)
            float_types |= 1U << type;
    }
    takes_turns |= opcode == OPCODE_ATOM;
}

void compare_begin(Launch *launch) {
    launch->on_store = on_store;
    info = launch->info;
    stores.count = float_types = takes_turns = 0;
    launches++;
    for (u32 i = 0; i < COUNT_OF(explanations); i++)
        totals[i] = finding_total(1U << explanations[i]);
    for (u32 i = 0; i < launch->kernel->reachable_count; i++) {
        Error error;
        const PtxBody *body = ptx_body(launch->kernel->reachable[i], &error);
        for (u32 j = 0; j < body->instruction_count; j++) survey(&body->instructions[j]);
    }
}

// PTX_B8 if the kernel has no floats of that size.
static PtxType type_of(u32 size) {
    FOR_EACH_BIT (type, float_types)
        if (ptx_type_bits((PtxType)type) == size * 8) return (PtxType)type;
    return PTX_B8;
}

static u64 element_at(const u8 *bytes, u64 offset, u32 size) {
    u64 value = 0;
    memcpy(&value, bytes + offset, size);
    return value;
}

// The mean size of the values: a sum that cancels is judged against that, not against itself.
static double scale_of(const StoreHull *store, PtxType type) {
    double sum = 0, count = 0;
    for (u64 at = store->bytes.begin; at < store->bytes.end; at += store->element_size) {
        double value =
            fabs(format_value(type, element_at(store->allocation->data, at, store->element_size)));
        if (isfinite(value)) sum += value, count++;
    }
    return count ? sum / count : 0;
}

static bool is_rounding(PtxType type, u64 cpu, u64 gpu, double scale) {
    double a = format_value(type, cpu), b = format_value(type, gpu),
           size = fmax(fmax(fabs(a), fabs(b)), scale);
    double tolerance = type == PTX_F64 ? 1e-9 : type == PTX_F32 ? 1e-3 : 2e-2;
    // Small integers read as subnormal numbers.
    double least = type == PTX_F64 ? 0x1p-1022 : type == PTX_F16 ? 0x1p-14 : 0x1p-126;
    return (isnan(a) && isnan(b)) || (size >= least && fabs(a - b) <= tolerance * size);
}

static void note(Difference *difference, const StoreHull *store, u64 offset, u64 cpu, u64 gpu) {
    if (!difference->count++) *difference = (Difference){store, offset, cpu, gpu, 1};
}

static void compare_store(const StoreHull *store, const u8 *real, Difference *true_one,
                          Difference *rounding) {
    const Allocation *allocation = store->allocation;
    u32 size = store->element_size;
    PtxType type = type_of(size);
    double scale = -1;
    if (!memcmp(real + store->bytes.begin, allocation->data + store->bytes.begin,
                store->bytes.end - store->bytes.begin))
        return;
    for (u64 at = store->bytes.begin; at < store->bytes.end; at += size) {
        u64 cpu = element_at(allocation->data, at, size), gpu = element_at(real, at, size);
        if (cpu == gpu) continue;
        // Padding that was copied may hold anything.
        bool undefined = !range_is_empty(defined_next_gap(allocation, at, at + size));
        if (undefined && defined_find_computed(allocation, at, at + size) == at + size) continue;
        if (type != PTX_B8 && scale < 0) scale = scale_of(store, type);
        note(type != PTX_B8 && is_rounding(type, cpu, gpu, scale) ? rounding : true_one, store, at,
             cpu, gpu);
    }
}

static Phrase value_text(u64 bits, u32 size) {
    PtxType type = type_of(size);
    double value = type == PTX_B8 ? 0 : format_value(type, bits);
    if (value != 0 && fabs(value) < 1e-37) type = PTX_B8;
    if (type != PTX_B8) return phrase("%.*g", size == 8 ? 17 : 9, value);
    return phrase("%" PRId64, (i64)(bits << (64 - size * 8)) >> (64 - size * 8));
}

static Finding *describe(const Difference *found, Severity severity, const char *how) {
    const StoreHull *store = found->store;
    Finding *finding = finding_new(FINDING_DIFFERENCE, severity,
                                   "after launch %" PRIu64 ", of " MARK_SYMBOL ", %s[%" PRIu64
                                   "] %s: %s on the GPU, %s on the CPU",
                                   launches, info.kernel, words_array(store->allocation->name).text,
                                   found->offset / store->element_size, how,
                                   value_text(found->gpu, store->element_size).text,
                                   value_text(found->cpu, store->element_size).text);
    finding_at_device(finding, "write", store->place, "written here");
    finding_at_allocation(finding, store->allocation);
    finding_at_launch(finding, &info);
    finding_number(finding, "launch", (i64)launches);
    finding_string(finding, "space", "global");
    finding_number(finding, "object_size", (i64)store->allocation->size);
    finding_number(finding, "element_size", store->element_size);
    finding_number(finding, "offset", (i64)found->offset);
    return finding;
}

static void report_rounding(const Difference *found) {
    Finding *finding = describe(found, SEVERITY_NOTE, "differs only by rounding");
    finding_string(finding, "cause", "rounding");
    finding_help(finding, "fused multiply-adds, approximate functions and the order of atomics "
                          "change the last digits. Compare such results with a tolerance");
    finding_send(finding, hash_mix(FINDING_DIFFERENCE, 0), found->count);
    told_rounding = true;
}

static void report_difference(const Difference *found) {
    u32 cause = 0;
    while (cause < COUNT_OF(explanations) &&
           finding_total(1U << explanations[cause]) == totals[cause])
        cause++;
    bool explained = cause < COUNT_OF(explanations), harmless = !explained && takes_turns;
    Finding *finding = describe(found, harmless ? SEVERITY_NOTE : SEVERITY_ERROR, "differs");
    if (explained) {
        finding_string(finding, "cause", finding_kinds[explanations[cause]].name);
        finding_help(finding, "the %s finding in this kernel explains it",
                     finding_kinds[explanations[cause]].name);
    } else if (harmless) {
        finding_string(finding, "cause", "atomic-order");
        finding_help(finding, "no fault was found, and the kernel has atomics: the result may "
                              "depend on which thread's comes first");
    } else {
        finding_help(finding, "no fault was found in this launch. Look for a comparison or a "
                              "conversion of floats that rounding can tip, or a use of the clock");
    }
    finding_send(finding, hash_mix(FINDING_DIFFERENCE, 1 + harmless), found->count);
    told_real |= !harmless;
}

void compare_end(const Spans *touched) {
    if (told_real) return;
    Difference real = {0}, rounding = {0};
    VEC_EACH (allocation, touched) {
        u8 *bytes = NULL;
        VEC_EACH (store, &stores) {
            if (store->allocation != *allocation) continue;
            if (!bytes) {
                bytes = xrealloc(NULL, (*allocation)->size);
                gpu_memory_copy((uintptr_t)bytes, (*allocation)->base, (*allocation)->size);
            }
            compare_store(store, bytes, &real, &rounding);
        }
        free(bytes);
    }
    if (real.count)
        report_difference(&real);
    else if (rounding.count && !told_rounding)
        report_rounding(&rounding);
}
