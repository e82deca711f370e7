#include "tool/report/answers.h"

#include "finding/question.h"
#include "tool/report/variables.h"
#include "tool/report/words.h"

#include <inttypes.h>

static void confirm(Record *record, const HostVariable *variable, const char *label) {
    record->severity = SEVERITY_ERROR;
    VEC_PUSH(&record->facts, ((Fact){"object_size", NULL, (i64)variable->size}));
    VEC_PUSH(&record->facts, ((Fact){"offset", NULL, (i64)variable->offset}));
    if (!variable->declared.line || !variable->declared.file) return;
    Location declared = {.role = "allocation", .label = label};
    VEC_PUSH(&declared.frames, variable->declared);
    VEC_PUSH(&record->locations, declared);
}

static void judge_copy(Record *record, const HostVariable *variable, const char *name, u64 size) {
    u64 room = variable->size - variable->offset;
    if (size <= room || !record->locations.count) return;
    bool reads = same_text(record_string(record, "access", ""), "read");
    record->message = xformat("%s %s %s, past the end of the host variable %s",
                              record_string(record, "call", "a copy"), reads ? "reads" : "writes",
                              counted(size, "byte"), name);
    record->locations.items[0].label = xformat(
        "the %s starts at byte %s of %s and has room for %s", reads ? "source" : "destination",
        grouped(variable->offset), name, counted(room, "byte"));
    confirm(record, variable, xformat("%s declared here", counted(variable->size, "byte")));
}

// A wider integer gives its low bytes, which is what a conversion would do.
static bool has_wrong_type(const HostVariable *variable, ParameterClass class, u64 size) {
    if (class < PARAMETER_SCALAR || !variable->scalar) return false;
    if (variable->scalar == SCALAR_FLOAT)
        return class == PARAMETER_INTEGER || variable->scalar_size != size;
    return class == PARAMETER_FLOAT || variable->scalar_size < size;
}

static const char *parameter_text(ParameterClass class, u64 size) {
    if (class == PARAMETER_FLOAT) return size == sizeof(double) ? "a double" : "a float";
    if (class != PARAMETER_INTEGER) return counted(size, "byte");
    return size == sizeof(void *) ? "a pointer or a 64-bit integer"
                                  : xformat("an integer of %s", counted(size, "byte"));
}

static void judge_argument(Record *record, const HostVariable *variable, const char *name,
                           u64 size) {
    ParameterClass class = (ParameterClass)record_number(record, QUESTION_PARAMETER, 0);
    u64 room = variable->size - variable->offset;
    bool wrong_type = has_wrong_type(variable, class, size);
    if (!wrong_type && size <= room) return;
    if (class == PARAMETER_LIST) {
        record->message =
            xformat("%s, but %s has only %" PRIu64, record->message, name, room / sizeof(void *));
        VEC_PUSH(&record->helps,
                 "give the address of one variable for each of the kernel's parameters");
    } else {
        record->message =
            xformat("%s takes %s, but is given the address of %s, which %s", record->message,
                    parameter_text(class, size), name,
                    wrong_type ? xformat("holds a value of type %s", variable->scalar_name)
                               : xformat("has %s", counted(room, "byte")));
        VEC_PUSH(&record->helps, "the launch copies the bytes and converts nothing. Declare the "
                                 "variable with the parameter's own type");
    }
    confirm(record, variable, "declared here");
}

bool answer_question(Record *record) {
    if (!record_fact(record, QUESTION_MODULE)) return true;
    HostVariable variable;
    u64 size = (u64)record_number(record, "access_size", 0);
    if (host_variable_find(record, &variable))
        (record->kind == FINDING_ARGUMENT_MISMATCH ? judge_argument : judge_copy)(
            record, &variable, demangled(variable.name), size);
    size_t kept = 0;
    VEC_EACH (fact, &record->facts)
        if (!starts_with(fact->name, QUESTION_PREFIX)) record->facts.items[kept++] = *fact;
    record->facts.count = kept;
    return record->severity != SEVERITY_NOTE;
}
