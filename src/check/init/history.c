#include "check/init/history.h"

#include "check/streams/extents.h"
#include "check/words.h"
#include "code/module/arguments.h"
#include "code/module/module.h"

#include <pthread.h>
#include <string.h>

enum { LARGEST_ELEMENT = 64 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static History *locked_history(Allocation *allocation) {
    pthread_mutex_lock(&lock);
    if (!allocation->history) allocation->history = xalloc(sizeof(History));
    if (allocation->history->serial != allocation->serial)
        *allocation->history = (History){.serial = allocation->serial};
    return allocation->history;
}

History history_of(const Allocation *allocation) {
    pthread_mutex_lock(&lock);
    const History *kept = allocation->history;
    History history = kept && kept->serial == allocation->serial ? *kept : (History){0};
    pthread_mutex_unlock(&lock);
    return history;
}

void history_fill(Allocation *allocation, Occasion occasion, Range range) {
    History *history = locked_history(allocation);
    history->fill = occasion;
    history->filled = range_hull(history->filled, range);
    history->fills++;
    pthread_mutex_unlock(&lock);
}

void history_store(Allocation *allocation, const LaunchInfo *launch, const Place *place,
                   Range range) {
    History *history = locked_history(allocation);
    if (history->store && hash_place(0, history->store) != hash_place(0, place))
        history->many_stores = true;
    u64 blamed = history->blame.offset;
    if (history->blame.count && history->writer.kernel == launch->kernel &&
        range_covers(range, (Range){blamed, blamed + 1})) {
        finding_withdraw(history->blame.key, history->blame.count);
        history->blame.count = 0;
    }
    history->writer = *launch;
    history->has_params =
        launch->code && !allocation->all_defined && launch->code->param_bytes <= KEPT_PARAM_BYTES;
    if (history->has_params) memcpy(history->params, *launch->params, launch->code->param_bytes);
    history->store = place;
    history->stored = range_hull(history->stored, range);
    pthread_mutex_unlock(&lock);
}

void history_pass(const u8 *params, u32 size) {
    for (u64 i = 0; i < argument_word_count(size); i++) {
        Allocation *allocation = argument_word(params, i).allocation;
        if (!allocation || !allocation->live || allocation->all_defined) continue;
        locked_history(allocation)->passed = true;
        pthread_mutex_unlock(&lock);
    }
}

void history_excuse(Allocation *allocation) {
    locked_history(allocation)->excused = true;
    pthread_mutex_unlock(&lock);
}

void history_blame_launch(Allocation *allocation, u64 key, u64 offset) {
    History *history = locked_history(allocation);
    history->blame.count = history->blame.key == key ? history->blame.count + 1 : 1;
    history->blame.key = key;
    history->blame.offset = offset;
    pthread_mutex_unlock(&lock);
}

// "the first quarter (256 of 1,024 bytes)"
static Phrase part_text(Range part, u64 size) {
    static const char *const fractions[] = {[2] = "half", [4] = "quarter", [8] = "eighth"};
    if (part.begin)
        return phrase("bytes %s to %s of %s", words_number(part.begin).text,
                      words_number(part.end - 1).text, words_number(size).text);
    Phrase amount = phrase("%s of %s bytes", words_number(part.end).text, words_number(size).text);
    u64 ratio = size % part.end ? 0 : size / part.end;
    if (ratio < COUNT_OF(fractions) && fractions[ratio])
        return phrase("the first %s (%s)", fractions[ratio], amount.text);
    return phrase("the first %s", amount.text);
}

bool history_filled_elements_for_bytes(const History *history, u64 size, u32 element_size) {
    Range filled = history->filled;
    if (history->fills != 1 || filled.begin || size % filled.end) return false;
    u64 ratio = size / filled.end;
    return ratio > 1 && (ratio == element_size || ratio == 4 || ratio == 8);
}

static void explain_short_fill(Finding *finding, const History *history, u64 size,
                               u32 element_size) {
    Range filled = history->filled;
    finding_at_occasion(finding, "call", history->fill,
                        phrase("%s only %s",
                               history->fills > 1 ? "this and earlier calls filled" : "this filled",
                               part_text(filled, size).text)
                            .text);
    bool pointer_sized = !filled.begin && filled.end == sizeof(void *) && history->fills == 1;
    if (history_filled_elements_for_bytes(history, size, element_size)) {
        finding_string(finding, "cause", "elements-for-bytes");
        finding_help(finding,
                     "%s takes a size in bytes, and %s looks like a count of elements. Multiply it "
                     "by the size of one element",
                     history->fill.call, words_number(filled.end).text);
    } else if (pointer_sized) {
        finding_string(finding, "cause", "sizeof-pointer");
        finding_help(finding,
                     "8 bytes is the size of a pointer. Give %s the size of the data, not "
                     "sizeof the pointer to it",
                     history->fill.call);
    } else {
        finding_help(finding, "fill the whole buffer, or use only the part that was filled");
    }
}

static void explain_short_launch(Finding *finding, const History *history, u64 size) {
    const LaunchInfo *writer = &history->writer;
    Range stored = history->stored;
    finding_at_device(finding, "write", history->store, MARK_SYMBOL " wrote only %s",
                      writer->kernel, part_text(stored, size).text);
    finding_at_launch(finding, writer);
    u64 block = volume(writer->block), threads = volume(writer->grid) * block;
    u64 each = stored.begin || stored.end % threads ? 0 : stored.end / threads;
    if (!each || each > LARGEST_ELEMENT) {
        finding_help(finding, "check the kernel's index and its bounds test, or use only the part "
                              "that it writes");
    } else if (size - stored.end < each * block) {
        finding_string(finding, "cause", "grid-rounded-down");
        finding_help(
            finding,
            "%s cover %s of the %s elements, so the number of blocks was probably rounded "
            "down. Compute it as (n + threads - 1) / threads, and test i < n in the kernel",
            words_count(threads, "thread").text, words_number(threads).text,
            words_number(size / each).text);
    } else {
        finding_string(finding, "cause", "too-few-threads");
        finding_help(finding,
                     "the launch has %s for %s elements. Launch more blocks, or let each "
                     "thread loop over several elements",
                     words_count(threads, "thread").text, words_number(size / each).text);
    }
}

void history_show_writer(Finding *finding, const History *history, u64 size) {
    if (history->store) {
        finding_at_device(finding, "write", history->store, MARK_SYMBOL " wrote within %s",
                          history->writer.kernel, part_text(history->stored, size).text);
        finding_at_launch(finding, &history->writer);
    } else if (history->fills) {
        finding_at_occasion(
            finding, "call", history->fill,
            phrase("this wrote within %s", part_text(history->filled, size).text).text);
    }
}

void history_explain(Finding *finding, const History *history, u64 size, u64 offset,
                     u32 element_size) {
    Range byte = {offset, offset + 1};
    if (history->fills && !range_covers(history->filled, byte)) {
        explain_short_fill(finding, history, size, element_size);
    } else if (history->store && !range_covers(history->stored, byte)) {
        explain_short_launch(finding, history, size);
    } else if (history->store) {
        finding_at_device(finding, "write", history->store,
                          MARK_SYMBOL " wrote around it, but left gaps", history->writer.kernel);
        finding_help(finding, "write every element, or clear the buffer first with cudaMemset");
    } else if (history->fills) {
        finding_at_occasion(finding, "call", history->fill, "this left gaps");
        finding_help(finding, "fill the whole buffer, or use only the part that was filled");
    } else {
        finding_string(finding, "cause", "never-filled");
        finding_help(finding, "new device memory holds whatever was there before, though that is "
                              "often zero. Copy data into it first, or clear it with cudaMemset");
    }
}
