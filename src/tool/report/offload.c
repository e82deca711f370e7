#include "tool/report/offload.h"

#include "base/frameworks.h"
#include "tool/report/arguments.h"
#include "tool/report/report.h"
#include "tool/report/source.h"
#include "tool/report/words.h"

static bool is_openacc(const Location *launch) {
    VEC_EACH (frame, &launch->frames)
        if (starts_with(frame->function ?: "", "GOACC_")) return true;
    return false;
}

// NULL where the usual advice holds.
static const char *advice_for(const Record *finding, bool openacc) {
    switch (finding->kind) {
    case FINDING_RACE:
        return xformat(
            "iterations run at the same time. If they mean to combine their values, use a "
            "reduction clause or #pragma %s atomic. Otherwise give each an element of "
            "its own, or make the variable private",
            openacc ? "acc" : "omp");
    case FINDING_OUT_OF_BOUNDS:
        if (!record_fact(finding, "offset")) return NULL;
        return "check the index, and that the section which is mapped has all of the array";
    case FINDING_HOST_POINTER:
        return xformat("map what the pointer points to, as in %s. A pointer inside a mapped "
                       "structure needs a clause of its own",
                       openacc ? "copy(p[0:n])" : "map(p[0:n])");
    case FINDING_UNINITIALIZED:
        if (!same_text(record_string(finding, "space", ""), "global")) return NULL;
        return xformat(
            "give the variable a value first. If the host has given it one, note that %s "
            "copy nothing to the device",
            openacc ? "create and copyout" : "map(alloc:) and map(from:)");
    default: return NULL;
    }
}

// GCC compiles a relaxed `atomic read` or `atomic write` to a plain access.
static bool is_atomic(const Location *side) {
    const Frame *frame = location_lead(side);
    bool found = same_text(side->role, "atomic");
    for (u32 back = 0; back < MIN(frame->line, 2); back++) {
        size_t length = 0;
        const char *line = source_line(frame->file, frame->line - back, &length);
        found |= line && (memmem(line, length, "omp atomic", strlen("omp atomic")) ||
                          memmem(line, length, "acc atomic", strlen("acc atomic")));
    }
    return found;
}

bool offload_reword(Record *finding) {
    VEC_EACH (launch, &finding->locations) {
        const NamedValue *kernel = value_named(&launch->values, VALUE_KERNEL, NULL);
        if (!kernel || !symbol_is_offloaded(kernel->name)) continue;
        if (finding->kind == FINDING_RACE && finding->locations.count > 2 &&
            is_atomic(finding->locations.items) && is_atomic(finding->locations.items + 1))
            return false;
        // The grid and the arguments are the runtime's.
        launch->label = "this is the region";
        size_t kept = 0;
        VEC_EACH (note, &finding->notes)
            if (!starts_with(*note, "the arguments of ")) finding->notes.items[kept++] = *note;
        finding->notes.count = kept;
        const char *advice = advice_for(finding, is_openacc(launch));
        if (!advice || finding->severity == SEVERITY_NOTE) continue;
        finding->helps.count = 0;
        VEC_PUSH(&finding->helps, advice);
    }
    return true;
}
