#include "tool/report/explain.h"

#include "finding/question.h"
#include "tool/report/arguments.h"
#include "tool/report/hints.h"
#include "tool/report/marks.h"
#include "tool/report/report.h"
#include "tool/report/source.h"
#include "tool/report/words.h"

#include <inttypes.h>

static const char *shown_value(const Record *finding, const char *text) {
    if (same_text(text, "0x0")) return "null";
    VEC_EACH (location, &finding->locations) {
        const NamedValue *target = value_named(&location->values, VALUE_POINTER, text);
        if (target) return xformat("(%s)", target->text);
    }
    return text;
}

static void add_note(const Record *finding, Texts *notes, const char *heading,
                     const NamedValues *values) {
    Writer text;
    FILE *out = writer_open(&text);
    fputs(heading, out);
    VEC_EACH (value, values)
        fprintf(out, "%s %s = %s", value == values->items ? ":" : ",", value->name,
                shown_value(finding, value->text));
    const char *note = writer_close(&text);
    VEC_EACH (earlier, notes)
        if (same_text(*earlier, note)) return;
    if (values->count) VEC_PUSH(notes, note);
}

// A later variable of one name hides an earlier one.
static void put_variable(NamedValues *shown, const char *name, const char *text) {
    NamedValue *known = (NamedValue *)value_named(shown, VALUE_VARIABLE, name);
    if (known)
        known->text = text;
    else
        VEC_PUSH(shown, (NamedValue){VALUE_VARIABLE, name, text, 0});
}

static bool is_argument(const TermReader *reader, const NamedValue *variable) {
    const NamedValue *argument = value_named(reader->launch, VALUE_ARGUMENT, variable->name);
    return argument && same_text(argument->text, variable->text);
}

static void add_computed(NamedValues *shown, const AccessReading *reading) {
    VEC_EACH (each, &reading->reader.quantities) {
        Quantity *quantity = *each;
        i64 value = 0;
        if (!quantity->is_shown || quantity->is_array ||
            !term_value(&(SourceTerm){"quantity", quantity->type, .quantity = quantity}, &value))
            continue;
        if (!quantity->type.rank)
            put_variable(shown, quantity->name,
                         xformat(quantity->type.is_unsigned ? "%" PRIu64 : "%" PRId64, value));
        else if (reading->has_object && reading->certainty >= READING_IN_OBJECT &&
                 quantity == reading->pointer->quantity && value != reading->origin &&
                 !value_named(reading->reader.launch, VALUE_ARGUMENT, quantity->name))
            put_variable(shown, quantity->name,
                         xformat("(byte %" PRId64 " of the %s)", value - reading->origin,
                                 reading->reader.is_global ? "buffer" : "array"));
    }
}

// Those of the faulty expression come first. The kernel's arguments have a note of their own.
static void note_variables(const Record *finding, Texts *notes, const AccessReading *reading) {
    const TermReader *reader = &reading->reader;
    const Frame *frame = location_lead(reader->location);
    NamedValues shown = {0};
    add_computed(&shown, reading);
    VEC_EACH (value, &reader->location->values) {
        bool is_placed =
            starts_with(value->text, "0x") && value_named(&shown, VALUE_VARIABLE, value->name);
        if (value->kind == VALUE_VARIABLE && value->number == reader->location->lead &&
            !is_argument(reader, value) && !is_placed)
            put_variable(&shown, value->name, value->text);
    }
    add_note(finding, notes,
             reader->has_thread ? xformat("in %s", launch_thread_text(reader->launch, reader->block,
                                                                      reader->thread))
                                : xformat("at line %u, in that thread", frame->line),
             &shown);
    VEC_FREE(&shown);
}

static void note_arguments(const Record *finding, Texts *notes, const Location *launch) {
    const NamedValue *kernel = value_named(&launch->values, VALUE_KERNEL, NULL);
    if (!kernel) return;
    Frame code = {.file = *kernel->text ? kernel->text : NULL,
                  .function = short_name(kernel->name)};
    if (frame_is_library(&code) || ends_with(kernel->text, ".py")) return;
    NamedValues shown = {0};
    bool says_something = false;
    VEC_EACH (value, &launch->values) {
        if (value->kind != VALUE_ARGUMENT) continue;
        VEC_PUSH(&shown, *value);
        says_something |= *value->text != '{';
    }
    if (says_something)
        add_note(finding, notes, xformat("the arguments of %s", code.function), &shown);
    VEC_FREE(&shown);
}

static bool is_users_kernel(const Location *location) {
    const Frame *frame = location_lead(location);
    return frame->file && !frame->module && !frame_is_library(frame) &&
           !ends_with(frame->file, ".py");
}

static AccessNaming naming_of(const AccessReading *reading) {
    Span name = reading->mention.name, whole = reading->mention.expression;
    AccessNaming naming = {.is_read = true, .name = name};
    if (!name.start) return naming;
    if (reading->has_indices) {
        naming.element = xformat("%.*s", (int)name.length, name.start);
        for (u32 i = 0; i < reading->rank; i++)
            naming.element = xformat("%s[%" PRId64 "]", naming.element, reading->indices[i]);
    } else if (whole.start && whole.start + 1 >= name.start &&
               !memchr(whole.start, '\n', whole.length)) {
        naming.expression = whole;
    }
    return naming;
}

// "a 1,024-element array" counts in the access's own elements, which the source may not.
static void resize_object(Record *finding, const AccessReading *reading) {
    const char *noun = strstr(finding->message, "-element "), *start = noun;
    u64 size = (u64)record_number(finding, "object_size", 0);
    if (!noun || !reading->pointer || reading->pointer->type.rank != reading->rank ||
        !reading->has_indices)
        return;
    TermType type = reading->pointer->type;
    if (type.rank == 1 && type.strides[0] == (u64)record_number(finding, "element_size", 0)) return;
    while (start > finding->message && !starts_with(start, " of a")) start--;
    const char *extent = counted(size, "byte");
    if (type.strides[0] && size % type.strides[0] == 0) {
        extent = grouped(size / type.strides[0]);
        for (u32 i = 1; i < type.rank; i++)
            extent = xformat("%s x %s", extent, grouped(type.strides[i - 1] / type.strides[i]));
        extent = xformat("%s elements", extent);
    }
    finding->message = xformat("%.*s of a %s of %s", (int)(start - finding->message),
                               finding->message, noun + strlen("-element "), extent);
}

static void mark_access(Location *location, Span access) {
    const Frame *frame = location_lead(location);
    size_t length = 0;
    const char *line = source_line(frame->file, frame->line, &length);
    if (!access.start || access.start < line || access.start >= line + length) return;
    location->mark_column = (u32)(access.start - line) + 1;
    location->mark_length = (u32)access.length;
}

// The facts are about location 0, and in a race those that begin with "other_" are about
// location 1.
static AccessReading read_location(Record *finding, size_t index, AccessNaming *naming) {
    Location *location = &finding->locations.items[index];
    const char *prefix = !index                                        ? ""
                         : index == 1 && finding->kind == FINDING_RACE ? "other_"
                                                                       : "no_";
    AccessReading reading = {.reader = reader_for(finding, location, prefix)};
    if (!index && finding->kind == FINDING_HOST_POINTER) hint_at_capture(finding, &reading.reader);
    if (!reading.reader.has_thread) return reading;
    if (!record_fact(finding, "element_size") && !record_fact(finding, "address")) {
        reading_of_statement(&reading.reader);
        return reading;
    }
    reading = reading_of(finding, index, reading.reader, marks_variable(finding->message));
    mark_access(location, reading.mention.expression);
    if (!index) *naming = naming_of(&reading);
    return reading;
}

bool explain_finding(Record *finding) {
    if (record_fact(finding, QUESTION_ELEMENT_SIZE) && !hint_at_copy_size(finding)) return false;
    bool has_values = !kind_is_performance(finding->kind) &&
                      (finding->kind != FINDING_INCOMPLETE || record_fact(finding, "blocks"));
    AccessNaming naming = {0};
    Texts notes = {0};
    VEC_EACH (location, &finding->locations) {
        const NamedValue *line = value_named(&location->values, VALUE_PTX_LINE, NULL);
        if (line && location->frames.count) location->frames.items[0].ptx_line = (u32)line->number;
        if (has_values) arguments_name(location);
    }
    for (size_t i = 0; has_values && i < finding->locations.count; i++) {
        if (!is_users_kernel(&finding->locations.items[i])) continue;
        AccessReading reading = read_location(finding, i, &naming);
        note_variables(finding, &notes, &reading);
        if (i || finding->kind != FINDING_OUT_OF_BOUNDS) continue;
        resize_object(finding, &reading);
        hint_at_overrun(finding, &reading);
    }
    VEC_EACH (location, &finding->locations)
        if (has_values) note_arguments(finding, &notes, location);
    hint_at_tile(finding);
    hint_at_library(finding);
    VEC_EACH (note, &notes) VEC_PUSH(&finding->notes, *note);
    VEC_FREE(&notes);
    marks_fill(finding, &naming);
    return true;
}
