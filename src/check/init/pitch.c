#include "check/init/pitch.h"

#include "check/words.h"
#include "code/flow/inputs.h"

#include <string.h>

#define ROW_BY_PITCH "Find row y as (T *)((char *)base + y * pitch)"

typedef enum PitchUse { PITCH_UNKNOWN, PITCH_UNUSED, PITCH_IN_BYTES, PITCH_IN_ELEMENTS } PitchUse;

// Whether an argument that equals the pitch goes into the address.
static PitchUse use_of_pitch(const LaunchInfo *launch, const PtxInstruction *access, Pitch pitch,
                             u32 element_size) {
    const Kernel *kernel = launch_code(launch);
    if (!kernel || !access) return PITCH_UNKNOWN;
    AddressInputs inputs = address_inputs(kernel, access);
    for (u64 rest = inputs.params; rest; rest &= rest - 1) {
        u32 at = (u32)__builtin_ctzll(rest) * 4, value;
        if (at + sizeof value > SHOWN_PARAM_BYTES) return PITCH_UNKNOWN;
        memcpy(&value, launch->first_params + at, sizeof value);
        if (value == pitch.step) return PITCH_IN_BYTES;
        if ((u64)value * element_size == pitch.step) return PITCH_IN_ELEMENTS;
    }
    return inputs.from_memory ? PITCH_UNKNOWN : PITCH_UNUSED;
}

static Phrase rows_text(Pitch pitch) {
    return phrase("rows of %s start %s apart", words_count(pitch.width, "byte").text,
                  words_count(pitch.step, "byte").text);
}

// Whether the range is what all rows would take with nothing between them.
static bool is_packed(Range range, Pitch pitch, u64 size) {
    return pitch.step && !range.begin && range.end == size / pitch.step * pitch.width;
}

static void help_with_copy(Finding *finding, Pitch pitch, const char *call) {
    finding_string(finding, "cause", "ignored-pitch");
    finding_help(finding,
                 "the buffer's %s, and %s ignores that pitch. Use the 2D form of the call, as in "
                 "cudaMemcpy2D, with the pitch from cudaMallocPitch",
                 rows_text(pitch).text, call);
}

static void help_with_kernel(Finding *finding, Pitch pitch, const LaunchInfo *launch) {
    finding_string(finding, "cause", "ignored-pitch");
    finding_help(finding, "the buffer's %s, and " MARK_SYMBOL " ignores that pitch. " ROW_BY_PITCH,
                 rows_text(pitch).text, launch->kernel);
}

static bool explain_writer(Finding *finding, Pitch pitch, const History *history, u64 size) {
    const char *label = "this wrote the rows with no room between them";
    if (is_packed(history->stored, pitch, size)) {
        finding_at_device(finding, "write", history->store, "%s", label);
        finding_at_launch(finding, &history->writer);
        help_with_kernel(finding, pitch, &history->writer);
    } else if (is_packed(history->filled, pitch, size)) {
        finding_at_occasion(finding, "call", history->fill, label);
        help_with_copy(finding, pitch, history->fill.call);
    } else {
        return false;
    }
    return true;
}

bool pitch_explain_read(Finding *finding, Pitch pitch, const History *history,
                        const FirstRead *read) {
    if (!pitch.step || (!history->fills && !history->store)) return false;
    if (read->offset % pitch.step < pitch.width)
        return explain_writer(finding, pitch, history, read->object_size);
    finding_note(finding, "byte %s is in the padding after row %s", words_number(read->offset).text,
                 words_number(read->offset / pitch.step).text);
    PitchUse use = use_of_pitch(read->launch, read->instruction, pitch, read->element_size);
    if (use == PITCH_UNUSED)
        help_with_kernel(finding, pitch, read->launch);
    else
        finding_help(
            finding, "the buffer's %s. %s the column below the width", rows_text(pitch).text,
            use == PITCH_UNKNOWN ? "Step from row to row by that pitch, and keep" : "Keep");
    return true;
}

bool pitch_spoils_download(const Allocation *allocation, const History *history,
                           const Extents *bytes) {
    Pitch pitch = allocation->pitch;
    Range first = extents_next(bytes, 0);
    bool packed = is_packed(history->stored, pitch, allocation->size) ||
                  is_packed(history->filled, pitch, allocation->size);
    if (first.end < bytes->hull.end) return packed;
    return !packed && is_packed(first, pitch, allocation->size) &&
           range_hull(history->stored, history->filled).end > allocation->size - pitch.step;
}

void pitch_explain_download(Finding *finding, const Allocation *allocation,
                            const History *history) {
    if (!explain_writer(finding, allocation->pitch, history, allocation->size))
        help_with_copy(finding, allocation->pitch, "this copy");
}

// With a pitch in bytes added to a pointer to larger elements, only every so many rows are reached.
bool pitch_explain_overrun(Finding *finding, const Allocation *allocation, const LaunchInfo *launch,
                           const PtxInstruction *access, u32 element_size, u64 offset,
                           u64 farthest) {
    Pitch pitch = allocation->pitch;
    u64 leap = pitch.step * element_size, rows = pitch.step ? allocation->size / pitch.step : 0;
    if (!rows || element_size < 2 || offset % leap >= pitch.width ||
        farthest % leap >= pitch.width || farthest / leap + 1 != rows ||
        use_of_pitch(launch, access, pitch, element_size) != PITCH_IN_BYTES)
        return false;
    finding_string(finding, "cause", "pitch-in-elements");
    finding_help(finding,
                 "the pitch is in bytes, and the index takes it for elements. " ROW_BY_PITCH);
    return true;
}
