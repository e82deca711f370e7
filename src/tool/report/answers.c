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

static void help_with_address(Record *record, const HostVariable *variable, const char *name,
                              bool is_vector) {
    if (!is_vector && !variable->is_pointer) return;
    record->helps.count = 0;
    VEC_PUSH(
        &record->helps,
        is_vector
            ? xformat("&%s is the address of the vector itself, whose elements lie elsewhere. Pass "
                      "%s.data()",
                      name, name)
            : xformat(
                  "&%s is the address of the pointer itself. To copy what it points to, pass %s",
                  name, name));
    record_set_cause(record, is_vector ? "address-of-container" : "address-of-pointer");
}

static void judge_copy(Record *record, const HostVariable *variable, const char *name, u64 size) {
    u64 room = variable->size - variable->offset;
    bool is_vector = !variable->offset && starts_with(variable->type_name ?: "", "vector<");
    if ((size <= room && !is_vector) || !record->locations.count) return;
    help_with_address(record, variable, name, is_vector);
    bool reads = same_text(record_string(record, "access", ""), "read");
    record->message = xformat("%s %s %s, past the end of the host variable %s",
                              record_string(record, "call", "a copy"), reads ? "reads" : "writes",
                              counted(size, "byte"), name);
    record->locations.items[0].label = xformat(
        "the %s starts at byte %s of %s and has room for %s", reads ? "source" : "destination",
        grouped(variable->offset), name, counted(room, "byte"));
    if (size <= room) {
        record->message =
            xformat("%s %s the host variable %s itself, and not its elements",
                    record_string(record, "call", "a copy"), reads ? "reads" : "writes", name);
        record->locations.items[0].label =
            xformat("the %s is the vector's own pointers", reads ? "source" : "destination");
    }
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

static void judge_host_pointer(Record *record, const HostVariable *variable, const char *name) {
    if (!starts_with(variable->name, "_ZTV")) return;
    record->message = xformat("%.*s calls a virtual function of a %s that was built on the host",
                              (int)strcspn(record->message, " "), record->message,
                              name + strlen("vtable for ") * starts_with(name, "vtable for "));
    record->helps.count = 0;
    VEC_PUSH(&record->helps,
             "such an object points to the host's table of virtual functions, and a copy of it or "
             "managed memory does not change that. Construct it in a kernel, with new or placement "
             "new, and pass only its data from the host");
    record_set_cause(record, "host-vtable");
}

bool answer_question(Record *record) {
    if (!record_fact(record, QUESTION_MODULE)) return true;
    HostVariable variable;
    u64 size = (u64)record_number(record, "access_size", 0);
    bool found = host_variable_find(record, &variable);
    if (found && record->kind == FINDING_HOST_POINTER)
        judge_host_pointer(record, &variable, demangled(variable.name));
    else if (found)
        (record->kind == FINDING_ARGUMENT_MISMATCH ? judge_argument : judge_copy)(
            record, &variable, demangled(variable.name), size);
    record_drop_facts(record, QUESTION_PREFIX);
    return record->severity != SEVERITY_NOTE;
}
