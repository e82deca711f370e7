// Builds a finding as a run of journal items, in pages of its own rather than on the heap.
#include "finding/finding.h"

#include "base/settings.h"
#include "finding/fix.h"
#include "finding/journal.h"
#include "finding/kind.h"
#include "finding/stack.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

// Longer texts are cut, and items beyond the finding's size are left out.
enum { FINDING_BYTES = 4 << 20, MAX_TEXT = 32 << 10, MAX_DEVICE_FRAMES = 256 };
enum { MOST_KEPT_SYMBOLS = 4096 };

struct Finding {
    FindingKind kind;
    Severity severity;
    u32 check; // if not 0, it belongs to this one and not to its kind's
    u32 used;
    char text[MAX_TEXT];
    _Alignas(8) u8 items[];
};

static void add(Finding *finding, ItemTag tag, u64 number, const char *name, const char *text) {
    size_t name_length = name ? strnlen(name, MAX_TEXT) : 0;
    size_t text_length = text ? strnlen(text, MAX_TEXT) : 0;
    u32 size = (u32)align_up(sizeof(JournalItem) + name_length + text_length + 2, 8);
    if (sizeof *finding + finding->used + size > FINDING_BYTES) return;
    JournalItem *item = (JournalItem *)(finding->items + finding->used);
    *item = (JournalItem){tag, size, number};
    if (name) memcpy(item->strings, name, name_length);
    if (text) memcpy(item->strings + name_length + 1, text, text_length);
    finding->used += size;
}

static const char *_Atomic kept_symbols[MOST_KEPT_SYMBOLS];

u32 finding_symbol(const char *mangled) {
    u32 number = 0;
    for (const char *found = NULL; number < MOST_KEPT_SYMBOLS; number++, found = NULL)
        if (atomic_compare_exchange_strong(&kept_symbols[number], &found, mangled) ||
            found == mangled)
            break;
    return number;
}

// Puts the names into the marks that have only their numbers.
static void spell_symbols(char *text) {
    for (char *mark = text, *end = NULL; (mark = strstr(mark, "\001k")); mark++) {
        u64 number = strtoul(mark + 2, &end, 10);
        const char *name =
            (number < MOST_KEPT_SYMBOLS ? kept_symbols[number] : NULL) ?: "a function";
        size_t length = strlen(name);
        if (strlen(text) + length >= MAX_TEXT) name = "?", length = 1;
        if (end == mark + 2) continue;
        mark[1] = 's';
        memmove(mark + 2 + length, end, strlen(end) + 1);
        mark = (char *)mempcpy(mark + 2, name, length) - 1;
    }
}

// Adds an item whose text is `format` applied to the arguments after it.
#define ADD_FORMATTED(finding, tag, name, format)                                                  \
    do {                                                                                           \
        va_list args;                                                                              \
        va_start(args, format);                                                                    \
        (finding)->text[0] = 0;                                                                    \
        if (format) vsnprintf((finding)->text, MAX_TEXT, format, args);                            \
        va_end(args);                                                                              \
        spell_symbols((finding)->text);                                                            \
        add(finding, tag, 0, name, (finding)->text);                                               \
    } while (0)

Finding *finding_new(FindingKind kind, Severity severity, const char *message, ...) {
    Finding *finding = mmap(NULL, FINDING_BYTES, PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (finding == MAP_FAILED) out_of_memory();
    madvise(finding, FINDING_BYTES, MADV_NOHUGEPAGE);
    finding->kind = kind;
    finding->severity = severity;
    ADD_FORMATTED(finding, ITEM_MESSAGE, NULL, message);
    return finding;
}

static void add_places(Finding *finding, const Place *place) {
    for (int depth = 0; place && depth < MAX_DEVICE_FRAMES; place = place->caller, depth++)
        add(finding, ITEM_DEVICE_FRAME, (u64)place->line << 32 | place->column, place->function,
            place->file);
}

void finding_at_device(Finding *finding, const char *role, const Place *place, const char *label,
                       ...) {
    ADD_FORMATTED(finding, ITEM_LOCATION, role, label);
    add_places(finding, place);
}

void finding_at_host(Finding *finding, const char *role, StackId stack, const char *label, ...) {
    ADD_FORMATTED(finding, ITEM_LOCATION, role, label);
    for (const StackLabel *own = stack_label(stack); own; own = own->next)
        finding_value(finding, VALUE_LABEL, own->kind, own->text, own->number);
    add_places(finding, stack_script(stack));
    u32 count = 0;
    const HostFrame *frames = stack_frames(stack, &count);
    for (u32 i = 0; i < count; i++)
        add(finding, ITEM_HOST_FRAME, frames[i].address, frames[i].module, NULL);
}

void finding_note(Finding *finding, const char *text, ...) {
    ADD_FORMATTED(finding, ITEM_NOTE, NULL, text);
}

void finding_help(Finding *finding, const char *text, ...) {
    ADD_FORMATTED(finding, ITEM_HELP, NULL, text);
}

void finding_number(Finding *finding, const char *name, i64 value) {
    add(finding, ITEM_NUMBER, (u64)value, name, NULL);
}

void finding_string(Finding *finding, const char *name, const char *value) {
    add(finding, ITEM_STRING, 0, name, value);
}

void finding_value(Finding *finding, ValueKind kind, const char *name, const char *text,
                   u64 number) {
    add(finding, ITEM_VALUE + kind, number, name, text);
}

void finding_amend(Finding *amendment, u64 key) { add(amendment, ITEM_AMENDS, key, NULL, NULL); }

void finding_edit(Finding *amendment, const SourceEdit *edit) {
    add(amendment, ITEM_EDIT, (u64)edit->line << 32 | edit->column, edit->file, edit->text);
    add(amendment, ITEM_EDIT_END, (u64)edit->end_line << 32 | edit->end_column, NULL, NULL);
}

void finding_belongs_to(Finding *finding, u32 check) { finding->check = check; }

static bool is_wanted(const Finding *finding) {
    u32 check = finding->check ?: finding_kinds[finding->kind].check;
    if (kind_is_performance(finding->kind)) return settings()->perf;
    return !check || (settings()->checks & check);
}

void finding_send(Finding *finding, u64 key, u64 count) {
    journal_append(key, count, finding->kind, finding->severity,
                   is_wanted(finding) ? finding->items : NULL, finding->used);
    munmap(finding, FINDING_BYTES);
}

void finding_discard(Finding *finding) { munmap(finding, FINDING_BYTES); }

void finding_revise(Finding *finding, u64 key) {
    journal_revise(key, finding->items, finding->used);
    munmap(finding, FINDING_BYTES);
}
